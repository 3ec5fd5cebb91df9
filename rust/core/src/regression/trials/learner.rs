//! What a random search needs from the regression that it fits.

use super::loss::Loss;
use crate::Result;
use crate::numeric::Random;
use crate::parallel::Context;
use crate::ransac::{Sampler, Support};
use crate::robust::Regressor;

pub(crate) struct Drawn<F> {
    pub sample: Vec<u32>,
    /// The fit to the sample, if checking the sample already meant fitting it.
    pub fit: Option<F>,
}

/// A regressor in a search. It may override these defaults with faster or better ways of its own.
pub(crate) trait Learner: Regressor {
    /// Whether a trial is so slow that none should be run before it is known to be needed.
    const IS_SLOW: bool = false;

    /// The most trials that are spent looking for a majority that the best fit gives no sign of. This
    /// many find a clean sample of 8 rows among 50% outliers, with a probability over 0.999.
    const MAX_EXPLORATORY_TRIALS: f64 = 2500.0;

    /// The most refits of the winner at a given threshold.
    const MAX_REFITS: usize = usize::MAX;

    fn draw(
        &self,
        _context: &Context,
        sampler: &Sampler,
        random: &mut Random,
    ) -> Result<Drawn<Self::Fit>> {
        Ok(Drawn {
            sample: sampler.draw(random)?,
            fit: None,
        })
    }

    /// The supports of many fits at once, or `None` if that is no faster than predicting with each. A
    /// fit that cannot reach the weight `to_beat` may be given a support of 0.
    fn supports(
        &self,
        context: &Context,
        fits: &[&Self::Fit],
        loss: Loss,
        threshold: f64,
        to_beat: f64,
    ) -> Result<Option<Vec<Support>>>;

    /// The fit's own score on its inliers. `None` stands for R².
    fn score(&self, _fit: &Self::Fit, _inliers: &[bool]) -> Result<Option<f64>> {
        Ok(None)
    }
}
