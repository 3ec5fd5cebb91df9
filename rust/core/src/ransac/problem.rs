//! A learner with the caller's rules: losses, validity, and the final refit.

use super::contest::Leader;
use super::learner::{Callbacks, Learner, Loss, Support};
use super::{Consensus, Settings};
use crate::Result;
use crate::linear::Rows;
use crate::numeric::{Buffer, try_collect, zeroed_vec};
use crate::parallel::{CHUNK, Context, vectorized};

/// At a sound threshold the inliers stand after about five refits. At a very tight one they drift
/// on and on, so refits end within this range, sooner the more values each has to read.
const REFITS: (usize, usize) = (10, 50);
const REFIT_VALUES: usize = 1 << 24;

/// A row is far out in one target at this many times its cut, which normal noise never reaches.
const FAR_OUT_CUTS: f64 = 2.0;

/// The core of a refit lies within this share of the threshold. It pays from these many unknowns
/// and rows on.
const CORE_SHARE: f64 = 0.75;
const CORE_FROM: (usize, usize) = (4, 4096);

pub(super) struct Problem<'a, L: Learner> {
    pub context: &'a Context<'a>,
    pub learner: &'a L,
    pub callbacks: Option<&'a dyn Callbacks<L::Model>>,
    pub settings: Settings,
    /// The first trial's rows, in place of a random sample.
    pub opening: Option<&'a [u32]>,
}

impl<L: Learner> Problem<'_, L> {
    pub fn accepts_data(&self, sample: &[u32]) -> Result<bool> {
        self.callbacks.map_or(Ok(true), |callbacks| callbacks.is_data_valid(sample))
    }

    pub fn accepts_model(&self, model: &L::Model, sample: &[u32]) -> Result<bool> {
        self.callbacks.map_or(Ok(true), |callbacks| callbacks.is_model_valid(model, sample))
    }

    fn predictions(&self, model: &L::Model) -> Result<Buffer<f64>> {
        let mut predictions = Buffer::zeroed(self.learner.responses().values.len())?;
        self.learner.predict(self.context, model, &mut predictions)?;
        Ok(predictions)
    }

    /// The caller's loss for each row, if it has one of its own.
    pub fn custom_losses(&self, predictions: &[f64]) -> Result<Option<Vec<f64>>> {
        let Some(callbacks) = self.callbacks.filter(|_| self.settings.loss == Loss::Custom) else {
            return Ok(None);
        };
        let mut losses = zeroed_vec(self.learner.responses().rows())?;
        callbacks.losses(predictions, &mut losses)?;
        Ok(Some(losses))
    }

    /// Updates `inliers`. Returns how many there are, and whether any changed.
    fn mark_inliers(
        &self,
        predictions: &[f64],
        threshold: f64,
        inliers: &mut [bool],
    ) -> Result<(usize, bool)> {
        const BLOCK: usize = 512;
        let (responses, custom) = (self.learner.responses(), self.custom_losses(predictions)?);
        let is_squared = self.settings.loss == Loss::Squared;
        let pieces = self.context.fill(inliers, CHUNK, |place, inliers| {
            let (mut count, mut changed) = (0, false);
            for (start, inliers) in place.step_by(BLOCK).zip(inliers.chunks_mut(BLOCK)) {
                vectorized!(self.context, {
                    let mut summed = [0.0; BLOCK];
                    for (target, fitted) in predictions.chunks_exact(responses.rows()).enumerate() {
                        for ((sum, y), fitted) in summed
                            .iter_mut()
                            .zip(&responses.target(target)[start..])
                            .zip(&fitted[start..])
                        {
                            *sum += if is_squared {
                                (y - fitted) * (y - fitted)
                            } else {
                                (y - fitted).abs()
                            };
                        }
                    }
                    let losses = custom.as_ref().map_or(&summed[..], |losses| &losses[start..]);
                    for (is_inlier, &loss) in inliers.iter_mut().zip(losses) {
                        changed |= std::mem::replace(is_inlier, loss <= threshold) != *is_inlier;
                        count += u32::from(*is_inlier);
                    }
                });
            }
            Ok((count as usize, changed))
        })?;
        Ok(pieces.into_iter().fold((0, false), |all, piece| (all.0 + piece.0, all.1 | piece.1)))
    }

    pub fn inliers(&self, model: &L::Model, threshold: f64) -> Result<Vec<bool>> {
        let mut inliers = zeroed_vec(self.learner.responses().rows())?;
        self.mark_inliers(&self.predictions(model)?, threshold, &mut inliers)?;
        Ok(inliers)
    }

    /// The sum over the inliers of weight times `term(y, prediction)`.
    fn inlier_sum(
        &self,
        predictions: &[f64],
        inliers: &[bool],
        target: usize,
        term: impl Fn(f64, f64) -> f64,
    ) -> f64 {
        let responses = self.learner.responses();
        let (y, fitted) = (responses.target(target), &predictions[target * inliers.len()..]);
        // Several sums at once, and no branch, since half of the rows may be outliers.
        let mut sums = [0.0; 4];
        for (row, ((&y, &fitted), &is_inlier)) in y.iter().zip(fitted).zip(inliers).enumerate() {
            sums[row % 4] += std::hint::select_unpredictable(
                is_inlier,
                responses.weight(row) * term(y, fitted),
                0.0,
            );
        }
        sums.iter().sum()
    }

    pub fn support(&self, model: &L::Model, threshold: f64) -> Result<Support> {
        let (responses, predictions) = (self.learner.responses(), self.predictions(model)?);
        let mut inliers = zeroed_vec(responses.rows())?;
        self.mark_inliers(&predictions, threshold, &mut inliers)?;
        let squares = |target| {
            self.inlier_sum(&predictions, &inliers, target, |y, fitted| (y - fitted).powi(2))
        };
        Ok(Support {
            weight: self.inlier_sum(&predictions, &inliers, 0, |_, _| 1.0),
            squares: (0..responses.targets()).map(squares).sum(),
        })
    }

    /// The model's score on its inliers: its own, or else the mean R² of the targets.
    pub fn score(&self, model: &L::Model, inliers: &[bool]) -> Result<f64> {
        if let Some(score) = self.learner.score(model, inliers)? {
            return Ok(score);
        }
        let (targets, predictions) = (self.learner.responses().targets(), self.predictions(model)?);
        let r_squared = |target| {
            let sum = |term: &dyn Fn(f64, f64) -> f64| {
                self.inlier_sum(&predictions, inliers, target, term)
            };
            let mean = sum(&|y, _| y) / sum(&|_, _| 1.0);
            match (sum(&|y, fitted| (y - fitted).powi(2)), sum(&|y, _| (y - mean).powi(2))) {
                (0.0, _) => 1.0,
                (_, 0.0) => 0.0,
                (unexplained, total) => 1.0 - unexplained / total,
            }
        };
        Ok((0..targets).map(r_squared).sum::<f64>() / targets as f64)
    }

    /// The inliers that may take part in a refit, if not all may: none that is distrusted or stuck,
    /// and none that is far out in a precise target, which a noisy one hides in their sum.
    fn trusted(
        &self,
        inliers: &[bool],
        predictions: &[f64],
        leader: &Leader<L::Model>,
        distrusted: Option<&[bool]>,
    ) -> Result<Option<Vec<bool>>> {
        if leader.stuck_values.is_empty() && leader.cuts.is_empty() && distrusted.is_none() {
            return Ok(None);
        }
        let (responses, mut rows) =
            (self.learner.responses(), try_collect(inliers.iter().copied())?);
        rows.iter_mut()
            .zip(distrusted.unwrap_or_default())
            .for_each(|(kept, &is_out)| *kept &= !is_out);
        for &(target, stuck) in leader.stuck_values {
            rows.iter_mut()
                .zip(responses.target(target))
                .for_each(|(kept, &y)| *kept &= y != stuck);
        }
        for (target, (cut, fitted)) in
            leader.cuts.iter().zip(predictions.chunks_exact(inliers.len())).enumerate()
        {
            for ((kept, y), fitted) in rows.iter_mut().zip(responses.target(target)).zip(fitted) {
                *kept &= (y - fitted).abs() <= FAR_OUT_CUTS * cut;
            }
        }
        Ok(rows.contains(&true).then_some(rows))
    }

    /// A refit that reads only the rows near the threshold, given a fit to the `core` well inside
    /// it, which stays the same from one refit to the next. `None` where that does not pay.
    fn refit_from_core(
        &self,
        core: &mut Option<(Vec<bool>, L::Model)>,
        rows: &[bool],
        predictions: &[f64],
        threshold: f64,
    ) -> Result<Option<L::Model>> {
        let (context, unknowns) = (self.context, self.learner.unknowns());
        if self.callbacks.is_some() || unknowns < CORE_FROM.0 || rows.len() < CORE_FROM.1 {
            return Ok(None);
        }
        let lies_within = |inner: &[bool]| {
            inner.iter().zip(rows).fold(true, |all, (&inner, &row)| all & (row | !inner))
        };
        if !core.as_ref().is_some_and(|(inner, _)| lies_within(inner)) {
            let mut inner = zeroed_vec(rows.len())?;
            self.mark_inliers(predictions, CORE_SHARE * threshold, &mut inner)?;
            inner.iter_mut().zip(rows).for_each(|(inner, &row)| *inner &= row);
            *core =
                self.learner.fit(context, Rows::Masked(&inner), None)?.map(|model| (inner, model));
        }
        let Some((inner, base)) = core else { return Ok(None) };
        let outer = try_collect(rows.iter().zip(&*inner).map(|(&row, &inner)| row & !inner))?;
        self.learner.extend(context, base, Rows::Masked(&outer))
    }

    /// Refits the winner on its inliers until they stop changing, for as long as it stays valid.
    pub fn settle(
        &self,
        leader: &Leader<L::Model>,
        distrusted: Option<&[bool]>,
    ) -> Result<Consensus<L::Model>> {
        let (context, responses, threshold) =
            (self.context, self.learner.responses(), leader.threshold);
        let mut model = leader.model.clone();
        let mut predictions = self.predictions(&model)?;
        let mut inliers = zeroed_vec(responses.rows())?;
        let (mut count, _) = self.mark_inliers(&predictions, threshold, &mut inliers)?;
        let least = self.settings.min_samples.min(self.learner.unknowns());
        let (mut trusted, mut core) = (None, None);
        let most =
            (REFIT_VALUES / (inliers.len() * self.learner.unknowns())).clamp(REFITS.0, REFITS.1);
        // At threshold 0 the inliers lie on the model already, and a refit could only add rounding.
        for _ in 0..if count >= least && threshold != 0.0 { most } else { 0 } {
            trusted = self.trusted(&inliers, &predictions, leader, distrusted)?;
            let rows = trusted.as_ref().unwrap_or(&inliers);
            let refitted = match self.refit_from_core(&mut core, rows, &predictions, threshold)? {
                None => self.learner.fit(context, Rows::Masked(rows), Some(&model))?,
                refitted => refitted,
            };
            let Some(refitted) = refitted else { break };
            if !self.accepts_model(&refitted, leader.sample)? {
                break;
            }
            self.learner.predict(context, &refitted, &mut predictions)?;
            let changed;
            (count, changed) = self.mark_inliers(&predictions, threshold, &mut inliers)?;
            if count < least {
                inliers = self.inliers(&model, threshold)?;
                break;
            }
            model = refitted;
            if !changed {
                break;
            }
        }
        Ok(Consensus { model, inliers, threshold, trusted })
    }
}
