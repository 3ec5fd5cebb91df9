//! What both corrections for serial correlation need: the calendar, and the detrended values.

use crate::Result;
use crate::numeric::try_collect;
use crate::rank::residual_rounding;
use crate::slopes::Point;

/// How far a step in x may be from a whole number of the shortest step. Months need 3 / 28.
const STEP_TOLERANCE: f64 = 0.15;

/// Beyond this many places per value, the shortest step is an accident and not a sampling interval.
const SPARSEST_GRID: f64 = 16.0;

/// Each point's place, if every step in x is a whole multiple of one interval. The points ascend
/// strictly in x.
pub(super) fn places_on_grid(points: &[Point]) -> Result<Option<Vec<usize>>> {
    let steps = || points.windows(2).map(|pair| pair[1].x - pair[0].x);
    let shortest = steps().fold(f64::INFINITY, f64::min);
    let single = steps().filter(|&step| step <= shortest * (1.0 + STEP_TOLERANCE));
    let (sum, count) = single.fold((0.0, 0.0), |(sum, count), step| (sum + step, count + 1.0));
    let lengths = || steps().map(|step| step / (sum / count));
    if !(lengths().all(|length| (length - length.round()).abs() <= STEP_TOLERANCE)
        && lengths().sum::<f64>() <= SPARSEST_GRID * points.len() as f64)
    {
        return Ok(None);
    }
    let mut place = 0;
    let places = std::iter::once(0.0).chain(lengths()).map(|length| {
        place += length.round() as usize;
        place
    });
    try_collect(places).map(Some)
}

/// `y - slope * x`, or `None` if that holds nothing but rounding error.
pub(super) fn detrended(points: &[Point], slope: f64) -> Result<Option<Vec<f64>>> {
    // Counting x from one step before the start keeps its origin out of the rounding.
    let start = 2.0 * points[0].x - points[1].x;
    let residuals = try_collect(
        points
            .iter()
            .map(|point| point.y - slope * (point.x - start)),
    )?;
    let rounding = points.iter().map(|&point| residual_rounding(point, slope));
    let first_rounding = residual_rounding(points[0], slope);
    let varies = residuals
        .iter()
        .zip(rounding)
        .any(|(residual, rounding)| (residual - residuals[0]).abs() > rounding + first_rounding);
    Ok((varies && residuals.iter().all(|residual| residual.is_finite())).then_some(residuals))
}

/// Takes off the mean, and scales the values clear of overflow. Returns what 1 and 0 now stand for,
/// unless the values are all alike.
pub(super) fn centre(values: &mut [f64]) -> Option<(f64, f64)> {
    let largest = values
        .iter()
        .fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    let scale = libm::scalbn(1.0, -libm::ilogb(largest));
    let first = values.first()? * scale;
    values
        .iter_mut()
        .for_each(|value| *value = *value * scale - first);
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    values
        .iter()
        .any(|&value| value != 0.0)
        .then(|| (scale.recip(), (first + mean) / scale))
}
