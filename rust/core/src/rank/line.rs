//! Placing a line of known slope through points.

use crate::Result;
use crate::numeric::median;
use crate::parallel::Context;
use crate::slopes::Point;

/// What was taken off large integers, so that floats could hold them.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub x: f64,
    pub y: f64,
}

impl Origin {
    /// The intercept in the caller's coordinates, from the one in the shifted coordinates.
    pub(crate) fn restore(self, slope: f64, intercept: f64) -> f64 {
        intercept
            + Point {
                x: self.x,
                y: self.y,
            }
            .residual(slope)
    }
}

/// The median of `y - slope * x`, or NaN if the slope is not finite.
pub(crate) fn median_residual(context: &Context, points: &[Point], slope: f64) -> Result<f64> {
    if !slope.is_finite() {
        return Ok(f64::NAN);
    }
    median(
        context,
        points,
        #[inline(always)]
        |point| point.residual(slope),
    )
}

/// How far `y - slope * x` can be off because the slope was rounded.
pub(crate) fn residual_rounding(point: Point, slope: f64) -> f64 {
    4.0 * f64::EPSILON * (point.y.abs() + (slope * point.x).abs())
}
