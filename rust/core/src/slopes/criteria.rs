//! The two orders in which points are sorted: by their coordinates, and by their residuals.
//!
//! A [`Criterion`] offers each point's value at several levels of cost and precision. The sort uses
//! the cheapest level first, and a more precise one only for points that still tie. For that to be
//! exact, no level may ever reverse the true order of two points.

use std::cmp::Ordering;

use super::point::{Extent, Point};
use crate::numeric::{Fraction, SMALLEST_SAFE_PRODUCT, exact_mul_add};

/// The number of floats in an exact value. Derived: `a * x + y` needs three.
pub(super) const TERMS: usize = 3;

/// The number of points from which a typical value is estimated.
///
/// Chosen as a trade-off: the median of nine withstands four outliers, and costs little.
const PROBES: usize = 9;

/// With fewer points than this, one probe is enough. Chosen because their positions take at most
/// nine bits of a key, which leaves so many for the value that the centre hardly matters.
const MIN_POINTS_FOR_PROBES: usize = 256;

pub(super) trait Criterion: Sync {
    /// A cheap value, which may tie where the true values differ.
    fn rounded(&self, point: Point) -> f64;

    /// Whether [`Self::rounded`] ties so often that [`Self::refined`] is worth its cost.
    fn needs_refinement(&self) -> bool {
        false
    }

    /// Like [`Self::rounded`], but with fewer false ties.
    fn refined(&self, point: Point) -> f64 {
        self.rounded(point)
    }

    /// Floats whose lexicographic order is exactly the true order. The last one is NaN or infinite
    /// if floats cannot represent the value.
    fn exact_terms(&self, point: Point) -> [f64; TERMS];

    /// The true order of any two points. This may be slow.
    fn compare(&self, a: Point, b: Point) -> Ordering;
}

/// A summary of the values of a few evenly spaced points.
struct TypicalValues {
    /// Their median. Keys keep only the leading bits of a value, so this is subtracted first, lest
    /// a large common offset use up those bits.
    centre: f64,
    /// The smallest difference between two of them.
    smallest_gap: f64,
}

impl TypicalValues {
    fn of(points: &[Point], value: impl Fn(Point) -> f64) -> Self {
        let count = if points.len() < MIN_POINTS_FOR_PROBES {
            1
        } else {
            PROBES
        };
        let mut probes = [0.0; PROBES];
        let probes = &mut probes[..count];
        for (index, probe) in probes.iter_mut().enumerate() {
            let point = points.get(points.len() / count * index);
            *probe = point.map_or(0.0, |&point| value(point));
        }
        probes.sort_unstable_by(f64::total_cmp);
        let median = probes[count / 2];
        let gaps = probes.windows(2).map(|pair| pair[1] - pair[0]);
        Self {
            centre: if median.is_finite() { median } else { 0.0 },
            smallest_gap: gaps.fold(f64::INFINITY, f64::min),
        }
    }
}

/// A total order in which -0 equals 0.
fn compare_floats(a: f64, b: f64) -> Ordering {
    (a + 0.0).total_cmp(&(b + 0.0))
}

/// Sorts by x, and then by y.
pub(super) struct ByCoordinates {
    centre: f64,
}

impl ByCoordinates {
    pub fn new(points: &[Point]) -> Self {
        Self {
            centre: TypicalValues::of(points, |point| point.x).centre,
        }
    }
}

impl Criterion for ByCoordinates {
    #[inline(always)]
    fn rounded(&self, point: Point) -> f64 {
        point.x - self.centre
    }

    #[inline(always)]
    fn exact_terms(&self, point: Point) -> [f64; TERMS] {
        [point.x, point.y, 0.0]
    }

    fn compare(&self, a: Point, b: Point) -> Ordering {
        compare_floats(a.x, b.x).then(compare_floats(a.y, b.y))
    }
}

/// Sorts by the residual `y - slope * x`. Two points change places as `slope` passes their own.
///
/// The value is `x_factor * x + y_factor * y`. That is a positive multiple of the residual, or its
/// limit for an infinite slope.
pub(super) struct ByResidual {
    x_factor: f64,
    /// Zero or a power of two, so that multiplying by it is exact.
    y_factor: f64,
    centre: f64,
    /// Values within this distance of the centre are refined. Zero if none is.
    refinement_radius: f64,
}

impl ByResidual {
    /// If all terms of the residuals are below this, they are divided by it to avoid underflow.
    ///
    /// It is 2^-500: a power of two, so that the division is exact, and chosen about halfway to the
    /// smallest float.
    const TINY: f64 = f64::from_bits((1023 - 500) << 52);

    /// The largest term that is refined. Derived: the few sums in [`exact_mul_add`] cannot then
    /// overflow.
    const HUGE: f64 = f64::MAX / 8.0;

    /// Values are refined if their gaps are a smaller share of their size than this.
    ///
    /// Chosen as a trade-off: such values share their first 20 bits, which leaves fewer distinct
    /// ones than a key can hold, but refining costs several more operations for each point.
    const MIN_RELATIVE_GAP: f64 = 1e-6;

    pub fn new(slope: f64, points: &[Point], extent: Extent) -> Self {
        let largest_term = (slope * extent.largest_x).abs().max(extent.largest_y);
        let mut x_factor = -slope;
        let mut y_factor = 1.0;
        if slope.is_infinite() {
            x_factor = -slope.signum();
            y_factor = 0.0;
        } else if largest_term < Self::TINY && (slope / Self::TINY).is_finite() {
            x_factor /= Self::TINY;
            y_factor /= Self::TINY;
        }

        let TypicalValues {
            centre,
            smallest_gap,
        } = TypicalValues::of(points, |point| x_factor * point.x + y_factor * point.y);
        let can_refine = x_factor.abs() * extent.smallest_nonzero_x > SMALLEST_SAFE_PRODUCT
            && x_factor.abs() * extent.largest_x < Self::HUGE
            && centre.abs() < Self::HUGE;
        let is_crowded = smallest_gap < Self::MIN_RELATIVE_GAP * centre.abs();
        // The difference of two floats that are within a factor of two of each other is exact.
        let refinement_radius = if can_refine && is_crowded {
            centre.abs() / 2.0
        } else {
            0.0
        };
        Self {
            x_factor,
            y_factor,
            centre,
            refinement_radius,
        }
    }
}

impl Criterion for ByResidual {
    /// The fused multiply-add and the subtraction each round correctly, and so keep the order.
    #[inline(always)]
    fn rounded(&self, point: Point) -> f64 {
        self.x_factor.mul_add(point.x, self.y_factor * point.y) - self.centre
    }

    fn needs_refinement(&self) -> bool {
        self.refinement_radius > 0.0
    }

    /// Near the centre, subtracting it cancels the leading bits without error, which makes room for
    /// the second term. That term separates nearly collinear points, and points whose x are
    /// timestamps, whose first terms are almost all equal.
    #[inline(always)]
    fn refined(&self, point: Point) -> f64 {
        let [first, second, _] = exact_mul_add(self.x_factor, point.x, self.y_factor * point.y);
        let offset = first - self.centre;
        if offset.abs() < self.refinement_radius {
            offset + second
        } else {
            offset
        }
    }

    #[inline(always)]
    fn exact_terms(&self, point: Point) -> [f64; TERMS] {
        let [first, second, third] = exact_mul_add(self.x_factor, point.x, self.y_factor * point.y);
        let underflows = ((self.x_factor * point.x).abs() < SMALLEST_SAFE_PRODUCT)
            & (self.x_factor != 0.0)
            & (point.x != 0.0);
        [first, second, if underflows { f64::NAN } else { third }]
    }

    fn compare(&self, a: Point, b: Point) -> Ordering {
        let a_y = self.y_factor * a.y;
        let b_y = self.y_factor * b.y;
        if a.x == b.x || self.x_factor == 0.0 {
            return compare_floats(a_y, b_y);
        }
        if a_y == b_y {
            let sign = self.x_factor.signum();
            return compare_floats(sign * a.x, sign * b.x);
        }
        let a_rounded = self.x_factor.mul_add(a.x, a_y);
        let b_rounded = self.x_factor.mul_add(b.x, b_y);
        compare_floats(a_rounded, b_rounded).then_with(|| {
            let x_term = Fraction::difference(a.x, b.x).times(&Fraction::new(self.x_factor));
            x_term.compare(&Fraction::difference(b_y, a_y))
        })
    }
}
