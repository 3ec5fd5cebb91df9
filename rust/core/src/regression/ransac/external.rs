//! RANSAC around an estimator of the caller's.
//!
//! Calling it for every trial is slow. So where it is linear and there is no threshold, least squares
//! finds the inliers on its behalf, and it is fitted once, to those.

use super::external_learner::{ExternalEstimator, ExternalLearner};
use super::options::{RansacOptions, SampleSize};
use super::search::run_search;
use crate::linear::Rows;
use crate::numeric::{order_statistics, try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::ransac::Consensus;
use crate::regression::automatic;
use crate::regression::dataset::{Dataset, Input, Preparation};
use crate::regression::fit::{SearchStats, interleaved_mask};
use crate::regression::trials::{Callbacks, Caller, LeastSquares, Problem, RowLosses};
use crate::{Error, Result};

/// With fewer rows per unknown, least squares overfits too much to guide a penalised estimator. With more
/// columns, it is slower than calling the estimator.
const MIN_ROWS_PER_UNKNOWN_TO_GUIDE: usize = 4;
const MAX_COLUMNS_TO_GUIDE: usize = 500;

/// A penalty biases the fit, and that must not turn good rows into outliers. So the threshold widens
/// until it holds this share of the rows that least squares trusted.
const COVERED_SHARE: f64 = 0.999;

pub struct ExternalFit<M> {
    pub model: M,
    /// For all the caller's rows.
    pub inliers: Vec<bool>,
    pub threshold: f64,
    pub search: SearchStats,
    pub converged: bool,
}

/// What least squares found on behalf of a linear estimator.
pub struct Guide {
    /// Among the rows that have a weight.
    trusted: Vec<bool>,
    threshold: f64,
    search: SearchStats,
    converged: bool,
}

/// Whether least squares can stand in for a linear estimator on data of this size.
fn suits_least_squares(dataset: &Dataset) -> bool {
    let columns = dataset.features();
    columns <= MAX_COLUMNS_TO_GUIDE
        && dataset.rows() >= MIN_ROWS_PER_UNKNOWN_TO_GUIDE * (columns + 1)
}

/// Runs the automatic fit for an estimator that `is_linear` and has no callbacks, and that may have an
/// `intercept`. `None` if the estimator must run the trials itself.
pub fn guide_external(
    context: &Context,
    input: &Input,
    is_linear: bool,
    intercept: bool,
    options: RansacOptions,
) -> Result<Option<Guide>> {
    if !is_linear || options.threshold.is_some() {
        return Ok(None);
    }
    let dataset = Dataset::prepare(
        context,
        input,
        Preparation {
            intercept,
            may_shift_y: true,
        },
    )?;
    if !suits_least_squares(&dataset) {
        return Ok(None);
    }
    // Least squares needs a full sample, even where the estimator would not.
    let sample_size = options
        .rules(&dataset)?
        .sample_size
        .max(dataset.features() + 1);
    let rules = RansacOptions {
        sample_size: SampleSize::Rows(sample_size),
        ..options
    }
    .rules(&dataset)?;
    let Some(learner) = least_squares_if_possible(context, &dataset)? else {
        return Ok(None);
    };
    let fit = automatic::fit(&Problem {
        context,
        learner: &learner,
        caller: None,
        rules,
        warm_start: None,
    })?;
    Ok(Some(Guide {
        trusted: fit.trusted_rows(),
        threshold: fit.consensus.threshold,
        search: SearchStats {
            counts: fit.counts,
            sample_size,
        },
        converged: fit.converged,
    }))
}

/// Fits the estimator once if there is a `guide`, and else in every trial. The context must have one
/// thread.
pub fn fit_external<E: ExternalEstimator>(
    context: &Context,
    input: &Input,
    estimator: E,
    guide: Option<Guide>,
    options: RansacOptions,
    callbacks: Option<&dyn Callbacks<E::Model>>,
) -> Result<ExternalFit<E::Model>> {
    // The estimator predicts the caller's own y, so nothing may be shifted.
    let dataset = Dataset::prepare(
        context,
        input,
        Preparation {
            intercept: false,
            may_shift_y: false,
        },
    )?;
    let weightless = dataset
        .weightless
        .as_deref()
        .map(|rows| Ok::<_, Error>((rows, bind(&estimator, rows)?)))
        .transpose()?;
    let used = match dataset.caller_rows() {
        Some(_) => bind(&estimator, &dataset)?,
        None => estimator,
    };
    let job = Job {
        context,
        input,
        dataset: &dataset,
        options,
        callbacks,
    };
    let mut fit = match guide {
        Some(guide) => job.by_guide(&used, guide)?,
        None => job.by_trials(used)?,
    };
    if let Some((rows, estimator)) = weightless {
        let losses = job.losses(&estimator, &fit.model, rows)?;
        let inliers = try_collect(losses.iter().map(|&loss| loss <= fit.threshold))?;
        fit.inliers = interleaved_mask(&dataset, &fit.inliers, &inliers)?;
    }
    Ok(fit)
}

fn bind<E: ExternalEstimator>(estimator: &E, dataset: &Dataset) -> Result<E> {
    estimator.subset(dataset.caller_rows().unwrap_or_default(), None)
}

struct Job<'a, M> {
    context: &'a Context<'a>,
    input: &'a Input<'a>,
    dataset: &'a Dataset<'a>,
    options: RansacOptions,
    callbacks: Option<&'a dyn Callbacks<M>>,
}

impl<M: Clone + Send + Sync> Job<'_, M> {
    fn by_guide<E: ExternalEstimator<Model = M>>(
        &self,
        estimator: &E,
        guide: Guide,
    ) -> Result<ExternalFit<M>> {
        let model = estimator.fit(Rows::Masked(&guide.trusted))?;
        let losses = self.losses(estimator, &model, self.dataset)?;
        let trusted = try_collect((0..losses.len()).filter(|&row| guide.trusted[row]))?;
        let rank = (COVERED_SHARE * (trusted.len() - 1) as f64).ceil() as usize;
        let [covering] = order_statistics(self.context, &trusted, |&row| losses[row], [rank])?;
        let threshold = guide.threshold.max(covering);
        Ok(ExternalFit {
            model,
            inliers: try_collect(losses.iter().map(|&loss| loss <= threshold))?,
            threshold,
            search: guide.search,
            converged: guide.converged,
        })
    }

    fn by_trials<E: ExternalEstimator<Model = M>>(&self, estimator: E) -> Result<ExternalFit<M>> {
        let context = self.context;
        let rules = self.options.rules(self.dataset)?;
        // Under a sigma, the estimator's intercept would be no constant in the dataset's units.
        let can_score = estimator.is_linear()
            && self.callbacks.is_none()
            && self.input.sigma.is_none()
            && suits_least_squares(self.dataset);
        let scorer = if can_score {
            least_squares_if_possible(context, self.dataset)?
        } else {
            None
        };
        let learner = ExternalLearner {
            estimator,
            responses: self.dataset.responses(context)?,
            unknowns: rules.sample_size.min(self.dataset.features() + 1),
            scorer: scorer.as_ref(),
        };
        let caller = self
            .callbacks
            .map(|callbacks| Caller::new(callbacks, self.dataset));
        let found = run_search(
            &Problem {
                context,
                learner: &learner,
                caller,
                rules,
                warm_start: None,
            },
            self.options.threshold,
        )?;
        let Consensus {
            fit: model,
            inliers,
            threshold,
        } = found.consensus;
        Ok(ExternalFit {
            model,
            inliers,
            threshold,
            search: found.stats,
            converged: found.converged,
        })
    }

    /// The losses of the rows of a `dataset`, to which the estimator is bound.
    fn losses<E: ExternalEstimator<Model = M>>(
        &self,
        estimator: &E,
        model: &M,
        dataset: &Dataset,
    ) -> Result<Vec<f64>> {
        let mut predictions = zeroed_vec(dataset.targets().len())?;
        estimator.predict(model, &mut predictions)?;
        let caller = self
            .callbacks
            .map(|callbacks| Caller::new(callbacks, dataset));
        RowLosses::new(
            self.options.loss,
            caller.as_ref(),
            dataset.rows(),
            dataset.targets(),
            &predictions,
        )?
        .into_values()
    }
}

/// A penalised estimator may well accept an X that least squares refuses, such as a constant one.
fn least_squares_if_possible<'a>(
    context: &Context,
    dataset: &'a Dataset,
) -> Result<Option<LeastSquares<'a>>> {
    match LeastSquares::of(context, dataset) {
        Err(Error::Invalid(_)) => Ok(None),
        learner => learner.map(Some),
    }
}
