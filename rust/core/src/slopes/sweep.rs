//! The points in the order of `y - t * x`, as `t` moves.
//!
//! At `t = -inf` that is the order of x. A pair changes places when `t` passes its slope, so the
//! inversions between two orders are exactly the slopes between them. A move starts from the
//! present order, and costs less the less it disturbs.

use std::ops::Range;

use super::criteria::{ByCoordinates, ByResidual, Criterion};
use super::exact_sort::{KeyLayout, PairCounts, exact_sort, pairs_among};
use super::point::{Extent, Point};
use crate::error::check_row_count;
use crate::numeric::Buffer;
use crate::parallel::{CHUNK, Context, vectorized};
use crate::{Error, Result};

/// Where a value stands among the pair slopes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    pub slope: f64,
    pub below: u64,
    pub equal: u64,
}

impl Count {
    /// The number of slopes at or below this one.
    pub fn at_or_below(self) -> u64 {
        self.below + self.equal
    }
}

pub(super) struct Sweep {
    /// The present order, group by group.
    pub points: Buffer<Point>,
    /// The order found by the last [`Self::probe`].
    pub probed: Buffer<Point>,
    /// For each point of the last order found, where it stood in the order before.
    pub keys: Buffer<i64>,
    pub groups: Vec<Range<usize>>,
    pub extent: Extent,
    /// Pairs within a group whose x differ.
    pub pairs: u64,

    /// Whether a typical point shares its x with others.
    pub has_tied_x: bool,
    /// The `t` of the present order.
    pub current: Count,
    /// Pairs that stand reversed now. A move stops short of the pairs that tie at its end.
    pub swapped: u64,
}

impl Sweep {
    pub fn new(
        context: &Context,
        points: Buffer<Point>,
        groups: Vec<Range<usize>>,
    ) -> Result<Self> {
        check_row_count(points.len())?;
        let extents = context.map(points.chunks(CHUNK), |points| {
            Ok(vectorized!(context, Extent::of(points)))
        })?;
        let extent = extents.into_iter().fold(Extent::EMPTY, Extent::union);
        if extent.largest_x.is_infinite() || extent.largest_y.is_infinite() {
            return Err(Error::Invalid("the points must be finite".into()));
        }
        let mut sweep = Self {
            pairs: groups.iter().map(|group| pairs_among(group.len())).sum(),
            points,
            probed: Buffer::default(),
            keys: Buffer::default(),
            groups,
            extent,
            has_tied_x: false,
            current: Count {
                slope: f64::NEG_INFINITY,
                below: 0,
                equal: 0,
            },
            swapped: 0,
        };
        if !sweep.x_rises(context)? {
            sweep.sort_by(context, ByCoordinates::new)?;
            std::mem::swap(&mut sweep.points, &mut sweep.probed);
            let vertical = sweep.pairs_alike(context, |point| point.x)?;
            sweep.pairs -= vertical;
            sweep.has_tied_x = vertical > sweep.points.len() as u64;
        }
        Ok(sweep)
    }

    pub fn layout(&self) -> KeyLayout {
        KeyLayout::new(self.points.len())
    }

    /// Finds the order at `slope`, and stays where it is.
    pub fn probe(&mut self, context: &Context, slope: f64) -> Result<Count> {
        self.look_and_count_passed(context, slope)
            .map(|(count, _)| count)
    }

    /// Moves to `slope`, and returns the ranks of the slopes that it passed on the way.
    pub fn move_to(&mut self, context: &Context, slope: f64) -> Result<Range<u64>> {
        let before = self.swapped;
        (self.current, self.swapped) = self.look_and_count_passed(context, slope)?;
        std::mem::swap(&mut self.points, &mut self.probed);
        Ok(before.min(self.swapped)..before.max(self.swapped))
    }

    /// Returns to the order of x.
    pub fn rewind(&mut self, context: &Context) -> Result<()> {
        if self.current.slope > f64::NEG_INFINITY {
            self.move_to(context, f64::NEG_INFINITY)?;
        }
        Ok(())
    }

    fn look_and_count_passed(&mut self, context: &Context, slope: f64) -> Result<(Count, u64)> {
        let extent = self.extent;
        let PairCounts { inversions, ties } =
            self.sort_by(context, |points| ByResidual::new(slope, points, extent))?;
        let equal = if slope.is_finite() { ties } else { 0 };
        let (below, passed) = if slope > self.current.slope {
            (self.swapped + inversions, self.swapped + inversions)
        } else if slope < self.current.slope {
            (self.swapped - inversions - equal, self.swapped - inversions)
        } else {
            (self.current.below, self.swapped)
        };
        Ok((
            Count {
                slope,
                below,
                equal,
            },
            passed,
        ))
    }

    /// Sorts each group into `probed`.
    fn sort_by<M: Criterion>(
        &mut self,
        context: &Context,
        measure: impl Fn(&[Point]) -> M,
    ) -> Result<PairCounts> {
        let layout = self.layout();
        let points = &*self.points;
        if self.keys.len() != points.len() {
            self.probed = Buffer::zeroed(points.len())?;
            self.keys = Buffer::zeroed(points.len())?;
        }
        let mut tally = PairCounts::default();
        for group in &self.groups {
            if points.len() > CHUNK {
                context.check()?;
            }
            let (measure, keys) = (
                measure(&points[group.clone()]),
                &mut self.keys[group.clone()],
            );
            let scratch = bytemuck::cast_slice_mut(&mut self.probed[group.clone()]);
            tally = tally + exact_sort(context, &measure, points, group.clone(), keys, scratch)?;
        }
        let keys = &*self.keys;
        context.fill(&mut self.probed, CHUNK, |place, probed| {
            for (probed, &key) in probed.iter_mut().zip(&keys[place]) {
                *probed = points[layout.position(key)];
            }
            Ok(())
        })?;
        Ok(tally)
    }

    /// Whether x rises strictly in every group, as it does in most time series.
    fn x_rises(&self, context: &Context) -> Result<bool> {
        for points in self.groups.iter().map(|group| &self.points[group.clone()]) {
            let pieces = context.map_ranges(points.len().saturating_sub(1), CHUNK, |place| {
                Ok(points[place.start..=place.end].is_sorted_by(|a, b| a.x < b.x))
            })?;
            if pieces.contains(&false) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The pairs within a group that share a value. Those points must stand together.
    pub fn pairs_alike<V: PartialEq>(
        &self,
        context: &Context,
        value: impl Fn(&Point) -> V + Sync,
    ) -> Result<u64> {
        let mut pairs = 0;
        for group in &self.groups {
            let points = &self.points[group.clone()];
            pairs += sum_over_ties(context, points, &value, pairs_among)?;
        }
        Ok(pairs)
    }
}

/// Adds up `term(t)` over the runs of `t >= 2` equal values, in points sorted by that value.
pub(crate) fn sum_over_ties<V: PartialEq, T: Default + Send + std::ops::Add<Output = T>>(
    context: &Context,
    points: &[Point],
    value: impl Fn(&Point) -> V + Sync,
    term: impl Fn(usize) -> T + Sync,
) -> Result<T> {
    if points.len() <= CHUNK
        && points
            .iter()
            .zip(points.iter().skip(1))
            .fold(true, |all, (a, b)| all & (value(a) != value(b)))
    {
        return Ok(T::default());
    }
    // A run belongs to the piece in which it starts.
    let next_run = |at: usize| match at.checked_sub(1) {
        Some(last) => {
            at + points[at..].partition_point(|point| value(point) == value(&points[last]))
        }
        None => 0,
    };
    let pieces = context.map_ranges(points.len(), CHUNK, |place| {
        let runs = points[next_run(place.start)..next_run(place.end)]
            .chunk_by(|a, b| value(a) == value(b));
        Ok(runs
            .filter(|run| run.len() > 1)
            .fold(T::default(), |sum, run| sum + term(run.len())))
    })?;
    Ok(pieces.into_iter().fold(T::default(), T::add))
}
