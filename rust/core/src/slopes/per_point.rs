//! Counts, for each point on its own, the slopes that are below and equal to a trial slope.
//!
//! A point's slopes below the trial slope are those to the points with which it changed places,
//! between the order of x and the order of the residuals. If it moved from position `old` to `new`,
//! and `k` points come before it in both orders, then it changed places with
//! `(old - k) + (new - k)` points. Its equal slopes are those to the other points that have the same
//! residual, apart from its own duplicates.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::keys::KeyLayout;
use super::sweep::Sweep;
use crate::Result;
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::{CHUNK, Context, vectorized};

/// For each point, in the order of x, how many of its slopes are below or equal to a trial slope.
pub struct PointCounts(Vec<AtomicCounts>);

/// Each count is written once. They are atomic only because threads write to scattered positions.
#[derive(Default)]
struct AtomicCounts {
    below: AtomicU32,
    equal: AtomicU32,
}

impl PointCounts {
    /// The number of the point's slopes below the trial slope, and the number equal to it.
    pub fn of(&self, point: usize) -> (usize, usize) {
        let AtomicCounts { below, equal } = &self.0[point];
        (below.load(Relaxed) as usize, equal.load(Relaxed) as usize)
    }

    /// Reads the sweep's last probe, which must have started from the order of x.
    pub(super) fn new(context: &Context, sweep: &Sweep) -> Result<Self> {
        let counts = try_collect(sweep.keys.iter().map(|_| AtomicCounts::default()))?;
        count_below(context, sweep, &counts)?;
        count_equal(context, sweep, &counts)?;
        Ok(Self(counts))
    }
}

fn count_below(context: &Context, sweep: &Sweep, counts: &[AtomicCounts]) -> Result<()> {
    let keys = &*sweep.keys;
    let layout = sweep.layout();
    // Each piece must first read all keys before it, so there are no more pieces than threads. The
    // counts are exact, so they do not depend on how the work is cut.
    let piece_len = keys.len().div_ceil(context.threads()).max(CHUNK);
    context.map_ranges(keys.len(), piece_len, |piece| {
        let earlier = keys[..piece.start].iter().map(|&key| layout.position(key));
        let mut visited = PositionSet::new(keys.len(), earlier)?;
        for start in piece.clone().step_by(CHUNK) {
            context.check()?;
            let range = start..piece.end.min(start + CHUNK);
            vectorized!(
                context,
                count_swaps(keys, range, layout, &mut visited, counts)
            );
        }
        Ok(())
    })?;
    Ok(())
}

/// Counts with how many others each point in `range` changed places. `visited` must hold the old
/// positions of all points before `range`.
#[inline(always)]
fn count_swaps(
    keys: &[i64],
    range: Range<usize>,
    layout: KeyLayout,
    visited: &mut PositionSet,
    counts: &[AtomicCounts],
) {
    for (new_position, &key) in range.clone().zip(&keys[range]) {
        let old_position = layout.position(key);
        let earlier_in_both = visited.insert_and_count_smaller(old_position);
        let swaps = new_position + old_position - 2 * earlier_in_both;
        counts[old_position].below.store(swaps as u32, Relaxed);
    }
}

fn count_equal(context: &Context, sweep: &Sweep, counts: &[AtomicCounts]) -> Result<()> {
    let keys = &*sweep.keys;
    let points = &*sweep.probed;
    let layout = sweep.layout();
    let starts_run = |index: &usize| !layout.ties_with_previous(keys[*index]);
    // A run of equal residuals belongs to the piece in which it starts.
    context.map_ranges(keys.len(), CHUNK, |piece| {
        for start in piece.filter(starts_run) {
            let next_start = (start + 1..keys.len()).find(starts_run);
            let run = start..next_start.unwrap_or(keys.len());
            if run.len() == 1 {
                continue;
            }
            let mut run_keys = keys[run.clone()].iter();
            for duplicates in points[run.clone()].chunk_by(|a, b| a == b) {
                let equal = (run.len() - duplicates.len()) as u32;
                for &key in run_keys.by_ref().take(duplicates.len()) {
                    counts[layout.position(key)].equal.store(equal, Relaxed);
                }
            }
        }
        Ok(())
    })?;
    Ok(())
}

/// A set of positions that can count its members below any position.
///
/// It is a bit set, with a tree of prefix sums above it whose leaves are the 64-bit words.
struct PositionSet {
    words: Vec<u64>,
    /// The levels of the tree from the leaves up, each in groups of siblings. A node's entry is the
    /// number of members under its earlier siblings.
    levels: Vec<Vec<[u32; Self::FAN_OUT]>>,
}

impl PositionSet {
    /// The children of each node. Derived: their 32-bit sums fill one cache line, or one vector of
    /// AVX-512, so updating a level is a single vector addition.
    const FAN_OUT: usize = 16;

    /// A set for positions below `len`.
    fn new(len: usize, members: impl Iterator<Item = usize>) -> Result<Self> {
        let mut words: Vec<u64> = zeroed_vec(len.div_ceil(64))?;
        for position in members {
            words[position / 64] |= 1 << (position % 64);
        }
        let prefix_sums =
            |siblings: &[u32]| std::array::from_fn(|node| siblings.iter().take(node).sum());
        let total = |siblings: &[u32]| siblings.iter().sum();
        let mut node_sizes = try_collect(words.iter().map(|word| word.count_ones()))?;
        let mut levels = Vec::new();
        while node_sizes.len() > 1 {
            let families = node_sizes.chunks(Self::FAN_OUT);
            levels.push(try_collect(families.clone().map(prefix_sums))?);
            node_sizes = try_collect(families.map(total))?;
        }
        Ok(Self { words, levels })
    }

    #[inline(always)]
    fn insert_and_count_smaller(&mut self, position: usize) -> usize {
        let mut node = position / 64;
        let bit = 1 << (position % 64);
        let mut smaller = (self.words[node] & (bit - 1)).count_ones();
        self.words[node] |= bit;
        for level in &mut self.levels {
            let prefix_sums = &mut level[node / Self::FAN_OUT];
            let own = node % Self::FAN_OUT;
            smaller += prefix_sums[own];
            for (sibling, sum) in prefix_sums.iter_mut().enumerate() {
                *sum += u32::from(sibling as u32 > own as u32);
            }
            node /= Self::FAN_OUT;
        }
        smaller as usize
    }
}
