//! Sums over the runs of tied values in sorted points, in parallel.

use std::ops::Add;

use super::point::Point;
use crate::Result;
use crate::parallel::{CHUNK, Context};

/// The number of unordered pairs among `count` items.
pub(super) fn pairs_among(count: usize) -> u64 {
    count as u64 * count.saturating_sub(1) as u64 / 2
}

/// Adds up `term(t)` over the runs of `t >= 2` equal values. Points that have the same value must be
/// next to each other.
pub(crate) fn sum_over_ties<V: PartialEq, T: Default + Send + Add<Output = T>>(
    context: &Context,
    points: &[Point],
    value: impl Fn(&Point) -> V + Sync,
    term: impl Fn(usize) -> T + Sync,
) -> Result<T> {
    // Most short series have no ties. A fold shows that quickly, since it has no early exit and so
    // vectorises.
    if points.len() <= CHUNK {
        let neighbours = points.iter().zip(points.iter().skip(1));
        if neighbours.fold(true, |all_differ, (a, b)| {
            all_differ & (value(a) != value(b))
        }) {
            return Ok(T::default());
        }
    }
    // A run belongs to the piece in which it starts, so each boundary moves up to the next start.
    let next_run_start = |index: usize| {
        if index == 0 {
            return 0;
        }
        let previous = value(&points[index - 1]);
        index + points[index..].partition_point(|point| value(point) == previous)
    };
    let pieces = context.map_ranges(points.len(), CHUNK, |range| {
        let piece = &points[next_run_start(range.start)..next_run_start(range.end)];
        let runs = piece.chunk_by(|a, b| value(a) == value(b));
        let terms = runs.filter(|run| run.len() > 1).map(|run| term(run.len()));
        Ok(terms.fold(T::default(), T::add))
    })?;
    Ok(pieces.into_iter().fold(T::default(), T::add))
}
