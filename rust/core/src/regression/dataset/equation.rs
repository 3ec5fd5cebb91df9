//! A fitted linear model in the caller's units, and predicting with it.

use super::input::Columns;
use super::origins::ColumnOrigin;
use crate::Result;
use crate::linear::predict;
use crate::parallel::Context;

#[derive(Clone, Debug, PartialEq)]
pub struct Equation {
    /// A slope for each column of X, for one target after another.
    pub slopes: Vec<f64>,
    /// For each target, the prediction where X is 0.
    pub intercepts: Vec<f64>,
    /// The columns of large integers in ascending order, each with the middle of its values.
    pub origins: Vec<ColumnOrigin>,
    /// For each target, the prediction where those columns are at their origins and the others are 0.
    /// Near the data this predicts precisely, where a far-off intercept would be too coarse.
    pub levels: Vec<f64>,
}

impl Equation {
    /// Predicts all rows, one target after another.
    pub fn predict(&self, context: &Context, x: &Columns, out: &mut [f64]) -> Result<()> {
        let x = x.shifted(context, &self.origins)?;
        let targets = self.slopes.chunks(x.columns()).zip(&self.levels);
        for ((slopes, &level), out) in targets.zip(out.chunks_mut(x.rows())) {
            predict(context, &x, &[slopes, &[level]].concat(), out)?;
        }
        Ok(())
    }
}
