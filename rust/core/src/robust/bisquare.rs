//! Tukey's bisquare, and the M-estimate of scale that it defines (Maronna, Martin, Yohai and
//! Salibian-Barrera 2019, "Robust Statistics", chapter 2).
//!
//! With `u` the residual over a cutoff, the loss is `rho = 1 - (1 - u²)³` and the weight is
//! `(1 - u²)²`. Beyond the cutoff, the loss stays at 1 and the weight at 0. psi is the residual times
//! its weight.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};

use crate::Result;
use crate::numeric::lanes::{load, weighted_sums};
use crate::numeric::{NORMAL_MAD, median, minimise};
use crate::parallel::{CHUNK, Context, vectorized};

/// With this cutoff, standard normal residuals have a mean rho of 1/2. The scale that gives that mean
/// thus estimates a standard deviation, and withstands half of the rows being outliers.
pub(crate) const S_TUNING_CONSTANT: f64 = 1.54764;

/// Newton's method squares the error, so after a step this small the scale is good to 1e-10.
const LAST_NEWTON_STEP: f64 = 1e-5;

/// Doubling steps and then bisection cover the whole range of floats in fewer steps than this.
const MAX_SCALE_STEPS: usize = 200;

/// Rows are summed in blocks of this many, so that a short array of ones can stand for equal weights.
const BLOCK_ROWS: usize = 512;

/// The weight of a residual that is given in units of the cutoff.
#[inline(always)]
pub(crate) fn bisquare_weight(relative: f64) -> f64 {
    (1.0 - (relative * relative).min(1.0)).powi(2)
}

/// Finite residuals, and how much each counts.
#[derive(Clone, Copy)]
pub(crate) struct Residuals<'a> {
    pub context: &'a Context<'a>,
    pub values: &'a [f64],
    pub counts: Option<&'a [f64]>,
}

/// Sums over the rows.
#[derive(Default)]
pub(crate) struct BisquareSums {
    pub rho: f64,
    pub weight: f64,
    /// The sum of the derivative of psi, which is at most `weight`.
    pub psi_slope: f64,
}

impl BisquareSums {
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        self.rho += other.rho;
        self.weight += other.weight;
        self.psi_slope += other.psi_slope;
    }
}

impl Residuals<'_> {
    pub fn sums(self, cutoff: f64) -> Result<BisquareSums> {
        static ONES: [f64; BLOCK_ROWS] = [1.0; BLOCK_ROWS];
        let pieces = self.context.map_ranges(self.values.len(), CHUNK, |rows| {
            let mut sums = BisquareSums::default();
            for start in rows.clone().step_by(BLOCK_ROWS) {
                let block = start..rows.end.min(start + BLOCK_ROWS);
                let values = &self.values[block.clone()];
                let counts = self
                    .counts
                    .map_or(&ONES[..block.len()], |counts| &counts[block]);
                let level = self.context.level();
                sums.add(&dispatch!(level, simd => block_sums(simd, values, counts, cutoff)));
            }
            Ok(sums)
        })?;
        let mut sums = BisquareSums::default();
        for piece in &pieces {
            sums.add(piece);
        }
        Ok(sums)
    }

    /// Writes each row's bisquare weight.
    pub fn weigh(self, cutoff: f64, weights: &mut [f64]) -> Result<()> {
        self.context.fill(weights, CHUNK, |rows, weights| {
            vectorized!(
                self.context,
                write_weights(&self.values[rows], cutoff, weights)
            );
            Ok(())
        })?;
        Ok(())
    }

    /// The scale at which rho adds up to `target`, or `min_scale` if that is larger.
    ///
    /// The sum falls as the scale grows. Newton's method finds the root in the log of the scale,
    /// within a bracket that guards against steps on the flat parts.
    pub fn m_scale(self, target: f64, guess: Option<f64>, min_scale: f64) -> Result<f64> {
        let guess = match guess {
            Some(guess) => guess,
            None => median(self.context, self.values, |value| value.abs())? / NORMAL_MAD,
        };
        let floor = min_scale.ln();
        // This leaves room for the cutoff, which is a few times the scale.
        let ceiling = (f64::MAX / 16.0).ln();
        let mut log_scale = guess.ln().clamp(floor, ceiling.max(floor));
        let mut low = f64::NEG_INFINITY;
        let mut high = ceiling;
        let mut max_step = 1.0;
        for _ in 0..MAX_SCALE_STEPS {
            let sums = self.sums(S_TUNING_CONSTANT * log_scale.exp())?;
            let excess = sums.rho - target;
            if excess > 0.0 {
                low = log_scale;
            } else if log_scale <= floor {
                return Ok(min_scale);
            } else {
                high = log_scale;
            }
            // Per unit of log scale, rho falls by 6 u² (1 - u²)², which is 1.5 (weight - psi').
            let descent = 1.5 * (sums.weight - sums.psi_slope);
            let newton = excess / descent.max(f64::MIN_POSITIVE);
            if newton.abs() < LAST_NEWTON_STEP {
                return Ok((log_scale + newton).exp().max(min_scale));
            }
            let next = (log_scale + newton.clamp(-max_step, max_step)).max(floor);
            if newton.abs() > max_step {
                max_step *= 2.0;
            }
            let is_in_bracket = low < next && next < high;
            log_scale = if is_in_bracket {
                next
            } else {
                low.max(floor).midpoint(high)
            };
        }
        Ok(log_scale.exp())
    }
}

#[inline(always)]
fn block_sums<S: Simd>(simd: S, values: &[f64], counts: &[f64], cutoff: f64) -> BisquareSums {
    let unit = cutoff.recip();
    let [rho, weight, psi_slope] = weighted_sums(
        simd,
        counts,
        #[inline(always)]
        |start| {
            let relative = load(simd, values, start) * unit;
            let square = (relative * relative).min(f64x8::splat(simd, 1.0));
            let rest = -square + 1.0;
            [
                -(rest * rest * rest) + 1.0,
                rest * rest,
                rest * (rest - square * 4.0),
            ]
        },
    );
    BisquareSums {
        rho,
        weight,
        psi_slope,
    }
}

#[inline(always)]
fn write_weights(residuals: &[f64], cutoff: f64, weights: &mut [f64]) {
    let unit = cutoff.recip();
    for (weight, residual) in weights.iter_mut().zip(residuals) {
        *weight = bisquare_weight(residual * unit);
    }
}

/// The cutoff, in scales, at which the bisquare has a given efficiency under normal noise.
pub fn bisquare_tuning_constant(efficiency: f64) -> f64 {
    /// Cutoffs from 1 to 1,100 span the efficiencies from 10% to all but 1e-12.
    const LOG_CUTOFFS: std::ops::Range<f64> = 0.0..7.0;
    const TOLERANCE: f64 = 1e-8;
    let miss = |log_cutoff: f64| (efficiency_at(log_cutoff.exp()) - efficiency).abs();
    minimise(LOG_CUTOFFS, TOLERANCE, miss).exp()
}

/// `E[psi']² / E[psi²]` for standard normal residuals, by the midpoint rule on the positive side.
fn efficiency_at(cutoff: f64) -> f64 {
    const INTERVALS: usize = 256;
    /// Beyond this, the normal density is below 1e-22.
    const LAST_RESIDUAL: f64 = 10.0;
    let width = cutoff.min(LAST_RESIDUAL) / INTERVALS as f64;
    let mut mean_slope = 0.0;
    let mut mean_square = 0.0;
    for residual in (0..INTERVALS).map(|interval| (interval as f64 + 0.5) * width) {
        let psi = residual * bisquare_weight(residual / cutoff);
        let probability =
            width * (-residual * residual / 2.0).exp() * std::f64::consts::FRAC_2_PI.sqrt();
        // Integration by parts turns the mean of psi' into that of psi times the residual.
        mean_slope += psi * residual * probability;
        mean_square += psi * psi * probability;
    }
    mean_slope * mean_slope / mean_square
}
