//! A histogram of those slopes of a sliding window that lie between two limits.
//!
//! The bins have equal widths. Each has a count, and a linked list of its slopes. To select a rank,
//! the counts give its bin, and only that bin's list is read.
//!
//! The counts are always exact, but the lists are cleaned lazily. When a pair leaves the window, its
//! entry stays until the list is next read. Entries are never reused, so the histogram fills up in
//! time and must be rebuilt.

use crate::Result;
use crate::numeric::zeroed_vec;

/// The mean number of slopes in a bin.
///
/// Chosen as a trade-off: fuller bins have longer lists to read, and emptier ones mean more counts
/// to scan and to keep in the cache.
const SLOPES_PER_BIN: usize = 4;

/// The histogram is full when it has this many entries for each slope that it was sized for.
///
/// Chosen as a trade-off between memory and the frequency of rebuilding.
const MAX_ENTRIES_PER_SLOPE: usize = 3;

/// The link that ends a list. The entry with this index holds no slope.
const END_OF_LIST: u32 = 0;

pub(super) struct SlopeHistogram {
    /// The least slope that belongs in the histogram.
    pub low: f64,
    /// The greatest slope that belongs in the histogram.
    pub high: f64,
    bins_per_unit: f64,
    counts: Vec<u32>,
    /// The sums of the counts over blocks of `1 << block_bits` bins. There are about as many blocks
    /// as bins in a block, so a rank is located by two short scans.
    block_counts: Vec<u32>,
    block_bits: u32,
    /// For each bin, the index of its newest entry.
    heads: Vec<u32>,
    entries: Vec<Entry>,
    max_entries: usize,
    /// Reused for the result of [`Self::slopes_in`].
    bin_slopes: Vec<f64>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    slope: f64,
    /// The row of the pair's earlier point. The pair leaves the window when this row does.
    earlier_row: u32,
    /// The index of the next older entry in the same bin.
    next: u32,
}

/// Where in the histogram a rank lies.
pub(super) struct RankInBin {
    pub bin: usize,
    /// The rank among the slopes of that bin.
    pub rank: usize,
}

impl SlopeHistogram {
    /// An empty histogram, sized for about `slopes` slopes from `low` to `high`. Returns `None` if
    /// those limits are equal, or if the width of a bin is out of the range of floats.
    pub fn new(low: f64, high: f64, slopes: usize) -> Result<Option<Self>> {
        let bins = slopes / SLOPES_PER_BIN + 1;
        let bins_per_unit = bins as f64 / (high - low);
        if !bins_per_unit.is_normal() {
            return Ok(None);
        }
        let block_bits = bins.ilog2() / 2;
        Ok(Some(Self {
            low,
            high,
            bins_per_unit,
            // A slope equal to `high` may fall into one more bin.
            counts: zeroed_vec(bins + 1)?,
            block_counts: zeroed_vec((bins >> block_bits) + 1)?,
            block_bits,
            heads: zeroed_vec(bins + 1)?,
            entries: vec![Entry::default()],
            max_entries: MAX_ENTRIES_PER_SLOPE * slopes,
            bin_slopes: Vec::new(),
        }))
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() > self.max_entries
    }

    pub fn count(&self, bin: usize) -> usize {
        self.counts[bin] as usize
    }

    #[inline(always)]
    fn bin_of(&self, slope: f64) -> usize {
        ((slope - self.low) * self.bins_per_unit) as u32 as usize
    }

    /// Adds slopes, each with the row of its pair's earlier point. The rows are given as floats,
    /// because they come out of the same SIMD lanes as the slopes.
    pub fn insert(&mut self, slopes: &[f64], earlier_rows: &[f64]) -> Result<()> {
        self.entries.try_reserve(slopes.len())?;
        for (&slope, &earlier_row) in slopes.iter().zip(earlier_rows) {
            let bin = self.bin_of(slope);
            self.counts[bin] += 1;
            self.block_counts[bin >> self.block_bits] += 1;
            let next = std::mem::replace(&mut self.heads[bin], self.entries.len() as u32);
            self.entries.push(Entry {
                slope,
                earlier_row: earlier_row as u32,
                next,
            });
        }
        Ok(())
    }

    /// Takes slopes out of the counts. Their entries stay in the lists for now.
    pub fn remove(&mut self, slopes: &[f64]) {
        for &slope in slopes {
            let bin = self.bin_of(slope);
            self.counts[bin] -= 1;
            self.block_counts[bin >> self.block_bits] -= 1;
        }
    }

    /// Finds a rank among the slopes of the histogram. `None` if it has too few.
    pub fn locate(&self, rank: usize) -> Option<RankInBin> {
        let (block, rank) = locate_in(&self.block_counts, rank)?;
        let first_bin = block << self.block_bits;
        let (offset, rank) = locate_in(&self.counts[first_bin..], rank)?;
        Some(RankInBin {
            bin: first_bin + offset,
            rank,
        })
    }

    /// Returns the slopes in a bin, and an equally long scratch space. Entries of rows before
    /// `window_start` are unlinked on the way.
    pub fn slopes_in(
        &mut self,
        bin: usize,
        window_start: usize,
    ) -> Result<(&mut [f64], &mut [f64])> {
        let count = self.count(bin);
        self.bin_slopes.clear();
        self.bin_slopes.try_reserve(2 * count)?;
        // The unused entry serves as a node before the head, so that the head needs no special case.
        let before_head = END_OF_LIST as usize;
        let mut last_kept = before_head;
        let mut index = self.heads[bin];
        while self.bin_slopes.len() < count {
            let entry = self.entries[index as usize];
            if entry.earlier_row as usize >= window_start {
                self.bin_slopes.push(entry.slope);
                self.entries[last_kept].next = index;
                last_kept = index as usize;
            }
            index = entry.next;
        }
        self.entries[last_kept].next = END_OF_LIST;
        self.heads[bin] = self.entries[before_head].next;
        self.bin_slopes.resize(2 * count, 0.0);
        Ok(self.bin_slopes.split_at_mut(count))
    }
}

/// The index of the count within which `rank` falls, and the rank less the counts before that one.
#[inline]
fn locate_in(counts: &[u32], mut rank: usize) -> Option<(usize, usize)> {
    for (index, &count) in counts.iter().enumerate() {
        if rank < count as usize {
            return Some((index, rank));
        }
        rank -= count as usize;
    }
    None
}
