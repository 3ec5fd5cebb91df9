//! The mathematics of fastrobust: robust regression, exact rank-based slopes, trend tests, and
//! shapes among points. Every numerical decision is made here, and nothing here knows of Python.
//!
//! Modules import only from the rows below their own.
//!
//! | modules | job |
//! |---|---|
//! | [`batch`] | many series or groups in one call |
//! | [`regression`], [`shapes`], [`trend`] | the estimators and tests |
//! | [`rank`], [`ransac`], [`robust`] | lines from ranks, the random search, and the parts of a robust fit |
//! | [`slopes`], [`linear`] | counting and selecting pair slopes, and least squares |
//! | [`numeric`] | sorting, selection, exact arithmetic and large integers |
//! | [`parallel`] | the [`Context`](parallel::Context) of a call: threads, SIMD level and cancellation |
//!
//! A regression, whether of one data set or of one group, starts at [`regression::Estimator`]. The
//! functions of a series start in [`batch`].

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
