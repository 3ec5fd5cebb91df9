//! The Theil-Sen line of one series, with Sen's interval, by scipy's conventions.

use super::kendall::{Kendall, limit_ranks, median_with_limits};
use super::line::{Origin, median_residual};
use crate::Result;
use crate::error::no_varying_column;
use crate::numeric::{median, order_statistics, try_collect};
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
    let last = i128::from(slopes.pairs() - 1);
    let ranks =
        limit_ranks(slopes.pairs(), quantile * variance.sqrt()).map(|rank| rank.clamp(0, last));
    let [slope, low, high] = median_with_limits(&mut slopes, ranks)?;
    let [low, high] = if variance < 0.0 {
        [f64::NAN; 2]
    } else {
        [low, high]
    };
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

/// The slope and the intercept alone, of the line through the origin if there is no `intercept`.
pub(crate) fn median_line(
    context: &Context,
    x: &[f64],
    y: &[f64],
    intercept: bool,
) -> Result<[f64; 2]> {
    context.expect_steps(2);
    let point = |at: usize| Point { x: x[at], y: y[at] };
    let terms = if intercept {
        let mut slopes = PairSlopes::new(context, x.len(), point)?;
        context.add_steps(1);
        let slope = slopes.median()?;
        [slope, median_residual(context, slopes.points(), slope)?]
    } else {
        let points = try_collect((0..x.len()).map(point).filter(|point| point.x != 0.0))?;
        context.add_steps(1);
        [median_ratio(context, &points)?, 0.0]
    };
    context.add_steps(1);
    if terms[0].is_nan() {
        return Err(no_varying_column(intercept));
    }
    Ok(terms)
}

/// The median slope from the origin, with the middle two averaged as fractions.
fn median_ratio(context: &Context, points: &[Point]) -> Result<f64> {
    if points.is_empty() {
        return Ok(f64::NAN);
    }
    let ratio = |point: &Point| point.y / point.x;
    let middle = order_statistics(
        context,
        points,
        ratio,
        [(points.len() - 1) / 2, points.len() / 2],
    )?;
    let exact = |slope: f64| {
        Some(
            Point { x: 0.0, y: 0.0 }
                .exact_slope_to(*points.iter().find(|point| ratio(point) == slope)?),
        )
    };
    Ok(exact(middle[0])
        .zip(exact(middle[1]))
        .map_or(f64::NAN, |(lower, upper)| lower.midpoint(&upper).round()))
}
