//! The trends of overlapping windows, each updated from the one before where that is faster.
//!
//! [`SlidingSlopes`] does the updating. This file decides when to use it, restarts it when it gives
//! up, and otherwise falls back on [`TrendFinder`], which treats the window as a series of its own.

use super::Trend;
use super::finder::{MannKendall, TrendFinder};
use super::rows::filtered;
use crate::Result;
use crate::rank::{Kendall, Origin, SlidingSlopes, WithLimits};
use crate::slopes::{PairSlopes, Point, middle_ranks};

/// The shortest window that is updated. Chosen because a shorter one is as quickly done from scratch.
const MIN_WINDOW_LEN: usize = 32;

/// The longest window that is updated. Chosen to limit the memory, since the histogram of a window of
/// `n` rows holds a multiple of `n^1.5` slopes.
const MAX_WINDOW_LEN: usize = 16_384;

/// A window is updated only if it has at least this many rows for each new one.
///
/// Chosen as a trade-off: an update compares the whole window with each row that enters or leaves,
/// while a short window from scratch computes each of its pairs once.
const MIN_ROWS_PER_NEW_ROW: usize = 8;

/// The most new rows for which a window is updated.
///
/// Chosen as a trade-off: a long window from scratch takes only a few sorts, whatever the step.
const MAX_NEW_ROWS: usize = 12;

/// Finds the trends of successive windows of a series, without seasons or a correction.
pub(crate) struct WindowFinder<'a> {
    pub finder: TrendFinder<'a>,
    sliding: Option<SlidingSlopes<'a>>,
    /// Counts down the windows until sliding is tried again. If it fails even from a fresh start, as
    /// it does among many ties, it would probably fail on the next windows too.
    windows_until_retry: usize,
}

/// What [`SlidingSlopes`] gives for one window.
struct WindowStatistics {
    kendall: Kendall,
    lower_middle_slope: f64,
    upper_middle_slope: f64,
    low_limit: f64,
    high_limit: f64,
}

impl WindowStatistics {
    /// `None` if the two middle slopes differ in sign. Their mean must then be taken in exact
    /// arithmetic, which needs the points that they came from.
    fn slope(&self) -> Option<WithLimits> {
        let lower = self.lower_middle_slope;
        let upper = self.upper_middle_slope;
        if lower < 0.0 && 0.0 < upper {
            return None;
        }
        Some(WithLimits {
            estimate: lower.midpoint(upper),
            low: self.low_limit,
            high: self.high_limit,
        })
    }
}

impl<'a> WindowFinder<'a> {
    pub fn new(finder: TrendFinder<'a>) -> Self {
        Self {
            finder,
            sliding: None,
            windows_until_retry: 0,
        }
    }

    /// Whether updating pays for a window of `len` rows that moves by `step` rows.
    pub fn slides(len: usize, step: usize) -> bool {
        (MIN_WINDOW_LEN..=MAX_WINDOW_LEN).contains(&len)
            && step <= (len / MIN_ROWS_PER_NEW_ROW).min(MAX_NEW_ROWS)
    }

    /// The trend of a window of `rows` that begins at `first_row` of its series.
    pub fn find(&mut self, rows: &[Point], first_row: usize, origin: Origin) -> Result<Trend> {
        let points = filtered(rows, Point::is_complete)?;
        let n = points.len();
        self.windows_until_retry = self.windows_until_retry.saturating_sub(1);
        if self.windows_until_retry == 0
            && n >= self.finder.settings.min_count.max(MIN_WINDOW_LEN)
            && let Some(statistics) = self.slide_or_restart(rows, &points, first_row)?
            && let Some(slope) = statistics.slope()
        {
            let test = MannKendall::asymptotic(statistics.kendall);
            return self.finder.report(&test, slope, &points, origin, n);
        }
        self.finder.find(rows, origin, None)
    }

    /// `points` are the complete ones among the `rows`.
    fn slide_or_restart(
        &mut self,
        rows: &[Point],
        points: &[Point],
        first_row: usize,
    ) -> Result<Option<WindowStatistics>> {
        if let Some(sliding) = &mut self.sliding
            && sliding.slide(rows, first_row)?
            && let Some(statistics) = self.statistics()?
        {
            return Ok(Some(statistics));
        }
        self.restart(rows, points, first_row)?;
        let statistics = self.statistics()?;
        if statistics.is_none() {
            self.sliding = None;
            self.windows_until_retry = rows.len();
        }
        Ok(statistics)
    }

    /// Starts sliding afresh from this window, with a histogram around its own limits.
    fn restart(&mut self, rows: &[Point], points: &[Point], first_row: usize) -> Result<()> {
        let context = self.finder.context;
        let mut slopes = PairSlopes::new(context, points.len(), |index| points[index])?;
        self.sliding = None;
        if slopes.pairs() > 0 {
            let variance = Kendall::new(context, &mut slopes)?.variance;
            let ranks = self.finder.limit_ranks(slopes.pairs(), variance);
            self.sliding = SlidingSlopes::new(context, rows, first_row, &mut slopes, ranks)?;
        }
        Ok(())
    }

    /// `None` if nothing is sliding, or if the histogram cannot give one of the slopes.
    fn statistics(&mut self) -> Result<Option<WindowStatistics>> {
        let Some(sliding) = &mut self.sliding else {
            return Ok(None);
        };
        let kendall = sliding.kendall();
        let pairs = kendall.untied_in_x as u64;
        let [low, high] = self.finder.limit_ranks(pairs, kendall.variance);
        let [lower, upper] = middle_ranks(pairs.into());
        let Some([lower, upper, low, high]) = sliding.select([lower, upper, low, high])? else {
            return Ok(None);
        };
        Ok(Some(WindowStatistics {
            kendall,
            lower_middle_slope: lower,
            upper_middle_slope: upper,
            low_limit: low,
            high_limit: high,
        }))
    }
}
