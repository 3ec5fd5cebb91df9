//! Counts the inliers of many linear models in one pass over the data.
//!
//! Reading X from memory costs more than a prediction does. So each tile of rows is loaded once, and
//! all models are scored on it while it is in the cache.

use std::ops::Range;

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::loss::Loss;
use crate::Result;
use crate::linear::{LinearModel, Matrix, Responses, Tile, TileRows, predict_strip};
use crate::parallel::Context;
use crate::ransac::Support;

/// One task scores this many models. Fewer would not repay loading the tiles.
const MODELS_PER_TASK: usize = 64;

pub(super) struct Tally<'a> {
    pub matrix: &'a Matrix<'a>,
    pub responses: &'a Responses<'a>,
    /// Absolute or squared.
    pub loss: Loss,
    pub threshold: f64,
}

impl Tally<'_> {
    pub fn supports(&self, context: &Context, models: &[&LinearModel]) -> Result<Vec<Support>> {
        let groups = context.map(models.chunks(MODELS_PER_TASK), |models| {
            let pieces = context.map_ranges(
                self.matrix.rows(),
                self.matrix.piece(),
                |rows| dispatch!(context.level(), simd => self.of_rows(simd, rows, models)),
            )?;
            let total = |model: usize| Support {
                weight: pieces.iter().map(|piece| piece[model].weight).sum(),
                squares: pieces.iter().map(|piece| piece[model].squares).sum(),
            };
            Ok((0..models.len()).map(total).collect::<Vec<_>>())
        })?;
        Ok(groups.concat())
    }

    #[simd]
    fn of_rows<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        models: &[&LinearModel],
    ) -> Result<Vec<Support>> {
        let targets = self.responses.targets();
        let mut tile = Tile::new(self.matrix.columns() + targets + 1, rows.len())?;
        let mut supports = vec![Support::default(); models.len()];
        for start in rows.clone().step_by(tile.height) {
            let stretch = TileRows::Stretch(start..rows.end.min(start + tile.height));
            self.load(&stretch, &mut tile);
            let len = stretch.len();
            for (model, support) in models.iter().zip(&mut supports) {
                let terms = &model.terms;
                let Support { weight, squares } = match (targets, self.loss) {
                    // The usual case gets a loop of its own, compiled with both as constants.
                    (1, Loss::Absolute) => {
                        tally_tile(simd, &tile, len, terms, 1, Loss::Absolute, self.threshold)
                    }
                    _ => tally_tile(simd, &tile, len, terms, targets, self.loss, self.threshold),
                };
                support.weight += weight;
                support.squares += squares;
            }
        }
        Ok(supports)
    }

    /// Fills a tile with the columns of X, then the targets, and then the weights.
    #[inline(always)]
    fn load(&self, rows: &TileRows, tile: &mut Tile) {
        let columns = self.matrix.columns();
        let targets = self.responses.targets();
        self.matrix.load(rows, &mut tile.values, tile.height);
        for target in 0..targets {
            rows.gather(
                self.responses.target(target),
                1,
                tile.column_mut(columns + target),
            );
        }
        let weights = &mut tile.column_mut(columns + targets)[..rows.len()];
        match &self.responses.weights {
            Some(given) => rows.gather(given, 1, weights),
            None => weights.fill(1.0),
        }
        // The kernel reads past the last row. A weight of 0 alone would not cancel what it finds there,
        // since that could be infinite.
        for column in 0..=columns + targets {
            tile.column_mut(column)[rows.len()..].fill(0.0);
        }
    }
}

#[inline(always)]
fn tally_tile<S: Simd>(
    simd: S,
    tile: &Tile,
    rows: usize,
    terms: &[f64],
    targets: usize,
    loss: Loss,
    threshold: f64,
) -> Support {
    let lanes = S::f64s::LEN;
    let width = terms.len() / targets;
    let zero = S::f64s::splat(simd, 0.0);
    let values = &*tile.values;
    let mut weight = [zero; 2];
    let mut squares = [zero; 2];
    for start in (0..rows).step_by(8 * lanes) {
        let strip_of =
            |column: usize| values[column * tile.height + start..][..8 * lanes].chunks_exact(lanes);
        let mut absolute = [zero; 8];
        let mut squared = [zero; 8];
        for target in 0..targets {
            let fitted = predict_strip(
                simd,
                &values[start..],
                tile.height,
                &terms[target * width..][..width],
            );
            for (at, y) in strip_of(width - 1 + target).enumerate() {
                let residual = (S::f64s::from_slice(simd, y) - fitted[at]).abs();
                absolute[at] = if target == 0 {
                    residual
                } else {
                    absolute[at] + residual
                };
                squared[at] = if target == 0 {
                    residual * residual
                } else {
                    squared[at] + residual * residual
                };
            }
        }
        for (at, row_weight) in strip_of(width - 1 + targets).enumerate() {
            let row_weight = S::f64s::from_slice(simd, row_weight);
            let is_inlier = if loss == Loss::Squared {
                squared[at]
            } else {
                absolute[at]
            }
            .simd_le(threshold);
            // Clearing bits takes fewer steps and registers than choosing between two sums.
            let kept = is_inlier.to_vector();
            let row_weight: S::f64s = (row_weight.bitcast::<S::i64s>() & kept).bitcast();
            let squared: S::f64s = (squared[at].bitcast::<S::i64s>() & kept).bitcast();
            weight[at % 2] += row_weight;
            squares[at % 2] = squared.mul_add(row_weight, squares[at % 2]);
        }
    }
    Support {
        weight: (weight[0] + weight[1]).reduce_sum(),
        squares: (squares[0] + squares[1]).reduce_sum(),
    }
}
