//! Selection from many values in one parallel pass (Floyd and Rivest 1975, "Expected time bounds
//! for selection").
//!
//! Two quantiles of a random sample give bounds that almost certainly enclose the wanted ranks. The
//! pass counts the values outside the bounds and keeps those between them, among which the ranks
//! are then selected. Values equal to a bound are only counted, so many ties cost no memory.

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::{evaluate, select};
use crate::Result;
use crate::numeric::{Buffer, Random, try_collect};
use crate::parallel::{CHUNK, Context};

/// The sample has `n` to this power of the `n` values.
///
/// Derived: a sample of `m` keeps about `n / sqrt(m)` values between the bounds, and this exponent
/// makes the two sizes grow alike.
const SAMPLE_EXPONENT: f64 = 2.0 / 3.0;

/// How far each bound lies beyond the wanted ranks, in standard deviations of a sample rank.
///
/// Chosen so that a bound misses about once in 30,000 times, by the normal approximation. A wider
/// margin keeps more values, and a miss costs a selection from all of them.
const MARGIN_SIGMAS: f64 = 4.0;

/// The number of values computed at a time. Chosen so that they stay in the first-level cache.
const BLOCK_LEN: usize = 512;

/// What the pass found in one piece of the items.
struct FilteredPiece {
    below_low: usize,
    at_or_below_low: usize,
    at_or_below_high: usize,
    /// The values that lie strictly between the bounds.
    between: Vec<f64>,
}

/// The `value`s that have the given `ranks`, or `None` if a rank falls outside the bounds.
pub(super) fn select_by_filtering<T: Sync, const N: usize>(
    context: &Context,
    items: &[T],
    value: &(impl Fn(&T) -> f64 + Sync),
    ranks: [usize; N],
) -> Result<Option<[f64; N]>> {
    let [low, high] = bounds_from_sample(context, items, value, ranks[0], ranks[N - 1])?;
    let pieces = context.map(
        items.chunks(CHUNK),
        |items| dispatch!(context.level(), simd => filter(simd, items, value, low, high)),
    )?;
    let below_low: usize = pieces.iter().map(|piece| piece.below_low).sum();
    let at_or_below_low: usize = pieces.iter().map(|piece| piece.at_or_below_low).sum();
    let at_or_below_high: usize = pieces.iter().map(|piece| piece.at_or_below_high).sum();
    if ranks[0] < below_low || ranks[N - 1] >= at_or_below_high {
        return Ok(None);
    }
    let parts = try_collect(pieces.into_iter().map(|piece| piece.between))?;
    let mut between = Buffer::concat(context, &parts)?;
    drop(parts);

    // The ranks before `first` belong to values equal to the low bound, and those from `end` on to
    // values equal to the high one.
    let first = ranks.partition_point(|&rank| rank < at_or_below_low);
    let end = ranks.partition_point(|&rank| rank < at_or_below_low + between.len());
    let mut selected = std::array::from_fn(|index| if index < first { low } else { high });
    let ranks_between = ranks.map(|rank| rank.saturating_sub(at_or_below_low));
    let mut scratch = Buffer::zeroed(between.len())?;
    select(
        context,
        &mut between,
        &mut scratch,
        &ranks_between[first..end],
        &mut selected[first..end],
    );
    Ok(Some(selected))
}

/// Two values that very probably enclose those of `first_rank` and `last_rank`.
fn bounds_from_sample<T>(
    context: &Context,
    items: &[T],
    value: &impl Fn(&T) -> f64,
    first_rank: usize,
    last_rank: usize,
) -> Result<[f64; 2]> {
    let size = (items.len() as f64).powf(SAMPLE_EXPONENT) as usize;
    let mut random = Random::new(0, 0);
    let indices = random.spread(size, items.len());
    let mut sample = try_collect(indices.map(|index| value(&items[index])))?;

    // The rank of a value in the sample is binomial, with at most this standard deviation.
    let sigma = 0.5 * (size as f64).sqrt();
    let margin = (MARGIN_SIGMAS * sigma) as usize;
    let in_sample = |rank: usize| (rank as f64 / items.len() as f64 * size as f64) as usize;
    let ranks = [
        in_sample(first_rank).saturating_sub(margin),
        (in_sample(last_rank) + margin).min(size - 1),
    ];
    let mut scratch = Buffer::zeroed(size)?;
    let mut bounds = [0.0; 2];
    select(context, &mut sample, &mut scratch, &ranks, &mut bounds);
    Ok(bounds)
}

#[simd]
fn filter<S: Simd, T>(
    simd: S,
    items: &[T],
    value: &impl Fn(&T) -> f64,
    low: f64,
    high: f64,
) -> Result<FilteredPiece> {
    let lanes = S::f64s::LEN;
    let mut below_low = 0;
    let mut at_or_below_low = 0;
    let mut at_or_below_high = 0;
    let mut between = Vec::new();
    let mut block = [0.0; BLOCK_LEN];
    let mut kept = [0.0; BLOCK_LEN];
    for items in items.chunks(BLOCK_LEN) {
        evaluate(items, value, &mut block);
        // NaN fails every comparison, so the padding is neither counted nor kept.
        block[items.len()..].fill(f64::NAN);
        let mut kept_len = 0;
        for values in block.chunks_exact(lanes) {
            let values = S::f64s::from_slice(simd, values);
            below_low += values.simd_lt(low).to_bitmask().count_ones() as usize;
            at_or_below_low += values.simd_le(low).to_bitmask().count_ones() as usize;
            at_or_below_high += values.simd_le(high).to_bitmask().count_ones() as usize;
            let is_between = values.simd_gt(low) & values.simd_lt(high);
            values
                .compress(is_between)
                .store_slice(&mut kept[kept_len..][..lanes]);
            kept_len += is_between.to_bitmask().count_ones() as usize;
        }
        between.try_reserve(kept_len)?;
        between.extend_from_slice(&kept[..kept_len]);
    }
    Ok(FilteredPiece {
        below_low,
        at_or_below_low,
        at_or_below_high,
        between,
    })
}
