//! A rough M-estimate (Huber 1964), by iteratively reweighted least squares.
//!
//! Every row keeps some pull, so it gives up no part of X, and it needs no start.

use super::regressor::Regressor;
use super::sample::Sample;
use crate::Result;
use crate::numeric::try_collect;
use crate::parallel::vectorized;

/// It only has to start a better fit.
const STEPS: usize = 5;

/// Rows beyond the median distance count by its inverse. `None` if every fit overflows.
pub(crate) fn huber<R: Regressor>(sample: &Sample<R>) -> Result<Option<R::Fit>> {
    let spreads = &sample.regressor.responses().spreads;
    let mut fitted = try_collect(
        (0..sample.len() * sample.targets()).map(|at| spreads[at / sample.len()].centre),
    )?;
    let mut fit = None;
    for step in 0..STEPS {
        let mut weights = sample.distances(fitted);
        // The limit keeps the other rows in sight where most are fitted exactly.
        let least = (1e-9 * spreads[0].deviation).max(f64::MIN_POSITIVE);
        let knee = sample
            .order_statistic(&weights, sample.len() / 2)?
            .clamp(least, f64::MAX);
        vectorized!(sample.context, {
            weights
                .iter_mut()
                .for_each(|distance| *distance = knee / distance.max(knee));
            // Gross outliers would pull the first fit as hard as any row, and so slow the rest.
            if step == 0 {
                weights.iter_mut().for_each(|weight| *weight *= *weight);
            }
        });
        let Some(refitted) = sample.refit(&weights, fit.as_ref())? else {
            break;
        };
        fitted = sample.fitted(&refitted)?;
        fit = Some(refitted);
    }
    Ok(fit)
}
