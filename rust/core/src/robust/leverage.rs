//! Groups of rows that lie beyond a gap in a column, and whether the rest of each row bears that out.
//!
//! A row that is truly large is unusual in other columns and in y as well, in the way that its
//! nearest neighbours are. A row with a wrong value is otherwise like any other.

use crate::Result;
use crate::linear::{Design, Responses};
use crate::numeric::{median, try_collect};
use crate::parallel::Context;
use crate::slopes::centred_ranks;

/// Most rows are near by definition.
const NEAR_SHARE: f64 = 0.55;

/// Three quarters of a group lie beyond this many standard deviations of the nearer rows.
const LEAST_DISTANCE: f64 = 5.0;

/// The log of the ratio across a gap, times the root of the rows beyond it, is at least this. In a
/// long tail the gaps shrink faster than that.
const LEAST_GAP: f64 = 0.5;

/// A gap is this many times the mean spacing in the outer half of the nearer rows, on a log scale.
const LEAST_SPACINGS: f64 = 3.0;

/// In a column that is mostly one value, the nearer rows must show a spread: there are this many
/// others among them for each row of the group.
const LEAST_OFF_CENTRE: f64 = 0.3;

/// A squared shift of standardised ranks below this is too small to matter, however significant.
const NEGLIGIBLE_SHIFT: f64 = 0.12;

/// A group continues a trend if it goes at least this share as far as the last of the near rows.
const CONTINUATION: f64 = 0.6;

pub(crate) struct RemoteGroup {
    pub column: usize,
    /// The values of the column that belong to the group lie strictly between these.
    pub limits: (f64, f64),
    pub members: Vec<usize>,
    /// In standard deviations of the nearer rows.
    pub distance: f64,
    /// Whether all members have one value there, as with a fill value.
    pub is_tied: bool,
    /// Whether the other columns and y are distributed as in the near rows.
    pub is_otherwise_ordinary: bool,
    /// Whether they go on where a trend among the near rows leads.
    pub continues_a_trend: bool,
}

/// Gaps are looked for among the rows that are `counted`.
pub(crate) fn remote_groups(
    context: &Context,
    design: &Design,
    responses: &Responses,
    counted: &[bool],
) -> Result<Vec<RemoteGroup>> {
    let rows = design.rows();
    let values = design.matrix.to_columns(context)?;
    let column = |feature: usize| &values[design.features[feature].column * rows..][..rows];
    let features = 0..design.features.len();
    let mut groups = context.map(features.clone(), |feature| {
        groups_of(
            context,
            design.features[feature].column,
            column(feature),
            counted,
        )
    })?;
    if groups.iter().any(|groups| !groups.is_empty()) {
        let targets = (0..responses.targets()).map(|target| responses.target(target));
        let all: Vec<_> = features.map(column).chain(targets).collect();
        let ranks = context.map(all.into_iter(), |values| standard_ranks(context, values))?;
        context.map(groups.iter_mut().enumerate(), |(feature, groups)| {
            let mut is_near = vec![true; rows];
            groups
                .iter()
                .flat_map(|group| &group.members)
                .for_each(|&row| is_near[row] = false);
            let near = try_collect((0..rows).filter(|&row| is_near[row]))?;
            for group in groups {
                group.compare(&near, &ranks, feature, design.features.len());
            }
            Ok(())
        })?;
    }
    Ok(groups.into_iter().flatten().collect())
}

/// Splits off the rows beyond the clearest gap, again and again.
fn groups_of(
    context: &Context,
    column: usize,
    values: &[f64],
    counted: &[bool],
) -> Result<Vec<RemoteGroup>> {
    let mut offsets = try_collect(
        values
            .iter()
            .zip(counted)
            .filter(|at| *at.1)
            .map(|at| *at.0),
    )?;
    let centre = median(context, &offsets, |&value| value)?;
    offsets.iter_mut().for_each(|value| *value -= centre);
    offsets.sort_unstable_by_key(|offset| offset.abs().to_bits());

    let mut groups = Vec::new();
    let mut end = offsets.len();
    let mut outer = f64::INFINITY;
    while let Some((split, distance)) = clearest_gap(&offsets, end) {
        let inner = offsets[split - 1].abs().midpoint(offsets[split].abs());
        for limits in [
            (centre - outer, centre - inner),
            (centre + inner, centre + outer),
        ] {
            let is_member = |&row: &usize| limits.0 < values[row] && values[row] < limits.1;
            let members = try_collect((0..values.len()).filter(is_member))?;
            let is_otherwise_ordinary = false;
            let continues_a_trend = false;
            let is_tied = members.iter().all(|&row| values[row] == values[members[0]]);
            groups.push(RemoteGroup {
                is_tied,
                column,
                limits,
                members,
                distance,
                is_otherwise_ordinary,
                continues_a_trend,
            });
        }
        (end, outer) = (split, inner);
    }
    groups.retain(|group| !group.members.is_empty());
    Ok(groups)
}

/// Where to split the first `end` offsets, which ascend in size, and how far out the outer ones are.
fn clearest_gap(offsets: &[f64], end: usize) -> Option<(usize, f64)> {
    let central = offsets.partition_point(|&offset| offset == 0.0);
    let first = ((NEAR_SHARE * offsets.len() as f64).ceil() as usize).max(central + 1);
    // In a sparse column any value is far out, so the gap is all that there is to go by.
    let spacings = if 2 * central > offsets.len() {
        2.0 * LEAST_SPACINGS
    } else {
        LEAST_SPACINGS
    };
    // Any unit will do that keeps the near rows' squares in range.
    let unit = offsets.get(first - 1)?.abs().max(f64::MIN_POSITIVE).recip();
    let mut sum = 0.0;
    let mut squares = 0.0;
    let mut clearest = LEAST_GAP;
    let mut found = None;
    for split in 1..end {
        sum += offsets[split - 1] * unit;
        squares += (offsets[split - 1] * unit).powi(2);
        let near = split as f64;
        let beyond = (end - split) as f64;
        if split < first || ((split - central) as f64) < LEAST_OFF_CENTRE * beyond {
            continue;
        }
        let reach = (offsets[split + (end - split) / 4] * unit * near - sum).abs();
        let variance = squares * near - sum * sum;
        if reach * reach > LEAST_DISTANCE.powi(2) * variance {
            let gap = (offsets[split] / offsets[split - 1]).abs().ln() * beyond.sqrt();
            let window = (split - central) / 2;
            let usual = (offsets[split - 1] / offsets[split - 1 - window])
                .abs()
                .ln()
                / window.max(1) as f64;
            if gap > clearest && gap > spacings * usual * beyond.sqrt() {
                (clearest, found) = (gap, Some((split, reach / variance.sqrt())));
            }
        }
    }
    found
}

/// Mid-ranks with mean 0 and variance 1, or zeros if all values are equal.
fn standard_ranks(context: &Context, values: &[f64]) -> Result<Vec<f64>> {
    let mut ranks = centred_ranks(context, values.len(), |at| values[at])?;
    let squares: f64 = ranks.iter().map(|rank: &f64| rank * rank).sum();
    let unit = (values.len() as f64 / squares.max(0.25)).sqrt();
    ranks.iter_mut().for_each(|rank| *rank *= unit);
    Ok(ranks)
}

impl RemoteGroup {
    /// Rank tests against the `near` rows. `ranks` has the features, and then the targets.
    fn compare(&mut self, near: &[usize], ranks: &[Vec<f64>], own: usize, features: usize) {
        let mean = |ranks: &[f64], rows: &[usize]| {
            rows.iter().map(|&row| ranks[row]).sum::<f64>() / rows.len() as f64
        };
        let x = &ranks[own];
        let centre = mean(&ranks[own], near);
        let side = (mean(x, &self.members) - centre).signum();
        let spread: f64 = near.iter().map(|&row| (x[row] - centre).powi(2)).sum();
        let edge = near
            .iter()
            .map(|&row| side * (x[row] - centre))
            .fold(0.0, f64::max);

        let mut freedom = 0.0;
        let mut shifts = 0.0;
        let mut trends = 0.0;
        let mut agreement = 0.0;
        for (index, other) in ranks.iter().enumerate().filter(|&(index, _)| index != own) {
            let shift = mean(other, &self.members) - mean(other, near);
            // Rows that are wholly apart in a second feature are remote there too, which shows
            // nothing. Untied ranks then differ by half of their range, which is 12^½.
            if index >= features || shift.abs() < 0.49 * 12f64.sqrt() {
                let products = near.iter().map(|&row| (x[row] - centre) * other[row]);
                let trend = side * products.sum::<f64>() / spread;
                freedom += 1.0;
                shifts += shift * shift;
                trends += trend * trend;
                agreement += shift * trend;
            }
        }
        // Both statistics are about chi-squared by chance, and this is near its 5% point.
        let by_chance = freedom + 2.0 * f64::sqrt(2.0 * freedom);
        let variance = (self.members.len() as f64).recip() + (near.len() as f64).recip();
        self.is_otherwise_ordinary = shifts < (by_chance * variance).max(NEGLIGIBLE_SHIFT);
        self.continues_a_trend =
            trends * spread > by_chance && agreement > CONTINUATION * edge * trends;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_lies_beyond_a_gap_and_a_long_tail_does_not() -> Result<()> {
        let groups = |value: &dyn Fn(f64) -> f64| {
            groups_of(
                &Context::new(1)?,
                0,
                &try_collect((0..100).map(|at| value(f64::from(at))))?,
                &[true; 100],
            )
        };
        let cluster = groups(&|at| if at < 80.0 { at } else { 400.0 + at })?;
        assert!(matches!(&cluster[..], [only] if only.members.iter().copied().eq(80..100)));
        assert!(groups(&|at| (at / 10.0 - 4.975).sinh())?.is_empty());
        Ok(())
    }
}
