//! A line, in a plane or in space.

use fearless_simd::{Simd, f64x8};

use super::{Cloud, Figure, Lanes, Shape, length, unit};
use crate::Result;
use crate::numeric::space::{Vector, moved};

pub struct Line;

impl Shape for Line {
    fn sample_size(_: usize) -> usize {
        2
    }

    fn codimension(dimensions: usize) -> usize {
        dimensions - 1
    }

    fn through(points: &[Vector]) -> Option<Figure> {
        Some(Figure {
            point: points[0],
            axis: unit(moved(points[1], -1.0, points[0]), 0.0)?,
            radius: 0.0,
        })
    }

    #[inline(always)]
    fn distance<S: Simd>(
        &Figure {
            axis: [a, b, c], ..
        }: &Figure,
        [x, y, z]: Lanes<S>,
    ) -> f64x8<S> {
        length([y * c - z * b, z * a - x * c, x * b - y * a])
    }

    fn refit(cloud: &Cloud, start: &Figure, inliers: &[bool]) -> Result<Option<Figure>> {
        let axes = cloud
            .principal_axes(start.point, inliers)?
            .filter(|(_, axes)| axes[2].0 > 0.0);
        Ok(axes.map(|(point, [.., (_, axis)])| Figure {
            point,
            axis,
            radius: 0.0,
        }))
    }

    fn extent(_: usize, spreads: Vector) -> f64 {
        spreads[2]
    }
}
