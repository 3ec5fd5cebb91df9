//! Counts the slopes between pairs of points, and selects them by rank, without listing them all.
//!
//! Every rank-based estimator is built on [`PairSlopes`]. It rests on one fact: if the points are
//! sorted by `y - t * x`, the pairs that have left the order of x are those with a slope below `t`.
//! So a merge sort counts those slopes in O(n log n) time, and a search over `t` finds any rank.
//!
//! Counts are exact. A selected slope is within a few roundings of the true slope of its rank.
//! Neither depends on the number of threads or on the SIMD level.
//!
//! - [`search`] chooses the values of `t`, with the help of a [`sample`] of slopes.
//! - [`sweep`] keeps the points sorted as `t` moves, and keeps the count.
//! - [`exact_sort`] does each sort, on [`keys`] that are made by one of the [`criteria`].
//! - [`listing`] lists or samples the slopes between two values of `t`.
//! - [`per_point`] and [`nearest`] answer questions about each point's own slopes.

mod criteria;
mod exact_sort;
mod keys;
mod listing;
mod nearest;
mod per_point;
mod point;
mod ranks;
mod sample;
mod search;
mod sweep;
mod ties;

use std::ops::Range;

use crate::Result;
use crate::numeric::{Buffer, Fraction, select};
use crate::parallel::{CHUNK, Context};
use nearest::NearestSlopes;
pub use per_point::PointCounts;
pub use point::Point;
pub(crate) use ranks::{centred_ranks, sorted};
use search::RankSearch;
pub use sweep::Count;
use sweep::Sweep;
use ties::pairs_among;
pub(crate) use ties::sum_over_ties;

/// Up to this many pairs, which is about 180 points, all slopes are computed instead of searched.
///
/// Tuned for speed. Computing them all takes quadratic time, but vectorises well and needs no sort.
const MAX_PAIRS_TO_LIST: u64 = 16_000;

/// Two computed slopes may stand for the same true slope if their ratio is this close to 1.
///
/// Derived, with room to spare: each is within three roundings of its true value, a rounding is at
/// most half an epsilon, and the ratio adds one more.
const SAME_SLOPE_TOLERANCE: f64 = 8.0 * f64::EPSILON;

/// The two middle ranks among `total` slopes. They are equal if `total` is odd.
pub(crate) fn middle_ranks(total: i128) -> [i128; 2] {
    [(total - 1).max(0) / 2, total / 2]
}

/// The slopes between all pairs of points that are in the same group and differ in x.
///
/// Each operation takes expected O(n log n) time, and the memory is O(n).
pub struct PairSlopes<'a> {
    context: &'a Context<'a>,
    sweep: Sweep,
    /// Started by the first selection that needs it. Later selections reuse its counts.
    search: Option<RankSearch>,
    expected: Option<f64>,
}

/// The count at a trial slope, and the two orders of the points between which it was taken. In both
/// orders, each group is sorted on its own.
pub struct CountWithOrders<'a> {
    pub count: Count,
    pub by_x: &'a [Point],
    /// Sorted by `y - slope * x`.
    pub by_residual: &'a [Point],
}

impl<'a> PairSlopes<'a> {
    /// All `len` points form one group. They must be finite.
    pub fn new(
        context: &'a Context,
        len: usize,
        point: impl Fn(usize) -> Point + Sync,
    ) -> Result<Self> {
        Self::grouped(context, std::iter::once(0..len).collect(), point)
    }

    /// `groups` must be consecutive ranges of indices, starting from 0.
    pub fn grouped(
        context: &'a Context,
        groups: Vec<Range<usize>>,
        point: impl Fn(usize) -> Point + Sync,
    ) -> Result<Self> {
        let mut points = Buffer::zeroed(groups.last().map_or(0, |group| group.end))?;
        context.fill(&mut points, CHUNK, |range, points| {
            for (out, index) in points.iter_mut().zip(range) {
                *out = point(index);
            }
            Ok(())
        })?;
        Ok(Self {
            context,
            sweep: Sweep::new(context, points, groups)?,
            search: None,
            expected: None,
        })
    }

    /// Makes the first search start at `slope`, if a sample of the slopes shows it to be plausible.
    /// A good guess saves time.
    pub(crate) fn expecting(self, slope: f64) -> Self {
        Self {
            expected: Some(slope),
            ..self
        }
    }

    /// The number of slopes.
    pub fn pairs(&self) -> u64 {
        self.sweep.pairs
    }

    /// The number of pairs of different points: those that have a slope, and the vertical ones.
    pub fn distinct_pairs(&self) -> Result<u64> {
        let groups = self.groups().iter();
        let all_pairs: u64 = groups.map(|group| pairs_among(group.len())).sum();
        Ok(all_pairs - self.sweep.tied_pairs(self.context, |&point| point)?)
    }

    pub fn groups(&self) -> &[Range<usize>] {
        &self.sweep.groups
    }

    /// The points, group by group. Each group is sorted by x and then by y, unless a selection has
    /// since reordered it.
    pub fn points(&self) -> &[Point] {
        &self.sweep.points
    }

    /// The points of each group, sorted by x even after a selection.
    pub fn groups_by_x(&mut self) -> Result<impl Iterator<Item = &[Point]>> {
        self.sweep.rewind(self.context)?;
        let groups = self.groups().iter();
        Ok(groups.map(|group| &self.sweep.points[group.clone()]))
    }

    /// Counts the slopes below and equal to `slope`, exactly.
    pub fn count(&mut self, slope: f64) -> Result<Count> {
        self.sweep.probe(self.context, slope)
    }

    /// Like [`Self::count`], but also returns the sorted points.
    pub fn count_with_orders(&mut self, slope: f64) -> Result<CountWithOrders<'_>> {
        self.sweep.rewind(self.context)?;
        Ok(CountWithOrders {
            count: self.count(slope)?,
            by_x: &self.sweep.points,
            by_residual: &self.sweep.probed,
        })
    }

    /// Like [`Self::count`], but for the slopes of each point on its own.
    pub fn count_per_point(&mut self, slope: f64) -> Result<PointCounts> {
        self.sweep.rewind(self.context)?;
        self.sweep.probe(self.context, slope)?;
        PointCounts::new(self.context, &self.sweep)
    }

    /// Each point's nearest slopes on either side of the one that [`Self::count_per_point`] has just
    /// been called with. There must be only one group.
    pub(crate) fn nearest_per_point(&self) -> Result<Vec<NearestSlopes>> {
        nearest::nearest_slopes(self.context, &self.sweep)
    }

    /// The slopes of the given ranks, which count from 0 and must be below [`Self::pairs`].
    pub fn select<const N: usize>(&mut self, ranks: [u64; N]) -> Result<[f64; N]> {
        let slopes = if self.pairs() <= MAX_PAIRS_TO_LIST {
            self.select_by_listing(ranks)?
        } else {
            self.select_by_search(ranks)?
        };
        // Adding zero turns -0 into 0.
        Ok(slopes.map(|slope| slope + 0.0))
    }

    fn select_by_listing<const N: usize>(&self, ranks: [u64; N]) -> Result<[f64; N]> {
        let ranks = ranks.map(|rank| rank as usize);
        let mut ascending = ranks;
        ascending.sort_unstable();
        let mut buffer = listing::list_all(self.context, &self.sweep)?;
        let (slopes, scratch) = buffer.split_at_mut(self.pairs() as usize);
        let mut selected = [0.0; N];
        select(self.context, slopes, scratch, &ascending, &mut selected);
        Ok(ranks.map(|rank| selected[ascending.partition_point(|&other| other < rank)]))
    }

    fn select_by_search<const N: usize>(&mut self, ranks: [u64; N]) -> Result<[f64; N]> {
        let context = self.context;
        let search = match &mut self.search {
            Some(search) => search,
            unstarted => unstarted.insert(RankSearch::new(context, &self.sweep, self.expected)?),
        };
        let mut selected = [0.0; N];
        search.select(context, &mut self.sweep, &ranks, &mut selected)?;
        Ok(selected)
    }

    /// Like [`Self::select`], but a rank beyond either end gives the infinity on that side.
    pub fn select_or_infinite<const N: usize>(&mut self, ranks: [i128; N]) -> Result<[f64; N]> {
        let pairs = i128::from(self.pairs());
        let is_valid = |rank: i128| (0..pairs).contains(&rank);
        let infinity_at = |rank: i128| f64::INFINITY.copysign(rank as f64);
        let Some(stand_in) = ranks.into_iter().find(|&rank| is_valid(rank)) else {
            return Ok(ranks.map(infinity_at));
        };
        // A valid rank stands in for the others, since selecting it twice costs nothing more.
        let valid_ranks = ranks.map(|rank| if is_valid(rank) { rank } else { stand_in });
        let mut slopes = self.select(valid_ranks.map(|rank| rank as u64))?;
        for (slope, rank) in slopes.iter_mut().zip(ranks) {
            if !is_valid(rank) {
                *slope = infinity_at(rank);
            }
        }
        Ok(slopes)
    }

    /// The median slope, or NaN if there are no slopes.
    pub fn median(&mut self) -> Result<f64> {
        if self.pairs() == 0 {
            return Ok(f64::NAN);
        }
        let ranks = middle_ranks(self.pairs().into());
        let [lower, upper] = self.select(ranks.map(|rank| rank as u64))?;
        self.mean_of_neighbours(lower, upper)
    }

    /// The mean of two slopes that have consecutive ranks.
    ///
    /// If their signs differ, cancellation would magnify their rounding errors. But they are then
    /// the two slopes nearest to zero, so each joins two points that are neighbours in the order of
    /// y. Those points are looked up, and the mean is taken in exact arithmetic.
    pub fn mean_of_neighbours(&mut self, lower: f64, upper: f64) -> Result<f64> {
        if !(lower < 0.0 && 0.0 < upper) {
            return Ok(lower.midpoint(upper));
        }
        self.sweep.probe(self.context, 0.0)?;
        let exact_lower = self.exact_slopes_near(lower).max_by(Fraction::compare);
        let exact_upper = self.exact_slopes_near(upper).min_by(Fraction::compare);
        Ok(match exact_lower.zip(exact_upper) {
            Some((lower, upper)) => lower.midpoint(&upper).round(),
            None => lower.midpoint(upper),
        })
    }

    /// The exact slopes that could have been computed as `rounded`, among those between neighbours
    /// in the order of the last probe.
    fn exact_slopes_near(&self, rounded: f64) -> impl Iterator<Item = Fraction> {
        let is_near = move |pair: &&[Point]| {
            let ratio = pair[0].slope_to(pair[1]) / rounded;
            pair[0].x != pair[1].x && (ratio - 1.0).abs() <= SAME_SLOPE_TOLERANCE
        };
        self.groups()
            .iter()
            .flat_map(|group| self.sweep.probed[group.clone()].windows(2))
            .filter(is_near)
            .map(|pair| pair[0].exact_slope_to(pair[1]))
    }
}
