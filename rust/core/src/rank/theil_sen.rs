//! The Theil-Sen line of one series, with Sen's interval, by scipy's conventions.

use super::kendall::{Kendall, median_with_limits};
use super::line::{Origin, median_residual};
use crate::Result;
use crate::numeric::median;
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point};

/// Whether the intercept is a median of its own, or that of the residuals from the slope.
#[derive(Clone, Copy)]
pub enum Intercept {
    Separate,
    Joint,
}

/// Slope, intercept, and the slope's limits at the normal `quantile`. NaN if all x are equal.
pub fn theil_sen(
    context: &Context,
    points: &[Point],
    origin: Origin,
    method: Intercept,
    quantile: f64,
) -> Result<[f64; 4]> {
    let mut slopes = PairSlopes::new(context, points.len(), |at| points[at])?;
    if slopes.pairs() == 0 {
        return Ok([f64::NAN; 4]);
    }
    let variance = Kendall::new(context, &mut slopes)?.short_variance;
    let [slope, low, high] = median_with_limits(&mut slopes, quantile * variance.sqrt())?;
    let intercept = match method {
        Intercept::Joint => median_residual(context, points, slope)?,
        Intercept::Separate => {
            let (x, y) = (
                median(context, points, |point| point.x)?,
                median(context, points, |point| point.y)?,
            );
            Point { x, y }.residual(slope)
        }
    };
    Ok([slope, origin.restore(slope, intercept), low, high])
}
