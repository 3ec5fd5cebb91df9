//! Weighs all rows by a [`Mixture`] that was fitted to a subsample, and refines its noise on the way.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::parameters::{Bounds, Mixture};
use crate::numeric::bounded;
use crate::numeric::lanes::{load, store};
use crate::parallel::Context;

/// The range of a subsample is 3.5 standard deviations if it is uniform, and 7 if it is normal.
const RANGE_DEVIATIONS: f64 = 5.0;

/// One step changes the share of outliers by at most this factor, since Newton's method can overshoot.
const MAX_SHARE_FACTOR: f64 = 2.0;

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

/// The sums that it takes to refine the scale and the share of inliers.
#[derive(Clone, Copy, Default)]
pub(crate) struct NoiseSums {
    /// Of each row's probability of being an inlier less the share of inliers, and of its square.
    surplus: f64,
    surplus_squares: f64,
    weight: f64,
    /// The weighted sum of the squared standardised residuals.
    squares: f64,
}

impl NoiseSums {
    pub fn merge(self, other: Self) -> Self {
        Self {
            surplus: self.surplus + other.surplus,
            surplus_squares: self.surplus_squares + other.surplus_squares,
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

    /// Spreads the uniform outliers over a multiple of the standard deviation of `y`, in place of its range.
    /// The range is set by two rows, so its error would never fall with their number.
    pub fn steady_outlier_width(&mut self, y: &[f64]) {
        let Bounds { y_low, y_high, .. } = self.bounds;
        let width = self.y_width();
        let places = y.iter().map(|y| (y.clamp(y_low, y_high) - y_low) / width);
        let mean = places.clone().sum::<f64>() / y.len() as f64;
        let variance = places.map(|place| (place - mean).powi(2)).sum::<f64>() / y.len() as f64;
        self.bounds.y_high = bounded(y_low + RANGE_DEVIATIONS * variance.sqrt() * width);
    }

    /// One step towards the likeliest scale and share of inliers, from the sums over this many rows.
    pub fn refine_noise(&mut self, sums: NoiseSums, rows: usize) {
        let free_share = 1.0 - self.bounds.unknowns / rows as f64;
        self.rescale(sums.squares / (sums.weight * free_share));
        let outlier_share = 1.0 - self.inlier_share;
        // Where outliers overlap the noise, EM would take dozens of steps for the share. Newton's
        // method takes two or three.
        let step = self.inlier_share * sums.surplus / sums.surplus_squares.max(f64::MIN_POSITIVE);
        let factor = (1.0 - step).clamp(MAX_SHARE_FACTOR.recip(), MAX_SHARE_FACTOR);
        self.set_inlier_share(1.0 - outlier_share * factor);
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
        let [mut surplus, mut surplus_squares, mut weight, mut squares] = [zero; 4];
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
            let excess = row.inlier_probability - self.inlier_share;
            surplus += count * excess;
            surplus_squares += count * excess * excess;
            weight += weighted;
            squares += weighted * row.standardised * row.standardised;
        }
        NoiseSums {
            surplus: surplus.reduce_sum(),
            surplus_squares: surplus_squares.reduce_sum(),
            weight: weight.reduce_sum(),
            squares: squares.reduce_sum(),
        }
    }
}
