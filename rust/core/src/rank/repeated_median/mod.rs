//! Siegel's repeated median: the median, over the points, of each point's median slope.
//!
//! A [`search`] finds the two points whose median slopes are the middle ones, which are the same
//! point if the number of points is odd. Their medians are then computed again as exact fractions,
//! so that neither level of averaging can lose digits by cancellation.

mod candidate;
mod search;

use super::line::{Origin, median_residual};
use super::theil_sen::Intercept;
use crate::Result;
use crate::numeric::Fraction;
use crate::parallel::{CHUNK, Context};
use crate::slopes::Point;
use candidate::middle_slopes;
use search::middle_points;

/// Returns the slope and the intercept. Both are NaN if all x are equal.
pub fn repeated_median(
    context: &Context,
    points: &[Point],
    origin: Origin,
    method: Intercept,
) -> Result<[f64; 2]> {
    let Some(middle) = middle_points(context, points.len(), |index| points[index])? else {
        return Ok([f64::NAN; 2]);
    };
    let [lower, upper] = exact_medians(context, points, middle)?;
    let slope = lower.midpoint(&upper).round();
    let intercept = match method {
        Intercept::Joint => origin.restore(slope, median_residual(context, points, slope)?),
        Intercept::Separate => separate_intercept(context, points, origin)?,
    };
    Ok([slope, intercept])
}

/// The repeated median of the intercepts of the lines through pairs of points.
fn separate_intercept(context: &Context, points: &[Point], origin: Origin) -> Result<f64> {
    // An origin is subtracted only from an x that is so far from 0 that 1 / x cannot tell the points
    // apart. But the intercepts then sort as the slopes do, so the same points are in the middle.
    let mut middle = None;
    if origin.x == 0 {
        middle = middle_points_by_intercept(context, points)?;
    }
    if middle.is_none() {
        middle = middle_points(context, points.len(), |index| points[index])?;
    }
    let Some([lower, upper]) = middle else {
        return Ok(f64::NAN);
    };

    // A point's median intercept belongs to the line through it that has its median slope.
    let [lower_slope, upper_slope] = exact_medians(context, points, [lower, upper])?;
    let intercept = |point: Point, slope: &Fraction| {
        let x = Fraction::new(point.x).plus(&Fraction::integer(origin.x));
        let y = Fraction::new(point.y).plus(&Fraction::integer(origin.y));
        y.minus(&slope.times(&x))
    };
    let lower_intercept = intercept(lower, &lower_slope);
    let upper_intercept = intercept(upper, &upper_slope);
    Ok(lower_intercept.midpoint(&upper_intercept).round())
}

/// The two points whose median intercepts are the middle ones.
///
/// The intercept of the line through two points is the slope between their images under
/// `(x, y) -> (1 / x, y / x)`. The images are rounded, so they serve only to choose the points.
fn middle_points_by_intercept(context: &Context, points: &[Point]) -> Result<Option<[Point; 2]>> {
    /// Stands in for an x of zero, after x has been scaled to at most 1. Chosen to be far below any
    /// ordinary x, while its inverse is far from overflow.
    const NEARLY_ZERO: f64 = 1e-100;
    let largest = |coordinate: fn(&Point) -> f64| {
        let sizes = points.iter().map(|point| coordinate(point).abs());
        sizes.fold(f64::MIN_POSITIVE, f64::max)
    };
    let x_unit = largest(|point| point.x);
    let y_unit = largest(|point| point.y);
    let image_of = |point: Point| {
        let mut x = point.x / x_unit;
        if x.abs() < NEARLY_ZERO {
            x = NEARLY_ZERO;
        }
        Point {
            x: x.recip(),
            y: point.y / y_unit / x,
        }
    };
    let images = middle_points(context, points.len(), |index| image_of(points[index]))?;
    let original_of = |image: Point| points.iter().find(|&&point| image_of(point) == image);
    Ok(images.and_then(|[lower, upper]| Some([*original_of(lower)?, *original_of(upper)?])))
}

/// The exact median slopes of two points.
fn exact_medians(
    context: &Context,
    points: &[Point],
    [lower, upper]: [Point; 2],
) -> Result<[Fraction; 2]> {
    let lower_median = exact_median(context, points, lower)?;
    let upper_median = if upper == lower {
        lower_median.clone()
    } else {
        exact_median(context, points, upper)?
    };
    Ok([lower_median, upper_median])
}

fn exact_median(context: &Context, points: &[Point], from: Point) -> Result<Fraction> {
    let partner_counts = context.map(points.chunks(CHUNK), |points| {
        Ok(points.iter().filter(|to| to.x != from.x).count())
    })?;
    let [lower, upper] = middle_slopes(context, points, from, partner_counts.iter().sum())?;
    let exact_lower = exact_slope(context, points, from, lower)?;
    if upper == lower {
        return Ok(exact_lower);
    }
    Ok(exact_lower.midpoint(&exact_slope(context, points, from, upper)?))
}

/// The exact value of a slope from `from` that was computed as `rounded`.
fn exact_slope(context: &Context, points: &[Point], from: Point, rounded: f64) -> Result<Fraction> {
    let is_partner = |to: &&Point| to.x != from.x && from.slope_to(**to) == rounded;
    // Of several partners the leftmost is taken, so that the order of the rows does not matter.
    let by_coordinates = |a: &&Point, b: &&Point| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y));
    let partners = context.map(points.chunks(CHUNK), |points| {
        Ok(points.iter().filter(is_partner).min_by(by_coordinates))
    })?;
    let partner = partners.into_iter().flatten().min_by(by_coordinates);
    Ok(match partner {
        Some(&partner) => from.exact_slope_to(partner),
        None => Fraction::new(rounded),
    })
}
