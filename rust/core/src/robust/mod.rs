//! The parts of a robust regression, for any [`Regressor`]. They know nothing of random trials.

mod bisquare;
mod concentration;
mod covariance;
mod huber;
mod leverage;
mod mixture;
mod regressor;
mod sample;
mod ties;

pub use bisquare::bisquare_reach;
pub(crate) use bisquare::{Residuals, SCALE_REACH};
pub(crate) use concentration::{concentrate, trimmed_distance};
pub use covariance::{Psi, Sandwich, noise_of, sandwich};
pub(crate) use huber::huber;
pub(crate) use leverage::{RemoteGroup, remote_groups};
pub(crate) use mixture::{Bounds, Mixture, Observations, Summary, Tails};
pub use regressor::Regressor;
pub(crate) use sample::{Sample, capped_weights};
pub(crate) use ties::Ties;
