//! Lists or samples pair slopes: all of them, or those that the last move passed.
//!
//! Either way each point has a window of possible partners, and a walk over the windows visits one
//! slot in every `stride`, on average.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, prelude::*, u32x8};
use fearless_simd_macros::simd;

use super::point::Point;
use super::sweep::Sweep;
use crate::Result;
use crate::numeric::lanes::OVERRUN;
use crate::numeric::{Buffer, Random, try_collect};
use crate::parallel::{CHUNK, Context};

/// A short move swaps mostly points that end up this near, which one vector compares at a time.
const NEAR: usize = 8;

/// Points whose near partners are found at a time. Their pairs stay in the first-level cache.
const NEAR_BLOCK: usize = 128;

/// A sample of all slopes. The sweep must stand in the order of x.
pub(super) fn sample_all(context: &Context, sweep: &Sweep, stride: u64) -> Result<Buffer<f64>> {
    let points = &*sweep.points;
    let pieces = context.map_ranges(points.len(), CHUNK, |place| {
        walk(
            points,
            place,
            stride,
            0,
            partners_with_larger_x(sweep),
            |_, _| true,
        )
    })?;
    Buffer::concat(context, &pieces)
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
            partners.start = at
                + 1
                + if tied {
                    later.partition_point(|point| point.x == x)
                } else {
                    0
                };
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
    let near = if stride == 1 { NEAR } else { 0 };
    let window = |at: usize| {
        let reach = (2 * before(at).abs_diff(at)).saturating_sub(1);
        if reach <= near {
            0..0
        } else if before(at) > at {
            at + 1 + near..keys.len().min(at + 1 + reach)
        } else {
            at.saturating_sub(reach)..at.saturating_sub(near)
        }
    };
    let owns = |at: usize, partner: usize| {
        let (first, second) = (at.min(partner), at.max(partner));
        let first_moved_farther = before(first) + before(second) >= first + second;
        (before(first) > before(second)) & (first_moved_farther == (at == first))
    };
    let pieces = context.map_ranges(keys.len(), CHUNK, |place| {
        let mut slopes = walk(
            &sweep.points,
            place.clone(),
            stride,
            sweep.swapped,
            window,
            owns,
        )?;
        if stride == 1 {
            dispatch!(context.level(), simd => list_near(simd, sweep, place, &mut slopes))?;
        }
        Ok(slopes)
    })?;
    Buffer::concat(context, &pieces)
}

/// Adds the slopes from the points at `place` to the near, later points that they swapped with.
#[simd]
fn list_near<S: Simd>(
    simd: S,
    sweep: &Sweep,
    place: Range<usize>,
    slopes: &mut Vec<f64>,
) -> Result<()> {
    let (layout, mut swapped) = (sweep.layout(), [0; (NEAR_BLOCK + 1) * NEAR]);
    slopes.try_reserve(place.len())?;
    for start in place.clone().step_by(NEAR_BLOCK) {
        let mut before = [u32::MAX; NEAR_BLOCK + NEAR];
        for (before, &key) in before.iter_mut().zip(&sweep.keys[start..]) {
            *before = layout.position(key) as u32;
        }
        let (mut slots, mut count) = (u32x8::from_fn(simd, |lane| lane as u32), 0);
        for window in before.windows(NEAR + 1).take(place.end - start) {
            let passed = u32x8::from_slice(simd, &window[1..]).simd_lt(window[0]);
            slots
                .compress(passed)
                .store_slice(&mut swapped[count..count + NEAR]);
            count += passed.to_bitmask().count_ones() as usize;
            slots += NEAR as u32;
        }
        let points = &sweep.points[start..];
        slopes.try_reserve(count)?;
        slopes.extend(swapped[..count].iter().map(|&slot| {
            let (at, later) = (slot as usize / NEAR, slot as usize % NEAR);
            points[at].slope_to(points[at + 1 + later])
        }));
    }
    Ok(())
}

fn walk(
    points: &[Point],
    place: Range<usize>,
    stride: u64,
    seed: u64,
    mut window_of: impl FnMut(usize) -> Range<usize>,
    owns: impl Fn(usize, usize) -> bool,
) -> Result<Vec<f64>> {
    let (mut random, stride) = (Random::new(seed, place.start as u64), stride as usize);
    let mut skip = random.below(stride);
    // Slopes come in a second loop, where the cache misses can overlap.
    let mut pairs: Vec<(u32, u32)> = Vec::new();
    pairs.try_reserve(place.len())?;
    for at in place {
        let window = window_of(at);
        while skip < window.len() {
            let partner = window.start + skip;
            pairs.try_reserve(1)?;
            pairs.push((at as u32, partner as u32));
            pairs.truncate(pairs.len() - usize::from(!owns(at, partner)));
            skip += if stride == 1 {
                1
            } else {
                1 + random.below(2 * stride - 1)
            };
        }
        skip -= window.len();
    }
    try_collect(
        pairs
            .iter()
            .map(|&(a, b)| points[a as usize].slope_to(points[b as usize])),
    )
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
