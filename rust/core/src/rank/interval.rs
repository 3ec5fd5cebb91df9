//! Sen's confidence interval for the median slope.
//!
//! Sen (1968), "Estimates of the regression coefficient based on Kendall's tau". The interval holds
//! the slopes that a test on Kendall's S of the residuals would not reject. Each pair slope that the
//! trial slope passes changes S by 2, so the limits are pair slopes of known rank.

use crate::Result;
use crate::slopes::{PairSlopes, middle_ranks};

/// An estimate and its confidence limits.
#[derive(Clone, Copy)]
pub struct WithLimits {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

/// The ranks of the lower and the upper limit, at which S is `half_width` from zero. They lie
/// `half_width / 2` to either side of the median, and may be out of range.
pub(crate) fn limit_ranks(pairs: u64, half_width: f64) -> [i128; 2] {
    let rank = |side: f64| ((pairs as f64 + side * half_width) / 2.0).round_ties_even() as i64;
    [i128::from(rank(-1.0)) - 1, rank(1.0).into()]
}

/// The median slope, with the slopes of two given ranks as its limits. There must be a slope.
pub(crate) fn median_with_limits(
    slopes: &mut PairSlopes,
    [low, high]: [i128; 2],
) -> Result<WithLimits> {
    let [lower, upper] = middle_ranks(slopes.pairs().into());
    let [lower, upper, low, high] = slopes.select_or_infinite([lower, upper, low, high])?;
    Ok(WithLimits {
        estimate: slopes.mean_of_neighbours(lower, upper)?,
        low,
        high,
    })
}
