//! Whether the rest of a row bears out its extreme value in one column.
//!
//! A row that is truly large is unusual in the other columns and in y as well, in the same direction
//! as its nearest neighbours. A row with a mistyped value is like any other row apart from that value.
//! Rank tests tell the two apart.

use super::gaps::{RemoteGroup, remote_groups};
use crate::Result;
use crate::linear::{Design, Responses};
use crate::numeric::try_collect;
use crate::parallel::Context;
use crate::slopes::centred_ranks;

/// A group continues a trend if it is shifted at least this share as far as the trend puts the
/// outermost near row. Tuned on the real tables of the benchmark.
const MIN_CONTINUATION: f64 = 0.6;

/// Standardised ranks span √12, so two sets that do not overlap differ by half of that. This is just
/// under it.
const DISJOINT_SHIFT: f64 = 0.49 * 3.464_101_615_137_754_4;

/// A remote group, and what its other values say about it.
pub(super) struct Suspect {
    pub group: RemoteGroup,
    /// Whether its other columns and y are distributed as in the near rows.
    pub is_otherwise_ordinary: bool,
    /// Whether they go on where a trend among the near rows leads.
    pub continues_a_trend: bool,
}

/// The standardised ranks of each feature, followed by those of each target.
struct Ranks {
    columns: Vec<Vec<f64>>,
    features: usize,
}

/// The remote groups of all features.
pub(super) fn find_suspects(
    context: &Context,
    design: &Design,
    responses: &Responses,
) -> Result<Vec<Suspect>> {
    let rows = design.rows();
    let values = design.matrix.to_columns(context)?;
    let values_of = |column: usize| &values[column * rows..][..rows];
    let groups = context.map(design.features.iter(), |feature| {
        remote_groups(context, feature.column, values_of(feature.column))
    })?;
    if groups.iter().all(Vec::is_empty) {
        return Ok(Vec::new());
    }

    let features = design
        .features
        .iter()
        .map(|feature| values_of(feature.column));
    let targets = (0..responses.targets()).map(|target| responses.target(target));
    let columns: Vec<_> = features.chain(targets).collect();
    let columns = context.map(columns.into_iter(), |values| {
        standardised_ranks(context, values)
    })?;
    let ranks = Ranks {
        columns: columns.into_vec(),
        features: design.features.len(),
    };

    let suspects = context.map(groups.into_iter().enumerate(), |(feature, groups)| {
        let mut is_near = vec![true; rows];
        for &row in groups.iter().flat_map(|group| &group.members) {
            is_near[row] = false;
        }
        let near = try_collect((0..rows).filter(|&row| is_near[row]))?;
        try_collect(
            groups
                .into_iter()
                .map(|group| ranks.examine(group, feature, &near)),
        )
    })?;
    Ok(suspects.into_iter().flatten().collect())
}

/// Mid-ranks with mean 0 and variance 1, or zeros if all values are equal.
fn standardised_ranks(context: &Context, values: &[f64]) -> Result<Vec<f64>> {
    let mut ranks = centred_ranks(context, values.len(), |at| values[at])?;
    let squares: f64 = ranks.iter().map(|rank: &f64| rank * rank).sum();
    // Unless all ranks are 0, their squares add up to at least a half.
    let unit = (values.len() as f64 / squares.max(0.25)).sqrt();
    for rank in &mut ranks {
        *rank *= unit;
    }
    Ok(ranks)
}

fn mean_over(values: &[f64], rows: &[usize]) -> f64 {
    rows.iter().map(|&row| values[row]).sum::<f64>() / rows.len() as f64
}

impl Ranks {
    /// Compares a group that is remote in one `feature` with the `near` rows, in all other columns.
    fn examine(&self, group: RemoteGroup, feature: usize, near: &[usize]) -> Suspect {
        let x = &self.columns[feature];
        let centre = mean_over(x, near);
        let side = (mean_over(x, &group.members) - centre).signum();
        let x_squares: f64 = near.iter().map(|&row| (x[row] - centre).powi(2)).sum();
        let outermost = near
            .iter()
            .map(|&row| side * (x[row] - centre))
            .fold(0.0, f64::max);

        // In each other column, the shift is the group's mean rank less that of the near rows. The
        // trend is the near rows' slope of that rank on x, in the direction of the group.
        let mut compared = 0.0;
        let mut squared_shifts = 0.0;
        let mut squared_trends = 0.0;
        let mut shifts_times_trends = 0.0;
        for (index, other) in self.columns.iter().enumerate() {
            let shift = mean_over(other, &group.members) - mean_over(other, near);
            // A group that is also remote in a second feature may be wrong in both, so that feature
            // bears nothing out.
            let is_remote_too = index < self.features && shift.abs() >= DISJOINT_SHIFT;
            if index == feature || is_remote_too {
                continue;
            }
            let products = near.iter().map(|&row| (x[row] - centre) * other[row]);
            let trend = side * products.sum::<f64>() / x_squares;
            compared += 1.0;
            squared_shifts += shift * shift;
            squared_trends += trend * trend;
            shifts_times_trends += shift * trend;
        }

        // Under chance, both sums of squares are about chi-squared once standardised. Its mean plus
        // two standard deviations is near its 5% point.
        let critical = compared + 2.0 * f64::sqrt(2.0 * compared);
        let shift_variance = (group.members.len() as f64).recip() + (near.len() as f64).recip();
        let has_trend = squared_trends * x_squares > critical;
        Suspect {
            is_otherwise_ordinary: squared_shifts < critical * shift_variance,
            continues_a_trend: has_trend
                && shifts_times_trends > MIN_CONTINUATION * outermost * squared_trends,
            group,
        }
    }
}
