//! The classical method (Passing and Bablok 1983): a shifted median of the pair slopes.
//!
//! Slopes of exactly -1 are left out, and every rank is moved up by the number of slopes below -1.
//! In effect those count as steeper than any positive slope, which makes the method symmetric in x
//! and y. The limits of the slope are Sen's, shifted in the same way.

use super::measurements::{Margins, Measurements};
use super::{LineWithLimits, check_slope_is_finite};
use crate::Result;
use crate::rank::WithLimits;
use crate::slopes::{Count, PairSlopes, middle_ranks};

/// Fits the line, with limits at the normal `quantile`.
pub(super) fn fit(
    measurements: &Measurements,
    slopes: &mut PairSlopes,
    quantile: f64,
) -> Result<LineWithLimits> {
    let slope = slope_with_limits(slopes, quantile)?;
    check_slope_is_finite(slope.estimate)?;
    let intercept = intercept_with_limits(measurements, slope, quantile)?;
    Ok(LineWithLimits { slope, intercept })
}

/// The slope alone.
pub(super) fn shifted_median(slopes: &mut PairSlopes) -> Result<f64> {
    let ranking = ShiftedRanking::new(slopes)?;
    let [lower, upper] = ranking.select(slopes, middle_ranks(ranking.len))?;
    slopes.mean_of_neighbours(lower, upper)
}

/// The paper's list of slopes.
struct ShiftedRanking {
    at_minus_one: Count,
    /// The length of the list, which includes the infinite slopes of vertical pairs.
    len: i128,
}

impl ShiftedRanking {
    fn new(slopes: &mut PairSlopes) -> Result<Self> {
        let at_minus_one = slopes.count(-1.0)?;
        Ok(Self {
            at_minus_one,
            len: i128::from(slopes.distinct_pairs()? - at_minus_one.equal),
        })
    }

    /// The slopes that have these ranks after the shift.
    fn select<const N: usize>(
        &self,
        slopes: &mut PairSlopes,
        ranks: [i128; N],
    ) -> Result<[f64; N]> {
        // Slopes of exactly -1 are not in the paper's list, but they do have ranks in `slopes`. So a
        // rank that lands above them must skip them too.
        let shifted = |rank: i128| {
            let shift = if rank >= 0 {
                self.at_minus_one.at_or_below()
            } else {
                self.at_minus_one.below
            };
            rank + i128::from(shift)
        };
        slopes.select_or_infinite(ranks.map(shifted))
    }
}

fn slope_with_limits(slopes: &mut PairSlopes, quantile: f64) -> Result<WithLimits> {
    let ranking = ShiftedRanking::new(slopes)?;
    // As in the paper, this is the variance of Kendall's S without ties.
    let n = slopes.points().len() as f64;
    let variance = n * (n - 1.0) * (2.0 * n + 5.0) / 18.0;
    let half_width = quantile * variance.sqrt();
    let low_rank_from_one = ((ranking.len as f64 - half_width) / 2.0).round_ties_even() as i128;
    let low = low_rank_from_one - 1;
    let high = ranking.len - low_rank_from_one;
    let [lower, upper] = middle_ranks(ranking.len);
    let [lower, upper, low, high] = ranking.select(slopes, [lower, upper, low, high])?;
    Ok(WithLimits {
        estimate: slopes.mean_of_neighbours(lower, upper)?,
        low,
        high,
    })
}

/// The paper's limits are the intercepts at the two limits of the slope. They are widened if x has
/// both signs.
fn intercept_with_limits(
    measurements: &Measurements,
    slope: WithLimits,
    quantile: f64,
) -> Result<WithLimits> {
    let estimate = measurements.intercept(slope.estimate)?;
    let original_x = || {
        let points = measurements.points.iter();
        points.map(|point| point.x + measurements.origin.x as f64)
    };
    let has_positive_x = original_x().any(|x| x > 0.0);
    let has_negative_x = original_x().any(|x| x < 0.0);

    let intercept_at = |slope: f64| {
        if slope.is_finite() {
            measurements.intercept(slope)
        } else if has_positive_x {
            Ok(-slope)
        } else {
            Ok(slope)
        }
    };
    let at_low_slope = intercept_at(slope.low)?;
    let at_high_slope = intercept_at(slope.high)?;
    let mut low = at_low_slope.min(at_high_slope);
    let mut high = at_low_slope.max(at_high_slope);

    // If x = 0 lies among the data, tilting the line hardly moves the intercept, and the paper's
    // interval is too narrow. The uncertainty of the line's height is then added in quadrature.
    if has_positive_x && has_negative_x {
        let height = if (slope.high - slope.low).is_finite() {
            measurements.median_residual_margins(slope.estimate, quantile)?
        } else {
            Margins {
                below: f64::INFINITY,
                above: f64::INFINITY,
            }
        };
        low = estimate - height.below.hypot((estimate - low).max(0.0));
        high = estimate + height.above.hypot((high - estimate).max(0.0));
    }
    Ok(WithLimits {
        estimate,
        low,
        high,
    })
}
