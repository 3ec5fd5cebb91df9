//! The paired measurements, and what their residuals show about a line of a given slope.

use crate::Result;
use crate::numeric::order_statistics;
use crate::parallel::Context;
use crate::rank::line::{Origin, median_residual, residual_rounding};
use crate::slopes::Point;

pub(super) struct Measurements<'a> {
    pub context: &'a Context<'a>,
    pub points: &'a [Point],
    pub origin: Origin,
}

/// How far a confidence interval extends on each side of its estimate.
pub(super) struct Margins {
    pub below: f64,
    pub above: f64,
}

impl Measurements<'_> {
    /// The median residual, in the caller's coordinates.
    pub fn intercept(&self, slope: f64) -> Result<f64> {
        let median = median_residual(self.context, self.points, slope)?;
        Ok(self.origin.restore(slope, median))
    }

    /// The confidence interval of the median residual by the sign test, at the normal `quantile`.
    pub fn median_residual_margins(&self, slope: f64, quantile: f64) -> Result<Margins> {
        let len = self.points.len();
        let n = len as f64;
        let low_rank_from_one = ((n + 1.0 - quantile * n.sqrt()) / 2.0).round_ties_even() as usize;
        let low_rank = low_rank_from_one.saturating_sub(1).min((len - 1) / 2);
        let [low, high] = order_statistics(
            self.context,
            self.points,
            #[inline(always)]
            |point| point.residual(slope),
            [low_rank, len - 1 - low_rank],
        )?;
        let median = median_residual(self.context, self.points, slope)?;
        Ok(Margins {
            below: median - low,
            above: high - median,
        })
    }

    /// Returns a function that gives 1 for a point above the fitted line, -1 for a point below it,
    /// and 0 for a point that is on it to within rounding error.
    pub fn residual_signs(&self, slope: f64) -> Result<impl Fn(Point) -> f64> {
        let median = median_residual(self.context, self.points, slope)?;
        Ok(move |point: Point| {
            let residual = point.residual(slope) - median;
            if residual.abs() > residual_rounding(point, slope) {
                residual.signum()
            } else {
                0.0
            }
        })
    }
}
