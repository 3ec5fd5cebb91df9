//! The integer keys by which points are sorted.
//!
//! From the highest bit down, a key holds:
//!
//! 1. the leading bits of the value by which the point is sorted;
//! 2. the point's position before the sort;
//! 3. one bit that is set if the point is a duplicate of the one before it.
//!
//! Duplicates stay next to each other in every order. So a run of equal leading bits that holds
//! only duplicates is already sorted. Rounded data has many such runs, and without the last bit it
//! would spend most of its time checking them.

use super::point::Point;
use crate::numeric::leading_bits;

/// Which bits of a key hold what. This depends on the number of points.
#[derive(Clone, Copy)]
pub(super) struct KeyLayout {
    /// Covers the position and the duplicate bit.
    pub position_mask: i64,
}

impl KeyLayout {
    /// After the sort, these leading bits mark a key that ties exactly with the one before it. Real
    /// keys are positive, so none has them.
    const TIED: i64 = i64::MIN;

    pub fn new(points: usize) -> Self {
        Self {
            position_mask: 2 * points.next_power_of_two() as i64 - 1,
        }
    }

    /// Fills `keys` with those of the points from `group[first]` on. `group_start` is the position
    /// of `group[0]` among all points.
    #[inline(always)]
    pub fn write_keys(
        self,
        keys: &mut [i64],
        group: &[Point],
        group_start: usize,
        first: usize,
        value: impl Fn(Point) -> f64,
    ) {
        const NO_POINT: Point = Point {
            x: f64::NAN,
            y: f64::NAN,
        };
        let key_of = |index: usize, point: Point, previous: Point| {
            // One comparison vectorises far better than one for each coordinate.
            let is_duplicate = (point.x - previous.x).abs() + (point.y - previous.y).abs() == 0.0;
            let low_bits = 2 * (group_start + index) as i64 + i64::from(is_duplicate);
            self.leading(leading_bits(value(point))) | low_bits
        };
        let previous = first.checked_sub(1).map_or(NO_POINT, |index| group[index]);
        keys[0] = key_of(first, group[first], previous);
        let neighbours = group[first + 1..].iter().zip(&group[first..]);
        for (offset, (key, (&point, &previous))) in keys[1..].iter_mut().zip(neighbours).enumerate()
        {
            *key = key_of(first + 1 + offset, point, previous);
        }
    }

    /// Where the point stood before the sort.
    #[inline(always)]
    pub fn position(self, key: i64) -> usize {
        (key & self.position_mask) as usize >> 1
    }

    #[inline(always)]
    pub fn is_duplicate(self, key: i64) -> bool {
        key & 1 == 1
    }

    #[inline(always)]
    pub fn leading(self, key: i64) -> i64 {
        key & !self.position_mask
    }

    #[inline(always)]
    pub fn have_same_leading(self, a: i64, b: i64) -> bool {
        self.leading(a ^ b) == 0
    }

    #[inline(always)]
    pub fn with_leading(self, key: i64, leading: i64) -> i64 {
        self.leading(leading) | (key & self.position_mask)
    }

    #[inline(always)]
    pub fn marked_as_tied(self, key: i64) -> i64 {
        self.with_leading(key, Self::TIED)
    }

    /// Whether the sort found an exact tie with the key before. A run that holds only duplicates of
    /// one point is not examined, and so is not marked.
    #[inline(always)]
    pub fn ties_with_previous(self, key: i64) -> bool {
        self.leading(key) == Self::TIED
    }
}
