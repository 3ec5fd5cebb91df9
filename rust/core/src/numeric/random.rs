//! Random streams that depend on a seed and a stream number, and on nothing else.

use rand_xoshiro::rand_core::{Rng, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64, stream: u64) -> Self {
        // Scrambled first, so that (seed + 1, stream) and (seed, stream + 1) are unrelated.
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
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// One index from each of `count` equal stretches of `0..len`, ascending. Unlike a fixed
    /// stride, this cannot fall in step with a period in the data.
    pub fn spread(&mut self, count: usize, len: usize) -> impl Iterator<Item = usize> {
        let count = count.min(len);
        let edge = move |stretch: usize| (stretch as u64 * len as u64 / count as u64) as usize;
        (0..count).map(move |stretch| edge(stretch) + self.below(edge(stretch + 1) - edge(stretch)))
    }
}
