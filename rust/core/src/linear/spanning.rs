//! Picks rows that together determine every unknown.
//!
//! Koller and Stahel (2017), "Nonsingular subsampling for regression S estimators with categorical
//! predictors": skip the rows that add nothing, instead of drawing the whole sample again.

use fearless_simd::{Simd, dispatch};

use super::design::Design;
use super::tile::{Rows, STRIP, Tile, TileRows};
use crate::Result;
use crate::numeric::lanes::{load, sum};
use crate::numeric::zeroed_vec;
use crate::parallel::Context;

/// A row whose values are at most 1 is independent of the rows so far if its distance from their span
/// exceeds this. It is far above the rounding error of the projections.
const MIN_DISTANCE: f64 = 1e-9;

/// A growing set of linearly independent rows.
pub(crate) struct Span<'a> {
    design: &'a Design<'a>,
    /// An orthonormal basis of what the rows so far leave undetermined.
    missing: Vec<f64>,
    tile: Tile,
    pub rows: Vec<u32>,
}

impl<'a> Span<'a> {
    pub fn new(design: &'a Design<'a>) -> Result<Self> {
        let unknowns = design.unknowns();
        let mut missing = zeroed_vec(unknowns * unknowns)?;
        missing
            .iter_mut()
            .step_by(unknowns + 1)
            .for_each(|diagonal| *diagonal = 1.0);
        Ok(Self {
            design,
            missing,
            tile: design.tile(1, STRIP)?,
            rows: Vec::new(),
        })
    }

    pub fn is_complete(&self) -> bool {
        self.missing.is_empty()
    }

    /// Takes, in order, each offered row that is independent of those taken so far.
    pub fn offer(&mut self, context: &Context, offered: Rows) -> Result<()> {
        let extent = offered.extent(self.design.rows());
        let height = self.tile.height;
        for start in (0..extent).step_by(height) {
            if self.is_complete() {
                break;
            }
            context.check()?;
            offered.for_each_tile(start..extent.min(start + height), height, |rows| {
                dispatch!(context.level(), simd => self.offer_tile(simd, &rows));
            });
        }
        Ok(())
    }

    #[inline(always)]
    fn offer_tile<S: Simd>(&mut self, simd: S, rows: &TileRows) {
        let mut scratch = vec![0.0; 2 * self.design.unknowns()];
        let (row, along) = scratch.split_at_mut(self.design.unknowns());
        self.design.load(rows, &mut self.tile);
        self.design.shrink_rows(rows.len(), &mut self.tile);
        for index in 0..rows.len() {
            for (column, value) in row.iter_mut().enumerate() {
                *value = self.tile.column(column)[index];
            }
            if self.take(simd, row, along) {
                self.rows.push(rows.row(index) as u32);
            }
        }
    }

    /// If the row is new, reflects the basis so that its last vector is the row's new part, and
    /// removes that vector. Both arguments are used as scratch.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, row: &mut [f64], along: &mut [f64]) -> bool {
        let unknowns = row.len();
        let along = &mut along[..self.missing.len() / unknowns];
        for (along, vector) in along.iter_mut().zip(self.missing.chunks_exact(unknowns)) {
            *along = sum(
                simd,
                unknowns,
                #[inline(always)]
                |at| load(simd, vector, at) * load(simd, row, at),
            );
        }
        let length = along.iter().map(|part| part * part).sum::<f64>().sqrt();
        let Some(last) = along.last_mut().filter(|_| length > MIN_DISTANCE) else {
            return false;
        };
        *last += length.copysign(*last);
        let inverse = (length * last.abs()).recip();
        row.fill(0.0);
        for (along, vector) in along.iter().zip(self.missing.chunks_exact(unknowns)) {
            row.iter_mut()
                .zip(vector)
                .for_each(|(sum, value)| *sum += along * inverse * value);
        }
        self.missing.truncate(self.missing.len() - unknowns);
        for (along, vector) in along.iter().zip(self.missing.chunks_exact_mut(unknowns)) {
            vector
                .iter_mut()
                .zip(&*row)
                .for_each(|(value, sum)| *value -= along * sum);
        }
        true
    }
}
