//! What the search for the repeated median knows about the median slope of one point.
//!
//! A point's *partners* are the points that have a different x. It has one slope for each of them.

use std::cmp::Ordering;
use std::ops::Range;

use crate::Result;
use crate::numeric::{Buffer, order_statistics};
use crate::parallel::{CHUNK, Context};
use crate::slopes::{Point, PointCounts};

/// A point whose median slope may still turn out to be one of the two middle ones.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct CandidatePoint {
    /// The point's index in the order of x.
    pub index: u32,
    partners: u32,
    /// The number of its slopes below the search's lower bound, less half of all its slopes. This
    /// would be zero at its median. It is NaN while that bound is infinite.
    excess_at_low: f32,
    /// The same at the upper bound.
    excess_at_high: f32,
    /// Its median slope, or NaN if that has not been computed.
    pub median: f64,
}

impl CandidatePoint {
    /// A candidate for each of the points, which must be sorted by x.
    pub fn for_all(context: &Context, points: &[Point]) -> Result<Buffer<Self>> {
        let mut candidates = Buffer::zeroed(points.len())?;
        context.fill(&mut candidates, CHUNK, |range, candidates| {
            let mut same_x = 0..0;
            for (index, candidate) in range.zip(candidates) {
                if index >= same_x.end {
                    same_x = run_with_same_x(points, index);
                }
                *candidate = Self {
                    index: index as u32,
                    partners: (points.len() - same_x.len()) as u32,
                    excess_at_low: f32::NAN,
                    excess_at_high: f32::NAN,
                    median: f64::NAN,
                };
            }
            Ok(())
        })?;
        Ok(candidates)
    }

    #[inline(always)]
    pub fn has_median(&self) -> bool {
        !self.median.is_nan()
    }

    /// Sets the median from the point's two middle slopes. The result is never NaN, even if those
    /// overflowed in opposite directions.
    pub fn set_median(&mut self, lower: f64, upper: f64) {
        self.median = lower.max(f64::MIN).midpoint(upper.min(f64::MAX));
    }

    /// How the point's median compares with `pivot`, given the counts at that slope. Returns `None`
    /// if the counts cannot tell, because the pivot lies between the point's two middle slopes.
    #[inline]
    pub fn compare_median(&self, pivot: f64, counts: &PointCounts) -> Option<Ordering> {
        if self.has_median() {
            return self.median.partial_cmp(&pivot);
        }
        let (below, equal) = counts.of(self.index as usize);
        let partners = self.partners as usize;
        let lower_middle_is_below = below > (partners - 1) / 2;
        let upper_middle_is_above = below + equal <= partners / 2;
        match (lower_middle_is_below, upper_middle_is_above) {
            (true, true) => None,
            (true, false) => Some(Ordering::Less),
            (false, true) => Some(Ordering::Greater),
            (false, false) => Some(Ordering::Equal),
        }
    }

    /// Records the counts at a pivot. It becomes the point's upper bound if the median is below it,
    /// and otherwise the lower bound.
    #[inline]
    pub fn record_bound(&mut self, counts: &PointCounts, median_is_below: bool) {
        let (below, _) = counts.of(self.index as usize);
        let excess = (below as f64 - f64::from(self.partners) / 2.0) as f32;
        let at_bound = if median_is_below {
            &mut self.excess_at_high
        } else {
            &mut self.excess_at_low
        };
        *at_bound = excess;
    }

    /// The median if it is known, and otherwise a linear interpolation between the bounds.
    #[inline(always)]
    pub fn estimate_median(&self, low: f64, high: f64) -> f64 {
        let at_low = f64::from(self.excess_at_low);
        let at_high = f64::from(self.excess_at_high);
        let share = if at_low < at_high {
            (at_low / (at_low - at_high)).clamp(0.0, 1.0)
        } else {
            0.5
        };
        if self.has_median() {
            self.median
        } else {
            low + share * (high - low)
        }
    }
}

/// The range of the sorted points that have the same x as the one at `index`.
#[inline]
fn run_with_same_x(points: &[Point], index: usize) -> Range<usize> {
    let x = points[index].x;
    let has_same_x = |other: usize| points.get(other).is_some_and(|point| point.x == x);
    if !(has_same_x(index.wrapping_sub(1)) || has_same_x(index + 1)) {
        return index..index + 1;
    }
    let start = points.partition_point(|point| point.x < x);
    let end = points.partition_point(|point| point.x <= x);
    start..end
}

/// Computes the median of each candidate that lacks one, at a cost of O(n) each.
pub(super) fn compute_medians(
    context: &Context,
    points: &[Point],
    candidates: &mut [CandidatePoint],
) -> Result<()> {
    context.fill(candidates, CHUNK.div_ceil(points.len()), |_, candidates| {
        for candidate in candidates {
            if !candidate.has_median() {
                let from = points[candidate.index as usize];
                let partners = candidate.partners as usize;
                let [lower, upper] = middle_slopes(context, points, from, partners)?;
                candidate.set_median(lower, upper);
            }
        }
        Ok(())
    })?;
    Ok(())
}

/// The two middle slopes from one point to its partners, of which there are `partners`.
pub(super) fn middle_slopes(
    context: &Context,
    points: &[Point],
    from: Point,
    partners: usize,
) -> Result<[f64; 2]> {
    let ranks = [(partners - 1) / 2, partners / 2];
    order_statistics(
        context,
        points,
        // Points with the same x are sorted to the end, beyond the ranks of the partners.
        #[inline(always)]
        |&to| {
            if to.x == from.x {
                f64::INFINITY
            } else {
                from.slope_to(to)
            }
        },
        ranks,
    )
}
