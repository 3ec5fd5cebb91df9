//! From the winner on the subsample to a fit of all rows, by reweighted least squares.

use super::candidate::Candidate;
use super::threshold::threshold;
use crate::Result;
use crate::linear::Rows;
use crate::numeric::{Buffer, mean_difference, zeroed_vec};
use crate::parallel::CHUNK;
use crate::ransac::Consensus;
use crate::regression::trials::{Learner, Problem};
use crate::robust::{NoiseSums, Subsample, Weighed};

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

/// The whole data, of which the winner has seen a subsample.
#[derive(Clone, Copy, Default)]
pub(super) struct AllRows<'a> {
    /// Marks the rows that get no weight. Empty if there are none.
    pub excluded: &'a [bool],
    /// The caller's weights, once capped.
    pub counts: Option<&'a [f64]>,
    /// Whether there are more than the subsample drew.
    pub exceed_subsample: bool,
}

pub(super) fn finish<L: Learner>(
    problem: &Problem<L>,
    sample: &Subsample<L>,
    mut winner: Candidate<L::Fit>,
    all_rows: AllRows,
) -> Result<Finished<L::Fit>> {
    let rows = problem.rows();
    let tolerance = TOLERANCE.min((problem.learner.unknowns() as f64 / rows as f64).sqrt());
    // Under skewed noise the fit depends on the model of the noise. If that came from the subsample alone,
    // the error of the fit would stop falling with the number of rows.
    let refines_noise = all_rows.exceed_subsample && sample.targets() == 1;
    if refines_noise {
        winner.mixtures[0].steady_outlier_width(sample.y(0));
    }
    let mut predictions = problem.predictions(&winner.trial.fit)?;
    let mut weights = Buffer::zeroed(rows)?;
    for _ in 0..MAX_REFITS {
        let Some(sums) = weigh(problem, &winner, &predictions, all_rows, &mut weights)? else {
            break;
        };
        if refines_noise {
            winner.mixtures[0].refine_noise(sums, rows);
            winner.assessments[0].cutoff = winner.mixtures[0].cutoff();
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
    let threshold = threshold(problem, &winner)?;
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

/// Gives each row the least of its targets' weights. Returns the last target's sums, or
/// `None` if no row has a weight.
fn weigh<L: Learner>(
    problem: &Problem<L>,
    winner: &Candidate<L::Fit>,
    predictions: &[f64],
    all_rows: AllRows,
    weights: &mut [f64],
) -> Result<Option<NoiseSums>> {
    let responses = problem.learner.responses();
    let factor = if responses.targets() == 1 {
        1.0
    } else {
        CUTOFF_FACTOR_FOR_SEVERAL_TARGETS
    };
    let pieces = problem.context.fill(weights, CHUNK, |rows, weights| {
        weights.fill(f64::MAX);
        let excluded = all_rows.excluded.get(rows.clone()).unwrap_or_default();
        for (weight, &is_excluded) in weights.iter_mut().zip(excluded) {
            *weight *= f64::from(!is_excluded);
        }
        let mut sums = NoiseSums::default();
        for (target, fitted) in predictions.chunks_exact(responses.rows()).enumerate() {
            let weighed = Weighed {
                y: &responses.target(target)[rows.clone()],
                fitted: &fitted[rows.clone()],
                counts: all_rows.counts.map(|counts| &counts[rows.clone()]),
                cutoff: factor * winner.assessments[target].cutoff,
            };
            sums = winner.mixtures[target].lower_weights(problem.context, weighed, weights);
        }
        Ok((sums, weights.iter().any(|&weight| weight > 0.0)))
    })?;
    let sums = pieces
        .iter()
        .map(|(sums, _)| *sums)
        .fold(NoiseSums::default(), NoiseSums::merge);
    Ok(pieces
        .iter()
        .any(|(_, has_weight)| *has_weight)
        .then_some(sums))
}
