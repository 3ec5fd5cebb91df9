//! The trends of overlapping windows, each found from the one before where that is faster.

use std::ops::RangeInclusive;

use super::{Test, Trend, TrendFinder, keep};
use crate::Result;
use crate::rank::{Kendall, Origin, SlidingSlopes, WithLimits};
use crate::slopes::{PairSlopes, Point, middle_ranks};

/// Shorter windows are as quickly done anew. Longer ones would need too much memory.
const LENGTHS: RangeInclusive<usize> = 32..=16_384;

/// Sliding pays while at most one in this many rows is new.
const ROWS_PER_NEW_ROW: usize = 8;
const MOST_NEW_ROWS: usize = 12;

/// For windows without seasons or a correction.
pub(crate) struct WindowFinder<'a> {
    pub finder: TrendFinder<'a>,
    sliding: Option<SlidingSlopes<'a>>,
    /// Windows to do anew before another try, after ties have defeated one.
    rest: usize,
}

impl<'a> WindowFinder<'a> {
    pub fn new(finder: TrendFinder<'a>) -> Self {
        Self {
            finder,
            sliding: None,
            rest: 0,
        }
    }

    /// Whether it pays to slide a window of this length by so many rows.
    pub fn slides(len: usize, step: usize) -> bool {
        LENGTHS.contains(&len) && step <= (len / ROWS_PER_NEW_ROW).min(MOST_NEW_ROWS)
    }

    /// The trend of the `rows` at `place` in their series.
    pub fn find(&mut self, rows: &[Point], place: usize, origin: Origin) -> Result<Trend> {
        let points = keep(rows, Point::is_complete)?;
        self.rest = self.rest.saturating_sub(1);
        if self.rest == 0
            && points.len() >= self.finder.settings.min_count.max(*LENGTHS.start())
            && let Some((kendall, [lower, upper, low, high])) = self.slide(rows, &points, place)?
            // Middle slopes of different signs are added exactly, which takes their points.
            && !(lower < 0.0 && 0.0 < upper)
        {
            let test = Test {
                interval_variance: kendall.variance,
                kendall,
                is_exact: false,
            };
            let slopes = WithLimits {
                estimate: lower.midpoint(upper),
                low,
                high,
            };
            return self
                .finder
                .conclude(test, slopes, &points, origin, points.len());
        }
        self.finder.find(rows, origin, None)
    }

    fn slide(&mut self, rows: &[Point], points: &[Point], place: usize) -> Result<Option<Found>> {
        if let Some(sliding) = &mut self.sliding
            && sliding.slide(rows, place)?
            && let Some(found) = self.read()?
        {
            return Ok(Some(found));
        }
        let context = self.finder.context;
        let mut slopes = PairSlopes::new(context, points.len(), |at| points[at])?;
        self.sliding = None;
        if slopes.pairs() > 0 {
            let variance = Kendall::new(context, &mut slopes)?.variance;
            let ranks = self.finder.limit_ranks(slopes.pairs(), variance);
            self.sliding = SlidingSlopes::new(context, rows, place, &mut slopes, ranks)?;
        }
        let found = self.read()?;
        if found.is_none() {
            (self.sliding, self.rest) = (None, rows.len());
        }
        Ok(found)
    }

    fn read(&mut self) -> Result<Option<Found>> {
        let Some(sliding) = &mut self.sliding else {
            return Ok(None);
        };
        let kendall = sliding.kendall();
        let pairs = kendall.untied_in_x as u64;
        let [low, high] = self.finder.limit_ranks(pairs, kendall.variance);
        let [lower, upper] = middle_ranks(pairs.into());
        Ok(sliding
            .select([lower, upper, low, high])?
            .map(|slopes| (kendall, slopes)))
    }
}

/// The test, and the two middle slopes and Sen's limits.
type Found = (Kendall, [f64; 4]);
