//! Reads the names by which Python says which variant it means.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

/// The `kind` field of an argument that has several forms.
pub fn kind_of(argument: &Bound<PyAny>) -> PyResult<PyBackedStr> {
    argument.getattr(intern!(argument.py(), "kind"))?.extract()
}

pub fn unknown(name: &str) -> PyErr {
    PyValueError::new_err(format!("unknown option {name:?}"))
}

/// The value that an option's name stands for.
pub fn choice<T: Copy>(name: &Bound<PyAny>, choices: &[(&str, T)]) -> PyResult<T> {
    let name: PyBackedStr = name.extract()?;
    let found = choices.iter().find(|(known, _)| *known == &*name);
    found.map(|&(_, value)| value).ok_or_else(|| unknown(&name))
}
