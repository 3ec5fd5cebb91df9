//! Lines, planes, circles and spheres among points, by perpendicular distance.
//!
//! A kind of shape is a [`Shape`]: a fit to a sample, a distance and a refit. Points in a plane are
//! held as points in space with a z of 0.

mod cloud;
mod contrast;
mod extract;
mod line;
mod model;
mod occupancy;
mod plane;
mod sphere;

use fearless_simd::{Simd, f64x8, prelude::*};

use crate::Result;
use crate::numeric::space::{Vector, dot};
pub use cloud::Cloud;
pub use extract::{FoundShape, ShapeSettings, find_all, find_one};
pub use line::Line;
pub use model::Constraints;
pub use plane::Plane;
pub use sphere::Sphere;

/// Where a shape lies. A flat one has no radius, and a round one no axis.
#[derive(Clone, Copy, Default)]
pub struct Figure {
    pub point: Vector,
    /// A unit vector: the direction of a line, or the normal of a plane.
    pub axis: Vector,
    pub radius: f64,
}

/// The coordinates of eight points.
pub type Lanes<S> = [f64x8<S>; 3];

pub trait Shape: Sync {
    /// The points in a sample, for a space of the given dimensions.
    fn sample_size(dimensions: usize) -> usize;

    /// The dimensions that lie across the shape.
    fn codimension(_dimensions: usize) -> usize {
        1
    }

    /// `None` if the points determine none.
    fn through(points: &[Vector]) -> Option<Figure>;

    /// The distances of points, which are given less the figure's own point.
    fn distance<S: Simd>(figure: &Figure, offsets: Lanes<S>) -> f64x8<S>;

    /// The figure of least squared distance to the inliers, from a start.
    fn refit(cloud: &Cloud, start: &Figure, inliers: &[bool]) -> Result<Option<Figure>>;

    /// Of the spreads of its points along their three axes, in ascending order, the one that must
    /// well exceed the noise. Otherwise something simpler fits them as well.
    fn extent(dimensions: usize, spreads: Vector) -> f64;
}

#[inline(always)]
fn along<S: Simd>([x, y, z]: Lanes<S>, axis: Vector) -> f64x8<S> {
    x * axis[0] + y * axis[1] + z * axis[2]
}

#[inline(always)]
fn length<S: Simd>([x, y, z]: Lanes<S>) -> f64x8<S> {
    (x * x + y * y + z * z).sqrt()
}

/// `None` if the vector is shorter than `least`.
fn unit(vector: Vector, least: f64) -> Option<Vector> {
    let length = dot(vector, vector).sqrt();
    (length > least && length.is_normal()).then(|| vector.map(|part| part / length))
}

/// Points whose angle has a smaller sine than this lie on a line, but for rounding.
const LEAST_SINE: f64 = 1e-7;
