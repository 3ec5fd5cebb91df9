//! Sums and functions on eight floats at a time, which add up alike at every SIMD level.

use std::f64::consts::{LN_2, SQRT_2};

use fearless_simd::{Simd, f64x8, prelude::*};

/// The longest vector, by which a kernel may run past its last value.
pub const OVERRUN: usize = 8;

/// Eight values from `start` on, and zeros beyond the end.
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
        None => out[start..]
            .iter_mut()
            .zip(lanes.as_slice())
            .for_each(|(out, &lane)| *out = lane),
    }
}

/// The sum of the first `len` terms, which come eight from each start on.
#[inline(always)]
pub fn sum<S: Simd>(simd: S, len: usize, terms: impl Fn(usize) -> f64x8<S>) -> f64 {
    let (whole, mut sums) = (len / 8 * 8, f64x8::splat(simd, 0.0));
    for start in (0..whole).step_by(8) {
        sums += terms(start);
    }
    sums.reduce_sum() + terms(whole).as_slice()[..len - whole].iter().sum::<f64>()
}

/// The weighted sums of the finite `terms` of the eight rows from each start on.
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

/// The natural logarithm of positive values, to 1e-5.
#[inline(always)]
pub fn ln<S: Simd>(values: f64x8<S>) -> f64x8<S> {
    const FRACTION: u64 = (1 << 52) - 1;
    let bits = values.to_bits();
    // Integers below 2^52 turn into floats by being laid into the fraction of 2^52.
    let exponent = f64x8::from_bits((bits >> 52) | (1075 << 52)) - ((1u64 << 52) + 1023) as f64;
    let fraction = f64x8::from_bits((bits & FRACTION) | 1f64.to_bits());
    // ln f = 2 artanh((f - 1) / (f + 1)), about the middle of the octave.
    let ratio = (fraction - SQRT_2) / (fraction + SQRT_2);
    let squared = ratio * ratio;
    (exponent + 0.5) * LN_2 + ratio * (squared * (squared * 0.4 + 2.0 / 3.0) + 2.0)
}
