//! A merge sort that counts inversions, in SIMD and in parallel.
//!
//! A key is one integer: the leading bits of a value, followed by the item's position in the input.
//! The position makes all keys distinct and the sort stable. It also shows which half of a merge a
//! key came from, so the inversions can be counted from where the keys of the left half land, and
//! the merge needs no branch for each key.
//!
//! Every key is also the bit pattern of a positive, normal float, and so sorts the same way as an
//! integer and as a float. This matters because AVX2 and NEON have instructions for the minimum and
//! maximum of floats, but not of 64-bit integers.
//!
//! This file holds the recursion. [`block`] sorts a few vectors of keys, and [`merge`] merges two
//! sorted halves a block at a time.

mod block;
mod merge;

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::ordered_bits;
use crate::Result;
use crate::parallel::{CHUNK, Context};
use block::{block_len, sort_block};
use merge::{Halves, merge};

/// The number of keys that one task of a parallel merge writes.
///
/// Chosen to be long, because shorter merges already run in parallel with the other branches of the
/// recursion, and each task begins with binary searches.
const MERGE_PIECE_LEN: usize = 2 * CHUNK;

/// The least number of keys that are tested for being nearly sorted.
///
/// Chosen as a trade-off: merging only the overlap of the halves saves copying, but finding the
/// overlap takes two binary searches, which a short copy does not repay.
const MIN_IN_PLACE_LEN: usize = 512;

/// Keys count as nearly sorted if about this many evenly spaced ones are in order.
///
/// Chosen so that the test is cheap, and shuffled keys pass it only once in 8! = 40,320 times.
const SORTEDNESS_PROBES: usize = 8;

/// The bits from which a key for `value` starts. The caller overwrites the low ones with the
/// position. A larger value never gets smaller bits, though different values may get equal ones.
#[inline(always)]
pub fn leading_bits(value: f64) -> i64 {
    /// Derived: within this range, the exponent field of the result is neither all zeros nor all
    /// ones, so the result is a normal float.
    const MAX_MAGNITUDE: f64 = f64::MAX / 4.0;
    let signed = ordered_bits(value.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE));
    let unsigned = (signed ^ i64::MIN) as u64;
    (unsigned >> 1) as i64
}

/// Sorts `keys` and returns the number of pairs that were out of order.
///
/// `key & position_mask` must rise along `keys`, and each key must be the bits of a positive,
/// normal float. `scratch` must be at least as long as `keys`.
pub fn sort_and_count_inversions(
    context: &Context,
    keys: &mut [i64],
    scratch: &mut [i64],
    position_mask: i64,
) -> Result<u64> {
    let scratch = &mut scratch[..keys.len()];
    let sorter = MergeSort {
        context,
        position_mask,
    };
    dispatch!(context.level(), simd => sorter.sort(simd, keys, scratch, false))
}

/// What stays the same throughout the recursion.
struct MergeSort<'a> {
    context: &'a Context<'a>,
    position_mask: i64,
}

impl MergeSort<'_> {
    /// Leaves the sorted keys in `scratch` if `into_scratch` is set, and otherwise in `keys`.
    ///
    /// The levels of the recursion alternate between the two buffers, so nothing is copied back.
    /// Keys that look nearly sorted stay in place instead, and only those in the overlap of the two
    /// halves are copied out and merged.
    fn sort<S: Simd>(
        &self,
        simd: S,
        keys: &mut [i64],
        scratch: &mut [i64],
        into_scratch: bool,
    ) -> Result<u64> {
        let len = keys.len();
        let block_len = block_len::<S>();
        if len <= block_len {
            return Ok(sort_block(simd, keys, into_scratch.then_some(scratch)));
        }
        let middle = len.div_ceil(block_len).div_ceil(2) * block_len;
        let first_right_position = keys[middle] & self.position_mask;
        let in_place = !into_scratch && looks_nearly_sorted(keys);

        let halves_into_scratch = !into_scratch && !in_place;
        let (left, right) = keys.split_at_mut(middle);
        let (left_scratch, right_scratch) = scratch.split_at_mut(middle);
        let (within_left, within_right) = self.context.join(
            len,
            || self.sort(simd, left, left_scratch, halves_into_scratch),
            || self.sort(simd, right, right_scratch, halves_into_scratch),
        )?;

        let mut to_merge = 0..len;
        if in_place {
            to_merge = overlap(left, right, block_len);
            self.copy(&keys[to_merge.clone()], &mut scratch[to_merge.clone()])?;
        }
        let (source, out) = if into_scratch {
            (keys, scratch)
        } else {
            (scratch, keys)
        };
        let halves = Halves {
            left: &source[to_merge.start..middle],
            right: &source[middle..to_merge.end],
            position_mask: self.position_mask,
            first_right_position,
        };
        let across = self.merge_in_pieces(simd, &halves, &mut out[to_merge])?;
        Ok(within_left + within_right + across)
    }

    fn copy(&self, source: &[i64], out: &mut [i64]) -> Result<()> {
        self.context.fill(out, CHUNK, |range, out| {
            out.copy_from_slice(&source[range]);
            Ok(())
        })?;
        Ok(())
    }

    /// Merges the halves into `out`, and returns the number of inversions between them.
    #[inline(always)]
    fn merge_in_pieces<S: Simd>(&self, simd: S, halves: &Halves, out: &mut [i64]) -> Result<u64> {
        if out.len() <= MERGE_PIECE_LEN {
            let left = 0..halves.left.len();
            let right = 0..halves.right.len();
            return Ok(merge(simd, halves, left, right, out));
        }
        let inversions = self.context.fill(out, MERGE_PIECE_LEN, |range, out| {
            let left = halves.left_keys_among(range.start)..halves.left_keys_among(range.end);
            let right = range.start - left.start..range.end - left.end;
            Ok(merge(simd, halves, left, right, out))
        })?;
        Ok(inversions.iter().sum())
    }
}

#[inline(always)]
fn looks_nearly_sorted(keys: &[i64]) -> bool {
    let stride = keys.len() / SORTEDNESS_PROBES;
    keys.len() >= MIN_IN_PLACE_LEN && keys.iter().step_by(stride).is_sorted()
}

/// The range of the two sorted halves, laid end to end, outside of which a merge moves no key. It
/// is widened to whole blocks.
#[inline(always)]
fn overlap(left: &[i64], right: &[i64], block_len: usize) -> Range<usize> {
    let start = left.partition_point(|&key| key < right[0]);
    let end = left.len() + right.partition_point(|&key| key < left[left.len() - 1]);
    let len = left.len() + right.len();
    start / block_len * block_len..len.min(end.next_multiple_of(block_len))
}
