//! The intercept of a line whose slope is known, and the rounding error of its residuals.

use crate::Result;
use crate::numeric::integers::{ShiftedSlope, unshifted_intercept};
use crate::numeric::median;
use crate::parallel::Context;
use crate::slopes::Point;

/// A bound on the relative error of a computed slope, or of a product with one.
///
/// Derived, with room to spare: a slope is within three roundings, of half an epsilon each, and
/// taking a mean or a product adds one or two more.
pub(super) const SLOPE_ROUNDING: f64 = 4.0 * f64::EPSILON;

/// The offsets that were subtracted from x and y, so that floats could hold large integers exactly.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub x: i128,
    pub y: i128,
}

impl Origin {
    /// The intercept in the caller's coordinates, from the one in the shifted coordinates. It is NaN
    /// if the slope is not finite.
    pub(crate) fn restore(self, slope: f64, intercept: f64) -> f64 {
        if !slope.is_finite() {
            return f64::NAN;
        }
        if intercept.is_infinite() {
            return intercept;
        }
        let term = ShiftedSlope {
            slope,
            origin: self.x,
        };
        // Adding zero turns -0 into 0.
        unshifted_intercept(intercept, self.y, [term]) + 0.0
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

/// A bound on the error in `y - slope * x` that comes from the rounding of the slope.
pub(crate) fn residual_rounding(point: Point, slope: f64) -> f64 {
    SLOPE_ROUNDING * (point.y.abs() + (slope * point.x).abs())
}
