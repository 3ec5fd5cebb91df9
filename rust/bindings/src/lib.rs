//! `fastrobust._native`: arrays in, arrays out. The Python package has validated every argument.

mod arrays;
mod estimators;
mod execute;
mod python_model;
mod ransac;
mod series;
mod shapes;
mod shutdown;
mod uncertainty;

/// The Rust core of fastrobust. Private: use the names in `fastrobust`.
// The pool is looked up under the GIL, so a free-threaded Python must turn it on.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    use fastrobust_core::batch::Line;
    use fastrobust_core::trend::{Status, Trend};
    use pyo3::prelude::*;

    #[pymodule_export]
    const LINE_FIELDS: &[&str] = Line::FIELDS;
    #[pymodule_export]
    const TREND_FIELDS: &[&str] = Trend::FIELDS;
    #[pymodule_export]
    const TREND_STATUSES: [&str; 4] = Status::NAMES;

    #[pymodule_export]
    use crate::estimators::{
        all_finite, bisquare_reach, fit_groups, fit_mm, fit_theil_sen, predict,
    };
    #[pymodule_export]
    use crate::ransac::{ransac_linear, ransac_python};
    #[pymodule_export]
    use crate::series::{
        passing_bablok, repeated_median, resample_passing_bablok, theil_sen, trend,
    };
    #[pymodule_export]
    use crate::shapes::{find_shapes, shape_distances};
    #[pymodule_export]
    use crate::uncertainty::{noise_of, sandwich, theil_sen_influences};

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
