//! Shortens a search whose answer is nearly known, as when part of the rows are fitted again.

use super::least_squares::LeastSquares;
use super::problem::Problem;
use crate::linear::LinearModel;

/// A fit to nearly the same rows.
#[derive(Clone, Copy)]
pub(crate) struct WarmStart<'a> {
    pub model: &'a LinearModel,
    /// The most trials, of which the model is the first.
    pub trials: u64,
}

impl Problem<'_, LeastSquares<'_>> {
    pub fn started_from(mut self, start: Option<WarmStart>) -> Self {
        let Some(WarmStart { model, trials }) = start else {
            return self;
        };
        // Least squares leaves the coefficient of a dependent column as it finds it, so that must be 0.
        let design = &self.learner.design;
        let intercept = design.matrix.columns();
        let mut terms = vec![0.0; intercept + 1];
        let columns = design.features.iter().map(|feature| feature.column);
        for column in columns.chain([intercept]) {
            terms[column] = model.terms[column];
        }
        self.warm_start = Some(LinearModel::from_terms(terms));
        self.rules.limits.max_trials = self.rules.limits.max_trials.min(trials);
        self
    }
}
