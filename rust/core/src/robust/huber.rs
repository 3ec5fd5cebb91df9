//! A rough Huber M-estimate (Huber 1964), by iteratively reweighted least squares.
//!
//! Its objective is convex, so it needs no start and has no local optima. Every row keeps some weight,
//! so it never ignores a region of X. That makes it a safe start for the high-breakdown fits, though
//! outliers far out in X can still pull it away.

use super::regressor::Regressor;
use super::subsample::Subsample;
use crate::Result;
use crate::numeric::try_collect;
use crate::parallel::vectorized;

/// The fit only serves as a start, so it gets a fixed few steps and is not run to convergence.
const IRLS_STEPS: usize = 5;

/// The bend of Huber's function is at least this share of the spread of y. Where most rows are fitted
/// exactly it would be 0, and all other rows would lose their weight.
const MIN_BEND: f64 = 1e-9;

/// Huber's function bends at the median absolute residual. `None` if the first step overflows.
pub(crate) fn huber<R: Regressor>(sample: &Subsample<R>) -> Result<Option<R::Fit>> {
    let spreads = &sample.regressor.responses().spreads;
    let min_bend = (MIN_BEND * spreads[0].deviation).max(f64::MIN_POSITIVE);
    let median_of_target = |at: usize| spreads[at / sample.len()].centre;
    let mut fitted = try_collect((0..sample.len() * sample.targets()).map(median_of_target))?;
    let mut fit = None;
    for step in 0..IRLS_STEPS {
        let mut values = sample.distances(fitted);
        let bend = sample
            .order_statistic(&values, sample.len() / 2)?
            .clamp(min_bend, f64::MAX);
        vectorized!(
            sample.context,
            distances_to_weights(&mut values, bend, step == 0)
        );
        let Some(refitted) = sample.refit(&values, fit.as_ref())? else {
            break;
        };
        fitted = sample.fitted(&refitted)?;
        fit = Some(refitted);
    }
    Ok(fit)
}

/// Under Huber's weights, a gross outlier pulls as hard as a row at the bend. The first step squares
/// them, which starts the fit nearer to the inliers and so saves later steps.
#[inline(always)]
fn distances_to_weights(values: &mut [f64], bend: f64, is_first_step: bool) {
    for value in values {
        let weight = bend / value.max(bend);
        *value = if is_first_step {
            weight * weight
        } else {
            weight
        };
    }
}
