//! The data arguments of `_arguments.py`, and their views in the core's terms.
//!
//! An argument keeps its NumPy arrays borrowed, and its view can be used without the GIL. Every array
//! is contiguous, aligned and in native byte order.

use fastrobust_core::batch::{Column, Layout, Table, Values};
use fastrobust_core::linear::{Dense, Matrix, Sparse};
use fastrobust_core::regression::{Columns, Input, IntegerColumn};
use numpy::{Element, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;

use crate::execute::exception;
use crate::tags::{kind_of, unknown};

pub type Floats<'py> = PyReadonlyArray1<'py, f64>;
pub type Integers<'py> = PyReadonlyArray1<'py, i64>;
pub type OwnedArray<T> = Py<PyArray1<T>>;

enum ValuesArgument<'py> {
    Double(Floats<'py>),
    Single(PyReadonlyArray1<'py, f32>),
    Integer(Integers<'py>),
}

pub struct ColumnArgument<'py> {
    values: ValuesArgument<'py>,
    offset: i128,
}

impl<'py> FromPyObject<'_, 'py> for ColumnArgument<'py> {
    type Error = PyErr;

    fn extract(column: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let values = column.getattr(intern!(column.py(), "values"))?;
        let values = match &*kind_of(&column)? {
            "float64" => ValuesArgument::Double(values.extract()?),
            "float32" => ValuesArgument::Single(values.extract()?),
            "int64" => ValuesArgument::Integer(values.extract()?),
            other => return Err(unknown(other)),
        };
        let offset = column.getattr(intern!(column.py(), "offset"))?.extract()?;
        Ok(Self { values, offset })
    }
}

impl ColumnArgument<'_> {
    pub fn view(&self) -> PyResult<Column<'_>> {
        let values = match &self.values {
            ValuesArgument::Double(values) => Values::Double(values.as_slice()?),
            ValuesArgument::Single(values) => Values::Single(values.as_slice()?),
            ValuesArgument::Integer(values) => Values::Integer(values.as_slice()?),
        };
        Ok(Column {
            values,
            offset: self.offset,
        })
    }
}

#[derive(FromPyObject)]
pub struct AxisLayout {
    outer: usize,
    length: usize,
    inner: usize,
}

#[derive(FromPyObject)]
pub struct GroupLayout<'py> {
    of_row: Integers<'py>,
    groups: usize,
}

#[derive(FromPyObject)]
pub struct WindowLayout<'py> {
    starts: Integers<'py>,
    ends: Integers<'py>,
}

impl GroupLayout<'_> {
    pub fn view(&self) -> PyResult<Layout<'static>> {
        Layout::groups(self.of_row.as_slice()?, self.groups).map_err(exception)
    }
}

enum LayoutArgument<'py> {
    Axis(AxisLayout),
    Groups(GroupLayout<'py>),
    Windows(WindowLayout<'py>),
}

impl<'py> LayoutArgument<'py> {
    fn read(layout: &Bound<'py, PyAny>) -> PyResult<Self> {
        match &*kind_of(layout)? {
            "axis" => layout.extract().map(Self::Axis),
            "groups" => layout.extract().map(Self::Groups),
            "windows" => layout.extract().map(Self::Windows),
            other => Err(unknown(other)),
        }
    }

    fn view(&self) -> PyResult<Layout<'_>> {
        match self {
            Self::Axis(axis) => Ok(Layout::Axis {
                outer: axis.outer,
                len: axis.length,
                inner: axis.inner,
            }),
            Self::Groups(groups) => groups.view(),
            Self::Windows(windows) => Ok(Layout::Windows {
                starts: windows.starts.as_slice()?,
                ends: windows.ends.as_slice()?,
            }),
        }
    }
}

#[derive(FromPyObject)]
pub struct TableArgument<'py> {
    y: ColumnArgument<'py>,
    x: ColumnArgument<'py>,
    #[pyo3(from_py_with = LayoutArgument::read)]
    layout: LayoutArgument<'py>,
    seasons: Option<Integers<'py>>,
}

impl TableArgument<'_> {
    pub fn view(&self) -> PyResult<Table<'_>> {
        Ok(Table {
            y: self.y.view()?,
            x: self.x.view()?,
            seasons: self.seasons.as_ref().map(Integers::as_slice).transpose()?,
            layout: self.layout.view()?,
        })
    }
}

#[derive(FromPyObject)]
pub struct DenseMatrix<'py, T: Element> {
    values: PyReadonlyArray2<'py, T>,
}

impl<T: Element + Clone> DenseMatrix<'_, T> {
    fn view<'a>(
        &'a self,
        build: fn(usize, usize, Dense<'a, T>) -> Matrix<'a>,
    ) -> PyResult<Matrix<'a>> {
        let dense = Dense {
            values: self.values.as_slice()?.into(),
            column_major: self.values.is_fortran_contiguous(),
        };
        Ok(build(self.values.shape()[0], self.values.shape()[1], dense))
    }
}

#[derive(FromPyObject)]
pub struct SparseMatrix<'py> {
    row_starts: Integers<'py>,
    columns: PyReadonlyArray1<'py, u32>,
    values: Floats<'py>,
    width: usize,
}

pub enum MatrixArgument<'py> {
    Double(DenseMatrix<'py, f64>),
    Single(DenseMatrix<'py, f32>),
    Sparse(SparseMatrix<'py>),
}

impl<'py> MatrixArgument<'py> {
    pub fn read(matrix: &Bound<'py, PyAny>) -> PyResult<Self> {
        match &*kind_of(matrix)? {
            "float64" => matrix.extract().map(Self::Double),
            "float32" => matrix.extract().map(Self::Single),
            "sparse" => matrix.extract().map(Self::Sparse),
            other => Err(unknown(other)),
        }
    }

    pub fn view(&self) -> PyResult<Matrix<'_>> {
        match self {
            Self::Double(dense) => dense.view(Matrix::double),
            Self::Single(dense) => dense.view(Matrix::single),
            Self::Sparse(sparse) => {
                let entries = Sparse {
                    row_starts: sparse.row_starts.as_slice()?.into(),
                    columns: sparse.columns.as_slice()?.into(),
                    values: sparse.values.as_slice()?.into(),
                };
                Ok(Matrix::sparse(sparse.width, entries))
            }
        }
    }
}

#[derive(FromPyObject)]
struct IntegerColumnArgument<'py> {
    column: usize,
    values: Integers<'py>,
    offset: i128,
}

#[derive(FromPyObject)]
pub struct ColumnsArgument<'py> {
    #[pyo3(from_py_with = MatrixArgument::read)]
    floats: MatrixArgument<'py>,
    integers: Vec<IntegerColumnArgument<'py>>,
    epsilons: Vec<f64>,
}

impl ColumnsArgument<'_> {
    pub fn view(&self) -> PyResult<Columns<'_>> {
        let mut columns = Columns::of_floats(self.floats.view()?, &self.epsilons);
        for integers in &self.integers {
            columns.integers.push(IntegerColumn {
                column: integers.column,
                values: integers.values.as_slice()?,
                offset: integers.offset,
            });
        }
        Ok(columns)
    }
}

#[derive(FromPyObject)]
pub struct InputArgument<'py> {
    x: ColumnsArgument<'py>,
    y: ColumnsArgument<'py>,
    weights: Option<Floats<'py>>,
    sigma: Option<Floats<'py>>,
}

impl InputArgument<'_> {
    pub fn view(&self) -> PyResult<Input<'_>> {
        Ok(Input {
            x: self.x.view()?,
            y: self.y.view()?,
            weights: self.weights.as_ref().map(Floats::as_slice).transpose()?,
            sigma: self.sigma.as_ref().map(Floats::as_slice).transpose()?,
        })
    }
}
