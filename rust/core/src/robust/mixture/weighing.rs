//! Weighs all rows by a [`Mixture`] that was fitted to a subsample, and refines its noise on the way.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::parameters::Mixture;
use crate::numeric::lanes::{load, store};
use crate::parallel::Context;

/// A stretch of one target's rows.
#[derive(Clone, Copy)]
pub(crate) struct Weighed<'a> {
    pub y: &'a [f64],
    pub fitted: &'a [f64],
    /// How much each row counts in the [`NoiseSums`], unless all count alike.
    pub counts: Option<&'a [f64]>,
    /// A row with a larger absolute residual gets no weight.
    pub cutoff: f64,
}

/// The sums that EM needs for the scale and the share of inliers.
#[derive(Clone, Copy, Default)]
pub(crate) struct NoiseSums {
    rows: f64,
    inliers: f64,
    weight: f64,
    /// The weighted sum of the squared standardised residuals.
    squares: f64,
}

impl NoiseSums {
    pub fn merge(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            inliers: self.inliers + other.inliers,
            weight: self.weight + other.weight,
            squares: self.squares + other.squares,
        }
    }
}

impl Mixture {
    /// Lowers `weights` to those that EM gives the rows. Those that are 0 already stay out of the sums.
    pub fn lower_weights(
        &self,
        context: &Context,
        rows: Weighed,
        weights: &mut [f64],
    ) -> NoiseSums {
        dispatch!(context.level(), simd => self.weigh(simd, rows, weights))
    }

    /// One step of EM for the scale and the share of inliers, from the sums over this many rows.
    pub fn refine_noise(&mut self, sums: NoiseSums, rows: usize) {
        let free_share = 1.0 - self.bounds.unknowns / rows as f64;
        self.rescale(sums.squares / (sums.weight * free_share));
        let outlier_share = 1.0 - self.inlier_share;
        self.set_inlier_share(sums.inliers / sums.rows);
        if let Some(line) = &mut self.line {
            line.share *= (1.0 - self.inlier_share) / outlier_share;
        }
    }

    /// It takes `self` by value, which lets the compiler move the divisions out of the loop.
    #[simd]
    fn weigh<S: Simd>(self, simd: S, rows: Weighed, weights: &mut [f64]) -> NoiseSums {
        let uniform = self.uniform_density();
        let zero = f64x8::splat(simd, 0.0);
        let one = f64x8::splat(simd, 1.0);
        let [mut total, mut inliers, mut weight, mut squares] = [zero; 4];
        for start in (0..weights.len()).step_by(8) {
            let y = load(simd, rows.y, start);
            let fitted = load(simd, rows.fitted, start);
            let row = self.expect(uniform, y, fitted);
            let before = load(simd, weights, start);
            let is_within = (y - fitted).abs().simd_le(rows.cutoff);
            store(
                is_within.select(row.weight.min(before), zero),
                weights,
                start,
            );

            let count = match rows.counts {
                Some(counts) => load(simd, counts, start),
                None => one,
            };
            let count = before.simd_gt(0.0).select(count, zero);
            let weighted = count * row.weight;
            total += count;
            inliers += count * row.inlier_probability;
            weight += weighted;
            squares += weighted * row.standardised * row.standardised;
        }
        NoiseSums {
            rows: total.reduce_sum(),
            inliers: inliers.reduce_sum(),
            weight: weight.reduce_sum(),
            squares: squares.reduce_sum(),
        }
    }
}
