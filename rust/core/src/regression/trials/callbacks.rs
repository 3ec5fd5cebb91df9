//! The caller's own checks and loss.

use crate::Result;
use crate::numeric::{try_collect, zeroed_vec};
use crate::regression::dataset::Dataset;

/// Rows are numbered as in the caller's data.
pub trait Callbacks<F>: Sync {
    fn is_data_valid(&self, sample: &[u32]) -> Result<bool>;

    /// A refit comes with the sample that it grew from.
    fn is_model_valid(&self, fit: &F, sample: &[u32]) -> Result<bool>;

    /// Writes the loss of the given rows, or of all. Their predictions come one target after another.
    fn losses(&self, rows: Option<&[u32]>, predictions: &[f64], out: &mut [f64]) -> Result<()>;
}

/// The callbacks, for rows that are numbered as in a dataset.
pub(crate) struct Caller<'a, F> {
    callbacks: &'a dyn Callbacks<F>,
    dataset: &'a Dataset<'a>,
}

impl<'a, F> Caller<'a, F> {
    pub fn new(callbacks: &'a dyn Callbacks<F>, dataset: &'a Dataset<'a>) -> Self {
        Self { callbacks, dataset }
    }

    fn renumbered(&self, sample: &[u32]) -> Result<Vec<u32>> {
        try_collect(sample.iter().map(|&row| self.dataset.caller_row(row)))
    }

    pub fn accepts_data(&self, sample: &[u32]) -> Result<bool> {
        self.callbacks.is_data_valid(&self.renumbered(sample)?)
    }

    pub fn accepts_model(&self, fit: &F, sample: &[u32]) -> Result<bool> {
        self.callbacks
            .is_model_valid(fit, &self.renumbered(sample)?)
    }

    pub fn losses(&self, predictions: &[f64]) -> Result<Vec<f64>> {
        let mut losses = zeroed_vec(self.dataset.rows())?;
        self.callbacks
            .losses(self.dataset.caller_rows(), predictions, &mut losses)?;
        Ok(losses)
    }
}
