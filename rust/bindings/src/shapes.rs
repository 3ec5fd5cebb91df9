//! The native halves of `Line`, `Plane`, `Circle` and `Sphere`.

use fastrobust_core::Result;
use fastrobust_core::ransac::Limits;
use fastrobust_core::shapes::{
    self, Cloud, Constraints, Figure, FoundShape, Line, Plane, Shape, ShapeSettings, Sphere,
};
use numpy::{IntoPyArray, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::arrays::{MatrixArgument, OwnedArray};
use crate::execute::Run;
use crate::tags::choice;

/// Rough times on one thread, which only decide whether to wake the pool.
const SEARCH_NANOSECONDS_PER_POINT: usize = 200;
const DISTANCE_NANOSECONDS_PER_POINT: usize = 5;

/// What can be done with one kind of shape.
#[derive(Clone, Copy)]
pub struct Kind {
    find_one: fn(&Cloud, ShapeSettings) -> Result<Option<FoundShape>>,
    find_all: fn(&Cloud, ShapeSettings, usize, usize) -> Result<Vec<FoundShape>>,
    distances: fn(&Cloud, &Figure, &mut [f64]) -> Result<()>,
}

impl Kind {
    fn of<K: Shape>() -> Self {
        Self {
            find_one: shapes::find_one::<K>,
            find_all: shapes::find_all::<K>,
            distances: |cloud, figure, out| cloud.distances::<K>(figure, out),
        }
    }

    fn named(name: &Bound<PyAny>) -> PyResult<Self> {
        choice(
            name,
            &[
                ("line", Self::of::<Line>()),
                ("plane", Self::of::<Plane>()),
                ("sphere", Self::of::<Sphere>()),
            ],
        )
    }
}

#[derive(FromPyObject)]
pub struct ShapeOptions {
    #[pyo3(from_py_with = Kind::named)]
    kind: Kind,
    threshold: Option<f64>,
    direction: Option<[f64; 3]>,
    min_cosine: f64,
    min_radius: f64,
    max_radius: f64,
    max_trials: u64,
    stop_probability: f64,
    seed: u64,
    epsilon: f64,
}

impl ShapeOptions {
    fn settings(&self) -> ShapeSettings {
        ShapeSettings {
            threshold: self.threshold,
            constraints: Constraints {
                direction: self.direction,
                min_cosine: self.min_cosine,
                min_radius: self.min_radius,
                max_radius: self.max_radius,
            },
            limits: Limits {
                max_trials: self.max_trials,
                stop_probability: self.stop_probability,
                seed: self.seed,
                ..Limits::default()
            },
            epsilon: self.epsilon,
        }
    }
}

#[pyclass(frozen, get_all, module = "fastrobust._native")]
pub struct ShapeReport {
    point: [f64; 3],
    axis: [f64; 3],
    radius: f64,
    inliers: OwnedArray<bool>,
    threshold: f64,
    trials: u64,
}

impl ShapeReport {
    fn new(py: Python, found: FoundShape) -> Self {
        let Figure {
            point,
            axis,
            radius,
        } = found.figure;
        Self {
            point,
            axis,
            radius,
            inliers: found.inliers.into_pyarray(py).unbind(),
            threshold: found.threshold,
            trials: found.trials,
        }
    }
}

#[pyfunction]
pub fn find_shape(
    py: Python,
    #[pyo3(from_py_with = MatrixArgument::read)] points: MatrixArgument,
    options: ShapeOptions,
    run: Run,
) -> PyResult<Option<ShapeReport>> {
    let points = points.view()?;
    let found = run.execute(
        py,
        SEARCH_NANOSECONDS_PER_POINT * points.rows(),
        |context| (options.kind.find_one)(&Cloud::new(context, &points)?, options.settings()),
    )?;
    Ok(found.map(|found| ShapeReport::new(py, found)))
}

#[pyfunction]
pub fn find_all_shapes(
    py: Python,
    #[pyo3(from_py_with = MatrixArgument::read)] points: MatrixArgument,
    options: ShapeOptions,
    max_shapes: usize,
    min_points: usize,
    run: Run,
) -> PyResult<Vec<ShapeReport>> {
    let points = points.view()?;
    let found = run.execute(
        py,
        SEARCH_NANOSECONDS_PER_POINT * points.rows(),
        |context| {
            (options.kind.find_all)(
                &Cloud::new(context, &points)?,
                options.settings(),
                max_shapes,
                min_points,
            )
        },
    )?;
    Ok(found
        .into_iter()
        .map(|found| ShapeReport::new(py, found))
        .collect())
}

#[derive(FromPyObject)]
pub struct FigureArgument {
    #[pyo3(from_py_with = Kind::named)]
    kind: Kind,
    point: [f64; 3],
    axis: [f64; 3],
    radius: f64,
}

#[pyfunction]
pub fn shape_distances(
    py: Python,
    #[pyo3(from_py_with = MatrixArgument::read)] points: MatrixArgument,
    figure: FigureArgument,
    mut out: PyReadwriteArray1<f64>,
    run: Run,
) -> PyResult<()> {
    let points = points.view()?;
    let out = out.as_slice_mut()?;
    let FigureArgument {
        kind,
        point,
        axis,
        radius,
    } = figure;
    run.execute(py, DISTANCE_NANOSECONDS_PER_POINT * out.len(), |context| {
        (kind.distances)(
            &Cloud::new(context, &points)?,
            &Figure {
                point,
                axis,
                radius,
            },
            out,
        )
    })
}
