//! A circle in a plane, or a sphere in space.

use fearless_simd::{Simd, f64x8, prelude::*};

use super::cloud::Features;
use super::{Cloud, Figure, LEAST_SINE, Lanes, Shape, length};
use crate::Result;
use crate::numeric::space::{Vector, cross, dot, eigen, moved};

/// Steps of Gauss and Newton end when they move the centre by less than this share of the noise.
/// What is then left is smaller again by about the noise over the radius.
const TOLERANCE: f64 = 0.02;
const MOST_STEPS: usize = 12;

/// A shallow arc is well bent at this share of the extent that a flat shape needs.
const BEND: f64 = 0.4;

pub struct Sphere;

/// The direction of a point from the centre, and how far it lies outside.
struct Radial(f64);

impl Features for Radial {
    #[inline(always)]
    fn of<S: Simd>(&self, offsets: Lanes<S>) -> [f64x8<S>; 4] {
        let distance = length(offsets);
        let inverse = (distance + f64::MIN_POSITIVE).recip();
        [
            offsets[0] * inverse,
            offsets[1] * inverse,
            offsets[2] * inverse,
            distance - self.0,
        ]
    }
}

impl Shape for Sphere {
    fn sample_size(dimensions: usize) -> usize {
        dimensions + 1
    }

    fn through(points: &[Vector]) -> Option<Figure> {
        // The centre is as far from each point as from the first. For a circle, it also has a z of 0.
        let side = |at: usize| points.get(at).map(|&point| moved(point, -1.0, points[0]));
        let sides = [side(1)?, side(2)?, side(3).unwrap_or([0.0, 0.0, 1.0])];
        let squares = sides.map(|side| dot(side, side));
        let volume = dot(sides[0], cross(sides[1], sides[2]));
        let centre = (0..points.len() - 1).fold([0.0; 3], |sum, at| {
            moved(
                sum,
                squares[at] / (2.0 * volume),
                cross(sides[(at + 1) % 3], sides[(at + 2) % 3]),
            )
        });
        let is_solid = volume.abs() > LEAST_SINE * squares.iter().product::<f64>().sqrt();
        let radius = dot(centre, centre).sqrt();
        (is_solid && radius.is_normal()).then_some(Figure {
            point: moved(points[0], 1.0, centre),
            axis: [0.0; 3],
            radius,
        })
    }

    #[inline(always)]
    fn distance<S: Simd>(figure: &Figure, offsets: Lanes<S>) -> f64x8<S> {
        (length(offsets) - figure.radius).abs()
    }

    fn refit(cloud: &Cloud, start: &Figure, inliers: &[bool]) -> Result<Option<Figure>> {
        let mut figure = *start;
        let mut best: Option<(f64, Figure)> = None;
        for _ in 0..MOST_STEPS {
            let Some((means, covariances)) =
                cloud.moments(figure.point, inliers, &Radial(figure.radius))?
            else {
                break;
            };
            let variance = covariances[3][3];
            let head = |row: [f64; 4]| [row[0], row[1], row[2]];
            figure.radius += means[3];
            if best.is_some_and(|(least, _)| variance >= least) {
                break;
            }
            best = Some((variance, figure));
            let axes = eigen([0, 1, 2].map(|at| head(covariances[at])));
            let known = axes
                .into_iter()
                .filter(|axis| axis.0 > f64::EPSILON * axes[2].0);
            let step = known.fold([0.0; 3], |sum, (spread, axis)| {
                moved(sum, dot(axis, head(covariances[3])) / spread, axis)
            });
            figure.point = moved(figure.point, 1.0, step);
            figure.radius -= dot(step, head(means));
            if dot(step, step) <= TOLERANCE * TOLERANCE * variance {
                return Ok(Some(figure));
            }
        }
        Ok(best.map(|(_, figure)| figure))
    }

    fn extent(dimensions: usize, spreads: Vector) -> f64 {
        spreads[3 - dimensions] / BEND
    }
}
