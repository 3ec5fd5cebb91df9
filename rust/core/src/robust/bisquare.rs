//! Tukey's bisquare, and the M-estimate of scale that it defines (Maronna, Martin, Yohai and
//! Salibian-Barrera 2019, "Robust Statistics", chapter 2).

use fearless_simd::{dispatch, f64x8, prelude::*};

use crate::Result;
use crate::numeric::lanes::{load, weighted_sums};
use crate::numeric::{NORMAL_MAD, median, minimise};
use crate::parallel::{CHUNK, Context, vectorized};

/// The reach of the bisquare, in scales, at which a mean rho of a half makes the scale a normal
/// standard deviation.
pub(crate) const SCALE_REACH: f64 = 1.54764;

/// Newton's method squares the error, so after a step this small the scale is good to 1e-10.
const LAST_STEP: f64 = 1e-5;
const MOST_STEPS: usize = 200;

/// The weight of a residual, given as a share of the reach.
#[inline(always)]
pub(crate) fn bisquare_weight(share: f64) -> f64 {
    (1.0 - (share * share).min(1.0)).powi(2)
}

/// Finite residuals, and how much each counts.
#[derive(Clone, Copy)]
pub(crate) struct Residuals<'a> {
    pub context: &'a Context<'a>,
    pub values: &'a [f64],
    pub counts: Option<&'a [f64]>,
}

/// Sums over the rows, with rho rising from 0 to 1.
pub(crate) struct BisquareSums {
    pub rho: f64,
    pub weight: f64,
    /// Of the derivative of psi, which is at most the weight.
    pub slope: f64,
}

impl Residuals<'_> {
    pub fn sums(self, reach: f64) -> Result<BisquareSums> {
        static ONES: [f64; 512] = [1.0; 512];
        let unit = reach.recip();
        let pieces = self.context.map_ranges(self.values.len(), CHUNK, |rows| {
            let mut totals = [0.0; 3];
            for start in rows.clone().step_by(ONES.len()) {
                let block = start..rows.end.min(start + ONES.len());
                let values = &self.values[block.clone()];
                let counts = self.counts.map_or(&ONES[..block.len()], |counts| &counts[block]);
                let sums = dispatch!(self.context.level(), simd => weighted_sums(simd, counts, #[inline(always)] |start| {
                    let share = load(simd, values, start) * unit;
                    let square = (share * share).min(f64x8::splat(simd, 1.0));
                    let rest = -square + 1.0;
                    [-(rest * rest * rest) + 1.0, rest * rest, rest * (rest - square * 4.0)]
                }));
                totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
            }
            Ok(totals)
        })?;
        let [rho, weight, slope] = [0, 1, 2].map(|at| pieces.iter().map(|piece| piece[at]).sum());
        Ok(BisquareSums { rho, weight, slope })
    }

    pub fn weigh(self, reach: f64, weights: &mut [f64]) -> Result<()> {
        let unit = reach.recip();
        self.context.fill(weights, CHUNK, |rows, weights| {
            vectorized!(self.context, {
                for (weight, value) in weights.iter_mut().zip(&self.values[rows]) {
                    *weight = bisquare_weight(value * unit);
                }
            });
            Ok(())
        })?;
        Ok(())
    }

    /// The scale at which rho adds up to `target`, or `least` if that is larger.
    pub fn scale(self, target: f64, guess: Option<f64>, least: f64) -> Result<f64> {
        let rough = || {
            Ok::<_, crate::Error>(
                median(self.context, self.values, |value| value.abs())? / NORMAL_MAD,
            )
        };
        let floor = least.ln();
        let ceiling = (f64::MAX / 16.0).ln();
        let mut log = guess
            .map_or_else(rough, Ok)?
            .ln()
            .clamp(floor, ceiling.max(floor));
        let mut low = f64::NEG_INFINITY;
        let mut high = ceiling;
        let mut longest = 1.0;
        for _ in 0..MOST_STEPS {
            let sums = self.sums(SCALE_REACH * log.exp())?;
            let excess = sums.rho - target;
            if excess <= 0.0 && log <= floor {
                return Ok(least);
            }
            *(if excess > 0.0 { &mut low } else { &mut high }) = log;
            // Newton's step in the log of the scale, or else a growing one, or else bisection.
            let newton = excess / (1.5 * (sums.weight - sums.slope)).max(f64::MIN_POSITIVE);
            if newton.abs() < LAST_STEP {
                return Ok((log + newton).exp().max(least));
            }
            let next = (log + newton.clamp(-longest, longest)).max(floor);
            longest *= if newton.abs() > longest { 2.0 } else { 1.0 };
            log = if low < next && next < high {
                next
            } else {
                low.max(floor).midpoint(high)
            };
        }
        Ok(log.exp())
    }
}

/// The reach, in scales, at which the bisquare has a given efficiency under normal noise.
pub fn bisquare_reach(efficiency: f64) -> f64 {
    const STEPS: usize = 256;
    let efficiency_at = |reach: f64| {
        // The midpoint rule, on one side. The normal density's constant goes in once.
        let width = reach.min(10.0) / STEPS as f64;
        let mut slope = 0.0;
        let mut squares = 0.0;
        for residual in (0..STEPS).map(|step| (step as f64 + 0.5) * width) {
            let psi = residual * bisquare_weight(residual / reach);
            let density =
                width * (-residual * residual / 2.0).exp() * std::f64::consts::FRAC_2_PI.sqrt();
            slope += psi * residual * density;
            squares += psi * psi * density;
        }
        slope * slope / squares
    };
    minimise(0.0..7.0, 1e-8, |log| {
        (efficiency_at(log.exp()) - efficiency).abs()
    })
    .exp()
}
