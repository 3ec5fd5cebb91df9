//! An exact, stable sort of points by a [`Criterion`], which counts inversions and ties.
//!
//! The fast sort sees only the leading bits of a rough value. Runs of keys that it cannot tell
//! apart are sorted again on the first bits in which their exact values differ.

use std::cmp::Ordering;
use std::ops::{Add, Range};

use super::criteria::Criterion;
use super::point::Point;
use crate::Result;
use crate::numeric::{leading_bits, ordered_bits, sort_and_count_inversions};
use crate::parallel::{CHUNK, Context, vectorized};

/// Up to this length, a run is settled by comparing its points directly.
const SHORT_RUN: usize = 6;

/// Keys looked over at a time for a run. On smooth data nearly every block has none.
const SCAN_BLOCK: usize = 32;

#[derive(Clone, Copy, Default)]
pub(super) struct PairCounts {
    /// Pairs that changed places.
    pub inversions: u64,
    /// Pairs whose measures are exactly equal, other than neighbouring copies of one point.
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

pub(super) fn pairs_among(count: usize) -> u64 {
    count as u64 * count.saturating_sub(1) as u64 / 2
}

/// How to read a key: leading bits, the position, and a bit that marks a copy of the point before.
///
/// Copies stay together in every order, so runs that hold nothing else need no second look. Without
/// that bit, rounded data would spend most of its time there.
#[derive(Clone, Copy)]
pub(super) struct KeyLayout {
    position_mask: i64,
}

impl KeyLayout {
    /// The leading bits of a key that ties with the one before it. No value has them.
    const TIED: i64 = i64::MIN;

    pub fn new(points: usize) -> Self {
        Self {
            position_mask: 2 * points.next_power_of_two() as i64 - 1,
        }
    }

    /// Writes the keys of a group's points from `first` on. The group stands at `start`.
    #[inline(always)]
    fn write(
        self,
        keys: &mut [i64],
        group: &[Point],
        start: usize,
        first: usize,
        value: impl Fn(Point) -> f64,
    ) {
        let key_of = |at: usize, point: Point, before: Point| {
            // One comparison vectorises far better than two.
            let is_copy = (point.x - before.x).abs() + (point.y - before.y).abs() == 0.0;
            self.leading(leading_bits(value(point)))
                | (2 * (start + at) as i64 + i64::from(is_copy))
        };
        let nowhere = Point {
            x: f64::NAN,
            y: f64::NAN,
        };
        keys[0] = key_of(
            first,
            group[first],
            first.checked_sub(1).map_or(nowhere, |at| group[at]),
        );
        let neighbours = group[first + 1..].iter().zip(&group[first..]);
        for (offset, (key, (&point, &before))) in keys[1..].iter_mut().zip(neighbours).enumerate() {
            *key = key_of(first + 1 + offset, point, before);
        }
    }

    /// Where the point stood before the sort.
    #[inline(always)]
    pub fn position(self, key: i64) -> usize {
        (key & self.position_mask) as usize >> 1
    }

    #[inline(always)]
    fn is_copy(self, key: i64) -> bool {
        key & 1 == 1
    }

    #[inline(always)]
    pub fn ties_with_previous(self, key: i64) -> bool {
        self.leading(key) == Self::TIED
    }

    #[inline(always)]
    fn leading(self, key: i64) -> i64 {
        key & !self.position_mask
    }

    #[inline(always)]
    fn with_leading(self, key: i64, leading: i64) -> i64 {
        self.leading(leading) | (key & self.position_mask)
    }
}

/// Fills `keys` with the order of `points[group]`.
pub(super) fn exact_sort(
    context: &Context,
    measure: &impl Criterion,
    points: &[Point],
    group: Range<usize>,
    keys: &mut [i64],
    scratch: &mut [i64],
) -> Result<PairCounts> {
    let layout = KeyLayout::new(points.len());
    context.fill(keys, CHUNK, |place, keys| {
        let (points, first) = (&points[group.start..], place.start);
        vectorized!(
            context,
            match measure.is_crowded() {
                true => layout.write(
                    keys,
                    points,
                    group.start,
                    first,
                    #[inline(always)]
                    |point| measure.finer(point)
                ),
                false => layout.write(
                    keys,
                    points,
                    group.start,
                    first,
                    #[inline(always)]
                    |point| measure.rough(point)
                ),
            }
        );
        Ok(())
    })?;
    Sorter {
        context,
        measure,
        points,
        layout,
    }
    .sort(keys, &mut scratch[..group.len()])
}

struct Sorter<'a, M> {
    context: &'a Context<'a>,
    measure: &'a M,
    points: &'a [Point],
    layout: KeyLayout,
}

/// The least and the greatest ordered bits of each part.
type PartRanges = [(i64, i64); 3];
const NO_PARTS: PartRanges = [(i64::MAX, i64::MIN); 3];

impl<M: Criterion> Sorter<'_, M> {
    fn sort(&self, keys: &mut [i64], scratch: &mut [i64]) -> Result<PairCounts> {
        let inversions =
            sort_and_count_inversions(self.context, keys, scratch, self.layout.position_mask)?;
        Ok(PairCounts {
            inversions,
            ties: 0,
        } + self.settle_runs(keys, scratch)?)
    }

    #[inline(always)]
    fn point(&self, key: i64) -> Point {
        self.points[self.layout.position(key)]
    }

    #[inline(always)]
    fn part_bits(&self, key: i64) -> [i64; 3] {
        let [first, second, third] = self.measure.parts(self.point(key));
        [
            ordered_bits(first),
            ordered_bits(second),
            ordered_bits(third),
        ]
    }

    /// Halves the keys between two runs until the pieces are small, then settles each run.
    fn settle_runs(&self, keys: &mut [i64], scratch: &mut [i64]) -> Result<PairCounts> {
        let (len, layout) = (keys.len(), self.layout);
        if len <= CHUNK {
            return vectorized!(self.context, self.settle_piece(keys, scratch));
        }
        let middle = layout.leading(keys[len / 2]);
        let start = keys.partition_point(|&key| layout.leading(key) < middle);
        let end = keys.partition_point(|&key| layout.leading(key) <= middle);
        if end - start == len {
            return self.settle_long_run(keys, scratch);
        }
        let split = if start > len - end { start } else { end };
        let (left, right) = keys.split_at_mut(split);
        let (left_scratch, right_scratch) = scratch.split_at_mut(split);
        let (left, right) = self.context.join(
            len,
            || self.settle_runs(left, left_scratch),
            || self.settle_runs(right, right_scratch),
        )?;
        Ok(left + right)
    }

    #[inline(always)]
    fn settle_piece(&self, keys: &mut [i64], scratch: &mut [i64]) -> Result<PairCounts> {
        let alike = |a: i64, b: i64| self.layout.leading(a ^ b) == 0;
        let is_unsure = |a: i64, b: i64| alike(a, b) & !self.layout.is_copy(b);
        let mut tally = PairCounts::default();
        let (mut settled, mut next) = (0, 0);
        while next + 1 < keys.len() {
            let block = &keys[next..keys.len().min(next + SCAN_BLOCK + 1)];
            let pairs = block.iter().zip(&block[1..]).enumerate();
            let unsure = pairs.fold(0u64, |bits, (at, (&a, &b))| {
                bits | u64::from(is_unsure(a, b)) << at
            });
            if unsure == 0 {
                next += block.len() - 1;
                continue;
            }
            let found = next + unsure.trailing_zeros() as usize;
            let in_run = |key: &&i64| alike(**key, keys[found]);
            let start = found - keys[settled..found].iter().rev().take_while(in_run).count();
            next = found + keys[found..].iter().take_while(in_run).count();
            settled = next;
            let (run, scratch) = (&mut keys[start..next], &mut scratch[start..next]);
            let short = if run.len() <= SHORT_RUN {
                self.settle_short_run(run)
            } else {
                None
            };
            tally = tally + short.map_or_else(|| self.settle_long_run(run, scratch), Ok)?;
        }
        Ok(tally)
    }

    /// An insertion sort on the parts. `None` if they are not exact.
    #[inline(always)]
    fn settle_short_run(&self, run: &mut [i64]) -> Option<PairCounts> {
        let mut parts = [[0; 3]; SHORT_RUN];
        for (parts, &key) in parts.iter_mut().zip(&*run) {
            *parts = Some(self.part_bits(key)).filter(|parts| is_finite(parts[2]))?;
        }
        let mut inversions = 0;
        for next in 1..run.len() {
            for at in (0..next).rev() {
                if parts[at] <= parts[at + 1] {
                    break;
                }
                parts.swap(at, at + 1);
                run.swap(at, at + 1);
                inversions += 1;
            }
        }
        let ties = self.mark_ties(run, |at, _, _| parts[at - 1] == parts[at]);
        Some(PairCounts { inversions, ties })
    }

    fn settle_long_run(&self, run: &mut [i64], scratch: &mut [i64]) -> Result<PairCounts> {
        let layout = self.layout;
        let ranges = self.part_ranges(run)?;
        if !(is_finite(ranges[2].0) && is_finite(ranges[2].1)) {
            let inversions = self.sort_by_comparison(run, scratch)?;
            let ties = self.mark_ties(run, |_, a, b| {
                self.measure.compare(self.point(a), self.point(b)).is_eq()
            });
            return Ok(PairCounts { inversions, ties });
        }
        let Some(part) = ranges.iter().position(|(least, greatest)| least < greatest) else {
            return Ok(PairCounts {
                inversions: 0,
                ties: self.mark_ties(run, |_, _, _| true),
            });
        };

        let (least, greatest) = ranges[part];
        let shared_bits = greatest.abs_diff(least).leading_zeros();
        self.context.fill(run, CHUNK, |_, run| {
            vectorized!(self.context, {
                for key in run {
                    // Two spare bits keep the key among the normal floats.
                    let distinct = (self.part_bits(*key)[part].abs_diff(least) << shared_bits) >> 2;
                    *key = layout.with_leading(*key, distinct as i64 + (1 << 61));
                }
            });
            Ok(())
        })?;
        self.sort(run, scratch)
    }

    fn part_ranges(&self, run: &[i64]) -> Result<PartRanges> {
        let pieces = self.context.map(run.chunks(CHUNK), |run| {
            Ok(vectorized!(self.context, {
                let mut ranges = NO_PARTS;
                for &key in run {
                    for (range, bits) in ranges.iter_mut().zip(self.part_bits(key)) {
                        *range = (range.0.min(bits), range.1.max(bits));
                    }
                }
                ranges
            }))
        })?;
        Ok(pieces.into_iter().fold(NO_PARTS, |a, b| {
            [0, 1, 2].map(|at| (a[at].0.min(b[at].0), a[at].1.max(b[at].1)))
        }))
    }

    /// A plain merge sort, for points whose products overflow or underflow.
    fn sort_by_comparison(&self, run: &mut [i64], scratch: &mut [i64]) -> Result<u64> {
        let len = run.len();
        if len < 2 {
            return Ok(0);
        }
        let (left, right) = run.split_at_mut(len / 2);
        let (left_scratch, right_scratch) = scratch.split_at_mut(len / 2);
        let (in_left, in_right) = self.context.join(
            len,
            || self.sort_by_comparison(left, left_scratch),
            || self.sort_by_comparison(right, right_scratch),
        )?;
        let (mut i, mut j, mut across) = (0, 0, 0);
        for (place, out) in scratch.iter_mut().enumerate() {
            if place % CHUNK == CHUNK - 1 {
                self.context.check()?;
            }
            let right_first =
                |a, b| self.measure.compare(self.point(a), self.point(b)) == Ordering::Greater;
            if j == right.len() || (i < left.len() && !right_first(left[i], right[j])) {
                *out = left[i];
                across += j as u64;
                i += 1;
            } else {
                *out = right[j];
                j += 1;
            }
        }
        run.copy_from_slice(scratch);
        Ok(in_left + in_right + across)
    }

    /// Marks the keys of a sorted run that tie with the one before, and counts the tied pairs.
    #[inline(always)]
    fn mark_ties(&self, run: &mut [i64], tied: impl Fn(usize, i64, i64) -> bool) -> u64 {
        let (mut ties, mut first_tied, mut first_copy) = (0, 0, 0);
        for at in 1..run.len() {
            first_copy = if self.layout.is_copy(run[at]) {
                first_copy
            } else {
                at
            };
            if tied(at, run[at - 1], run[at]) {
                run[at] = self.layout.with_leading(run[at], KeyLayout::TIED);
                ties += (first_copy - first_tied) as u64;
            } else {
                first_tied = at;
            }
        }
        ties
    }
}

#[inline(always)]
fn is_finite(bits: i64) -> bool {
    (ordered_bits(f64::MIN)..=ordered_bits(f64::MAX)).contains(&bits)
}
