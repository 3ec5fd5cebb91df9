//! Quickselect for several ranks at once, with SIMD partitions.
//!
//! Each pivot is aimed to cut off as many values as possible that hold no wanted rank. It is
//! interpolated between the earlier pivots where the values seem evenly spread, and otherwise taken
//! from a small sample. A poor pivot only costs time, and a limit on the depth keeps the worst case
//! linear.

use fearless_simd::{Simd, f64x8, i64x8, prelude::*};
use fearless_simd_macros::simd;

/// The most values that are ranked by comparing all with all, instead of being partitioned again.
///
/// Chosen as a trade-off: that comparison has no branches, but its cost grows with the square of
/// the length. It must be a multiple of 8.
const MAX_FEW: usize = 24;

/// The number of values from which a pivot is sampled. Chosen to fill two vectors of eight.
const PIVOT_SAMPLE_LEN: usize = 16;

/// How many of the smallest and of the largest sampled values are never used as a pivot.
///
/// Chosen as a trade-off: an extreme pivot cuts off more values if it falls on the intended side of
/// the rank, but almost none if it does not.
const PIVOT_SAMPLE_TRIM: usize = 2;

/// How far a pivot is aimed clear of the nearest wanted rank, in units of roughly the square root
/// of the length, which is the scale of an interpolated pivot's error.
///
/// Chosen as a trade-off: a small margin leaves fewer values, but more often misses.
const PIVOT_MARGIN: f64 = 0.8;

/// If an interpolated pivot misses its aim by this share of the values, they are not evenly spread,
/// and the next pivot is sampled. Chosen as a trade-off: sampling costs more, but is never misled.
const MAX_INTERPOLATION_ERROR: f64 = 0.2;

/// At this depth, the standard library's worst-case linear selection takes over.
///
/// Derived: halving would exhaust any slice sooner, so only a long run of poor pivots gets here.
const MAX_DEPTH: u32 = 64;

/// The ranks that are wanted from one part of the values, and where to write the answers.
pub(super) struct RankQuery<'a> {
    /// These count among all values, not only those of this part.
    ranks: &'a [usize],
    selected: &'a mut [f64],
    /// The number of values that are smaller than this part.
    below: usize,
    depth: u32,
    /// The pivots that enclose this part. They are NaN if they are unknown, or if interpolating
    /// between them has proved misleading.
    low_pivot: f64,
    high_pivot: f64,
}

impl<'a> RankQuery<'a> {
    #[inline(always)]
    pub fn new(ranks: &'a [usize], selected: &'a mut [f64], below: usize) -> Self {
        Self {
            ranks,
            selected,
            below,
            depth: 0,
            low_pivot: f64::NAN,
            high_pivot: f64::NAN,
        }
    }
}

/// How a partition divided the values.
struct Cut {
    pivot: f64,
    /// The length of the low part.
    low_len: usize,
    /// Whether every value of the low part equals the pivot.
    low_part_is_tied: bool,
    /// Whether the pivot was interpolated and landed far from its aim.
    missed_aim: bool,
}

/// Answers the query. This overwrites `values`, and `scratch`, which must be equally long.
#[simd]
pub(super) fn quickselect<S: Simd>(
    simd: S,
    values: &mut [f64],
    scratch: &mut [f64],
    mut query: RankQuery,
) {
    let len = values.len();
    let RankQuery { ranks, below, .. } = query;
    if ranks.is_empty() {
        return;
    }
    if len <= 2 * 8 {
        return select_among_few::<S, 2>(simd, values, ranks, below, query.selected);
    }
    if len <= MAX_FEW {
        return select_among_few::<S, { MAX_FEW / 8 }>(simd, values, ranks, below, query.selected);
    }
    if query.depth == MAX_DEPTH {
        for (rank, selected) in ranks.iter().zip(query.selected) {
            let (_, value, _) = values.select_nth_unstable_by(rank - below, f64::total_cmp);
            *selected = *value;
        }
        return;
    }

    let cut = cut_in_two(simd, values, scratch, &query);
    if cut.missed_aim {
        query.low_pivot = f64::NAN;
        query.high_pivot = f64::NAN;
    }

    // The low part is in `values` and the high part in `scratch`. Each uses the rest of the other
    // buffer as its own scratch space.
    let (low_values, high_scratch) = values.split_at_mut(cut.low_len);
    let (high_values, low_scratch) = scratch.split_at_mut(len - cut.low_len);
    let below_high_part = below + cut.low_len;
    let low_ranks = ranks.iter().filter(|&&rank| rank < below_high_part).count();
    let (low_selected, high_selected) = query.selected.split_at_mut(low_ranks);
    if cut.low_part_is_tied {
        low_selected.fill(cut.pivot);
    } else if low_ranks > 0 {
        let low_query = RankQuery {
            ranks: &ranks[..low_ranks],
            selected: low_selected,
            below,
            depth: query.depth + 1,
            low_pivot: query.low_pivot,
            high_pivot: cut.pivot,
        };
        quickselect(simd, low_values, low_scratch, low_query);
    }
    if low_ranks < ranks.len() {
        let high_query = RankQuery {
            ranks: &ranks[low_ranks..],
            selected: high_selected,
            below: below_high_part,
            depth: query.depth + 1,
            low_pivot: cut.pivot,
            high_pivot: query.high_pivot,
        };
        quickselect(simd, high_values, high_scratch, high_query);
    }
}

/// Chooses a pivot, and moves the low part to the start of `values` and the high part to the start
/// of `scratch`.
#[inline(always)]
fn cut_in_two<S: Simd>(simd: S, values: &mut [f64], scratch: &mut [f64], query: &RankQuery) -> Cut {
    let len = values.len();
    let share = share_to_cut_at(len, query.ranks, query.below);
    let interpolated = query.low_pivot + (query.high_pivot - query.low_pivot) * share;
    let is_interpolated = query.low_pivot < interpolated && interpolated < query.high_pivot;
    let pivot = if is_interpolated {
        interpolated
    } else {
        sample_quantiles(simd, values, [share])[0]
    };

    let mut low_len = partition::<S, false>(simd, values, scratch, pivot);
    // A sampled pivot with nothing below it is the minimum. Its copies are then split off, or else
    // the recursion would make no progress.
    let low_part_is_tied = low_len == 0 && !is_interpolated;
    if low_part_is_tied {
        values.copy_from_slice(scratch);
        low_len = partition::<S, true>(simd, values, scratch, pivot);
    }

    let error = (low_len as f64 - share * len as f64).abs();
    let is_near_aim = error < MAX_INTERPOLATION_ERROR * len as f64 && 0 < low_len && low_len < len;
    Cut {
        pivot,
        low_len,
        low_part_is_tied,
        missed_aim: is_interpolated && !is_near_aim,
    }
}

/// The share of the values that should fall below the pivot.
///
/// The cut goes into the widest gap that holds no wanted rank. If that gap is at either end, the cut
/// is just clear of the nearest rank. If it is between two ranks, the cut is halfway.
#[inline(always)]
fn share_to_cut_at(len: usize, ranks: &[usize], below: usize) -> f64 {
    let share_per_value = (len as f64).recip();
    let share_of = |rank: usize| ((rank - below) as f64 + 0.5) * share_per_value;
    let first = share_of(ranks[0]);
    let last = share_of(ranks[ranks.len() - 1]);
    let rough_sqrt_len = f64::from(1 << (len.ilog2() / 2));
    let margin = PIVOT_MARGIN * share_per_value * rough_sqrt_len;

    let mut widest_gap = 1.0 - last;
    let mut cut = last + margin;
    if first > widest_gap {
        widest_gap = first;
        cut = first - margin;
    }
    for pair in ranks.windows(2) {
        let lower = share_of(pair[0]);
        let upper = share_of(pair[1]);
        if upper - lower > widest_gap {
            widest_gap = upper - lower;
            cut = lower.midpoint(upper);
        }
    }
    cut
}

/// Rough quantiles of the values at the given `shares`, from an evenly spaced sample. Each is one
/// of the values, of which there must be at least [`PIVOT_SAMPLE_LEN`].
#[inline(always)]
pub(super) fn sample_quantiles<S: Simd, const N: usize>(
    simd: S,
    values: &[f64],
    shares: [f64; N],
) -> [f64; N] {
    let stride = values.len() / PIVOT_SAMPLE_LEN;
    let mut sample = [0.0; PIVOT_SAMPLE_LEN];
    for (index, sampled) in sample.iter_mut().enumerate() {
        *sampled = values[index * stride + stride / 2];
    }
    let ranks = shares.map(|share| {
        let rank = (share * PIVOT_SAMPLE_LEN as f64) as usize;
        rank.clamp(PIVOT_SAMPLE_TRIM, PIVOT_SAMPLE_LEN - 1 - PIVOT_SAMPLE_TRIM)
    });
    let mut quantiles = [0.0; N];
    select_among_few::<S, { PIVOT_SAMPLE_LEN / 8 }>(simd, &sample, &ranks, 0, &mut quantiles);
    quantiles
}

/// Packs the values below the pivot at the start of `values`, and the others at the start of
/// `highs`. Returns the number of low values. Those equal to the pivot are low if `TIES_ARE_LOW`.
#[inline(always)]
fn partition<S: Simd, const TIES_ARE_LOW: bool>(
    simd: S,
    values: &mut [f64],
    highs: &mut [f64],
    pivot: f64,
) -> usize {
    let lanes = S::f64s::LEN;
    let mut read = 0;
    let mut low_len = 0;
    while read + lanes <= values.len() {
        let vector = S::f64s::from_slice(simd, &values[read..read + lanes]);
        let is_low = if TIES_ARE_LOW {
            vector.simd_le(pivot)
        } else {
            vector.simd_lt(pivot)
        };
        let is_high = if TIES_ARE_LOW {
            vector.simd_gt(pivot)
        } else {
            vector.simd_ge(pivot)
        };
        // Storing a whole vector is safe, because it covers only values that have been read.
        let high_len = read - low_len;
        vector
            .compress(is_low)
            .store_slice(&mut values[low_len..low_len + lanes]);
        vector
            .compress(is_high)
            .store_slice(&mut highs[high_len..high_len + lanes]);
        low_len += is_low.to_bitmask().count_ones() as usize;
        read += lanes;
    }
    for read in read..values.len() {
        // Writing to both sides avoids a branch. A later value overwrites the wrong copy.
        let value = values[read];
        values[low_len] = value;
        highs[read - low_len] = value;
        let is_low = if TIES_ARE_LOW {
            value <= pivot
        } else {
            value < pivot
        };
        low_len += usize::from(is_low);
    }
    low_len
}

/// Selects among at most `8 * VECTORS` values by comparing all with all. The value of rank `k` is
/// the largest one that has at most `k` smaller values.
#[inline(always)]
fn select_among_few<S: Simd, const VECTORS: usize>(
    simd: S,
    values: &[f64],
    ranks: &[usize],
    below: usize,
    selected: &mut [f64],
) {
    let mut padded = [f64::INFINITY; MAX_FEW];
    padded[..values.len()].copy_from_slice(values);
    let mut vectors = [f64x8::splat(simd, 0.0); VECTORS];
    for (vector, values) in vectors.iter_mut().zip(padded.chunks_exact(8)) {
        *vector = f64x8::from_slice(simd, values);
    }

    let mut smaller = [i64x8::splat(simd, 0); VECTORS];
    for &value in values {
        for (count, vector) in smaller.iter_mut().zip(&vectors) {
            // A true lane of a mask is -1.
            *count -= vector.simd_gt(value).to_vector();
        }
    }

    for (rank, selected) in ranks.iter().zip(selected) {
        let mut largest = f64x8::splat(simd, f64::NEG_INFINITY);
        for (count, vector) in smaller.iter().zip(&vectors) {
            let is_eligible = count.simd_le((rank - below) as i64);
            largest = is_eligible.select(largest.max(*vector), largest);
        }
        *selected = largest.reduce_max();
    }
}
