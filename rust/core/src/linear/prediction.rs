//! Predictions of a linear model, at every layout of X.

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::matrix::Matrix;
use super::tile::{STRIP, Tile, TileRows};
use crate::Result;
use crate::parallel::Context;

/// A processor starts two multiply-adds a cycle and takes four cycles for each, so eight independent
/// sums keep it busy.
const ROWS_TOGETHER: usize = 8;

/// Predicts one target from its coefficients and intercept.
///
/// Every prediction in the crate adds its terms in this order, so that a row's verdict as an
/// inlier always agrees with what the caller later predicts for it.
pub fn predict(context: &Context, matrix: &Matrix, terms: &[f64], out: &mut [f64]) -> Result<()> {
    context.fill(out, matrix.piece(), |rows, out| {
        dispatch!(context.level(), simd => predict_piece(simd, matrix, rows.start, terms, out))
    })?;
    Ok(())
}

/// Predicts the rows from `first` on. Doubles are read in place, unless there are too few rows to fill
/// the kernel's registers.
#[simd]
fn predict_piece<S: Simd>(
    simd: S,
    matrix: &Matrix,
    first: usize,
    terms: &[f64],
    out: &mut [f64],
) -> Result<()> {
    if let Some(sparse) = matrix.as_sparse() {
        let intercept = terms[matrix.columns()];
        for (row, out) in (first..).zip(out) {
            *out = sparse.row(row).fold(intercept, |sum, (column, value)| {
                sum + terms[column] * value
            });
        }
    } else if let Some(columns) = matrix.as_columns().filter(|_| out.len() >= STRIP) {
        predict_by_column(simd, &columns[first..], matrix.rows(), terms, out);
    } else if let Some(rows) = matrix.as_rows().filter(|_| out.len() >= ROWS_TOGETHER) {
        predict_by_row(&rows[first * matrix.columns()..], terms, out);
    } else {
        let mut tile = Tile::new(matrix.columns(), out.len())?;
        let mut padded = [0.0; STRIP];
        for (start, out) in (first..)
            .step_by(tile.height)
            .zip(out.chunks_mut(tile.height))
        {
            let rows = TileRows::Stretch(start..start + out.len());
            matrix.load(&rows, &mut tile.values, tile.height);
            if out.len() >= STRIP {
                predict_by_column(simd, &tile.values, tile.height, terms, out);
            } else {
                predict_by_column(simd, &tile.values, tile.height, terms, &mut padded);
                out.copy_from_slice(&padded[..out.len()]);
            }
        }
    }
    Ok(())
}

/// Reads rows of doubles in place, which beats turning them into columns. The last group of rows
/// overlaps the one before.
#[inline(always)]
fn predict_by_row(values: &[f64], terms: &[f64], out: &mut [f64]) {
    let (coefficients, intercept) = terms.split_at(terms.len() - 1);
    let width = coefficients.len();
    for start in (0..out.len()).step_by(ROWS_TOGETHER) {
        let start = start.min(out.len() - ROWS_TOGETHER);
        let rows: [_; ROWS_TOGETHER] =
            std::array::from_fn(|at| &values[(start + at) * width..][..width]);
        let mut sums = [intercept[0]; ROWS_TOGETHER];
        for (column, &coefficient) in coefficients.iter().enumerate() {
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum = row[column].mul_add(coefficient, *sum);
            }
        }
        out[start..][..ROWS_TOGETHER].copy_from_slice(&sums);
    }
}

/// `out` must have at least [`STRIP`] rows. The last strip overlaps the one before, so that no row is
/// left over.
#[simd]
fn predict_by_column<S: Simd>(
    simd: S,
    columns: &[f64],
    height: usize,
    terms: &[f64],
    out: &mut [f64],
) {
    let lanes = S::f64s::LEN;
    for start in (0..out.len()).step_by(8 * lanes) {
        let start = start.min(out.len() - 8 * lanes);
        let strip = predict_strip(simd, &columns[start..], height, terms);
        for (sum, out) in strip
            .iter()
            .zip(out[start..][..8 * lanes].chunks_exact_mut(lanes))
        {
            sum.store_slice(out);
        }
    }
}

/// Predicts eight vectors of rows. They stay in registers while the columns stream past.
#[inline(always)]
pub(crate) fn predict_strip<S: Simd>(
    simd: S,
    columns: &[f64],
    height: usize,
    terms: &[f64],
) -> [S::f64s; 8] {
    let lanes = S::f64s::LEN;
    let (coefficients, intercept) = terms.split_at(terms.len() - 1);
    let mut sums = [S::f64s::splat(simd, intercept[0]); 8];
    for (column, &coefficient) in coefficients.iter().enumerate() {
        let values = &columns[column * height..][..8 * lanes];
        for (sum, values) in sums.iter_mut().zip(values.chunks_exact(lanes)) {
            *sum = S::f64s::from_slice(simd, values).mul_add(coefficient, *sum);
        }
    }
    sums
}
