//! The functions of one or many series. Each writes a row of `out` per series.

use fastrobust_core::batch::{self, Table};
use fastrobust_core::rank::Intercept;
use fastrobust_core::trend::{Alternative, Correction, TrendSettings};
use numpy::PyReadwriteArray2;
use pyo3::prelude::*;

use crate::arrays::TableArgument;
use crate::execute::Run;
use crate::tags::choice;

pub type Out<'py> = PyReadwriteArray2<'py, f64>;

/// Selecting a slope takes roughly this many nanoseconds a row.
const NANOSECONDS_PER_ROW: usize = 40;

/// Roughly how long it takes to select one slope in each series. Windows overlap, so their rows are
/// counted from the length of the last one.
pub fn slope_nanoseconds(table: &Table) -> usize {
    let count = table.layout.count();
    count.checked_sub(1).map_or(0, |last| {
        (count + table.y.count()).max(count * table.layout.len(last) / 2) * NANOSECONDS_PER_ROW
    })
}

fn intercept_named(name: &Bound<PyAny>) -> PyResult<Intercept> {
    choice(
        name,
        &[
            ("separate", Intercept::Separate),
            ("joint", Intercept::Joint),
        ],
    )
}

#[pyfunction]
pub fn theil_sen(
    py: Python,
    table: TableArgument,
    mut out: Out,
    #[pyo3(from_py_with = intercept_named)] intercept: Intercept,
    quantile: f64,
    run: Run,
) -> PyResult<()> {
    let table = table.view()?;
    let out = bytemuck::cast_slice_mut(out.as_slice_mut()?);
    run.execute(py, slope_nanoseconds(&table), |context| {
        batch::theil_sen(context, &table, intercept, quantile, out)
    })
}

#[pyfunction]
pub fn repeated_median(
    py: Python,
    table: TableArgument,
    mut out: Out,
    #[pyo3(from_py_with = intercept_named)] intercept: Intercept,
    run: Run,
) -> PyResult<()> {
    let table = table.view()?;
    let out = bytemuck::cast_slice_mut(out.as_slice_mut()?);
    run.execute(py, 2 * slope_nanoseconds(&table), |context| {
        batch::repeated_median(context, &table, intercept, out)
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
    run.execute(py, slope_nanoseconds(&table), |context| {
        batch::trend(context, &table, settings, period, out)
    })
}
