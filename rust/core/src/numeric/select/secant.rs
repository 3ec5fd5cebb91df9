//! Selection by the secant method, applied to the number of values below a threshold.
//!
//! Each step counts the values below a threshold, and moves the threshold by the remaining distance
//! in ranks times the estimated spacing of the values. Close to the wanted rank, a step aims a
//! little beyond it and lists the few values that it passes. Quickselect finishes among those.
//!
//! Counting moves no values, and can work on `f32` keys, of which a vector holds twice as many. A
//! larger value never has a smaller key. So the values whose keys lie in a range have consecutive
//! ranks, and the result is exact.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

use super::quickselect::{RankQuery, quickselect, sample_quantiles};
use crate::parallel::CHUNK;

/// The numbers of values for which this method is tried.
///
/// Chosen as a trade-off: few values do not repay making the keys, and every step reads all keys,
/// which is cheap only while they fit in the cache. The start must be three blocks or more.
const LENGTHS: Range<usize> = 256..4 * CHUNK;

/// The most steps for one rank.
///
/// Smooth values need about three. The limit is chosen at about twice that, since more steps mean
/// that ties or gaps mislead the method, and quickselect will be faster.
const MAX_STEPS: usize = 7;

/// Within this many ranks of the wanted one, the next step lists the values that it passes.
///
/// Chosen so that, with the overshoot, a step lists about as many values as quickselect can rank
/// without a partition. A smaller distance would take more steps.
const LISTING_DISTANCE: f32 = 12.0;

/// How far a listing step aims beyond the rank, in standard deviations of a Poisson count.
///
/// Chosen as a trade-off between listing more values, and falling short and needing another step.
const OVERSHOOT_SIGMAS: f32 = 2.0;

/// The most values that a step may list. Chosen at about three times the number that a step aims
/// for, so that only ties or a cluster exceed it.
const MAX_LISTED: usize = 64;

/// A step must pass this many keys to update the estimate of their spacing. Chosen so that the
/// estimate's relative error, which is about one over the root of this, stays below a third.
const MIN_KEYS_FOR_SPACING: usize = 12;

/// The number of vectors that are counted side by side. Chosen so that the processor need not wait
/// for one addition before it starts the next.
const ACCUMULATORS: usize = 4;

/// The keys are padded to a multiple of this. Derived: the widest vectors hold sixteen keys.
const BLOCK_LEN: usize = ACCUMULATORS * 16;

/// Answers as many of the `ranks` as it can, from the first on, and returns how many that is. It
/// stops where ties or gaps mislead the steps. `scratch` must be as long as `values`.
#[simd]
pub(super) fn select_by_secants<S: Simd>(
    simd: S,
    values: &[f64],
    scratch: &mut [f64],
    ranks: &[usize],
    selected: &mut [f64],
) -> usize {
    if !LENGTHS.contains(&values.len()) {
        return 0;
    }
    let Some(mut search) = SecantSearch::new(simd, values, scratch) else {
        return 0;
    };
    let mut nearby = [0.0; MAX_LISTED];
    let mut nearby_scratch = [0.0; MAX_LISTED];
    let mut done = 0;
    while let Some(&rank) = ranks.get(done)
        && let Some(ListedValues { indices, below }) = search.list_around(simd, rank)
    {
        let len = indices.len();
        for (value, &index) in nearby.iter_mut().zip(indices) {
            *value = values[index as usize];
        }
        // The listed values may hold the next few ranks too.
        let end = ranks.partition_point(|&rank| rank < below + len);
        let query = RankQuery::new(&ranks[done..end], &mut selected[done..end], below);
        quickselect(simd, &mut nearby[..len], &mut nearby_scratch[..len], query);
        done = end;
    }
    done
}

/// The state of the search, which carries over from one rank to the next.
struct SecantSearch<'a> {
    keys: &'a [f32],
    /// Room for the indices that a step lists.
    listed: &'a mut [u32],
    /// The threshold of the last step.
    threshold: f32,
    /// The number of keys below that threshold.
    below: usize,
    /// The mean distance between neighbouring keys, as last estimated.
    spacing: f32,
}

/// Some values that have consecutive ranks.
struct ListedValues<'a> {
    indices: &'a [u32],
    /// The number of values that are smaller than these.
    below: usize,
}

impl<'a> SecantSearch<'a> {
    /// Makes the keys in `scratch`, scaled so that two rough quartiles become 0 and 1. Returns
    /// `None` if those are equal, or if their distance is out of range.
    #[inline(always)]
    fn new<S: Simd>(simd: S, values: &[f64], scratch: &'a mut [f64]) -> Option<Self> {
        let [low, high] = sample_quantiles(simd, values, [0.25, 0.75]);
        let scale = (high - low).recip();
        if !scale.is_normal() {
            return None;
        }
        let room: &mut [f32] = bytemuck::cast_slice_mut(scratch);
        let (keys, listed) = room.split_at_mut(values.len().next_multiple_of(BLOCK_LEN));
        keys.last_chunk_mut::<BLOCK_LEN>()?.fill(f32::INFINITY);
        for (key, value) in keys.iter_mut().zip(values) {
            *key = ((value - low) * scale) as f32;
        }
        // The search starts midway between the quartiles, which enclose half of the values.
        let threshold = 0.5;
        Some(Self {
            below: count_below(simd, keys, threshold),
            keys,
            listed: bytemuck::cast_slice_mut(listed),
            threshold,
            spacing: 2.0 / values.len() as f32,
        })
    }

    /// Lists at most [`MAX_LISTED`] values, among which is that of `rank`. `None` if it fails to.
    #[inline(always)]
    fn list_around<S: Simd>(&mut self, simd: S, rank: usize) -> Option<ListedValues<'_>> {
        for _ in 0..MAX_STEPS {
            let from = self.threshold;
            // Counts pass through `i32` because it converts to a float in one instruction.
            let distance = (rank as i32 - self.below as i32) as f32 + 0.5;
            if distance.abs() > LISTING_DISTANCE {
                let to = from + distance * self.spacing;
                self.step_to(to, count_below(simd, self.keys, to));
                continue;
            }

            let overshoot = OVERSHOOT_SIGMAS * (distance.abs().sqrt() + 1.0);
            let to = from + (distance + overshoot.copysign(distance)) * self.spacing;
            let len = self.list_between(simd, from.min(to), from.max(to))?;
            let listed_ranks = if to > from {
                self.below..self.below + len
            } else {
                self.below - len..self.below
            };
            let below = if to > from {
                listed_ranks.end
            } else {
                listed_ranks.start
            };
            self.step_to(to, below);
            if listed_ranks.contains(&rank) {
                return Some(ListedValues {
                    indices: &self.listed[..len],
                    below: listed_ranks.start,
                });
            }
        }
        None
    }

    #[inline(always)]
    fn step_to(&mut self, threshold: f32, below: usize) {
        let passed = below.abs_diff(self.below);
        if passed >= MIN_KEYS_FOR_SPACING {
            self.spacing = (threshold - self.threshold).abs() / passed as i32 as f32;
        }
        self.threshold = threshold;
        self.below = below;
    }

    /// Lists the indices of the keys in `low..high`, and returns their number. `None` if there are
    /// more than [`MAX_LISTED`].
    #[inline(always)]
    fn list_between<S: Simd>(&mut self, simd: S, low: f32, high: f32) -> Option<usize> {
        let lanes = S::f32s::LEN;
        let mut indices = S::u32s::from_fn(simd, |lane| lane as u32);
        let mut len = 0;
        for keys in self.keys.chunks_exact(lanes) {
            let keys = S::f32s::from_slice(simd, keys);
            let is_inside = keys.simd_ge(low) & keys.simd_lt(high);
            indices
                .compress(is_inside)
                .store_slice(self.listed.get_mut(len..len + lanes)?);
            len += is_inside.to_bitmask().count_ones() as usize;
            indices += lanes as u32;
        }
        (len <= MAX_LISTED).then_some(len)
    }
}

#[inline(always)]
fn count_below<S: Simd>(simd: S, keys: &[f32], threshold: f32) -> usize {
    let lanes = S::f32s::LEN;
    let mut counts = [S::i32s::splat(simd, 0); ACCUMULATORS];
    for block in keys.chunks_exact(ACCUMULATORS * lanes) {
        for (count, keys) in counts.iter_mut().zip(block.chunks_exact(lanes)) {
            let keys = S::f32s::from_slice(simd, keys);
            // A true lane of a mask is -1.
            *count -= keys.simd_lt(threshold).to_vector();
        }
    }
    let [a, b, c, d] = counts;
    ((a + b) + (c + d)).reduce_sum() as usize
}
