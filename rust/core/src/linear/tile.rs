//! Choices of rows, and the cache-sized tiles in which they are read.

use std::cell::Cell;
use std::ops::Range;

use crate::Result;
use crate::numeric::Buffer;

/// The number of rows that a kernel holds in registers: eight vectors of eight doubles at AVX-512.
pub(crate) const STRIP: usize = 64;

/// A tile aims to hold this many doubles: 24 kB, which is three quarters of a common L1 cache.
const TILE_VALUES: usize = 3072;

/// A choice of rows.
#[derive(Clone, Copy)]
pub enum Rows<'a> {
    All,
    Listed(&'a [u32]),
    Masked(&'a [bool]),
    /// Each row's weight is multiplied by this. A row of weight 0 may hold anything.
    Weighted(&'a [f64]),
}

/// The rows of one tile.
#[derive(Clone)]
pub(crate) enum TileRows<'a> {
    Stretch(Range<usize>),
    Listed(&'a [u32]),
}

impl TileRows<'_> {
    pub fn len(&self) -> usize {
        match self {
            Self::Stretch(rows) => rows.len(),
            Self::Listed(rows) => rows.len(),
        }
    }

    /// Copies these rows of a column whose values lie `step` apart.
    #[inline(always)]
    pub fn gather<T: Copy + Into<f64>>(&self, column: &[T], step: usize, out: &mut [f64]) {
        match self {
            Self::Stretch(rows) if step == 1 => {
                out.iter_mut()
                    .zip(&column[rows.clone()])
                    .for_each(|(out, &value)| *out = value.into());
            }
            Self::Stretch(rows) => {
                let values = column[rows.start * step..].chunks(step);
                out[..rows.len()]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(out, row)| *out = row[0].into());
            }
            Self::Listed(rows) => {
                out.iter_mut()
                    .zip(*rows)
                    .for_each(|(out, &row)| *out = column[row as usize * step].into());
            }
        }
    }

    pub fn row(&self, index: usize) -> usize {
        match self {
            Self::Stretch(rows) => rows.start + index,
            Self::Listed(rows) => rows[index] as usize,
        }
    }
}

impl Rows<'_> {
    /// The number of places to walk, for a matrix of `rows` rows.
    pub(crate) fn extent(self, rows: usize) -> usize {
        if let Self::Listed(listed) = self {
            listed.len()
        } else {
            rows
        }
    }

    /// Visits the chosen rows, at most `height` at a time. `places` are positions in the list for listed
    /// rows, and row numbers otherwise.
    pub(crate) fn for_each_tile(
        self,
        places: Range<usize>,
        height: usize,
        mut visit: impl FnMut(TileRows),
    ) {
        let mut chosen = if let Self::All | Self::Listed(_) = self {
            Vec::new()
        } else {
            vec![0; height]
        };
        let mut count = 0;
        let mut start = places.start;
        while start < places.end {
            let stretch = start..places.end.min(start + height - count);
            start = stretch.end;
            let mut offer = |row: usize, is_chosen: bool| {
                chosen[count] = row as u32;
                count += usize::from(is_chosen);
            };
            match self {
                Self::All => visit(TileRows::Stretch(stretch)),
                Self::Listed(rows) => visit(TileRows::Listed(&rows[stretch])),
                Self::Masked(mask) => stretch
                    .clone()
                    .zip(&mask[stretch])
                    .for_each(|(row, &is_chosen)| offer(row, is_chosen)),
                Self::Weighted(weights) => stretch
                    .clone()
                    .zip(&weights[stretch])
                    .for_each(|(row, &weight)| offer(row, weight > 0.0)),
            }
            if count > height * 3 / 4 || (start == places.end && count > 0) {
                visit(TileRows::Listed(&chosen[..std::mem::take(&mut count)]));
            }
        }
    }
}

/// A block of rows, column by column. Kernels may read on to the end of a strip, where
/// they find stale values.
pub(crate) struct Tile {
    pub values: Buffer<f64>,
    pub height: usize,
}

thread_local! {
    /// The thread's last tile. Allocating and clearing one costs as much as a small fit.
    static SPARE: Cell<Option<Buffer<f64>>> = const { Cell::new(None) };
}

impl Drop for Tile {
    fn drop(&mut self) {
        if self.values.len() <= 2 * TILE_VALUES {
            SPARE.set(Some(std::mem::take(&mut self.values)));
        }
    }
}

impl Tile {
    /// Tall enough for `rows` rows, if that fits the cache.
    pub fn new(columns: usize, rows: usize) -> Result<Self> {
        // Wide tiles outgrow the cache anyway, and then want columns long enough to stream.
        let tallest = (TILE_VALUES / columns.max(1) / STRIP).max(3) * STRIP;
        let height = rows.max(1).next_multiple_of(STRIP).min(tallest);
        let spare = SPARE
            .take()
            .filter(|values| values.len() >= columns * height);
        Ok(Self {
            values: spare.map_or_else(|| Buffer::zeroed(columns * height), Ok)?,
            height,
        })
    }

    /// Fills the first columns with zeros from `rows` to the next multiple of 8, and returns that.
    #[inline(always)]
    pub fn pad(&mut self, columns: usize, rows: usize) -> usize {
        let padded = rows.next_multiple_of(8);
        (0..columns).for_each(|column| self.column_mut(column)[rows..padded].fill(0.0));
        padded
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[f64] {
        &self.values[column * self.height..][..self.height]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.values[column * self.height..][..self.height]
    }
}
