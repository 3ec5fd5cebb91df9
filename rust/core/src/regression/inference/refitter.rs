//! The caller's estimator, made quick and safe to run on many subsets at once.

use super::FinishedFit;
use crate::Result;
use crate::linear::LinearModel;
use crate::parallel::Context;
use crate::regression::dataset::Dataset;
use crate::regression::estimator::{Estimator, Method};
use crate::regression::fit::{Fit, residuals};
use crate::regression::ransac::RansacOptions;
use crate::regression::theil_sen::dithered_for_one_column;
use crate::regression::trials::{Loss, WarmStart};

/// Besides the known fit, a refit tries this many random starts, so that it can find a rival optimum.
/// Tuned on the real tables of the benchmark, where more no longer raise the coverage.
const TRIALS: u64 = 12;

/// At a tight threshold, the luck of the trials is much of the error, so refits need more of them.
/// Tuned on simulations with a threshold of 0.7 to 2.5 times the noise.
const TRIALS_AT_A_THRESHOLD: u64 = 64;

/// A subset moves the fit by 0.05 scales or more, so its steps may end at a tenth of that.
const TOLERANCE: f64 = 0.005;

/// An estimator without callbacks or stop rules, which starts from a known fit.
pub(super) struct Refitter {
    estimator: Estimator,
    pub start: LinearModel,
    trials: u64,
}

impl Refitter {
    pub fn new(context: &Context, dataset: &Dataset, fit: &FinishedFit) -> Result<Self> {
        let start = dataset.model(&fit.equation);
        let mut estimator = fit.estimator;
        let mut trials = TRIALS;
        match &mut estimator.method {
            Method::Mm(options) => options.tolerance = options.tolerance.max(TOLERANCE),
            Method::TheilSen(options) => options.tolerance = options.tolerance.max(TOLERANCE),
            Method::Ransac(options) => {
                *options = RansacOptions {
                    threshold: options.threshold,
                    loss: options.loss,
                    ..RansacOptions::default()
                };
                if options.threshold.is_some() {
                    trials = TRIALS_AT_A_THRESHOLD;
                }
                // Callbacks cannot run on other threads, and without them a search might find a fit
                // that they ruled out. So refits stay near this one, at the threshold of its inliers.
                if let Some(inliers) = fit.chosen_inliers {
                    let residuals = residuals(context, &dataset.x, dataset.targets(), &start)?;
                    let rows = (0..).zip(residuals.iter());
                    let accepted =
                        rows.filter(|(row, _)| inliers[dataset.caller_row(*row) as usize]);
                    let largest =
                        accepted.fold(0.0, |largest, (_, residual)| residual.abs().max(largest));
                    options.threshold = Some(largest);
                    options.loss = Loss::Absolute;
                    trials = 1;
                }
            }
        }
        Ok(Self {
            estimator,
            start,
            trials,
        })
    }

    pub fn refit(&self, context: &Context, dataset: &Dataset, seed: u64) -> Result<Fit> {
        let start = WarmStart {
            model: &self.start,
            trials: self.trials,
        };
        self.estimator
            .with_seed(seed)
            .refit(context, dataset, start)
    }

    /// The values to refit in place of a rounded y, if the estimator would otherwise sit in a tie. It would
    /// stay there on every subset, however uncertain it is.
    pub fn dithered_target(
        &self,
        context: &Context,
        dataset: &Dataset,
    ) -> Result<Option<Vec<f64>>> {
        if !self.takes_medians() {
            return Ok(None);
        }
        dithered_for_one_column(context, dataset, &self.start.terms)
    }

    pub fn takes_medians(&self) -> bool {
        matches!(self.estimator.method, Method::TheilSen(_))
    }
}
