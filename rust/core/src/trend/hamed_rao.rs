//! Hamed and Rao (1998), "A modified Mann-Kendall trend test for autocorrelated data".

use realfft::RealFftPlanner;
use realfft::num_complex::Complex;

use super::lags::{detrended, places_on_grid};
use crate::Result;
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::slopes::{Point, centred_ranks};

/// A lag counts if its correlation is significant at 5%, whatever the level of the interval.
const LAG_QUANTILE: f64 = 1.959_963_984_540_054;

/// The factor on the variance of S, at least 1. The points are complete, and ascend strictly in x.
/// Lags count sampling intervals, or else values.
pub(super) fn variance_factor(
    context: &Context,
    points: &[Point],
    slope: f64,
    planner: &mut RealFftPlanner<f64>,
) -> Result<f64> {
    let Some(residuals) = detrended(points, slope)? else {
        return Ok(1.0);
    };
    let places = places_on_grid(points)?.map_or_else(|| try_collect(0..points.len()), Ok)?;
    let ranks = centred_ranks(context, residuals.len(), |at| residuals[at])?;
    let (n, products) = (
        ranks.len() as f64,
        lagged_products(context, &places, ranks, planner)?,
    );
    let mut sum = 0.0;
    for (lag, product) in products.iter().enumerate().take(residuals.len()).skip(1) {
        let (correlation, rest) = (product / products[0], n - lag as f64);
        if correlation.abs() > LAG_QUANTILE / n.sqrt() {
            sum += rest * (rest - 1.0) * (rest - 2.0) * correlation;
        }
    }
    Ok((1.0 + 2.0 * sum / (n * (n - 1.0) * (n - 2.0))).max(1.0))
}

/// A multiple of the sums of products at every lag, by the Wiener-Khinchin theorem.
fn lagged_products(
    context: &Context,
    places: &[usize],
    values: Vec<f64>,
    planner: &mut RealFftPlanner<f64>,
) -> Result<Vec<f64>> {
    let len = (places[values.len() - 1] + 1 + values.len()).next_power_of_two();
    let mut series = zeroed_vec(len)?;
    places
        .iter()
        .zip(values)
        .for_each(|(&place, value)| series[place] = value);
    let mut spectrum = try_collect((0..=len / 2).map(|_| Complex::ZERO))?;
    // The planner cannot report a lack of memory, so its tables are tried for first.
    drop(zeroed_vec::<f64>(4 * len)?);
    // These fail only on buffers of the wrong length.
    let _ = planner
        .plan_fft_forward(len)
        .process(&mut series, &mut spectrum);
    context.check()?;
    spectrum
        .iter_mut()
        .for_each(|value| *value = value.norm_sqr().into());
    let _ = planner
        .plan_fft_inverse(len)
        .process(&mut spectrum, &mut series);
    Ok(series)
}
