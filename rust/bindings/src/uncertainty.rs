//! The native half of `summarize`.

use fastrobust_core::regression::{self, Dataset, Preparation};
use fastrobust_core::robust::{self, Psi};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Floats, InputArgument};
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

/// The three triangles of [`robust::Sandwich`], and the column, origin and factor of each feature; then
/// the unit of the intercept, and the centres of X if the intercept is its first column.
type Triangles<'py> = (
    [Vector<'py>; 3],
    Vec<(usize, f64, f64)>,
    f64,
    Option<Vec<f64>>,
);

/// `residuals` come with the rows that were excluded, and their noise.
#[pyfunction]
pub fn sandwich<'py>(
    py: Python<'py>,
    data: InputArgument,
    intercept: bool,
    residuals: (Floats, PyReadonlyArray1<bool>, f64),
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
    let input = data.view()?;
    let (values, excluded, noise) = (
        residuals.0.as_slice()?,
        residuals.1.as_slice()?,
        residuals.2,
    );
    let (found, features, unit, centres) =
        run.execute(py, 15 * input.x.floats.stored(), |context| {
            let dataset = Dataset::prepare(
                context,
                &input,
                Preparation {
                    intercept,
                    may_shift_y: true,
                },
            )?;
            let mut counts = dataset.weights().map(<[f64]>::to_vec);
            for (row, _) in excluded.iter().enumerate().filter(|row| *row.1) {
                counts.get_or_insert_with(|| vec![1.0; excluded.len()])[row] = 0.0;
            }
            let design = dataset.design(context)?;
            let found = robust::sandwich(context, &design, values, counts.as_deref(), psi, noise)?;
            Ok((
                found,
                design.standardisation(),
                dataset.intercept_unit(),
                dataset.x_centres().map(<[f64]>::to_vec),
            ))
        })?;
    let triangles =
        [found.rising, found.falling, found.scores].map(|entries| entries.into_pyarray(py));
    Ok((triangles, features, unit, centres))
}

/// See [`regression::theil_sen_influences`]. The rows of weight 0 are left out.
#[pyfunction]
pub fn theil_sen_influences<'py>(
    py: Python<'py>,
    data: InputArgument,
    intercept: bool,
    residuals: Floats,
    run: Run,
) -> PyResult<(Vector<'py>, Vec<f64>)> {
    let input = data.view()?;
    let residuals = residuals.as_slice()?;
    let (influences, origins) = run.execute(py, 50 * input.x.floats.stored(), |context| {
        let dataset = Dataset::prepare(
            context,
            &input,
            Preparation {
                intercept,
                may_shift_y: true,
            },
        )?;
        regression::theil_sen_influences(context, &dataset, residuals)
    })?;
    Ok((influences.into_pyarray(py), origins))
}
