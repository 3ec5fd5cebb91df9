//! The native half of `summarize`.

use std::collections::BTreeMap;

use fastrobust_core::regression::{self, Estimator, Fingerprint, FinishedFit, Resampling};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{InputArgument, OwnedArray};
use crate::estimators::{fit_nanoseconds, read_estimator};
use crate::execute::Run;
use crate::regression::EquationArgument;
use crate::reports::{FingerprintReport, by_column};

/// A summary of few rows takes at least as long as this many fits.
const FITS_PER_SUMMARY: usize = 10;

/// Even the smallest summary takes this long, since each of its refits has a fixed cost.
const MIN_NANOSECONDS: usize = 1_000_000;

#[derive(FromPyObject)]
pub struct FinishedFitArgument<'py> {
    #[pyo3(from_py_with = read_estimator)]
    options: Estimator,
    equation: EquationArgument<'py>,
    chosen_inliers: Option<PyReadonlyArray1<'py, bool>>,
}

/// See [`regression::Uncertainty`]. `errors` holds one change of the plane after another.
#[pyclass(frozen, get_all, module = "fastrobust._native")]
pub struct UncertaintyReport {
    errors: OwnedArray<f64>,
    one_sided_error: Option<OwnedArray<f64>>,
    centres: OwnedArray<f64>,
    origins: BTreeMap<usize, i128>,
    placement: Option<OwnedArray<f64>>,
    degrees_of_freedom: usize,
    noise: f64,
    inliers: OwnedArray<bool>,
}

#[pyfunction]
pub fn fingerprint(py: Python, data: InputArgument) -> PyResult<FingerprintReport> {
    let input = data.view()?;
    Run::default().execute(py, 0, |context| {
        Fingerprint::of(context, &input).map(Into::into)
    })
}

#[pyfunction]
pub fn uncertainty(
    py: Python,
    data: InputArgument,
    fit: FinishedFitArgument,
    is_data_verified: bool,
    clusters: Option<PyReadonlyArray1<u32>>,
    seed: u64,
    run: Run,
) -> PyResult<UncertaintyReport> {
    let input = data.view()?;
    let fit = FinishedFit {
        estimator: fit.options,
        equation: fit.equation.to_core()?,
        chosen_inliers: fit
            .chosen_inliers
            .as_ref()
            .map(|mask| mask.as_slice())
            .transpose()?,
        is_data_verified,
    };
    let resampling = Resampling {
        clusters: clusters
            .as_ref()
            .map(|labels| labels.as_slice())
            .transpose()?,
        seed,
    };
    let nanoseconds = fit_nanoseconds(fit.estimator.method, &input.x.floats)
        .saturating_mul(FITS_PER_SUMMARY)
        .max(MIN_NANOSECONDS);
    let found = run.execute(py, nanoseconds, |context| {
        let dataset = fit.estimator.prepare(context, &input)?;
        regression::uncertainty(context, &dataset, &fit, &resampling)
    })?;
    let to_array = |values: Vec<f64>| values.into_pyarray(py).unbind();
    Ok(UncertaintyReport {
        errors: to_array(found.errors.concat()),
        one_sided_error: found.one_sided_error.map(to_array),
        centres: to_array(found.centres),
        origins: by_column(&found.origins),
        placement: found.placement.map(to_array),
        degrees_of_freedom: found.degrees_of_freedom,
        noise: found.noise,
        inliers: found.inliers.into_pyarray(py).unbind(),
    })
}
