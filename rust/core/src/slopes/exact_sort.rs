//! An exact, stable sort of points by a [`Criterion`], which counts inversions and ties.
//!
//! The merge sort sees only the leading bits of a rounded value. Where those differ, the order is
//! the true one. A *run* of keys with equal leading bits is then resolved on the exact values:
//!
//! - A short run is sorted by insertion.
//! - A long run gets new keys from the first bits in which its exact values differ, and goes through
//!   the whole procedure again.
//! - A run whose exact values do not fit in floats is sorted by comparisons in big integers.

use std::ops::{Add, AddAssign, Range};

use super::criteria::{Criterion, TERMS};
use super::keys::KeyLayout;
use super::point::Point;
use crate::Result;
use crate::numeric::{ordered_bits, sort_and_count_inversions};
use crate::parallel::{CHUNK, Context, vectorized};

/// The longest run that is sorted by insertion.
///
/// Chosen as a trade-off: insertion takes quadratic time, but needs no new keys and computes each
/// exact value only once.
const MAX_SHORT_RUN: usize = 6;

/// The number of keys that are scanned for runs at a time, without a branch. At most 64.
///
/// Chosen as a trade-off: on smooth data nearly every block has no run, but after each run the rest
/// of its block is scanned again.
const SCAN_BLOCK_LEN: usize = 32;

/// What a sort found out about the pairs of points.
#[derive(Clone, Copy, Default)]
pub(super) struct PairCounts {
    /// The pairs that changed places.
    pub inversions: u64,
    /// The pairs whose values are exactly equal, other than neighbouring duplicates of one point.
    pub ties: u64,
}

impl Add for PairCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            inversions: self.inversions + other.inversions,
            ties: self.ties + other.ties,
        }
    }
}

impl AddAssign for PairCounts {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Fills `keys` with the keys of `points[group]` in sorted order. The points themselves stay put.
pub(super) fn exact_sort(
    context: &Context,
    criterion: &impl Criterion,
    points: &[Point],
    group: Range<usize>,
    keys: &mut [i64],
    scratch: &mut [i64],
) -> Result<PairCounts> {
    let sorter = Sorter {
        context,
        criterion,
        points,
        layout: KeyLayout::new(points.len()),
    };
    context.fill(keys, CHUNK, |range, keys| {
        vectorized!(context, sorter.write_keys(keys, group.start, range.start));
        Ok(())
    })?;
    sorter.sort(keys, &mut scratch[..group.len()])
}

struct Sorter<'a, C> {
    context: &'a Context<'a>,
    criterion: &'a C,
    points: &'a [Point],
    layout: KeyLayout,
}

/// The terms of an exact value, each as its [`ordered_bits`]. They sort as the exact values do.
type ExactBits = [i64; TERMS];

/// The least and the greatest value of one term within a run.
#[derive(Clone, Copy)]
struct TermRange {
    min: i64,
    max: i64,
}

impl TermRange {
    const EMPTY: Self = Self {
        min: i64::MAX,
        max: i64::MIN,
    };

    #[inline(always)]
    fn include(&mut self, min: i64, max: i64) {
        self.min = self.min.min(min);
        self.max = self.max.max(max);
    }
}

impl<C: Criterion> Sorter<'_, C> {
    /// Writes the keys of the group that starts at `group_start`, from its point `first` on.
    #[inline(always)]
    fn write_keys(&self, keys: &mut [i64], group_start: usize, first: usize) {
        let criterion = self.criterion;
        let group = &self.points[group_start..];
        if criterion.needs_refinement() {
            self.layout.write_keys(
                keys,
                group,
                group_start,
                first,
                #[inline(always)]
                |point| criterion.refined(point),
            );
        } else {
            self.layout.write_keys(
                keys,
                group,
                group_start,
                first,
                #[inline(always)]
                |point| criterion.rounded(point),
            );
        }
    }

    fn sort(&self, keys: &mut [i64], scratch: &mut [i64]) -> Result<PairCounts> {
        let position_mask = self.layout.position_mask;
        let inversions = sort_and_count_inversions(self.context, keys, scratch, position_mask)?;
        let mut counts = self.resolve_runs(keys, scratch)?;
        counts.inversions += inversions;
        Ok(counts)
    }

    #[inline(always)]
    fn point(&self, key: i64) -> Point {
        self.points[self.layout.position(key)]
    }

    #[inline(always)]
    fn exact_bits(&self, key: i64) -> ExactBits {
        let [first, second, third] = self.criterion.exact_terms(self.point(key));
        [
            ordered_bits(first),
            ordered_bits(second),
            ordered_bits(third),
        ]
    }

    /// Puts every run into its true order. To work in parallel, it first splits the keys between
    /// two runs, again and again, until the pieces are small.
    fn resolve_runs(&self, keys: &mut [i64], scratch: &mut [i64]) -> Result<PairCounts> {
        let len = keys.len();
        if len <= CHUNK {
            return vectorized!(self.context, self.resolve_piece(keys, scratch));
        }
        let layout = self.layout;
        let middle = layout.leading(keys[len / 2]);
        let run_start = keys.partition_point(|&key| layout.leading(key) < middle);
        let run_end = keys.partition_point(|&key| layout.leading(key) <= middle);
        if run_end - run_start == len {
            return self.resolve_long_run(keys, scratch);
        }
        let split = if run_start > len - run_end {
            run_start
        } else {
            run_end
        };
        let (left, right) = keys.split_at_mut(split);
        let (left_scratch, right_scratch) = scratch.split_at_mut(split);
        let (left_counts, right_counts) = self.context.join(
            len,
            || self.resolve_runs(left, left_scratch),
            || self.resolve_runs(right, right_scratch),
        )?;
        Ok(left_counts + right_counts)
    }

    #[inline(always)]
    fn resolve_piece(&self, keys: &mut [i64], scratch: &mut [i64]) -> Result<PairCounts> {
        let mut counts = PairCounts::default();
        let mut resolved = 0;
        while let Some(run) = self.next_run(keys, resolved) {
            resolved = run.end;
            let scratch = &mut scratch[run.clone()];
            let run = &mut keys[run];
            counts += match self.resolve_short_run(run) {
                Some(short_run_counts) => short_run_counts,
                None => self.resolve_long_run(run, scratch)?,
            };
        }
        Ok(counts)
    }

    /// The first run from `start` on that holds more than duplicates of one point.
    #[inline(always)]
    fn next_run(&self, keys: &[i64], start: usize) -> Option<Range<usize>> {
        let layout = self.layout;
        let mut block_start = start;
        while block_start + 1 < keys.len() {
            let block = &keys[block_start..keys.len().min(block_start + SCAN_BLOCK_LEN + 1)];
            // Bit `i` is set if the order of keys `i` and `i + 1` of the block is still undecided.
            let mut undecided = 0u64;
            for (index, (&key, &next)) in block.iter().zip(&block[1..]).enumerate() {
                let is_undecided = layout.have_same_leading(key, next) & !layout.is_duplicate(next);
                undecided |= u64::from(is_undecided) << index;
            }
            if undecided != 0 {
                let member = block_start + undecided.trailing_zeros() as usize;
                let in_run = |key: &&i64| layout.have_same_leading(**key, keys[member]);
                let before = keys[start..member].iter().rev().take_while(in_run).count();
                let from_member = keys[member..].iter().take_while(in_run).count();
                return Some(member - before..member + from_member);
            }
            block_start += block.len() - 1;
        }
        None
    }

    /// An insertion sort on the exact values. Returns `None`, and changes nothing, if the run is too
    /// long or its values do not fit in floats.
    #[inline(always)]
    fn resolve_short_run(&self, run: &mut [i64]) -> Option<PairCounts> {
        if run.len() > MAX_SHORT_RUN {
            return None;
        }
        let mut values = [[0; TERMS]; MAX_SHORT_RUN];
        for (value, &key) in values.iter_mut().zip(&*run) {
            *value = self.exact_bits(key);
            if !is_finite(value[TERMS - 1]) {
                return None;
            }
        }
        let mut inversions = 0;
        for next in 1..run.len() {
            for index in (0..next).rev() {
                if values[index] <= values[index + 1] {
                    break;
                }
                values.swap(index, index + 1);
                run.swap(index, index + 1);
                inversions += 1;
            }
        }
        let ties = self.mark_ties(run, |_, index| values[index - 1] == values[index]);
        Some(PairCounts { inversions, ties })
    }

    fn resolve_long_run(&self, run: &mut [i64], scratch: &mut [i64]) -> Result<PairCounts> {
        let ranges = self.term_ranges(run)?;
        let last_term = ranges[TERMS - 1];
        if !(is_finite(last_term.min) && is_finite(last_term.max)) {
            let inversions = self.sort_by_comparison(run, scratch)?;
            let ties = self.mark_ties(run, |run, index| {
                self.compare(run[index - 1], run[index]).is_eq()
            });
            return Ok(PairCounts { inversions, ties });
        }
        let Some(term) = ranges.iter().position(|range| range.min < range.max) else {
            return Ok(PairCounts {
                inversions: 0,
                ties: self.mark_ties(run, |_, _| true),
            });
        };
        self.context.fill(run, CHUNK, |_, keys| {
            vectorized!(self.context, self.rewrite_keys(keys, term, ranges[term]));
            Ok(())
        })?;
        self.sort(run, scratch)
    }

    /// Replaces the leading bits of the keys by one term of the exact value, with the term's `range`
    /// stretched over all the bits that are available.
    #[inline(always)]
    fn rewrite_keys(&self, keys: &mut [i64], term: usize, range: TermRange) {
        /// Derived: 62 bits on top of this offset are always the bits of a positive, normal float.
        const OFFSET: i64 = 1 << 61;
        let unused_bits = range.max.abs_diff(range.min).leading_zeros();
        for key in keys {
            let stretched = self.exact_bits(*key)[term].abs_diff(range.min) << unused_bits;
            let leading = (stretched >> 2) as i64 + OFFSET;
            *key = self.layout.with_leading(*key, leading);
        }
    }

    fn term_ranges(&self, run: &[i64]) -> Result<[TermRange; TERMS]> {
        let pieces = self.context.map(run.chunks(CHUNK), |keys| {
            Ok(vectorized!(self.context, self.term_ranges_of_piece(keys)))
        })?;
        let mut ranges = [TermRange::EMPTY; TERMS];
        for piece in pieces {
            for (range, in_piece) in ranges.iter_mut().zip(piece) {
                range.include(in_piece.min, in_piece.max);
            }
        }
        Ok(ranges)
    }

    #[inline(always)]
    fn term_ranges_of_piece(&self, keys: &[i64]) -> [TermRange; TERMS] {
        let mut ranges = [TermRange::EMPTY; TERMS];
        for &key in keys {
            for (range, bits) in ranges.iter_mut().zip(self.exact_bits(key)) {
                range.include(bits, bits);
            }
        }
        ranges
    }

    fn compare(&self, a: i64, b: i64) -> std::cmp::Ordering {
        self.criterion.compare(self.point(a), self.point(b))
    }

    /// A plain merge sort, for points whose products overflow or underflow. Returns the inversions.
    fn sort_by_comparison(&self, run: &mut [i64], scratch: &mut [i64]) -> Result<u64> {
        let len = run.len();
        if len < 2 {
            return Ok(0);
        }
        let (left, right) = run.split_at_mut(len / 2);
        let (left_scratch, right_scratch) = scratch.split_at_mut(len / 2);
        let (within_left, within_right) = self.context.join(
            len,
            || self.sort_by_comparison(left, left_scratch),
            || self.sort_by_comparison(right, right_scratch),
        )?;
        let mut next_left = 0;
        let mut next_right = 0;
        let mut across = 0;
        for (index, out) in scratch.iter_mut().enumerate() {
            if index % CHUNK == CHUNK - 1 {
                self.context.check()?;
            }
            let left_is_next = next_right == right.len()
                || (next_left < left.len()
                    && self.compare(left[next_left], right[next_right]).is_le());
            if left_is_next {
                *out = left[next_left];
                across += next_right as u64;
                next_left += 1;
            } else {
                *out = right[next_right];
                next_right += 1;
            }
        }
        run.copy_from_slice(scratch);
        Ok(within_left + within_right + across)
    }

    /// Marks each key of a sorted run that ties with the one before it, and returns the number of
    /// tied pairs that are not duplicates.
    #[inline(always)]
    fn mark_ties(
        &self,
        run: &mut [i64],
        ties_with_previous: impl Fn(&[i64], usize) -> bool,
    ) -> u64 {
        let mut ties = 0;
        // Where the current stretch of tied keys starts, and that of duplicates within it.
        let mut first_tied = 0;
        let mut first_duplicate = 0;
        for index in 1..run.len() {
            if !self.layout.is_duplicate(run[index]) {
                first_duplicate = index;
            }
            if ties_with_previous(run, index) {
                run[index] = self.layout.marked_as_tied(run[index]);
                ties += (first_duplicate - first_tied) as u64;
            } else {
                first_tied = index;
            }
        }
        ties
    }
}

/// Whether these are the [`ordered_bits`] of a finite float.
#[inline(always)]
fn is_finite(bits: i64) -> bool {
    (ordered_bits(f64::MIN)..=ordered_bits(f64::MAX)).contains(&bits)
}
