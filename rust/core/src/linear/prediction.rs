//! Predictions of a linear model, at every layout of X.

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::matrix::Matrix;
use super::tile::{STRIP, Tile, TileRows};
use crate::Result;
use crate::parallel::{Context, vectorized};

/// Enough sums at once to hide the latency of each multiply-add.
const ROWS_TOGETHER: usize = 8;

/// Predicts one target from its coefficients and intercept.
///
/// Every prediction in the crate adds its terms in this order, so that a row's verdict as an
/// inlier always agrees with what the caller later predicts for it.
pub fn predict(context: &Context, matrix: &Matrix, terms: &[f64], out: &mut [f64]) -> Result<()> {
    context.fill(out, matrix.piece(), |places, out| {
        if let Some(sparse) = matrix.as_sparse() {
            for (row, out) in places.zip(out) {
                *out = sparse.row(row).fold(terms[matrix.columns()], |sum, (column, value)| sum + terms[column] * value);
            }
            return Ok(());
        }
        // Columns of doubles are read in place, as long as they fill a strip.
        if let Some(columns) = matrix.as_columns().filter(|_| out.len() >= STRIP) {
            dispatch!(context.level(), simd => predict_rows(simd, &columns[places.start..], matrix.rows(), terms, out));
            return Ok(());
        }
        if let Some(rows) = matrix.as_rows().filter(|_| out.len() >= ROWS_TOGETHER) {
            vectorized!(context, predict_by_row(&rows[places.start * matrix.columns()..], terms, out));
            return Ok(());
        }
        let mut tile = Tile::new(matrix.columns(), out.len())?;
        let mut padded = [0.0; STRIP];
        for (start, out) in places.step_by(tile.height).zip(out.chunks_mut(tile.height)) {
            dispatch!(context.level(), simd => {
                matrix.load(&TileRows::Stretch(start..start + out.len()), &mut tile.values, tile.height);
                if out.len() >= STRIP {
                    predict_rows(simd, &tile.values, tile.height, terms, out);
                } else {
                    predict_rows(simd, &tile.values, tile.height, terms, &mut padded);
                    out.copy_from_slice(&padded[..out.len()]);
                }
            });
        }
        Ok(())
    })?;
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

/// `out` must fill a strip. Its last strip overlaps the one before.
#[simd]
fn predict_rows<S: Simd>(simd: S, columns: &[f64], height: usize, terms: &[f64], out: &mut [f64]) {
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
