//! Picks rows that together determine every unknown.
//!
//! Koller and Stahel (2017), "Nonsingular subsampling for regression S estimators with categorical
//! predictors": skip the rows that add nothing, instead of drawing the whole sample again.

use fearless_simd::{Simd, dispatch};

use super::design::Design;
use super::tile::{Rows, Tile};
use crate::Result;
use crate::numeric::lanes::{load, sum};
use crate::numeric::zeroed_vec;
use crate::parallel::Context;

/// A row of at most unit size is new if this much of it lies outside the span so far.
const NOVELTY: f64 = 1e-9;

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
            tile: design.tile(1, super::STRIP)?,
            rows: Vec::new(),
        })
    }

    pub fn is_complete(&self) -> bool {
        self.missing.is_empty()
    }

    /// Takes each of the rows that adds something, in order.
    pub fn offer(&mut self, context: &Context, offered: Rows) -> Result<()> {
        let (unknowns, extent) = (self.design.unknowns(), offered.extent(self.design.rows()));
        let (mut row, mut along) = (vec![0.0; unknowns], vec![0.0; unknowns]);
        for start in (0..extent).step_by(self.tile.height) {
            if self.is_complete() {
                break;
            }
            context.check()?;
            offered.for_each_tile(
                start..extent.min(start + self.tile.height),
                self.tile.height,
                |rows| {
                    dispatch!(context.level(), simd => {
                        self.design.load(&rows, &mut self.tile);
                        self.design.shrink_rows(rows.len(), &mut self.tile);
                        for index in 0..rows.len() {
                            row.iter_mut().enumerate().for_each(|(column, value)| {
                                *value = self.tile.column(column)[index]
                            });
                            if self.take(simd, &mut row, &mut along) {
                                self.rows.push(rows.row(index) as u32);
                            }
                        }
                    });
                },
            );
        }
        Ok(())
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
        let Some(last) = along.last_mut().filter(|_| length > NOVELTY) else {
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
