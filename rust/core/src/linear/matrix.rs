//! The caller's X, read in cache-sized tiles so that it is never copied or densified whole.

use std::borrow::Cow;

use super::tile::{STRIP, Tile, TileRows};
use crate::Result;
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::{CHUNK, Context, vectorized};

/// Sparse arithmetic is used from this many columns on, if at most this share of the values is not 0.
/// Both are tuned for speed, on one-hot and on random sparse matrices.
const SPARSE_WIDTH: usize = 32;
const SPARSE_SHARE: f64 = 0.12;

pub struct Dense<'a, T: Clone> {
    pub values: Cow<'a, [T]>,
    pub column_major: bool,
}

impl<T: Clone> Dense<'_, T> {
    fn view(&self) -> Dense<'_, T> {
        Dense {
            values: Cow::Borrowed(&self.values),
            column_major: self.column_major,
        }
    }
}

/// Compressed sparse rows, without duplicate entries.
pub struct Sparse<'a> {
    pub row_starts: Cow<'a, [i64]>,
    pub columns: Cow<'a, [u32]>,
    pub values: Cow<'a, [f64]>,
}

pub(super) enum Storage<'a> {
    Double(Dense<'a, f64>),
    Single(Dense<'a, f32>),
    Sparse(Sparse<'a>),
}

pub struct Matrix<'a> {
    pub(super) storage: Storage<'a>,
    rows: usize,
    columns: usize,
}

impl<'a> Matrix<'a> {
    pub fn double(rows: usize, columns: usize, dense: Dense<'a, f64>) -> Self {
        Self {
            storage: Storage::Double(dense),
            rows,
            columns,
        }
    }

    pub fn single(rows: usize, columns: usize, dense: Dense<'a, f32>) -> Self {
        Self {
            storage: Storage::Single(dense),
            rows,
            columns,
        }
    }

    pub fn sparse(columns: usize, sparse: Sparse<'a>) -> Self {
        Self {
            rows: sparse.row_starts.len() - 1,
            storage: Storage::Sparse(sparse),
            columns,
        }
    }

    pub fn from_columns(rows: usize, values: impl Into<Cow<'a, [f64]>>) -> Self {
        let values = values.into();
        Self::double(
            rows,
            values.len() / rows.max(1),
            Dense {
                values,
                column_major: true,
            },
        )
    }

    /// The same values, borrowed.
    pub fn view(&self) -> Matrix<'_> {
        let storage = match &self.storage {
            Storage::Double(dense) => Storage::Double(dense.view()),
            Storage::Single(dense) => Storage::Single(dense.view()),
            Storage::Sparse(sparse) => Storage::Sparse(Sparse {
                row_starts: Cow::Borrowed(&sparse.row_starts),
                columns: Cow::Borrowed(&sparse.columns),
                values: Cow::Borrowed(&sparse.values),
            }),
        };
        Matrix {
            storage,
            rows: self.rows,
            columns: self.columns,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of values held.
    pub fn stored(&self) -> usize {
        self.as_sparse()
            .map_or(self.rows * self.columns, |sparse| sparse.values.len())
    }

    /// The values, if they are already one column of doubles after another.
    pub(crate) fn as_columns(&self) -> Option<&[f64]> {
        match &self.storage {
            Storage::Double(dense) if dense.column_major || self.columns == 1 => {
                Some(&dense.values)
            }
            _ => None,
        }
    }

    /// The values, if they are one row of doubles after another.
    pub(crate) fn as_rows(&self) -> Option<&[f64]> {
        match &self.storage {
            Storage::Double(dense) if !dense.column_major => Some(&dense.values),
            _ => None,
        }
    }

    /// Whether it holds so few values that sparse arithmetic pays.
    pub(crate) fn is_mostly_zeros(&self) -> bool {
        is_mostly_zeros(self.stored(), self.rows, self.columns)
    }

    pub(crate) fn as_sparse(&self) -> Option<&Sparse<'a>> {
        if let Storage::Sparse(sparse) = &self.storage {
            Some(sparse)
        } else {
            None
        }
    }

    /// The number of rows in one parallel task. It falls with the width, so that tasks take about equally
    /// long, and has a floor that repays handing a task over.
    pub(crate) fn piece(&self) -> usize {
        (8 * CHUNK / (self.columns + 3))
            .clamp(CHUNK / 8, CHUNK)
            .next_multiple_of(STRIP)
    }

    /// Writes the given rows to `out`, one column in every `height` values.
    #[inline(always)]
    pub(crate) fn load(&self, rows: &TileRows, out: &mut [f64], height: usize) {
        let out = &mut out[..self.columns * height];
        match &self.storage {
            Storage::Double(dense) => self.load_dense(dense, rows, out, height),
            Storage::Single(dense) => self.load_dense(dense, rows, out, height),
            Storage::Sparse(sparse) => {
                out.fill(0.0);
                for index in 0..rows.len() {
                    for (column, value) in sparse.row(rows.row(index)) {
                        out[column * height + index] = value;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn load_dense<T: Copy + Into<f64>>(
        &self,
        dense: &Dense<T>,
        rows: &TileRows,
        out: &mut [f64],
        height: usize,
    ) {
        let (row_step, column_step) = if dense.column_major {
            (1, self.rows)
        } else {
            (self.columns, 1)
        };
        for (column, out) in out.chunks_exact_mut(height).enumerate() {
            rows.gather(&dense.values[column * column_step..], row_step, out);
        }
    }

    /// A dense copy of some rows, column by column.
    pub(crate) fn copy_rows(&self, context: &Context, rows: &[u32]) -> Result<Vec<f64>> {
        let mut values = zeroed_vec(rows.len() * self.columns)?;
        if let Some(columns) = self.as_columns().filter(|_| rows.len() > CHUNK) {
            context.fill(&mut values, rows.len(), |place, out| {
                TileRows::Listed(rows).gather(
                    &columns[place.start / rows.len() * self.rows..],
                    1,
                    out,
                );
                Ok(())
            })?;
            return Ok(values);
        }
        let height = rows.len();
        let mut tile = Tile::new(self.columns, rows.len())?;
        for (index, rows) in rows.chunks(tile.height).enumerate() {
            context.check()?;
            self.load(&TileRows::Listed(rows), &mut tile.values, tile.height);
            for (column, out) in values.chunks_exact_mut(height).enumerate() {
                out[index * tile.height..][..rows.len()]
                    .copy_from_slice(&tile.column(column)[..rows.len()]);
            }
        }
        Ok(values)
    }

    /// A copy of some rows: sparse if they are mostly zeros, as one-hot columns are, or else dense.
    pub(crate) fn subset(&self, context: &Context, rows: &[u32]) -> Result<Matrix<'static>> {
        let values = self.copy_rows(context, rows)?;
        let height = rows.len();
        let count = || {
            vectorized!(
                context,
                values.iter().filter(|&&value| value != 0.0).count()
            )
        };
        if self.columns < SPARSE_WIDTH || !is_mostly_zeros(count(), height, self.columns) {
            return Ok(Matrix::from_columns(height, values));
        }
        Ok(Matrix::sparse(
            self.columns,
            Sparse::from_columns(height, &values)?,
        ))
    }

    /// All values, column by column.
    pub(crate) fn to_columns(&self, context: &Context) -> Result<Cow<'_, [f64]>> {
        match self.as_columns() {
            Some(values) => Ok(values.into()),
            None => Ok(self
                .copy_rows(context, &try_collect(0..self.rows as u32)?)?
                .into()),
        }
    }

    pub fn is_finite(&self, context: &Context) -> Result<bool> {
        match &self.storage {
            Storage::Double(dense) => all_finite(context, &dense.values),
            Storage::Single(dense) => all_finite(context, &dense.values),
            Storage::Sparse(sparse) => all_finite(context, &sparse.values),
        }
    }
}

fn is_mostly_zeros(others: usize, rows: usize, columns: usize) -> bool {
    columns >= SPARSE_WIDTH && others as f64 <= SPARSE_SHARE * rows as f64 * columns as f64
}

fn all_finite<T: Copy + Sync + Into<f64>>(context: &Context, values: &[T]) -> Result<bool> {
    let pieces = context.map(values.chunks(8 * CHUNK), |values| {
        Ok(vectorized!(
            context,
            values
                .iter()
                .fold(true, |all, &value| all & value.into().is_finite())
        ))
    })?;
    Ok(!pieces.contains(&false))
}

impl Sparse<'_> {
    fn from_columns(rows: usize, dense: &[f64]) -> Result<Self> {
        let mut starts: Vec<i64> = zeroed_vec(rows + 2)?;
        for column in dense.chunks_exact(rows) {
            starts[2..]
                .iter_mut()
                .zip(column)
                .for_each(|(count, &at)| *count += i64::from(at != 0.0));
        }
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let stored = starts.pop().unwrap_or(0) as usize;
        let mut columns = zeroed_vec(stored)?;
        let mut values = zeroed_vec(stored)?;
        for (column, dense) in (0..).zip(dense.chunks_exact(rows)) {
            for (next, &value) in starts[1..].iter_mut().zip(dense).filter(|at| *at.1 != 0.0) {
                columns[*next as usize] = column;
                values[*next as usize] = value;
                *next += 1;
            }
        }
        Ok(Self {
            row_starts: starts.into(),
            columns: columns.into(),
            values: values.into(),
        })
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let entries = self.row_starts[row] as usize..self.row_starts[row + 1] as usize;
        let columns = self.columns[entries.clone()]
            .iter()
            .map(|&column| column as usize);
        columns.zip(self.values[entries].iter().copied())
    }
}
