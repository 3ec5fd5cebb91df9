//! Views of NumPy arrays in the core's terms. Every array is contiguous, aligned and native.

use fastrobust_core::batch::{Column, Layout, Table, Values};
use fastrobust_core::linear::{Dense, Design, Matrix, Responses, Sparse};
use fastrobust_core::parallel::Context;
use fastrobust_core::regression::Linear;
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::execute::exception;

pub type Mask<'py> = Bound<'py, PyArray1<bool>>;
pub type Floats<'py> = PyReadonlyArray1<'py, f64>;
type Integers<'py> = PyReadonlyArray1<'py, i64>;

/// The value that an option's name stands for.
pub fn choice<T: Copy>(name: &Bound<PyAny>, choices: &[(&str, T)]) -> PyResult<T> {
    let name: String = name.extract()?;
    let found = choices.iter().find(|choice| choice.0 == name);
    found
        .map(|choice| choice.1)
        .ok_or_else(|| PyValueError::new_err(format!("unknown option {name:?}")))
}

#[derive(FromPyObject)]
enum ValuesArgument<'py> {
    Double(Floats<'py>),
    Single(PyReadonlyArray1<'py, f32>),
    Integer(Integers<'py>),
}

/// Values, and what was taken off them.
#[derive(FromPyObject)]
struct ColumnArgument<'py>(ValuesArgument<'py>, i128);

impl ColumnArgument<'_> {
    fn view(&self) -> PyResult<Column<'_>> {
        let values = match &self.0 {
            ValuesArgument::Double(values) => Values::Double(values.as_slice()?),
            ValuesArgument::Single(values) => Values::Single(values.as_slice()?),
            ValuesArgument::Integer(values) => Values::Integer(values.as_slice()?),
        };
        Ok(Column {
            values,
            offset: self.1,
        })
    }
}

#[derive(FromPyObject)]
enum LayoutArgument<'py> {
    Axis(usize, usize, usize),
    Windows(Integers<'py>, Integers<'py>),
    Groups(Integers<'py>, usize),
}

/// y, x, the seasons, and the layout.
#[derive(FromPyObject)]
pub struct TableArgument<'py>(
    ColumnArgument<'py>,
    ColumnArgument<'py>,
    Option<Integers<'py>>,
    LayoutArgument<'py>,
);

impl TableArgument<'_> {
    pub fn view(&self) -> PyResult<Table<'_>> {
        let Self(y, x, seasons, layout) = self;
        let layout = match *layout {
            LayoutArgument::Axis(outer, len, inner) => Layout::Axis { outer, len, inner },
            LayoutArgument::Groups(ref groups, count) => {
                Layout::groups(groups.as_slice()?, count).map_err(exception)?
            }
            LayoutArgument::Windows(ref starts, ref ends) => Layout::Windows {
                starts: starts.as_slice()?,
                ends: ends.as_slice()?,
            },
        };
        let seasons = seasons.as_ref().map(Integers::as_slice).transpose()?;
        Ok(Table {
            y: y.view()?,
            x: x.view()?,
            seasons,
            layout,
        })
    }
}

#[derive(FromPyObject)]
pub enum MatrixArgument<'py> {
    Double(PyReadonlyArray2<'py, f64>),
    Single(PyReadonlyArray2<'py, f32>),
    /// CSR's `indptr`, `indices` and `data`, and the number of columns.
    Sparse(
        Integers<'py>,
        PyReadonlyArray1<'py, u32>,
        Floats<'py>,
        usize,
    ),
}

fn dense<'a, T: Element + Clone>(array: &'a PyReadonlyArray2<T>) -> PyResult<Dense<'a, T>> {
    Ok(Dense {
        values: array.as_slice()?.into(),
        column_major: array.is_fortran_contiguous(),
    })
}

impl MatrixArgument<'_> {
    pub fn view(&self) -> PyResult<Matrix<'_>> {
        Ok(match self {
            Self::Double(array) => {
                Matrix::double(array.shape()[0], array.shape()[1], dense(array)?)
            }
            Self::Single(array) => {
                Matrix::single(array.shape()[0], array.shape()[1], dense(array)?)
            }
            Self::Sparse(starts, columns, values, width) => Matrix::sparse(
                *width,
                Sparse {
                    row_starts: starts.as_slice()?.into(),
                    columns: columns.as_slice()?.into(),
                    values: values.as_slice()?.into(),
                },
            ),
        })
    }
}

/// The targets one after another, the number of rows, the weights, and the precisions of X and y.
#[derive(FromPyObject)]
pub struct ResponsesArgument<'py>(Floats<'py>, usize, Option<Floats<'py>>, (Vec<f64>, f64));

impl ResponsesArgument<'_> {
    pub fn view(&self) -> PyResult<ResponsesView<'_>> {
        let Self(y, rows, weights, (x_epsilons, y_epsilon)) = self;
        let y = y.as_slice()?;
        let weights = weights.as_ref().map(Floats::as_slice).transpose()?;
        Ok(ResponsesView {
            y,
            rows: *rows,
            weights,
            x_epsilons,
            y_epsilon: *y_epsilon,
        })
    }
}

/// The same, for use without the GIL.
pub struct ResponsesView<'a> {
    y: &'a [f64],
    rows: usize,
    weights: Option<&'a [f64]>,
    x_epsilons: &'a [f64],
    y_epsilon: f64,
}

impl<'a> ResponsesView<'a> {
    pub fn read(&self, context: &Context) -> fastrobust_core::Result<Responses<'a>> {
        Responses::new(context, self.rows, self.y, self.weights, self.y_epsilon)
    }

    /// Their regression on a matrix.
    pub fn linear(
        &self,
        context: &Context,
        matrix: Matrix<'a>,
        intercept: bool,
    ) -> fastrobust_core::Result<Linear<'a>> {
        let design = Design::new(context, matrix, intercept, self.x_epsilons)?;
        Ok(Linear::new(design, self.read(context)?))
    }
}
