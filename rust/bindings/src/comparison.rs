//! The native halves of `passing_bablok` and `compare_methods`.

use fastrobust_core::batch::{Series, Table, Values};
use fastrobust_core::rank::{self, PassingBablok, Resampling};
use numpy::PyReadwriteArray1;
use pyo3::prelude::*;

use crate::arrays::TableArgument;
use crate::execute::Run;
use crate::series::{Out, slope_nanoseconds};
use crate::tags::{kind_of, unknown};

/// A rough time on one thread, which only decides whether to wake the pool.
const NANOSECONDS_PER_DIFFERENCE: usize = 2;

#[derive(FromPyObject)]
struct Quantiles {
    quantile: f64,
    quantile_95: f64,
}

fn read_method(method: &Bound<PyAny>) -> PyResult<PassingBablok> {
    let Quantiles {
        quantile,
        quantile_95,
    } = method.extract()?;
    match &*kind_of(method)? {
        "classical" => Ok(PassingBablok::Classical { quantile }),
        "equivariant" => Ok(PassingBablok::Equivariant {
            quantile,
            quantile_95,
        }),
        other => Err(unknown(other)),
    }
}

#[pyclass(frozen, get_all, module = "fastrobust._native")]
pub struct ComparisonReport {
    slope: f64,
    low_slope: f64,
    high_slope: f64,
    intercept: f64,
    low_intercept: f64,
    high_intercept: f64,
    cusum: f64,
}

#[pyfunction]
pub fn passing_bablok(
    py: Python,
    table: TableArgument,
    #[pyo3(from_py_with = read_method)] method: PassingBablok,
    run: Run,
) -> PyResult<ComparisonReport> {
    let table = table.view()?;
    let fit = run.execute(py, slope_nanoseconds(&table), |context| {
        let mut series = Series::default();
        table.load(context, 0, &mut series)?;
        let (points, origin) = series.complete_points();
        rank::passing_bablok(context, points, origin, are_single(&table), method)
    })?;
    Ok(ComparisonReport {
        slope: fit.slope.estimate,
        low_slope: fit.slope.low,
        high_slope: fit.slope.high,
        intercept: fit.intercept.estimate,
        low_intercept: fit.intercept.low,
        high_intercept: fit.intercept.high,
        cusum: fit.cusum,
    })
}

#[derive(FromPyObject)]
pub struct ResamplingArgument {
    #[pyo3(from_py_with = read_method)]
    method: PassingBablok,
    slope: f64,
    seed: u64,
}

/// Writes a row of `out` for each resample, with its slope and its intercept.
#[pyfunction]
pub fn resample_passing_bablok(
    py: Python,
    table: TableArgument,
    mut out: Out,
    resampling: ResamplingArgument,
    run: Run,
) -> PyResult<()> {
    let table = table.view()?;
    let (lines, _) = out.as_slice_mut()?.as_chunks_mut();
    let resampling = Resampling {
        method: resampling.method,
        slope: resampling.slope,
        seed: resampling.seed,
    };
    run.execute(
        py,
        slope_nanoseconds(&table).saturating_mul(lines.len()),
        |context| {
            let mut series = Series::default();
            table.load(context, 0, &mut series)?;
            let (points, origin) = series.complete_points();
            rank::resample_passing_bablok(
                context,
                points,
                origin,
                are_single(&table),
                resampling,
                lines,
            )
        },
    )
}

/// Writes `y - x` for each pair.
#[pyfunction]
pub fn pair_differences(
    py: Python,
    table: TableArgument,
    mut out: PyReadwriteArray1<f64>,
    run: Run,
) -> PyResult<()> {
    let table = table.view()?;
    let out = out.as_slice_mut()?;
    run.execute(py, NANOSECONDS_PER_DIFFERENCE * out.len(), |context| {
        table.differences(context, out)
    })
}

fn are_single(table: &Table) -> [bool; 2] {
    [table.x, table.y].map(|column| matches!(column.values, Values::Single(_)))
}
