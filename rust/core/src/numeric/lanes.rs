//! Loads, stores, sums and a logarithm on vectors of eight floats.
//!
//! The vectors have eight lanes whatever the processor's own width, so a sum adds its terms in the
//! same order at every SIMD level.

use std::f64::consts::{LN_2, SQRT_2};

use fearless_simd::{Simd, f64x8, prelude::*};

/// The padding that lets a kernel read or write a whole vector at the end of a buffer. Derived: the
/// widest vectors hold eight floats.
pub const OVERRUN: usize = 8;

/// Loads eight values from `start` on. Lanes beyond the end of `values` are zero.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f64], start: usize) -> f64x8<S> {
    match values.get(start..start + 8) {
        Some(full) => f64x8::from_slice(simd, full),
        None => f64x8::from_fn(simd, |lane| {
            values.get(start + lane).copied().unwrap_or(0.0)
        }),
    }
}

/// Writes as many of the lanes from `start` on as there is room for.
#[inline(always)]
pub fn store<S: Simd>(lanes: f64x8<S>, out: &mut [f64], start: usize) {
    match out.get_mut(start..start + 8) {
        Some(full) => lanes.store_slice(full),
        None => {
            for (out, &lane) in out[start..].iter_mut().zip(lanes.as_slice()) {
                *out = lane;
            }
        }
    }
}

/// The sum of `len` terms. `terms(start)` gives the eight from `start` on, and any beyond `len` are
/// ignored.
#[inline(always)]
pub fn sum<S: Simd>(simd: S, len: usize, terms: impl Fn(usize) -> f64x8<S>) -> f64 {
    let tail_start = len / 8 * 8;
    let mut sums = f64x8::splat(simd, 0.0);
    for start in (0..tail_start).step_by(8) {
        sums += terms(start);
    }
    let tail = terms(tail_start);
    sums.reduce_sum() + tail.as_slice()[..len - tail_start].iter().sum::<f64>()
}

/// `N` weighted sums over the rows. `terms(start)` gives each sum's terms for the eight rows from
/// `start` on. They must be finite even beyond the last row, where they get a weight of zero.
#[inline(always)]
pub fn weighted_sums<S: Simd, const N: usize>(
    simd: S,
    weights: &[f64],
    mut terms: impl FnMut(usize) -> [f64x8<S>; N],
) -> [f64; N] {
    let mut sums = [f64x8::splat(simd, 0.0); N];
    for start in (0..weights.len()).step_by(8) {
        let weights = load(simd, weights, start);
        for (sum, term) in sums.iter_mut().zip(terms(start)) {
            *sum = term.mul_add(weights, *sum);
        }
    }
    let mut totals = [0.0; N];
    for (total, sum) in totals.iter_mut().zip(sums) {
        *total = sum.reduce_sum();
    }
    totals
}

/// The natural logarithm of positive values, with an absolute error of about 1e-5 at most.
#[inline(always)]
pub fn ln<S: Simd>(values: f64x8<S>) -> f64x8<S> {
    // The layout of an IEEE 754 double.
    const FRACTION_BITS: u32 = 52;
    const FRACTION_MASK: u64 = (1 << FRACTION_BITS) - 1;
    const EXPONENT_BIAS: f64 = 1023.0;
    const TWO_TO_THE_52: f64 = (1u64 << FRACTION_BITS) as f64;

    // Each value is `mantissa * 2^exponent`, with a mantissa from 1 to 2. AVX2 cannot convert 64-bit
    // integers to floats, but writing an integer into the fraction bits of 2^52 adds it to 2^52.
    let bits = values.to_bits();
    let shifted_exponent = f64x8::from_bits((bits >> FRACTION_BITS) | TWO_TO_THE_52.to_bits());
    let exponent = shifted_exponent - (TWO_TO_THE_52 + EXPONENT_BIAS);
    let mantissa = f64x8::from_bits((bits & FRACTION_MASK) | 1f64.to_bits());

    // ln(mantissa) = ln(2) / 2 + 2 artanh(ratio), and the ratio is small enough for three terms of
    // the series 2 artanh(r) = 2 r + 2/3 r^3 + 2/5 r^5 + ...
    let ratio = (mantissa - SQRT_2) / (mantissa + SQRT_2);
    let squared = ratio * ratio;
    (exponent + 0.5) * LN_2 + ratio * (squared * (squared * 0.4 + 2.0 / 3.0) + 2.0)
}
