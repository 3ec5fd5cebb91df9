//! Finds the points that have the middle median slopes, without computing most of the medians.
//!
//! This is a quickselect over the points. One count per point at a pivot slope takes O(n log n) time
//! in all, and tells on which side of the pivot each point's median lies (Matoušek, Mount and
//! Netanyahu 1998, "Efficient randomized algorithms for the repeated median line estimator"). The
//! side that holds the middle ranks is kept. Once few candidates remain, their medians are computed.

use std::cmp::Ordering;

use super::candidate::{CandidatePoint, compute_medians};
use crate::Result;
use crate::numeric::{Buffer, Random, order_statistics, try_collect};
use crate::parallel::{CHUNK, Context};
use crate::slopes::{PairSlopes, Point, PointCounts};

/// The search ends when at most this many candidates remain. Chosen because one more count per
/// point costs about as much as computing this many medians.
const MAX_DIRECT_MEDIANS: usize = 16;

/// With fewer points than this, every median is computed and there is no search.
///
/// Chosen as a trade-off: that takes quadratic time, but a search needs several sorts.
const MIN_POINTS_TO_SEARCH: usize = 80;

/// The number of medians from which a pivot is sampled. Chosen to cost half as much as the count
/// that the pivot is for.
const PIVOT_SAMPLE_LEN: usize = MAX_DIRECT_MEDIANS / 2;

/// A sampled pivot is aimed this share of the candidates away from the wanted ranks, towards the
/// larger side. Chosen at about the standard error of a quantile of so small a sample.
const SAMPLED_PIVOT_MARGIN: f64 = 0.15;

/// An interpolated pivot is aimed this share of the candidates away from the wanted ranks, plus the
/// root of their number. Chosen as a trade-off: a wider margin keeps more candidates, and a narrower
/// one more often lands on the wrong side of the ranks.
const INTERPOLATED_PIVOT_MARGIN: f64 = 1.0 / 64.0;

/// If a step keeps more than this share of the candidates, the next pivot is sampled.
///
/// Chosen as a trade-off: a sampled pivot costs more, but no pattern in the slopes can mislead it.
const MAX_SHARE_KEPT: f64 = 0.75;

/// If the counts leave more candidates undecided than this, all their medians come from one pass
/// over convex hulls. Chosen to balance the cost of that pass against computing each median alone.
const MAX_UNDECIDED_TO_COMPUTE: usize = 2 * MAX_DIRECT_MEDIANS;

/// The two points whose median slopes are the middle ones. `None` if all x are equal.
pub(super) fn middle_points(
    context: &Context,
    len: usize,
    point: impl Fn(usize) -> Point + Sync,
) -> Result<Option<[Point; 2]>> {
    let mut slopes = PairSlopes::new(context, len, point)?;
    if slopes.pairs() == 0 {
        return Ok(None);
    }
    let search = MedianSearch {
        candidates: CandidatePoint::for_all(context, slopes.points())?,
        ranks: [(len - 1) / 2, len / 2],
        low: f64::NEG_INFINITY,
        high: f64::INFINITY,
    };
    let indices = search.run(context, &mut slopes)?;
    Ok(Some(indices.map(|index| slopes.points()[index as usize])))
}

struct MedianSearch {
    candidates: Buffer<CandidatePoint>,
    /// The wanted ranks among the medians of the candidates. They are equal or consecutive.
    ranks: [usize; 2],
    /// The median of every candidate lies between these bounds.
    low: f64,
    high: f64,
}

/// The candidates, divided by how their medians compare with a pivot.
struct CandidatePartition {
    below: Buffer<CandidatePoint>,
    equal: Buffer<CandidatePoint>,
    above: Buffer<CandidatePoint>,
}

impl MedianSearch {
    /// Returns the indices of the points whose medians have the wanted ranks.
    fn run(mut self, context: &Context, slopes: &mut PairSlopes) -> Result<[u32; 2]> {
        let mut random = Random::new(0, self.candidates.len() as u64);
        let mut has_stalled = false;
        loop {
            let points = slopes.points();
            let len = self.candidates.len();
            if len <= MAX_DIRECT_MEDIANS
                || points.len() < MIN_POINTS_TO_SEARCH
                || self.candidates.iter().all(CandidatePoint::has_median)
            {
                return self.select_directly(context, points);
            }
            if self.low.next_up() >= self.high {
                // All remaining medians are equal to the last bit, so any candidate will do.
                let any = self.sampled_pivot(context, points, &mut random)?;
                return Ok([any.index; 2]);
            }

            let pivot = if (self.high - self.low).is_finite() && !has_stalled {
                self.interpolated_pivot(context)?
            } else {
                self.sampled_pivot(context, points, &mut random)?.median
            };
            let pivot = pivot.max(self.low.next_up()).min(self.high.next_down());
            let parts = partition(context, slopes, std::mem::take(&mut self.candidates), pivot)?;

            let [first, second] = self.ranks;
            let first_above = parts.below.len() + parts.equal.len();
            if second < parts.below.len() {
                self.candidates = parts.below;
                self.high = pivot;
            } else if first >= first_above {
                self.candidates = parts.above;
                self.ranks = [first - first_above, second - first_above];
                self.low = pivot;
            } else {
                return self.finish_around_pivot(context, slopes, parts, pivot);
            }
            let kept_too_many = self.candidates.len() as f64 > MAX_SHARE_KEPT * len as f64;
            has_stalled = kept_too_many && !has_stalled;
        }
    }

    fn select_directly(mut self, context: &Context, points: &[Point]) -> Result<[u32; 2]> {
        compute_medians(context, points, &mut self.candidates)?;
        Ok(self.ranks.map(|rank| {
            let (_, candidate, _) = self.candidates.select_nth_unstable_by(rank, by_median);
            candidate.index
        }))
    }

    /// Ends the search when the wanted ranks are at the pivot, or on opposite sides of it. A rank
    /// that is not at the pivot gets a search of its own.
    fn finish_around_pivot(
        &self,
        context: &Context,
        slopes: &mut PairSlopes,
        parts: CandidatePartition,
        pivot: f64,
    ) -> Result<[u32; 2]> {
        let [first, second] = self.ranks;
        let first_above = parts.below.len() + parts.equal.len();
        let first_index = if first < parts.below.len() {
            let search = Self {
                candidates: parts.below,
                ranks: [first; 2],
                low: self.low,
                high: pivot,
            };
            search.run(context, slopes)?[0]
        } else {
            parts.equal[0].index
        };
        let second_index = if second >= first_above {
            let search = Self {
                candidates: parts.above,
                ranks: [second - first_above; 2],
                low: pivot,
                high: self.high,
            };
            search.run(context, slopes)?[0]
        } else {
            parts.equal[0].index
        };
        Ok([first_index, second_index])
    }

    /// A pivot from the interpolated medians of all candidates. It is aimed a little away from the
    /// wanted ranks, so that the larger side is probably the one to be discarded.
    fn interpolated_pivot(&self, context: &Context) -> Result<f64> {
        let len = self.candidates.len();
        let rank = self.ranks[0];
        let margin = (len as f64).sqrt() + INTERPOLATED_PIVOT_MARGIN * len as f64;
        let offset = if 2 * rank < len { margin } else { -margin };
        let pivot_rank = ((rank as f64 + offset) as usize).min(len - 1);
        let estimate = |candidate: &CandidatePoint| candidate.estimate_median(self.low, self.high);
        let [pivot] = order_statistics(context, &self.candidates, estimate, [pivot_rank])?;
        Ok(pivot)
    }

    /// A pivot that is aimed in the same way, but from the true medians of a few candidates.
    fn sampled_pivot(
        &self,
        context: &Context,
        points: &[Point],
        random: &mut Random,
    ) -> Result<CandidatePoint> {
        let len = self.candidates.len();
        let indices = random.spread(PIVOT_SAMPLE_LEN, len);
        let mut sample = try_collect(indices.map(|index| self.candidates[index]))?;
        compute_medians(context, points, &mut sample)?;
        sample.sort_unstable_by(by_median);
        let share = self.ranks[0] as f64 / len as f64;
        let pivot_share = if share < 0.5 {
            share + SAMPLED_PIVOT_MARGIN
        } else {
            share - SAMPLED_PIVOT_MARGIN
        };
        Ok(sample[(pivot_share * sample.len() as f64) as usize])
    }
}

fn by_median(a: &CandidatePoint, b: &CandidatePoint) -> Ordering {
    a.median.total_cmp(&b.median)
}

fn partition(
    context: &Context,
    slopes: &mut PairSlopes,
    mut candidates: Buffer<CandidatePoint>,
    pivot: f64,
) -> Result<CandidatePartition> {
    let counts = slopes.count_per_point(pivot)?;
    compute_undecided_medians(context, slopes, &mut candidates, pivot, &counts)?;

    let slot_of = |side: Ordering| (side as i8 + 1) as usize;
    let pieces = context.map(candidates.chunks(CHUNK), |candidates| {
        // Indexing by the side avoids an unpredictable branch.
        let mut sides = [Vec::new(), Vec::new(), Vec::new()];
        for mut candidate in candidates.iter().copied() {
            let side = candidate.compare_median(pivot, &counts);
            let side = side.unwrap_or(Ordering::Equal);
            candidate.record_bound(&counts, side.is_lt());
            let part = &mut sides[slot_of(side)];
            part.try_reserve(1)?;
            part.push(candidate);
        }
        Ok(sides)
    })?;
    // Freeing these before the parts are joined lowers the peak memory.
    drop(candidates);

    let join = |side: Ordering| {
        let parts = try_collect(pieces.iter().map(|sides| &sides[slot_of(side)]))?;
        Buffer::concat(context, &parts)
    };
    Ok(CandidatePartition {
        below: join(Ordering::Less)?,
        equal: join(Ordering::Equal)?,
        above: join(Ordering::Greater)?,
    })
}

/// Computes the medians of the candidates that have the pivot between their two middle slopes, since
/// the counts cannot tell on which side those medians lie.
fn compute_undecided_medians(
    context: &Context,
    slopes: &PairSlopes,
    candidates: &mut [CandidatePoint],
    pivot: f64,
    counts: &PointCounts,
) -> Result<()> {
    let pieces = context.map_ranges(candidates.len(), CHUNK, |range| {
        let is_undecided = |&slot: &usize| candidates[slot].compare_median(pivot, counts).is_none();
        let mut undecided = try_collect(range.filter(is_undecided))?;
        undecided.shrink_to_fit();
        Ok(undecided)
    })?;
    let undecided = pieces.iter().flatten().copied();

    if undecided.clone().count() > MAX_UNDECIDED_TO_COMPUTE {
        // The two middle slopes of such a point are its nearest ones on either side of the pivot.
        let nearest = slopes.nearest_per_point()?;
        for slot in undecided {
            let candidate = &mut candidates[slot];
            let nearest = nearest[candidate.index as usize];
            candidate.set_median(nearest.below, nearest.above);
        }
    } else {
        let mut copies: Vec<_> = undecided.clone().map(|slot| candidates[slot]).collect();
        compute_medians(context, slopes.points(), &mut copies)?;
        for (slot, computed) in undecided.zip(copies) {
            candidates[slot] = computed;
        }
    }
    Ok(())
}
