//! Combinations of the columns, and Theil-Sen slopes along them.

use crate::Result;
use crate::linear::{Design, Matrix, predict};
use crate::numeric::{bounded, zeroed_vec};
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point, sorted};

/// Values in ascending order, each with its row, so that many slopes along them can share one sort.
///
/// Without an intercept, each point is joined by its mirror image through the origin, which is far more
/// efficient than the median of y / x. The image of row `i` among `n` is numbered `n + i`.
pub(super) struct SortedRegressor(Vec<(f64, usize)>);

impl SortedRegressor {
    pub fn new(context: &Context, design: &Design, x: &[f64]) -> Result<Self> {
        let len = if design.intercept {
            x.len()
        } else {
            2 * x.len()
        };
        let value = |at: usize| {
            if at < x.len() {
                x[at]
            } else {
                -x[at - x.len()]
            }
        };
        sorted(context, len, value).map(Self)
    }

    /// The Theil-Sen slope of y on these values, or 0 if there is none.
    pub fn slope(&self, context: &Context, y: &[f64]) -> Result<f64> {
        let point = |at: usize| match self.0[at] {
            (x, row) if row < y.len() => Point { x, y: y[row] },
            (x, image) => Point {
                x,
                y: -y[image - y.len()],
            },
        };
        // The slopes asked for are corrections, so the search is fastest from 0.
        let slope = PairSlopes::new(context, self.0.len(), point)?
            .expecting(0.0)
            .median()?;
        Ok(if slope.is_finite() { slope } else { 0.0 })
    }
}

/// The finite values of a combination of the columns. `terms` has their factors, and then a constant.
pub(super) fn combine(context: &Context, matrix: &Matrix, terms: &[f64]) -> Result<Vec<f64>> {
    let mut values = zeroed_vec(matrix.rows())?;
    predict(context, matrix, terms, &mut values)?;
    for value in &mut values {
        *value = bounded(*value);
    }
    Ok(values)
}

/// Takes `factor` times `other` off the values, and keeps them finite.
pub(super) fn subtract_multiple(values: &mut [f64], factor: f64, other: &[f64]) {
    for (value, other) in values.iter_mut().zip(other) {
        *value = bounded(*value - factor * other);
    }
}
