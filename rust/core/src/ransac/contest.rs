//! How trials compete, and the plain contest at a given threshold.

use super::learner::{Learner, Support};
use super::problem::Problem;
use crate::Result;

#[derive(Clone)]
pub(super) struct Trial<M> {
    pub model: M,
    pub sample: Vec<u32>,
}

pub(super) enum Verdict {
    Lost,
    /// As many inliers as the best, but no closer to them. scikit-learn counts no skip for this.
    Tied,
    Best,
}

/// The best model so far.
pub(super) struct Leader<'a, M> {
    pub model: &'a M,
    /// The sample that it came from.
    pub sample: &'a [u32],
    pub threshold: f64,
    /// By weight.
    pub inlier_share: f64,
    /// Targets, and the values at which they are stuck. Such rows take no part in a refit.
    pub stuck_values: &'a [(usize, f64)],
    /// For each of several targets, the distance at which its outliers begin. Otherwise empty.
    pub cuts: &'a [f64],
}

pub(super) trait Contest<L: Learner> {
    type Score;

    /// Scores a batch, in parallel.
    fn score(&mut self, trials: &[&Trial<L::Model>]) -> Result<Vec<Self::Score>>;

    /// Called in trial order.
    fn judge(&mut self, trial: Trial<L::Model>, score: Self::Score) -> Result<Verdict>;

    fn leader(&self) -> Option<Leader<'_, L::Model>>;

    /// Rows that take no part in refitting the leader, whatever their residual.
    fn distrusted_rows(&self) -> Result<Option<Vec<bool>>> {
        Ok(None)
    }

    /// Trials to run before any stop rule is believed.
    fn least_trials(&self) -> u64;
}

/// The most inliers win, and then the least squared residual.
pub(super) struct GivenThreshold<'a, L: Learner> {
    problem: &'a Problem<'a, L>,
    threshold: f64,
    total_weight: f64,
    best: Option<(Trial<L::Model>, Support)>,
}

impl<'a, L: Learner> GivenThreshold<'a, L> {
    pub fn new(problem: &'a Problem<'a, L>, threshold: f64) -> Self {
        let responses = problem.learner.responses();
        let total_weight = responses
            .weights
            .as_ref()
            .map_or(responses.rows() as f64, |weights| weights.iter().sum());
        Self { problem, threshold, total_weight, best: None }
    }
}

impl<L: Learner> Contest<L> for GivenThreshold<'_, L> {
    type Score = Support;

    fn score(&mut self, trials: &[&Trial<L::Model>]) -> Result<Vec<Support>> {
        let Problem { context, learner, settings, .. } = self.problem;
        let models: Vec<_> = trials.iter().map(|trial| &trial.model).collect();
        match learner.supports(context, &models, settings.loss, self.threshold)? {
            Some(supports) => Ok(supports),
            None => {
                models.iter().map(|model| self.problem.support(model, self.threshold)).collect()
            }
        }
    }

    fn judge(&mut self, trial: Trial<L::Model>, support: Support) -> Result<Verdict> {
        Ok(match &self.best {
            _ if support.weight == 0.0 => Verdict::Lost,
            Some((_, best)) if support.weight < best.weight => Verdict::Lost,
            Some((_, best)) if support.weight == best.weight && support.squares >= best.squares => {
                Verdict::Tied
            }
            _ => {
                self.best = Some((trial, support));
                Verdict::Best
            }
        })
    }

    fn leader(&self) -> Option<Leader<'_, L::Model>> {
        self.best.as_ref().map(|(trial, support)| Leader {
            model: &trial.model,
            sample: &trial.sample,
            threshold: self.threshold,
            inlier_share: support.weight / self.total_weight,
            stuck_values: &[],
            cuts: &[],
        })
    }

    fn least_trials(&self) -> u64 {
        0
    }
}
