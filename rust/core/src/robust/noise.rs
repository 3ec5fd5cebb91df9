//! The standard deviation of normal noise among outliers.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use crate::Result;
use crate::numeric::lanes::{load, sum};
use crate::numeric::{NORMAL_MAD, Random, order_statistics, try_collect};
use crate::parallel::{CHUNK, Context};

/// The noise is the root mean square of the residuals within this many times itself.
const TRIM_SCALES: f64 = 3.0;

/// Derived: the variance of a standard normal variable that is cut off at `TRIM_SCALES`.
const TRIMMED_VARIANCE: f64 = 0.973_337;

/// The iteration starts from the median of at most this many residuals. It ends when a step changes the
/// noise by less than the tolerance, which leaves an error of a tenth of that.
const START_ROWS: usize = 1024;
const TOLERANCE: f64 = 0.01;
const MAX_STEPS: usize = 20;

/// `inliers` only give the iteration its start.
pub(crate) fn noise_of(
    context: &Context,
    residuals: &[f64],
    inliers: &[bool],
    unknowns: usize,
) -> Result<f64> {
    let mut random = Random::new(0, 0);
    let sampled = random.spread(START_ROWS, residuals.len());
    let sampled = try_collect(sampled.filter(|&row| inliers[row]))?;
    let Some(last) = sampled.len().checked_sub(1) else {
        return Ok(0.0);
    };
    // A fit can pass through a row for each unknown, so this is the median of the other rows.
    let rank = last.min((sampled.len() + unknowns * sampled.len() / residuals.len()) / 2);
    let [middle] = order_statistics(context, &sampled, |&row| residuals[row].abs(), [rank])?;
    let mut noise = middle / NORMAL_MAD;
    for _ in 0..MAX_STEPS {
        if !noise.is_normal() {
            return Ok(0.0);
        }
        let pieces = context.map(residuals.chunks(CHUNK), |residuals| {
            Ok(dispatch!(context.level(), simd => trimmed_sums(simd, residuals, noise)))
        })?;
        let count: f64 = pieces.iter().map(|piece| piece.count).sum();
        let squares: f64 = pieces.iter().map(|piece| piece.squares).sum();
        let factor = (squares / (count - unknowns as f64).max(1.0) / TRIMMED_VARIANCE).sqrt();
        noise *= factor;
        if (factor - 1.0).abs() < TOLERANCE {
            break;
        }
    }
    Ok(noise)
}

/// Of the residuals within the trim, in units of the noise.
struct TrimmedSums {
    count: f64,
    squares: f64,
}

#[simd]
fn trimmed_sums<S: Simd>(simd: S, residuals: &[f64], noise: f64) -> TrimmedSums {
    let zero = f64x8::splat(simd, 0.0);
    let one = f64x8::splat(simd, 1.0);
    let unit = noise.recip();
    let count = sum(
        simd,
        residuals.len(),
        #[inline(always)]
        |start| {
            let standardised = load(simd, residuals, start) * unit;
            standardised.abs().simd_le(TRIM_SCALES).select(one, zero)
        },
    );
    let squares = sum(
        simd,
        residuals.len(),
        #[inline(always)]
        |start| {
            let standardised = load(simd, residuals, start) * unit;
            let is_within = standardised.abs().simd_le(TRIM_SCALES);
            is_within.select(standardised * standardised, zero)
        },
    );
    TrimmedSums { count, squares }
}
