//! The sandwich covariance of an M-estimate (Huber 1967), which holds for unequal noise and for
//! any weights. Each row's score is corrected for its leverage, as in HC3 (MacKinnon and White 1985).

use fearless_simd::{dispatch, prelude::*};

use super::bisquare::bisquare_weight;
use crate::Result;
use crate::linear::Design;
use crate::numeric::lanes::{load, sum};
use crate::numeric::{Buffer, NORMAL_MAD, Random, median, try_collect};
use crate::parallel::{CHUNK, Context, vectorized};

/// The noise is the RMS of the residuals within this many times itself. Normal noise keeps the second
/// number of its variance there.
const NOISE_REACH: (f64, f64) = (3.0, 0.973_337);
const NOISE_STEPS: usize = 20;

/// The slope of psi is averaged over this many times the noise to either side, at 100 rows. That
/// gives a jump in psi its share, and steadies the rest.
const SMOOTHING: f64 = 0.5;

/// Rows that give the noise a start.
const ROUGH_ROWS: usize = 1024;

/// How an estimator weighs a residual.
#[derive(Clone, Copy)]
pub enum Psi {
    /// Least squares up to the cut.
    Skipped {
        cut: f64,
    },
    Bisquare {
        reach: f64,
    },
    /// Student's t with 7 or 31 degrees of freedom, against outliers that are as likely at the cut.
    Student {
        scale: f64,
        freedom: f64,
        cut: f64,
    },
}

impl Psi {
    #[inline(always)]
    fn at(self, residual: f64) -> f64 {
        let (weight, reach) = match self {
            Self::Skipped { cut } => (1.0, cut),
            Self::Bisquare { reach } => (bisquare_weight(residual * reach.recip()), reach),
            Self::Student {
                scale,
                freedom,
                cut,
            } => {
                let spread =
                    |distance: f64| 1.0 + (distance * scale.recip()).powi(2) * freedom.recip();
                let fourth = (spread(residual) * spread(cut).recip()).powi(4);
                let odds = if freedom < 8.0 {
                    fourth
                } else {
                    fourth.powi(4)
                };
                ((spread(residual) * (1.0 + odds)).recip(), cut)
            }
        };
        if residual.abs() <= reach {
            residual * weight
        } else {
            0.0
        }
    }

    /// The smoothed slope of psi at each residual.
    fn slopes(self, context: &Context, residuals: &[f64], noise: f64) -> Result<Buffer<f64>> {
        let reach = SMOOTHING * noise * (100.0 / residuals.len() as f64).powf(0.2);
        let mut slopes = Buffer::zeroed(residuals.len())?;
        context.fill(&mut slopes, CHUNK, |place, slopes| {
            vectorized!(context, {
                for (slope, &at) in slopes.iter_mut().zip(&residuals[place]) {
                    *slope = (self.at(at + reach) - self.at(at - reach)) * (2.0 * reach).recip();
                }
            });
            Ok(())
        })?;
        Ok(slopes)
    }

    /// Each row's squared score, as it would be without the pull of the row on the fit.
    fn squared_scores(
        self,
        context: &Context,
        residuals: &[f64],
        leverages: &[f64],
        noise: f64,
    ) -> Result<Buffer<f64>> {
        let unit = noise.recip();
        let mut squares = Buffer::zeroed(residuals.len())?;
        context.fill(&mut squares, CHUNK, |place, squares| {
            let rows = residuals[place.clone()].iter().zip(&leverages[place]);
            vectorized!(context, {
                for (square, (&residual, leverage)) in squares.iter_mut().zip(rows) {
                    *square = (self.at(residual) * unit).powi(2) / (1.0 - leverage).max(1e-6);
                }
            });
            Ok(())
        })?;
        Ok(squares)
    }
}

/// Triangles `R` whose `R'R` are weighted sums of `x x'`, for the design's standardised rows. The
/// covariance is `A⁻¹ B A⁻¹` times the square of the unit, where `A` is `rising` less `falling`.
pub struct Sandwich {
    pub rising: Vec<f64>,
    pub falling: Vec<f64>,
    pub scores: Vec<f64>,
}

/// `counts` are the weights of the rows, with 0 for those without a say. `noise` is the unit.
pub fn sandwich(
    context: &Context,
    design: &Design,
    residuals: &[f64],
    counts: Option<&[f64]>,
    psi: Psi,
    noise: f64,
) -> Result<Sandwich> {
    let rows = residuals.len();
    let count = |row: usize| counts.map_or(1.0, |counts| counts[row]);
    let slopes = psi.slopes(context, residuals, noise)?;
    let mut weights = Buffer::zeroed(rows)?;
    let mut triangle_of = |weight: &(dyn Fn(std::ops::Range<usize>, &mut [f64]) + Sync)| {
        context.fill(&mut weights, CHUNK, |place, out| {
            weight(place, out);
            Ok(())
        })?;
        design.weighted_triangle(context, &weights)
    };
    let part = |side: f64| {
        let slopes = &slopes;
        move |place: std::ops::Range<usize>, out: &mut [f64]| {
            place
                .zip(out)
                .for_each(|(row, out)| *out = (side * slopes[row]).max(0.0) * count(row));
        }
    };
    let rising = triangle_of(&part(1.0))?;
    let falling = triangle_of(&part(-1.0))?;

    let mut leverages = design.leverages(context, &rising)?;
    context.fill(&mut leverages, CHUNK, |place, leverages| {
        place.zip(leverages).for_each(|(row, leverage)| {
            *leverage = (*leverage * slopes[row].max(0.0) * count(row)).min(1.0)
        });
        Ok(())
    })?;
    let squares = psi.squared_scores(context, residuals, &leverages, noise)?;
    // A row that the fit passes through says nothing of its own noise, so it borrows from the others.
    let pooled = Pooled::of(&squares, &slopes, counts);
    let scores = triangle_of(&|place, out| {
        for (row, out) in place.zip(out) {
            *out = count(row)
                * (count(row) * squares[row] + leverages[row] * pooled.times_count(count(row)));
        }
    })?;
    Ok(Sandwich {
        rising: rising.into_entries(),
        falling: falling.into_entries(),
        scores: scores.into_entries(),
    })
}

/// The typical squared score of a row: the same for all, or inverse to its weight.
struct Pooled {
    square: f64,
    is_inverse: bool,
}

impl Pooled {
    /// Takes the likelier of the two.
    fn of(squares: &[f64], slopes: &[f64], counts: Option<&[f64]>) -> Self {
        let count = |row: usize| counts.map_or(1.0, |counts| counts[row]);
        let mut plain = 0.0;
        let mut weighted = 0.0;
        let mut logs = 0.0;
        let mut size = f64::MIN_POSITIVE;
        for row in Random::new(0, 0)
            .spread(ROUGH_ROWS, squares.len())
            .filter(|&row| slopes[row] * count(row) > 0.0)
        {
            plain += squares[row];
            weighted += squares[row] * count(row);
            logs += count(row).ln();
            size += 1.0;
        }
        let is_inverse = size * (weighted / plain).ln() < logs;
        Self {
            square: if is_inverse { weighted } else { plain } / size,
            is_inverse,
        }
    }

    fn times_count(&self, count: f64) -> f64 {
        if self.is_inverse {
            self.square
        } else {
            self.square * count
        }
    }
}

/// The standard deviation of normal noise among outliers. `inliers` only give it a start.
pub fn noise_of(
    context: &Context,
    residuals: &[f64],
    inliers: &[bool],
    unknowns: usize,
) -> Result<f64> {
    let rough = try_collect(
        Random::new(0, 0)
            .spread(ROUGH_ROWS, residuals.len())
            .filter(|&row| inliers[row]),
    )?;
    let mut noise = median(context, &rough, |&row| residuals[row].abs())? / NORMAL_MAD;
    for _ in 0..NOISE_STEPS {
        if !noise.is_normal() {
            return Ok(0.0);
        }
        let pieces = context.map(residuals.chunks(CHUNK), |residuals| {
            Ok(dispatch!(context.level(), simd => {
                let [zero, one] = [0.0, 1.0].map(|value| fearless_simd::f64x8::splat(simd, value));
                let standard = |start| load(simd, residuals, start) * noise.recip();
                [
                    sum(simd, residuals.len(), #[inline(always)] |start| standard(start).abs().simd_le(NOISE_REACH.0).select(one, zero)),
                    sum(simd, residuals.len(), #[inline(always)] |start| standard(start).abs().simd_le(NOISE_REACH.0).select(standard(start) * standard(start), zero)),
                ]
            }))
        })?;
        let [count, squares] = [0, 1].map(|at| pieces.iter().map(|piece| piece[at]).sum::<f64>());
        let factor = (squares / (count - unknowns as f64).max(1.0) / NOISE_REACH.1).sqrt();
        noise *= factor;
        if (factor - 1.0).abs() < 0.01 {
            break;
        }
    }
    Ok(noise)
}
