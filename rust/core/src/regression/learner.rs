//! What `Ransac` needs from the model that it fits, and from the caller.

use crate::Result;
use crate::numeric::Random;
use crate::parallel::Context;
use crate::ransac::{Sampler, Support};
use crate::robust::Regressor;

/// A row's loss is the sum over its targets.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Absolute,
    Squared,
    /// [`Callbacks::losses`].
    Custom,
}

/// A regressor in a search. It may do these things in a way of its own.
pub trait Learner: Regressor {
    /// The most trials that are spent on a structure that the best fit gives no sign of.
    const MOST_BLIND_TRIALS: f64 = 2500.0;

    /// The most refits of the winner at a given threshold.
    const MOST_REFITS: usize = usize::MAX;

    /// Draws a sample, and gives its fit too if checking the sample meant fitting it.
    fn draw(
        &self,
        _context: &Context,
        sampler: &Sampler,
        random: &mut Random,
    ) -> Result<(Vec<u32>, Option<Self::Fit>)> {
        Ok((sampler.draw(random)?, None))
    }

    /// The supports of many fits at once, where that beats predicting with each. A fit that cannot
    /// reach the weight `to_beat` may be given none.
    fn supports(
        &self,
        _context: &Context,
        _fits: &[&Self::Fit],
        _loss: Loss,
        _threshold: f64,
        _to_beat: f64,
    ) -> Result<Option<Vec<Support>>> {
        Ok(None)
    }

    /// The fit's own score on its inliers. `None` stands for R².
    fn score(&self, _fit: &Self::Fit, _inliers: &[bool]) -> Result<Option<f64>> {
        Ok(None)
    }
}

/// The caller's own code. Rows are numbered as in the whole data.
pub trait Callbacks<F>: Sync {
    fn is_data_valid(&self, sample: &[u32]) -> Result<bool>;

    /// A refit comes with the sample that it grew from.
    fn is_model_valid(&self, fit: &F, sample: &[u32]) -> Result<bool>;

    /// The loss of each row, given predictions for one target after another.
    fn losses(&self, predictions: &[f64], out: &mut [f64]) -> Result<()>;
}
