//! The mathematics of fastrobust: exact rank-based regression, and parallel RANSAC.
//!
//! Modules import downwards only: [`batch`], then [`regression`], [`shapes`] and [`trend`], then
//! [`rank`], [`ransac`] and [`robust`], then [`slopes`] and [`linear`], then
//! [`numeric`], then [`parallel`].

pub mod batch;
mod error;
pub mod linear;
pub mod numeric;
pub mod parallel;
pub mod rank;
pub mod ransac;
pub mod regression;
pub mod robust;
pub mod shapes;
pub mod slopes;
pub mod trend;
mod trial_counts;

pub use error::{Error, Result};
pub use trial_counts::TrialCounts;
