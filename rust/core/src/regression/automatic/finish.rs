//! From the winner on the subsample to a fit of all rows, by reweighted least squares.

use super::candidate::Candidate;
use super::threshold::threshold;
use crate::Result;
use crate::linear::Rows;
use crate::numeric::{Buffer, mean_difference, zeroed_vec};
use crate::parallel::CHUNK;
use crate::ransac::Consensus;
use crate::regression::trials::{Learner, Problem};
use crate::robust::Subsample;

/// Refits end when they move the fit by less than this many scales, and also by less than its standard
/// error. The weights change little from the subsample to all rows, so that takes two or three.
const TOLERANCE: f64 = 0.005;
const MAX_REFITS: usize = 20;

/// Among many targets, nearly every good row lies beyond the cutoff of one. So with several, a row keeps
/// its weight up to this many times each cutoff.
const CUTOFF_FACTOR_FOR_SEVERAL_TARGETS: f64 = 2.0;

pub(super) struct Finished<F> {
    pub consensus: Consensus<F>,
    /// The weights of the last refit.
    pub weights: Buffer<f64>,
}

/// `excluded` marks the rows that get no weight, and is empty if there are none.
pub(super) fn finish<L: Learner>(
    problem: &Problem<L>,
    sample: &Subsample<L>,
    mut winner: Candidate<L::Fit>,
    excluded: &[bool],
) -> Result<Finished<L::Fit>> {
    let rows = problem.rows();
    let threshold = threshold(problem, &winner)?;
    let tolerance = TOLERANCE.min((problem.learner.unknowns() as f64 / rows as f64).sqrt());
    let mut predictions = problem.predictions(&winner.trial.fit)?;
    let mut weights = Buffer::zeroed(rows)?;
    for _ in 0..MAX_REFITS {
        if !weigh(problem, &winner, &predictions, excluded, &mut weights)? {
            break;
        }
        let Some(fit) = problem.valid_refit(&winner.trial, Rows::Weighted(&weights))? else {
            break;
        };
        problem
            .learner
            .predict(problem.context, &fit, &mut predictions)?;
        let fitted = sample.fitted(&fit)?;
        let has_converged = winner.mixtures.iter().enumerate().all(|(target, mixture)| {
            let before = sample.of_target(&winner.fitted, target);
            mean_difference(sample.of_target(&fitted, target), before) < mixture.scale * tolerance
        });
        winner.trial.fit = fit;
        winner.fitted = fitted;
        if has_converged {
            break;
        }
    }
    let mut inliers = zeroed_vec(rows)?;
    problem
        .losses(&predictions)?
        .mark(problem.context, threshold, &mut inliers)?;
    let consensus = Consensus {
        fit: winner.trial.fit,
        inliers,
        threshold,
    };
    Ok(Finished { consensus, weights })
}

/// Gives each row the least of its targets' weights. Returns whether any row has a weight.
fn weigh<L: Learner>(
    problem: &Problem<L>,
    winner: &Candidate<L::Fit>,
    predictions: &[f64],
    excluded: &[bool],
    weights: &mut [f64],
) -> Result<bool> {
    let responses = problem.learner.responses();
    let factor = if responses.targets() == 1 {
        1.0
    } else {
        CUTOFF_FACTOR_FOR_SEVERAL_TARGETS
    };
    let pieces = problem.context.fill(weights, CHUNK, |rows, weights| {
        weights.fill(f64::MAX);
        let excluded = excluded.get(rows.clone()).unwrap_or_default();
        for (weight, &is_excluded) in weights.iter_mut().zip(excluded) {
            *weight *= f64::from(!is_excluded);
        }
        for (target, fitted) in predictions.chunks_exact(responses.rows()).enumerate() {
            let y = &responses.target(target)[rows.clone()];
            let cutoff = factor * winner.assessments[target].cutoff;
            winner.mixtures[target].lower_weights(
                problem.context,
                y,
                &fitted[rows.clone()],
                cutoff,
                weights,
            );
        }
        Ok(weights.iter().any(|&weight| weight > 0.0))
    })?;
    Ok(pieces.contains(&true))
}
