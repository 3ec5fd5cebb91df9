//! Changed copies of a matrix. A sparse matrix stays sparse, and a copy is changed in place.

use std::borrow::Cow;

use super::matrix::{Dense, Matrix, Sparse, Storage};
use crate::Result;
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::Context;

impl Matrix<'_> {
    /// Some of the rows.
    pub(crate) fn take_rows(&self, context: &Context, rows: &[u32]) -> Result<Matrix<'static>> {
        let Some(sparse) = self.as_sparse() else {
            return Ok(Matrix::from_columns(
                rows.len(),
                self.copy_rows(context, rows)?,
            ));
        };
        let taken = Sparse::from_rows(rows.len(), |at| sparse.row(rows[at] as usize))?;
        Ok(Matrix::sparse(self.columns(), taken))
    }

    /// The same matrix with a column of ones before the others.
    pub(crate) fn with_constant_first(&self, context: &Context) -> Result<Matrix<'static>> {
        if let Some(sparse) = self.as_sparse() {
            let widened = Sparse::from_rows(self.rows(), |row| {
                let moved = sparse.row(row).map(|(column, value)| (column + 1, value));
                std::iter::once((0, 1.0)).chain(moved)
            })?;
            return Ok(Matrix::sparse(self.columns() + 1, widened));
        }
        let mut values = zeroed_vec(self.rows() * (self.columns() + 1))?;
        let (ones, others) = values.split_at_mut(self.rows());
        ones.fill(1.0);
        others.copy_from_slice(&self.to_columns(context)?);
        Ok(Matrix::from_columns(self.rows(), values))
    }

    /// Lets `edit` rewrite each of the ascending `columns`, which it gets with its place in that list.
    pub(crate) fn edit_columns(
        self,
        context: &Context,
        columns: &[usize],
        edit: impl Fn(usize, &mut [f64]),
    ) -> Result<Self> {
        let rows = self.rows();
        if columns.is_empty() {
            return Ok(self);
        }
        let Some(sparse) = self.as_sparse() else {
            let mut values = self.into_columns(context)?;
            for (index, column) in columns.iter().enumerate() {
                edit(index, &mut values[column * rows..][..rows]);
            }
            return Ok(Matrix::from_columns(rows, values));
        };
        let mut edited = zeroed_vec(rows * columns.len())?;
        for row in 0..rows {
            for (column, value) in sparse.row(row) {
                if let Ok(index) = columns.binary_search(&column) {
                    edited[index * rows + row] = value;
                }
            }
        }
        for (index, values) in edited.chunks_exact_mut(rows).enumerate() {
            edit(index, values);
        }
        let merged = Sparse::from_rows(rows, |row| {
            let others = sparse
                .row(row)
                .filter(|(column, _)| columns.binary_search(column).is_err());
            let new_values = edited[row..].iter().step_by(rows).copied();
            others.chain(columns.iter().copied().zip(new_values))
        })?;
        Ok(Matrix::sparse(self.columns(), merged))
    }

    /// Divides each row by its divisor.
    pub(crate) fn divide_rows(self, context: &Context, divisors: &[f64]) -> Result<Self> {
        if let Some(sparse) = self.as_sparse() {
            let divided = Sparse::from_rows(self.rows(), |row| {
                sparse
                    .row(row)
                    .map(move |(column, value)| (column, value / divisors[row]))
            })?;
            return Ok(Matrix::sparse(self.columns(), divided));
        }
        let mut values = self.into_columns(context)?;
        context.map(values.chunks_exact_mut(divisors.len()), |column| {
            for (value, divisor) in column.iter_mut().zip(divisors) {
                *value /= divisor;
            }
            Ok(())
        })?;
        Ok(Matrix::from_columns(divisors.len(), values))
    }

    /// All values, column by column, without a copy if the matrix already owns them in that form.
    pub(crate) fn into_columns(self, context: &Context) -> Result<Vec<f64>> {
        if let Storage::Double(Dense {
            values: Cow::Owned(values),
            column_major: true,
        }) = self.storage
        {
            return Ok(values);
        }
        match self.to_columns(context)? {
            Cow::Owned(values) => Ok(values),
            Cow::Borrowed(values) => try_collect(values.iter().copied()),
        }
    }
}

impl Sparse<'_> {
    /// From the `(column, value)` entries of each row, of which zeros are not stored.
    fn from_rows<I: Iterator<Item = (usize, f64)>>(
        rows: usize,
        entries: impl Fn(usize) -> I,
    ) -> Result<Self> {
        let stored = |row: usize| entries(row).filter(|&(_, value)| value != 0.0);
        let mut row_starts: Vec<i64> = zeroed_vec(rows + 1)?;
        for row in 0..rows {
            row_starts[row + 1] = row_starts[row] + stored(row).count() as i64;
        }
        let mut columns = zeroed_vec(row_starts[rows] as usize)?;
        let mut values = zeroed_vec(columns.len())?;
        for (at, (column, value)) in (0..rows).flat_map(stored).enumerate() {
            columns[at] = column as u32;
            values[at] = value;
        }
        Ok(Self {
            row_starts: row_starts.into(),
            columns: columns.into(),
            values: values.into(),
        })
    }
}
