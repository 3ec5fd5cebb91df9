//! Prepares a series for the estimation of its autocorrelation.
//!
//! Gross outliers are flagged, the values are centred and scaled, and the time steps are tabulated,
//! so that a function of the step need only be computed once for each distinct one.

use crate::Result;
use crate::numeric::{NORMAL_MAD, Random, Spread, bounded, order_statistics, try_collect};
use crate::parallel::Context;
use crate::robust::Ties;

/// A value is a gross outlier if it is more than this many robust standard deviations from the
/// median. Chosen so that normal noise almost never is one: fewer than one value in a million.
const OUTLIER_SIGMAS: f64 = 5.0;

/// This, divided by the number of values, is added to that cutoff, because few values give only a
/// rough standard deviation. Chosen as a trade-off between flagging good values of a short series
/// and missing its outliers.
const SMALL_SAMPLE_SIGMAS: f64 = 40.0;

/// The steps count as mixed if the long ones are more than this many times the short ones.
///
/// Chosen as a trade-off: only a clear difference in the steps lets measurement noise be told apart
/// from a short correlation time, and looking for that noise takes several more fits.
const MIXED_STEP_RATIO: f64 = 4.0;

/// The short and the long steps are those at this percentile from either end. Chosen so that a few
/// gaps or close pairs do not count as a change in the sampling rate.
const STEP_PERCENTILE: usize = 10;

pub(in crate::trend) struct CentredSeries {
    /// The values, centred and scaled by those that are not outliers.
    pub(super) values: Vec<f64>,
    pub(super) is_outlier: Vec<bool>,
    /// The distinct time steps, in ascending order.
    pub(super) distinct_steps: Vec<f64>,
    /// For each value but the last, the index in `distinct_steps` of the step to the next value.
    pub(super) step_indices: Vec<usize>,
    /// Whether the sampling rate varies widely.
    pub(super) has_mixed_steps: bool,
}

impl CentredSeries {
    /// Returns `None` if all values but the outliers are equal. `times` must ascend strictly.
    pub fn new(context: &Context, times: &[f64], mut values: Vec<f64>) -> Result<Option<Self>> {
        let is_outlier = flag_outliers(context, &values)?;
        let flagged = values.iter().zip(&is_outlier);
        let inliers = flagged.filter(|&(_, &is_outlier)| !is_outlier);
        let inliers = try_collect(inliers.map(|(&value, _)| value))?;
        let Some(Scaling { mean, unit }) = Scaling::of(&inliers) else {
            return Ok(None);
        };
        for value in &mut values {
            *value = bounded(*value / unit - mean / unit);
        }

        let steps = || times.windows(2).map(|pair| pair[1] - pair[0]);
        let mut distinct_steps = try_collect(steps())?;
        distinct_steps.sort_unstable_by(f64::total_cmp);
        distinct_steps.dedup();
        let index_of = |step: f64| distinct_steps.partition_point(|&other| other < step);
        let step_indices = try_collect(steps().map(index_of))?;

        let ranks = [STEP_PERCENTILE, 100 - STEP_PERCENTILE]
            .map(|percentile| step_indices.len() * percentile / 100);
        let step = |&index: &usize| distinct_steps[index];
        let [short_step, long_step] = order_statistics(context, &step_indices, step, ranks)?;
        let has_mixed_steps = long_step > MIXED_STEP_RATIO * short_step;
        if has_mixed_steps {
            dither_if_rounded(&mut values)?;
        }
        Ok(Some(Self {
            values,
            is_outlier,
            distinct_steps,
            step_indices,
            has_mixed_steps,
        }))
    }

    /// Whether the series is evenly spaced and has no outliers, so that the lag-1 correlation
    /// describes it.
    pub fn is_regular(&self) -> bool {
        self.distinct_steps.len() == 1 && !self.is_outlier.contains(&true)
    }

    pub fn lag_one_correlation(&self) -> f64 {
        let products: f64 = self.values.windows(2).map(|pair| pair[0] * pair[1]).sum();
        let squares: f64 = self.values.iter().map(|value| value * value).sum();
        products / squares
    }
}

fn flag_outliers(context: &Context, values: &[f64]) -> Result<Vec<bool>> {
    let spread = Spread::of(context, values)?;
    let sigmas = OUTLIER_SIGMAS + SMALL_SAMPLE_SIGMAS / values.len() as f64;
    let cutoff = sigmas * spread.deviation / NORMAL_MAD;
    let is_outlier = |value: &f64| (value - spread.centre).abs() > cutoff;
    try_collect(values.iter().map(is_outlier))
}

/// Rounded values that are close in time are often exactly equal, which would look like a perfect
/// correlation. Adding uniform noise of one rounding step turns the rounding into measurement noise,
/// which the model allows for.
fn dither_if_rounded(values: &mut [f64]) -> Result<()> {
    let ties = Ties::of(values)?;
    if ties.is_lattice {
        let mut random = Random::new(0, 0);
        for value in values {
            *value = bounded(*value + ties.step * (random.unit() - 0.5));
        }
    }
    Ok(())
}

/// The mean of some values, and a unit in which their sums and products cannot overflow.
struct Scaling {
    mean: f64,
    /// A power of two near the largest absolute value, so that dividing by it is exact.
    unit: f64,
}

impl Scaling {
    /// Returns `None` if the values are all equal, or if there are none.
    fn of(values: &[f64]) -> Option<Self> {
        let sizes = values.iter().map(|value| value.abs());
        let largest = sizes.fold(f64::MIN_POSITIVE, f64::max);
        let scale = libm::scalbn(1.0, -libm::ilogb(largest));
        // Summing offsets from the first value keeps a large common level out of the rounding.
        let first = values.first()? * scale;
        let offsets = || values.iter().map(|value| value * scale - first);
        let mean_offset = offsets().sum::<f64>() / values.len() as f64;
        let varies = offsets().any(|offset| offset != mean_offset);
        varies.then(|| Self {
            mean: (first + mean_offset) / scale,
            unit: scale.recip(),
        })
    }
}
