//! What both corrections for autocorrelation need: the sampling grid, and the detrended values.
//!
//! The points must be complete, and ascend strictly in x.

use crate::Result;
use crate::numeric::try_collect;
use crate::rank::residual_rounding;
use crate::slopes::Point;

/// How far a step in x may be from a whole number of sampling intervals, as a share of one interval.
///
/// Derived, with a margin: the longest month exceeds the shortest by 3 / 28, which is 0.11.
const STEP_TOLERANCE: f64 = 0.15;

/// The most grid positions for each value. On a sparser grid, the shortest step is taken to be an
/// accident and not the sampling interval.
///
/// Chosen as a trade-off: a higher limit allows longer gaps, but the grid takes memory.
const MAX_POSITIONS_PER_VALUE: f64 = 16.0;

/// Each point's position on a regular grid, counted from the first point. Returns `None` unless every
/// step in x is a whole multiple of one sampling interval.
pub(super) fn grid_positions(points: &[Point]) -> Result<Option<Vec<usize>>> {
    let steps = || points.windows(2).map(|pair| pair[1].x - pair[0].x);

    // The sampling interval is the mean of the steps that are about as short as the shortest.
    let shortest = steps().fold(f64::INFINITY, f64::min);
    let mut sum = 0.0;
    let mut count = 0.0;
    for step in steps().filter(|&step| step <= shortest * (1.0 + STEP_TOLERANCE)) {
        sum += step;
        count += 1.0;
    }
    let interval = sum / count;

    let multiples = || steps().map(|step| step / interval);
    let is_whole = |multiple: f64| (multiple - multiple.round()).abs() <= STEP_TOLERANCE;
    let is_on_grid = multiples().all(is_whole)
        && multiples().sum::<f64>() <= MAX_POSITIONS_PER_VALUE * points.len() as f64;
    if !is_on_grid {
        return Ok(None);
    }
    let mut position = 0;
    let positions = std::iter::once(0.0).chain(multiples()).map(|multiple| {
        position += multiple.round() as usize;
        position
    });
    try_collect(positions).map(Some)
}

/// The residuals `y - slope * x`, up to a constant. Returns `None` if any overflows, or if they differ
/// by no more than rounding error.
pub(super) fn detrended(points: &[Point], slope: f64) -> Result<Option<Vec<f64>>> {
    // Measuring x from one step before the start keeps the rounding independent of the origin of x.
    let start = 2.0 * points[0].x - points[1].x;
    let residual = |point: &Point| point.y - slope * (point.x - start);
    let residuals = try_collect(points.iter().map(residual))?;

    let first_rounding = residual_rounding(points[0], slope);
    let differs_from_first = |(residual, &point): (&f64, &Point)| {
        (residual - residuals[0]).abs() > residual_rounding(point, slope) + first_rounding
    };
    let varies = residuals.iter().zip(points).any(differs_from_first);
    let is_finite = residuals.iter().all(|residual| residual.is_finite());
    Ok((varies && is_finite).then_some(residuals))
}
