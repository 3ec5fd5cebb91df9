//! What the regressions return to Python.

use std::collections::BTreeMap;

use fastrobust_core::TrialCounts;
use fastrobust_core::numeric::{Buffer, try_collect};
use fastrobust_core::regression::{ColumnOrigin, Equation, ExternalFit, Fingerprint, Fit};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;

use crate::arrays::OwnedArray;

/// What became of the trials of a search.
#[pyclass(frozen, get_all, module = "fastrobust._native")]
#[derive(Clone)]
pub struct TrialReport {
    trials: u64,
    no_inliers: u64,
    invalid_data: u64,
    invalid_model: u64,
}

impl From<TrialCounts> for TrialReport {
    fn from(counts: TrialCounts) -> Self {
        let TrialCounts {
            trials,
            no_inliers,
            invalid_data,
            invalid_model,
        } = counts;
        Self {
            trials,
            no_inliers,
            invalid_data,
            invalid_model,
        }
    }
}

/// A digest of each argument of a fit, under that argument's name. It is a plain dict, so that it pickles.
#[derive(Clone, IntoPyObject)]
pub struct FingerprintReport {
    #[pyo3(item("X"))]
    x: u64,
    y: u64,
    sample_weight: Option<u64>,
    sigma: Option<u64>,
}

impl From<Fingerprint> for FingerprintReport {
    fn from(fingerprint: Fingerprint) -> Self {
        Self {
            x: fingerprint.x,
            y: fingerprint.y,
            sample_weight: fingerprint.weights,
            sigma: fingerprint.sigma,
        }
    }
}

/// A linear model in the caller's units.
#[pyclass(frozen, get_all, module = "fastrobust._native")]
pub struct EquationReport {
    slopes: OwnedArray<f64>,
    intercepts: Vec<f64>,
    origins: BTreeMap<usize, i128>,
    levels: Vec<f64>,
}

pub fn by_column(origins: &[ColumnOrigin]) -> BTreeMap<usize, i128> {
    origins.iter().map(|at| (at.column, at.origin)).collect()
}

impl EquationReport {
    pub fn new(py: Python, equation: Equation) -> PyResult<Py<Self>> {
        let report = Self {
            slopes: equation.slopes.into_pyarray(py).unbind(),
            intercepts: equation.intercepts,
            origins: by_column(&equation.origins),
            levels: equation.levels,
        };
        Py::new(py, report)
    }
}

#[pyclass(frozen, module = "fastrobust._native")]
pub struct FitReport {
    #[pyo3(get)]
    equation: Py<EquationReport>,
    #[pyo3(get)]
    scale: f64,
    weights: Buffer<f64>,
    #[pyo3(get)]
    inliers: OwnedArray<bool>,
    #[pyo3(get)]
    cutoff: f64,
    #[pyo3(get)]
    iterations: usize,
    #[pyo3(get)]
    converged: bool,
    #[pyo3(get)]
    is_flat_at_a_pile: bool,
    #[pyo3(get)]
    counts: TrialReport,
    #[pyo3(get)]
    sample_size: usize,
    #[pyo3(get)]
    fingerprint: FingerprintReport,
}

impl FitReport {
    pub fn new(
        py: Python,
        fit: Fit,
        equation: Equation,
        fingerprint: Fingerprint,
        is_flat_at_a_pile: bool,
    ) -> PyResult<Self> {
        Ok(Self {
            equation: EquationReport::new(py, equation)?,
            scale: fit.scale,
            weights: fit.weights,
            inliers: fit.inliers.into_pyarray(py).unbind(),
            cutoff: fit.cutoff,
            iterations: fit.iterations,
            is_flat_at_a_pile,
            converged: fit.converged,
            counts: fit.search.counts.into(),
            sample_size: fit.search.sample_size,
            fingerprint: fingerprint.into(),
        })
    }
}

#[pymethods]
impl FitReport {
    /// The robustness weights are copied only for an estimator that keeps them.
    fn copy_weights<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let weights = try_collect(self.weights.iter().copied());
        Ok(weights
            .map_err(|error| PyMemoryError::new_err(error.to_string()))?
            .into_pyarray(py))
    }
}

/// The result of RANSAC around an estimator of the caller's.
#[pyclass(frozen, get_all, module = "fastrobust._native")]
pub struct ExternalFitReport {
    model: Py<PyAny>,
    inliers: OwnedArray<bool>,
    cutoff: f64,
    converged: bool,
    counts: TrialReport,
    sample_size: usize,
}

impl ExternalFitReport {
    pub fn new(py: Python, fit: ExternalFit<std::sync::Arc<Py<PyAny>>>) -> Self {
        Self {
            model: fit.model.clone_ref(py),
            inliers: fit.inliers.into_pyarray(py).unbind(),
            cutoff: fit.threshold,
            converged: fit.converged,
            counts: fit.search.counts.into(),
            sample_size: fit.search.sample_size,
        }
    }
}
