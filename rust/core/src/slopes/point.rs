//! A point, and the slope between two of them.

use bytemuck::{Pod, Zeroable};

use crate::numeric::Fraction;

/// Both coordinates lie in one cache line, so moving a point costs one miss.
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

    /// The slope to a point with another x, within three roundings of the true one.
    #[inline(always)]
    pub fn slope_to(self, other: Self) -> f64 {
        let (rise, run) = (other.y - self.y, other.x - self.x);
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

/// The sizes of the coordinates, which decide where float arithmetic is exact.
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

    /// Works on the bits, where NaN is the largest value and the loop vectorises.
    #[inline(always)]
    pub fn of(points: &[Point]) -> Self {
        let (mut smallest, mut largest_x, mut largest_y) = (f64::INFINITY.to_bits() - 1, 0, 0);
        for point in points {
            let (x, y) = (point.x.abs().to_bits(), point.y.abs().to_bits());
            smallest = smallest.min(x.wrapping_sub(1));
            largest_x = largest_x.max(x);
            largest_y = largest_y.max(y);
        }
        let infinity = f64::INFINITY.to_bits();
        Self {
            smallest_nonzero_x: f64::from_bits(smallest + 1),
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
