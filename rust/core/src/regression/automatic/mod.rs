//! The automatic fit: RANSAC without a threshold.
//!
//! 1. A subsample is drawn, and screened for outliers that residuals would not reveal.
//! 2. Random trials and a Huber fit give starts (`phases`, `starts`).
//! 3. EM fits a mixture of noise and outliers from each start, and the best objective wins
//!    (`candidate`, `contest`, `minority`).
//! 4. The winner's mixture gives the threshold, and the weights for a fit to all rows (`threshold`,
//!    `finish`).

mod candidate;
mod contest;
mod finish;
mod minority;
mod phases;
mod starts;
#[cfg(test)]
mod tests;
mod threshold;

use super::trials::{Learner, Problem};
use crate::error::overflow;
use crate::numeric::Buffer;
use crate::ransac::Consensus;
use crate::robust::{KeptTies, SubsampleSource, capped_weights, screen};
use crate::{Error, Result, TrialCounts};
use finish::{AllRows, Finished, finish};
use phases::find_winner;

pub(super) struct AutomaticFit<F> {
    pub consensus: Consensus<F>,
    pub weights: Buffer<f64>,
    /// The rows that the screen excluded. Empty if there are none.
    pub excluded: Vec<bool>,
    /// Those of the first target.
    pub ties: KeptTies,
    pub counts: TrialCounts,
    /// Whether a stop rule ended the search, and not a limit.
    pub converged: bool,
}

impl<F> AutomaticFit<F> {
    /// The inliers that the screen did not exclude, or else all inliers if that leaves none.
    pub fn trusted_rows(&self) -> Vec<bool> {
        let mut trusted = self.consensus.inliers.clone();
        for (is_trusted, &is_excluded) in trusted.iter_mut().zip(&self.excluded) {
            *is_trusted &= !is_excluded;
        }
        if !trusted.contains(&true) {
            trusted.copy_from_slice(&self.consensus.inliers);
        }
        trusted
    }
}

pub(super) fn fit<L: Learner>(problem: &Problem<L>) -> Result<AutomaticFit<L::Fit>> {
    let context = problem.context;
    let responses = problem.learner.responses();
    responses.check_range()?;
    let capped = |given| capped_weights(given, problem.learner.unknowns());
    let weights = responses.weights.as_deref().map(capped).transpose()?;

    let mut source = SubsampleSource::new();
    let scoring = source.scoring(context, problem.learner, weights.as_deref())?;
    let exceed_subsample = responses.rows() > scoring.len();
    let screened = screen(scoring)?;
    let coarse = source.coarse(&screened.sample)?;

    let mut search = problem.search(weights.as_deref())?;
    let winner = find_winner(problem, &screened, &coarse, &mut search)?;
    let outcome = search.conclude(None);
    let Some(winner) = winner else {
        // Without callbacks, only an overflow makes a trial invalid.
        let has_overflowed = problem.caller.is_none() && search.trials() > 0;
        return Err(if has_overflowed {
            overflow()
        } else {
            Error::NoConsensus(outcome.counters)
        });
    };

    let excluded = screened.exclusions.mask(context, problem.learner)?;
    let all_rows = AllRows {
        excluded: &excluded,
        counts: weights.as_deref(),
        exceed_subsample,
    };
    let Finished { consensus, weights } = finish(problem, &screened.sample, winner, all_rows)?;
    Ok(AutomaticFit {
        consensus,
        weights,
        excluded,
        ties: screened.ties[0],
        counts: outcome.counters,
        converged: outcome.converged,
    })
}
