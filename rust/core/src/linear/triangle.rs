//! Streaming least squares: the triangle of a QR factorisation, updated a tile at a time.
//!
//! Normal equations would be faster, but they square the condition number and lose polynomial
//! columns. A library's QR would need all the chosen rows copied out at once.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::matrix::Tile;
use crate::Result;
use crate::numeric::zeroed_vec;
use crate::parallel::Context;

/// A column of unit scale with a smaller sum of squares holds only rounding error.
const NEGLIGIBLE: f64 = 1e-280;

/// `R` of the unknowns' columns, with `Q'y` of the right-hand sides beside it, row by row.
#[derive(Clone)]
pub(super) struct Triangle {
    entries: Vec<f64>,
    unknowns: usize,
    width: usize,
}

impl Triangle {
    pub fn new(unknowns: usize, right_sides: usize) -> Result<Self> {
        let width = unknowns + right_sides;
        Ok(Self { entries: zeroed_vec(unknowns * width)?, unknowns, width })
    }

    #[inline(always)]
    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.entries[row * self.width + column]
    }

    /// Takes in the first `rows` rows of a tile, and overwrites them.
    pub fn absorb(&mut self, context: &Context, tile: &mut Tile, rows: usize) {
        dispatch!(context.level(), simd => reflect(simd, self, tile, rows));
    }

    /// Takes in the rows that `other` stands for.
    pub fn merge(&mut self, context: &Context, other: &Self) -> Result<()> {
        let mut tile = Tile::new(self.width, self.unknowns)?;
        for rows in other.entries.chunks(tile.height * self.width) {
            context.check()?;
            for (row, entries) in rows.chunks_exact(self.width).enumerate() {
                entries
                    .iter()
                    .enumerate()
                    .for_each(|(column, &entry)| tile.column_mut(column)[row] = entry);
            }
            self.absorb(context, &mut tile, rows.len() / self.width);
        }
        Ok(())
    }

    /// Finds the unknowns whose column adds nothing to the earlier ones, and clears their rows.
    ///
    /// `noise(column, length)` is how much of a column of that length may be rounding error.
    pub fn drop_dependent(&mut self, noise: impl Fn(usize, f64) -> f64) -> Vec<bool> {
        let mut dropped = vec![false; self.unknowns];
        for (column, dropped) in dropped.iter_mut().enumerate() {
            let length = (0..=column).map(|row| self.at(row, column).powi(2)).sum::<f64>().sqrt();
            *dropped = self.at(column, column).abs() <= noise(column, length);
            if *dropped {
                self.rotate_row_away(column);
            }
        }
        dropped
    }

    /// Folds a row into the later ones by Givens rotations, since it still tells about them.
    fn rotate_row_away(&mut self, row: usize) {
        let (earlier, later) = self.entries.split_at_mut((row + 1) * self.width);
        let spare = &mut earlier[row * self.width..];
        for (column, target) in (row + 1..).zip(later.chunks_exact_mut(self.width)) {
            if spare[column] != 0.0 {
                let length = target[column].hypot(spare[column]);
                let (cosine, sine) = (target[column] / length, spare[column] / length);
                for (target, spare) in target[column..].iter_mut().zip(&mut spare[column..]) {
                    (*target, *spare) =
                        (cosine * *target + sine * *spare, cosine * *spare - sine * *target);
                }
            }
        }
        spare.fill(0.0);
    }

    /// Back-substitution for one right-hand side. Dropped unknowns keep the value that they have.
    pub fn solve(&self, right_side: usize, solution: &mut [f64]) {
        for (unknown, row) in self.entries.chunks_exact(self.width).enumerate().rev() {
            if row[unknown] != 0.0 {
                let known: f64 =
                    solution.iter().zip(row).skip(unknown + 1).map(|(a, b)| a * b).sum();
                solution[unknown] = (row[self.unknowns + right_side] - known) / row[unknown];
            }
        }
    }

    /// Writes `x' (R'R)^-1 x` for each row `x` of the tile, and overwrites the tile.
    #[inline(always)]
    pub fn leverages(&self, tile: &mut Tile, out: &mut [f64]) {
        out.fill(0.0);
        for unknown in (0..self.unknowns).filter(|&unknown| self.at(unknown, unknown) != 0.0) {
            let (solved, later) = tile.values[unknown * tile.height..].split_at_mut(tile.height);
            let inverse = self.at(unknown, unknown).recip();
            for (value, out) in solved.iter_mut().zip(&mut *out) {
                *value *= inverse;
                *out += *value * *value;
            }
            for (column, values) in
                (unknown + 1..self.unknowns).zip(later.chunks_exact_mut(tile.height))
            {
                let factor = self.at(unknown, column);
                values
                    .iter_mut()
                    .zip(&*solved)
                    .for_each(|(value, solved)| *value -= factor * solved);
            }
        }
    }
}

/// One Householder reflection per column, of the tile stacked under the triangle.
#[simd]
fn reflect<S: Simd>(simd: S, triangle: &mut Triangle, tile: &mut Tile, rows: usize) {
    let (padded, width) = (rows.next_multiple_of(8), triangle.width);
    for column in 0..width {
        tile.column_mut(column)[rows..padded].fill(0.0);
    }
    for (unknown, entries) in triangle.entries.chunks_exact_mut(width).enumerate() {
        let (column, later) = tile.values[unknown * tile.height..].split_at_mut(tile.height);
        let column = &column[..padded];
        let squares = dot(simd, column, column);
        if squares < NEGLIGIBLE {
            continue;
        }
        let old = entries[unknown];
        let diagonal = -(old * old + squares).sqrt().copysign(old);
        let head = old - diagonal;
        let inverse = (diagonal * head).recip();
        entries[unknown] = diagonal;
        for (entry, other) in
            entries[unknown + 1..].iter_mut().zip(later.chunks_exact_mut(tile.height))
        {
            let other = &mut other[..padded];
            let factor = (head * *entry + dot(simd, column, other)) * inverse;
            *entry += factor * head;
            if unknown + 1 < triangle.unknowns {
                for (other, column) in other.chunks_exact_mut(8).zip(column.chunks_exact(8)) {
                    let sum = f64x8::from_slice(simd, column)
                        .mul_add(factor, f64x8::from_slice(simd, other));
                    sum.store_slice(other);
                }
            }
        }
    }
}

/// The lengths must be the same multiple of 8.
#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [f64x8::splat(simd, 0.0); 4];
    let (long_a, long_b) = (a.chunks_exact(32), b.chunks_exact(32));
    for (a, b) in long_a.remainder().chunks_exact(8).zip(long_b.remainder().chunks_exact(8)) {
        sums[0] = f64x8::from_slice(simd, a).mul_add(f64x8::from_slice(simd, b), sums[0]);
    }
    for (a, b) in long_a.zip(long_b) {
        for (sum, (a, b)) in sums.iter_mut().zip(a.chunks_exact(8).zip(b.chunks_exact(8))) {
            *sum = f64x8::from_slice(simd, a).mul_add(f64x8::from_slice(simd, b), *sum);
        }
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum()
}
