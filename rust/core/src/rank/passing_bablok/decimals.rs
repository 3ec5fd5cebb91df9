//! Restores the decimal numbers that the measurements were recorded as.
//!
//! Passing-Bablok treats a slope of exactly -1, and a point exactly on the line, as special cases.
//! Floats cannot hold decimals such as 0.1 exactly, so rounding error would decide those cases.
//! Multiplying x and y by the same power of ten makes them exact integers, and changes no slope.

use crate::rank::Origin;
use crate::slopes::Point;

/// Derived: 10^22 is the largest power of ten that an `f64` holds exactly.
const MAX_DECIMAL_PLACES: i32 = 22;

/// Derived: an `f64` holds every integer below 2^53 exactly.
const DOUBLE_LIMIT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Derived: an `f32` preserves any decimal of six digits. Every `f32` matches some decimal of nine
/// digits, so a longer match is no sign that the value was recorded as that decimal.
const SINGLE_LIMIT: f64 = 1e6;

/// If one power of ten turns all coordinates into integers, replaces them by those integers and
/// returns that factor. Otherwise it changes nothing and returns 1.
///
/// `are_single` tells, for x and for y, whether the caller held the values as `f32`.
pub(super) fn scale_to_integers(
    points: &mut [Point],
    origin: Origin,
    are_single: [bool; 2],
) -> f64 {
    // An origin is only subtracted from large integers, and it would have to be scaled too.
    if origin.x != 0 || origin.y != 0 {
        return 1.0;
    }
    let values: &mut [f64] = bytemuck::cast_slice_mut(points);
    // A negative number of places stands for large numbers that end in zeros.
    for places in (0..=MAX_DECIMAL_PLACES).chain((-MAX_DECIMAL_PLACES..0).rev()) {
        let shift = DecimalShift::new(places);
        let mut with_precision = values.iter().zip(are_single.iter().cycle());
        if with_precision.all(|(&value, &is_single)| shift.is_lossless(value, is_single)) {
            for value in values {
                *value = shift.apply(*value).round_ties_even();
            }
            return shift.apply(1.0);
        }
    }
    1.0
}

/// Moves the decimal point. A negative power of ten is not exact, so a move to the left divides.
#[derive(Clone, Copy)]
struct DecimalShift {
    power_of_ten: f64,
    is_to_the_right: bool,
}

impl DecimalShift {
    fn new(places: i32) -> Self {
        Self {
            power_of_ten: 10u128.pow(places.unsigned_abs()) as f64,
            is_to_the_right: places >= 0,
        }
    }

    fn inverse(self) -> Self {
        Self {
            is_to_the_right: !self.is_to_the_right,
            ..self
        }
    }

    fn apply(self, value: f64) -> f64 {
        if self.is_to_the_right {
            value * self.power_of_ten
        } else {
            value / self.power_of_ten
        }
    }

    /// Whether `value` can be recovered after it has been shifted and rounded to an integer.
    fn is_lossless(self, value: f64, is_single: bool) -> bool {
        let integer = self.apply(value).round_ties_even();
        let restored = self.inverse().apply(integer);
        (integer.abs() < DOUBLE_LIMIT && restored == value)
            || (is_single && integer.abs() < SINGLE_LIMIT && restored as f32 == value as f32)
    }
}
