//! A plane in space.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::{Cloud, Figure, LEAST_SINE, Lanes, Shape, along, unit};
use crate::Result;
use crate::numeric::space::{Vector, cross, moved};

pub struct Plane;

impl Shape for Plane {
    fn sample_size(_: usize) -> usize {
        3
    }

    fn through(points: &[Vector]) -> Option<Figure> {
        let side = |at: usize| unit(moved(points[at], -1.0, points[0]), 0.0);
        Some(Figure {
            point: points[0],
            axis: unit(cross(side(1)?, side(2)?), LEAST_SINE)?,
            radius: 0.0,
        })
    }

    #[inline(always)]
    fn distance<S: Simd>(figure: &Figure, offsets: Lanes<S>) -> f64x8<S> {
        along(offsets, figure.axis).abs()
    }

    fn refit(cloud: &Cloud, start: &Figure, inliers: &[bool]) -> Result<Option<Figure>> {
        let axes = cloud.principal_axes(start.point, inliers)?;
        Ok(axes.map(|(point, [(_, axis), ..])| Figure {
            point,
            axis,
            radius: 0.0,
        }))
    }

    fn extent(_: usize, spreads: Vector) -> f64 {
        spreads[1]
    }
}
