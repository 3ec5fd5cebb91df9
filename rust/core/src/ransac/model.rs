//! What the search needs from a model.

use std::sync::Arc;

use super::sampling::Sampler;
use crate::Result;
use crate::numeric::Random;

/// A fit, and the sample that it grew from.
#[derive(Clone)]
pub(crate) struct Trial<F> {
    pub fit: F,
    /// The rows that were drawn. They may be half of all rows, so clones share them: a copy could run
    /// out of memory, and `Clone` cannot report that.
    pub sample: Arc<Vec<u32>>,
}

pub(crate) enum Proposal<F> {
    InvalidData,
    InvalidModel,
    /// The sample determines no fit, or the fit overflowed.
    Failed,
    Valid(Trial<F>),
}

/// What the inliers of a fit add up to.
#[derive(Clone, Copy, Default)]
pub struct Support {
    pub weight: f64,
    /// The weighted sum of squared residuals.
    pub squares: f64,
}

/// The number of inliers in a mask that was just rewritten, and whether any row changed sides.
#[derive(Clone, Copy, Default)]
pub(crate) struct Marked {
    pub count: usize,
    pub has_changed: bool,
}

impl Marked {
    pub fn merge(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            has_changed: self.has_changed | other.has_changed,
        }
    }
}

/// A kind of model, bound to its data.
pub(crate) trait Model: Sync {
    type Fit: Clone + Send + Sync;

    /// A model whose refits are expensive may limit their number.
    const MAX_REFITS: usize = usize::MAX;

    /// The degrees of freedom that a fit uses up.
    fn unknowns(&self) -> usize;

    /// A fit that is known already, and takes the place of the first trial.
    fn warm_start(&self) -> Option<Self::Fit> {
        None
    }

    /// Draws a sample, and fits it.
    fn propose(&self, sampler: &Sampler, random: &mut Random) -> Result<Proposal<Self::Fit>>;

    /// The fit to the inliers of a trial. `None` if there is no valid one.
    fn refit(&self, trial: &Trial<Self::Fit>, inliers: &[bool]) -> Result<Option<Self::Fit>>;

    /// Marks the rows that lie within the threshold.
    fn mark_inliers(&self, fit: &Self::Fit, threshold: f64, inliers: &mut [bool])
    -> Result<Marked>;

    /// The support of each fit. They come together so that they can share one pass over the data. A
    /// fit that cannot reach the weight `to_beat` may be given a support of 0.
    fn supports(&self, fits: &[&Self::Fit], threshold: f64, to_beat: f64) -> Result<Vec<Support>>;

    /// Whether the caller wants no better fit than this.
    fn is_good_enough(&self, _fit: &Self::Fit, _threshold: f64) -> Result<bool> {
        Ok(false)
    }
}
