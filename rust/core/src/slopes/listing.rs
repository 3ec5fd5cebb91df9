//! Lists or samples pair slopes: either all of them, or those that the last move of a sweep passed.
//!
//! In both cases, each point has a range of positions that holds its possible partners. A *slot* is
//! a point together with one position in its range. Sampling walks through all slots with random
//! steps, whose mean length is the `stride`. A stride of 1 lists every slope.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, prelude::*, u32x8};
use fearless_simd_macros::simd;

use super::point::Point;
use super::sweep::Sweep;
use crate::Result;
use crate::numeric::lanes::OVERRUN;
use crate::numeric::{Buffer, Random, try_collect};
use crate::parallel::{CHUNK, Context};

/// Pairs that end up at most this many positions apart are listed with SIMD. After a short move,
/// most pairs are that near. Derived: it is the number of lanes of the vector that compares them.
const NEAR: usize = 8;

/// The number of points whose near pairs are found at a time. Chosen so that those pairs stay in
/// the first-level cache.
const NEAR_BLOCK_LEN: usize = 128;

/// A uniform sample of all slopes. The sweep must be in the order of x.
pub(super) fn sample_all(context: &Context, sweep: &Sweep, stride: u64) -> Result<Buffer<f64>> {
    let points = &*sweep.points;
    let pieces = context.map_ranges(points.len(), CHUNK, |range| {
        let partners_of = partners_with_larger_x(sweep);
        sample_slots(points, range, stride, 0, partners_of, |_, _| true)
    })?;
    Buffer::concat(context, &pieces)
}

/// Returns a function from a position to the range of points in the same group that have a larger
/// x. It must be called with ascending positions, because it reuses its last answer.
fn partners_with_larger_x(sweep: &Sweep) -> impl FnMut(usize) -> Range<usize> {
    let points = &*sweep.points;
    let mut partners = 0..0;
    #[inline(always)]
    move |index| {
        if index >= partners.end {
            let group = sweep.groups.partition_point(|group| group.end <= index);
            partners.end = sweep.groups[group].end;
        }
        if index >= partners.start {
            let x = points[index].x;
            let later = &points[index + 1..partners.end];
            partners.start = index + 1;
            if later.first().is_some_and(|next| next.x == x) {
                partners.start += later.partition_point(|point| point.x == x);
            }
        }
        partners.clone()
    }
}

/// A uniform sample of the slopes that the last move passed, or all of them if `stride` is 1.
///
/// These slopes belong to the pairs that changed places. Each such pair is assigned to the point
/// that moved farther, and the two are then less than twice that point's displacement apart. This
/// bounds its range of partners. The ranges hold at most four slots for each pair, because the
/// displacements add up to at most twice the inversions (Diaconis and Graham 1977, "Spearman's
/// footrule as a measure of disarray").
pub(super) fn sample_passed(context: &Context, sweep: &Sweep, stride: u64) -> Result<Buffer<f64>> {
    let points = &*sweep.points;
    let keys = &*sweep.keys;
    let layout = sweep.layout();
    let old_position = |index: usize| layout.position(keys[index]);
    // A full listing leaves the near pairs to `list_near_pairs`.
    let skipped = if stride == 1 { NEAR } else { 0 };
    let partners_of = |index: usize| {
        let displacement = old_position(index).abs_diff(index);
        let max_distance = (2 * displacement).saturating_sub(1);
        if max_distance <= skipped {
            0..0
        } else if old_position(index) > index {
            index + 1 + skipped..keys.len().min(index + 1 + max_distance)
        } else {
            index.saturating_sub(max_distance)..index.saturating_sub(skipped)
        }
    };
    let owns_pair = |index: usize, partner: usize| {
        let first = index.min(partner);
        let second = index.max(partner);
        let changed_places = old_position(first) > old_position(second);
        let first_moved_farther = old_position(first) + old_position(second) >= first + second;
        changed_places & (first_moved_farther == (index == first))
    };
    // The seed changes with every move, but does not depend on the threads.
    let seed = sweep.swapped;
    let pieces = context.map_ranges(keys.len(), CHUNK, |range| {
        let mut slopes = sample_slots(points, range.clone(), stride, seed, partners_of, owns_pair)?;
        if stride == 1 {
            dispatch!(context.level(), simd => list_near_pairs(simd, sweep, range, &mut slopes))?;
        }
        Ok(slopes)
    })?;
    Buffer::concat(context, &pieces)
}

/// For each point in `range`, appends its slopes to those of the next [`NEAR`] points with which it
/// changed places.
#[simd]
fn list_near_pairs<S: Simd>(
    simd: S,
    sweep: &Sweep,
    range: Range<usize>,
    slopes: &mut Vec<f64>,
) -> Result<()> {
    let layout = sweep.layout();
    // Slot `NEAR * i + j` pairs point `i` of the block with the point `j + 1` positions after it.
    let mut swapped_slots = [0; (NEAR_BLOCK_LEN + 1) * NEAR];
    slopes.try_reserve(range.len())?;
    for start in range.clone().step_by(NEAR_BLOCK_LEN) {
        // The padding beyond the last point never counts as having changed places.
        let mut old_positions = [u32::MAX; NEAR_BLOCK_LEN + NEAR];
        for (position, &key) in old_positions.iter_mut().zip(&sweep.keys[start..]) {
            *position = layout.position(key) as u32;
        }

        let mut slots = u32x8::from_fn(simd, |lane| lane as u32);
        let mut count = 0;
        for positions in old_positions.windows(NEAR + 1).take(range.end - start) {
            let changed_places = u32x8::from_slice(simd, &positions[1..]).simd_lt(positions[0]);
            slots
                .compress(changed_places)
                .store_slice(&mut swapped_slots[count..count + NEAR]);
            count += changed_places.to_bitmask().count_ones() as usize;
            slots += NEAR as u32;
        }

        let points = &sweep.points[start..];
        slopes.try_reserve(count)?;
        slopes.extend(swapped_slots[..count].iter().map(|&slot| {
            let index = slot as usize / NEAR;
            let partner = index + 1 + slot as usize % NEAR;
            points[index].slope_to(points[partner])
        }));
    }
    Ok(())
}

/// Visits one in `stride` of the slots of the points in `range`, on average. Returns the slopes of
/// the visited slots for which `owns_pair(point, partner)` holds.
fn sample_slots(
    points: &[Point],
    range: Range<usize>,
    stride: u64,
    seed: u64,
    mut partners_of: impl FnMut(usize) -> Range<usize>,
    owns_pair: impl Fn(usize, usize) -> bool,
) -> Result<Vec<f64>> {
    let stride = stride as usize;
    let mut random = Random::new(seed, range.start as u64);
    // The next slot to visit, counted from the first slot of the current point.
    let mut next_slot = random.below(stride);
    let mut pairs: Vec<(u32, u32)> = Vec::new();
    pairs.try_reserve(range.len())?;
    for index in range {
        let partners = partners_of(index);
        while next_slot < partners.len() {
            let partner = partners.start + next_slot;
            // Pushing every pair and taking it back if unwanted avoids an unpredictable branch.
            pairs.try_reserve(1)?;
            pairs.push((index as u32, partner as u32));
            pairs.truncate(pairs.len() - usize::from(!owns_pair(index, partner)));
            next_slot += if stride == 1 {
                1
            } else {
                1 + random.below(2 * stride - 1)
            };
        }
        next_slot -= partners.len();
    }
    // The points are read in a loop of their own, so that their cache misses can overlap.
    let slope = |&(a, b): &(u32, u32)| points[a as usize].slope_to(points[b as usize]);
    try_collect(pairs.iter().map(slope))
}

/// All slopes of a short series, followed by at least as much scratch space for selecting among
/// them. The sweep must be in the order of x.
pub(super) fn list_all(context: &Context, sweep: &Sweep) -> Result<Buffer<f64>> {
    if sweep.extent.largest_x.max(sweep.extent.largest_y) > f64::MAX / 2.0 {
        // Differences may overflow, which `Point::slope_to` handles and the SIMD kernel does not.
        let slopes = sample_all(context, sweep, 1)?;
        return Buffer::concat(context, &[&*slopes, &*slopes]);
    }
    let pairs = sweep.pairs as usize;
    let padded_len = sweep.points.len() + OVERRUN;
    let mut buffer = Buffer::zeroed(pairs + OVERRUN + pairs.max(2 * padded_len))?;
    // Until the selection needs it, the scratch space holds the coordinates as two columns.
    let (slopes, scratch) = buffer.split_at_mut(pairs + OVERRUN);
    let (x, y) = scratch.split_at_mut(padded_len);
    for ((x, y), point) in x.iter_mut().zip(y.iter_mut()).zip(&*sweep.points) {
        *x = point.x;
        *y = point.y;
    }
    dispatch!(context.level(), simd => compute_all_slopes(simd, sweep, x, y, slopes));
    Ok(buffer)
}

/// Writes each point's slopes in whole vectors. The next point's slopes overwrite the excess.
#[simd]
fn compute_all_slopes<S: Simd>(simd: S, sweep: &Sweep, x: &[f64], y: &[f64], slopes: &mut [f64]) {
    let lanes = S::f64s::LEN;
    let mut partners_of = partners_with_larger_x(sweep);
    let mut written = 0;
    for (index, point) in sweep.points.iter().enumerate() {
        let partners = partners_of(index);
        let padded_len = partners.len().next_multiple_of(lanes);
        let out = slopes[written..][..padded_len].chunks_exact_mut(lanes);
        let x = x[partners.start..][..padded_len].chunks_exact(lanes);
        let y = y[partners.start..][..padded_len].chunks_exact(lanes);
        for ((out, x), y) in out.zip(x).zip(y) {
            let rise = S::f64s::from_slice(simd, y) - point.y;
            let run = S::f64s::from_slice(simd, x) - point.x;
            (rise / run).store_slice(out);
        }
        written += partners.len();
    }
}
