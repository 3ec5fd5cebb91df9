//! Estimators that are built on the ranks of pair slopes.

mod band;
mod kendall;
mod line;
mod passing_bablok;
mod repeated_median;
mod sliding;
mod theil_sen;

pub(crate) use kendall::{Kendall, limit_ranks, median_with_limits};
pub use line::Origin;
pub(crate) use line::{median_residual, residual_rounding};
pub use passing_bablok::{Comparison, PassingBablok, passing_bablok, resample_passing_bablok};
pub use repeated_median::repeated_median;
pub(crate) use sliding::SlidingSlopes;
pub(crate) use theil_sen::median_line;
pub use theil_sen::{Intercept, theil_sen};
