//! Streaming least squares: the triangle of a QR factorisation, updated a tile at a time.
//!
//! Unlike the normal equations it keeps polynomial columns, and it finds dependent ones. A library's
//! QR would need all the chosen rows copied out at once.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;
use nalgebra::DMatrix;

use super::tile::{STRIP, Tile};
use crate::Result;
use crate::numeric::zeroed_vec;
use crate::parallel::Context;

/// A column with a smaller sum of squares is skipped, since normalising its reflection would overflow.
const NEGLIGIBLE: f64 = 1e-280;

/// In a leverage, this stands in for the zero pivot of a dropped unknown. A row that depends on that
/// unknown then gets a huge leverage, while rounding error of 1e-16 does not.
const DROPPED_PIVOT: f64 = 1e-8;

/// Columns are worked on in blocks of this many, so that two blocks stay in the first-level cache.
const BLOCK_COLUMNS: usize = 8;

/// For each unknown, whether it was dropped. A small fit should not pay for an allocation.
pub(super) type Dropped = smallvec::SmallVec<[bool; 32]>;

/// What a least-squares fit keeps of the rows that it has read.
pub(super) trait Accumulator: Sized + Send {
    fn new(unknowns: usize, right_sides: usize) -> Result<Self>;

    /// Takes in the first `rows` rows of a tile, and may overwrite them.
    fn absorb(&mut self, context: &Context, tile: &mut Tile, rows: usize) -> Result<()>;

    /// Takes in the rows that `other` stands for.
    fn merge(&mut self, context: &Context, other: &Self) -> Result<()>;
}

/// `R` of the unknowns' columns, with `Q'y` of the right-hand sides beside it, row by row.
pub(crate) struct Triangle {
    entries: Vec<f64>,
    unknowns: usize,
    width: usize,
}

impl Accumulator for Triangle {
    fn new(unknowns: usize, right_sides: usize) -> Result<Self> {
        let width = unknowns + right_sides;
        Ok(Self {
            entries: zeroed_vec(unknowns * width)?,
            unknowns,
            width,
        })
    }

    fn absorb(&mut self, context: &Context, tile: &mut Tile, rows: usize) -> Result<()> {
        dispatch!(context.level(), simd => reflect(simd, context, self, tile, rows))
    }

    fn merge(&mut self, context: &Context, other: &Self) -> Result<()> {
        let mut tile = Tile::new(self.width, self.unknowns)?;
        for rows in other.entries.chunks(tile.height * self.width) {
            context.check()?;
            for (row, entries) in rows.chunks_exact(self.width).enumerate() {
                entries
                    .iter()
                    .enumerate()
                    .for_each(|(column, &entry)| tile.column_mut(column)[row] = entry);
            }
            self.absorb(context, &mut tile, rows.len() / self.width)?;
        }
        Ok(())
    }
}

impl Triangle {
    /// `R` alone, without the right-hand sides.
    pub fn to_matrix(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.unknowns, self.unknowns, |row, column| {
            if row <= column {
                self.at(row, column)
            } else {
                0.0
            }
        })
    }

    pub fn from_entries(entries: Vec<f64>, width: usize) -> Self {
        Self {
            unknowns: entries.len() / width,
            entries,
            width,
        }
    }

    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.entries[row * self.width + column]
    }

    /// Finds the unknowns whose column adds nothing to the earlier ones, and clears their rows.
    ///
    /// `noise(column, length)` is how much of a column of that length may be rounding error.
    pub fn drop_dependent(
        &mut self,
        context: &Context,
        noise: impl Fn(usize, f64) -> f64,
    ) -> Result<Dropped> {
        let mut dropped = Dropped::from_elem(false, self.unknowns);
        for (column, dropped) in dropped.iter_mut().enumerate() {
            if column % STRIP == STRIP - 1 {
                context.check()?;
            }
            let length = (0..=column)
                .map(|row| self.at(row, column).powi(2))
                .sum::<f64>()
                .sqrt();
            *dropped = self.at(column, column).abs() <= noise(column, length);
            if *dropped {
                self.rotate_row_away(column);
            }
        }
        Ok(dropped)
    }

    /// Folds a row into the later ones by Givens rotations, since it still tells about them.
    fn rotate_row_away(&mut self, row: usize) {
        let (earlier, later) = self.entries.split_at_mut((row + 1) * self.width);
        let spare = &mut earlier[row * self.width..];
        for (column, target) in (row + 1..).zip(later.chunks_exact_mut(self.width)) {
            if spare[column] != 0.0 {
                let length = target[column].hypot(spare[column]);
                let cosine = target[column] / length;
                let sine = spare[column] / length;
                for (target, spare) in target[column..].iter_mut().zip(&mut spare[column..]) {
                    let rotated = cosine * *target + sine * *spare;
                    *spare = cosine * *spare - sine * *target;
                    *target = rotated;
                }
            }
        }
        spare.fill(0.0);
    }

    /// Back-substitution for one right-hand side. Dropped unknowns keep the value that they have.
    pub fn solve(&self, right_side: usize, solution: &mut [f64]) {
        for (unknown, row) in self.entries.chunks_exact(self.width).enumerate().rev() {
            if row[unknown] != 0.0 {
                let known: f64 = solution
                    .iter()
                    .zip(row)
                    .skip(unknown + 1)
                    .map(|(a, b)| a * b)
                    .sum();
                solution[unknown] = (row[self.unknowns + right_side] - known) / row[unknown];
            }
        }
    }

    /// Writes `x' (R'R)^-1 x` for each row `x` of the tile, by forward substitution.
    #[simd]
    pub fn leverages<S: Simd>(&self, simd: S, tile: &Tile, out: &mut [f64]) {
        let mut solved = vec![[f64x8::splat(simd, 0.0); 4]; self.unknowns];
        for (start, out) in (0..).step_by(32).zip(out.chunks_mut(32)) {
            let mut squares = [f64x8::splat(simd, 0.0); 4];
            for unknown in 0..self.unknowns {
                let mut rest = squares;
                for (rest, values) in rest
                    .iter_mut()
                    .zip(tile.column(unknown)[start..][..32].chunks_exact(8))
                {
                    *rest = f64x8::from_slice(simd, values);
                }
                for (solved, row) in solved[..unknown]
                    .iter()
                    .zip(self.entries.chunks_exact(self.width))
                {
                    for (rest, solved) in rest.iter_mut().zip(solved) {
                        *rest = solved.mul_add(-row[unknown], *rest);
                    }
                }
                let pivot = self.at(unknown, unknown);
                let inverse = if pivot == 0.0 { DROPPED_PIVOT } else { pivot }.recip();
                for ((solved, squares), rest) in
                    solved[unknown].iter_mut().zip(&mut squares).zip(rest)
                {
                    *solved = rest * inverse;
                    *squares = solved.mul_add(*solved, *squares);
                }
            }
            for (out, squares) in out.chunks_mut(8).zip(squares) {
                out.copy_from_slice(&squares.as_slice()[..out.len()]);
            }
        }
    }
}

/// One Householder reflection per column, of the tile stacked under the triangle.
#[simd]
fn reflect<S: Simd>(
    simd: S,
    context: &Context,
    triangle: &mut Triangle,
    tile: &mut Tile,
    rows: usize,
) -> Result<()> {
    let padded = tile.pad(triangle.width, rows);
    let width = triangle.width;
    let unknowns = triangle.unknowns;
    let height = tile.height;
    let values = &mut *tile.values;
    for first in (0..unknowns).step_by(BLOCK_COLUMNS) {
        if width - first > STRIP {
            context.check()?;
        }
        // For each column of the block: the first element of its Householder vector, and the factor
        // that normalises the reflection. A factor of 0 skips the column.
        let mut reflections = [(0.0, 0.0); BLOCK_COLUMNS];
        for block in (first..width).step_by(BLOCK_COLUMNS) {
            for (unknown, reflection) in (first..unknowns).zip(&mut reflections) {
                let entries = &mut triangle.entries[unknown * width..][..width];
                let (column, later) = values[unknown * height..].split_at_mut(height);
                let column = &column[..padded];
                if block == first {
                    let old = entries[unknown];
                    let squares = dot(simd, column, column);
                    if squares >= NEGLIGIBLE {
                        entries[unknown] = -(old * old + squares).sqrt().copysign(old);
                        let head = old - entries[unknown];
                        *reflection = (head, (entries[unknown] * head).recip());
                    }
                }
                let (head, inverse) = *reflection;
                for other in (block.max(unknown + 1)..width.min(block + BLOCK_COLUMNS))
                    .filter(|_| inverse != 0.0)
                {
                    let values = &mut later[(other - unknown - 1) * height..][..padded];
                    let factor = (head * entries[other] + dot(simd, column, values)) * inverse;
                    entries[other] += factor * head;
                    if unknown + 1 < unknowns {
                        add_multiple(simd, values, factor, column);
                    }
                }
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn add_multiple<S: Simd>(simd: S, sums: &mut [f64], factor: f64, values: &[f64]) {
    for (sums, values) in sums.chunks_exact_mut(8).zip(values.chunks_exact(8)) {
        f64x8::from_slice(simd, values)
            .mul_add(factor, f64x8::from_slice(simd, sums))
            .store_slice(sums);
    }
}

/// The lengths must be the same multiple of 8.
#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [f64x8::splat(simd, 0.0); 4];
    let long_a = a.chunks_exact(32);
    let long_b = b.chunks_exact(32);
    for (a, b) in long_a
        .remainder()
        .chunks_exact(8)
        .zip(long_b.remainder().chunks_exact(8))
    {
        sums[0] = f64x8::from_slice(simd, a).mul_add(f64x8::from_slice(simd, b), sums[0]);
    }
    for (a, b) in long_a.zip(long_b) {
        for (sum, (a, b)) in sums
            .iter_mut()
            .zip(a.chunks_exact(8).zip(b.chunks_exact(8)))
        {
            *sum = f64x8::from_slice(simd, a).mul_add(f64x8::from_slice(simd, b), *sum);
        }
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
}
