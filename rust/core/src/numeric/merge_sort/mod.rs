//! A merge sort that counts inversions, in SIMD and in parallel.
//!
//! A key is one integer: the value's leading bits, then the item's position. The position makes
//! keys distinct and the sort stable. It also tells which half of a merge a key came from, so the
//! inversions follow from where the left half's keys land, and the merge needs no branches.
//!
//! Read as floats, keys are positive and normal, and so sort alike. AVX2 and NEON have a minimum
//! and a maximum of floats, but not of 64-bit integers.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::ordered_bits;
use crate::Result;
use crate::parallel::{CHUNK, Context};

/// Vectors merged in one step. Four hide the latency of finding out where the next step starts.
const VECTORS: usize = 4;
const WIDEST_WINDOW: usize = VECTORS * 8;

/// Output in one piece of a parallel merge. Shorter merges already run beside their siblings.
const MERGE_PIECE: usize = 2 * CHUNK;

/// Copying fewer keys than this costs less than finding out which of them have to move.
const IN_PLACE_FROM: usize = 512;

type Window<S> = [<S as Simd>::f64s; VECTORS];

/// Leading bits for a key, which never sort otherwise than `value` does.
#[inline(always)]
pub fn leading_bits(value: f64) -> i64 {
    const LARGEST: f64 = f64::MAX / 4.0;
    ((ordered_bits(value.clamp(-LARGEST, LARGEST)) ^ i64::MIN) as u64 >> 1) as i64
}

/// Sorts `keys` and returns the number of pairs that were out of order.
///
/// `key & position_mask` must rise along `keys`, and each key must be the bits of a positive,
/// normal float.
pub fn sort_and_count_inversions(
    context: &Context,
    keys: &mut [i64],
    scratch: &mut [i64],
    position_mask: i64,
) -> Result<u64> {
    let scratch = &mut scratch[..keys.len()];
    dispatch!(context.level(), simd => sort(simd, context, keys, scratch, position_mask, false))
}

/// Levels of the recursion alternate between the two buffers, so nothing is copied back. Where the
/// keys look nearly sorted they stay in place instead, and only the halves' overlap is merged.
fn sort<S: Simd>(
    simd: S,
    context: &Context,
    keys: &mut [i64],
    scratch: &mut [i64],
    position_mask: i64,
    into_scratch: bool,
) -> Result<u64> {
    let (len, window) = (keys.len(), VECTORS * S::i64s::LEN);
    if len <= window {
        return Ok(sort_window(simd, keys, into_scratch.then_some(scratch)));
    }
    let middle = len.div_ceil(window).div_ceil(2) * window;
    let first_of_right = keys[middle] & position_mask;
    let in_place =
        !into_scratch && len >= IN_PLACE_FROM && keys.iter().step_by(len / 8).is_sorted();
    let halves_into_scratch = !into_scratch && !in_place;
    let (left, right) = keys.split_at_mut(middle);
    let (left_scratch, right_scratch) = scratch.split_at_mut(middle);
    let (in_left, in_right) = context.join(
        len,
        || {
            sort(
                simd,
                context,
                left,
                left_scratch,
                position_mask,
                halves_into_scratch,
            )
        },
        || {
            sort(
                simd,
                context,
                right,
                right_scratch,
                position_mask,
                halves_into_scratch,
            )
        },
    )?;

    let mut overlap = 0..len;
    if in_place {
        let start = left.partition_point(|&key| key < right[0]);
        let end = middle + right.partition_point(|&key| key < left[middle - 1]);
        overlap = start / window * window..len.min(end.next_multiple_of(window));
        context.fill(&mut scratch[overlap.clone()], CHUNK, |place, copy| {
            copy.copy_from_slice(&keys[overlap.clone()][place]);
            Ok(())
        })?;
    }
    let (source, out) = if into_scratch {
        (keys, scratch)
    } else {
        (scratch, keys)
    };
    let (left, right) = (&source[overlap.start..middle], &source[middle..overlap.end]);
    let halves = Halves {
        left,
        right,
        position_mask,
        first_of_right,
    };
    if overlap.len() <= MERGE_PIECE {
        let across = merge(
            simd,
            &halves,
            0..left.len(),
            0..right.len(),
            &mut out[overlap],
        );
        return Ok(in_left + in_right + across);
    }
    let across = context.fill(&mut out[overlap], MERGE_PIECE, |place, out| {
        let (start, end) = (halves.left_among(place.start), halves.left_among(place.end));
        Ok(merge(
            simd,
            &halves,
            start..end,
            place.start - start..place.end - end,
            out,
        ))
    })?;
    Ok(in_left + in_right + across.iter().sum::<u64>())
}

/// Sorts at most one window, by counting the smaller keys of each key.
#[simd]
fn sort_window<S: Simd>(simd: S, keys: &mut [i64], elsewhere: Option<&mut [i64]>) -> u64 {
    let (len, lanes) = (keys.len(), S::i64s::LEN);
    let mut padded = [f64::MAX.to_bits() as i64; WIDEST_WINDOW + 1];
    match keys.get(..VECTORS * lanes) {
        Some(full) => padded[..VECTORS * lanes].copy_from_slice(full),
        None => padded[..len].copy_from_slice(keys),
    }
    if padded
        .iter()
        .zip(&padded[1..=VECTORS * lanes])
        .fold(true, |rises, (a, b)| rises & (a <= b))
    {
        elsewhere
            .into_iter()
            .for_each(|out| out.copy_from_slice(keys));
        return 0;
    }
    let window = load(simd, &padded).map(|vector| vector.bitcast::<S::i64s>());
    let (zero, lane) = (
        S::i64s::splat(simd, 0),
        S::i64s::from_fn(simd, |lane| lane as i64),
    );
    let (mut smaller, mut inversions) = ([zero; VECTORS], zero);
    // From the last key back, so that a key's count on reaching itself is its inversions.
    for own in (0..VECTORS).rev() {
        for own_lane in (0..lanes).rev() {
            let key = S::i64s::splat(simd, padded[own * lanes + own_lane]);
            for (count, vector) in smaller.iter_mut().zip(window) {
                *count -= vector.simd_gt(key).to_vector();
            }
            inversions += smaller[own] & lane.simd_eq(own_lane as i64).to_vector();
        }
    }
    let mut places = [0; WIDEST_WINDOW];
    for (count, places) in smaller.iter().zip(places.chunks_exact_mut(lanes)) {
        count.store_slice(places);
    }
    let out = elsewhere.unwrap_or(keys);
    let mut scatter = |len: usize| {
        padded[..len]
            .iter()
            .zip(&places)
            .for_each(|(&key, &place)| out[place as usize] = key);
    };
    // A constant length unrolls the loop.
    if len == VECTORS * lanes {
        scatter(VECTORS * lanes)
    } else {
        scatter(len)
    }
    inversions.reduce_sum() as u64
}

#[inline(always)]
fn load<S: Simd>(simd: S, keys: &[i64]) -> Window<S> {
    let lanes = S::f64s::LEN;
    let mut window = [S::f64s::splat(simd, 0.0); VECTORS];
    for (vector, keys) in window
        .iter_mut()
        .zip(keys[..VECTORS * lanes].chunks_exact(lanes))
    {
        *vector = S::i64s::from_slice(simd, keys).bitcast();
    }
    window
}

/// Sorts a window that rises and then falls, or the reverse (Batcher 1968, "Sorting networks and
/// their applications").
#[inline(always)]
fn sort_bitonic<S: Simd>(simd: S, [a, b, c, d]: Window<S>) -> Window<S> {
    let (a, b, c, d) = (a.min(c), b.min(d), a.max(c), b.max(d));
    let (first, second) = sort_within(simd, a.min(b), a.max(b));
    let (third, fourth) = sort_within(simd, c.min(d), c.max(d));
    [first, second, third, fourth]
}

/// Sorts each of two bitonic vectors. They trade lanes so that keys to be compared face each other.
#[inline(always)]
fn sort_within<S: Simd>(simd: S, mut a: S::f64s, mut b: S::f64s) -> (S::f64s, S::f64s) {
    for stage in (0..S::f64s::LEN.ilog2()).rev() {
        let apart = 1 << stage;
        let lower = S::f64s::from_fn(simd, |at| {
            if at & apart == 0 {
                a[at]
            } else {
                b[at ^ apart]
            }
        });
        let upper = S::f64s::from_fn(simd, |at| {
            if at & apart == 0 {
                a[at ^ apart]
            } else {
                b[at]
            }
        });
        (a, b) = (lower.min(upper), lower.max(upper));
    }
    a.interleave(b)
}

/// Two sorted runs, of which the left one held the earlier positions.
struct Halves<'a> {
    left: &'a [i64],
    right: &'a [i64],
    position_mask: i64,
    first_of_right: i64,
}

impl Halves<'_> {
    /// How many of the `count` smallest keys are in the left half.
    fn left_among(&self, count: usize) -> usize {
        let (mut low, mut high) = (
            count.saturating_sub(self.right.len()),
            count.min(self.left.len()),
        );
        while low < high {
            let middle = low.midpoint(high);
            if self.left[middle] < self.right[count - middle - 1] {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// Writes the smaller (or else the larger) half of two windows to `out`, sorted. Returns how
    /// many of those keys are from the left, and adds up their places in `out` in `places`.
    #[inline(always)]
    fn merge_windows<S: Simd, const SMALLER: bool>(
        &self,
        (left_start, right_start): (usize, usize),
        out: &mut [i64],
        places: &mut S::i64s,
    ) -> usize {
        let (simd, lanes) = (places.token(), S::i64s::LEN);
        let width = VECTORS * lanes;
        let (left, right) = (
            &self.left[left_start..][..width],
            &self.right[right_start..][..width],
        );
        let out = &mut out[..width];
        // Nearly sorted input mostly takes this way out.
        if left[width - 1] < right[0] {
            out.copy_from_slice(if SMALLER { left } else { right });
            if SMALLER {
                *places += (width * (width - 1) / 2 / lanes) as i64;
            }
            return if SMALLER { width } else { 0 };
        }

        let (mut window, right) = (load(simd, left), load(simd, right));
        let mut taken = 0;
        for (vector, opposite) in window.iter_mut().zip(right.into_iter().rev()) {
            let opposite = opposite.reverse();
            let kept = if SMALLER {
                vector.simd_lt(opposite)
            } else {
                vector.simd_gt(opposite)
            };
            taken += kept.to_bitmask().count_ones() as usize;
            *vector = if SMALLER {
                vector.min(opposite)
            } else {
                vector.max(opposite)
            };
        }
        for (index, (vector, out)) in sort_bitonic(simd, window)
            .into_iter()
            .zip(out.chunks_exact_mut(lanes))
            .enumerate()
        {
            let vector: S::i64s = vector.bitcast();
            vector.store_slice(out);
            let place = S::i64s::from_fn(simd, |lane| (index * lanes + lane) as i64);
            let from_left = (vector & self.position_mask).simd_lt(self.first_of_right);
            *places += place & from_left.to_vector();
        }
        taken
    }
}

/// Merges the given stretches of the halves, from both ends at once, and returns the number of
/// keys of the whole right half that the stretch of the left half passes.
#[simd]
fn merge<S: Simd>(
    simd: S,
    halves: &Halves,
    mut left: Range<usize>,
    mut right: Range<usize>,
    out: &mut [i64],
) -> u64 {
    let width = VECTORS * S::i64s::LEN;
    let origin = left.start + right.start;
    let mut places = S::i64s::splat(simd, 0);
    let mut passed = 0;
    // A left key passes the right keys of earlier windows, and as many in its own window as it
    // lands beyond the place that it would have had with left keys alone.
    let passed_by = |taken: usize, earlier: usize| {
        let taken = taken as i64;
        taken * earlier as i64 - taken * (taken - 1) / 2
    };
    loop {
        let remaining = left.len() + right.len();
        let fits =
            left.start + width <= halves.left.len() && right.start + width <= halves.right.len();
        if remaining >= width && fits {
            let out = &mut out[left.start + right.start - origin..];
            let taken =
                halves.merge_windows::<S, true>((left.start, right.start), out, &mut places);
            passed += passed_by(taken, right.start);
            left.start += taken;
            right.start += width - taken;
        }
        if left.len() + right.len() >= width && left.end >= width && right.end >= width {
            let out = &mut out[left.end + right.end - width - origin..];
            let starts = (left.end - width, right.end - width);
            let taken = halves.merge_windows::<S, false>(starts, out, &mut places);
            left.end -= taken;
            right.end -= width - taken;
            passed += passed_by(taken, right.end);
        }
        if left.len() + right.len() == remaining {
            break;
        }
    }
    let rest = &mut out[left.start + right.start - origin..left.end + right.end - origin];
    (passed + places.reduce_sum()) as u64 + merge_rest(halves, left, right, rest)
}

/// Merges what no window covers: less than a window of one half, and any amount of the other.
#[inline(always)]
fn merge_rest(
    halves: &Halves,
    left: Range<usize>,
    right: Range<usize>,
    mut out: &mut [i64],
) -> u64 {
    let mut earlier = right.start as u64;
    let (mut left, mut right) = (&halves.left[left], &halves.right[right]);
    let mut passed = 0;
    while !out.is_empty() {
        let from_left = right
            .first()
            .is_none_or(|key| left.first().is_some_and(|own| own < key));
        let (source, other) = if from_left {
            (&mut left, right)
        } else {
            (&mut right, left)
        };
        let bound = other.first().unwrap_or(&i64::MAX);
        let count = source.partition_point(|key| key < bound);
        out[..count].copy_from_slice(&source[..count]);
        *source = &source[count..];
        out = &mut out[count..];
        if from_left {
            passed += count as u64 * earlier;
        } else {
            earlier += count as u64;
        }
    }
    passed
}
