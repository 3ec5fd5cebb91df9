//! Integers too large for a float, such as nanosecond timestamps.
//!
//! Converting them directly would round away their last digits. So an origin is first taken off them
//! in integer arithmetic, and in the end it is put back into the intercept exactly.

use super::{Fraction, try_collect};
use crate::Result;

/// Every integer up to this size is a float.
const LARGEST_EXACT: u128 = 1 << 53;

/// Whether converting an integer to a float could round it.
pub fn is_large_integer(value: i128) -> bool {
    value.unsigned_abs() > LARGEST_EXACT
}

/// The origin for some integers: their upper median, or 0 if there are none. It reorders them.
pub fn integer_origin(values: &mut [i64]) -> i64 {
    if values.is_empty() {
        return 0;
    }
    *values.select_nth_unstable(values.len() / 2).1
}

/// `value - origin`, rounded once.
#[inline(always)]
pub fn distance_from(origin: i64, value: i64) -> f64 {
    let distance = value.abs_diff(origin) as f64;
    if value < origin { -distance } else { distance }
}

/// A value as the caller holds it, before any rounding.
#[derive(Clone, Copy)]
pub enum Number {
    Float(f64),
    Integer(i128),
}

impl Number {
    /// The nearest float.
    pub fn rounded(self) -> f64 {
        match self {
            Self::Float(value) => value,
            Self::Integer(value) => value as f64,
        }
    }

    /// `self - other`, rounded once.
    pub fn minus(self, other: Self) -> f64 {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => (a - b) as f64,
            (Self::Float(a), Self::Integer(b)) if a.is_finite() => {
                Fraction::new(a).minus(&Fraction::integer(b)).round()
            }
            (Self::Integer(a), Self::Float(b)) if b.is_finite() => {
                Fraction::integer(a).minus(&Fraction::new(b)).round()
            }
            _ => self.rounded() - other.rounded(),
        }
    }
}

/// A slope, and the origin that was taken off its x.
#[derive(Clone, Copy)]
pub struct ShiftedSlope {
    pub slope: f64,
    pub origin: i128,
}

/// The intercept in the caller's coordinates, from the `level` of the fit at the origins. That is
/// `level + y_origin - Σ slope * origin`, rounded once. NaN if a term is not finite.
pub fn unshifted_intercept(
    level: f64,
    y_origin: i128,
    slopes: impl IntoIterator<Item = ShiftedSlope>,
) -> f64 {
    let mut slopes = slopes
        .into_iter()
        .filter(|term| term.origin != 0)
        .peekable();
    if y_origin == 0 && slopes.peek().is_none() {
        return level;
    }
    let fraction = |value: f64| value.is_finite().then(|| Fraction::new(value));
    let exact = || {
        let mut sum = fraction(level)?.plus(&Fraction::integer(y_origin));
        for term in slopes {
            sum = sum.minus(&fraction(term.slope)?.times(&Fraction::integer(term.origin)));
        }
        Some(sum.round())
    };
    exact().unwrap_or(f64::NAN)
}

/// Turns integers into floats that keep their order and their ties, as rank methods need.
#[derive(Default)]
pub struct OrderedIntegers {
    /// The integer that becomes 0.
    pub origin: i64,
    /// The integers that would round onto a neighbour, in ascending order.
    nudged: Vec<Nudged>,
}

struct Nudged {
    value: i64,
    float: f64,
}

impl OrderedIntegers {
    pub fn new(mut values: Vec<i64>) -> Result<Self> {
        let origin = integer_origin(&mut values);
        let is_near = |value: &i64| !is_large_integer(value.abs_diff(origin).into());
        if values.iter().all(is_near) {
            return Ok(Self {
                origin,
                nudged: Vec::new(),
            });
        }
        // Copies of one value round alike, so the origin is better placed among the distinct ones.
        values.sort_unstable();
        values.dedup();
        let middle = values.len() / 2;
        let origin = values[middle];
        let mut floats = try_collect(values.iter().map(|&value| distance_from(origin, value)))?;
        for at in middle + 1..floats.len() {
            floats[at] = floats[at].max(floats[at - 1].next_up());
        }
        for at in (0..middle).rev() {
            floats[at] = floats[at].min(floats[at + 1].next_down());
        }
        let all = values
            .into_iter()
            .zip(floats)
            .map(|(value, float)| Nudged { value, float });
        let nudged = try_collect(all.filter(|at| distance_from(origin, at.value) != at.float))?;
        Ok(Self { origin, nudged })
    }

    #[inline(always)]
    pub fn to_float(&self, value: i64) -> f64 {
        match self
            .nudged
            .binary_search_by_key(&value, |nudged| nudged.value)
        {
            Ok(at) => self.nudged[at].float,
            Err(_) => distance_from(self.origin, value),
        }
    }
}
