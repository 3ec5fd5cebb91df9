//! The search with or without a threshold, for any learner.

use crate::numeric::Buffer;
use crate::ransac::{Consensus, find_consensus};
use crate::regression::automatic;
use crate::regression::fit::SearchStats;
use crate::regression::trials::{Learner, Problem};
use crate::{Error, Result};

pub(super) struct SearchResult<F> {
    pub consensus: Consensus<F>,
    /// `None` if each inlier has a weight of 1.
    pub weights: Option<Buffer<f64>>,
    pub stats: SearchStats,
    pub converged: bool,
}

pub(super) fn run_search<L: Learner>(
    problem: &Problem<L>,
    threshold: Option<f64>,
) -> Result<SearchResult<L::Fit>> {
    let sample_size = problem.rules.sample_size;
    let Some(threshold) = threshold else {
        let fit = automatic::fit(problem)?;
        return Ok(SearchResult {
            consensus: fit.consensus,
            weights: Some(fit.weights),
            stats: SearchStats {
                counts: fit.counts,
                sample_size,
            },
            converged: fit.converged,
        });
    };
    let search = problem.search(problem.learner.responses().weights.as_deref())?;
    let outcome = find_consensus(search, threshold)?;
    Ok(SearchResult {
        consensus: outcome
            .consensus
            .ok_or(Error::NoConsensus(outcome.counters))?,
        weights: None,
        stats: SearchStats {
            counts: outcome.counters,
            sample_size,
        },
        converged: outcome.converged,
    })
}
