//! The regression estimators: RANSAC with or without a threshold, MM, and Theil-Sen on a matrix.

mod automatic;
mod finish;
mod influence;
mod learner;
mod linear;
mod mm;
mod objective;
mod problem;
mod screen;
mod sweeps;
mod theil_sen;

use crate::Result;
use crate::parallel::Context;
use crate::ransac::{Outcome, find_consensus};
pub use automatic::Weighting;
pub use influence::theil_sen_influences;
pub use learner::{Callbacks, Learner, Loss};
pub use linear::Linear;
pub use mm::{MmFit, MmSettings, fit_mm};
use problem::Problem;
pub use problem::Settings;
pub use theil_sen::{TheilSenFit, TheilSenSettings, fit_theil_sen};

/// With callbacks, the context should have one thread; trials then run strictly one by one.
pub fn fit_ransac<L: Learner>(
    context: &Context,
    learner: &L,
    callbacks: Option<&dyn Callbacks<L::Fit>>,
    settings: Settings,
) -> Result<(Outcome<L::Fit>, Weighting)> {
    let problem = Problem {
        context,
        learner,
        callbacks,
        settings,
    };
    match settings.threshold {
        Some(threshold) => {
            let search = problem.search(learner.responses().weights.as_deref())?;
            Ok((find_consensus(search, threshold)?, Weighting::default()))
        }
        None => automatic::fit(&problem),
    }
}
