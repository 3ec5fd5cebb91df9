//! The native halves of `TheilSen`, `MMRegressor`, `predict` and `grouped_fit`.

use fastrobust_core::batch::{Estimator, Layout, Regression};
use fastrobust_core::linear;
use fastrobust_core::regression::{self, MmSettings, TheilSenSettings};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::arrays::{Floats, Mask, MatrixArgument, ResponsesArgument};
use crate::execute::{Run, exception};
use crate::ransac::RansacOptions;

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
    let matrix = matrix.view()?;
    let terms = terms.as_slice()?;
    let out = out.as_slice_mut()?;
    run.execute(py, (matrix.stored() + out.len()) / 2, |context| {
        let mut targets = terms
            .chunks(matrix.columns() + 1)
            .zip(out.chunks_mut(matrix.rows()));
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
    let fit = run.execute(py, effort, |context| {
        regression::fit_theil_sen(context, matrix, y, settings)
    })?;
    Ok((
        fit.terms,
        fit.inliers.map(|inliers| inliers.into_pyarray(py)),
        fit.sweeps,
        fit.settled,
    ))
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
    let matrix = matrix.view()?;
    let responses = responses.view()?;
    let settings = options.settings();
    let fit = run.execute(
        py,
        60 * (matrix.rows() + 1000) * (matrix.columns() + 1),
        |context| {
            regression::fit_mm(
                context,
                &responses.linear(context, matrix, intercept)?,
                settings,
            )
        },
    )?;
    Ok((
        fit.terms,
        (fit.scale, fit.reach),
        fit.weights.into_pyarray(py),
        fit.steps,
        fit.converged,
    ))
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
        EstimatorArgument::Ransac(options, sample_share) => Estimator::Ransac {
            settings: options.settings(),
            sample_share,
        },
        EstimatorArgument::TheilSen(max_sweeps, tolerance, seed) => Estimator::TheilSen {
            max_sweeps,
            tolerance,
            seed,
        },
        EstimatorArgument::Mm(options) => Estimator::Mm(options.settings()),
    };
    let values = columns
        .0
        .iter()
        .map(Floats::as_slice)
        .collect::<Result<Vec<_>, _>>()?;
    let regression = Regression {
        estimator,
        intercept,
        columns: &values,
        epsilons: &columns.1,
    };
    let of_row = groups.0.as_slice()?;
    let out = out.as_slice_mut()?;
    let layout = Layout::groups(of_row, groups.1).map_err(exception)?;
    run.execute(py, 100 * of_row.len() * values.len(), |context| {
        regression.fit_groups(context, &layout, out)
    })
}
