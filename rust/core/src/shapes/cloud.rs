//! The points, coordinate by coordinate, and the passes over them.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::{Figure, Lanes, Shape};
use crate::Result;
use crate::error::{check_row_count, infinite_input};
use crate::linear::{Matrix, Tile, TileRows};
use crate::numeric::lanes::{load, store};
use crate::numeric::space::{Vector, eigen, moved};
use crate::numeric::{Buffer, Random, median, try_collect};
use crate::parallel::{CHUNK, Context, vectorized};
use crate::ransac::{Marked, Support};

/// Points whose distances are held at a time. They stay in the first-level cache.
const BLOCK: usize = 512;

pub struct Cloud<'a> {
    pub(super) context: &'a Context<'a>,
    /// In blocks of eight points. A missing point is NaN, and so is the padding.
    blocks: Buffer<[[f64; 8]; 3]>,
    pub(super) len: usize,
    pub(super) dimensions: usize,
    /// The caller's coordinates times this power of two are about 1, so their products cannot overflow.
    pub(super) unit: f64,
}

/// Four numbers for each point.
pub(super) trait Features: Sync {
    fn of<S: Simd>(&self, offsets: Lanes<S>) -> [f64x8<S>; 4];
}

struct Position;

impl Features for Position {
    #[inline(always)]
    fn of<S: Simd>(&self, [x, y, z]: Lanes<S>) -> [f64x8<S>; 4] {
        [x, y, z, f64x8::splat(x.simd, 0.0)]
    }
}

/// The means and the covariances of some features.
type FeatureMoments = ([f64; 4], [[f64; 4]; 4]);

/// The mean point, and the variances in ascending order, each with its axis.
type Axes = (Vector, [(f64, Vector); 3]);

#[inline(always)]
fn offsets<S: Simd>(simd: S, [x, y, z]: &[[f64; 8]; 3], from: Vector) -> Lanes<S> {
    [
        f64x8::from_slice(simd, x) - from[0],
        f64x8::from_slice(simd, y) - from[1],
        f64x8::from_slice(simd, z) - from[2],
    ]
}

impl<'a> Cloud<'a> {
    /// The matrix has two or three columns.
    pub fn new(context: &'a Context, points: &Matrix) -> Result<Self> {
        let len = points.rows();
        let dimensions = points.columns();
        check_row_count(len)?;
        let mut some = points.copy_rows(
            context,
            &try_collect(Random::new(0, 0).spread(64, len).map(|row| row as u32))?,
        )?;
        some.retain(|value| value.is_normal());
        let size = median(context, &some, |value| value.abs())?;
        let unit = if size.is_normal() {
            libm::scalbn(1.0, -libm::ilogb(size).min(1000))
        } else {
            1.0
        };

        let mut blocks = Buffer::<[[f64; 8]; 3]>::zeroed(len.div_ceil(8))?;
        context.fill(&mut blocks, CHUNK / 8, |place, blocks| {
            let mut tile = Tile::new(dimensions, BLOCK)?;
            let mut is_infinite = false;
            for (start, blocks) in place.step_by(BLOCK / 8).zip(blocks.chunks_mut(BLOCK / 8)) {
                let rows = 8 * start..len.min(8 * start + BLOCK);
                vectorized!(context, {
                    points.load(
                        &TileRows::Stretch(rows.clone()),
                        &mut tile.values,
                        tile.height,
                    );
                    for axis in 0..dimensions {
                        let values = tile.column_mut(axis);
                        values[rows.len()..].fill(f64::NAN);
                        is_infinite |= values
                            .iter()
                            .fold(false, |any, value| any | value.is_infinite());
                        for (block, values) in blocks.iter_mut().zip(values.as_chunks::<8>().0) {
                            block[axis] = values.map(|value| value * unit);
                        }
                    }
                });
            }
            if is_infinite {
                Err(infinite_input("points"))
            } else {
                Ok(())
            }
        })?;
        Ok(Self {
            context,
            blocks,
            len,
            dimensions,
            unit,
        })
    }

    pub(super) fn subset(&self, rows: &[u32]) -> Result<Self> {
        let mut blocks = Buffer::<[[f64; 8]; 3]>::zeroed(rows.len().div_ceil(8))?;
        blocks
            .last_mut()
            .into_iter()
            .for_each(|last| *last = [[f64::NAN; 8]; 3]);
        for (at, &row) in rows.iter().enumerate() {
            blocks[at / 8]
                .iter_mut()
                .zip(self.point(row as usize))
                .for_each(|(axis, value)| axis[at % 8] = value);
        }
        Ok(Self {
            blocks,
            len: rows.len(),
            ..*self
        })
    }

    #[inline(always)]
    pub(super) fn point(&self, row: usize) -> Vector {
        self.blocks[row / 8].each_ref().map(|axis| axis[row % 8])
    }

    /// Marks the points that are not missing.
    pub(super) fn complete(&self, marks: &mut [bool]) {
        vectorized!(self.context, {
            for (marks, [x, y, z]) in marks.chunks_mut(8).zip(&*self.blocks) {
                marks
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, mark)| *mark = !(x[at] + y[at] + z[at]).is_nan());
            }
        });
    }

    /// Visits the distances of some rows a block at a time, each with its first row. The rows must
    /// start at a multiple of 8.
    #[inline(always)]
    pub(super) fn visit_distances<K: Shape>(
        &self,
        figure: &Figure,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, &[f64]),
    ) {
        let mut distances = [0.0; BLOCK];
        dispatch!(self.context.level(), simd => {
            for start in rows.clone().step_by(BLOCK) {
                let len = BLOCK.min(rows.end - start);
                for (at, block) in self.blocks[start / 8..][..len.div_ceil(8)].iter().enumerate() {
                    store(K::distance(figure, offsets(simd, block, figure.point)), &mut distances, 8 * at);
                }
                visit(start, &distances[..len]);
            }
        });
    }

    /// The distances from a figure, both in the caller's unit.
    pub fn distances<K: Shape>(&self, figure: &Figure, out: &mut [f64]) -> Result<()> {
        let figure = scaled(figure, self.unit);
        self.context.fill(out, CHUNK, |rows, out| {
            self.visit_distances::<K>(
                &figure,
                rows.clone(),
                #[inline(always)]
                |start, distances| {
                    out[start - rows.start..]
                        .iter_mut()
                        .zip(distances)
                        .for_each(|(out, distance)| *out = distance / self.unit);
                },
            );
            Ok(())
        })?;
        Ok(())
    }

    /// Marks the points within the threshold, of those that are `allowed` if that is not empty.
    pub(super) fn mark<K: Shape>(
        &self,
        figure: &Figure,
        threshold: f64,
        allowed: &[bool],
        inliers: &mut [bool],
    ) -> Result<Marked> {
        let pieces = self.context.fill(inliers, CHUNK, |rows, inliers| {
            let mut count = 0;
            let mut has_changed = false;
            self.visit_distances::<K>(
                figure,
                rows.clone(),
                #[inline(always)]
                |start, distances| {
                    let allowed = allowed
                        .get(start..)
                        .filter(|rest| !rest.is_empty())
                        .unwrap_or(&[true; BLOCK]);
                    for ((mark, &distance), &is_allowed) in inliers[start - rows.start..]
                        .iter_mut()
                        .zip(distances)
                        .zip(allowed)
                    {
                        has_changed |=
                            std::mem::replace(mark, is_allowed & (distance <= threshold)) != *mark;
                        count += u32::from(*mark);
                    }
                },
            );
            Ok(Marked {
                count: count as usize,
                has_changed,
            })
        })?;
        let count = pieces.iter().map(|piece| piece.count).sum();
        Ok(Marked {
            count,
            has_changed: pieces.iter().any(|piece| piece.has_changed),
        })
    }

    #[simd]
    pub(super) fn support<S: Simd, K: Shape>(
        &self,
        simd: S,
        figure: &Figure,
        threshold: f64,
    ) -> Support {
        let mut count = f64x8::splat(simd, 0.0);
        let mut squares = f64x8::splat(simd, 0.0);
        for block in &*self.blocks {
            let distance = K::distance(figure, offsets(simd, block, figure.point));
            let is_inlier = distance.simd_le(threshold);
            count = is_inlier.select(count + 1.0, count);
            squares = is_inlier.select(squares + distance * distance, squares);
        }
        Support {
            weight: count.reduce_sum(),
            squares: squares.reduce_sum(),
        }
    }

    /// Of the features of the inliers, taken less a point near them. `None` if there is no inlier.
    pub(super) fn moments(
        &self,
        from: Vector,
        inliers: &[bool],
        features: &impl Features,
    ) -> Result<Option<FeatureMoments>> {
        let pieces = self.context.map(self.blocks.chunks(CHUNK / 8).zip(inliers.chunks(CHUNK)), |(blocks, inliers)| {
            Ok(dispatch!(self.context.level(), simd => sum_products(simd, blocks, inliers, from, features)))
        })?;
        let total = |row: usize, column: usize| -> f64 {
            pieces
                .iter()
                .map(|piece| piece[row.max(column)][row.min(column)])
                .sum()
        };
        let means = [0, 1, 2, 3].map(|at| total(4, at) / total(4, 4));
        let covariances = [0, 1, 2, 3].map(|row| {
            [0, 1, 2, 3].map(|column| total(row, column) / total(4, 4) - means[row] * means[column])
        });
        Ok(covariances
            .as_flattened()
            .iter()
            .all(|value| value.is_finite())
            .then_some((means, covariances)))
    }

    pub(super) fn principal_axes(&self, near: Vector, inliers: &[bool]) -> Result<Option<Axes>> {
        let head = |row: [f64; 4]| [row[0], row[1], row[2]];
        Ok(self
            .moments(near, inliers, &Position)?
            .map(|(means, covariances)| {
                (
                    moved(near, 1.0, head(means)),
                    eigen([0, 1, 2].map(|at| head(covariances[at]))),
                )
            }))
    }
}

pub(super) fn scaled(figure: &Figure, factor: f64) -> Figure {
    Figure {
        point: figure.point.map(|part| part * factor),
        radius: figure.radius * factor,
        ..*figure
    }
}

/// The lower part of the products of the four features and a constant 1.
#[simd]
fn sum_products<S: Simd, F: Features>(
    simd: S,
    blocks: &[[[f64; 8]; 3]],
    inliers: &[bool],
    from: Vector,
    features: &F,
) -> [[f64; 5]; 5] {
    let zero = f64x8::splat(simd, 0.0);
    let mut sums = [[zero; 5]; 5];
    let mut weights = [0.0; BLOCK];
    for (blocks, inliers) in blocks.chunks(BLOCK / 8).zip(inliers.chunks(BLOCK)) {
        weights
            .iter_mut()
            .zip(inliers)
            .for_each(|(weight, &is_inlier)| *weight = f64::from(is_inlier));
        for (at, block) in blocks.iter().enumerate() {
            let weight = load(simd, &weights[..inliers.len()], 8 * at);
            let mut values = [weight; 5];
            for (value, feature) in values
                .iter_mut()
                .zip(features.of(offsets(simd, block, from)))
            {
                *value = weight.simd_gt(0.0).select(feature, zero);
            }
            for row in 0..5 {
                for column in 0..=row {
                    sums[row][column] = values[row].mul_add(values[column], sums[row][column]);
                }
            }
        }
    }
    let mut totals = [[0.0; 5]; 5];
    for (total, sum) in totals
        .as_flattened_mut()
        .iter_mut()
        .zip(sums.as_flattened())
    {
        *total = sum.reduce_sum();
    }
    totals
}
