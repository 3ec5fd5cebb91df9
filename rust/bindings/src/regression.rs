//! Fitting and predicting, for all estimators.

use std::collections::BTreeMap;

use fastrobust_core::regression::{
    self, Callbacks, ColumnOrigin, Equation, Estimator, Fingerprint, Method, RansacOptions,
};
use numpy::PyReadwriteArray1;
use pyo3::prelude::*;

use crate::arrays::{ColumnsArgument, Floats, InputArgument, MatrixArgument};
use crate::callbacks::{CallbacksOnEquations, PythonCallbacks, PythonEstimator};
use crate::estimators::{fit_nanoseconds, read_estimator, read_ransac};
use crate::execute::Run;
use crate::reports::{ExternalFitReport, FitReport};

/// Work that calls Python is declared to take no time, so that it stays on the calling thread.
const ON_CALLING_THREAD: usize = 0;

#[pyfunction]
pub fn all_finite(
    py: Python,
    #[pyo3(from_py_with = MatrixArgument::read)] matrix: MatrixArgument,
    run: Run,
) -> PyResult<bool> {
    let matrix = matrix.view()?;
    run.execute(py, matrix.stored() / 5, |context| matrix.is_finite(context))
}

#[derive(FromPyObject)]
pub struct EquationArgument<'py> {
    slopes: Floats<'py>,
    origins: BTreeMap<usize, i128>,
    levels: Vec<f64>,
}

impl EquationArgument<'_> {
    pub fn to_core(&self) -> PyResult<Equation> {
        let origins = self.origins.iter();
        Ok(Equation {
            slopes: self.slopes.as_slice()?.to_vec(),
            intercepts: Vec::new(),
            origins: origins
                .map(|(&column, &origin)| ColumnOrigin { column, origin })
                .collect(),
            levels: self.levels.clone(),
        })
    }
}

/// Writes the predictions for one target after another.
#[pyfunction]
pub fn predict(
    py: Python,
    x: ColumnsArgument,
    equation: EquationArgument,
    mut out: PyReadwriteArray1<f64>,
    run: Run,
) -> PyResult<()> {
    let x = x.view()?;
    let out = out.as_slice_mut()?;
    let equation = equation.to_core()?;
    run.execute(py, (x.floats.stored() + out.len()) / 2, |context| {
        equation.predict(context, &x, out)
    })
}

#[pyfunction]
pub fn fit(
    py: Python,
    data: InputArgument,
    #[pyo3(from_py_with = read_estimator)] estimator: Estimator,
    callbacks: Option<PythonCallbacks>,
    run: Run,
) -> PyResult<FitReport> {
    let input = data.view()?;
    let nanoseconds = match callbacks {
        Some(_) => ON_CALLING_THREAD,
        None => fit_nanoseconds(estimator.method, &input.x.floats),
    };
    let (fit, equation, fingerprint, is_flat_at_a_pile) =
        run.execute(py, nanoseconds, |context| {
            let dataset = estimator.prepare(context, &input)?;
            let callbacks = callbacks.as_ref().map(|callbacks| CallbacksOnEquations {
                callbacks,
                dataset: &dataset,
            });
            let fit = estimator.fit(
                context,
                &dataset,
                callbacks.as_ref().map(|given| given as &dyn Callbacks<_>),
            )?;
            let equation = dataset.equation(&fit.model);
            let is_flat_at_a_pile = fit.is_flat_at_a_pile(context, &dataset)?;
            Ok((
                fit,
                equation,
                Fingerprint::of(context, &input)?,
                is_flat_at_a_pile,
            ))
        })?;
    FitReport::new(py, fit, equation, fingerprint, is_flat_at_a_pile)
}

/// RANSAC around a scikit-learn estimator. `intercept` tells whether that estimator has one.
#[pyfunction]
pub fn fit_external(
    py: Python,
    data: InputArgument,
    learner: Bound<PyAny>,
    intercept: bool,
    #[pyo3(from_py_with = read_ransac)] options: RansacOptions,
    callbacks: Option<PythonCallbacks>,
    run: Run,
) -> PyResult<ExternalFitReport> {
    let input = data.view()?;
    let estimator = PythonEstimator::new(learner)?;
    let callbacks = callbacks.as_ref().map(|given| given as &dyn Callbacks<_>);
    // Least squares guides on all threads, but the estimator itself is only called from this one.
    let guide = run.execute(
        py,
        fit_nanoseconds(Method::Ransac(options), &input.x.floats),
        |context| {
            regression::guide_external(
                context,
                &input,
                estimator.is_linear && callbacks.is_none(),
                intercept,
                options,
            )
        },
    )?;
    let fit = run.execute(py, ON_CALLING_THREAD, |context| {
        regression::fit_external(context, &input, estimator, guide, options, callbacks)
    })?;
    Ok(ExternalFitReport::new(py, fit))
}
