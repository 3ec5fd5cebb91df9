//! Order statistics of floats. No value may be NaN, and ranks count from 0.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, f64x8, i64x8, prelude::*};
use fearless_simd_macros::simd;

use super::secant_select::Keys;
use super::{Buffer, Random, try_collect};
use crate::Result;
use crate::parallel::{CHUNK, Context, vectorized};

/// Up to this many values, comparing all with all beats another partition.
const FEW: usize = 24;

/// A cut stays this many times a rough square root of the length clear of the ranks.
const MARGIN: f64 = 0.8;

/// Quickselect hands over to the standard library's worst-case linear method at this depth.
const DEPTH_LIMIT: u32 = 64;

/// The lengths at which counting with secant steps beats partitioning.
const SECANT_LENGTHS: Range<usize> = 256..4 * CHUNK;

/// From here on, filtering by a sample's bounds beats copying and partitioning everything.
const FILTER_FROM: usize = 2 * CHUNK;

/// The filter's margin in standard deviations: it misses, and starts over, once in 30,000 times.
const FILTER_MARGIN: f64 = 4.0;

/// Values computed at a time while filtering. They stay in the first-level cache.
const FILTER_BLOCK: usize = 512;

/// Writes the values of the ascending `ranks` to `found`, and leaves `values` in disarray.
pub fn select(
    context: &Context,
    values: &mut [f64],
    scratch: &mut [f64],
    ranks: &[usize],
    found: &mut [f64],
) {
    let scratch = &mut scratch[..values.len()];
    dispatch!(context.level(), simd => {
        let done = select_by_secants(simd, values, scratch, ranks, found);
        quickselect(simd, values, scratch, Wanted::new(&ranks[done..], &mut found[done..], 0));
    });
}

/// Selects among the few values that secant steps single out around each rank. Returns how many of
/// the ranks it found: it stops where ties or gaps mislead the steps.
#[simd]
fn select_by_secants<S: Simd>(
    simd: S,
    values: &[f64],
    scratch: &mut [f64],
    ranks: &[usize],
    found: &mut [f64],
) -> usize {
    if !SECANT_LENGTHS.contains(&values.len()) {
        return 0;
    }
    let quartiles = sample_quantiles(simd, values, [0.25, 0.75]);
    let Some(mut keys) = Keys::new(simd, values, quartiles, scratch) else {
        return 0;
    };
    let (mut near, mut scratch, mut done) = ([0.0; Keys::MOST_NEAR], [0.0; Keys::MOST_NEAR], 0);
    while let Some(places) = ranks.get(done).and_then(|&rank| keys.around(simd, rank)) {
        let (below, len) = (places.below, places.indices.len());
        for (near, &index) in near.iter_mut().zip(places.indices) {
            *near = values[index as usize];
        }
        let held = done..ranks.partition_point(|&rank| rank < below + len);
        done = held.end;
        let wanted = Wanted::new(&ranks[held.clone()], &mut found[held], below);
        quickselect(simd, &mut near[..len], &mut scratch[..len], wanted);
    }
    done
}

/// The `value`s of `items` that have the given ascending ranks.
pub fn order_statistics<T: Sync, const N: usize>(
    context: &Context,
    items: &[T],
    value: impl Fn(&T) -> f64 + Sync,
    ranks: [usize; N],
) -> Result<[f64; N]> {
    if items.len() >= FILTER_FROM
        && let Some(found) = select_by_filter(context, items, &value, ranks)?
    {
        return Ok(found);
    }
    let mut buffer = Buffer::zeroed(2 * items.len())?;
    let (values, scratch) = buffer.split_at_mut(items.len());
    vectorized!(context, evaluate(items, &value, values));
    let mut found = [0.0; N];
    select(context, values, scratch, &ranks, &mut found);
    Ok(found)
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

#[inline(always)]
fn evaluate<T>(items: &[T], value: &impl Fn(&T) -> f64, out: &mut [f64]) {
    for (out, item) in out.iter_mut().zip(items) {
        *out = value(item);
    }
}

/// One parallel pass that keeps only what lies between two quantiles of a sample (Floyd and
/// Rivest 1975, "Expected time bounds for selection"). `None` if a rank falls outside them.
fn select_by_filter<T: Sync, const N: usize>(
    context: &Context,
    items: &[T],
    value: &(impl Fn(&T) -> f64 + Sync),
    ranks: [usize; N],
) -> Result<Option<[f64; N]>> {
    let size = (items.len() as f64).powf(2.0 / 3.0) as usize;
    let mut sample = try_collect(
        Random::new(0, 0)
            .spread(size, items.len())
            .map(|at| value(&items[at])),
    )?;
    let margin = (FILTER_MARGIN * 0.5 * (size as f64).sqrt()) as usize;
    let scaled = |rank: usize| (rank as f64 / items.len() as f64 * size as f64) as usize;
    let ends = [
        scaled(ranks[0]).saturating_sub(margin),
        (scaled(ranks[N - 1]) + margin).min(size - 1),
    ];
    let mut bounds = [0.0; 2];
    select(
        context,
        &mut sample,
        &mut Buffer::zeroed(size)?,
        &ends,
        &mut bounds,
    );

    let pieces = context.map(
        items.chunks(CHUNK),
        |items| dispatch!(context.level(), simd => filter(simd, items, value, bounds)),
    )?;
    let [below, through_low, through_high] =
        [0, 1, 2].map(|tally| pieces.iter().map(|piece| piece.0[tally]).sum::<usize>());
    if ranks[0] < below || ranks[N - 1] >= through_high {
        return Ok(None);
    }
    let mut between = Buffer::concat(
        context,
        &try_collect(pieces.into_iter().map(|piece| piece.1))?,
    )?;
    let first = ranks.partition_point(|&rank| rank < through_low);
    let last = ranks.partition_point(|&rank| rank < through_low + between.len());
    let mut found = std::array::from_fn(|index| bounds[usize::from(index >= first)]);
    let inner = ranks.map(|rank| rank.saturating_sub(through_low));
    let mut scratch = Buffer::zeroed(between.len())?;
    select(
        context,
        &mut between,
        &mut scratch,
        &inner[first..last],
        &mut found[first..last],
    );
    Ok(Some(found))
}

/// Counts the values `< low`, `<= low` and `<= high`, and keeps those strictly between.
#[simd]
fn filter<S: Simd, T>(
    simd: S,
    items: &[T],
    value: &impl Fn(&T) -> f64,
    [low, high]: [f64; 2],
) -> Result<([usize; 3], Vec<f64>)> {
    let lanes = S::f64s::LEN;
    let (mut tallies, mut between) = ([0; 3], Vec::new());
    let (mut block, mut kept) = ([0.0; FILTER_BLOCK], [0.0; FILTER_BLOCK]);
    for items in items.chunks(FILTER_BLOCK) {
        evaluate(items, value, &mut block);
        block[items.len()..].fill(f64::NAN);
        let mut count = 0;
        for values in block.chunks_exact(lanes) {
            let values = S::f64s::from_slice(simd, values);
            tallies[0] += values.simd_lt(low).to_bitmask().count_ones() as usize;
            tallies[1] += values.simd_le(low).to_bitmask().count_ones() as usize;
            tallies[2] += values.simd_le(high).to_bitmask().count_ones() as usize;
            let inside = values.simd_gt(low) & values.simd_lt(high);
            values
                .compress(inside)
                .store_slice(&mut kept[count..][..lanes]);
            count += inside.to_bitmask().count_ones() as usize;
        }
        between.try_reserve(count)?;
        between.extend_from_slice(&kept[..count]);
    }
    Ok((tallies, between))
}

/// The ranks that lie in a part of the values, of which `below` precede that part.
struct Wanted<'a> {
    ranks: &'a [usize],
    found: &'a mut [f64],
    below: usize,
    depth: u32,
    /// The pivots on either side of the part, where they are known and it seems evenly filled.
    bounds: [f64; 2],
}

impl<'a> Wanted<'a> {
    fn new(ranks: &'a [usize], found: &'a mut [f64], below: usize) -> Self {
        Self {
            ranks,
            found,
            below,
            depth: 0,
            bounds: [f64::NAN; 2],
        }
    }
}

#[simd]
fn quickselect<S: Simd>(simd: S, values: &mut [f64], scratch: &mut [f64], wanted: Wanted) {
    let Wanted {
        ranks,
        found,
        below,
        depth,
        bounds,
    } = wanted;
    let len = values.len();
    if ranks.is_empty() {
        return;
    }
    if len <= 16 {
        return select_among_few::<S, 2>(simd, values, ranks, below, found);
    }
    if len <= FEW {
        return select_among_few::<S, { FEW / 8 }>(simd, values, ranks, below, found);
    }
    if depth == DEPTH_LIMIT {
        for (rank, found) in ranks.iter().zip(found) {
            *found = *values
                .select_nth_unstable_by(rank - below, f64::total_cmp)
                .1;
        }
        return;
    }

    let aim = aim(len, ranks, below);
    let guess = bounds[0] + (bounds[1] - bounds[0]) * aim;
    let is_guessed = bounds[0] < guess && guess < bounds[1];
    let pivot = if is_guessed {
        guess
    } else {
        sample_quantiles(simd, values, [aim])[0]
    };
    let mut lows = partition::<S, false>(simd, values, scratch, pivot);
    let lows_are_ties = lows == 0 && !is_guessed;
    if lows_are_ties {
        values.copy_from_slice(scratch);
        lows = partition::<S, true>(simd, values, scratch, pivot);
    }

    let split = ranks.iter().filter(|&&rank| rank < below + lows).count();
    let (found_low, found_high) = found.split_at_mut(split);
    let (low_values, high_scratch) = values.split_at_mut(lows);
    let (high_values, low_scratch) = scratch.split_at_mut(len - lows);
    // After a poor guess, the next pivot comes from the values themselves.
    let is_even = !is_guessed
        || (lows as f64 - aim * len as f64).abs() < 0.2 * len as f64 && 0 < lows && lows < len;
    let (depth, [least, most]) = (depth + 1, if is_even { bounds } else { [f64::NAN; 2] });
    if lows_are_ties {
        found_low.fill(pivot);
    } else if split > 0 {
        let wanted = Wanted {
            ranks: &ranks[..split],
            found: found_low,
            below,
            depth,
            bounds: [least, pivot],
        };
        quickselect(simd, low_values, low_scratch, wanted);
    }
    if split < ranks.len() {
        let wanted = Wanted {
            ranks: &ranks[split..],
            found: found_high,
            below: below + lows,
            depth,
            bounds: [pivot, most],
        };
        quickselect(simd, high_values, high_scratch, wanted);
    }
}

/// Where to cut, as a share of the values: in the widest stretch that holds no rank. At either end
/// that is just short of the ranks, and between two it is halfway.
#[inline(always)]
fn aim(len: usize, ranks: &[usize], below: usize) -> f64 {
    let unit = (len as f64).recip();
    let share = |rank: usize| ((rank - below) as f64 + 0.5) * unit;
    let (first, last) = (share(ranks[0]), share(ranks[ranks.len() - 1]));
    let margin = MARGIN * unit * f64::from(1 << (len.ilog2() / 2));
    let mut best = if first > 1.0 - last {
        (first, first - margin)
    } else {
        (1.0 - last, last + margin)
    };
    for pair in ranks.windows(2) {
        let (lower, upper) = (share(pair[0]), share(pair[1]));
        best = if upper - lower > best.0 {
            (upper - lower, lower.midpoint(upper))
        } else {
            best
        };
    }
    best.1
}

/// Some of the values, near the given shares of them.
#[inline(always)]
fn sample_quantiles<S: Simd, const N: usize>(
    simd: S,
    values: &[f64],
    shares: [f64; N],
) -> [f64; N] {
    const SIZE: usize = 16;
    let step = values.len() / SIZE;
    let mut sample = [0.0; SIZE];
    sample
        .iter_mut()
        .enumerate()
        .for_each(|(at, out)| *out = values[at * step + step / 2]);
    let ranks = shares.map(|share| ((share * SIZE as f64) as usize).clamp(2, SIZE - 3));
    let mut quantiles = [0.0; N];
    select_among_few::<S, 2>(simd, &sample, &ranks, 0, &mut quantiles);
    quantiles
}

/// Packs the values below (or `THROUGH`) the pivot at the start of `values`, and the others at the
/// start of `highs`. Returns the number of the former.
#[inline(always)]
fn partition<S: Simd, const THROUGH: bool>(
    simd: S,
    values: &mut [f64],
    highs: &mut [f64],
    pivot: f64,
) -> usize {
    let lanes = S::f64s::LEN;
    let (mut read, mut lows) = (0, 0);
    while read + lanes <= values.len() {
        let vector = S::f64s::from_slice(simd, &values[read..read + lanes]);
        let is_low = if THROUGH {
            vector.simd_le(pivot)
        } else {
            vector.simd_lt(pivot)
        };
        vector
            .compress(is_low)
            .store_slice(&mut values[lows..lows + lanes]);
        vector
            .compress(if THROUGH {
                vector.simd_gt(pivot)
            } else {
                vector.simd_ge(pivot)
            })
            .store_slice(&mut highs[read - lows..read - lows + lanes]);
        lows += is_low.to_bitmask().count_ones() as usize;
        read += lanes;
    }
    for read in read..values.len() {
        let value = values[read];
        values[lows] = value;
        highs[read - lows] = value;
        lows += usize::from(if THROUGH {
            value <= pivot
        } else {
            value < pivot
        });
    }
    lows
}

/// The value of rank `k` is the largest one that has at most `k` smaller values.
#[inline(always)]
fn select_among_few<S: Simd, const VECTORS: usize>(
    simd: S,
    values: &[f64],
    ranks: &[usize],
    below: usize,
    found: &mut [f64],
) {
    let mut padded = [f64::INFINITY; FEW];
    padded[..values.len()].copy_from_slice(values);
    let mut vectors = [f64x8::splat(simd, 0.0); VECTORS];
    let mut smaller = [i64x8::splat(simd, 0); VECTORS];
    for (vector, values) in vectors.iter_mut().zip(padded.chunks_exact(8)) {
        *vector = f64x8::from_slice(simd, values);
    }
    for &value in values {
        for (count, vector) in smaller.iter_mut().zip(&vectors) {
            *count -= vector.simd_gt(value).to_vector();
        }
    }
    for (rank, found) in ranks.iter().zip(found) {
        let mut largest = f64x8::splat(simd, f64::NEG_INFINITY);
        for (count, vector) in smaller.iter().zip(&vectors) {
            largest = count
                .simd_le((rank - below) as i64)
                .select(largest.max(*vector), largest);
        }
        *found = largest.reduce_max();
    }
}
