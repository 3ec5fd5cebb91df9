//! Frees a median of rounded values from its tie.

use super::baseline::rounding;
use super::refitter::Refitter;
use crate::Result;
use crate::numeric::{Random, bounded, try_collect};
use crate::parallel::Context;
use crate::regression::dataset::Dataset;
use crate::regression::fit::residuals;
use crate::robust::Ties;

/// The rounding step is looked for in this many rows. A finer step than they show does not hold a fit.
const SAMPLED_ROWS: usize = 2048;

/// Spreads each value of a rounded y over its step, for an estimator that takes medians.
///
/// A median of rounded values sits in a tie, where it stays on every subset however uncertain it is.
/// `None` if y is not rounded, or if all rows lie exactly on the fit.
pub(super) fn dithered_target(
    context: &Context,
    dataset: &Dataset,
    refitter: &Refitter,
) -> Result<Option<Vec<f64>>> {
    if !refitter.takes_medians() {
        return Ok(None);
    }
    let y = dataset.targets();
    let mut random = Random::new(0, 0);
    let step = Ties::of(&try_collect(
        random.spread(SAMPLED_ROWS, y.len()).map(|row| y[row]),
    )?)?
    .step;
    if step == 0.0 {
        return Ok(None);
    }
    let rounding = rounding(context, dataset, &dataset.design(context)?, &refitter.start)?;
    let residuals = residuals(context, &dataset.x, y, &refitter.start)?;
    if residuals.iter().all(|residual| residual.abs() <= rounding) {
        return Ok(None);
    }
    let dithered = y.iter().map(|y| bounded(y + step * (random.unit() - 0.5)));
    try_collect(dithered).map(Some)
}
