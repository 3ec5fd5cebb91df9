//! Arithmetic without rounding error.
//!
//! [`exact_mul_add`] is fast, and holds its result as a sum of floats. [`Fraction`] uses big
//! integers, and serves where floats would overflow or underflow, or where a division is needed.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Float, Signed, ToPrimitive};

/// The rounding error of a smaller product than this may underflow, and so be inexact itself.
///
/// Derived: a product has 106 bits, which all lie above the smallest float, 2^-1074, if the product
/// exceeds 2^-968 or about 4e-292. The constant leaves a margin above that.
pub const SMALLEST_SAFE_PRODUCT: f64 = 1e-285;

/// An integer that sorts as `value` does. Both signs of zero give the same integer.
#[inline(always)]
pub fn ordered_bits(value: f64) -> i64 {
    // Adding zero turns -0 into 0.
    let bits = (value + 0.0).to_bits() as i64;
    // The bits of negative floats run in reverse order, so all but their sign bit are flipped.
    bits ^ ((bits >> 63) & i64::MAX)
}

/// The rounded sum and its error (Knuth's TwoSum).
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// `a * x + y` as a sum of three floats. Each is the correct rounding of the remainder after the
/// earlier ones, so comparing two such triples term by term compares their sums.
///
/// The result is exact unless `a * x` overflows or is below [`SMALLEST_SAFE_PRODUCT`].
///
/// Boldo and Muller (2011), "Exact and approximated error of the FMA".
#[inline(always)]
pub fn exact_mul_add(a: f64, x: f64, y: f64) -> [f64; 3] {
    let leading = a.mul_add(x, y);
    let product = a * x;
    let product_error = a.mul_add(x, -product);
    let (small, small_error) = two_sum(y, product_error);
    let (large, large_error) = two_sum(product, small);
    let (middle, last) = two_sum((large - leading) + large_error, small_error);
    [leading, middle, last]
}

/// A rational number of any size, for the rare steps that floats cannot decide.
///
/// It is never reduced to lowest terms. Each value goes through only a few operations, so finding
/// the greatest common divisor would cost more than it saves.
#[derive(Clone)]
pub struct Fraction {
    numerator: BigInt,
    /// Always positive.
    denominator: BigInt,
}

impl Fraction {
    /// `value` must be finite.
    pub fn new(value: f64) -> Self {
        let (mantissa, exponent, sign) = value.integer_decode();
        // Zero decodes with a very negative exponent, which would make a needlessly long integer.
        let exponent = if mantissa == 0 { 0 } else { exponent };
        Self {
            numerator: BigInt::from(mantissa as i64 * i64::from(sign)) << exponent.max(0),
            denominator: BigInt::from(1) << (-exponent).max(0),
        }
    }

    pub fn integer(value: i128) -> Self {
        Self {
            numerator: value.into(),
            denominator: BigInt::from(1),
        }
    }

    /// `a - b`, of two finite floats.
    pub fn difference(a: f64, b: f64) -> Self {
        match two_sum(a, -b) {
            // Without rounding error, one float is enough.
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

    pub fn minus(&self, other: &Self) -> Self {
        Self {
            numerator: &self.numerator * &other.denominator - &other.numerator * &self.denominator,
            denominator: &self.denominator * &other.denominator,
        }
    }

    pub fn times(&self, other: &Self) -> Self {
        Self {
            numerator: &self.numerator * &other.numerator,
            denominator: &self.denominator * &other.denominator,
        }
    }

    /// The quotient. `divisor` must not be zero.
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
