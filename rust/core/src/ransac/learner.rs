//! What the search needs from a model, and from the caller.

use super::sampling::Sampler;
use crate::Result;
use crate::linear::{Design, Responses, Rows};
use crate::numeric::Random;
use crate::parallel::Context;

/// A row's loss is the sum over its targets.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Absolute,
    Squared,
    /// [`Callbacks::losses`].
    Custom,
}

/// What the inliers of a model add up to.
#[derive(Clone, Copy, Default)]
pub struct Support {
    pub weight: f64,
    /// The weighted sum of squared residuals.
    pub squares: f64,
}

/// A kind of model, bound to its data.
pub trait Learner: Sync + Sized {
    type Model: Clone + Send + Sync;

    fn responses(&self) -> &Responses<'_>;

    /// The degrees of freedom that a fit uses up, per target.
    fn unknowns(&self) -> usize;

    /// The same learner on some of the rows, which have new weights.
    fn subset(&self, context: &Context, rows: &[u32], weights: Option<Vec<f64>>) -> Result<Self>;

    /// `None` if the fit overflows. `previous` may stand in for what the rows do not determine.
    fn fit(
        &self,
        context: &Context,
        rows: Rows,
        previous: Option<&Self::Model>,
    ) -> Result<Option<Self::Model>>;

    /// The fit to the rows of `base` and to further `rows`, if it needs to read only the latter.
    fn extend(
        &self,
        _context: &Context,
        _base: &Self::Model,
        _rows: Rows,
    ) -> Result<Option<Self::Model>> {
        Ok(None)
    }

    /// Predicts all rows, one target after another.
    fn predict(&self, context: &Context, model: &Self::Model, out: &mut [f64]) -> Result<()>;

    /// The model's own score on its inliers. `None` stands for R².
    fn score(&self, _model: &Self::Model, _inliers: &[bool]) -> Result<Option<f64>> {
        Ok(None)
    }

    /// Draws a sample, and gives its model too if checking the sample meant fitting it.
    fn draw(
        &self,
        _context: &Context,
        sampler: &Sampler,
        random: &mut Random,
    ) -> Result<(Vec<u32>, Option<Self::Model>)> {
        Ok((sampler.draw(random)?, None))
    }

    /// The supports of many models at once, where that beats predicting with each.
    fn supports(
        &self,
        _context: &Context,
        _models: &[&Self::Model],
        _loss: Loss,
        _threshold: f64,
    ) -> Result<Option<Vec<Support>>> {
        Ok(None)
    }

    /// The features, if the model is linear in them.
    fn design(&self) -> Option<&Design<'_>> {
        None
    }

    /// The variance of each row's prediction, in units of the noise variance, if it is known.
    fn leverages(&self, _context: &Context, _model: &Self::Model) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }

    /// How much rounding error the features add to a typical prediction of a target.
    fn rounding(&self, _model: &Self::Model, _target: usize) -> f64 {
        0.0
    }

    /// The model with faults mended that a refit on its inliers would keep, if it can have any.
    /// A change must bring more voting rows within `band` of it.
    fn mend(
        &self,
        _context: &Context,
        _model: &Self::Model,
        _votes: &[f64],
        _band: f64,
    ) -> Result<Option<Self::Model>> {
        Ok(None)
    }
}

/// The caller's own code. Rows are numbered as in the whole data.
pub trait Callbacks<M>: Sync {
    fn is_data_valid(&self, sample: &[u32]) -> Result<bool>;

    /// A refitted model comes with the sample that it grew from.
    fn is_model_valid(&self, model: &M, sample: &[u32]) -> Result<bool>;

    /// The loss of each row, given predictions for one target after another.
    fn losses(&self, predictions: &[f64], out: &mut [f64]) -> Result<()>;
}
