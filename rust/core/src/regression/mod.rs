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
    let problem = Problem { context, learner, callbacks, settings };
    match settings.threshold {
        Some(threshold) => {
            let search = problem.search(learner.responses().weights.as_deref())?;
            Ok((find_consensus(search, threshold)?, Weighting::default()))
        }
        None => automatic::fit(&problem),
    }
}

/// [`fit_ransac`] without a threshold, for a learner that is linear in X and slow to call. Least
/// squares finds the sound rows, and the learner makes only the last few fits.
pub fn fit_ransac_guided<L: Learner>(
    context: &Context,
    guide: &Linear,
    learner: &L,
    settings: Settings,
) -> Result<(Outcome<L::Fit>, Weighting)> {
    let min_samples = settings.min_samples.max(guide.design.unknowns());
    automatic::fit_guided(
        &Problem {
            context,
            learner: guide,
            callbacks: None,
            settings: Settings { min_samples, ..settings },
        },
        &Problem { context, learner, callbacks: None, settings },
    )
}
