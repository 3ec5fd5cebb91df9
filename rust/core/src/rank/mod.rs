//! Estimators and tests that are built on the ranks of pair slopes.

mod autocorrelation;
mod kendall;
mod line;
mod passing_bablok;
mod repeated_median;
mod theil_sen;
mod trend;

pub use line::Origin;
pub use passing_bablok::{Comparison, PassingBablok, passing_bablok};
pub use repeated_median::repeated_median;
pub(crate) use theil_sen::median_line;
pub use theil_sen::{Intercept, theil_sen};
pub use trend::{Alternative, Correction, Season, Trend, TrendFinder, TrendSettings};
