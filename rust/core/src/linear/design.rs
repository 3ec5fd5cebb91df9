//! A matrix made ready for fitting: robustly standardised, and without dependent columns.

use super::matrix::Matrix;
use super::tile::{Rows, Tile, TileRows};
use super::triangle::{Accumulator, Dropped, Triangle};
use crate::Result;
use crate::error::{check_row_count, no_varying_column};
use crate::numeric::{Buffer, Random, Spread, try_collect};
use crate::parallel::{Context, vectorized};

/// The number of rows from which a column's centre and spread are taken. They only condition the
/// arithmetic, so they need not be precise. An odd number makes the centre one of the values.
pub(super) const SPREAD_SAMPLE: usize = 127;

/// A column is dependent if less than this share of its length lies outside the span of the earlier
/// columns. That is far above rounding error, and far below the 1e-6 of cubed calendar years.
const DEPENDENCE_TOLERANCE: f64 = 1e-10;

/// Ordinary values are scaled to at most this, so that sums of their squares stay finite.
const MAX_SCALED_VALUE: f64 = 1e100;

/// A subsample that stands for all rows needs about this many per unknown. Least squares on it then
/// errs by a fifth of the noise, which is close enough for a start.
pub(crate) const SAMPLE_ROWS_PER_UNKNOWN: usize = 24;

/// A robust fit holds up to this many dense copies of that subsample at once.
const SAMPLE_COPIES: usize = 3;

/// From this many columns on, those copies take over 100 MB, so the memory is checked first.
const WIDE_COLUMNS: usize = 500;

/// The quick test for dependent columns reads two rows per unknown, and this many more.
const SPARE_ROWS: usize = 16;

/// A column that takes part in the fit.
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

impl Feature {
    /// Standardises a column from a sample of its `values`. Only an intercept allows centring.
    fn new(
        context: &Context,
        column: usize,
        values: &[f64],
        intercept: bool,
        epsilon: f64,
    ) -> Result<Self> {
        let spread = Spread::of(context, values)?;
        let origin = if intercept { spread.centre } else { 0.0 };
        let size = (spread.centre - origin).abs().max(spread.deviation);
        let size = if size > 0.0 {
            size
        } else {
            spread.centre.abs()
        };
        // Most values of a narrow Gaussian basis function lie hundreds of decades below its peak.
        // Scaling those to 1 would make the peak overflow.
        let peak = values
            .iter()
            .fold(0.0, |peak, value| value.abs().clamp(peak, 1.0));
        let size = size.max(peak * MAX_SCALED_VALUE.recip());
        let exponent = if size > 0.0 && size.is_finite() {
            libm::ilogb(size)
        } else {
            0
        };
        let scale = libm::scalbn(1.0, -exponent.max(f64::MIN_EXP));
        Ok(Self {
            column,
            spread,
            origin,
            scale,
            epsilon,
        })
    }
}

/// The design matrix of a regression. It is standardised as it is read, so it is never copied.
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
        let values = matrix.copy_rows(context, &sample)?;
        let mut features = Vec::new();
        for (column, values) in values.chunks_exact(sample.len()).enumerate() {
            features.push(Feature::new(
                context,
                column,
                values,
                intercept,
                epsilons[column],
            )?);
        }

        let mut design = Self {
            matrix,
            features,
            intercept,
        };
        // A few rows usually prove that the columns are independent, which saves a pass over all.
        let few = spread_over(2 * design.unknowns() + SPARE_ROWS)?;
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
        let first = usize::from(self.intercept);
        let len = rows.len();
        let height = tile.height;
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

    /// Feeds the chosen rows to an accumulator, one tile at a time. `finish` adds the right-hand sides
    /// to each tile and applies the weights. It may use the tile's last column as scratch space.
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

    /// Drops the unknowns whose columns differ from a combination of earlier ones by no more than the
    /// rounding error of the caller's values.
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
            .fold(DEPENDENCE_TOLERANCE, f64::max);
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
}

/// Asks for as much memory as a robust fit needs, and leaves it untouched. On a wide matrix, the fit
/// itself would run out only after many minutes.
fn check_room(rows: usize, columns: usize) -> Result<()> {
    if columns >= WIDE_COLUMNS {
        let copied_rows = SAMPLE_COPIES * rows.min(SAMPLE_ROWS_PER_UNKNOWN * columns);
        Buffer::<f64>::zeroed((copied_rows + 2 * columns).saturating_mul(columns))?;
    }
    Ok(())
}
