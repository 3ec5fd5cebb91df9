//! Merges two sorted halves a block at a time, and counts the inversions between them.
//!
//! One step loads a block from each half. The lane-wise minimum of one block and the reverse of the
//! other holds the smaller half of their keys as a bitonic sequence, which a network then sorts.
//! The maximum does the same for the larger half, so the merge works from both ends at once.
//!
//! The inversions of a left key are the right keys that end up before it.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

use super::block::{block_len, load_block, sort_bitonic};

/// Two sorted runs of keys. Every left key has an earlier position than every right key.
pub(super) struct Halves<'a> {
    pub left: &'a [i64],
    pub right: &'a [i64],
    pub position_mask: i64,
    /// A key belongs to the left half if its position bits are below this.
    pub first_right_position: i64,
}

impl Halves<'_> {
    /// How many of the `count` smallest keys are in the left half.
    pub fn left_keys_among(&self, count: usize) -> usize {
        let mut low = count.saturating_sub(self.right.len());
        let mut high = count.min(self.left.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.left[middle] < self.right[count - middle - 1] {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// Takes a block from each half, and writes the `SMALLER` (or else the larger) half of their
    /// keys to the start of `out`, sorted.
    ///
    /// Returns how many of the written keys are left keys. Their offsets in `out` are added to
    /// `left_offsets`, of which only the sum over the lanes has a meaning.
    #[inline(always)]
    fn merge_blocks<S: Simd, const SMALLER: bool>(
        &self,
        left_start: usize,
        right_start: usize,
        out: &mut [i64],
        left_offsets: &mut S::i64s,
    ) -> usize {
        let simd = left_offsets.token();
        let lanes = S::i64s::LEN;
        let block_len = block_len::<S>();
        let left = &self.left[left_start..][..block_len];
        let right = &self.right[right_start..][..block_len];
        let out = &mut out[..block_len];

        // In nearly sorted input, most pairs of blocks are already in order.
        if left[block_len - 1] < right[0] {
            if SMALLER {
                out.copy_from_slice(left);
                let sum_of_all_offsets = block_len * (block_len - 1) / 2;
                *left_offsets += (sum_of_all_offsets / lanes) as i64;
                return block_len;
            }
            out.copy_from_slice(right);
            return 0;
        }

        let mut block = load_block(simd, left);
        let right = load_block(simd, right);
        let mut left_keys = 0;
        for (vector, opposite) in block.iter_mut().zip(right.into_iter().rev()) {
            let opposite = opposite.reverse();
            let keeps_left = if SMALLER {
                vector.simd_lt(opposite)
            } else {
                vector.simd_gt(opposite)
            };
            left_keys += keeps_left.to_bitmask().count_ones() as usize;
            *vector = if SMALLER {
                vector.min(opposite)
            } else {
                vector.max(opposite)
            };
        }

        let sorted = sort_bitonic(simd, block).into_iter();
        for (index, (vector, out)) in sorted.zip(out.chunks_exact_mut(lanes)).enumerate() {
            let keys: S::i64s = vector.bitcast();
            keys.store_slice(out);
            let offsets = S::i64s::from_fn(simd, |lane| (index * lanes + lane) as i64);
            let is_left = (keys & self.position_mask).simd_lt(self.first_right_position);
            *left_offsets += offsets & is_left.to_vector();
        }
        left_keys
    }
}

/// Merges a range of each half into `out`. The two ranges must together hold consecutive keys of
/// the merged order.
///
/// Returns the inversions between the range of the left half and the whole of the right half.
#[simd]
pub(super) fn merge<S: Simd>(
    simd: S,
    halves: &Halves,
    mut left: Range<usize>,
    mut right: Range<usize>,
    out: &mut [i64],
) -> u64 {
    let block_len = block_len::<S>();
    // The index in the merged order at which `out` starts.
    let origin = left.start + right.start;
    let mut left_offsets = S::i64s::splat(simd, 0);
    let mut inversions = 0;
    loop {
        let remaining = left.len() + right.len();

        let can_load_front = left.start + block_len <= halves.left.len()
            && right.start + block_len <= halves.right.len();
        if remaining >= block_len && can_load_front {
            let out = &mut out[left.start + right.start - origin..];
            let left_keys =
                halves.merge_blocks::<S, true>(left.start, right.start, out, &mut left_offsets);
            inversions += inversions_less_offsets(left_keys, right.start);
            left.start += left_keys;
            right.start += block_len - left_keys;
        }

        let can_load_back = left.end >= block_len && right.end >= block_len;
        if left.len() + right.len() >= block_len && can_load_back {
            let out = &mut out[left.end + right.end - block_len - origin..];
            let left_start = left.end - block_len;
            let right_start = right.end - block_len;
            let left_keys =
                halves.merge_blocks::<S, false>(left_start, right_start, out, &mut left_offsets);
            left.end -= left_keys;
            right.end -= block_len - left_keys;
            inversions += inversions_less_offsets(left_keys, right.end);
        }

        if left.len() + right.len() == remaining {
            break;
        }
    }
    let rest = &mut out[left.start + right.start - origin..left.end + right.end - origin];
    (inversions + left_offsets.reduce_sum()) as u64 + merge_rest(halves, left, right, rest)
}

/// The inversions of the left keys in one block of output, less the sum of their offsets in it.
///
/// Each of them comes after all right keys of the earlier blocks. Within its own block, the `i`-th
/// left key also comes after `offset - i` right keys.
#[inline(always)]
fn inversions_less_offsets(left_keys: usize, earlier_right_keys: usize) -> i64 {
    let left_keys = left_keys as i64;
    left_keys * earlier_right_keys as i64 - left_keys * (left_keys - 1) / 2
}

/// Merges what no whole block covers, and returns its inversions. One half has less than a block
/// left, but the other may have any amount, so keys are copied in runs found by binary search.
#[inline(always)]
fn merge_rest(
    halves: &Halves,
    left: Range<usize>,
    right: Range<usize>,
    mut out: &mut [i64],
) -> u64 {
    let mut earlier_right_keys = right.start as u64;
    let mut left = &halves.left[left];
    let mut right = &halves.right[right];
    let mut inversions = 0;
    while !out.is_empty() {
        let left_is_next = right
            .first()
            .is_none_or(|right_key| left.first().is_some_and(|left_key| left_key < right_key));
        let (source, other) = if left_is_next {
            (&mut left, right)
        } else {
            (&mut right, left)
        };
        let bound = other.first().unwrap_or(&i64::MAX);
        let run_len = source.partition_point(|key| key < bound);
        out[..run_len].copy_from_slice(&source[..run_len]);
        *source = &source[run_len..];
        out = &mut out[run_len..];
        if left_is_next {
            inversions += run_len as u64 * earlier_right_keys;
        } else {
            earlier_right_keys += run_len as u64;
        }
    }
    inversions
}
