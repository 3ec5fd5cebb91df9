//! From the winner on the scoring sample to a threshold, and a fit to all rows.

use super::learner::{Learner, Loss};
use super::objective::Candidate;
use super::problem::Problem;
use crate::linear::Rows;
use crate::numeric::{Buffer, mean_difference, median, try_collect, zeroed_vec};
use crate::parallel::CHUNK;
use crate::ransac::Consensus;
use crate::robust::Sample;
use crate::{Error, Result};

/// Refits end when they move the fit by less than this many scales, and less than a standard error.
const TOLERANCE: f64 = 0.005;
const MOST_REFITS: usize = 20;

/// The loss of a row that lies at the cuts.
pub(super) fn threshold<L: Learner>(
    problem: &Problem<L>,
    winner: &Candidate<L::Fit>,
) -> Result<f64> {
    // Errors in several targets are seldom all large at once. This follows the tail of their sum to
    // within a tenth, from 1 for one dominant target towards the mean for many.
    let cuts = || {
        winner
            .summaries
            .iter()
            .map(|summary| summary.cut.min(f64::MAX))
    };
    let sum: f64 = cuts().sum();
    let concentration = cuts().map(|cut| (cut / sum).powi(2)).sum::<f64>().sqrt();
    let cuts = try_collect(cuts().map(|cut| cut * (1.0 - 0.7 * (1.0 - concentration))))?;
    let responses = problem.learner.responses();
    let typical_loss = |side: f64| {
        let at_cut = |(at, y): (usize, &f64)| y + side * cuts[at / responses.rows()];
        let predictions = try_collect(responses.values.iter().enumerate().map(at_cut))?;
        let mut losses = problem.custom_losses(&predictions)?.unwrap_or_default();
        losses.retain(|loss| !loss.is_nan());
        median(problem.context, &losses, |&loss| loss)
    };
    match problem.settings.loss {
        Loss::Absolute => Ok(cuts.iter().sum()),
        Loss::Squared => match cuts.iter().map(|cut| cut * cut).sum::<f64>() {
            squares if squares.is_normal() || sum < 1e-300 => Ok(squares),
            _ => Err(Error::Invalid(format!(
                "the squares of residuals near {sum:.0e} are out of the range of float64; rescale \
                 y, or use loss=\"absolute_error\""
            ))),
        },
        Loss::Custom => {
            let below = typical_loss(-1.0)?;
            let above = typical_loss(1.0)?;
            if below.min(above) < typical_loss(0.0)? {
                return Err(Error::Invalid(
                    "loss is lower for a miss than for a hit; it must grow with the error, as \
                     abs(y_true - y_pred) does"
                        .into(),
                ));
            }
            Ok(below.max(above))
        }
    }
}

/// Reweighted least squares under the winner's mixtures. `excluded` may be empty.
pub(super) fn finish<L: Learner>(
    problem: &Problem<L>,
    sample: &Sample<L>,
    mut winner: Candidate<L::Fit>,
    excluded: &[bool],
) -> Result<Consensus<L::Fit>> {
    let rows = problem.learner.responses().rows();
    let threshold = threshold(problem, &winner)?;
    let standard_error = (problem.learner.unknowns() as f64 / rows as f64).sqrt();
    let mut predictions = problem.predictions(&winner.trial.fit)?;
    let mut weights = Buffer::zeroed(rows)?;
    for _ in 0..MOST_REFITS {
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
            let moved = mean_difference(
                sample.of_target(&fitted, target),
                sample.of_target(&winner.fitted, target),
            );
            moved < mixture.scale * TOLERANCE.min(standard_error)
        });
        (winner.trial.fit, winner.fitted) = (fit, fitted);
        if has_converged {
            break;
        }
    }
    let mut inliers = zeroed_vec(rows)?;
    problem.mark(&predictions, threshold, &mut inliers)?;
    Ok(Consensus {
        fit: winner.trial.fit,
        inliers,
        threshold,
    })
}

/// Gives each row the least of its targets' weights. Returns whether any row has one.
fn weigh<L: Learner>(
    problem: &Problem<L>,
    winner: &Candidate<L::Fit>,
    predictions: &[f64],
    excluded: &[bool],
    weights: &mut [f64],
) -> Result<bool> {
    let context = problem.context;
    let responses = problem.learner.responses();
    // Among many targets, nearly every sound row lies beyond the cut of one.
    let cuts = if responses.targets() == 1 { 1.0 } else { 2.0 };
    let pieces = context.fill(weights, CHUNK, |rows, weights| {
        weights.fill(f64::MAX);
        for (weight, &is_out) in weights
            .iter_mut()
            .zip(excluded.get(rows.clone()).unwrap_or_default())
        {
            *weight *= f64::from(!is_out);
        }
        for (target, fitted) in predictions.chunks_exact(responses.rows()).enumerate() {
            let y = &responses.target(target)[rows.clone()];
            let fitted = &fitted[rows.clone()];
            winner.mixtures[target].weigh(
                context,
                y,
                fitted,
                cuts * winner.summaries[target].cut,
                weights,
            );
        }
        Ok(weights.iter().any(|&weight| weight > 0.0))
    })?;
    Ok(pieces.contains(&true))
}
