//! Sorts and ranks plain values.
//!
//! This reuses the sort by x with which [`PairSlopes`] starts, because that sort is parallel and can
//! be cancelled.

use super::{PairSlopes, Point};
use crate::Result;
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::Context;

/// Each of `len` finite values together with its index, in ascending order. The sort is stable.
pub(crate) fn sorted(
    context: &Context,
    len: usize,
    value: impl Fn(usize) -> f64 + Sync,
) -> Result<Vec<(f64, usize)>> {
    let by_value = PairSlopes::new(context, len, |index| Point {
        x: value(index),
        y: index as f64,
    })?;
    let points = by_value.points().iter();
    try_collect(points.map(|point| (point.x, point.y as usize)))
}

/// The rank of each value, less the mean rank. Tied values share the mean of their ranks.
pub(crate) fn centred_ranks(
    context: &Context,
    len: usize,
    value: impl Fn(usize) -> f64 + Sync,
) -> Result<Vec<f64>> {
    let mut ranks = zeroed_vec(len)?;
    let mut below = 0;
    for ties in sorted(context, len, value)?.chunk_by(|(a, _), (b, _)| a == b) {
        let rank = ((2 * below + ties.len()) as f64 - len as f64) / 2.0;
        for &(_, index) in ties {
            ranks[index] = rank;
        }
        below += ties.len();
    }
    Ok(ranks)
}
