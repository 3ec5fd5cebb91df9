//! Weighted least squares on any choice of a design's rows.

use std::borrow::Cow;

use fearless_simd::dispatch;
use smallvec::SmallVec;

use super::cross_products::CrossProducts;
use super::design::{Design, Feature, SPREAD_SAMPLE};
use super::responses::Responses;
use super::tile::{Rows, Tile, TileRows};
use super::triangle::Triangle;
use crate::Result;
use crate::numeric::{ROUNDING_GROWTH, Spread, bounded, zeroed_vec};
use crate::parallel::{Context, vectorized};

/// Rows of weight 0 can be skipped, but gathering the others is slower than reading in order. Skipping
/// pays from this many unknowns on, or where less than this share of the rows has a weight. Both
/// affect speed only.
const UNKNOWNS_TO_SKIP_ROWS: usize = 32;
const SHARE_TO_SKIP_ROWS: f64 = 0.25;

#[derive(Clone)]
pub struct LinearModel {
    /// For each target, a coefficient per column of the matrix, and then the intercept.
    pub terms: Vec<f64>,
    /// Whether the rows that were fitted determined every unknown.
    pub(crate) is_determined: bool,
}

impl LinearModel {
    /// A model that was fitted elsewhere.
    pub fn from_terms(terms: Vec<f64>) -> Self {
        Self {
            terms,
            is_determined: true,
        }
    }
}

impl Design<'_> {
    /// Weighted least squares. An unknown that the rows do not determine keeps its value in
    /// the `previous` terms, or is 0. `None` if the fit overflows.
    pub(crate) fn fit(
        &self,
        context: &Context,
        responses: &Responses,
        rows: Rows,
        previous: Option<&[f64]>,
    ) -> Result<Option<LinearModel>> {
        let unknowns = self.unknowns();
        let width = self.matrix.columns() + 1;
        let mut triangle = self.factorise(context, responses, rows)?;
        let is_determined = !self.drop_dependent(context, &mut triangle)?.contains(&true);

        let mut terms = previous.map_or_else(
            || zeroed_vec(responses.targets() * width),
            |terms| Ok(terms.to_vec()),
        )?;
        let mut solution = SmallVec::<[f64; 16]>::from_elem(0.0, unknowns);
        let first = usize::from(self.intercept);
        for (target, terms) in terms.chunks_exact_mut(width).enumerate() {
            for (feature, unknown) in self.features.iter().zip(&mut solution[first..]) {
                *unknown = terms[feature.column] / feature.scale;
            }
            triangle.solve(target, &mut solution);
            let mut intercept = if self.intercept {
                solution[0] + responses.spreads[target].centre
            } else {
                0.0
            };
            for (feature, unknown) in self.features.iter().zip(&solution[first..]) {
                // Adding zero turns -0 into 0.
                terms[feature.column] = unknown * feature.scale + 0.0;
                intercept -= terms[feature.column] * feature.origin;
            }
            terms[width - 1] = intercept;
        }
        Ok(terms
            .iter()
            .all(|term| term.is_finite())
            .then_some(LinearModel {
                terms,
                is_determined,
            }))
    }

    /// A robust fit reweights dozens of times, so those fits try the faster normal equations first. All
    /// others, and those that are too ill-conditioned for that, use the QR factorisation.
    fn factorise(&self, context: &Context, responses: &Responses, rows: Rows) -> Result<Triangle> {
        let factors = if let Rows::Weighted(factors) = rows {
            Some(factors)
        } else {
            None
        };
        let finish = |rows: &TileRows, tile: &mut Tile| {
            vectorized!(context, self.load_responses(responses, factors, rows, tile));
        };
        if let Some(factors) = factors {
            let products = match self
                .matrix
                .as_sparse()
                .filter(|_| self.matrix.is_mostly_zeros())
            {
                Some(sparse) => {
                    CrossProducts::of_sparse(context, self, sparse, responses, factors)?
                }
                None => {
                    let weighted = factors
                        .iter()
                        .take(SPREAD_SAMPLE)
                        .filter(|&&factor| factor > 0.0);
                    let reads_all = self.unknowns() < UNKNOWNS_TO_SKIP_ROWS
                        && weighted.count() as f64 > SHARE_TO_SKIP_ROWS * SPREAD_SAMPLE as f64;
                    let read = if reads_all { Rows::All } else { rows };
                    self.accumulate(context, read, responses.targets(), finish)?
                }
            };
            if let Some(triangle) = products.factorise(context)? {
                return Ok(triangle);
            }
        }
        self.accumulate(context, rows, responses.targets(), finish)
    }

    /// Adds the centred targets to a tile of X, and multiplies each row by the root of its weight.
    #[inline(always)]
    fn load_responses(
        &self,
        responses: &Responses,
        factors: Option<&[f64]>,
        rows: &TileRows,
        tile: &mut Tile,
    ) {
        for (target, spread) in responses.spreads.iter().enumerate() {
            let column = &mut tile.column_mut(self.unknowns() + target)[..rows.len()];
            rows.gather(responses.target(target), 1, column);
            if self.intercept {
                column.iter_mut().for_each(|value| *value -= spread.centre);
            }
        }
        if let Some(weights) = factors.or(responses.weights.as_deref()) {
            let (columns, roots) = tile
                .values
                .split_at_mut((self.unknowns() + responses.targets()) * tile.height);
            let roots = &mut roots[..rows.len()];
            rows.gather(weights, 1, roots);
            if let (Some(_), Some(given)) = (factors, &responses.weights) {
                roots
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, weight)| *weight *= given[rows.row(at)]);
            }
            roots.iter_mut().for_each(|weight| *weight = weight.sqrt());
            for column in columns.chunks_exact_mut(tile.height) {
                for (value, &root) in column.iter_mut().zip(&*roots) {
                    *value = if root > 0.0 { *value * root } else { 0.0 };
                }
            }
        }
    }

    /// The Cholesky factor `R` of `X'WX`. The rows of unknowns that it does not determine are 0.
    pub(crate) fn weighted_triangle(&self, context: &Context, weights: &[f64]) -> Result<Triangle> {
        let nothing = Responses {
            values: Cow::default(),
            weights: None,
            spreads: Vec::new(),
            epsilon: 0.0,
        };
        let mut triangle = self.factorise(context, &nothing, Rows::Weighted(weights))?;
        self.drop_dependent(context, &mut triangle)?;
        Ok(triangle)
    }

    /// The variance of each row's prediction from a fit with this `triangle`, in units of the noise
    /// variance. It is huge where that fit does not determine the prediction.
    pub(crate) fn leverages(&self, context: &Context, triangle: &Triangle) -> Result<Vec<f64>> {
        let mut leverages = zeroed_vec(self.rows())?;
        context.fill(&mut leverages, self.matrix.piece(), |places, leverages| {
            let mut tile = self.tile(0, places.len())?;
            for (start, out) in places
                .step_by(tile.height)
                .zip(leverages.chunks_mut(tile.height))
            {
                vectorized!(
                    context,
                    self.load(&TileRows::Stretch(start..start + out.len()), &mut tile)
                );
                dispatch!(context.level(), simd => triangle.leverages(simd, &tile, out));
                out.iter_mut()
                    .for_each(|leverage| *leverage = bounded(*leverage).abs());
            }
            Ok(())
        })?;
        Ok(leverages)
    }

    /// The rounding error of a typical prediction.
    pub(crate) fn rounding(&self, terms: &[f64]) -> f64 {
        let share = |feature: &Feature| {
            let Spread {
                centre,
                deviation,
                is_mostly_constant,
            } = feature.spread;
            // The few values of a column that differ from its usual one may all be fill values, such as
            // 1e37. Their size is capped, so that they do not pass for a large rounding error.
            let step = if is_mostly_constant {
                deviation.min(ROUNDING_GROWTH * (1.0 + centre.abs()))
            } else {
                0.0
            };
            let of_step = step * (4.0 * feature.epsilon + ROUNDING_GROWTH * f64::EPSILON);
            terms[feature.column].abs() * (feature.spread.rounding(feature.epsilon) + of_step)
        };
        self.features.iter().map(share).sum()
    }
}
