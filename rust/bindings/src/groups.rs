//! The native half of `grouped_fit`.

use fastrobust_core::batch::{GroupFit, GroupedRegression, Variables};
use fastrobust_core::regression::Estimator;
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::arrays::{ColumnArgument, GroupLayout, OwnedArray};
use crate::estimators::read_estimator;
use crate::execute::Run;

/// A small fit takes about this many nanoseconds for each of its values.
const NANOSECONDS_PER_VALUE: usize = 100;

#[derive(FromPyObject)]
pub struct VariablesArgument<'py> {
    columns: Vec<ColumnArgument<'py>>,
    epsilons: Vec<f64>,
}

impl VariablesArgument<'_> {
    fn view(&self) -> PyResult<Variables<'_>> {
        let columns = self
            .columns
            .iter()
            .map(ColumnArgument::view)
            .collect::<PyResult<_>>()?;
        Ok(Variables {
            columns,
            epsilons: &self.epsilons,
        })
    }
}

/// Each array has a value per group. A group that could not be fitted has NaN for its terms.
#[pyclass(frozen, get_all, module = "fastrobust._native")]
pub struct GroupsReport {
    intercepts: OwnedArray<f64>,
    /// An array for each feature.
    slopes: Vec<OwnedArray<f64>>,
    rows: OwnedArray<i64>,
    inliers: OwnedArray<i64>,
}

#[pyfunction]
pub fn fit_groups(
    py: Python,
    x: VariablesArgument,
    y: VariablesArgument,
    layout: GroupLayout,
    #[pyo3(from_py_with = read_estimator)] estimator: Estimator,
    run: Run,
) -> PyResult<GroupsReport> {
    let regression = GroupedRegression {
        estimator,
        x: x.view()?,
        y: y.view()?,
    };
    let layout = layout.view()?;
    let features = regression.x.columns.len();
    let values = regression.y.columns[0].count() * (features + 1);
    let fits = run.execute(py, NANOSECONDS_PER_VALUE * values, |context| {
        regression.fit_groups(context, &layout)
    })?;

    let slopes = |feature: usize| {
        per_group(py, &fits, |fit| {
            fit.equation
                .as_ref()
                .map_or(f64::NAN, |fit| fit.slopes[feature])
        })
    };
    Ok(GroupsReport {
        intercepts: per_group(py, &fits, |fit| {
            fit.equation
                .as_ref()
                .map_or(f64::NAN, |fit| fit.intercepts[0])
        }),
        slopes: (0..features).map(slopes).collect(),
        rows: per_group(py, &fits, |fit| fit.rows as i64),
        inliers: per_group(py, &fits, |fit| fit.inliers as i64),
    })
}

fn per_group<T: numpy::Element>(
    py: Python,
    fits: &[GroupFit],
    field: impl Fn(&GroupFit) -> T,
) -> OwnedArray<T> {
    fits.iter()
        .map(field)
        .collect::<Vec<_>>()
        .into_pyarray(py)
        .unbind()
}
