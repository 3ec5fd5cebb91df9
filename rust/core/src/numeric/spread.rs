//! The median and the median absolute deviation of a sample, and a few simpler summaries.
//!
//! Data may hold fill values: huge numbers such as 1e37 or `f64::MAX` that stand for missing
//! readings. They must neither dominate an estimate of spread nor make it overflow.

use super::{median, try_collect};
use crate::Result;
use crate::parallel::Context;

/// The median absolute deviation of a standard normal variable. Derived: it is the 75% quantile.
pub const NORMAL_MAD: f64 = 0.674_489_750_196_081_7;

/// The factor by which rounding error is allowed to grow during a fit, through poor conditioning and
/// in rows far beyond the typical spread.
///
/// Chosen as a trade-off: with too small a factor, the rounding error of an exact fit is taken for
/// outliers, and with too large a one, real but tiny noise is taken for rounding error.
pub const ROUNDING_GROWTH: f64 = 4096.0;

/// A typical value is taken to lie within this many median absolute deviations of the median.
/// Chosen to cover nearly all of a normal sample: it is 2.7 standard deviations.
const TYPICAL_DEVIATIONS: f64 = 4.0;

/// Robust estimates of a sample's location and scale.
#[derive(Clone, Copy)]
pub struct Spread {
    /// The median.
    pub centre: f64,
    /// The median absolute deviation. If the sample is mostly constant, this is taken among the
    /// values that differ from the centre, and is 0 only if there are none.
    pub deviation: f64,
    /// Whether more than half of the values equal the centre.
    pub is_mostly_constant: bool,
}

impl Spread {
    pub fn of(context: &Context, values: &[f64]) -> Result<Self> {
        let centre = median(context, values, |&value| value)?;
        let distance = |value: &f64| (value - centre).abs().min(f64::MAX);
        let mut deviation = median(context, values, distance)?;
        let is_mostly_constant = deviation == 0.0;
        if is_mostly_constant {
            let others = try_collect(values.iter().copied().filter(|&value| value != centre))?;
            deviation = if others.is_empty() {
                0.0
            } else {
                median(context, &others, distance)?
            };
        }
        Ok(Self {
            centre,
            deviation,
            is_mostly_constant,
        })
    }

    /// The rounding error of a typical value at the end of a fit: that of storing it with the
    /// relative precision `epsilon`, plus that of the fit's own arithmetic.
    pub fn rounding(self, epsilon: f64) -> f64 {
        // In a mostly constant sample, the deviation may come from fill values alone.
        let deviation = if self.is_mostly_constant {
            0.0
        } else {
            self.deviation
        };
        let magnitude = self.centre.abs() + TYPICAL_DEVIATIONS * deviation;
        epsilon * magnitude + ROUNDING_GROWTH * f64::EPSILON * deviation
    }
}

/// Replaces infinity or NaN by the largest finite float of the same sign. Arithmetic on a fill value
/// may overflow, and the result should stay an ordinary outlier.
#[inline(always)]
pub fn bounded(value: f64) -> f64 {
    if value.abs() <= f64::MAX {
        value
    } else {
        f64::MAX.copysign(value)
    }
}

/// The least and the greatest value.
pub fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), value| {
        (low.min(value), high.max(value))
    })
}

/// The mean absolute difference between two slices of the same length.
pub fn mean_difference(first: &[f64], second: &[f64]) -> f64 {
    let differences = first.iter().zip(second).map(|(a, b)| (a - b).abs());
    differences.sum::<f64>() / first.len() as f64
}
