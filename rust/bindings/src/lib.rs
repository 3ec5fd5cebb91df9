//! `fastrobust._native`. Its arguments are the named tuples of `_arguments.py`, which the Python
//! package has validated, and its results are arrays or classes with named fields.

mod arrays;
mod callbacks;
mod comparison;
mod estimators;
mod execute;
mod groups;
mod regression;
mod reports;
mod series;
mod shapes;
mod shutdown;
mod tags;
mod uncertainty;

/// The Rust core of fastrobust. Private: use the names in `fastrobust`.
// The pool is looked up under the GIL, so a free-threaded Python must turn it on.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use fastrobust_core::batch::LineFit;
    use fastrobust_core::trend::{Status, Trend};
    use pyo3::prelude::*;

    #[pymodule_export]
    const LINE_FIELDS: &[&str] = LineFit::FIELDS;
    #[pymodule_export]
    const TREND_FIELDS: &[&str] = Trend::FIELDS;
    #[pymodule_export]
    const TREND_STATUSES: [&str; 4] = Status::NAMES;

    #[pymodule_export]
    use crate::comparison::{
        ComparisonReport, pair_differences, passing_bablok, resample_passing_bablok,
    };
    #[pymodule_export]
    use crate::estimators::bisquare_tuning_constant;
    #[pymodule_export]
    use crate::execute::NoConsensus;
    #[pymodule_export]
    use crate::groups::{GroupsReport, fit_groups};
    #[pymodule_export]
    use crate::regression::{all_finite, fit, fit_external, predict};
    #[pymodule_export]
    use crate::reports::{EquationReport, ExternalFitReport, FitReport, TrialReport};
    #[pymodule_export]
    use crate::series::{repeated_median, theil_sen, trend};
    #[pymodule_export]
    use crate::shapes::{ShapeReport, find_all_shapes, find_shape, shape_distances};
    #[pymodule_export]
    use crate::uncertainty::{UncertaintyReport, fingerprint, uncertainty};

    #[pymodule_init]
    fn finish_calls_at_exit(module: &Bound<PyModule>) -> PyResult<()> {
        let finish_calls = wrap_pyfunction!(crate::shutdown::finish_calls, module)?;
        module
            .py()
            .import("atexit")?
            .call_method1("register", (finish_calls,))
            .map(drop)
    }
}
