//! Keeps Kendall's S and the middle pair slopes up to date while a window slides along a series.
//!
//! A step changes only the pairs of the points that enter or leave, so it compares just those points
//! with the rest of the window. That updates S, the ties, and a [`SlopeHistogram`] of the slopes
//! near the wanted ranks. Slopes below the histogram are only counted, and those above it are
//! ignored. When the wanted ranks drift out of the histogram, the caller starts afresh.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::histogram::{RankInBin, SlopeHistogram};
use super::kendall::{Kendall, PairsAndTriples};
use crate::Result;
use crate::numeric::lanes::OVERRUN;
use crate::numeric::select;
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point};

/// For a window of `n` points, the histogram extends this many times `n^1.5` ranks beyond the wanted
/// ones on each side.
///
/// Derived roughly: a step moves a slope's rank at random by about `n / 3`, so `n` steps move it by
/// about `n^1.5 / 3`. Without a change in the trend, a histogram thus lasts about a window's length.
const RANK_MARGIN: f64 = 0.5;

/// Selection gives up on a bin that has more than this many slopes for each point of the window.
///
/// Chosen as a trade-off: such a bin holds a mass of ties, and reading it at every step would cost
/// more than searching each window from scratch.
const MAX_BIN_SLOPES_PER_POINT: usize = 8;

/// The number of rows between checks for cancellation. Chosen to be small, because each row is
/// compared with the whole window.
const ROWS_PER_CHECK: usize = 1024;

pub(crate) struct SlidingSlopes<'a> {
    context: &'a Context<'a>,
    /// The index in the series of the first row seen. All other rows here count from that one.
    first_row: usize,
    /// The x of every row seen so far, followed by [`OVERRUN`] NaNs. An incomplete row is NaN in
    /// both `x` and `y`.
    x: Vec<f64>,
    y: Vec<f64>,
    window: Range<usize>,
    totals: WindowTotals,
    histogram: SlopeHistogram,
    listed: ListedPairs,
}

/// Counts over the complete points of the window, and over their pairs.
#[derive(Default)]
struct WindowTotals {
    points: usize,
    s: i64,
    slopes_below_histogram: i64,
    x_ties: PairsAndTriples,
    y_ties: PairsAndTriples,
}

/// What the pairs of one point with the rest of the window contribute to the totals.
struct Contribution {
    s: i64,
    slopes_below_histogram: i64,
    /// The number of its slopes that belong in the histogram. They are left in [`ListedPairs`].
    slopes_in_histogram: usize,
    points_with_same_x: usize,
    points_with_same_y: usize,
}

/// Reused space for those pairs of one point whose slopes belong in the histogram.
#[derive(Default)]
struct ListedPairs {
    slopes: Vec<f64>,
    partner_rows: Vec<f64>,
}

impl ListedPairs {
    fn make_room(&mut self, window_len: usize) -> Result<()> {
        let len = window_len + OVERRUN;
        for values in [&mut self.slopes, &mut self.partner_rows] {
            if values.len() < len {
                values.try_reserve(len - values.len())?;
                values.resize(len, 0.0);
            }
        }
        Ok(())
    }
}

impl<'a> SlidingSlopes<'a> {
    /// Starts with a window of `rows` that begins at `first_row` of the series. `slopes` must be
    /// those of its complete rows. The histogram covers the ranks from `low_rank` to `high_rank`.
    ///
    /// Returns `None` if the slopes at those ranks are all equal, or if values are out of range.
    pub fn new(
        context: &'a Context,
        rows: &[Point],
        first_row: usize,
        slopes: &mut PairSlopes,
        [low_rank, high_rank]: [i128; 2],
    ) -> Result<Option<Self>> {
        let margin = (RANK_MARGIN * (slopes.points().len() as f64).powf(1.5)) as i128;
        let last_rank = i128::from(slopes.pairs()) - 1;
        let low_rank = (low_rank - margin).clamp(0, last_rank);
        let high_rank = (high_rank + margin).clamp(0, last_rank);
        let [low, high] = slopes.select_or_infinite([low_rank, high_rank])?;
        let Some(histogram) = SlopeHistogram::new(low, high, (high_rank - low_rank) as usize)?
        else {
            return Ok(None);
        };
        let mut sliding = Self {
            context,
            first_row,
            x: vec![f64::NAN; OVERRUN],
            y: vec![f64::NAN; OVERRUN],
            window: 0..0,
            totals: WindowTotals::default(),
            histogram,
            listed: ListedPairs::default(),
        };
        Ok(sliding.slide(rows, first_row)?.then_some(sliding))
    }

    /// Moves on to a window of `rows` that begins at `first_row` of the series.
    ///
    /// Returns false if that window does not continue this one, if the histogram is full, or if a
    /// difference of two coordinates could overflow. `self` must then be discarded.
    pub fn slide(&mut self, rows: &[Point], first_row: usize) -> Result<bool> {
        let start = first_row.wrapping_sub(self.first_row);
        let continues_window = (self.window.start..=self.window.end).contains(&start)
            && start + rows.len() >= self.window.end;
        if !continues_window {
            return Ok(false);
        }
        self.listed.make_room(rows.len())?;
        while self.window.start < start {
            self.pop_front();
        }
        for &point in &rows[self.window.end - start..] {
            if self.histogram.is_full() || point.x.abs().max(point.y.abs()) > f64::MAX / 2.0 {
                return Ok(false);
            }
            if self.window.end % ROWS_PER_CHECK == ROWS_PER_CHECK - 1 {
                self.context.check()?;
            }
            self.push_back(point)?;
        }
        Ok(true)
    }

    pub fn kendall(&self) -> Kendall {
        let totals = &self.totals;
        Kendall::from_counts(totals.s as f64, totals.points, totals.x_ties, totals.y_ties)
    }

    /// The slopes of the given ranks. `None` if one is outside the histogram, or among many ties.
    pub fn select<const N: usize>(&mut self, ranks: [i128; N]) -> Result<Option<[f64; N]>> {
        let mut slopes = [0.0; N];
        for (slope, rank) in slopes.iter_mut().zip(ranks) {
            let Some(RankInBin { bin, rank }) = self.locate(rank) else {
                return Ok(None);
            };
            let (bin_slopes, scratch) = self.histogram.slopes_in(bin, self.window.start)?;
            let mut selected = [0.0];
            select(self.context, bin_slopes, scratch, &[rank], &mut selected);
            // Adding zero turns -0 into 0.
            *slope = selected[0] + 0.0;
        }
        Ok(Some(slopes))
    }

    fn locate(&self, rank: i128) -> Option<RankInBin> {
        let rank_in_histogram = rank - i128::from(self.totals.slopes_below_histogram);
        let location = self.histogram.locate(rank_in_histogram.try_into().ok()?)?;
        let max_slopes = MAX_BIN_SLOPES_PER_POINT * self.totals.points;
        (self.histogram.count(location.bin) <= max_slopes).then_some(location)
    }

    /// Extends the window by one row.
    fn push_back(&mut self, point: Point) -> Result<()> {
        if point.is_complete() {
            let added = self.contribution_of(point);
            let totals = &mut self.totals;
            totals.points += 1;
            totals.s += added.s;
            totals.slopes_below_histogram += added.slopes_below_histogram;
            totals.x_ties += PairsAndTriples::added_by_joining(added.points_with_same_x);
            totals.y_ties += PairsAndTriples::added_by_joining(added.points_with_same_y);
            let slopes = &self.listed.slopes[..added.slopes_in_histogram];
            self.histogram.insert(slopes, &self.listed.partner_rows)?;
            // This overwrites the first NaN of the padding. An incomplete row leaves it as it is.
            self.x[self.window.end] = point.x;
            self.y[self.window.end] = point.y;
        }
        for values in [&mut self.x, &mut self.y] {
            values.try_reserve(1)?;
            values.push(f64::NAN);
        }
        self.window.end += 1;
        Ok(())
    }

    /// Drops the first row of the window.
    fn pop_front(&mut self) {
        let point = Point {
            x: self.x[self.window.start],
            y: self.y[self.window.start],
        };
        self.window.start += 1;
        if point.is_complete() {
            let removed = self.contribution_of(point);
            let totals = &mut self.totals;
            totals.points -= 1;
            totals.s -= removed.s;
            totals.slopes_below_histogram -= removed.slopes_below_histogram;
            totals.x_ties -= PairsAndTriples::added_by_joining(removed.points_with_same_x);
            totals.y_ties -= PairsAndTriples::added_by_joining(removed.points_with_same_y);
            let slopes = &self.listed.slopes[..removed.slopes_in_histogram];
            self.histogram.remove(slopes);
        }
    }

    /// Compares a complete point, which is not itself in the window, with every point that is.
    fn contribution_of(&mut self, point: Point) -> Contribution {
        let level = self.context.level();
        dispatch!(level, simd => self.compare_with_window(simd, point))
    }

    #[simd]
    fn compare_with_window<S: Simd>(&mut self, simd: S, point: Point) -> Contribution {
        let lanes = S::f64s::LEN;
        let start = self.window.start;
        let padded_len = self.window.len().next_multiple_of(lanes);
        let x = self.x[start..][..padded_len].chunks_exact(lanes);
        let y = self.y[start..][..padded_len].chunks_exact(lanes);
        let SlopeHistogram { low, high, .. } = self.histogram;
        let listed_slopes = &mut self.listed.slopes[..];
        let listed_rows = &mut self.listed.partner_rows[..];

        // A true lane of a mask is -1, so subtracting a mask counts. NaN fails every comparison, so
        // incomplete rows and the padding count for nothing.
        let zero = S::i64s::splat(simd, 0);
        let mut s = zero;
        let mut below = zero;
        let mut same_x = zero;
        let mut same_y = zero;
        let mut listed = 0;
        let mut rows = S::f64s::from_fn(simd, |lane| (start + lane) as f64);
        for (x, y) in x.zip(y) {
            let run = S::f64s::from_slice(simd, x) - point.x;
            let rise = S::f64s::from_slice(simd, y) - point.y;
            same_x -= run.simd_eq(0.0).to_vector();
            same_y -= rise.simd_eq(0.0).to_vector();

            let slope = rise / run;
            let has_slope = run.abs().simd_gt(0.0);
            // The sign is read from the sign bit, which is right even if the slope underflows to 0.
            let sign = slope.bitcast::<S::i64s>().simd_lt(0).to_vector() | 1;
            s += sign & (has_slope & rise.abs().simd_gt(0.0)).to_vector();
            below -= (has_slope & slope.simd_lt(low)).to_vector();

            let is_inside = slope.simd_ge(low) & slope.simd_le(high);
            slope
                .compress(is_inside)
                .store_slice(&mut listed_slopes[listed..listed + lanes]);
            rows.compress(is_inside)
                .store_slice(&mut listed_rows[listed..listed + lanes]);
            listed += is_inside.to_bitmask().count_ones() as usize;
            rows += lanes as f64;
        }
        Contribution {
            s: s.reduce_sum(),
            slopes_below_histogram: below.reduce_sum(),
            slopes_in_histogram: listed,
            points_with_same_x: same_x.reduce_sum() as usize,
            points_with_same_y: same_y.reduce_sum() as usize,
        }
    }
}
