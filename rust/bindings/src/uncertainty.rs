//! The native half of `summarize`.

use fastrobust_core::linear::Design;
use fastrobust_core::regression;
use fastrobust_core::robust::{self, Psi};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Floats, MatrixArgument};
use crate::execute::Run;

type Vector<'py> = Bound<'py, PyArray1<f64>>;

#[pyfunction]
pub fn noise_of(
    py: Python,
    residuals: Floats,
    inliers: PyReadonlyArray1<bool>,
    unknowns: usize,
    run: Run,
) -> PyResult<f64> {
    let residuals = residuals.as_slice()?;
    let inliers = inliers.as_slice()?;
    run.execute(py, 2 * residuals.len(), |context| {
        robust::noise_of(context, residuals, inliers, unknowns)
    })
}

#[derive(FromPyObject)]
pub enum PsiArgument {
    Student {
        #[pyo3(item)]
        scale: f64,
        #[pyo3(item)]
        freedom: f64,
        #[pyo3(item)]
        cut: f64,
    },
    Skipped {
        #[pyo3(item)]
        cut: f64,
    },
    Bisquare {
        #[pyo3(item)]
        reach: f64,
    },
}

/// The three triangles of [`robust::Sandwich`], and the column, origin and factor of each feature.
type Triangles<'py> = ([Vector<'py>; 3], Vec<(usize, f64, f64)>);

/// `design` is whether there is an intercept, and the precisions of the columns. `residuals` come with
/// their weights and their noise.
#[pyfunction]
pub fn sandwich<'py>(
    py: Python<'py>,
    matrix: MatrixArgument,
    design: (bool, Vec<f64>),
    residuals: (Floats, Option<Floats>, f64),
    psi: PsiArgument,
    run: Run,
) -> PyResult<Triangles<'py>> {
    let psi = match psi {
        PsiArgument::Student {
            scale,
            freedom,
            cut,
        } => Psi::Student {
            scale,
            freedom,
            cut,
        },
        PsiArgument::Skipped { cut } => Psi::Skipped { cut },
        PsiArgument::Bisquare { reach } => Psi::Bisquare { reach },
    };
    let matrix = matrix.view()?;
    let values = residuals.0.as_slice()?;
    let noise = residuals.2;
    let counts = residuals.1.as_ref().map(Floats::as_slice).transpose()?;
    let (found, features) = run.execute(py, 15 * matrix.stored(), |context| {
        let design = Design::new(context, matrix, design.0, &design.1)?;
        Ok((
            robust::sandwich(context, &design, values, counts, psi, noise)?,
            design.standardisation(),
        ))
    })?;
    Ok((
        [found.rising, found.falling, found.scores].map(|entries| entries.into_pyarray(py)),
        features,
    ))
}

/// See [`regression::theil_sen_influences`].
#[pyfunction]
pub fn theil_sen_influences<'py>(
    py: Python<'py>,
    matrix: MatrixArgument,
    design: (bool, Vec<f64>),
    residuals: Floats,
    run: Run,
) -> PyResult<(Vector<'py>, Vec<f64>)> {
    let matrix = matrix.view()?;
    let residuals = residuals.as_slice()?;
    let (influences, origins) = run.execute(py, 50 * matrix.stored(), |context| {
        regression::theil_sen_influences(context, matrix, residuals, design.0, &design.1)
    })?;
    Ok((influences.into_pyarray(py), origins))
}
