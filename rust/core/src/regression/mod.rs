//! Robust regression on a matrix: RANSAC with or without a threshold, MM, and Theil-Sen.
//!
//! Every fit takes the same three steps. [`Estimator::prepare`] turns the caller's [`Input`] into a
//! [`Dataset`], [`Estimator::fit`] gives a [`Fit`], and [`Dataset::equation`] converts its model to the
//! caller's units.
//!
//! Imports point down this list: `inference`; `estimator`; `ransac`, `mm` and `theil_sen`; `automatic`; `trials`;
//! `fit`; `dataset`.

mod automatic;
mod dataset;
mod estimator;
mod fit;
mod inference;
mod mm;
mod ransac;
mod theil_sen;
mod trials;

pub use dataset::{
    ColumnOrigin, Columns, Dataset, Equation, Fingerprint, Input, IntegerColumn, Preparation,
};
pub use estimator::{Estimator, Method};
pub use fit::{Fit, SearchStats};
pub use inference::{FinishedFit, Resampling, Uncertainty, uncertainty};
pub use mm::MmOptions;
pub use ransac::{
    ExternalEstimator, ExternalFit, Guide, RansacOptions, SampleSize, fit_external, guide_external,
};
pub use theil_sen::TheilSenOptions;
pub use trials::{Callbacks, Loss};
