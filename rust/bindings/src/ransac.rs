//! The native half of `Ransac`.

use fastrobust_core::Error;
use fastrobust_core::ransac::{Counters, Limits, Outcome};
use fastrobust_core::regression::{self, Callbacks, Loss, Settings, Weighting};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::{Mask, MatrixArgument, ResponsesArgument, choice};
use crate::execute::Run;
use crate::python_model::{PythonCallbacks, PythonLearner, ToPython};

#[derive(FromPyObject)]
pub struct RansacOptions {
    min_samples: usize,
    threshold: Option<f64>,
    max_trials: u64,
    max_skips: u64,
    stop_n_inliers: f64,
    stop_score: f64,
    stop_probability: f64,
    #[pyo3(from_py_with = loss_named)]
    loss: Loss,
    seed: u64,
}

fn loss_named(name: &Bound<PyAny>) -> PyResult<Loss> {
    choice(
        name,
        &[
            ("absolute_error", Loss::Absolute),
            ("squared_error", Loss::Squared),
            ("callable", Loss::Custom),
        ],
    )
}

impl RansacOptions {
    pub fn settings(self) -> Settings {
        let Self {
            min_samples,
            threshold,
            stop_n_inliers,
            stop_score,
            loss,
            ..
        } = self;
        let Self {
            max_trials,
            max_skips,
            stop_probability,
            seed,
            ..
        } = self;
        let limits = Limits {
            max_trials,
            max_skips,
            stop_probability,
            seed,
        };
        Settings {
            min_samples,
            threshold,
            stop_n_inliers,
            stop_score,
            loss,
            limits,
        }
    }
}

/// The model, the inliers and the threshold; the trials and the three skips; whether it converged;
/// the scale and the degrees of freedom of the noise, and the rows without a say.
type Report<'py> = (
    Option<(Py<PyAny>, Mask<'py>, f64)>,
    [u64; 4],
    bool,
    (Option<(f64, f64)>, Mask<'py>),
);

fn report<'py>(
    py: Python<'py>,
    (outcome, weighting): (Outcome<impl ToPython>, Weighting),
) -> Report<'py> {
    let Counters {
        trials,
        no_inliers,
        invalid_data,
        invalid_model,
    } = outcome.counters;
    let consensus = outcome.consensus.map(|found| {
        (
            found.fit.to_python(py),
            found.inliers.into_pyarray(py),
            found.threshold,
        )
    });
    let counters = [trials, no_inliers, invalid_data, invalid_model];
    (
        consensus,
        counters,
        outcome.converged,
        (weighting.noise, weighting.excluded.into_pyarray(py)),
    )
}

/// The model is returned as its terms. Callbacks run on the calling thread, and so then does all.
#[pyfunction]
pub fn ransac_linear<'py>(
    py: Python<'py>,
    matrix: MatrixArgument,
    responses: ResponsesArgument,
    intercept: bool,
    options: RansacOptions,
    callbacks: Option<PythonCallbacks>,
    run: Run,
) -> PyResult<Report<'py>> {
    let matrix = matrix.view()?;
    let responses = responses.view()?;
    let settings = options.settings();
    // Trials beyond a few per unknown are run only on hard data, or on request.
    let unknowns = matrix.columns() as u64 + 1;
    let trials = if settings.limits.stop_probability == 1.0 {
        settings.limits.max_trials
    } else {
        4 * unknowns * unknowns
    };
    let per_trial = matrix.rows() * unknowns as usize / 2 + 100 * settings.min_samples;
    let effort = if callbacks.is_some() {
        0
    } else {
        per_trial.saturating_mul(trials as usize)
    };
    let outcome = run.execute(py, effort, |context| {
        let learner = responses.linear(context, matrix, intercept)?;
        let callbacks = callbacks
            .as_ref()
            .map(|callbacks| callbacks as &dyn Callbacks<_>);
        regression::fit_ransac(context, &learner, callbacks, settings)
    })?;
    Ok(report(py, outcome))
}

/// The same search, for a scikit-learn estimator behind `learner`, which has so many unknowns. If it
/// is linear in a `matrix`, its trials are scored natively.
#[pyfunction]
pub fn ransac_python<'py>(
    py: Python<'py>,
    learner: (Py<PyAny>, usize),
    responses: ResponsesArgument,
    matrix: Option<MatrixArgument>,
    options: RansacOptions,
    callbacks: PythonCallbacks,
    run: Run,
) -> PyResult<Report<'py>> {
    let ((learner, unknowns), responses) = (learner, responses.view()?);
    let matrix = matrix.as_ref().map(MatrixArgument::view).transpose()?;
    let outcome = run.execute(py, 0, |context| {
        let linear = match matrix.map(|matrix| responses.linear(context, matrix, false)) {
            // The estimator may well accept an X that least squares does not.
            Some(Err(Error::Invalid(_))) => None,
            linear => linear.transpose()?,
        };
        let responses = responses.read(context)?;
        let learner = PythonLearner {
            learner,
            responses,
            unknowns,
            linear: linear.as_ref(),
        };
        regression::fit_ransac(context, &learner, Some(&callbacks), options.settings())
    })?;
    Ok(report(py, outcome))
}
