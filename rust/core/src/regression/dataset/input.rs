//! The data of a regression, as the caller holds it.

use crate::linear::Matrix;

/// Finite data. X and y have the same number of rows, and at least one.
pub struct Input<'a> {
    pub x: Columns<'a>,
    /// A column for each target.
    pub y: Columns<'a>,
    /// Not negative, and not all 0.
    pub weights: Option<&'a [f64]>,
    /// Each row's noise level, up to a common factor. Positive.
    pub sigma: Option<&'a [f64]>,
}

pub struct Columns<'a> {
    pub floats: Matrix<'a>,
    /// The exact values of those columns that the floats may have rounded, in ascending order.
    pub integers: Vec<IntegerColumn<'a>>,
    /// For each column, the machine epsilon of the type in which the caller held it.
    pub epsilons: &'a [f64],
}

pub struct IntegerColumn<'a> {
    pub column: usize,
    pub values: &'a [i64],
    /// What was taken off the values so that they fit a signed integer.
    pub offset: i128,
}

impl<'a> Columns<'a> {
    /// Columns that hold no large integers.
    pub fn of_floats(floats: Matrix<'a>, epsilons: &'a [f64]) -> Self {
        Self {
            floats,
            integers: Vec::new(),
            epsilons,
        }
    }
}
