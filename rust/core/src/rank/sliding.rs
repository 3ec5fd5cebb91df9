//! Kendall's S and the middle pair slopes of a window that slides along a series.
//!
//! A step changes only the pairs of the points that come and go. Slopes are counted into the bins of
//! a band around the wanted ranks, so that a rank needs a look into one bin only. When the ranks drift
//! out of the band, it is laid anew.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::band::Band;
use super::kendall::{Kendall, Tuples};
use crate::Result;
use crate::numeric::lanes::OVERRUN;
use crate::numeric::select;
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point};

/// The band reaches this many times `len^1.5` ranks beyond the wanted ones. A step moves a rank by
/// about `len / 3`, so by chance alone the band lasts for about a window's length.
const MARGIN: f64 = 0.5;

/// A bin with more slopes for each point than this holds ties, which a search handles faster.
const CROWDED: usize = 8;

pub(crate) struct SlidingSlopes<'a> {
    context: &'a Context<'a>,
    /// The rows from `first` on, with NaN for those that are incomplete, and then some more NaN.
    x: Vec<f64>,
    y: Vec<f64>,
    first: usize,
    /// The window's rows, less `first`.
    window: Range<usize>,
    totals: Totals,
    band: Band,
    /// Room for a point's slopes within the band, and their partners.
    found: Vec<f64>,
}

/// Sums over the window's points, or over its pairs.
#[derive(Default)]
struct Totals {
    points: usize,
    s: i64,
    below_band: i64,
    ties: [Tuples; 2],
}

/// How one point stands to the others.
struct Meeting {
    s: i64,
    below_band: i64,
    /// Those that share its x, and its y.
    alike: [usize; 2],
    in_band: usize,
}

impl<'a> SlidingSlopes<'a> {
    /// Starts with the `rows` at `place`, whose `slopes` these are, and a band around two ranks.
    /// `None` if their slopes there are all alike or out of range.
    pub fn new(
        context: &'a Context,
        rows: &[Point],
        place: usize,
        slopes: &mut PairSlopes,
        [low, high]: [i128; 2],
    ) -> Result<Option<Self>> {
        let margin = (MARGIN * (slopes.points().len() as f64).powf(1.5)) as i128;
        let ranks =
            [low - margin, high + margin].map(|rank| rank.clamp(0, i128::from(slopes.pairs()) - 1));
        let limits = slopes.select_or_infinite(ranks)?;
        let Some(band) = Band::new(limits, (ranks[1] - ranks[0]) as usize)? else {
            return Ok(None);
        };
        let padding = || vec![f64::NAN; OVERRUN];
        let (window, totals, found) = (0..0, Totals::default(), Vec::new());
        let mut sliding = Self {
            context,
            x: padding(),
            y: padding(),
            first: place,
            window,
            totals,
            band,
            found,
        };
        Ok(sliding.slide(rows, place)?.then_some(sliding))
    }

    /// Moves on to the `rows` at `place`. Returns false, and is then of no more use, if they do not
    /// continue the window, if the band is full, or if differences may overflow.
    pub fn slide(&mut self, rows: &[Point], place: usize) -> Result<bool> {
        let start = place.wrapping_sub(self.first);
        if !(self.window.start..=self.window.end).contains(&start)
            || start + rows.len() < self.window.end
        {
            return Ok(false);
        }
        self.found.try_reserve(2 * (rows.len() + OVERRUN))?;
        self.found
            .resize(self.found.len().max(2 * (rows.len() + OVERRUN)), 0.0);
        while self.window.start < start {
            self.window.start += 1;
            self.count_out(Point {
                x: self.x[self.window.start - 1],
                y: self.y[self.window.start - 1],
            });
        }
        for &point in &rows[self.window.end - start..] {
            if self.band.is_full() || point.x.abs().max(point.y.abs()) > f64::MAX / 2.0 {
                return Ok(false);
            }
            if self.window.end % 1024 == 1023 {
                self.context.check()?;
            }
            self.count_in(point)?;
            for (values, value) in [(&mut self.x, point.x), (&mut self.y, point.y)] {
                values[self.window.end] = if point.is_complete() { value } else { f64::NAN };
                values.try_reserve(1)?;
                values.push(f64::NAN);
            }
            self.window.end += 1;
        }
        Ok(true)
    }

    pub fn kendall(&self) -> Kendall {
        Kendall::of_group(self.totals.s as f64, self.totals.points, self.totals.ties)
    }

    /// `None` if a rank lies outside the band, or among many ties.
    pub fn select<const N: usize>(&mut self, ranks: [i128; N]) -> Result<Option<[f64; N]>> {
        let mut slopes = [0.0; N];
        for (slope, rank) in slopes.iter_mut().zip(ranks) {
            let found = usize::try_from(rank - i128::from(self.totals.below_band))
                .ok()
                .and_then(|rank| self.band.locate(rank));
            let Some((bin, rank)) =
                found.filter(|&(bin, _)| self.band.count(bin) <= CROWDED * self.totals.points)
            else {
                return Ok(None);
            };
            let mut room = [0.0];
            let (members, scratch) = self.band.members(bin, self.window.start)?;
            select(self.context, members, scratch, &[rank], &mut room);
            // Adding zero turns -0 into 0.
            *slope = room[0] + 0.0;
        }
        Ok(Some(slopes))
    }

    fn count_in(&mut self, point: Point) -> Result<()> {
        let Some(meeting) = self.meet(point) else {
            return Ok(());
        };
        let totals = &mut self.totals;
        totals.points += 1;
        totals.s += meeting.s;
        totals.below_band += meeting.below_band;
        totals.ties = [0, 1].map(|at| totals.ties[at] + Tuples::made_by_joining(meeting.alike[at]));
        let (slopes, partners) = self.found.split_at(self.found.len() / 2);
        self.band.insert(&slopes[..meeting.in_band], partners)
    }

    fn count_out(&mut self, point: Point) {
        let Some(meeting) = self.meet(point) else {
            return;
        };
        let totals = &mut self.totals;
        totals.points -= 1;
        totals.s -= meeting.s;
        totals.below_band -= meeting.below_band;
        totals.ties = [0, 1].map(|at| totals.ties[at] - Tuples::made_by_joining(meeting.alike[at]));
        self.band.remove(&self.found[..meeting.in_band]);
    }

    /// Compares a complete point with the window, and leaves its slopes within the band in `found`.
    fn meet(&mut self, point: Point) -> Option<Meeting> {
        let (start, limits) = (self.window.start, self.band.limits);
        let (x, y, found) = (&self.x[start..], &self.y[start..], &mut self.found);
        point.is_complete().then(|| dispatch!(self.context.level(), simd => meet(simd, point, [x, y], start, limits, found)))
    }
}

#[simd]
fn meet<S: Simd>(
    simd: S,
    point: Point,
    [x, y]: [&[f64]; 2],
    start: usize,
    [low, high]: [f64; 2],
    found: &mut [f64],
) -> Meeting {
    let (lanes, zero) = (S::f64s::LEN, S::i64s::splat(simd, 0));
    let (slopes, partners) = found.split_at_mut(found.len() / 2);
    let mut rows = S::f64s::from_fn(simd, |lane| (start + lane) as f64);
    let (mut s, mut below, mut alike, mut in_band) = (zero, zero, [zero; 2], 0);
    let len = (x.len() - OVERRUN).next_multiple_of(lanes);
    for (x, y) in x[..len].chunks_exact(lanes).zip(y.chunks_exact(lanes)) {
        let (run, rise) = (
            S::f64s::from_slice(simd, x) - point.x,
            S::f64s::from_slice(simd, y) - point.y,
        );
        alike[0] -= run.simd_eq(0.0).to_vector();
        alike[1] -= rise.simd_eq(0.0).to_vector();
        let (slope, has_slope) = (rise / run, run.abs().simd_gt(0.0));
        // A slope that underflows keeps its sign.
        let sign = slope.bitcast::<S::i64s>().simd_lt(0).to_vector() | 1;
        s += sign & (has_slope & rise.abs().simd_gt(0.0)).to_vector();
        below -= (has_slope & slope.simd_lt(low)).to_vector();
        let is_inside = slope.simd_ge(low) & slope.simd_le(high);
        slope
            .compress(is_inside)
            .store_slice(&mut slopes[in_band..in_band + lanes]);
        rows.compress(is_inside)
            .store_slice(&mut partners[in_band..in_band + lanes]);
        in_band += is_inside.to_bitmask().count_ones() as usize;
        rows += lanes as f64;
    }
    let alike = alike.map(|alike| alike.reduce_sum() as usize);
    Meeting {
        s: s.reduce_sum(),
        below_band: below.reduce_sum(),
        alike,
        in_band,
    }
}
