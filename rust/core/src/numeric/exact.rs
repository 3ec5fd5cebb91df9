//! Arithmetic without rounding error.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Float, Signed, ToPrimitive};

/// Below this, the rounding error of a product may itself underflow.
pub const SMALLEST_SAFE_PRODUCT: f64 = 1e-285;

/// An integer that sorts as `value` does, with both zeros alike.
#[inline(always)]
pub fn ordered_bits(value: f64) -> i64 {
    let bits = (value + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

/// The rounded sum and its error (Knuth's TwoSum).
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// `a * x + y` as three floats, each the correct rounding of what the earlier ones left, so that
/// such triples sort as their sums do. Exact unless `a * x` overflows or is unsafely small.
///
/// Boldo and Muller (2011), "Exact and approximated error of the FMA".
#[inline(always)]
pub fn exact_mul_add(a: f64, x: f64, y: f64) -> [f64; 3] {
    let leading = a.mul_add(x, y);
    let product = a * x;
    let (small, small_error) = two_sum(y, a.mul_add(x, -product));
    let (large, large_error) = two_sum(product, small);
    let (middle, last) = two_sum((large - leading) + large_error, small_error);
    [leading, middle, last]
}

/// A rational number of any size, for the rare steps that floats cannot decide.
///
/// It is never reduced: no value here lives through enough operations to repay a gcd.
#[derive(Clone)]
pub struct Fraction {
    numerator: BigInt,
    /// Positive.
    denominator: BigInt,
}

impl Fraction {
    /// `value` must be finite.
    pub fn new(value: f64) -> Self {
        let (mantissa, exponent, sign) = value.integer_decode();
        let exponent = if mantissa == 0 { 0 } else { exponent };
        Self {
            numerator: BigInt::from(mantissa as i64 * i64::from(sign)) << exponent.max(0),
            denominator: BigInt::from(1) << (-exponent).max(0),
        }
    }

    /// `a - b`, of two finite floats.
    pub fn difference(a: f64, b: f64) -> Self {
        match two_sum(a, -b) {
            (rounded, 0.0) => Self::new(rounded),
            _ => Self::new(a).plus(&Self::new(-b)),
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        Self {
            numerator: &self.numerator * &other.denominator + &other.numerator * &self.denominator,
            denominator: &self.denominator * &other.denominator,
        }
    }

    pub fn times(&self, other: &Self) -> Self {
        Self {
            numerator: &self.numerator * &other.numerator,
            denominator: &self.denominator * &other.denominator,
        }
    }

    /// `divisor` must not be zero.
    pub fn over(&self, divisor: &Self) -> Self {
        Self {
            numerator: &self.numerator * &divisor.denominator * divisor.numerator.signum(),
            denominator: &self.denominator * divisor.numerator.abs(),
        }
    }

    pub fn midpoint(&self, other: &Self) -> Self {
        let mut sum = self.plus(other);
        sum.denominator <<= 1;
        sum
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        (&self.numerator * &other.denominator).cmp(&(&other.numerator * &self.denominator))
    }

    /// The nearest float.
    pub fn round(self) -> f64 {
        let ratio = BigRational::new_raw(self.numerator, self.denominator);
        ratio.to_f64().unwrap_or(f64::NAN)
    }
}
