//! Python objects that the core calls back: the caller's estimator, checks and loss.
//!
//! Their other halves are in `_regression/bridge.py`.

use std::sync::Arc;

use fastrobust_core::linear::{LinearModel, Rows};
use fastrobust_core::numeric::try_collect;
use fastrobust_core::regression::{Callbacks, Dataset, ExternalEstimator};
use fastrobust_core::{Error, Result};
use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::arrays::Floats;
use crate::execute::exception;
use crate::reports::EquationReport;
use crate::shutdown::call_python;

/// A fitted scikit-learn estimator. The core clones it without the GIL, hence the `Arc`.
type FittedEstimator = Arc<Py<PyAny>>;

/// Carries an exception through the core unchanged.
fn with_python<T>(call: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    call_python(call).map_err(|raised| Error::Callback(Box::new(raised)))
}

fn array<'py, T: Element + Copy>(
    py: Python<'py>,
    values: &[T],
) -> PyResult<Bound<'py, PyArray1<T>>> {
    Ok(try_collect(values.iter().copied())
        .map_err(exception)?
        .into_pyarray(py))
}

fn copy_out(returned: Bound<PyAny>, out: &mut [f64]) -> PyResult<()> {
    out.copy_from_slice(returned.extract::<Floats>()?.as_slice()?);
    Ok(())
}

pub struct PythonEstimator {
    learner: Py<PyAny>,
    pub is_linear: bool,
}

impl PythonEstimator {
    pub fn new(learner: Bound<PyAny>) -> PyResult<Self> {
        Ok(Self {
            is_linear: learner.getattr("is_linear")?.extract()?,
            learner: learner.unbind(),
        })
    }
}

impl ExternalEstimator for PythonEstimator {
    type Model = FittedEstimator;

    fn is_linear(&self) -> bool {
        self.is_linear
    }

    fn subset(&self, rows: &[u32], weights: Option<&[f64]>) -> Result<Self> {
        with_python(|py| {
            let weights = weights.map(|weights| array(py, weights)).transpose()?;
            Self::new(
                self.learner
                    .bind(py)
                    .call_method1("subset", (array(py, rows)?, weights))?,
            )
        })
    }

    fn fit(&self, rows: Rows) -> Result<FittedEstimator> {
        with_python(|py| {
            let learner = &self.learner;
            let fitted = match rows {
                Rows::All => learner.call_method0(py, "fit"),
                Rows::Listed(rows) => learner.call_method1(py, "fit", (array(py, rows)?,)),
                Rows::Masked(mask) => learner.call_method1(py, "fit", (array(py, mask)?,)),
                Rows::Weighted(weights) => {
                    learner.call_method1(py, "fit_weighted", (array(py, weights)?,))
                }
            };
            fitted.map(Arc::new)
        })
    }

    fn predict(&self, model: &FittedEstimator, out: &mut [f64]) -> Result<()> {
        with_python(|py| {
            copy_out(
                self.learner.bind(py).call_method1("predict", (&**model,))?,
                out,
            )
        })
    }

    fn score(&self, model: &FittedEstimator, inliers: &[bool]) -> Result<f64> {
        with_python(|py| {
            self.learner
                .bind(py)
                .call_method1("score", (&**model, array(py, inliers)?))?
                .extract()
        })
    }

    fn terms(&self, model: &FittedEstimator) -> Result<LinearModel> {
        with_python(|py| {
            let terms = self.learner.bind(py).call_method1("terms", (&**model,))?;
            Ok(LinearModel::from_terms(
                terms.extract::<Floats>()?.as_slice()?.to_vec(),
            ))
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(transparent)]
pub struct PythonCallbacks(Py<PyAny>);

impl Callbacks<FittedEstimator> for PythonCallbacks {
    fn is_data_valid(&self, sample: &[u32]) -> Result<bool> {
        with_python(|py| {
            self.0
                .bind(py)
                .call_method1("is_data_valid", (array(py, sample)?,))?
                .is_truthy()
        })
    }

    fn is_model_valid(&self, model: &FittedEstimator, sample: &[u32]) -> Result<bool> {
        with_python(|py| {
            self.0
                .bind(py)
                .call_method1("is_model_valid", (&**model, array(py, sample)?))?
                .is_truthy()
        })
    }

    fn losses(&self, rows: Option<&[u32]>, predictions: &[f64], out: &mut [f64]) -> Result<()> {
        with_python(|py| {
            let rows = rows.map(|rows| array(py, rows)).transpose()?;
            copy_out(
                self.0
                    .bind(py)
                    .call_method1("losses", (rows, array(py, predictions)?))?,
                out,
            )
        })
    }
}

/// The same callbacks for the built-in model, which they see in the caller's units.
pub struct CallbacksOnEquations<'a> {
    pub callbacks: &'a PythonCallbacks,
    pub dataset: &'a Dataset<'a>,
}

impl Callbacks<LinearModel> for CallbacksOnEquations<'_> {
    fn is_data_valid(&self, sample: &[u32]) -> Result<bool> {
        self.callbacks.is_data_valid(sample)
    }

    fn is_model_valid(&self, model: &LinearModel, sample: &[u32]) -> Result<bool> {
        let equation = with_python(|py| EquationReport::new(py, self.dataset.equation(model)))?;
        self.callbacks
            .is_model_valid(&Arc::new(equation.into_any()), sample)
    }

    fn losses(&self, rows: Option<&[u32]>, predictions: &[f64], out: &mut [f64]) -> Result<()> {
        self.callbacks.losses(rows, predictions, out)
    }
}
