//! The ways in which a computation can fail.

use crate::TrialCounts;

/// A failure, worded for the person who made the call.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The data or a parameter cannot be used. The text names the cause and the fix.
    #[error("{0}")]
    Invalid(String),
    /// No trial of a search gave a valid fit with an inlier.
    #[error("no trial found a valid consensus set")]
    NoConsensus(TrialCounts),
    /// The system refused memory, or a thread's stack.
    #[error("not enough memory for this fit")]
    OutOfMemory,
    /// The observer asked to stop.
    #[error("interrupted")]
    Cancelled,
    /// The caller's own code failed. The cause is carried through untouched.
    #[error(transparent)]
    Callback(Box<dyn std::error::Error + Send + Sync>),
}

impl From<std::collections::TryReserveError> for Error {
    fn from(_: std::collections::TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Rows are numbered in 32 bits, and their pairs in 64.
pub(crate) fn check_row_count(rows: usize) -> Result<()> {
    match u32::try_from(rows) {
        Ok(_) => Ok(()),
        Err(_) => Err(Error::Invalid(format!(
            "a series has {rows} rows, and the limit is 2**32 - 1; split it or take a sample"
        ))),
    }
}

pub(crate) fn infinite_input(name: &str) -> Error {
    Error::Invalid(format!(
        "{name} contains infinity; remove those values or replace them with NaN"
    ))
}

pub(crate) fn no_varying_column(intercept: bool) -> Error {
    let cause = if intercept { "constant" } else { "all zeros" };
    Error::Invalid(format!(
        "every column of X is {cause}, so there is no slope to fit; pass a column that varies"
    ))
}

pub(crate) fn overflow() -> Error {
    Error::Invalid("the coefficients overflow float64; rescale X or y".into())
}
