//! The quantities by which points are sorted, each at several levels of cost and precision.

use std::cmp::Ordering;

use super::point::{Extent, Point};
use crate::numeric::{Fraction, SMALLEST_SAFE_PRODUCT, exact_mul_add};

pub(super) trait Criterion: Sync {
    /// Never out of order, but may tie where the true values differ.
    fn rough(&self, point: Point) -> f64;

    /// Whether [`Self::rough`] ties so often that [`Self::finer`] is worth its cost.
    fn is_crowded(&self) -> bool {
        false
    }

    /// Like [`Self::rough`], with fewer ties.
    fn finer(&self, point: Point) -> f64 {
        self.rough(point)
    }

    /// Floats that sort, as a sequence, exactly as the true values do. The last is NaN or infinite
    /// where floats cannot do that.
    fn parts(&self, point: Point) -> [f64; 3];

    /// The true order, at any price.
    fn compare(&self, a: Point, b: Point) -> Ordering;
}

/// Sort keys keep only leading bits, so values are measured from a typical one. Returns that, and
/// the least gap among a few others.
fn typical(points: &[Point], value: impl Fn(Point) -> f64) -> (f64, f64) {
    const PROBES: usize = 9;
    // Few points leave the keys bits to spare, and any centre will do.
    const FEW_POINTS: usize = 256;
    let mut probes = [0.0; PROBES];
    let probes = &mut probes[..if points.len() < FEW_POINTS { 1 } else { PROBES }];
    let count = probes.len();
    for (index, probe) in probes.iter_mut().enumerate() {
        *probe = points
            .get(points.len() / count * index)
            .map_or(0.0, |&point| value(point));
    }
    probes.sort_unstable_by(f64::total_cmp);
    let gaps = probes.windows(2).map(|pair| pair[1] - pair[0]);
    let centre = Some(probes[count / 2])
        .filter(|centre| centre.is_finite())
        .unwrap_or(0.0);
    (centre, gaps.fold(f64::INFINITY, f64::min))
}

fn compare_floats(a: f64, b: f64) -> Ordering {
    (a + 0.0).total_cmp(&(b + 0.0))
}

/// By x, then by y.
pub(super) struct ByCoordinates {
    centre: f64,
}

impl ByCoordinates {
    pub fn new(points: &[Point]) -> Self {
        Self {
            centre: typical(points, |point| point.x).0,
        }
    }
}

impl Criterion for ByCoordinates {
    #[inline(always)]
    fn rough(&self, point: Point) -> f64 {
        point.x - self.centre
    }

    #[inline(always)]
    fn parts(&self, point: Point) -> [f64; 3] {
        [point.x, point.y, 0.0]
    }

    fn compare(&self, a: Point, b: Point) -> Ordering {
        compare_floats(a.x, b.x).then(compare_floats(a.y, b.y))
    }
}

/// By `y - slope * x`. Two points change places as the slope passes theirs.
pub(super) struct ByResidual {
    /// The measure is `x_factor * x + y_factor * y`, and `y_factor` is 0 or a power of two.
    x_factor: f64,
    y_factor: f64,
    centre: f64,
    /// Within this distance of the centre, subtracting it is exact and leaves room for more bits.
    exact_reach: f64,
}

impl ByResidual {
    /// Data that is all below this is scaled up by its inverse, clear of underflow.
    const TINY: f64 = f64::from_bits((1023 - 500) << 52);
    /// A few such terms can be added without overflow.
    const HUGE: f64 = f64::MAX / 8.0;
    /// Values whose gaps are a smaller share of them than this have too few bits to fill a key.
    const CROWDED: f64 = 1e-6;

    pub fn new(slope: f64, points: &[Point], extent: Extent) -> Self {
        let size = (slope * extent.largest_x).abs().max(extent.largest_y);
        let (x_factor, y_factor) = if slope.is_infinite() {
            (-slope.signum(), 0.0)
        } else if size < Self::TINY && (slope / Self::TINY).is_finite() {
            (-slope / Self::TINY, 1.0 / Self::TINY)
        } else {
            (-slope, 1.0)
        };
        let (centre, gap) = typical(points, |point| x_factor * point.x + y_factor * point.y);
        let exact = x_factor.abs() * extent.smallest_nonzero_x > SMALLEST_SAFE_PRODUCT
            && x_factor.abs() * extent.largest_x < Self::HUGE
            && centre.abs() < Self::HUGE;
        let is_crowded = gap < Self::CROWDED * centre.abs();
        let exact_reach = if exact && is_crowded {
            centre.abs() / 2.0
        } else {
            0.0
        };
        Self {
            x_factor,
            y_factor,
            centre,
            exact_reach,
        }
    }
}

impl Criterion for ByResidual {
    #[inline(always)]
    fn rough(&self, point: Point) -> f64 {
        self.x_factor.mul_add(point.x, self.y_factor * point.y) - self.centre
    }

    fn is_crowded(&self) -> bool {
        self.exact_reach > 0.0
    }

    /// Every step is a correct rounding, and so keeps the order. The second part is what
    /// separates collinear points, and timestamps, whose leading parts are nearly all alike.
    #[inline(always)]
    fn finer(&self, point: Point) -> f64 {
        let [leading, next, _] = exact_mul_add(self.x_factor, point.x, self.y_factor * point.y);
        let offset = leading - self.centre;
        if offset.abs() < self.exact_reach {
            offset + next
        } else {
            offset
        }
    }

    #[inline(always)]
    fn parts(&self, point: Point) -> [f64; 3] {
        let [leading, next, last] = exact_mul_add(self.x_factor, point.x, self.y_factor * point.y);
        let underflows = ((self.x_factor * point.x).abs() < SMALLEST_SAFE_PRODUCT)
            & (self.x_factor != 0.0)
            & (point.x != 0.0);
        [leading, next, if underflows { f64::NAN } else { last }]
    }

    fn compare(&self, a: Point, b: Point) -> Ordering {
        let (a_y, b_y) = (self.y_factor * a.y, self.y_factor * b.y);
        if a.x == b.x || self.x_factor == 0.0 {
            return compare_floats(a_y, b_y);
        }
        if a_y == b_y {
            return compare_floats(self.x_factor.signum() * a.x, self.x_factor.signum() * b.x);
        }
        compare_floats(
            self.x_factor.mul_add(a.x, a_y),
            self.x_factor.mul_add(b.x, b_y),
        )
        .then_with(|| {
            let along = Fraction::difference(a.x, b.x).times(&Fraction::new(self.x_factor));
            along.compare(&Fraction::difference(b_y, a_y))
        })
    }
}
