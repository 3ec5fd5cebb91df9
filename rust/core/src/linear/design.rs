//! A matrix made ready for fitting: robustly standardised, and without dependent columns.

use super::matrix::Matrix;
use super::tile::{Rows, Tile, TileRows};
use super::triangle::{Accumulator, Dropped, Triangle};
use crate::Result;
use crate::error::{check_row_count, no_varying_column};
use crate::numeric::{Buffer, Random, Spread, try_collect};
use crate::parallel::{Context, vectorized};

/// Rows from which a column's centre and spread are taken. Neither needs to be precise.
pub(super) const SPREAD_SAMPLE: usize = 127;

/// A column is dependent if less than this share of it is new. Cubes of calendar years have 1e-6.
const DEPENDENCE: f64 = 1e-10;

/// Ordinary values are scaled to at most this, so that their squares stay finite.
const WIDEST_RANGE: f64 = 1e100;

/// Rows that a subsample gets for a column that is nearly always the same, such as a rare dummy.
const RARE_ROWS: usize = 32;

/// Enough rows for a subsample to stand for all. A fit holds up to so many dense copies of one.
pub(crate) const SAMPLE_ROWS_PER_UNKNOWN: usize = 24;
const SAMPLE_COPIES: usize = 3;

/// With fewer columns, those copies are small.
const WIDE: usize = 500;

#[derive(Clone, Copy)]
pub(crate) struct Feature {
    /// The column of the matrix.
    pub column: usize,
    pub spread: Spread,
    /// The standardised value is `(x - origin) * scale`. The scale is a power of two.
    pub origin: f64,
    pub scale: f64,
    /// The relative precision in which the caller held the column.
    pub epsilon: f64,
}

pub struct Design<'a> {
    pub(crate) matrix: Matrix<'a>,
    pub(crate) features: Vec<Feature>,
    pub(crate) intercept: bool,
}

impl<'a> Design<'a> {
    /// Leaves out each column that depends on earlier ones or on the intercept. `epsilons` are
    /// the relative precisions in which the caller held the columns.
    pub fn new(
        context: &Context,
        matrix: Matrix<'a>,
        intercept: bool,
        epsilons: &[f64],
    ) -> Result<Self> {
        let rows = matrix.rows();
        check_row_count(rows)?;
        check_room(rows, matrix.columns())?;
        let spread_over =
            |count| try_collect(Random::new(0, 0).spread(count, rows).map(|row| row as u32));
        let sample = spread_over(SPREAD_SAMPLE)?;
        let mut features = Vec::new();
        for (column, values) in matrix
            .copy_rows(context, &sample)?
            .chunks_exact(sample.len())
            .enumerate()
        {
            let spread = Spread::of(context, values)?;
            let origin = if intercept { spread.centre } else { 0.0 };
            let size = (spread.centre - origin).abs().max(spread.deviation);
            let size = if size > 0.0 {
                size
            } else {
                spread.centre.abs()
            };
            // A bell-shaped column has most of its values hundreds of decades below its peak.
            let peak = values
                .iter()
                .fold(0.0, |peak, value| value.abs().clamp(peak, 1.0));
            let size = size.max(peak * WIDEST_RANGE.recip());
            let exponent = if size > 0.0 && size.is_finite() {
                libm::ilogb(size)
            } else {
                0
            };
            let scale = libm::scalbn(1.0, -exponent.max(f64::MIN_EXP));
            features.push(Feature {
                column,
                spread,
                origin,
                scale,
                epsilon: epsilons[column],
            });
        }

        let mut design = Self {
            matrix,
            features,
            intercept,
        };
        // A few rows nearly always show that all columns count.
        let few = spread_over(2 * design.unknowns() + 16)?;
        let mut dependent = design.dependent_unknowns(context, Rows::Listed(&few))?;
        if dependent.contains(&true) {
            dependent = design.dependent_unknowns(context, Rows::All)?;
        }
        design
            .features
            .retain(|feature| !dependent[usize::from(intercept) + feature.column]);
        if design.features.is_empty() {
            return Err(no_varying_column(intercept));
        }
        Ok(design)
    }

    /// The same columns, on a copy of some rows.
    pub(crate) fn subset(&self, context: &Context, rows: &[u32]) -> Result<Design<'static>> {
        let matrix = self.matrix.subset(context, rows)?;
        Ok(Design {
            matrix,
            features: self.features.clone(),
            intercept: self.intercept,
        })
    }

    /// For each feature: its column, its origin, and the factor that standardises it.
    pub fn standardisation(&self) -> Vec<(usize, f64, f64)> {
        self.features
            .iter()
            .map(|feature| (feature.column, feature.origin, feature.scale))
            .collect()
    }

    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    /// The intercept, if there is one, and the features.
    pub fn unknowns(&self) -> usize {
        usize::from(self.intercept) + self.features.len()
    }

    /// A tile with room for [`Self::load`] and for `extra` more columns.
    pub(super) fn tile(&self, extra: usize, rows: usize) -> Result<Tile> {
        Tile::new(1 + self.matrix.columns() + extra, rows)
    }

    /// Fills the tile's first columns, one per unknown, with standardised values.
    #[inline(always)]
    pub(super) fn load(&self, rows: &TileRows, tile: &mut Tile) {
        let (first, len, height) = (usize::from(self.intercept), rows.len(), tile.height);
        tile.column_mut(0)[..len].fill(1.0);
        self.matrix
            .load(rows, &mut tile.values[first * height..], height);
        for (place, feature) in self.features.iter().enumerate() {
            if place != feature.column {
                let start = (first + feature.column) * height;
                tile.values
                    .copy_within(start..start + len, (first + place) * height);
            }
            for value in &mut tile.column_mut(first + place)[..len] {
                *value = (*value - feature.origin) * feature.scale;
            }
        }
    }

    /// Reads the chosen rows, after `finish` has added right-hand sides and weights to each
    /// tile. Its last column is spare.
    pub(super) fn accumulate<A: Accumulator>(
        &self,
        context: &Context,
        rows: Rows,
        right_sides: usize,
        finish: impl Fn(&TileRows, &mut Tile) + Sync,
    ) -> Result<A> {
        // Merging two triangles costs as much as taking in `unknowns` rows.
        let piece = self.matrix.piece().max(16 * self.unknowns());
        let parts = context.map_ranges(rows.extent(self.rows()), piece, |places| {
            let mut part = A::new(self.unknowns(), right_sides)?;
            let mut tile = self.tile(right_sides + 1, places.len())?;
            let mut status = Ok(());
            rows.for_each_tile(places, tile.height, |rows| {
                if status.is_ok() {
                    vectorized!(context, self.load(&rows, &mut tile));
                    finish(&rows, &mut tile);
                    status = part.absorb(context, &mut tile, rows.len());
                }
            });
            status.map(|()| part)
        })?;
        let mut parts = parts.into_iter();
        let mut whole = parts
            .next()
            .map_or_else(|| A::new(self.unknowns(), right_sides), Ok)?;
        parts.try_for_each(|part| whole.merge(context, &part))?;
        Ok(whole)
    }

    /// See [`Triangle::drop_dependent`].
    pub(super) fn drop_dependent(
        &self,
        context: &Context,
        triangle: &mut Triangle,
    ) -> Result<Dropped> {
        let ones = if self.intercept {
            triangle.at(0, 0).abs()
        } else {
            0.0
        };
        let coarsest = self
            .features
            .iter()
            .map(|feature| 4.0 * feature.epsilon)
            .fold(DEPENDENCE, f64::max);
        triangle.drop_dependent(context, |unknown, length| {
            // A column that was computed from earlier ones was rounded at its own magnitude.
            let place = unknown
                .checked_sub(usize::from(self.intercept))
                .filter(|&place| place > 0);
            let of_origin =
                |feature: Feature| feature.epsilon * (feature.origin * feature.scale).abs();
            length * coarsest + place.map_or(0.0, |place| of_origin(self.features[place])) * ones
        })
    }

    fn dependent_unknowns(&self, context: &Context, rows: Rows) -> Result<Dropped> {
        let shrink = |rows: &TileRows, tile: &mut Tile| {
            vectorized!(context, self.shrink_rows(rows.len(), tile))
        };
        self.drop_dependent(context, &mut self.accumulate(context, rows, 0, shrink)?)
    }

    /// Scales each loaded row to at most 1, so that a fill value cannot drown the other rows.
    #[inline(always)]
    pub(super) fn shrink_rows(&self, rows: usize, tile: &mut Tile) {
        let (columns, largest) = tile.values.split_at_mut(self.unknowns() * tile.height);
        let largest = &mut largest[..rows];
        largest.fill(1.0);
        for column in columns.chunks_exact_mut(tile.height) {
            for (largest, value) in largest.iter_mut().zip(column) {
                *value = value.clamp(f64::MIN, f64::MAX);
                *largest = largest.max(value.abs());
            }
        }
        for column in columns.chunks_exact_mut(tile.height) {
            column
                .iter_mut()
                .zip(&*largest)
                .for_each(|(value, largest)| *value /= largest);
        }
    }

    /// Marks the rows whose value in a column lies strictly between two limits, for any of `bands`.
    pub(crate) fn rows_within(
        &self,
        context: &Context,
        bands: &[(usize, (f64, f64))],
        marks: &mut [bool],
    ) -> Result<()> {
        context.fill(marks, self.matrix.piece(), |places, marks| {
            let mut tile = self.tile(0, places.len())?;
            for (start, marks) in places
                .step_by(tile.height)
                .zip(marks.chunks_mut(tile.height))
            {
                vectorized!(context, {
                    self.matrix.load(
                        &TileRows::Stretch(start..start + marks.len()),
                        &mut tile.values,
                        tile.height,
                    );
                    for &(column, (low, high)) in bands {
                        for (mark, &value) in marks.iter_mut().zip(tile.column(column)) {
                            *mark |= (low < value) & (value < high);
                        }
                    }
                });
            }
            Ok(())
        })?;
        Ok(())
    }

    /// More rows for a subsample: for each column that is mostly one value, some in which it is not.
    pub(crate) fn rare_rows(&self, context: &Context, subsample: &[u32]) -> Result<Vec<u32>> {
        let mut rare: Vec<_> = self
            .features
            .iter()
            .filter(|feature| feature.spread.is_mostly_constant)
            .collect();
        if rare.is_empty() || subsample.len() == self.rows() {
            return Ok(Vec::new());
        }
        let values = self.matrix.copy_rows(context, subsample)?;
        rare.retain(|feature| {
            let column = &values[feature.column * subsample.len()..][..subsample.len()];
            column
                .iter()
                .filter(|&&value| value != feature.spread.centre)
                .count()
                < RARE_ROWS
        });
        let pieces = context.map_ranges(
            if rare.is_empty() { 0 } else { self.rows() },
            self.matrix.piece(),
            |places| {
                let mut tile = self.tile(0, places.len())?;
                let mut found = vec![Vec::new(); rare.len()];
                Rows::All.for_each_tile(places, tile.height, |rows| {
                    self.matrix.load(&rows, &mut tile.values, tile.height);
                    for (feature, found) in rare.iter().zip(&mut found) {
                        let unusual = |&index: &usize| {
                            tile.column(feature.column)[index] != feature.spread.centre
                        };
                        let room = RARE_ROWS - found.len();
                        found.extend(
                            (0..rows.len())
                                .filter(unusual)
                                .take(room)
                                .map(|index| rows.row(index) as u32),
                        );
                    }
                });
                Ok(found)
            },
        )?;
        let mut rows = Vec::new();
        for feature in 0..rare.len() {
            let found: Vec<u32> = pieces
                .iter()
                .flat_map(|piece| &piece[feature])
                .copied()
                .collect();
            rows.extend(
                Random::new(0, 0)
                    .spread(RARE_ROWS, found.len())
                    .map(|index| found[index]),
            );
        }
        rows.sort_unstable();
        rows.dedup();
        rows.retain(|row| subsample.binary_search(row).is_err());
        Ok(rows)
    }
}

/// Asks for as much memory as a robust fit needs, and leaves it untouched. On a wide matrix, the fit
/// itself would run out only after many minutes.
fn check_room(rows: usize, columns: usize) -> Result<()> {
    if columns >= WIDE {
        let copied_rows = SAMPLE_COPIES * rows.min(SAMPLE_ROWS_PER_UNKNOWN * columns);
        Buffer::<f64>::zeroed((copied_rows + 2 * columns).saturating_mul(columns))?;
    }
    Ok(())
}
