//! Sorts a block: the few vectors of keys that the merge sort handles in one step.
//!
//! A block in any order is sorted by counting each key's rank. A bitonic block, as a merge produces
//! it, is sorted by a network (Batcher 1968, "Sorting networks and their applications").

use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

/// The number of vectors in a block.
///
/// A step of a merge cannot start until the step before has counted how many keys it took from each
/// half. Four vectors were chosen to give the processor other work during that wait.
/// [`sort_bitonic`] is written for exactly four.
const BLOCK_VECTORS: usize = 4;

/// Derived: the widest vectors, those of AVX-512, hold eight keys.
const MAX_BLOCK_LEN: usize = BLOCK_VECTORS * 8;

/// Sorts after every real key.
const PADDING_KEY: i64 = f64::MAX.to_bits() as i64;

/// The keys of a block, read as floats.
pub(super) type KeyBlock<S> = [<S as Simd>::f64s; BLOCK_VECTORS];

/// The number of keys in a block.
#[inline(always)]
pub(super) fn block_len<S: Simd>() -> usize {
    BLOCK_VECTORS * S::i64s::LEN
}

/// Loads a block from the start of `keys`.
#[inline(always)]
pub(super) fn load_block<S: Simd>(simd: S, keys: &[i64]) -> KeyBlock<S> {
    let vectors = keys[..block_len::<S>()].chunks_exact(S::f64s::LEN);
    let mut block = [S::f64s::splat(simd, 0.0); BLOCK_VECTORS];
    for (vector, keys) in block.iter_mut().zip(vectors) {
        *vector = S::i64s::from_slice(simd, keys).bitcast();
    }
    block
}

/// Sorts at most one block of keys and returns their inversions. The sorted keys go to `out` if it
/// is given, and otherwise back to `keys`.
#[simd]
pub(super) fn sort_block<S: Simd>(simd: S, keys: &mut [i64], out: Option<&mut [i64]>) -> u64 {
    let len = keys.len();
    let block_len = block_len::<S>();
    // A full block is a case of its own here and below, because a constant length unrolls the loop.
    let mut padded = [PADDING_KEY; MAX_BLOCK_LEN + 1];
    match keys.get(..block_len) {
        Some(full) => padded[..block_len].copy_from_slice(full),
        None => padded[..len].copy_from_slice(keys),
    }

    // Unlike `is_sorted`, a fold has no early exit, and so vectorises.
    let neighbours = padded.iter().zip(&padded[1..=block_len]);
    if neighbours.fold(true, |is_sorted, (a, b)| is_sorted & (a <= b)) {
        if let Some(out) = out {
            out.copy_from_slice(keys);
        }
        return 0;
    }

    let mut ranks = [0; MAX_BLOCK_LEN];
    let inversions = rank_keys(simd, &padded, &mut ranks);
    let out = out.unwrap_or(keys);
    if len == block_len {
        scatter(&padded[..block_len], &ranks, out);
    } else {
        scatter(&padded[..len], &ranks, out);
    }
    inversions
}

/// Writes the rank of each key of a full block, by comparing all keys with all. Returns the number
/// of inversions.
#[inline(always)]
fn rank_keys<S: Simd>(simd: S, keys: &[i64], ranks: &mut [i64; MAX_BLOCK_LEN]) -> u64 {
    let lanes = S::i64s::LEN;
    let block = load_block(simd, keys).map(|vector| vector.bitcast::<S::i64s>());
    let lane_numbers = S::i64s::from_fn(simd, |lane| lane as i64);
    let mut smaller = [S::i64s::splat(simd, 0); BLOCK_VECTORS];
    let mut inversions = S::i64s::splat(simd, 0);
    // The loop runs from the last key to the first. When it reaches a key, that key's count so far
    // is the number of smaller keys after it, which are its inversions.
    for vector_index in (0..BLOCK_VECTORS).rev() {
        for lane in (0..lanes).rev() {
            let key = S::i64s::splat(simd, keys[vector_index * lanes + lane]);
            for (count, vector) in smaller.iter_mut().zip(block) {
                // A true lane of a mask is -1.
                *count -= vector.simd_gt(key).to_vector();
            }
            inversions += smaller[vector_index] & lane_numbers.simd_eq(lane as i64).to_vector();
        }
    }
    for (count, ranks) in smaller.iter().zip(ranks.chunks_exact_mut(lanes)) {
        count.store_slice(ranks);
    }
    inversions.reduce_sum() as u64
}

#[inline(always)]
fn scatter(keys: &[i64], ranks: &[i64], out: &mut [i64]) {
    for (&key, &rank) in keys.iter().zip(ranks) {
        out[rank as usize] = key;
    }
}

/// Sorts a bitonic block: one that rises and then falls, or the reverse.
#[inline(always)]
pub(super) fn sort_bitonic<S: Simd>(simd: S, [a, b, c, d]: KeyBlock<S>) -> KeyBlock<S> {
    let (first, second) = sort_bitonic_pair(simd, a.min(c), b.min(d));
    let (third, fourth) = sort_bitonic_pair(simd, a.max(c), b.max(d));
    [first, second, third, fourth]
}

/// Sorts a bitonic sequence that fills two vectors.
#[inline(always)]
fn sort_bitonic_pair<S: Simd>(simd: S, first: S::f64s, second: S::f64s) -> (S::f64s, S::f64s) {
    let mut a = first.min(second);
    let mut b = first.max(second);
    // The remaining stages compare lanes within each vector. The two vectors exchange lanes so that
    // the keys to be compared stand in the same lane, and one minimum and maximum serves both.
    for stage in (0..S::f64s::LEN.ilog2()).rev() {
        let distance = 1 << stage;
        let lower = S::f64s::from_fn(simd, |lane| {
            if lane & distance == 0 {
                a[lane]
            } else {
                b[lane ^ distance]
            }
        });
        let upper = S::f64s::from_fn(simd, |lane| {
            if lane & distance == 0 {
                a[lane ^ distance]
            } else {
                b[lane]
            }
        });
        a = lower.min(upper);
        b = lower.max(upper);
    }
    a.interleave(b)
}
