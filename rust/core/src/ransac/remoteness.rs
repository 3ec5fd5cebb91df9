//! Finds the rows that stand apart from the others in X, as opposed to those in a long tail.

use crate::Result;
use crate::linear::Design;
use crate::numeric::{Random, order_statistics, try_collect, zeroed_vec};
use crate::parallel::Context;

/// No row is remote within this many half-widths of the shortest half: 4 sigma for normal values.
const NEAREST_REMOTE: f64 = 6.0;

/// Long tails can fill the gap before a cluster. With this many rows, the tails' votes are spare.
const PLENTY_PER_UNKNOWN: usize = 16;

/// However long the tails of X are, most rows must vote.
const MOST_REMOTE: f64 = 0.45;

/// More values than this would only make finding the shortest half slow.
const SHORTEST_HALF_SAMPLE: usize = 256;

/// Marks the rows that stand apart in one feature, or in all of them together.
pub(super) fn remote_rows(context: &Context, design: &Design) -> Result<Vec<bool>> {
    let rows = design.rows();
    let mut values = design.matrix.copy_rows(context, &try_collect(0..rows as u32)?)?;
    let (mut remote, mut lengths): (Vec<bool>, Vec<f64>) = (zeroed_vec(rows)?, zeroed_vec(rows)?);
    for feature in &design.features {
        let column = &mut values[feature.column * rows..][..rows];
        let (centre, half_width) = shortest_half(column)?;
        // A dummy's rare level is ordinary. Only a fill value in its column is not.
        let unit = if half_width > 0.0 { half_width } else { feature.spread.deviation };
        if unit > 0.0 {
            column.iter_mut().for_each(|value| *value = (*value - centre).abs() / unit);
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
    if design.features.len() > 1 {
        lengths.iter_mut().for_each(|squares| *squares = squares.min(f64::MAX).sqrt());
        let (centre, half_width) = shortest_half(&lengths)?;
        if half_width > 0.0 {
            lengths.iter_mut().for_each(|length| *length = (*length - centre) / half_width);
            mark_beyond_gap(&lengths, &mut remote);
            if rows >= PLENTY_PER_UNKNOWN * design.unknowns() {
                remote
                    .iter_mut()
                    .zip(lengths)
                    .for_each(|(is_remote, length)| *is_remote |= length > NEAREST_REMOTE);
            }
        }
    }
    Ok(remote)
}

/// Marks all that lie beyond the first octave of distance that is nearly empty by comparison.
fn mark_beyond_gap(distances: &[f64], remote: &mut [bool]) {
    let beyond = |limit: f64| distances.iter().filter(|&&distance| distance > limit).count();
    // Few rows give only a rough width.
    let mut limit = NEAREST_REMOTE * (1.0 + 3.0 / (distances.len() as f64).sqrt());
    while 2 * beyond(limit / 2.0) > 3 * beyond(limit) {
        limit *= std::f64::consts::SQRT_2;
    }
    remote
        .iter_mut()
        .zip(distances)
        .for_each(|(is_remote, &distance)| *is_remote |= distance > limit);
}

/// The middle and half the width of the shortest stretch that holds most of the values.
fn shortest_half(values: &[f64]) -> Result<(f64, f64)> {
    let mut sorted = try_collect(
        Random::new(0, 0).spread(SHORTEST_HALF_SAMPLE, values.len()).map(|at| values[at]),
    )?;
    sorted.sort_unstable_by(f64::total_cmp);
    let halves = sorted
        .iter()
        .zip(&sorted[sorted.len() / 2..])
        .map(|(low, high)| (low.midpoint(*high), 0.5 * high - 0.5 * low));
    Ok(halves.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default())
}
