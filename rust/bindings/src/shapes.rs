//! The native halves of `Line`, `Plane`, `Circle` and `Sphere`.

use fastrobust_core::Result;
use fastrobust_core::ransac::Limits;
use fastrobust_core::shapes::{
    self, Cloud, Constraints, Figure, Found, Line, Plane, Shape, ShapeSettings, Sphere,
};
use numpy::{IntoPyArray, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::arrays::{Mask, MatrixArgument, choice};
use crate::execute::Run;

/// The point, the axis and the radius.
type Parts = ([f64; 3], [f64; 3], f64);

/// What can be done with one kind of shape.
#[derive(Clone, Copy)]
pub struct Kind {
    find_one: fn(&Cloud, ShapeSettings) -> Result<Option<Found>>,
    find_all: fn(&Cloud, ShapeSettings, usize, usize) -> Result<Vec<Found>>,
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
    threshold: Option<f64>,
    direction: Option<([f64; 3], f64)>,
    radius: (f64, f64),
    max_trials: u64,
    stop_probability: f64,
    seed: u64,
    epsilon: f64,
}

/// A figure, its inliers, its threshold, and the trials that it took.
type Report<'py> = (Parts, Mask<'py>, f64, u64);

/// `several` is the most shapes and their fewest points, or `None` for just the best one.
#[pyfunction]
pub fn find_shapes<'py>(
    py: Python<'py>,
    #[pyo3(from_py_with = Kind::named)] kind: Kind,
    points: MatrixArgument,
    options: ShapeOptions,
    several: Option<(usize, usize)>,
    run: Run,
) -> PyResult<Vec<Report<'py>>> {
    let ShapeOptions {
        threshold,
        direction,
        radius,
        max_trials,
        stop_probability,
        seed,
        epsilon,
    } = options;
    let limits = Limits {
        max_trials,
        stop_probability,
        seed,
        ..Limits::default()
    };
    let points = points.view()?;
    let settings = ShapeSettings {
        threshold,
        constraints: Constraints { direction, radius },
        limits,
        epsilon,
    };
    let found = run.execute(py, 200 * points.rows(), |context| {
        let cloud = Cloud::new(context, &points)?;
        match several {
            Some((most, least_points)) => (kind.find_all)(&cloud, settings, most, least_points),
            None => Ok(Vec::from_iter((kind.find_one)(&cloud, settings)?)),
        }
    })?;
    let report = |Found {
                      figure,
                      inliers,
                      threshold,
                      trials,
                      ..
                  }| {
        (
            (figure.point, figure.axis, figure.radius),
            inliers.into_pyarray(py),
            threshold,
            trials,
        )
    };
    Ok(found.into_iter().map(report).collect())
}

#[pyfunction]
pub fn shape_distances(
    py: Python,
    #[pyo3(from_py_with = Kind::named)] kind: Kind,
    points: MatrixArgument,
    figure: Parts,
    mut out: PyReadwriteArray1<f64>,
    run: Run,
) -> PyResult<()> {
    let (points, out, (point, axis, radius)) = (points.view()?, out.as_slice_mut()?, figure);
    run.execute(py, 5 * out.len(), |context| {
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
