//! The pair slopes of a set of points: counting them, and selecting them by rank.
//!
//! Every rank-based estimator stands on [`PairSlopes`].

mod criteria;
mod exact_sort;
mod keys;
mod listing;
mod nearest;
mod per_point;
mod point;
mod sample;
mod search;
mod sweep;
mod ties;

use std::ops::Range;

use crate::Result;
use crate::numeric::{Buffer, Fraction, select, try_collect, zeroed_vec};
use crate::parallel::{CHUNK, Context};
pub use per_point::PointCounts;
pub use point::Point;
use search::RankSearch;
pub use sweep::Count;
use sweep::Sweep;
pub(crate) use ties::sum_over_ties;

/// Up to this many pairs, dividing them all with SIMD is faster than a search.
const LIST_ALL_UP_TO: u64 = 16_000;

/// The two middle ranks among so many slopes.
pub(crate) fn middle_ranks(total: i128) -> [i128; 2] {
    [(total - 1).max(0) / 2, total / 2]
}

/// Finite values in ascending order, each with its index. Equal values keep their order.
///
/// This is the engine's own first step: parallel, and open to cancellation.
pub(crate) fn sorted(
    context: &Context,
    len: usize,
    value: impl Fn(usize) -> f64 + Sync,
) -> Result<Vec<(f64, usize)>> {
    let by_value = PairSlopes::new(context, len, |at| Point {
        x: value(at),
        y: at as f64,
    })?;
    try_collect(
        by_value
            .points()
            .iter()
            .map(|point| (point.x, point.y as usize)),
    )
}

/// Mid-ranks, less their mean.
pub(crate) fn centred_ranks(
    context: &Context,
    len: usize,
    value: impl Fn(usize) -> f64 + Sync,
) -> Result<Vec<f64>> {
    let (mut ranks, mut below) = (zeroed_vec(len)?, 0);
    for ties in sorted(context, len, value)?.chunk_by(|a, b| a.0 == b.0) {
        let rank = ((2 * below + ties.len()) as f64 - len as f64) / 2.0;
        ties.iter().for_each(|&(_, at)| ranks[at] = rank);
        below += ties.len();
    }
    Ok(ranks)
}

/// The slopes between all pairs of points that are in one group and differ in x.
///
/// Each operation takes expected O(n log n) time, and the whole O(n) memory.
pub struct PairSlopes<'a> {
    context: &'a Context<'a>,
    sweep: Sweep,
    search: Option<RankSearch>,
    expected: Option<f64>,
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

    /// `groups` must cover the points from 0 on, in order.
    pub fn grouped(
        context: &'a Context,
        groups: Vec<Range<usize>>,
        point: impl Fn(usize) -> Point + Sync,
    ) -> Result<Self> {
        let mut points = Buffer::zeroed(groups.last().map_or(0, |group| group.end))?;
        context.fill(&mut points, CHUNK, |place, points| {
            points
                .iter_mut()
                .zip(place)
                .for_each(|(out, at)| *out = point(at));
            Ok(())
        })?;
        Ok(Self {
            context,
            sweep: Sweep::new(context, points, groups)?,
            search: None,
            expected: None,
        })
    }

    /// Has the first search start at this slope, if a sample finds it plausible. No result changes.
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

    /// The number of pairs that are two different points: those with a slope, and vertical ones.
    pub fn distinct_pairs(&self) -> Result<u64> {
        let all: u64 = self
            .groups()
            .iter()
            .map(|group| ties::pairs_among(group.len()))
            .sum();
        Ok(all - self.sweep.tied_pairs(self.context, |&point| point)?)
    }

    pub fn groups(&self) -> &[Range<usize>] {
        &self.sweep.groups
    }

    /// The points of each group, sorted by x and then y, except after [`Self::select`].
    pub fn points(&self) -> &[Point] {
        &self.sweep.points
    }

    /// The points of each group, sorted by x whatever was selected before.
    pub fn groups_by_x(&mut self) -> Result<impl Iterator<Item = &[Point]>> {
        self.sweep.rewind(self.context)?;
        Ok(self
            .groups()
            .iter()
            .map(|group| &self.sweep.points[group.clone()]))
    }

    /// Counts the slopes below and equal to `slope`, exactly.
    pub fn count(&mut self, slope: f64) -> Result<Count> {
        self.sweep.probe(self.context, slope)
    }

    /// [`Self::count`], and each group's points in the order of x and in that of `y - slope * x`.
    pub fn count_with_orders(&mut self, slope: f64) -> Result<(Count, &[Point], &[Point])> {
        self.sweep.rewind(self.context)?;
        Ok((self.count(slope)?, &self.sweep.points, &self.sweep.probed))
    }

    /// [`Self::count`] for the slopes of each point.
    pub fn count_per_point(&mut self, slope: f64) -> Result<PointCounts> {
        self.sweep.rewind(self.context)?;
        self.sweep.probe(self.context, slope)?;
        PointCounts::new(self.context, &self.sweep)
    }

    /// Each point's nearest slopes below and above the one last counted per point. One group only.
    pub(crate) fn nearest_per_point(&self) -> Result<Vec<nearest::NearestSlopes>> {
        nearest::nearest_slopes(self.context, &self.sweep)
    }

    /// The slopes of the given ranks, which count from 0 and must be below [`Self::pairs`].
    pub fn select<const N: usize>(&mut self, ranks: [u64; N]) -> Result<[f64; N]> {
        let (context, sweep) = (self.context, &mut self.sweep);
        let mut slopes = [0.0; N];
        if sweep.pairs <= LIST_ALL_UP_TO {
            let mut ascending = ranks.map(|rank| rank as usize);
            ascending.sort_unstable();
            let mut listed = listing::list_all(context, sweep)?;
            let (listed, scratch) = listed.split_at_mut(sweep.pairs as usize);
            select(context, listed, scratch, &ascending, &mut slopes);
            slopes =
                ranks.map(|rank| slopes[ascending.partition_point(|&other| (other as u64) < rank)]);
        } else {
            let search = match &mut self.search {
                Some(search) => search,
                unstarted => unstarted.insert(RankSearch::new(context, sweep, self.expected)?),
            };
            search.select(context, sweep, &ranks, &mut slopes)?;
        }
        // Adding zero turns -0 into 0.
        Ok(slopes.map(|slope| slope + 0.0))
    }

    /// Like [`Self::select`], but a rank beyond either end is an infinite slope.
    pub fn select_or_infinite<const N: usize>(&mut self, ranks: [i128; N]) -> Result<[f64; N]> {
        let pairs = i128::from(self.pairs());
        let inside = |rank: i128| (0..pairs).contains(&rank);
        let Some(&spare) = ranks.iter().find(|&&rank| inside(rank)) else {
            return Ok(ranks.map(|rank| f64::INFINITY.copysign(rank as f64)));
        };
        let found =
            self.select(ranks.map(|rank| if inside(rank) { rank } else { spare } as u64))?;
        Ok(std::array::from_fn(|at| {
            if inside(ranks[at]) {
                found[at]
            } else {
                f64::INFINITY.copysign(ranks[at] as f64)
            }
        }))
    }

    /// The median slope, or NaN if there is none.
    pub fn median(&mut self) -> Result<f64> {
        if self.pairs() == 0 {
            return Ok(f64::NAN);
        }
        let middle = self.select(middle_ranks(self.pairs().into()).map(|rank| rank as u64))?;
        self.mean_of_neighbours(middle)
    }

    /// The mean of two slopes of neighbouring ranks.
    ///
    /// If their signs differ, cancellation would magnify their rounding errors. But then both join
    /// points that are neighbours in y, where they are found again and added as fractions.
    pub fn mean_of_neighbours(&mut self, [lower, upper]: [f64; 2]) -> Result<f64> {
        if !(lower < 0.0 && 0.0 < upper) {
            return Ok(lower.midpoint(upper));
        }
        self.sweep.probe(self.context, 0.0)?;
        let exact_near = |rounded: f64| {
            let by_y = self
                .groups()
                .iter()
                .map(|group| &self.sweep.probed[group.clone()]);
            let near = move |pair: &&[Point]| {
                let ratio = pair[0].slope_to(pair[1]) / rounded;
                pair[0].x != pair[1].x && (ratio - 1.0).abs() <= 8.0 * f64::EPSILON
            };
            by_y.flat_map(|points| points.windows(2))
                .filter(near)
                .map(|pair| pair[0].exact_slope_to(pair[1]))
        };
        let exact = exact_near(lower)
            .max_by(Fraction::compare)
            .zip(exact_near(upper).min_by(Fraction::compare));
        Ok(exact.map_or(lower.midpoint(upper), |(lower, upper)| {
            lower.midpoint(&upper).round()
        }))
    }
}
