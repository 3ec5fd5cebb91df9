//! Finds rows of a design by their values, without copying its columns.

use std::ops::Range;

use super::design::{Design, Feature};
use super::tile::{Rows, Tile, TileRows};
use crate::Result;
use crate::numeric::Random;
use crate::parallel::{Context, vectorized};

/// A subsample gets up to this many rows of each rare level. It is chosen so that a median of them
/// withstands outliers, while hundreds of levels still give a small subsample.
const ROWS_PER_RARE_LEVEL: usize = 32;

/// The values of one column that lie strictly between two limits.
#[derive(Clone, Copy)]
pub(crate) struct ValueRange {
    pub column: usize,
    pub low: f64,
    pub high: f64,
}

impl ValueRange {
    #[inline(always)]
    pub fn contains(self, value: f64) -> bool {
        (self.low < value) & (value < self.high)
    }
}

impl Design<'_> {
    /// Marks each row that has a value in any of the ranges.
    pub(crate) fn mark_rows_within(
        &self,
        context: &Context,
        ranges: &[ValueRange],
        marks: &mut [bool],
    ) -> Result<()> {
        context.fill(marks, self.matrix.piece(), |places, marks| {
            let mut tile = self.tile(0, places.len())?;
            let starts = places.step_by(tile.height);
            for (start, marks) in starts.zip(marks.chunks_mut(tile.height)) {
                vectorized!(context, self.mark_tile(start, ranges, &mut tile, marks));
            }
            Ok(())
        })?;
        Ok(())
    }

    #[inline(always)]
    fn mark_tile(&self, start: usize, ranges: &[ValueRange], tile: &mut Tile, marks: &mut [bool]) {
        let rows = TileRows::Stretch(start..start + marks.len());
        self.matrix.load(&rows, &mut tile.values, tile.height);
        for range in ranges {
            for (mark, &value) in marks.iter_mut().zip(tile.column(range.column)) {
                *mark |= range.contains(value);
            }
        }
    }

    /// The rows to add to an ascending `subsample`, so that it determines every coefficient.
    ///
    /// A column that is mostly one value, such as the dummy of a rare level, may never differ from
    /// that value in a subsample. Each such column gets some rows in which it does.
    pub(crate) fn rare_rows(&self, context: &Context, subsample: &[u32]) -> Result<Vec<u32>> {
        let rare = self.features_rare_in(context, subsample)?;
        if rare.is_empty() {
            return Ok(Vec::new());
        }
        let pieces = context.map_ranges(self.rows(), self.matrix.piece(), |places| {
            self.first_unusual_rows(&rare, places)
        })?;
        let mut rows = Vec::new();
        for feature in 0..rare.len() {
            let found: Vec<u32> = pieces
                .iter()
                .flat_map(|piece| &piece[feature])
                .copied()
                .collect();
            let mut random = Random::new(0, 0);
            let chosen = random.spread(ROWS_PER_RARE_LEVEL, found.len());
            rows.extend(chosen.map(|index| found[index]));
        }
        rows.sort_unstable();
        rows.dedup();
        rows.retain(|row| subsample.binary_search(row).is_err());
        Ok(rows)
    }

    fn features_rare_in(&self, context: &Context, subsample: &[u32]) -> Result<Vec<&Feature>> {
        let is_dummy = |feature: &&Feature| feature.spread.is_mostly_constant;
        let mut rare: Vec<_> = self.features.iter().filter(is_dummy).collect();
        if rare.is_empty() || subsample.len() == self.rows() {
            return Ok(Vec::new());
        }
        let values = self.matrix.copy_rows(context, subsample)?;
        rare.retain(|feature| {
            let column = &values[feature.column * subsample.len()..][..subsample.len()];
            let unusual = column
                .iter()
                .filter(|&&value| value != feature.spread.centre);
            unusual.count() < ROWS_PER_RARE_LEVEL
        });
        Ok(rare)
    }

    /// For each feature, the first rows among `places` in which it is not at its usual value.
    fn first_unusual_rows(
        &self,
        features: &[&Feature],
        places: Range<usize>,
    ) -> Result<Vec<Vec<u32>>> {
        let mut tile = self.tile(0, places.len())?;
        let mut found = vec![Vec::new(); features.len()];
        Rows::All.for_each_tile(places, tile.height, |rows| {
            self.matrix.load(&rows, &mut tile.values, tile.height);
            for (feature, found) in features.iter().zip(&mut found) {
                let column = tile.column(feature.column);
                let unusual =
                    (0..rows.len()).filter(|&index| column[index] != feature.spread.centre);
                let room = ROWS_PER_RARE_LEVEL - found.len();
                found.extend(unusual.take(room).map(|index| rows.row(index) as u32));
            }
        });
        Ok(found)
    }
}
