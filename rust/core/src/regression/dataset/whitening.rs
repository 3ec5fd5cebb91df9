//! Divides each row by its noise level, so that all rows have equal noise.
//!
//! The intercept's column of ones must be divided too. It then varies from row to row, and so becomes
//! the first feature of a model without an intercept.

use crate::Result;
use crate::linear::Matrix;
use crate::numeric::{median, order_statistics, try_collect};
use crate::parallel::Context;

/// X and y are centred on the most precise tenth of the rows, of which at most this many are read.
const MAX_CENTRING_ROWS: usize = 1000;

#[derive(Clone)]
pub(super) enum Whitening {
    /// There is no sigma, or no intercept, so the terms need no conversion.
    TermsUnchanged,
    /// All rows have this sigma, so the intercept stays an intercept and is only rescaled.
    Uniform { sigma: f64 },
    /// The intercept is the first feature, and these centres were taken off X and y.
    ConstantColumn {
        x_centres: Vec<f64>,
        y_centres: Vec<f64>,
    },
}

impl Whitening {
    /// Chooses the whitening for a model with an intercept, from the `rows` that have a weight.
    pub fn choose(
        context: &Context,
        x: &Matrix,
        y: &Matrix,
        sigma: &[f64],
        rows: &[u32],
        may_shift_y: bool,
    ) -> Result<Self> {
        if sigma.iter().all(|&level| level == sigma[0]) {
            return Ok(Self::Uniform { sigma: sigma[0] });
        }
        let sigma_of = |row: &u32| sigma[*row as usize];
        // The most precise rows become the largest. If they were not centred, every column would look
        // like a multiple of the constant in them.
        let [limit] = order_statistics(context, rows, sigma_of, [(rows.len() - 1) / 10])?;
        let precise = rows.iter().copied().filter(|row| sigma_of(row) <= limit);
        let precise = try_collect(precise.take(MAX_CENTRING_ROWS))?;
        let medians = |matrix: &Matrix| -> Result<Vec<f64>> {
            let values = matrix.copy_rows(context, &precise)?;
            let columns = values.chunks_exact(precise.len());
            columns
                .map(|column| median(context, column, |&value| value))
                .collect()
        };
        Ok(Self::ConstantColumn {
            x_centres: medians(x)?,
            y_centres: if may_shift_y {
                medians(y)?
            } else {
                vec![0.0; y.columns()]
            },
        })
    }

    pub fn has_constant_column(&self) -> bool {
        matches!(self, Self::ConstantColumn { .. })
    }

    /// The sigma of all rows where the intercept was rescaled by that, or else 1.
    pub fn common_sigma(&self) -> f64 {
        match self {
            Self::Uniform { sigma } => *sigma,
            _ => 1.0,
        }
    }

    /// The reverse of [`Self::undo`], for the first target.
    pub fn apply_to_terms(&self, slopes: &[f64], intercept: f64) -> Vec<f64> {
        let Self::ConstantColumn {
            x_centres,
            y_centres,
        } = self
        else {
            return [slopes, &[intercept / self.common_sigma()]].concat();
        };
        let constant = intercept + dot(slopes, x_centres) - y_centres[0];
        [&[constant], slopes, &[0.0]].concat()
    }

    pub fn apply_to_x<'a>(
        &self,
        context: &Context,
        x: Matrix<'a>,
        sigma: &[f64],
    ) -> Result<Matrix<'a>> {
        let Self::ConstantColumn { x_centres, .. } = self else {
            return x.divide_rows(context, sigma);
        };
        centred(context, x.with_constant_first(context)?, 1, x_centres)?.divide_rows(context, sigma)
    }

    pub fn apply_to_y<'a>(
        &self,
        context: &Context,
        y: Matrix<'a>,
        sigma: &[f64],
    ) -> Result<Matrix<'a>> {
        let Self::ConstantColumn { y_centres, .. } = self else {
            return y.divide_rows(context, sigma);
        };
        centred(context, y, 0, y_centres)?.divide_rows(context, sigma)
    }

    /// Splits one target's terms into the slopes of the caller's columns, and the intercept.
    pub fn undo<'t>(&self, target: usize, terms: &'t [f64]) -> (&'t [f64], f64) {
        let (slopes, intercept) = terms.split_at(terms.len() - 1);
        match self {
            Self::TermsUnchanged => (slopes, intercept[0]),
            Self::Uniform { sigma } => (slopes, intercept[0] * sigma),
            Self::ConstantColumn {
                x_centres,
                y_centres,
            } => {
                let at_centres = dot(&slopes[1..], x_centres);
                (&slopes[1..], slopes[0] + y_centres[target] - at_centres)
            }
        }
    }
}

fn dot(slopes: &[f64], x: &[f64]) -> f64 {
    slopes.iter().zip(x).map(|(slope, x)| slope * x).sum()
}

/// Takes the `centres` off the columns from the `first` on. Most columns of a sparse matrix have a
/// centre of 0, and so stay sparse.
fn centred<'a>(
    context: &Context,
    matrix: Matrix<'a>,
    first: usize,
    centres: &[f64],
) -> Result<Matrix<'a>> {
    let columns =
        try_collect((first..matrix.columns()).filter(|column| centres[column - first] != 0.0))?;
    matrix.edit_columns(context, &columns, |index, values| {
        let centre = centres[columns[index] - first];
        for value in values {
            *value -= centre;
        }
    })
}
