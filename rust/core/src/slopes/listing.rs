//! Lists or samples pair slopes: all of them, or those that the last move passed.
//!
//! Either way each point has a window of possible partners, and a walk over the windows visits one
//! slot in every `stride`, on average.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::point::Point;
use super::sweep::Sweep;
use crate::Result;
use crate::numeric::{Buffer, Random, zeroed_vec};
use crate::parallel::{CHUNK, Context};

/// The longest vector, which the listing of a short series may overrun by.
const OVERRUN: usize = 8;

/// A sample of all slopes. The sweep must stand in the order of x.
pub(super) fn sample_all(context: &Context, sweep: &Sweep, stride: u64) -> Result<Buffer<f64>> {
    let points = &*sweep.points;
    walk(context, points, stride, 0, || partners_with_larger_x(sweep), |_, _| true)
}

/// Gives, for rising positions, the later points of the same group that have another x.
fn partners_with_larger_x(sweep: &Sweep) -> impl FnMut(usize) -> Range<usize> {
    let points = &*sweep.points;
    let mut partners = 0..0;
    #[inline(always)]
    move |at| {
        if at >= partners.end {
            partners.end = sweep.groups[sweep.groups.partition_point(|group| group.end <= at)].end;
        }
        if at >= partners.start {
            let (later, x) = (&points[at + 1..partners.end], points[at].x);
            let tied = later.first().is_some_and(|next| next.x == x);
            partners.start =
                at + 1 + if tied { later.partition_point(|point| point.x == x) } else { 0 };
        }
        partners.clone()
    }
}

/// A uniform sample of the slopes that the last move passed, or all of them if `stride` is 1.
///
/// Two points that swapped are less than twice as far apart as the farther of them moved. So each
/// pair lies in the window of that point, and the windows hold at most four slots per pair,
/// because the displacements add up to at most twice the inversions (Diaconis and Graham 1977,
/// "Spearman's footrule as a measure of disarray").
pub(super) fn sample_passed(context: &Context, sweep: &Sweep, stride: u64) -> Result<Buffer<f64>> {
    let (keys, layout) = (&*sweep.keys, sweep.layout());
    let before = |at: usize| layout.position(keys[at]);
    let window = |at: usize| {
        let reach = (2 * before(at).abs_diff(at)).saturating_sub(1);
        if before(at) > at {
            at + 1..keys.len().min(at + 1 + reach)
        } else {
            at.saturating_sub(reach)..at
        }
    };
    let owns = |at: usize, partner: usize| {
        let (first, second) = (at.min(partner), at.max(partner));
        let first_moved_farther = before(first) + before(second) >= first + second;
        (before(first) > before(second)) & (first_moved_farther == (at == first))
    };
    walk(context, &sweep.points, stride, sweep.passed, || window, owns)
}

fn walk<W: FnMut(usize) -> Range<usize>>(
    context: &Context,
    points: &[Point],
    stride: u64,
    seed: u64,
    windows: impl Fn() -> W + Sync,
    owns: impl Fn(usize, usize) -> bool + Sync,
) -> Result<Buffer<f64>> {
    let pieces = context.map_ranges(points.len(), CHUNK, |place| {
        let mut random = Random::new(seed, place.start as u64);
        let mut window_of = windows();
        let stride = stride as usize;
        let mut skip = random.below(stride);
        // Slopes come in a second loop, where the cache misses can overlap.
        let mut pairs: Vec<(u32, u32)> = Vec::new();
        for at in place {
            let window = window_of(at);
            while skip < window.len() {
                let partner = window.start + skip;
                pairs.try_reserve(1)?;
                pairs.push((at as u32, partner as u32));
                pairs.truncate(pairs.len() - usize::from(!owns(at, partner)));
                skip += if stride == 1 { 1 } else { 1 + random.below(2 * stride - 1) };
            }
            skip -= window.len();
        }
        let mut slopes = zeroed_vec(pairs.len())?;
        for (slope, (a, b)) in slopes.iter_mut().zip(pairs) {
            *slope = points[a as usize].slope_to(points[b as usize]);
        }
        Ok(slopes)
    })?;
    Buffer::concat(context, &pieces)
}

/// All slopes of a short series, followed by at least as much room for selecting among them.
/// The sweep must stand in the order of x.
pub(super) fn list_all(context: &Context, sweep: &Sweep) -> Result<Buffer<f64>> {
    if sweep.extent.largest_x.max(sweep.extent.largest_y) > f64::MAX / 2.0 {
        // Differences may overflow, which only the scalar slope allows for.
        let slopes = sample_all(context, sweep, 1)?;
        return Buffer::concat(context, &[&*slopes, &*slopes]);
    }
    let (pairs, padded) = (sweep.pairs as usize, sweep.points.len() + OVERRUN);
    let mut buffer = Buffer::zeroed(pairs + OVERRUN + pairs.max(2 * padded))?;
    let (slopes, room) = buffer.split_at_mut(pairs + OVERRUN);
    let (x, y) = room.split_at_mut(padded);
    for ((x, y), point) in x.iter_mut().zip(y.iter_mut()).zip(&*sweep.points) {
        (*x, *y) = (point.x, point.y);
    }
    dispatch!(context.level(), simd => divide_all(simd, sweep, x, y, slopes));
    Ok(buffer)
}

/// Each point's slopes are written in whole vectors, and the next point's cover the excess.
#[simd]
fn divide_all<S: Simd>(simd: S, sweep: &Sweep, x: &[f64], y: &[f64], slopes: &mut [f64]) {
    let lanes = S::f64s::LEN;
    let mut partners_of = partners_with_larger_x(sweep);
    let mut written = 0;
    for (at, point) in sweep.points.iter().enumerate() {
        let partners = partners_of(at);
        let width = partners.len().next_multiple_of(lanes);
        let out = slopes[written..][..width].chunks_exact_mut(lanes);
        let x = x[partners.start..][..width].chunks_exact(lanes);
        let y = y[partners.start..][..width].chunks_exact(lanes);
        for ((out, x), y) in out.zip(x).zip(y) {
            let rise = S::f64s::from_slice(simd, y) - point.y;
            (rise / (S::f64s::from_slice(simd, x) - point.x)).store_slice(out);
        }
        written += partners.len();
    }
}
