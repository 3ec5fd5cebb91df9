//! An estimator of the caller's, in the place of least squares.

use crate::Result;
use crate::linear::{LinearModel, Responses, Rows};
use crate::parallel::Context;
use crate::ransac::Support;
use crate::regression::trials::{Learner, LeastSquares, Loss};
use crate::robust::Regressor;

/// An estimator outside the core, bound to the caller's data. It applies weights and sigma itself.
pub trait ExternalEstimator: Sync + Sized {
    type Model: Clone + Send + Sync;

    /// Whether its models predict `X · slopes + intercept`, so that [`Self::terms`] can be called.
    fn is_linear(&self) -> bool;

    /// The same estimator on some of the rows. New `weights` are relative to the caller's largest.
    fn subset(&self, rows: &[u32], weights: Option<&[f64]>) -> Result<Self>;

    fn fit(&self, rows: Rows) -> Result<Self::Model>;

    /// Predicts all rows and divides by their sigma, one target after another.
    fn predict(&self, model: &Self::Model, out: &mut [f64]) -> Result<()>;

    fn score(&self, model: &Self::Model, inliers: &[bool]) -> Result<f64>;

    fn terms(&self, model: &Self::Model) -> Result<LinearModel>;
}

pub(super) struct ExternalLearner<'a, E> {
    pub estimator: E,
    pub responses: Responses<'a>,
    pub unknowns: usize,
    /// The same data, if the estimator is linear. It scores trials far faster than the estimator can.
    pub scorer: Option<&'a LeastSquares<'a>>,
}

impl<E: ExternalEstimator> Regressor for ExternalLearner<'_, E> {
    type Fit = E::Model;

    fn responses(&self) -> &Responses<'_> {
        &self.responses
    }

    fn unknowns(&self) -> usize {
        self.unknowns
    }

    fn subset(&self, _: &Context, rows: &[u32], weights: Option<Vec<f64>>) -> Result<Self> {
        Ok(Self {
            estimator: self.estimator.subset(rows, weights.as_deref())?,
            responses: self.responses.subset(rows, weights)?,
            unknowns: self.unknowns,
            scorer: None,
        })
    }

    fn fit(&self, _: &Context, rows: Rows, _: Option<&E::Model>) -> Result<Option<E::Model>> {
        self.estimator.fit(rows).map(Some)
    }

    fn predict(&self, _: &Context, model: &E::Model, out: &mut [f64]) -> Result<()> {
        self.estimator.predict(model, out)
    }
}

impl<E: ExternalEstimator> Learner for ExternalLearner<'_, E> {
    // One call costs as much as hundreds of native trials. FAST-LTS also takes 500 starts.
    const MAX_EXPLORATORY_TRIALS: f64 = 500.0;
    const MAX_REFITS: usize = 10;
    const IS_SLOW: bool = true;

    fn supports(
        &self,
        context: &Context,
        models: &[&E::Model],
        loss: Loss,
        threshold: f64,
        to_beat: f64,
    ) -> Result<Option<Vec<Support>>> {
        let Some(scorer) = self.scorer else {
            return Ok(None);
        };
        let models = models.iter().map(|model| self.estimator.terms(model));
        let models = models.collect::<Result<Vec<_>>>()?;
        scorer.supports(
            context,
            &models.iter().collect::<Vec<_>>(),
            loss,
            threshold,
            to_beat,
        )
    }

    fn score(&self, model: &E::Model, inliers: &[bool]) -> Result<Option<f64>> {
        self.estimator.score(model, inliers).map(Some)
    }
}
