//! Keeps the points sorted by `y - t * x` while the trial slope `t` moves.
//!
//! At `t = -inf` that is the order of x. Two points change places exactly when `t` passes the slope
//! between them. So the inversions between the orders at two values of `t` are the pairs whose
//! slopes lie between those values. Each sort starts from the current order, and is cheaper the
//! fewer points it has to move.
//!
//! The sort is stable. A pair whose slope equals `t` therefore keeps the order that it had before,
//! which depends on the side from which `t` came.

use std::ops::Range;

use super::criteria::{ByCoordinates, ByResidual, Criterion};
use super::exact_sort::{PairCounts, exact_sort};
use super::keys::KeyLayout;
use super::point::{Extent, Point};
use super::ties::{pairs_among, sum_over_ties};
use crate::error::check_row_count;
use crate::numeric::Buffer;
use crate::parallel::{CHUNK, Context, vectorized};
use crate::{Error, Result};

/// How many pair slopes are below a trial slope, and how many are equal to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    pub slope: f64,
    pub below: u64,
    pub equal: u64,
}

impl Count {
    /// The count at a slope of minus infinity, which is the same for any points.
    pub(super) const AT_START: Self = Self {
        slope: f64::NEG_INFINITY,
        below: 0,
        equal: 0,
    };

    pub fn at_or_below(self) -> u64 {
        self.below + self.equal
    }
}

pub(super) struct Sweep {
    /// The points in their current order. Each group is sorted on its own.
    pub points: Buffer<Point>,
    /// The points in the order found by the last [`Self::probe`]. A move overwrites this.
    pub probed: Buffer<Point>,
    /// The sorted keys of the last probe or move. Each tells where its point stood before.
    pub keys: Buffer<i64>,
    pub groups: Vec<Range<usize>>,
    pub extent: Extent,
    /// The number of slopes: the pairs within a group whose x differ.
    pub pairs: u64,
    /// Whether more pairs share an x than there are points, as is usual in rounded data.
    pub has_tied_x: bool,
    /// The trial slope of the current order, and its count.
    pub current: Count,
    /// The number of pairs that are now in the opposite order to that of x. This is `current.below`
    /// after a move upwards, and includes `current.equal` after a move downwards.
    pub swapped: u64,
}

/// What sorting at a new trial slope shows.
struct Probe {
    count: Count,
    /// What [`Sweep::swapped`] would be in the new order.
    swapped: u64,
}

impl Sweep {
    /// Starts at `t = -inf`, with each group sorted by x and then by y.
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
            current: Count::AT_START,
            swapped: 0,
        };
        if !sweep.x_rises_strictly(context)? {
            sweep.sort_by(context, ByCoordinates::new)?;
            std::mem::swap(&mut sweep.points, &mut sweep.probed);
            let vertical_pairs = sweep.tied_pairs(context, |point| point.x)?;
            sweep.pairs -= vertical_pairs;
            sweep.has_tied_x = vertical_pairs > sweep.points.len() as u64;
        }
        Ok(sweep)
    }

    pub fn layout(&self) -> KeyLayout {
        KeyLayout::new(self.points.len())
    }

    /// Counts at `slope` and leaves that order in `probed`. The current order does not change.
    pub fn probe(&mut self, context: &Context, slope: f64) -> Result<Count> {
        Ok(self.sort_at(context, slope)?.count)
    }

    /// Makes the order at `slope` the current one. Returns the ranks of the slopes whose pairs
    /// changed places, which are said to be *passed* by the move.
    pub fn move_to(&mut self, context: &Context, slope: f64) -> Result<Range<u64>> {
        let Probe { count, swapped } = self.sort_at(context, slope)?;
        let passed = swapped.min(self.swapped)..swapped.max(self.swapped);
        self.current = count;
        self.swapped = swapped;
        std::mem::swap(&mut self.points, &mut self.probed);
        Ok(passed)
    }

    /// Returns to the order of x.
    pub fn rewind(&mut self, context: &Context) -> Result<()> {
        if self.current.slope > f64::NEG_INFINITY {
            self.move_to(context, f64::NEG_INFINITY)?;
        }
        Ok(())
    }

    fn sort_at(&mut self, context: &Context, slope: f64) -> Result<Probe> {
        let extent = self.extent;
        let PairCounts { inversions, ties } =
            self.sort_by(context, |points| ByResidual::new(slope, points, extent))?;
        // The ties at an infinite slope are pairs with the same x, which have no slope.
        let equal = if slope.is_finite() { ties } else { 0 };
        let mut swapped = self.swapped;
        let mut below = self.current.below;
        if slope > self.current.slope {
            swapped += inversions;
            below = swapped;
        } else if slope < self.current.slope {
            swapped -= inversions;
            below = swapped - equal;
        }
        let count = Count {
            slope,
            below,
            equal,
        };
        Ok(Probe { count, swapped })
    }

    /// Sorts each group into `probed`, by the criterion that is made from that group's points.
    fn sort_by<C: Criterion>(
        &mut self,
        context: &Context,
        criterion_for: impl Fn(&[Point]) -> C,
    ) -> Result<PairCounts> {
        let layout = self.layout();
        let points = &*self.points;
        // These are allocated on first use, because a short series in the order of x is never sorted.
        if self.keys.len() != points.len() {
            self.probed = Buffer::zeroed(points.len())?;
            self.keys = Buffer::zeroed(points.len())?;
        }
        let mut counts = PairCounts::default();
        for group in &self.groups {
            if points.len() > CHUNK {
                context.check()?;
            }
            let criterion = criterion_for(&points[group.clone()]);
            let keys = &mut self.keys[group.clone()];
            // `probed` is not written until the keys are sorted, so it serves as scratch space.
            let scratch = bytemuck::cast_slice_mut(&mut self.probed[group.clone()]);
            counts += exact_sort(context, &criterion, points, group.clone(), keys, scratch)?;
        }
        let keys = &*self.keys;
        context.fill(&mut self.probed, CHUNK, |range, sorted| {
            for (point, &key) in sorted.iter_mut().zip(&keys[range]) {
                *point = points[layout.position(key)];
            }
            Ok(())
        })?;
        Ok(counts)
    }

    /// Whether x rises strictly in every group, as it does in most time series.
    fn x_rises_strictly(&self, context: &Context) -> Result<bool> {
        for points in self.groups.iter().map(|group| &self.points[group.clone()]) {
            let pieces = context.map_ranges(points.len().saturating_sub(1), CHUNK, |range| {
                Ok(points[range.start..=range.end].is_sorted_by(|a, b| a.x < b.x))
            })?;
            if pieces.contains(&false) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The number of pairs within a group that have the same `value`. Such points must be next to
    /// each other in the current order.
    pub fn tied_pairs<V: PartialEq>(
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
