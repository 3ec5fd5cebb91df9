//! Runs the core without the GIL, and turns its errors into exceptions.

use std::sync::OnceLock;

use fastrobust_core::parallel::{Context, thread_count};
use fastrobust_core::{Error, Result};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::reports::TrialReport;
use crate::shutdown::{call_python, unless_exiting};

/// Waking a pool takes tens of microseconds, so shorter work than this stays on the caller's thread.
const POOL_FROM_NANOSECONDS: usize = 400_000;

pyo3::create_exception!(
    fastrobust._native,
    NoConsensus,
    PyValueError,
    "No trial found an inlier. Its argument is a `TrialReport`."
);

#[derive(Default, FromPyObject)]
pub struct Run {
    n_jobs: Option<i64>,
    /// Is called with the steps done and the steps expected.
    progress: Option<Py<PyAny>>,
}

impl Run {
    /// `nanoseconds` is a rough guess at how long the work takes on one thread.
    pub fn execute<T: Send>(
        &self,
        py: Python,
        nanoseconds: usize,
        work: impl FnOnce(&Context) -> Result<T> + Send,
    ) -> PyResult<T> {
        let Self { n_jobs, progress } = self;
        let report = |py: Python, (done, total): (u64, u64)| match progress {
            Some(progress) => progress.call1(py, (done, total)).map(drop),
            None => Ok(()),
        };
        let interruption = OnceLock::new();
        let observer = |done, total| {
            call_python(|py| py.check_signals().and_then(|()| report(py, (done, total))))
                .map_or_else(|error| interruption.set(error).is_err(), |()| true)
        };

        // The pool is looked up under the GIL, so that no fork can happen while its lock is held.
        let threads = if nanoseconds < POOL_FROM_NANOSECONDS {
            1
        } else {
            thread_count(*n_jobs)
        };
        let context = Context::new(threads)
            .map_err(exception)?
            .with_observer(&observer);
        let result = unless_exiting(|| Ok(py.detach(|| context.run(work))))?;
        if let Some(error) = interruption.get() {
            return Err(error.clone_ref(py));
        }
        let value = result.map_err(exception)?;
        report(py, context.progress())?;
        Ok(value)
    }
}

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::NoConsensus(counts) => NoConsensus::new_err(TrialReport::from(counts)),
        Error::OutOfMemory => PyMemoryError::new_err(error.to_string()),
        Error::Cancelled => PyKeyboardInterrupt::new_err(error.to_string()),
        Error::Callback(cause) => cause.downcast().map_or_else(
            |other| PyRuntimeError::new_err(other.to_string()),
            |raised| *raised,
        ),
    }
}
