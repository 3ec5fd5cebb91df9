//! The built-in learner: linear least squares.

use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::learner::{Learner, Loss};
use crate::Result;
use crate::linear::{
    Design, LinearModel, Responses, Rows, STRIP, Span, Tile, TileRows, predict, predict_strip,
};
use crate::numeric::{Random, try_collect};
use crate::parallel::Context;
use crate::ransac::{Sampler, Support};
use crate::robust::Regressor;

/// Models scored on a tile while it is in cache. Fewer would not repay loading it.
const MODELS_PER_TASK: usize = 64;

/// Draws of further rows for a singular sample. A level rarer than one in these is looked up.
const FURTHER_DRAWS: usize = 16 * STRIP;

/// On many rows, a trial is scored on subsamples of these sizes first. It is dropped if it falls this
/// many standard deviations short of the best, which by Chernoff's bound a better one does less than
/// once in 1e9 times.
const SUBSAMPLES: [usize; 3] = [2048, 16_384, 131_072];
const DEVIATIONS: f64 = 6.7;

pub struct Linear<'a> {
    pub(crate) design: Design<'a>,
    pub(crate) responses: Responses<'a>,
    /// Rows of the whole data that determine every unknown, found when first needed.
    spanning_rows: OnceLock<Vec<u32>>,
    subsamples: [OnceLock<Box<Linear<'static>>>; 3],
}

impl<'a> Linear<'a> {
    pub fn new(design: Design<'a>, responses: Responses<'a>) -> Self {
        Self {
            design,
            responses,
            spanning_rows: OnceLock::new(),
            subsamples: Default::default(),
        }
    }

    fn copy_of(
        &self,
        context: &Context,
        rows: &[u32],
        weights: Option<Vec<f64>>,
    ) -> Result<Linear<'static>> {
        Ok(Linear::new(
            self.design.subset(context, rows)?,
            self.responses.subset(rows, weights)?,
        ))
    }

    fn terms<'m>(&self, model: &'m LinearModel, target: usize) -> &'m [f64] {
        let width = self.design.matrix.columns() + 1;
        &model.terms[target * width..][..width]
    }

    fn tally_all(
        &self,
        context: &Context,
        models: &[&LinearModel],
        loss: Loss,
        threshold: f64,
    ) -> Result<Vec<Support>> {
        let groups = context.map(models.chunks(MODELS_PER_TASK), |models| {
            let pieces = context.map_ranges(self.design.rows(), self.design.matrix.piece(), |rows| {
                dispatch!(context.level(), simd => tally(simd, self, rows, models, loss, threshold))
            })?;
            let total = |model: usize| Support {
                weight: pieces.iter().map(|piece| piece[model].weight).sum(),
                squares: pieces.iter().map(|piece| piece[model].squares).sum(),
            };
            Ok((0..models.len()).map(total).collect::<Vec<_>>())
        })?;
        Ok(groups.concat())
    }

    /// Swaps the rows of a singular sample that add nothing for rows that do.
    fn complete(
        &self,
        context: &Context,
        sample: &[u32],
        sampler: &Sampler,
        random: &mut Random,
    ) -> Result<Vec<u32>> {
        let mut span = Span::new(&self.design)?;
        span.offer(context, Rows::Listed(sample))?;
        for _ in 0..FURTHER_DRAWS / STRIP {
            if !span.is_complete() {
                span.offer(
                    context,
                    Rows::Listed(&[(); STRIP].map(|()| sampler.row(random))),
                )?;
            }
        }
        if !span.is_complete() {
            if self.spanning_rows.get().is_none() {
                let mut whole = Span::new(&self.design)?;
                whole.offer(context, Rows::All)?;
                // Another thread may have got there first, with the same rows.
                let _ = self.spanning_rows.set(whole.rows);
            }
            span.offer(
                context,
                Rows::Listed(self.spanning_rows.get().map_or(&[], Vec::as_slice)),
            )?;
        }
        let mut rows = span.rows;
        let others: Vec<u32> = sample
            .iter()
            .copied()
            .filter(|row| !rows.contains(row))
            .take(sample.len() - rows.len())
            .collect();
        rows.extend(others);
        Ok(rows)
    }
}

impl Regressor for Linear<'_> {
    type Fit = LinearModel;

    fn responses(&self) -> &Responses<'_> {
        &self.responses
    }

    fn unknowns(&self) -> usize {
        self.design.unknowns()
    }

    fn subset(&self, context: &Context, rows: &[u32], weights: Option<Vec<f64>>) -> Result<Self> {
        self.copy_of(context, rows, weights)
    }

    fn fit(
        &self,
        context: &Context,
        rows: Rows,
        previous: Option<&LinearModel>,
    ) -> Result<Option<LinearModel>> {
        self.design.fit(
            context,
            &self.responses,
            rows,
            previous.map(|model| &*model.terms),
        )
    }

    fn predict(&self, context: &Context, model: &LinearModel, out: &mut [f64]) -> Result<()> {
        let mut targets = out.chunks_exact_mut(self.design.rows()).enumerate();
        targets.try_for_each(|(target, out)| {
            predict(context, &self.design.matrix, self.terms(model, target), out)
        })
    }

    fn design(&self) -> Option<&Design<'_>> {
        Some(&self.design)
    }

    fn rounding(&self, model: &LinearModel, target: usize) -> f64 {
        self.design.rounding(self.terms(model, target)) + self.responses.rounding(target)
    }
}

impl Learner for Linear<'_> {
    fn draw(
        &self,
        context: &Context,
        sampler: &Sampler,
        random: &mut Random,
    ) -> Result<(Vec<u32>, Option<LinearModel>)> {
        let sample = sampler.draw(random)?;
        match self.fit(context, Rows::Listed(&sample), None)? {
            Some(model) if !model.is_determined && sampler.size() >= self.unknowns() => {
                Ok((self.complete(context, &sample, sampler, random)?, None))
            }
            model => Ok((sample, model)),
        }
    }

    fn supports(
        &self,
        context: &Context,
        models: &[&LinearModel],
        loss: Loss,
        threshold: f64,
        to_beat: f64,
    ) -> Result<Option<Vec<Support>>> {
        if loss == Loss::Custom {
            return Ok(None);
        }
        let rows = self.design.rows();
        let mut alive = try_collect(0..models.len())?;
        let chosen = |alive: &[usize]| try_collect(alive.iter().map(|&at| models[at]));
        let may_screen = to_beat > 0.0 && self.responses.weights.is_none();
        for (stage, size) in SUBSAMPLES
            .into_iter()
            .enumerate()
            .filter(|stage| may_screen && 4 * stage.1 <= rows)
        {
            if self.subsamples[stage].get().is_none() {
                let drawn = try_collect(
                    Random::new(0, stage as u64)
                        .spread(size, rows)
                        .map(|row| row as u32),
                )?;
                let _ = self.subsamples[stage].set(Box::new(self.copy_of(context, &drawn, None)?));
            }
            let Some(subsample) = self.subsamples[stage].get() else {
                continue;
            };
            let expected = to_beat * size as f64 / rows as f64;
            let mut supports = subsample
                .tally_all(context, &chosen(&alive)?, loss, threshold)?
                .into_iter();
            alive.retain(|_| {
                supports
                    .next()
                    .is_some_and(|found| found.weight >= expected - DEVIATIONS * expected.sqrt())
            });
        }
        let mut supports = vec![Support::default(); models.len()];
        for (&at, support) in
            alive
                .iter()
                .zip(self.tally_all(context, &chosen(&alive)?, loss, threshold)?)
        {
            supports[at] = support;
        }
        Ok(Some(supports))
    }
}

/// Scores all models on one tile after another. A tile holds X, the targets, and the weights.
#[simd]
fn tally<S: Simd>(
    simd: S,
    linear: &Linear,
    rows: Range<usize>,
    models: &[&LinearModel],
    loss: Loss,
    threshold: f64,
) -> Result<Vec<Support>> {
    let matrix = &linear.design.matrix;
    let responses = &linear.responses;
    let columns = matrix.columns();
    let targets = responses.targets();
    let mut tile = Tile::new(columns + targets + 1, rows.len())?;
    let mut supports = vec![Support::default(); models.len()];
    for start in rows.clone().step_by(tile.height) {
        let stretch = TileRows::Stretch(start..rows.end.min(start + tile.height));
        matrix.load(&stretch, &mut tile.values, tile.height);
        for target in 0..targets {
            stretch.gather(
                responses.target(target),
                1,
                tile.column_mut(columns + target),
            );
        }
        // Stale values could be inliers, whose squares would count in spite of a weight of 0.
        (0..columns + targets)
            .for_each(|column| tile.column_mut(column)[stretch.len()..].fill(0.0));
        let (weights, padding) = tile
            .column_mut(columns + targets)
            .split_at_mut(stretch.len());
        padding.fill(0.0);
        match &responses.weights {
            Some(given) => stretch.gather(given, 1, weights),
            None => weights.fill(1.0),
        }
        for (model, support) in models.iter().zip(&mut supports) {
            let Support { weight, squares } = match (targets, loss) {
                // The usual case gets a loop of its own, compiled with both as constants.
                (1, Loss::Absolute) => tally_tile(
                    simd,
                    &tile,
                    stretch.len(),
                    &model.terms,
                    1,
                    Loss::Absolute,
                    threshold,
                ),
                _ => tally_tile(
                    simd,
                    &tile,
                    stretch.len(),
                    &model.terms,
                    targets,
                    loss,
                    threshold,
                ),
            };
            support.weight += weight;
            support.squares += squares;
        }
    }
    Ok(supports)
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
