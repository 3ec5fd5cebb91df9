//! The parts of a robust regression, for any [`Regressor`]. They know nothing of random trials.

mod bisquare;
mod concentration;
mod huber;
mod mixture;
mod noise;
mod pilot;
mod regressor;
mod screen;
mod subsample;
mod ties;
mod weight_cap;

pub use bisquare::bisquare_tuning_constant;
pub(crate) use bisquare::{Residuals, S_TUNING_CONSTANT};
pub(crate) use concentration::{Concentrated, concentrate, trimmed_distance};
pub(crate) use huber::huber;
pub(crate) use mixture::Tails;
pub(crate) use mixture::{Assessment, Bounds, Mixture, NoiseSums, Observations, Weighed};
pub(crate) use noise::noise_of;
pub use regressor::Regressor;
pub(crate) use screen::{KeptTies, Screened, screen};
pub(crate) use subsample::{Subsample, SubsampleSource};
pub(crate) use ties::{PileKind, Ties, dominant_value, judge_pile, scale_of_rounding};
pub(crate) use weight_cap::capped_weights;
