//! Finds the rows that stand apart from the others in X, as opposed to those in a long tail.

use crate::Result;
use crate::linear::Design;
use crate::numeric::{Random, order_statistics, try_collect, zeroed_vec};
use crate::parallel::Context;

/// Distances are in half-widths of the shortest half, which is 0.67 sigma for normal values, and
/// twice that beside a cluster of 40%. Gaps are looked for from here outwards.
const NEAREST_GAP: f64 = 2.0;

/// This far out, a thin gap will do. In all features together none is needed, given plenty of
/// rows, since long tails can fill the gap before a cluster.
const FAR_OUT: f64 = 6.0;

/// However long the tails of X are, most rows must vote.
const MOST_REMOTE: f64 = 0.45;

/// On fewer rows, those in the tails are too informative to lose their votes.
const ROWS_TO_SPARE_TAILS: usize = 150;

/// Values sorted to find the shortest halves: in all features together, and at least in each.
const SORTED_VALUES: (usize, usize) = (1024, 256);

/// With plenty of rows a few votes can be spared, and fits have few local optima.
pub(super) fn has_plenty_of_rows(rows: usize, unknowns: usize) -> bool {
    rows >= 16 * unknowns
}

/// Marks the rows that stand apart in one feature, or in all of them together.
pub(super) fn remote_rows(context: &Context, design: &Design) -> Result<Vec<bool>> {
    let (rows, sample) =
        (design.rows(), (SORTED_VALUES.0 / design.features.len()).max(SORTED_VALUES.1));
    let mut values = design.matrix.copy_rows(context, &try_collect(0..rows as u32)?)?;
    let (mut remote, mut lengths): (Vec<bool>, Vec<f64>) = (zeroed_vec(rows)?, zeroed_vec(rows)?);
    for feature in &design.features {
        let column = &mut values[feature.column * rows..][..rows];
        let (centre, half_width) = shortest_half(column, sample)?;
        // A dummy's rare level is ordinary. Only a fill value in its column is not.
        let unit = if half_width > 0.0 { half_width } else { feature.spread.deviation };
        if unit > 0.0 {
            column.iter_mut().for_each(|value| *value = (*value - centre) / unit);
            mark_beyond_gap(column, &mut remote);
            lengths
                .iter_mut()
                .zip(column)
                .for_each(|(squares, distance)| *squares += *distance * *distance);
        }
    }
    // Long tails in many features add up to most of the rows. Then only the farthest are remote.
    let [limit] = order_statistics(
        context,
        &lengths,
        |&squares| squares,
        [rows - 1 - (MOST_REMOTE * rows as f64) as usize],
    )?;
    if remote.iter().filter(|&&is_remote| is_remote).count() as f64 > MOST_REMOTE * rows as f64 {
        remote
            .iter_mut()
            .zip(&lengths)
            .for_each(|(is_remote, &squares)| *is_remote &= squares > limit);
    }
    lengths.iter_mut().for_each(|squares| *squares = squares.min(f64::MAX).sqrt());
    let (centre, half_width) = shortest_half(&lengths, sample)?;
    if half_width > 0.0 {
        lengths.iter_mut().for_each(|length| *length = (*length - centre).max(0.0) / half_width);
        if design.features.len() > 1 {
            mark_beyond_gap(&lengths, &mut remote);
        }
        if rows >= ROWS_TO_SPARE_TAILS && has_plenty_of_rows(rows, design.unknowns()) {
            remote
                .iter_mut()
                .zip(lengths)
                .for_each(|(is_remote, length)| *is_remote |= length > FAR_OUT);
        }
    }
    Ok(remote)
}

/// Marks the rows of the whole data that lie well outside the range of the voters in some feature.
pub(super) fn beyond_voters(
    context: &Context,
    whole: &Design,
    electorate: &Design,
    ballot: &[u32],
) -> Result<Vec<bool>> {
    /// More rows reach farther, so the range grows by this share of itself at either end.
    const ALLOWANCE: f64 = 0.1;
    let voters = electorate.matrix.copy_rows(context, ballot)?;
    let range = |column: &[f64]| {
        let (low, high) = column
            .iter()
            .fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
        low - ALLOWANCE * (high - low)..=high + ALLOWANCE * (high - low)
    };
    let ranges: Vec<_> = voters.chunks_exact(ballot.len()).map(range).collect();
    let mut beyond = zeroed_vec(whole.rows())?;
    context.fill(&mut beyond, whole.matrix.piece(), |place, beyond| {
        let values = whole.matrix.copy_rows(context, &try_collect(place.map(|row| row as u32))?)?;
        for (column, range) in values.chunks_exact(beyond.len()).zip(&ranges) {
            beyond
                .iter_mut()
                .zip(column)
                .for_each(|(is_beyond, value)| *is_beyond |= !range.contains(value));
        }
        Ok(())
    })?;
    Ok(beyond)
}

/// Marks all that lie beyond the first octave of distance that is nearly empty by comparison.
fn mark_beyond_gap(distances: &[f64], remote: &mut [bool]) {
    let past = |limit: f64, side: f64| {
        distances.iter().filter(|&&distance| side * distance > limit).count()
    };
    // Few rows give only a rough width, and gaps by chance. Close by, only a wide and empty gap
    // before a large cluster on one side counts.
    let roughness = 1.0 + 2.5 / (distances.len() as f64).sqrt();
    let is_gap = |limit: f64| {
        let sides = [past(limit, -1.0), past(limit, 1.0)];
        let outside = sides[0] + sides[1];
        let within = past(limit / 2.0, -1.0) + past(limit / 2.0, 1.0) - outside;
        if limit < FAR_OUT * roughness {
            3 * sides[0].max(sides[1]) >= distances.len() && 4 * within <= outside
        } else {
            2 * within <= outside
        }
    };
    let mut limit = NEAREST_GAP * roughness;
    while !is_gap(limit) {
        limit *= 1.25;
    }
    remote
        .iter_mut()
        .zip(distances)
        .for_each(|(is_remote, &distance)| *is_remote |= distance.abs() > limit);
}

/// The middle and half the width of the shortest stretch that holds most of the values.
fn shortest_half(values: &[f64], sample: usize) -> Result<(f64, f64)> {
    let mut sorted =
        try_collect(Random::new(0, 0).spread(sample, values.len()).map(|at| values[at]))?;
    sorted.sort_unstable_by(f64::total_cmp);
    let halves = sorted
        .iter()
        .zip(&sorted[sorted.len() / 2..])
        .map(|(low, high)| (low.midpoint(*high), 0.5 * high - 0.5 * low));
    Ok(halves.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default())
}
