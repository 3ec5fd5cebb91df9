//! Estimators of a line in one feature that are built on the ranks of its pair slopes.
//!
//! Theil-Sen, the repeated median and Passing-Bablok are all computed from [`PairSlopes`], and so is
//! Kendall's S, on which Sen's interval and the trend tests rest. `SlidingSlopes` gives the same
//! slopes and the same S for a window that moves along a series.
//!
//! [`PairSlopes`]: crate::slopes::PairSlopes

mod histogram;
mod interval;
mod kendall;
mod line;
mod passing_bablok;
mod repeated_median;
mod sliding;
mod theil_sen;

pub use interval::WithLimits;
pub(crate) use interval::{limit_ranks, median_with_limits};
pub(crate) use kendall::Kendall;
pub use line::Origin;
pub(crate) use line::{median_residual, residual_rounding};
pub use passing_bablok::{
    Comparison, PassingBablok, Resampling, passing_bablok, resample_passing_bablok,
};
pub use repeated_median::repeated_median;
pub(crate) use sliding::SlidingSlopes;
pub(crate) use theil_sen::median_line;
pub use theil_sen::{Intercept, SenLine, theil_sen};
