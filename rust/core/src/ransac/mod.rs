//! Random sample consensus (Fischler and Bolles 1981), for any [`Model`].
//!
//! A [`Search`] draws the trials, and a [`Scoring`] ranks them: by their inliers at a threshold
//! ([`find_consensus`]), or by any cost ([`Shortlist`]).

mod consensus;
mod model;
mod sampling;
mod search;
mod shortlist;
mod stopping;

pub(crate) use consensus::find_consensus;
pub use model::Support;
pub(crate) use model::{Marked, Model, Proposal, Trial};
pub use sampling::Sampler;
pub use search::{Consensus, Limits, Outcome};
pub(crate) use search::{Search, TASK_WORK};
pub(crate) use shortlist::Shortlist;
pub(crate) use stopping::trials_for;
