//! The options of the three estimators, and a guess at how long their fits take.

use fastrobust_core::linear::Matrix;
use fastrobust_core::regression::{
    Estimator, Loss, Method, MmOptions, RansacOptions, SampleSize, TheilSenOptions,
};
use pyo3::intern;
use pyo3::prelude::*;

use crate::tags::{choice, kind_of, unknown};

#[derive(FromPyObject)]
struct RansacArgument {
    sample_rows: Option<usize>,
    sample_share: Option<f64>,
    threshold: Option<f64>,
    max_trials: Option<u64>,
    max_skips: u64,
    stop_n_inliers: f64,
    stop_score: f64,
    stop_probability: f64,
    #[pyo3(from_py_with = loss_named)]
    loss: Loss,
    seed: u64,
}

#[derive(FromPyObject)]
struct MmArgument {
    tuning_constant: f64,
    max_steps: usize,
    tolerance: f64,
    seed: u64,
}

#[derive(FromPyObject)]
struct TheilSenArgument {
    max_sweeps: usize,
    tolerance: f64,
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

pub fn read_ransac(options: &Bound<PyAny>) -> PyResult<RansacOptions> {
    let given: RansacArgument = options.extract()?;
    let rows = given.sample_rows.map(SampleSize::Rows);
    let share = given.sample_share.map(SampleSize::Share);
    Ok(RansacOptions {
        sample_size: rows.or(share).unwrap_or(SampleSize::Minimal),
        threshold: given.threshold,
        max_trials: given.max_trials,
        max_skips: given.max_skips,
        stop_n_inliers: given.stop_n_inliers,
        stop_score: given.stop_score,
        stop_probability: given.stop_probability,
        loss: given.loss,
        seed: given.seed,
    })
}

pub fn read_estimator(options: &Bound<PyAny>) -> PyResult<Estimator> {
    let method = match &*kind_of(options)? {
        "ransac" => Method::Ransac(read_ransac(options)?),
        "mm" => {
            let MmArgument {
                tuning_constant,
                max_steps,
                tolerance,
                seed,
            } = options.extract()?;
            Method::Mm(MmOptions {
                tuning_constant,
                max_steps,
                tolerance,
                seed,
            })
        }
        "theil-sen" => {
            let TheilSenArgument {
                max_sweeps,
                tolerance,
                seed,
            } = options.extract()?;
            Method::TheilSen(TheilSenOptions {
                max_sweeps,
                tolerance,
                seed,
            })
        }
        other => return Err(unknown(other)),
    };
    let intercept = options
        .getattr(intern!(options.py(), "intercept"))?
        .extract()?;
    Ok(Estimator { method, intercept })
}

#[pyfunction]
pub fn bisquare_tuning_constant(efficiency: f64) -> f64 {
    fastrobust_core::robust::bisquare_tuning_constant(efficiency)
}

/// Roughly how many nanoseconds a fit takes on one thread. It only decides whether to wake the pool, so
/// the factors, which come from timing the benchmark's data, may be off by a few times.
pub fn fit_nanoseconds(method: Method, x: &Matrix) -> usize {
    let unknowns = x.columns() + 1;
    match method {
        Method::TheilSen(_) => 25 * x.rows() * x.columns().pow(2),
        Method::Mm(_) => 60 * (x.rows() + 1000) * unknowns,
        Method::Ransac(options) => {
            // More than a few trials per pair of unknowns are run only on hard data, or on request.
            let trials = match options.stop_probability {
                1.0 => options
                    .max_trials
                    .map_or(usize::MAX, |trials| trials as usize),
                _ => 4 * unknowns * unknowns,
            };
            let sample_size = match options.sample_size {
                SampleSize::Minimal => unknowns,
                SampleSize::Rows(rows) => rows.min(x.rows()),
                SampleSize::Share(share) => (share * x.rows() as f64) as usize,
            };
            (x.rows() * unknowns / 2 + 100 * sample_size).saturating_mul(trials)
        }
    }
}
