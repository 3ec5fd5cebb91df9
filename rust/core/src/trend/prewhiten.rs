//! Prewhitening (von Storch 1995, "Misuses of statistical analysis in climate research").
//!
//! The test is applied to what is left of each value after subtracting what the earlier ones predict.
//! For an evenly spaced series without gross outliers, that is `y[i] - r * y[i - 1]`, where `r` is
//! the lag-1 correlation. Any other series gets the continuous-time model of
//! [`super::autoregression`].
//!
//! The slope remains that of the raw series. Its interval is widened for the autocorrelation of the
//! residuals from that slope, which is estimated separately.

use super::autoregression::CentredSeries;
use super::lags::{detrended, grid_positions};
use crate::Result;
use crate::numeric::try_collect;
use crate::parallel::Context;
use crate::slopes::Point;

pub(super) struct Whitened {
    /// Each point but the first, with the part of its y that the earlier ones do not predict.
    pub points: Vec<Point>,
    /// The factor on the variance of the S of those points.
    pub test_factor: f64,
    /// The factor on the variance of the raw series' S, for Sen's interval. It is at least 1.
    pub interval_factor: f64,
}

/// The points must be complete, and ascend strictly in x. `slope` is their Sen's slope.
pub(super) fn prewhiten(context: &Context, points: &[Point], slope: f64) -> Result<Whitened> {
    let times = match grid_positions(points)? {
        Some(positions) => try_collect(positions.into_iter().map(|position| position as f64))?,
        // The unit of time does not matter, and differences of halves cannot overflow.
        None => try_collect(points.iter().map(|point| point.x / 2.0))?,
    };
    let values = try_collect(points.iter().map(|point| point.y))?;
    let mut test_factor = 1.0;
    let innovations = match CentredSeries::new(context, &times, values)? {
        None => subtract_lag_one(points, 0.0)?,
        Some(series) if series.is_regular() => {
            subtract_lag_one(points, series.lag_one_correlation())?
        }
        Some(series) => {
            let whitened = series.whiten(series.fit(context)?)?;
            test_factor = whitened.variance_factor;
            whitened.values
        }
    };
    let interval_factor = residual_inflation(context, points, &times, slope)?.max(1.0);
    let whitened = points[1..].iter().zip(innovations);
    Ok(Whitened {
        points: try_collect(whitened.map(|(point, y)| Point { x: point.x, y }))?,
        test_factor,
        interval_factor,
    })
}

/// Half of `y[i] - correlation * y[i - 1]`. Halving changes no rank, and rules out overflow.
fn subtract_lag_one(points: &[Point], correlation: f64) -> Result<Vec<f64>> {
    let innovation = |pair: &[Point]| 0.5 * pair[1].y - 0.5 * correlation * pair[0].y;
    try_collect(points.windows(2).map(innovation))
}

/// The factor by which the autocorrelation of the residuals multiplies the variance of S.
fn residual_inflation(
    context: &Context,
    points: &[Point],
    times: &[f64],
    slope: f64,
) -> Result<f64> {
    let Some(residuals) = detrended(points, slope)? else {
        return Ok(1.0);
    };
    let Some(series) = CentredSeries::new(context, times, residuals)? else {
        return Ok(1.0);
    };
    if series.is_regular() {
        let correlation = series.lag_one_correlation();
        return Ok((1.0 + correlation) / (1.0 - correlation));
    }
    Ok(series.variance_inflation(series.fit(context)?))
}
