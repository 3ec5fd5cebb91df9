//! The centre and spread of a sample, proof against fill values.

use super::{median, try_collect};
use crate::Result;
use crate::parallel::Context;

/// The median absolute value of a standard normal variable.
pub const NORMAL_MAD: f64 = 0.674_489_750_196_081_7;

/// How far rounding error may grow, through the conditioning of a fit and in rows far beyond the
/// typical spread.
pub const GROWTH: f64 = 4096.0;

#[derive(Clone, Copy)]
pub struct Spread {
    /// The median.
    pub centre: f64,
    /// The median distance from the centre; of the other values only, if most are at the centre.
    pub deviation: f64,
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

    /// How much rounding error a typical value has picked up by the end of a fit, if it was held
    /// to the relative precision `epsilon`.
    pub fn rounding(self, epsilon: f64) -> f64 {
        // The other values of a mostly constant sample may all be fill values.
        let deviation = if self.is_mostly_constant {
            0.0
        } else {
            self.deviation
        };
        epsilon * (self.centre.abs() + 4.0 * deviation) + GROWTH * f64::EPSILON * deviation
    }
}

/// Keeps what a fill value makes of a sum finite, and far out.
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
    values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), at| {
        (low.min(at), high.max(at))
    })
}

/// The mean absolute difference of two series of one length.
pub fn mean_difference(first: &[f64], second: &[f64]) -> f64 {
    first
        .iter()
        .zip(second)
        .map(|(a, b)| (a - b).abs())
        .sum::<f64>()
        / first.len() as f64
}
