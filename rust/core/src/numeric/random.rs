//! Reproducible streams of random numbers.
//!
//! A stream depends only on a seed and a stream number. Parallel work takes its stream number from
//! the index of its piece or trial, so results do not depend on which thread runs what.

use rand_xoshiro::rand_core::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64, stream: u64) -> Self {
        // The seed is scrambled first, so that (seed + 1, stream) and (seed, stream + 1) are unrelated.
        let base = SplitMix64::seed_from_u64(seed).next_u64();
        Self(Xoshiro256PlusPlus::seed_from_u64(base.wrapping_add(stream)))
    }

    /// Uniform in `0..bound`, with a bias below `bound / 2^64`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    /// Uniform in `[0, 1)`.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        let bits = f64::MANTISSA_DIGITS;
        (self.0.next_u64() >> (64 - bits)) as f64 / (1u64 << bits) as f64
    }

    /// A stratified sample: one index from each of `count` equal strata of `0..len`, in ascending
    /// order. Unlike a fixed stride, this cannot fall in step with a period in the data.
    pub fn spread(&mut self, count: usize, len: usize) -> impl Iterator<Item = usize> {
        let count = count.min(len);
        let start_of = move |stratum: usize| (stratum as u64 * len as u64 / count as u64) as usize;
        (0..count).map(move |stratum| {
            let start = start_of(stratum);
            start + self.below(start_of(stratum + 1) - start)
        })
    }
}
