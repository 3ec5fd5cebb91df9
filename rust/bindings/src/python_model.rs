//! Python objects in the place of RANSAC's learner and callbacks. See `_regression/bridge.py`.

use std::sync::Arc;

use fastrobust_core::linear::{LinearModel, Responses, Rows};
use fastrobust_core::numeric::try_collect;
use fastrobust_core::parallel::Context;
use fastrobust_core::ransac::Support;
use fastrobust_core::regression::{Callbacks, Learner, Linear, Loss};
use fastrobust_core::robust::Regressor;
use fastrobust_core::{Error, Result};
use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::arrays::Floats;
use crate::execute::exception;
use crate::shutdown::call_python;

/// A fitted estimator.
type Fitted = Arc<Py<PyAny>>;

pub trait ToPython {
    fn to_python(&self, py: Python) -> Py<PyAny>;
}

impl ToPython for Fitted {
    fn to_python(&self, py: Python) -> Py<PyAny> {
        self.clone_ref(py)
    }
}

impl ToPython for LinearModel {
    fn to_python(&self, py: Python) -> Py<PyAny> {
        self.terms.clone().into_pyarray(py).into_any().unbind()
    }
}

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

pub struct PythonLearner<'a> {
    pub learner: Py<PyAny>,
    pub responses: Responses<'a>,
    pub unknowns: usize,
    /// The same data, if the estimator is linear in X. It scores the trials.
    pub linear: Option<&'a Linear<'a>>,
}

impl Regressor for PythonLearner<'_> {
    type Fit = Fitted;

    fn responses(&self) -> &Responses<'_> {
        &self.responses
    }

    fn unknowns(&self) -> usize {
        self.unknowns
    }

    fn subset(&self, _: &Context, rows: &[u32], weights: Option<Vec<f64>>) -> Result<Self> {
        let learner = with_python(|py| {
            let weights = weights
                .as_deref()
                .map(|weights| array(py, weights))
                .transpose()?;
            self.learner
                .call_method1(py, "subset", (array(py, rows)?, weights))
        })?;
        Ok(Self {
            learner,
            responses: self.responses.subset(rows, weights)?,
            unknowns: self.unknowns,
            linear: None,
        })
    }

    fn fit(&self, _: &Context, rows: Rows, _: Option<&Fitted>) -> Result<Option<Fitted>> {
        with_python(|py| {
            let (method, rows) = match rows {
                Rows::All => (
                    "fit",
                    array(py, &vec![true; self.responses.rows()])?.into_any(),
                ),
                Rows::Listed(rows) => ("fit", array(py, rows)?.into_any()),
                Rows::Masked(mask) => ("fit", array(py, mask)?.into_any()),
                Rows::Weighted(weights) => ("fit_weighted", array(py, weights)?.into_any()),
            };
            Ok(Some(Arc::new(self.learner.call_method1(
                py,
                method,
                (rows,),
            )?)))
        })
    }

    fn predict(&self, _: &Context, model: &Fitted, out: &mut [f64]) -> Result<()> {
        with_python(|py| {
            copy_out(
                self.learner
                    .bind(py)
                    .call_method1("predict", (model.to_python(py),))?,
                out,
            )
        })
    }
}

impl Learner for PythonLearner<'_> {
    // Each call costs as much as hundreds of native trials. FAST-LTS takes 500 starts.
    const MOST_BLIND_TRIALS: f64 = 500.0;
    const MOST_REFITS: usize = 10;

    fn supports(
        &self,
        context: &Context,
        models: &[&Fitted],
        loss: Loss,
        threshold: f64,
        to_beat: f64,
    ) -> Result<Option<Vec<Support>>> {
        let Some(linear) = self.linear else {
            return Ok(None);
        };
        let terms_of = |model: &&Fitted| {
            with_python(|py| {
                let terms = self
                    .learner
                    .bind(py)
                    .call_method1("terms", (model.to_python(py),))?;
                Ok(LinearModel::from_terms(
                    terms.extract::<Floats>()?.as_slice()?.to_vec(),
                ))
            })
        };
        let models = models.iter().map(terms_of).collect::<Result<Vec<_>>>()?;
        linear.supports(
            context,
            &models.iter().collect::<Vec<_>>(),
            loss,
            threshold,
            to_beat,
        )
    }

    fn score(&self, model: &Fitted, inliers: &[bool]) -> Result<Option<f64>> {
        with_python(|py| {
            self.learner
                .bind(py)
                .call_method1("score", (model.to_python(py), array(py, inliers)?))?
                .extract()
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(transparent)]
pub struct PythonCallbacks(Py<PyAny>);

impl<M: ToPython> Callbacks<M> for PythonCallbacks {
    fn is_data_valid(&self, sample: &[u32]) -> Result<bool> {
        with_python(|py| {
            self.0
                .bind(py)
                .call_method1("is_data_valid", (array(py, sample)?,))?
                .is_truthy()
        })
    }

    fn is_model_valid(&self, model: &M, sample: &[u32]) -> Result<bool> {
        with_python(|py| {
            self.0
                .bind(py)
                .call_method1("is_model_valid", (model.to_python(py), array(py, sample)?))?
                .is_truthy()
        })
    }

    fn losses(&self, predictions: &[f64], out: &mut [f64]) -> Result<()> {
        with_python(|py| {
            copy_out(
                self.0
                    .bind(py)
                    .call_method1("losses", (array(py, predictions)?,))?,
                out,
            )
        })
    }
}
