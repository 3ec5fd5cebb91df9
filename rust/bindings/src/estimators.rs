//! The native halves of `TheilSen`, `Ransac` and `MMRegressor`.

use fastrobust_core::Error;
use fastrobust_core::batch::{Estimator, Layout, Regression};
use fastrobust_core::linear::{self, Design, Responses};
use fastrobust_core::ransac::{Counters, Limits, Outcome};
use fastrobust_core::regression::{
    self, Callbacks, Linear, Loss, MmSettings, Settings, TheilSenSettings, Weighting,
};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::arrays::{Floats, MatrixArgument, choice};
use crate::execute::{Run, exception};
use crate::python_model::{PythonCallbacks, PythonLearner, ToPython};

type Mask<'py> = Bound<'py, PyArray1<bool>>;

#[pyfunction]
pub fn all_finite(py: Python, matrix: MatrixArgument, run: Run) -> PyResult<bool> {
    let matrix = matrix.view()?;
    run.execute(py, matrix.stored() / 5, |context| matrix.is_finite(context))
}

/// `terms` has the coefficients and then the intercept of each target, and `out` their predictions.
#[pyfunction]
pub fn predict(
    py: Python,
    matrix: MatrixArgument,
    terms: Floats,
    mut out: PyReadwriteArray1<f64>,
    run: Run,
) -> PyResult<()> {
    let (matrix, terms, out) = (matrix.view()?, terms.as_slice()?, out.as_slice_mut()?);
    run.execute(py, (matrix.stored() + out.len()) / 2, |context| {
        let mut targets = terms.chunks(matrix.columns() + 1).zip(out.chunks_mut(matrix.rows()));
        targets.try_for_each(|(terms, out)| linear::predict(context, &matrix, terms, out))
    })
}

/// `options` are `fit_intercept`, `max_iter`, `tol` and the seed. Returns the coefficients followed
/// by the intercept, the rows used unless all were, the sweeps made, and whether they settled.
#[pyfunction]
pub fn fit_theil_sen<'py>(
    py: Python<'py>,
    matrix: MatrixArgument,
    y: Floats,
    epsilons: (Vec<f64>, f64),
    options: (bool, usize, f64, u64),
    run: Run,
) -> PyResult<(Vec<f64>, Option<Mask<'py>>, usize, bool)> {
    let (matrix, y, (intercept, max_sweeps, tolerance, seed)) =
        (matrix.view()?, y.as_slice()?, options);
    let settings = TheilSenSettings {
        intercept,
        max_sweeps,
        tolerance,
        seed,
        epsilons: (&epsilons.0, epsilons.1),
    };
    let effort = 25 * matrix.stored() * matrix.columns();
    let fit =
        run.execute(py, effort, |context| regression::fit_theil_sen(context, matrix, y, settings))?;
    Ok((fit.terms, fit.inliers.map(|inliers| inliers.into_pyarray(py)), fit.sweeps, fit.settled))
}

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
    fn settings(self) -> Settings {
        let Self { min_samples, threshold, stop_n_inliers, stop_score, loss, .. } = self;
        let Self { max_trials, max_skips, stop_probability, seed, .. } = self;
        let limits = Limits { max_trials, max_skips, stop_probability, seed };
        Settings { min_samples, threshold, stop_n_inliers, stop_score, loss, limits }
    }
}

/// The targets one after another, the number of rows, the weights, and the precisions of X and y.
#[derive(FromPyObject)]
pub struct ResponsesArgument<'py>(Floats<'py>, usize, Option<Floats<'py>>, (Vec<f64>, f64));

impl ResponsesArgument<'_> {
    fn view(&self) -> PyResult<(&[f64], Option<&[f64]>)> {
        Ok((self.0.as_slice()?, self.2.as_ref().map(Floats::as_slice).transpose()?))
    }
}

/// The model, the inliers and the threshold; the trials and the three skips; whether it converged;
/// the scale and the degrees of freedom of the noise, and the rows without a say.
type Report<'py> =
    (Option<(Py<PyAny>, Mask<'py>, f64)>, [u64; 4], bool, (Option<(f64, f64)>, Mask<'py>));

fn report<'py>(
    py: Python<'py>,
    (outcome, weighting): (Outcome<impl ToPython>, Weighting),
) -> Report<'py> {
    let Counters { trials, no_inliers, invalid_data, invalid_model } = outcome.counters;
    let consensus = outcome
        .consensus
        .map(|found| (found.fit.to_python(py), found.inliers.into_pyarray(py), found.threshold));
    let counters = [trials, no_inliers, invalid_data, invalid_model];
    (consensus, counters, outcome.converged, (weighting.noise, weighting.excluded.into_pyarray(py)))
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
    let (matrix, (y, weights), settings) = (matrix.view()?, responses.view()?, options.settings());
    let ResponsesArgument(_, rows, _, (ref x_epsilons, y_epsilon)) = responses;
    // Trials beyond a few per unknown are run only on hard data, or on request.
    let unknowns = matrix.columns() as u64 + 1;
    let trials = if settings.limits.stop_probability == 1.0 {
        settings.limits.max_trials
    } else {
        4 * unknowns * unknowns
    };
    let per_trial = rows * unknowns as usize / 2 + 100 * settings.min_samples;
    let effort = if callbacks.is_some() { 0 } else { per_trial.saturating_mul(trials as usize) };
    let outcome = run.execute(py, effort, |context| {
        let design = Design::new(context, matrix, intercept, x_epsilons)?;
        let learner = Linear::new(design, Responses::new(context, rows, y, weights, y_epsilon)?);
        regression::fit_ransac(
            context,
            &learner,
            callbacks.as_ref().map(|callbacks| callbacks as &dyn Callbacks<_>),
            settings,
        )
    })?;
    Ok(report(py, outcome))
}

/// The same search, for a scikit-learn estimator behind `learner`, which has so many unknowns. If it
/// is linear, `guide` has X and whether there is an intercept, and the callbacks must be idle.
#[pyfunction]
pub fn ransac_python<'py>(
    py: Python<'py>,
    learner: (Py<PyAny>, usize),
    responses: ResponsesArgument,
    guide: Option<(MatrixArgument, bool)>,
    options: RansacOptions,
    callbacks: PythonCallbacks,
    run: Run,
) -> PyResult<Report<'py>> {
    let ((learner, unknowns), (y, weights)) = (learner, responses.view()?);
    let (ResponsesArgument(_, rows, _, (x_epsilons, y_epsilon)), settings) =
        (&responses, options.settings());
    let guide = guide
        .as_ref()
        .map(|(matrix, intercept)| matrix.view().map(|at| (at, *intercept)))
        .transpose()?;
    let outcome = run.execute(py, 0, |context| {
        let read = || Responses::new(context, *rows, y, weights, *y_epsilon);
        let guide = match guide
            .map(|(matrix, intercept)| Design::new(context, matrix, intercept, x_epsilons))
        {
            // The estimator may well accept an X that least squares does not.
            None | Some(Err(Error::Invalid(_))) => None,
            Some(design) => Some(Linear::new(design?, read()?)),
        };
        let learner =
            PythonLearner { learner, responses: read()?, unknowns, linear: guide.as_ref() };
        match guide.as_ref().filter(|_| settings.threshold.is_none()) {
            Some(guide) => regression::fit_ransac_guided(context, guide, &learner, settings),
            None => regression::fit_ransac(context, &learner, Some(&callbacks), settings),
        }
    })?;
    Ok(report(py, outcome))
}

#[derive(FromPyObject)]
pub struct MmOptions {
    reach: f64,
    max_iter: usize,
    tol: f64,
    seed: u64,
}

impl MmOptions {
    fn settings(self) -> MmSettings {
        MmSettings {
            reach: self.reach,
            max_steps: self.max_iter,
            tolerance: self.tol,
            seed: self.seed,
        }
    }
}

#[pyfunction]
pub fn bisquare_reach(efficiency: f64) -> f64 {
    fastrobust_core::robust::bisquare_reach(efficiency)
}

/// The terms, the scale and the reach, the weights, the steps made, and whether they converged.
type MmReport<'py> = (Vec<f64>, (f64, f64), Bound<'py, PyArray1<f64>>, usize, bool);

#[pyfunction]
pub fn fit_mm<'py>(
    py: Python<'py>,
    matrix: MatrixArgument,
    responses: ResponsesArgument,
    intercept: bool,
    options: MmOptions,
    run: Run,
) -> PyResult<MmReport<'py>> {
    let (matrix, (y, weights), settings) = (matrix.view()?, responses.view()?, options.settings());
    let ResponsesArgument(_, rows, _, (ref x_epsilons, y_epsilon)) = responses;
    let fit = run.execute(py, 60 * (rows + 1000) * (matrix.columns() + 1), |context| {
        let design = Design::new(context, matrix, intercept, x_epsilons)?;
        let linear = Linear::new(design, Responses::new(context, rows, y, weights, y_epsilon)?);
        regression::fit_mm(context, &linear, settings)
    })?;
    Ok((fit.terms, (fit.scale, fit.reach), fit.weights.into_pyarray(py), fit.steps, fit.converged))
}

#[derive(FromPyObject)]
pub enum EstimatorArgument {
    /// With the share of the rows that a sample takes, if it is no fixed number.
    Ransac(RansacOptions, Option<f64>),
    TheilSen(usize, f64, u64),
    Mm(MmOptions),
}

/// `columns` are the features and then y, each with its precision. `groups` are the group of each row
/// and their count. See [`Regression::fit_groups`] for `out`.
#[pyfunction]
pub fn fit_groups(
    py: Python,
    columns: (Vec<Floats>, Vec<f64>),
    groups: (PyReadonlyArray1<i64>, usize),
    intercept: bool,
    estimator: EstimatorArgument,
    mut out: PyReadwriteArray1<f64>,
    run: Run,
) -> PyResult<()> {
    let estimator = match estimator {
        EstimatorArgument::Ransac(options, sample_share) => {
            Estimator::Ransac { settings: options.settings(), sample_share }
        }
        EstimatorArgument::TheilSen(max_sweeps, tolerance, seed) => {
            Estimator::TheilSen { max_sweeps, tolerance, seed }
        }
        EstimatorArgument::Mm(options) => Estimator::Mm(options.settings()),
    };
    let values = columns.0.iter().map(Floats::as_slice).collect::<Result<Vec<_>, _>>()?;
    let regression = Regression { estimator, intercept, columns: &values, epsilons: &columns.1 };
    let (of_row, out) = (groups.0.as_slice()?, out.as_slice_mut()?);
    let layout = Layout::groups(of_row, groups.1).map_err(exception)?;
    run.execute(py, 100 * of_row.len() * values.len(), |context| {
        regression.fit_groups(context, &layout, out)
    })
}
