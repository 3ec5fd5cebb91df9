//! Turns the cutoffs of a candidate's targets into a threshold on the caller's loss.

use super::candidate::Candidate;
use crate::numeric::{median, try_collect};
use crate::regression::trials::{Learner, Loss, Problem};
use crate::{Error, Result};

/// Errors in several targets are seldom all large at once, so their cutoffs are shrunk before they are
/// added: not at all if one target dominates, and by up to this share for many equal ones. That is fitted
/// to the tail of a sum of absolute normal errors, which it follows to within a tenth.
const MAX_SHRINKAGE: f64 = 0.7;

/// Cutoffs below this belong to an exact fit, whose squares may well underflow.
const EXACT_FIT: f64 = 1e-300;

/// The loss of a row that lies at the cutoffs.
pub(super) fn threshold<L: Learner>(
    problem: &Problem<L>,
    candidate: &Candidate<L::Fit>,
) -> Result<f64> {
    let cutoffs = candidate
        .assessments
        .iter()
        .map(|target| target.cutoff.min(f64::MAX));
    let sum: f64 = cutoffs.clone().sum();
    let dominance = cutoffs
        .clone()
        .map(|cutoff| (cutoff / sum).powi(2))
        .sum::<f64>()
        .sqrt();
    let cutoffs =
        try_collect(cutoffs.map(|cutoff| cutoff * (1.0 - MAX_SHRINKAGE * (1.0 - dominance))))?;
    match problem.rules.loss {
        Loss::Absolute => Ok(cutoffs.iter().sum()),
        Loss::Squared => {
            let squares: f64 = cutoffs.iter().map(|cutoff| cutoff * cutoff).sum();
            if squares.is_normal() || sum < EXACT_FIT {
                return Ok(squares);
            }
            Err(Error::Invalid(format!(
                "the squares of residuals near {sum:.0e} are out of the range of float64; rescale \
                 y, or use loss=\"absolute_error\""
            )))
        }
        Loss::Custom => custom_threshold(problem, &cutoffs),
    }
}

/// The median loss of predictions that miss y by the cutoffs, on whichever side that is larger.
fn custom_threshold<L: Learner>(problem: &Problem<L>, cutoffs: &[f64]) -> Result<f64> {
    let responses = problem.learner.responses();
    let median_loss = |side: f64| {
        let missed = |(at, y): (usize, &f64)| y + side * cutoffs[at / responses.rows()];
        let predictions = try_collect(responses.values.iter().enumerate().map(missed))?;
        let mut losses = problem.losses(&predictions)?.into_values()?;
        losses.retain(|loss| !loss.is_nan());
        median(problem.context, &losses, |&loss| loss)
    };
    let below = median_loss(-1.0)?;
    let above = median_loss(1.0)?;
    if below.min(above) < median_loss(0.0)? {
        return Err(Error::Invalid(
            "loss is lower for a miss than for a hit; it must grow with the error, as \
             abs(y_true - y_pred) does"
                .into(),
        ));
    }
    Ok(below.max(above))
}
