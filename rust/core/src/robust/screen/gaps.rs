//! Finds groups of rows that lie far out in one column, beyond a gap.
//!
//! The gap is what tells a cluster of wrong values from the long tail of a skewed column. The limits
//! below are tuned on the real tables of the benchmark, with and without errors put into X.

use crate::Result;
use crate::linear::ValueRange;
use crate::numeric::{median, try_collect};
use crate::parallel::Context;

/// At least this share of the rows counts as near, so that the near rows are a clear majority.
const MIN_NEAR_SHARE: f64 = 0.55;

/// Three quarters of a group must lie beyond this many standard deviations of the nearer rows.
const MIN_DISTANCE: f64 = 5.0;

/// A gap's size is the log of the ratio across it, times the root of the number of rows beyond it. It
/// must be at least this. In a long tail, the ratios shrink faster than that root grows.
const MIN_GAP: f64 = 0.5;

/// On a log scale, a gap must also be this many times the mean spacing in the outer half of the near
/// rows. In a column that is mostly one value, all other values are many standard deviations out and
/// only the gap tells anything, so it must be twice as clear.
const MIN_SPACINGS: f64 = 3.0;
const MIN_SPACINGS_IF_SPARSE: f64 = 6.0;

/// Gaps widen towards the end of a long tail, so a gap must also be this many times what such a tail
/// would have there. Derived: those gaps are exponential, and one in 20 is this large.
const MIN_TAIL_GAPS: f64 = 3.0;

/// For each row of a group, this many near rows must differ from the median. Otherwise the near rows
/// show no spread to compare with, and the ones of a dummy column would be a remote group.
const MIN_VARYING_PER_MEMBER: f64 = 0.3;

pub(super) struct RemoteGroup {
    /// The values that make a row a member.
    pub range: ValueRange,
    pub members: Vec<usize>,
    /// In standard deviations of the nearer rows.
    pub distance: f64,
    /// Whether all members have the same value in the column, as with a fill value.
    pub is_tied: bool,
}

struct Gap {
    /// The number of offsets on the near side.
    position: usize,
    distance: f64,
}

/// The groups in one column, outermost first.
pub(super) fn remote_groups(
    context: &Context,
    column: usize,
    values: &[f64],
) -> Result<Vec<RemoteGroup>> {
    let centre = median(context, values, |&value| value)?;
    let mut offsets = try_collect(values.iter().map(|value| value - centre))?;
    offsets.sort_unstable_by_key(|offset| offset.abs().to_bits());

    let mut groups = Vec::new();
    let mut end = offsets.len();
    let mut outer = f64::INFINITY;
    while let Some(Gap { position, distance }) = clearest_gap(&offsets, end) {
        let inner = offsets[position - 1]
            .abs()
            .midpoint(offsets[position].abs());
        let below = ValueRange {
            column,
            low: centre - outer,
            high: centre - inner,
        };
        let above = ValueRange {
            column,
            low: centre + inner,
            high: centre + outer,
        };
        for range in [below, above] {
            let members =
                try_collect((0..values.len()).filter(|&row| range.contains(values[row])))?;
            if let Some(&first) = members.first() {
                let is_tied = members.iter().all(|&row| values[row] == values[first]);
                groups.push(RemoteGroup {
                    range,
                    members,
                    distance,
                    is_tied,
                });
            }
        }
        end = position;
        outer = inner;
    }
    Ok(groups)
}

/// The largest gap among the first `end` offsets from the median, which are sorted by absolute value.
fn clearest_gap(offsets: &[f64], end: usize) -> Option<Gap> {
    let at_median = offsets.partition_point(|&offset| offset == 0.0);
    let first = ((MIN_NEAR_SHARE * offsets.len() as f64).ceil() as usize).max(at_median + 1);
    let is_sparse = 2 * at_median > offsets.len();
    let min_spacings = if is_sparse {
        MIN_SPACINGS_IF_SPARSE
    } else {
        MIN_SPACINGS
    };
    // Any unit will do that keeps the squares of the near rows from overflowing.
    let unit = offsets.get(first - 1)?.abs().max(f64::MIN_POSITIVE).recip();
    let log_ratio = |outer: usize, inner: usize| (offsets[outer] / offsets[inner]).abs().ln();

    let mut sum = 0.0;
    let mut squares = 0.0;
    let mut largest = MIN_GAP;
    let mut clearest = None;
    for position in 1..end {
        sum += offsets[position - 1] * unit;
        squares += (offsets[position - 1] * unit).powi(2);
        let near = position as f64;
        let beyond = (end - position) as f64;
        if position < first || ((position - at_median) as f64) < MIN_VARYING_PER_MEMBER * beyond {
            continue;
        }
        // The deviation from the near rows' mean and their variance are scaled by `near` and its
        // square, which saves dividing at every position.
        let lower_quartile = offsets[position + (end - position) / 4];
        let deviation = (lower_quartile * unit * near - sum).abs();
        let variance = squares * near - sum * sum;
        if deviation * deviation > MIN_DISTANCE.powi(2) * variance {
            let gap = log_ratio(position, position - 1);
            let size = gap * beyond.sqrt();
            let outer_half = (position - at_median) / 2;
            let span = log_ratio(position - 1, position - 1 - outer_half);
            let spacings = outer_half.max(1) as f64;
            // In a power-law tail, a gap times the number of rows beyond it has the same mean everywhere.
            let tail_gap = span / (spacings / beyond).ln_1p() / beyond;
            if size > largest
                && gap > min_spacings * span / spacings
                && gap > MIN_TAIL_GAPS * tail_gap
            {
                largest = size;
                clearest = Some(Gap {
                    position,
                    distance: deviation / variance.sqrt(),
                });
            }
        }
    }
    clearest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(value: impl Fn(f64) -> f64) -> Result<Vec<RemoteGroup>> {
        let values = try_collect((0..100).map(|row| value(f64::from(row))))?;
        remote_groups(&Context::new(1)?, 0, &values)
    }

    #[test]
    fn a_cluster_lies_beyond_a_gap_and_a_long_tail_does_not() -> Result<()> {
        let cluster = groups(|row| if row < 80.0 { row } else { 400.0 + row })?;
        assert!(matches!(&cluster[..], [only] if only.members.iter().copied().eq(80..100)));
        assert!(groups(|row| (row / 10.0 - 4.975).sinh())?.is_empty());
        Ok(())
    }
}
