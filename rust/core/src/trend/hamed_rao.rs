//! Hamed and Rao (1998), "A modified Mann-Kendall trend test for autocorrelated data".
//!
//! The variance of S is multiplied by a factor that depends on the autocorrelation `r(k)` of the
//! ranks of the detrended values, at the lags `k` where that is significant:
//!
//! ```text
//! 1 + 2 Σ_k (n - k) (n - k - 1) (n - k - 2) r(k) / (n (n - 1) (n - 2))
//! ```
//!
//! Lags count sampling intervals if x lies on a regular grid, and otherwise they count values. An FFT
//! gives the correlations at all lags at once.

use realfft::RealFftPlanner;
use realfft::num_complex::Complex;

use super::lags::{detrended, grid_positions};
use crate::Result;
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::slopes::{Point, centred_ranks};

/// A lag counts if its correlation is significant at 5%, whatever the level of the slope's interval.
/// Derived: this is the normal distribution's 97.5% quantile.
const LAG_QUANTILE: f64 = 1.959_963_984_540_054;

/// The memory that is assumed for the FFT's tables, in floats for each value of the transform. Chosen
/// as a generous estimate for one plan in each direction.
const PLAN_FLOATS_PER_VALUE: usize = 4;

/// The factor on the variance of S, which is never allowed below 1. The points must be complete, and
/// ascend strictly in x.
pub(super) fn variance_factor(
    context: &Context,
    points: &[Point],
    slope: f64,
    planner: &mut RealFftPlanner<f64>,
) -> Result<f64> {
    let Some(residuals) = detrended(points, slope)? else {
        return Ok(1.0);
    };
    let positions = match grid_positions(points)? {
        Some(positions) => positions,
        None => try_collect(0..points.len())?,
    };
    let ranks = centred_ranks(context, residuals.len(), |index| residuals[index])?;
    let products = lagged_products(context, &positions, ranks, planner)?;

    let n = points.len() as f64;
    let mut sum = 0.0;
    for (lag, product) in products.iter().enumerate().take(points.len()).skip(1) {
        let correlation = product / products[0];
        if correlation.abs() > LAG_QUANTILE / n.sqrt() {
            let overlap = n - lag as f64;
            sum += overlap * (overlap - 1.0) * (overlap - 2.0) * correlation;
        }
    }
    Ok((1.0 + 2.0 * sum / (n * (n - 1.0) * (n - 2.0))).max(1.0))
}

/// For each lag, the sum of the products of the values whose positions are that far apart, up to a
/// common factor. By the Wiener-Khinchin theorem, these are the inverse transform of the power
/// spectrum.
fn lagged_products(
    context: &Context,
    positions: &[usize],
    values: Vec<f64>,
    planner: &mut RealFftPlanner<f64>,
) -> Result<Vec<f64>> {
    // The transform is circular. Zeros at the end keep the lags that are used from wrapping around.
    let grid_len = positions[values.len() - 1] + 1;
    let len = (grid_len + values.len()).next_power_of_two();
    let mut series = zeroed_vec(len)?;
    for (&position, value) in positions.iter().zip(values) {
        series[position] = value;
    }
    let mut spectrum = try_collect((0..=len / 2).map(|_| Complex::ZERO))?;
    // The planner would abort if memory ran out, so a trial allocation tests for that first.
    drop(zeroed_vec::<f64>(PLAN_FLOATS_PER_VALUE * len)?);

    // The transforms fail only on buffers of the wrong length, so their results are ignored.
    let forward = planner.plan_fft_forward(len);
    let _ = forward.process(&mut series, &mut spectrum);
    context.check()?;
    for value in &mut spectrum {
        *value = value.norm_sqr().into();
    }
    let inverse = planner.plan_fft_inverse(len);
    let _ = inverse.process(&mut spectrum, &mut series);
    Ok(series)
}
