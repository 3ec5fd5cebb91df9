//! A point, the slope between two points, and the range of magnitudes in a set of points.

use bytemuck::{Pod, Zeroable};

use crate::numeric::Fraction;

/// The coordinates are stored together, so that fetching a point costs at most one cache miss.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

impl Point {
    /// Whether neither coordinate is missing.
    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        !(self.x.is_nan() | self.y.is_nan())
    }

    /// The slope to a point with a different x. It is within three roundings of the true slope: one
    /// for each difference, and one for the division.
    #[inline(always)]
    pub fn slope_to(self, other: Self) -> f64 {
        let rise = other.y - self.y;
        let run = other.x - self.x;
        // If either difference overflows, both are taken between halved coordinates instead.
        let overflowed = rise.is_infinite() | run.is_infinite();
        let rise = if overflowed {
            0.5 * other.y - 0.5 * self.y
        } else {
            rise
        };
        let run = if overflowed {
            0.5 * other.x - 0.5 * self.x
        } else {
            run
        };
        rise / run
    }

    pub(crate) fn exact_slope_to(self, other: Self) -> Fraction {
        Fraction::difference(other.y, self.y).over(&Fraction::difference(other.x, self.x))
    }

    /// `y - slope * x`, correctly rounded.
    #[inline(always)]
    pub fn residual(self, slope: f64) -> f64 {
        (-slope).mul_add(self.x, self.y)
    }
}

/// The extreme absolute values of the coordinates. They show whether arithmetic on the points can
/// overflow or underflow.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub smallest_nonzero_x: f64,
    pub largest_x: f64,
    pub largest_y: f64,
}

impl Extent {
    pub const EMPTY: Self = Self {
        smallest_nonzero_x: f64::INFINITY,
        largest_x: 0.0,
        largest_y: 0.0,
    };

    /// A coordinate that is NaN counts as infinite.
    #[inline(always)]
    pub fn of(points: &[Point]) -> Self {
        // The loop compares bit patterns, because it then vectorises and NaN is the largest value.
        let infinity = f64::INFINITY.to_bits();
        let mut smallest_x_less_one = infinity - 1;
        let mut largest_x = 0;
        let mut largest_y = 0;
        for point in points {
            let x = point.x.abs().to_bits();
            let y = point.y.abs().to_bits();
            // Subtracting one wraps zero around to the largest integer, which the minimum ignores.
            smallest_x_less_one = smallest_x_less_one.min(x.wrapping_sub(1));
            largest_x = largest_x.max(x);
            largest_y = largest_y.max(y);
        }
        Self {
            smallest_nonzero_x: f64::from_bits(smallest_x_less_one + 1),
            largest_x: f64::from_bits(largest_x.min(infinity)),
            largest_y: f64::from_bits(largest_y.min(infinity)),
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            smallest_nonzero_x: self.smallest_nonzero_x.min(other.smallest_nonzero_x),
            largest_x: self.largest_x.max(other.largest_x),
            largest_y: self.largest_y.max(other.largest_y),
        }
    }
}
