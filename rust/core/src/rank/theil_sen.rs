//! The Theil-Sen line for one feature, whose slope is the median of all pair slopes.
//!
//! [`theil_sen`] follows the conventions of `scipy.stats.theilslopes` for the intercept and for
//! Sen's interval. [`median_line`] serves the regression estimator, which needs no interval.

use super::interval::{WithLimits, limit_ranks, median_with_limits};
use super::kendall::Kendall;
use super::line::{Origin, median_residual};
use crate::Result;
use crate::error::no_varying_column;
use crate::numeric::{median, order_statistics, try_collect};
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point};

/// How the intercept is estimated.
#[derive(Clone, Copy)]
pub enum Intercept {
    /// By medians of its own. For Theil-Sen, the line passes through the median x and the median y.
    /// For the repeated median, it is the repeated median of the intercepts of the pairs.
    Separate,
    /// As the median of the residuals `y - slope * x`.
    Joint,
}

pub struct SenLine {
    pub slope: WithLimits,
    pub intercept: f64,
}

/// Fits the line, with Sen's limits at the normal `quantile`. All is NaN if all x are equal.
pub fn theil_sen(
    context: &Context,
    points: &[Point],
    origin: Origin,
    method: Intercept,
    quantile: f64,
) -> Result<SenLine> {
    let mut slopes = PairSlopes::new(context, points.len(), |index| points[index])?;
    if slopes.pairs() == 0 {
        return Ok(SenLine {
            slope: WithLimits {
                estimate: f64::NAN,
                low: f64::NAN,
                high: f64::NAN,
            },
            intercept: f64::NAN,
        });
    }
    let variance = Kendall::new(context, &mut slopes)?.scipy_variance;
    let last_rank = i128::from(slopes.pairs() - 1);
    let ranks = limit_ranks(slopes.pairs(), quantile * variance.sqrt());
    let WithLimits {
        estimate: slope,
        mut low,
        mut high,
    } = median_with_limits(&mut slopes, ranks.map(|rank| rank.clamp(0, last_rank)))?;
    if variance < 0.0 {
        low = f64::NAN;
        high = f64::NAN;
    }
    let intercept = match method {
        Intercept::Joint => median_residual(context, points, slope)?,
        Intercept::Separate => {
            let x = median(context, points, |point| point.x)?;
            let y = median(context, points, |point| point.y)?;
            Point { x, y }.residual(slope)
        }
    };
    Ok(SenLine {
        slope: WithLimits {
            estimate: slope,
            low,
            high,
        },
        intercept: origin.restore(slope, intercept),
    })
}

/// Returns the slope and the intercept. Without `fit_intercept`, the line passes through the origin.
pub(crate) fn median_line(
    context: &Context,
    x: &[f64],
    y: &[f64],
    fit_intercept: bool,
) -> Result<[f64; 2]> {
    context.expect_steps(2);
    let point = |row: usize| Point {
        x: x[row],
        y: y[row],
    };
    let [slope, intercept] = if fit_intercept {
        let mut slopes = PairSlopes::new(context, x.len(), point)?;
        context.add_steps(1);
        let slope = slopes.median()?;
        [slope, median_residual(context, slopes.points(), slope)?]
    } else {
        let points = try_collect((0..x.len()).map(point).filter(|point| point.x != 0.0))?;
        context.add_steps(1);
        [median_slope_from_origin(context, &points)?, 0.0]
    };
    context.add_steps(1);
    if slope.is_nan() {
        return Err(no_varying_column(fit_intercept));
    }
    Ok([slope, intercept])
}

/// The median of `y / x`. The two middle ratios are averaged exactly, in case they nearly cancel.
fn median_slope_from_origin(context: &Context, points: &[Point]) -> Result<f64> {
    const ORIGIN: Point = Point { x: 0.0, y: 0.0 };
    if points.is_empty() {
        return Ok(f64::NAN);
    }
    let ratio = |point: &Point| point.y / point.x;
    let ranks = [(points.len() - 1) / 2, points.len() / 2];
    let [lower, upper] = order_statistics(context, points, ratio, ranks)?;
    let exact = |slope: f64| {
        let point = points.iter().find(|point| ratio(point) == slope)?;
        Some(ORIGIN.exact_slope_to(*point))
    };
    Ok(match exact(lower).zip(exact(upper)) {
        Some((lower, upper)) => lower.midpoint(&upper).round(),
        None => f64::NAN,
    })
}
