//! RANSAC regression (Fischler and Bolles 1981), with least squares or with the caller's estimator.

mod external;
mod external_learner;
mod options;
mod search;

use super::dataset::Dataset;
use super::fit::{Fit, inlier_scale, unit_weights};
use super::trials::{Callbacks, Caller, LeastSquares, Problem, RowLosses, WarmStart};
use crate::Result;
use crate::linear::{LinearModel, predict};
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::ransac::Consensus;
pub use external::{ExternalFit, Guide, fit_external, guide_external};
pub use external_learner::ExternalEstimator;
pub use options::{RansacOptions, SampleSize};
use search::run_search;

pub(super) fn fit(
    context: &Context,
    dataset: &Dataset,
    options: RansacOptions,
    callbacks: Option<&dyn Callbacks<LinearModel>>,
    start: Option<WarmStart>,
) -> Result<Fit> {
    let rules = options.rules(dataset)?;
    let learner = LeastSquares::of(context, dataset)?;
    let caller = callbacks.map(|callbacks| Caller::new(callbacks, dataset));
    let problem = Problem {
        context,
        learner: &learner,
        caller,
        rules,
        warm_start: None,
    };
    let found = run_search(&problem.started_from(start), options.threshold)?;
    let Consensus {
        fit: model,
        inliers,
        threshold,
    } = found.consensus;
    let mut fit = Fit {
        scale: inlier_scale(context, dataset, &model, &inliers)?,
        weights: found
            .weights
            .map_or_else(|| unit_weights(context, &inliers), Ok)?,
        model,
        inliers,
        cutoff: threshold,
        iterations: 0,
        converged: found.converged,
        search: found.stats,
    };
    if let Some(weightless) = &dataset.weightless {
        let predictions = predictions(context, weightless, &fit.model)?;
        let caller = callbacks.map(|callbacks| Caller::new(callbacks, weightless));
        let losses = RowLosses::new(
            options.loss,
            caller.as_ref(),
            weightless.rows(),
            weightless.targets(),
            &predictions,
        )?;
        let weights = losses
            .into_values()?
            .into_iter()
            .map(|loss| f64::from(loss <= threshold));
        fit.insert_weightless_rows(dataset, &try_collect(weights)?)?;
    }
    Ok(fit)
}

fn predictions(context: &Context, dataset: &Dataset, model: &LinearModel) -> Result<Vec<f64>> {
    let mut predictions = zeroed_vec(dataset.targets().len())?;
    let targets = model.terms.chunks_exact(dataset.x.columns() + 1);
    for (terms, out) in targets.zip(predictions.chunks_exact_mut(dataset.rows())) {
        predict(context, &dataset.x, terms, out)?;
    }
    Ok(predictions)
}
