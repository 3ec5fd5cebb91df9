//! The caller's options for RANSAC, and the defaults that depend on the data.

use crate::ransac::Limits;
use crate::regression::dataset::Dataset;
use crate::regression::trials::{Loss, Rules, trial_share};
use crate::{Error, Result};

/// Enough for 10 features with half of the rows outliers, at the default `stop_probability`.
const DEFAULT_MAX_TRIALS: u64 = 20_000;

/// Without a threshold, the default tapers off beyond this sample size, down to a few trials. Such a
/// sample is clean once in a million times among 50% outliers, and the Huber start does better.
const FULL_BUDGET_SIZE: usize = 20;
const MIN_DEFAULT_TRIALS: u64 = 4;

#[derive(Clone, Copy)]
pub enum SampleSize {
    /// One row more than there are features.
    Minimal,
    Rows(usize),
    /// A share of the rows that have a weight, rounded up.
    Share(f64),
}

#[derive(Clone, Copy)]
pub struct RansacOptions {
    pub sample_size: SampleSize,
    /// `None` asks for the automatic fit.
    pub threshold: Option<f64>,
    pub max_trials: Option<u64>,
    pub max_skips: u64,
    pub stop_n_inliers: f64,
    pub stop_score: f64,
    pub stop_probability: f64,
    pub loss: Loss,
    pub seed: u64,
}

impl Default for RansacOptions {
    fn default() -> Self {
        let limits = Limits::default();
        Self {
            sample_size: SampleSize::Minimal,
            threshold: None,
            max_trials: None,
            max_skips: limits.max_skips,
            stop_n_inliers: f64::INFINITY,
            stop_score: f64::INFINITY,
            stop_probability: limits.stop_probability,
            loss: Loss::Absolute,
            seed: limits.seed,
        }
    }
}

impl RansacOptions {
    /// The rules of a search on this dataset.
    pub(super) fn rules(&self, dataset: &Dataset) -> Result<Rules> {
        let rows = dataset.rows();
        let sample_size = match self.sample_size {
            SampleSize::Minimal => dataset.features() + 1,
            SampleSize::Rows(count) => count,
            SampleSize::Share(share) => (share * rows as f64).ceil() as usize,
        };
        if sample_size > rows {
            // The first sentence is scikit-learn's, which its users' tests match.
            return Err(Error::Invalid(format!(
                "`min_samples` may not be larger than number of samples: n_samples = {rows}. A \
                 sample needs {sample_size} rows; pass more rows, or lower min_samples"
            )));
        }
        let limits = Limits {
            max_trials: self
                .max_trials
                .unwrap_or_else(|| self.default_trials(sample_size)),
            max_skips: self.max_skips,
            stop_probability: self.stop_probability,
            seed: self.seed,
        };
        Ok(Rules {
            sample_size,
            loss: self.loss,
            stop_n_inliers: self.stop_n_inliers,
            stop_score: self.stop_score,
            limits,
        })
    }

    fn default_trials(&self, sample_size: usize) -> u64 {
        if self.threshold.is_some() {
            return DEFAULT_MAX_TRIALS;
        }
        let tapered = DEFAULT_MAX_TRIALS as f64 * trial_share(sample_size, FULL_BUDGET_SIZE);
        (tapered.round_ties_even() as u64).max(MIN_DEFAULT_TRIALS)
    }
}
