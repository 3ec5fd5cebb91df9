//! Sen's slope and the Mann-Kendall test of one series.
//!
//! The slope is the median of the pair slopes. The test compares Kendall's S with its variance under
//! no trend, and the same variance gives Sen's interval for the slope. The options change which pairs
//! count, or that variance:
//!
//! - With [`seasons`], only pairs within a season count. [`hirsch_slack`] adds the covariances
//!   between the seasons to the variance.
//! - [`hamed_rao`] multiplies the variance by a factor for autocorrelation.
//! - [`prewhiten`] tests what is left of the series once its autocorrelation has been removed.
//!
//! [`TrendFinder`] applies these to one series after another. This file holds its options and result.

mod autoregression;
mod cycles;
mod exact;
mod finder;
mod hamed_rao;
mod hirsch_slack;
mod lags;
mod prewhiten;
mod rows;
mod seasons;
mod windows;

pub use finder::TrendFinder;
pub use seasons::Season;
pub(crate) use windows::WindowFinder;

/// The alternative hypothesis of the test.
#[derive(Clone, Copy)]
pub enum Alternative {
    TwoSided,
    /// The series rises.
    Greater,
    /// The series falls.
    Less,
}

/// How to allow for autocorrelation. `HirschSlack` applies only with seasons, and the others only
/// without them.
#[derive(Clone, Copy, PartialEq)]
pub enum Correction {
    HamedRao,
    Prewhiten,
    HirschSlack,
}

/// Whether a series has a result, or why not.
#[derive(Clone, Copy)]
pub enum Status {
    Found,
    /// There are fewer values than `min_count`, or no pair of them has a slope.
    TooFew,
    /// A correction or a period needs the order of the rows, but some have the same x.
    RepeatedX,
    /// Hirsch and Slack's correction needs cycles, but the labels of the seasons form none.
    NoCycles,
}

impl Status {
    /// The names of the variants, in the order of their numbers.
    pub const NAMES: [&str; 4] = ["found", "too few", "repeated x", "no cycles"];
}

#[derive(Clone, Copy)]
pub struct TrendSettings {
    pub alternative: Alternative,
    /// The normal quantile of the slope's interval.
    pub quantile: f64,
    /// A series with fewer complete rows than this has no result.
    pub min_count: usize,
    pub correction: Option<Correction>,
    /// Slopes are reported per this many units of x.
    pub per: f64,
}

crate::numeric::record! {
    /// The result for a series of `n` complete rows. `status` is the number of a [`Status`].
    pub struct Trend { slope, intercept, low_slope, high_slope, pvalue, tau, s, z, n, status }
}

impl Trend {
    /// A result that has only its count and its status. Every other field is NaN.
    fn empty(n: usize, status: Status) -> Self {
        Self {
            n: n as f64,
            status: f64::from(status as u8),
            ..Self::NAN
        }
    }
}
