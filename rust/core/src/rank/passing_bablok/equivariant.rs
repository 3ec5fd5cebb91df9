//! The equivariant method (Raymaekers and Dufey 2022): the median of the absolute pair slopes.
//!
//! Unlike the classical slope, this one scales with the units of x and of y. Its intervals come from
//! standard errors, which in turn come from the variance of Kendall's tau between `y - slope * x`
//! and `y + slope * x`. That tau is zero at the estimate.

use super::measurements::Measurements;
use super::{LineWithLimits, check_slope_is_finite};
use crate::Result;
use crate::numeric::zeroed_vec;
use crate::parallel::Context;
use crate::rank::WithLimits;
use crate::rank::line::SLOPE_ROUNDING;
use crate::slopes::{PairSlopes, Point, middle_ranks};

/// The two parts of the intercept's standard error are each read off an interval that extends this
/// many standard errors to either side. The value is that of the method's reference implementation.
const STANDARD_ERROR_SPAN: f64 = 1.4;

/// With fewer points than this, the limits are infinite. Chosen because even the whole range of
/// their slopes is not a 95% interval.
const MIN_POINTS_FOR_LIMITS: usize = 6;

/// How fast the floor on the variance of tau fades as the number of points grows.
///
/// Chosen as a trade-off: the floor guards against a noisy estimate on few points, but must not
/// widen the intervals on many.
const VARIANCE_FLOOR_EXPONENT: f64 = 1.5;

/// Fits the line, whose slope gets the given `sign`. `slopes` must still be in the order of x.
pub(super) fn fit(
    measurements: &Measurements,
    slopes: &PairSlopes,
    sign: f64,
    quantile: f64,
    quantile_95: f64,
) -> Result<LineWithLimits> {
    let mut absolute = AbsoluteSlopes::new(measurements.context, slopes)?;
    let median = absolute.median()?;
    check_slope_is_finite(median)?;
    // Adding zero turns -0 into 0.
    let slope = sign * median + 0.0;
    let intercept = measurements.intercept(slope)?;

    let mut slope_error = f64::INFINITY;
    let mut intercept_error = f64::INFINITY;
    let points = slopes.points();
    if points.len() >= MIN_POINTS_FOR_LIMITS {
        let scores = absolute.kendall_scores(points, median)?;
        let tau_error = tau_standard_error(&scores);
        slope_error = slope_standard_error(&mut absolute, points.len(), tau_error, quantile_95)?;
        let residual_sign = measurements.residual_signs(slope)?;
        let correlation = sign * correlation_with_tau(points, residual_sign, &scores, tau_error);
        intercept_error = intercept_standard_error(measurements, slope, slope_error, correlation)?;
    }
    Ok(LineWithLimits {
        slope: symmetric_limits(slope, slope_error, quantile),
        intercept: symmetric_limits(intercept, intercept_error, quantile),
    })
}

/// The size of the slope alone. `slopes` must still be in the order of x.
pub(super) fn median_absolute_slope(context: &Context, slopes: &PairSlopes) -> Result<f64> {
    AbsoluteSlopes::new(context, slopes)?.median()
}

/// The absolute values of the pair slopes.
///
/// The points and their mirror image in the x axis form two groups, whose slopes together are each
/// original slope with both signs. The upper half of those are the absolute values.
struct AbsoluteSlopes<'a> {
    with_mirror_image: PairSlopes<'a>,
    /// The number of slopes in the lower half.
    lower_half: i128,
    /// The number of absolute slopes, which includes the infinite ones of vertical pairs.
    len: i128,
}

impl<'a> AbsoluteSlopes<'a> {
    fn new(context: &'a Context, slopes: &PairSlopes) -> Result<Self> {
        let points = slopes.points();
        let n = points.len();
        let point_or_image = |index: usize| {
            if index < n {
                return points[index];
            }
            let Point { x, y } = points[index - n];
            Point { x, y: -y }
        };
        Ok(Self {
            with_mirror_image: PairSlopes::grouped(context, vec![0..n, n..2 * n], point_or_image)?,
            lower_half: slopes.pairs().into(),
            len: slopes.distinct_pairs()?.into(),
        })
    }

    fn select(&mut self, ranks: [i128; 2]) -> Result<[f64; 2]> {
        let ranks = ranks.map(|rank| self.lower_half + rank);
        self.with_mirror_image.select_or_infinite(ranks)
    }

    fn median(&mut self) -> Result<f64> {
        let [lower, upper] = self.select(middle_ranks(self.len))?;
        Ok(lower.midpoint(upper))
    }

    /// Each point's term in Kendall's tau: the number of its absolute slopes that are above `median`,
    /// less the number below it. `points` must be the original points, sorted by x and then by y.
    fn kendall_scores(&mut self, points: &[Point], median: f64) -> Result<Vec<f64>> {
        // The median was rounded, so slopes within rounding error of it count as ties.
        let just_below = median * (1.0 - SLOPE_ROUNDING);
        let just_above = (median * (1.0 + SLOPE_ROUNDING)).min(f64::MAX);
        let counts_below = self.with_mirror_image.count_per_point(just_below)?;
        let counts_above = self.with_mirror_image.count_per_point(just_above)?;
        let slopes_below = |index: usize| {
            let (below, _) = counts_below.of(index);
            below
        };
        let slopes_not_above = |index: usize| {
            let (below, equal) = counts_above.of(index);
            below + equal
        };

        let n = points.len();
        let mut scores = zeroed_vec(n)?;
        let mut index = 0;
        for same_x in points.chunk_by(|a, b| a.x == b.x) {
            let run = index..index + same_x.len();
            let partners = n - same_x.len();
            for duplicates in same_x.chunk_by(|a, b| a == b) {
                // Mirroring reverses the order of the points that share an x.
                let image = n + run.end - 1 - (index - run.start);
                // A flat slope is below the median both as it is and mirrored, and any other slope
                // is below it only once.
                let flatter = (slopes_below(index) + slopes_below(image)).saturating_sub(partners);
                let vertical = same_x.len() - duplicates.len();
                let not_above = slopes_not_above(index) + slopes_not_above(image);
                let steeper = 2 * partners - not_above + vertical;
                scores[index..index + duplicates.len()].fill(steeper as f64 - flatter as f64);
                index += duplicates.len();
            }
        }
        Ok(scores)
    }
}

/// The standard error of Kendall's tau, from each point's term in it.
fn tau_standard_error(scores: &[f64]) -> f64 {
    let n = scores.len() as f64;
    let ordered_pairs = n * (n - 1.0);
    let squares: f64 = scores.iter().map(|score| score * score).sum();
    let variance = (4.0 * squares - 2.0 * ordered_pairs) / (ordered_pairs * (n - 2.0) * (n - 3.0));
    // On few points that estimate is noisy, and can even be negative. So it has a floor, which is a
    // share of the variance that tau has between independent variables.
    let variance_if_independent = 4.0 / (9.0 * n);
    let share = (MIN_POINTS_FOR_LIMITS as f64 / n).powf(VARIANCE_FLOOR_EXPONENT);
    variance.max(variance_if_independent * share).sqrt()
}

/// Turns the 95% interval of tau into one of ranks, and reads the standard error off its slopes.
fn slope_standard_error(
    absolute: &mut AbsoluteSlopes,
    points: usize,
    tau_error: f64,
    quantile_95: f64,
) -> Result<f64> {
    let n = points as f64;
    let ordered_pairs = n * (n - 1.0);
    let half_width = quantile_95 * tau_error * ordered_pairs / 4.0;
    // The reference implementation centres the ranks on half of all pairs, although pairs of
    // identical points have no slope. That is followed only while the median stays well inside.
    let highest_centre = (absolute.len as f64 + half_width) / 2.0;
    let centre = f64::min(ordered_pairs / 4.0, highest_centre);
    let ranks = [centre - half_width, centre + half_width]
        .map(|rank_from_one| rank_from_one.round_ties_even() as i128 - 1)
        .map(|rank| rank.clamp(0, absolute.len - 1));
    let [low, high] = absolute.select(ranks)?;
    Ok((high - low) / (2.0 * quantile_95))
}

/// The correlation between the sum of the residuals' signs and Kendall's tau. The first drives the
/// height of the line, and the second the size of its slope.
fn correlation_with_tau(
    points: &[Point],
    residual_sign: impl Fn(Point) -> f64,
    scores: &[f64],
    tau_error: f64,
) -> f64 {
    let n = points.len() as f64;
    let ordered_pairs = n * (n - 1.0);
    let pairs = points.iter().zip(scores);
    let products: f64 = pairs
        .map(|(&point, score)| residual_sign(point) * score)
        .sum();
    (2.0 * products / (ordered_pairs * n.sqrt() * tau_error)).clamp(-1.0, 1.0)
}

/// Combines the error of the line's height with the error that tilting it causes at x = 0, given
/// the `correlation` between the height and the slope.
fn intercept_standard_error(
    measurements: &Measurements,
    slope: f64,
    slope_error: f64,
    correlation: f64,
) -> Result<f64> {
    let margins = measurements.median_residual_margins(slope, STANDARD_ERROR_SPAN)?;
    let height_error = (margins.below + margins.above) / (2.0 * STANDARD_ERROR_SPAN);
    let tilt = STANDARD_ERROR_SPAN * slope_error;
    let shift = measurements.intercept(slope - tilt)? - measurements.intercept(slope + tilt)?;
    let tilt_error = shift / (2.0 * STANDARD_ERROR_SPAN);
    // This is sqrt(h² - 2 r h t + t²), written so that it cannot overflow or go negative.
    let uncorrelated_part = tilt_error * (1.0 - correlation * correlation).sqrt();
    Ok((height_error - correlation * tilt_error).hypot(uncorrelated_part))
}

/// A standard error that is NaN gives infinite limits.
fn symmetric_limits(estimate: f64, standard_error: f64, quantile: f64) -> WithLimits {
    let half_width = if standard_error.is_nan() {
        quantile * f64::INFINITY
    } else {
        quantile * standard_error
    };
    WithLimits {
        estimate,
        low: estimate - half_width,
        high: estimate + half_width,
    }
}
