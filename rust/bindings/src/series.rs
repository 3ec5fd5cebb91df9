//! The functions of one or many series. Each writes a row of `out` per series.

use fastrobust_core::batch::{self, Series, Table, Values};
use fastrobust_core::rank::{self, Intercept, PassingBablok};
use fastrobust_core::trend::{Alternative, Correction, TrendSettings};
use numpy::PyReadwriteArray2;
use pyo3::prelude::*;

use crate::arrays::{TableArgument, choice};
use crate::execute::Run;

type Out<'py> = PyReadwriteArray2<'py, f64>;

/// A guess at the time that all series take, at so many nanoseconds a row.
fn effort(table: &Table, per_row: usize) -> usize {
    let count = table.layout.count();
    count.checked_sub(1).map_or(0, |last| {
        (count + table.y.count()).max(count * table.layout.len(last) / 2) * per_row
    })
}

fn intercept(separate: bool) -> Intercept {
    if separate {
        Intercept::Separate
    } else {
        Intercept::Joint
    }
}

#[pyfunction]
pub fn theil_sen(
    py: Python,
    table: TableArgument,
    mut out: Out,
    separate: bool,
    quantile: f64,
    run: Run,
) -> PyResult<()> {
    let table = table.view()?;
    let out = bytemuck::cast_slice_mut(out.as_slice_mut()?);
    run.execute(py, effort(&table, 40), |context| {
        batch::theil_sen(context, &table, intercept(separate), quantile, out)
    })
}

#[pyfunction]
pub fn repeated_median(
    py: Python,
    table: TableArgument,
    mut out: Out,
    separate: bool,
    run: Run,
) -> PyResult<()> {
    let table = table.view()?;
    let out = bytemuck::cast_slice_mut(out.as_slice_mut()?);
    run.execute(py, effort(&table, 80), |context| {
        batch::repeated_median(context, &table, intercept(separate), out)
    })
}

fn alternative_named(name: &Bound<PyAny>) -> PyResult<Alternative> {
    use Alternative::{Greater, Less, TwoSided};
    choice(
        name,
        &[
            ("two-sided", TwoSided),
            ("greater", Greater),
            ("less", Less),
        ],
    )
}

fn correction_named(name: &Bound<PyAny>) -> PyResult<Option<Correction>> {
    use Correction::{HamedRao, HirschSlack, Prewhiten};
    let choices = [
        ("hamed-rao", HamedRao),
        ("prewhiten", Prewhiten),
        ("hirsch-slack", HirschSlack),
    ];
    (!name.is_none())
        .then(|| choice(name, &choices))
        .transpose()
}

#[derive(FromPyObject)]
pub struct TrendOptions {
    #[pyo3(from_py_with = alternative_named)]
    alternative: Alternative,
    #[pyo3(attribute("autocorrelation"), from_py_with = correction_named)]
    correction: Option<Correction>,
    quantile: f64,
    min_count: usize,
    period: Option<usize>,
    per: f64,
}

#[pyfunction]
pub fn trend(
    py: Python,
    table: TableArgument,
    mut out: Out,
    options: TrendOptions,
    run: Run,
) -> PyResult<()> {
    let TrendOptions {
        alternative,
        correction,
        quantile,
        min_count,
        period,
        per,
    } = options;
    let settings = TrendSettings {
        alternative,
        quantile,
        min_count,
        correction,
        per,
    };
    let table = table.view()?;
    let out = bytemuck::cast_slice_mut(out.as_slice_mut()?);
    run.execute(py, effort(&table, 40), |context| {
        batch::trend(context, &table, settings, period, out)
    })
}

/// Returns the slope and the intercept, each with its limits, and the cusum statistic. The method
/// is the equivariant one if it has its `quantile_95`.
#[pyfunction]
pub fn passing_bablok(
    py: Python,
    table: TableArgument,
    quantile: f64,
    quantile_95: Option<f64>,
    run: Run,
) -> PyResult<([f64; 3], [f64; 3], f64)> {
    let table = table.view()?;
    let method = quantile_95.map_or(PassingBablok::Classical { quantile }, |quantile_95| {
        PassingBablok::Equivariant {
            quantile,
            quantile_95,
        }
    });
    let fit = run.execute(py, effort(&table, 40), |context| {
        let mut series = Series::default();
        table.load(context, 0, &mut series)?;
        let (points, origin) = series.complete_points();
        rank::passing_bablok(context, points, origin, are_single(&table), method)
    })?;
    Ok((fit.slope, fit.intercept, fit.cusum))
}

/// Writes the slope and the intercept of each resample. A `sign` selects the equivariant method.
#[pyfunction]
pub fn resample_passing_bablok(
    py: Python,
    table: TableArgument,
    mut out: Out,
    sign: Option<f64>,
    seed: u64,
    run: Run,
) -> PyResult<()> {
    let (table, (out, _)) = (table.view()?, out.as_slice_mut()?.as_chunks_mut());
    run.execute(
        py,
        effort(&table, 40).saturating_mul(out.len()),
        |context| {
            let mut series = Series::default();
            table.load(context, 0, &mut series)?;
            let (points, origin) = series.complete_points();
            rank::resample_passing_bablok(
                context,
                points,
                origin,
                are_single(&table),
                sign,
                seed,
                out,
            )
        },
    )
}

fn are_single(table: &Table) -> [bool; 2] {
    [table.x, table.y].map(|column| matches!(column.values, Values::Single(_)))
}
