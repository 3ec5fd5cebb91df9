//! The cusum test of linearity (Passing and Bablok 1983).
//!
//! The points are taken in their order along the fitted line. Those above it score a positive
//! amount, and those below it a negative one, scaled so that all scores add up to zero. If the
//! relation is curved, points on the same side come together and the running sum strays far.

use super::measurements::Measurements;
use crate::Result;
use crate::numeric::try_collect;
use crate::rank::line::SLOPE_ROUNDING;
use crate::slopes::{PairSlopes, Point};

/// The largest absolute running sum of the scores, standardised.
pub(super) fn statistic(
    measurements: &Measurements,
    slopes: &mut PairSlopes,
    slope: f64,
) -> Result<f64> {
    // The residuals from a perpendicular line give the order along the fitted one.
    let along_line = slopes.count_with_orders(-slope.recip())?.by_residual;
    let residual_sign = measurements.residual_signs(slope)?;
    let signs = try_collect(along_line.iter().map(|&point| residual_sign(point) as i8))?;
    let above = signs.iter().filter(|&&sign| sign == 1).count() as i64;
    let below = signs.iter().filter(|&&sign| sign == -1).count() as i64;

    // The paper's scores are sqrt(below / above) and -sqrt(above / below). Here they are multiplied
    // by sqrt(above * below), which makes them integers. A table avoids an unpredictable branch.
    let score = |sign: i8| [-above, 0, below][(sign + 1) as usize];
    let projection = |point: Point| slope.mul_add(point.y, point.x);
    let are_tied = |&a: &Point, &b: &Point| {
        let rounding = SLOPE_ROUNDING * (a.x.abs() + (slope * a.y).abs());
        (projection(a) - projection(b)).abs() <= rounding
    };

    // Points with the same projection have no order, so the sum is read only after the last of them.
    let mut signs = signs.into_iter();
    let mut sum = 0;
    let mut largest = 0;
    for ties in along_line.chunk_by(are_tied) {
        sum += signs.by_ref().take(ties.len()).map(score).sum::<i64>();
        largest = sum.abs().max(largest);
    }
    let scale = (above as f64 * below as f64 * (above + below) as f64).sqrt();
    Ok(largest as f64 / scale.max(1.0))
}
