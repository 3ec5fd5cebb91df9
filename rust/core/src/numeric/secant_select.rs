//! Singles out the few values around a rank, by secant steps on the count of smaller values.
//!
//! Counting moves nothing, and needs only rough keys, of which a vector holds twice as many. The
//! keys never sort otherwise than the values, so the counts are exact.

use fearless_simd::{Simd, prelude::*};

/// Smooth values need about three steps for a rank. More than this many mean ties or gaps.
const MOST_STEPS: usize = 7;

/// From this near to a rank, the next step passes it and lists what it passed.
const LISTING_REACH: f32 = 12.0;

/// How far that step aims beyond the rank, in standard deviations.
const OVERSHOOT: f32 = 2.0;

/// Fewer keys than this say too little about their density.
const DENSITY_EVIDENCE: usize = 12;

/// Keys come in blocks of four vectors, whose counts do not wait for each other.
const BLOCK: usize = 64;

pub(super) struct Keys<'a> {
    keys: &'a [f32],
    listed: &'a mut [u32],
    /// The last key that was counted at, and the number of smaller ones.
    at: (f32, usize),
    /// The distance between neighbouring keys, as last measured.
    spacing: f32,
}

/// Where the values of some neighbouring ranks are, and how many values are smaller.
pub(super) struct Places<'a> {
    pub indices: &'a [u32],
    pub below: usize,
}

impl<'a> Keys<'a> {
    pub const MOST_NEAR: usize = 64;

    /// Keys run from 0 to 1 between two rough quartiles. `None` if those tie. `scratch` must be as
    /// long as `values`, which must be three blocks or more.
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        values: &[f64],
        [low, high]: [f64; 2],
        scratch: &'a mut [f64],
    ) -> Option<Self> {
        let scale = Some((high - low).recip()).filter(|scale| scale.is_normal())?;
        let room: &mut [f32] = bytemuck::cast_slice_mut(scratch);
        let (keys, listed) = room.split_at_mut(values.len().next_multiple_of(BLOCK));
        keys.last_chunk_mut::<BLOCK>()?.fill(f32::INFINITY);
        for (key, value) in keys.iter_mut().zip(values) {
            *key = ((value - low) * scale) as f32;
        }
        let (at, spacing) = (
            (0.5, count_below(simd, keys, 0.5)),
            2.0 / values.len() as f32,
        );
        Some(Self {
            keys,
            listed: bytemuck::cast_slice_mut(listed),
            at,
            spacing,
        })
    }

    /// At most [`Self::MOST_NEAR`] values, with that of `rank` among them.
    #[inline(always)]
    pub fn around<S: Simd>(&mut self, simd: S, rank: usize) -> Option<Places<'_>> {
        for _ in 0..MOST_STEPS {
            let (from, below) = self.at;
            let distance = (rank as i32 - below as i32) as f32 + 0.5;
            if distance.abs() > LISTING_REACH {
                let key = from + distance * self.spacing;
                self.step_to(key, count_below(simd, self.keys, key));
                continue;
            }
            let beyond = OVERSHOOT * (distance.abs().sqrt() + 1.0);
            let key = from + (distance + beyond.copysign(distance)) * self.spacing;
            let passed = self.list(simd, from.min(key), from.max(key))?;
            let first = if key > from { below } else { below - passed };
            self.step_to(key, if key > from { below + passed } else { first });
            if (first..first + passed).contains(&rank) {
                return Some(Places {
                    indices: &self.listed[..passed],
                    below: first,
                });
            }
        }
        None
    }

    #[inline(always)]
    fn step_to(&mut self, key: f32, below: usize) {
        let passed = below.abs_diff(self.at.1);
        if passed >= DENSITY_EVIDENCE {
            self.spacing = (key - self.at.0).abs() / passed as i32 as f32;
        }
        self.at = (key, below);
    }

    /// Lists the keys from `low` up to `high`, and returns their number unless it is too large.
    #[inline(always)]
    fn list<S: Simd>(&mut self, simd: S, low: f32, high: f32) -> Option<usize> {
        let lanes = S::f32s::LEN;
        let (mut indices, mut count) = (S::u32s::from_fn(simd, |lane| lane as u32), 0);
        for keys in self.keys.chunks_exact(lanes) {
            let keys = S::f32s::from_slice(simd, keys);
            let inside = keys.simd_ge(low) & keys.simd_lt(high);
            indices
                .compress(inside)
                .store_slice(self.listed.get_mut(count..count + lanes)?);
            count += inside.to_bitmask().count_ones() as usize;
            indices += lanes as u32;
        }
        (count <= Self::MOST_NEAR).then_some(count)
    }
}

#[inline(always)]
fn count_below<S: Simd>(simd: S, keys: &[f32], bound: f32) -> usize {
    let lanes = S::f32s::LEN;
    let mut counts = [S::i32s::splat(simd, 0); 4];
    for block in keys.chunks_exact(4 * lanes) {
        for (count, keys) in counts.iter_mut().zip(block.chunks_exact(lanes)) {
            *count -= S::f32s::from_slice(simd, keys).simd_lt(bound).to_vector();
        }
    }
    ((counts[0] + counts[1]) + (counts[2] + counts[3])).reduce_sum() as usize
}
