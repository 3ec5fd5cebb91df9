//! The parts of a figure on which there is only clutter, such as the missing half of an arc. Clutter
//! in the band there lies far from the shape's own points, and so would pull the refit hardest.

use super::contrast::{Band, OUTLINE, THINNESS};
use super::{Cloud, Shape};
use crate::Result;
use crate::numeric::space::{Vector, dot, moved};
use crate::numeric::zeroed_vec;

/// Along each principal axis of the inliers, there are so many cells of one standard deviation.
const CELLS: usize = 6;

/// A cell is taken to have this many more points beside the band, for each that there is per inlier.
const DOUBT: f64 = 10.0;

pub(super) struct Occupancy {
    centre: Vector,
    /// Scaled to the cells, or 0 across the shape.
    axes: [Vector; 3],
    is_empty: Vec<bool>,
}

impl Occupancy {
    /// `None` if every inlier lies where the band stands out from its surroundings.
    pub fn of<K: Shape>(cloud: &Cloud, band: &Band) -> Result<Option<Self>> {
        let mut inner = zeroed_vec(cloud.len)?;
        let mut outer = zeroed_vec(cloud.len)?;
        cloud.mark::<K>(&band.figure, band.threshold, &[], &mut inner)?;
        cloud.mark::<K>(&band.figure, 4.0 * band.threshold, &[], &mut outer)?;
        let Some((centre, axes)) = cloud.principal_axes(band.figure.point, &inner)? else {
            return Ok(None);
        };
        let axes = axes.map(|(variance, axis)| {
            let spread = variance.max(0.0).sqrt();
            if spread > THINNESS / 2.0 * band.noise {
                axis.map(|part| part / spread)
            } else {
                [0.0; 3]
            }
        });
        let mut occupancy = Self {
            centre,
            axes,
            is_empty: Vec::new(),
        };
        let mut counts = [[0.0; 2]; CELLS * CELLS * CELLS];
        for row in (0..cloud.len).filter(|&row| outer[row]) {
            counts[occupancy.cell(cloud.point(row))][usize::from(inner[row])] += 1.0;
        }
        let beside_per_within = 4f64.powi(K::codimension(cloud.dimensions) as i32) - 1.0;
        // Among much clutter, a cell with a lone point shows nothing.
        let doubt = (counts.iter().map(|counts| counts[0]).sum::<f64>() / band.count as f64
            * DOUBT)
            .min(2.0);
        let is_clutter = |&[beside, within]: &[f64; 2]| {
            within > 0.0 && within * beside_per_within < OUTLINE * (beside + doubt)
        };
        occupancy.is_empty = counts.iter().map(is_clutter).collect();
        let dropped: f64 = counts
            .iter()
            .filter(|counts| is_clutter(counts))
            .map(|counts| counts[1])
            .sum();
        Ok((0.0 < dropped && 2.0 * dropped < band.count as f64).then_some(occupancy))
    }

    fn cell(&self, point: Vector) -> usize {
        let offset = moved(point, -1.0, self.centre);
        let place =
            |axis: &Vector| ((dot(offset, *axis) + CELLS as f64 / 2.0) as usize).min(CELLS - 1);
        self.axes
            .iter()
            .fold(0, |cell, axis| cell * CELLS + place(axis))
    }

    /// Takes the marks off the points in empty parts.
    pub fn unmark(&self, cloud: &Cloud, inliers: &mut [bool]) {
        for (row, is_inlier) in inliers
            .iter_mut()
            .enumerate()
            .filter(|(_, is_inlier)| **is_inlier)
        {
            *is_inlier = !self.is_empty[self.cell(cloud.point(row))];
        }
    }
}
