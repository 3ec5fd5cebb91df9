//! Order statistics of floats: the values that have given ranks.
//!
//! No value may be NaN. Ranks count from 0, and are given in ascending order.
//!
//! There are three methods, which all give the exact answer:
//!
//! - [`quickselect`] partitions the values with SIMD. It works on any input, and the other two
//!   methods finish with it.
//! - [`secant`] narrows down a medium number of values by counting them, without moving any.
//! - [`floyd_rivest`] narrows down a large number in one parallel pass, without copying them all.

mod floyd_rivest;
mod quickselect;
mod secant;

use fearless_simd::{Simd, dispatch};

use super::Buffer;
use crate::Result;
use crate::parallel::{CHUNK, Context, vectorized};
use floyd_rivest::select_by_filtering;
use quickselect::{RankQuery, quickselect};
use secant::select_by_secants;

/// The least number of items for which Floyd and Rivest's filter is used.
///
/// Chosen as a trade-off: the filter avoids a copy of all values and runs in parallel, but it must
/// first draw a sample and select from it. From here on it has at least two pieces to share out.
const MIN_FILTER_LEN: usize = 2 * CHUNK;

/// Writes the values that have the given `ranks` to `selected`.
///
/// This overwrites `values`, and `scratch`, which must be at least as long.
pub fn select(
    context: &Context,
    values: &mut [f64],
    scratch: &mut [f64],
    ranks: &[usize],
    selected: &mut [f64],
) {
    let scratch = &mut scratch[..values.len()];
    dispatch!(context.level(), simd => select_with(simd, values, scratch, ranks, selected));
}

#[inline(always)]
fn select_with<S: Simd>(
    simd: S,
    values: &mut [f64],
    scratch: &mut [f64],
    ranks: &[usize],
    selected: &mut [f64],
) {
    let done = select_by_secants(simd, values, scratch, ranks, selected);
    let remaining = RankQuery::new(&ranks[done..], &mut selected[done..], 0);
    quickselect(simd, values, scratch, remaining);
}

/// The `value`s of `items` that have the given `ranks`.
pub fn order_statistics<T: Sync, const N: usize>(
    context: &Context,
    items: &[T],
    value: impl Fn(&T) -> f64 + Sync,
    ranks: [usize; N],
) -> Result<[f64; N]> {
    if items.len() >= MIN_FILTER_LEN
        && let Some(selected) = select_by_filtering(context, items, &value, ranks)?
    {
        return Ok(selected);
    }
    let mut buffer = Buffer::zeroed(2 * items.len())?;
    let (values, scratch) = buffer.split_at_mut(items.len());
    vectorized!(context, evaluate(items, &value, values));
    let mut selected = [0.0; N];
    select(context, values, scratch, &ranks, &mut selected);
    Ok(selected)
}

/// The median `value` of `items`, or NaN if there are none.
pub fn median<T: Sync>(
    context: &Context,
    items: &[T],
    value: impl Fn(&T) -> f64 + Sync,
) -> Result<f64> {
    if items.is_empty() {
        return Ok(f64::NAN);
    }
    let ranks = [(items.len() - 1) / 2, items.len() / 2];
    let [lower, upper] = order_statistics(context, items, value, ranks)?;
    Ok(lower.midpoint(upper))
}

/// Writes the `value` of each item to `out`.
#[inline(always)]
fn evaluate<T>(items: &[T], value: &impl Fn(&T) -> f64, out: &mut [f64]) {
    for (out, item) in out.iter_mut().zip(items) {
        *out = value(item);
    }
}
