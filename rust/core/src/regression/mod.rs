//! The regression estimators: RANSAC with or without a threshold, and Theil-Sen on a matrix.

mod automatic;
mod finish;
mod learner;
mod linear;
mod objective;
mod problem;
mod screen;
mod sweeps;
mod theil_sen;

use crate::Result;
use crate::parallel::Context;
use crate::ransac::{Outcome, find_consensus};
pub use learner::{Callbacks, Learner, Loss};
pub use linear::Linear;
use problem::Problem;
pub use problem::Settings;
pub use theil_sen::{TheilSenFit, TheilSenSettings, fit_theil_sen};

/// With callbacks, the context should have one thread; trials then run strictly one by one.
pub fn fit_ransac<L: Learner>(
    context: &Context,
    learner: &L,
    callbacks: Option<&dyn Callbacks<L::Fit>>,
    settings: Settings,
) -> Result<Outcome<L::Fit>> {
    let problem = Problem { context, learner, callbacks, settings };
    match settings.threshold {
        Some(threshold) => {
            find_consensus(problem.search(learner.responses().weights.as_deref())?, threshold)
        }
        None => Ok(automatic::fit(&problem)?.0),
    }
}
