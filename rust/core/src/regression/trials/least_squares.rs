//! The built-in learner: linear least squares.

use std::sync::OnceLock;

use super::learner::{Drawn, Learner};
use super::loss::Loss;
use super::tally::Tally;
use crate::Result;
use crate::linear::{Design, LinearModel, Responses, Rows, STRIP, Span, predict};
use crate::numeric::{Random, try_collect};
use crate::parallel::Context;
use crate::ransac::{Sampler, Support};
use crate::regression::dataset::Dataset;
use crate::robust::Regressor;

/// A singular sample is completed from up to this many further random rows. A level of a dummy that
/// is rarer than one in so many is then looked up in the whole data.
const FURTHER_DRAWS: usize = 16 * STRIP;

/// On many rows, a trial is first scored on subsamples of these sizes, where most trials already lose.
/// A subsample is only used if the data has at least `MIN_THINNING` times as many rows.
const PRETEST_ROWS: [usize; 3] = [2048, 16_384, 131_072];
const MIN_THINNING: usize = 4;

/// A trial is dropped if its count on a subsample falls this many standard deviations short of the
/// best. By Chernoff's bound, a better trial does so less than once in 1e9 times.
const PRETEST_DEVIATIONS: f64 = 6.7;

pub(crate) struct LeastSquares<'a> {
    pub design: Design<'a>,
    pub responses: Responses<'a>,
    /// Rows that together determine every unknown. Like the subsamples, they are found on first use.
    spanning_rows: OnceLock<Vec<u32>>,
    pretests: [OnceLock<Box<LeastSquares<'static>>>; PRETEST_ROWS.len()],
}

impl<'a> LeastSquares<'a> {
    pub fn of(context: &Context, dataset: &'a Dataset) -> Result<Self> {
        Ok(Self::new(
            dataset.design(context)?,
            dataset.responses(context)?,
        ))
    }

    fn new(design: Design<'a>, responses: Responses<'a>) -> Self {
        Self {
            design,
            responses,
            spanning_rows: OnceLock::new(),
            pretests: Default::default(),
        }
    }

    fn copy_of(
        &self,
        context: &Context,
        rows: &[u32],
        weights: Option<Vec<f64>>,
    ) -> Result<LeastSquares<'static>> {
        Ok(LeastSquares::new(
            self.design.subset(context, rows)?,
            self.responses.subset(rows, weights)?,
        ))
    }

    fn terms<'m>(&self, model: &'m LinearModel, target: usize) -> &'m [f64] {
        let width = self.design.matrix.columns() + 1;
        &model.terms[target * width..][..width]
    }

    fn tally(&self, loss: Loss, threshold: f64) -> Tally<'_> {
        Tally {
            matrix: &self.design.matrix,
            responses: &self.responses,
            loss,
            threshold,
        }
    }

    fn pretest(&self, context: &Context, stage: usize) -> Result<&LeastSquares<'static>> {
        get_or_try_init(&self.pretests[stage], || {
            let mut random = Random::new(0, stage as u64);
            let rows = random.spread(PRETEST_ROWS[stage], self.design.rows());
            let rows = try_collect(rows.map(|row| row as u32))?;
            Ok(Box::new(self.copy_of(context, &rows, None)?))
        })
        .map(AsRef::as_ref)
    }

    /// Replaces the rows of a singular sample that add nothing by rows that do.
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
                let drawn: [u32; STRIP] = std::array::from_fn(|_| sampler.row(random));
                span.offer(context, Rows::Listed(&drawn))?;
            }
        }
        if !span.is_complete() {
            let spanning = get_or_try_init(&self.spanning_rows, || {
                let mut whole = Span::new(&self.design)?;
                whole.offer(context, Rows::All)?;
                Ok(whole.rows)
            })?;
            span.offer(context, Rows::Listed(spanning))?;
        }
        // The sample keeps its size.
        let mut rows = span.rows;
        let unused = sample.iter().copied().filter(|row| !rows.contains(row));
        let unused: Vec<u32> = unused.take(sample.len() - rows.len()).collect();
        rows.extend(unused);
        Ok(rows)
    }
}

/// Threads may race to compute the value. They all get the same one, so it does not matter who wins.
fn get_or_try_init<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = compute()?;
    Ok(cell.get_or_init(|| value))
}

impl Regressor for LeastSquares<'_> {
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
        for (target, out) in out.chunks_exact_mut(self.design.rows()).enumerate() {
            predict(context, &self.design.matrix, self.terms(model, target), out)?;
        }
        Ok(())
    }

    fn design(&self) -> Option<&Design<'_>> {
        Some(&self.design)
    }

    fn rounding(&self, model: &LinearModel, target: usize) -> f64 {
        self.design.rounding(self.terms(model, target)) + self.responses.rounding(target)
    }
}

impl Learner for LeastSquares<'_> {
    fn draw(
        &self,
        context: &Context,
        sampler: &Sampler,
        random: &mut Random,
    ) -> Result<Drawn<LinearModel>> {
        let sample = sampler.draw(random)?;
        match self.fit(context, Rows::Listed(&sample), None)? {
            Some(model) if !model.is_determined && sampler.size() >= self.unknowns() => Ok(Drawn {
                sample: self.complete(context, &sample, sampler, random)?,
                fit: None,
            }),
            fit => Ok(Drawn { sample, fit }),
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
        let mut contenders = try_collect(0..models.len())?;
        let supports_on = |rows: &LeastSquares, contenders: &[usize]| {
            let chosen = try_collect(contenders.iter().map(|&at| models[at]))?;
            rows.tally(loss, threshold).supports(context, &chosen)
        };
        // The bound on a subsample's count holds for equal weights only.
        let may_pretest = to_beat > 0.0 && self.responses.weights.is_none();
        for (stage, size) in PRETEST_ROWS.into_iter().enumerate() {
            if !may_pretest || MIN_THINNING * size > rows {
                break;
            }
            let expected = to_beat * size as f64 / rows as f64;
            let needed = expected - PRETEST_DEVIATIONS * expected.sqrt();
            let mut supports = supports_on(self.pretest(context, stage)?, &contenders)?.into_iter();
            contenders.retain(|_| {
                supports
                    .next()
                    .is_some_and(|support| support.weight >= needed)
            });
        }
        let mut supports = vec![Support::default(); models.len()];
        for (&at, support) in contenders.iter().zip(supports_on(self, &contenders)?) {
            supports[at] = support;
        }
        Ok(Some(supports))
    }
}
