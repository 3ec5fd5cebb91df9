//! The slopes of a sliding window that lie between two limits, in bins of equal width.

use crate::Result;
use crate::numeric::zeroed_vec;

const SLOPES_PER_BIN: usize = 4;

/// The band is laid anew when it has taken in this many times the slopes that it was laid for.
const TURNOVER: usize = 3;

pub(super) struct Band {
    pub limits: [f64; 2],
    bins_per_unit: f64,
    counts: Vec<u32>,
    /// The sums of the counts, in blocks of `1 << block_bits` bins.
    block_counts: Vec<u32>,
    block_bits: u32,
    /// Each bin's latest entry. Entry 0 stands for none.
    heads: Vec<u32>,
    /// Those of pairs that have left the window stay, until a look into their bin unlinks them.
    entries: Vec<Entry>,
    most_entries: usize,
    members: Vec<f64>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    slope: f64,
    /// The row of the pair that leaves first.
    earlier: u32,
    next: u32,
}

impl Band {
    /// For about so many slopes. `None` if the limits tie or are out of range.
    pub fn new(limits: [f64; 2], slopes: usize) -> Result<Option<Self>> {
        let bins = slopes / SLOPES_PER_BIN + 1;
        let (bins_per_unit, block_bits) = (bins as f64 / (limits[1] - limits[0]), bins.ilog2() / 2);
        if !bins_per_unit.is_normal() {
            return Ok(None);
        }
        Ok(Some(Self {
            limits,
            bins_per_unit,
            // The upper limit itself may fall into one more bin.
            counts: zeroed_vec(bins + 1)?,
            block_counts: zeroed_vec((bins >> block_bits) + 1)?,
            block_bits,
            heads: zeroed_vec(bins + 1)?,
            entries: vec![Entry::default()],
            most_entries: TURNOVER * slopes,
            members: Vec::new(),
        }))
    }

    pub fn is_full(&self) -> bool {
        self.entries.len() > self.most_entries
    }

    pub fn count(&self, bin: usize) -> usize {
        self.counts[bin] as usize
    }

    #[inline(always)]
    fn bin(&self, slope: f64) -> usize {
        ((slope - self.limits[0]) * self.bins_per_unit) as u32 as usize
    }

    pub fn insert(&mut self, slopes: &[f64], partners: &[f64]) -> Result<()> {
        self.entries.try_reserve(slopes.len())?;
        for (&slope, &earlier) in slopes.iter().zip(partners) {
            let bin = self.bin(slope);
            self.counts[bin] += 1;
            self.block_counts[bin >> self.block_bits] += 1;
            let next = std::mem::replace(&mut self.heads[bin], self.entries.len() as u32);
            self.entries.push(Entry {
                slope,
                earlier: earlier as u32,
                next,
            });
        }
        Ok(())
    }

    pub fn remove(&mut self, slopes: &[f64]) {
        for &slope in slopes {
            let bin = self.bin(slope);
            self.counts[bin] -= 1;
            self.block_counts[bin >> self.block_bits] -= 1;
        }
    }

    /// The bin that holds a rank, and the rank within it.
    pub fn locate(&self, mut rank: usize) -> Option<(usize, usize)> {
        let mut holds = |&count: &u32| {
            let holds = rank < count as usize;
            rank -= if holds { 0 } else { count as usize };
            holds
        };
        let first = self.block_counts.iter().position(&mut holds)? << self.block_bits;
        Some((first + self.counts[first..].iter().position(holds)?, rank))
    }

    /// The slopes of a bin whose rows are `start` or later, and as much room beside them.
    pub fn members(&mut self, bin: usize, start: usize) -> Result<(&mut [f64], &mut [f64])> {
        let count = self.count(bin);
        self.members.clear();
        self.members.try_reserve(2 * count)?;
        // Entry 0 is borrowed as the link before the first.
        self.entries[0].next = self.heads[bin];
        let (mut last, mut at) = (0, self.heads[bin] as usize);
        while self.members.len() < count {
            let Entry {
                slope,
                earlier,
                next,
            } = self.entries[at];
            if earlier as usize >= start {
                self.members.push(slope);
                (self.entries[last].next, last) = (at as u32, at);
            }
            at = next as usize;
        }
        self.entries[last].next = 0;
        self.heads[bin] = self.entries[0].next;
        self.members.resize(2 * count, 0.0);
        Ok(self.members.split_at_mut(count))
    }
}
