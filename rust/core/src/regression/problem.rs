//! A learner under the caller's rules, as a model for the search: losses, validity and stop rules.

use super::learner::{Callbacks, Learner, Loss};
use crate::Result;
use crate::linear::Rows;
use crate::numeric::{Buffer, Random, zeroed_vec};
use crate::parallel::{CHUNK, Context, vectorized};
use crate::ransac::{Limits, Marked, Model, Proposal, Sampler, Search, Support, Trial};

#[derive(Clone, Copy)]
pub struct Settings {
    pub min_samples: usize,
    /// `None` estimates it from the noise.
    pub threshold: Option<f64>,
    pub stop_n_inliers: f64,
    pub stop_score: f64,
    pub loss: Loss,
    pub limits: Limits,
}

impl Settings {
    /// An automatic threshold, and no stop rule but the limits.
    pub const fn new(min_samples: usize, limits: Limits) -> Self {
        let stop_n_inliers = f64::INFINITY;
        let stop_score = f64::INFINITY;
        Self {
            min_samples,
            threshold: None,
            stop_n_inliers,
            stop_score,
            loss: Loss::Absolute,
            limits,
        }
    }
}

pub(super) struct Problem<'a, L: Learner> {
    pub context: &'a Context<'a>,
    pub learner: &'a L,
    pub callbacks: Option<&'a dyn Callbacks<L::Fit>>,
    pub settings: Settings,
}

impl<L: Learner> Problem<'_, L> {
    /// A search that draws rows by these weights.
    pub fn search<'s>(&'s self, weights: Option<&'s [f64]>) -> Result<Search<'s, Self>> {
        let sampler = Sampler::new(
            self.learner.responses().rows(),
            weights,
            self.settings.min_samples,
        )?;
        let search = Search::new(self.context, self, sampler, self.settings.limits);
        Ok(if self.callbacks.is_some() {
            search.one_by_one()
        } else {
            search
        })
    }

    pub fn accepts_model(&self, model: &L::Fit, sample: &[u32]) -> Result<bool> {
        self.callbacks.map_or(Ok(true), |callbacks| {
            callbacks.is_model_valid(model, sample)
        })
    }

    /// `None` if the fit overflows, or the caller rejects it.
    pub fn valid_refit(&self, trial: &Trial<L::Fit>, rows: Rows) -> Result<Option<L::Fit>> {
        match self.learner.fit(self.context, rows, Some(&trial.fit))? {
            Some(fit) if self.accepts_model(&fit, &trial.sample)? => Ok(Some(fit)),
            _ => Ok(None),
        }
    }

    pub fn predictions(&self, model: &L::Fit) -> Result<Buffer<f64>> {
        let mut predictions = Buffer::zeroed(self.learner.responses().values.len())?;
        self.learner
            .predict(self.context, model, &mut predictions)?;
        Ok(predictions)
    }

    /// The caller's loss for each row, if it has one of its own.
    pub fn custom_losses(&self, predictions: &[f64]) -> Result<Option<Vec<f64>>> {
        let Some(callbacks) = self
            .callbacks
            .filter(|_| self.settings.loss == Loss::Custom)
        else {
            return Ok(None);
        };
        let mut losses = zeroed_vec(self.learner.responses().rows())?;
        callbacks.losses(predictions, &mut losses)?;
        Ok(Some(losses))
    }

    pub fn mark(
        &self,
        predictions: &[f64],
        threshold: f64,
        inliers: &mut [bool],
    ) -> Result<Marked> {
        const BLOCK: usize = 512;
        let responses = self.learner.responses();
        let custom = self.custom_losses(predictions)?;
        let is_squared = self.settings.loss == Loss::Squared;
        let pieces = self.context.fill(inliers, CHUNK, |place, inliers| {
            let mut count = 0;
            let mut changed = false;
            for (start, inliers) in place.step_by(BLOCK).zip(inliers.chunks_mut(BLOCK)) {
                let marked = vectorized!(self.context, {
                    let mut summed = [0.0; BLOCK];
                    for (target, fitted) in predictions.chunks_exact(responses.rows()).enumerate() {
                        let pairs = responses.target(target)[start..]
                            .iter()
                            .zip(&fitted[start..]);
                        for (sum, (y, fitted)) in summed.iter_mut().zip(pairs) {
                            let error = (y - fitted).abs();
                            *sum += if is_squared { error * error } else { error };
                        }
                    }
                    let losses = custom
                        .as_ref()
                        .map_or(&summed[..], |losses| &losses[start..]);
                    mark_within(losses, threshold, inliers)
                });
                (count, changed) = (count + marked.count, changed | marked.has_changed);
            }
            Ok((count, changed))
        })?;
        let (count, has_changed) = pieces
            .into_iter()
            .fold((0, false), |all, piece| (all.0 + piece.0, all.1 | piece.1));
        Ok(Marked { count, has_changed })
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
        let y = responses.target(target);
        let fitted = &predictions[target * inliers.len()..];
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

    fn support(&self, model: &L::Fit, threshold: f64) -> Result<Support> {
        let responses = self.learner.responses();
        let predictions = self.predictions(model)?;
        let mut inliers = zeroed_vec(responses.rows())?;
        self.mark(&predictions, threshold, &mut inliers)?;
        let squares = |target| {
            self.inlier_sum(&predictions, &inliers, target, |y, fitted| {
                (y - fitted).powi(2)
            })
        };
        Ok(Support {
            weight: self.inlier_sum(&predictions, &inliers, 0, |_, _| 1.0),
            squares: (0..responses.targets()).map(squares).sum(),
        })
    }

    /// The model's score on its inliers: its own, or else the mean R² of the targets.
    fn score(&self, model: &L::Fit, inliers: &[bool]) -> Result<f64> {
        if let Some(score) = self.learner.score(model, inliers)? {
            return Ok(score);
        }
        let targets = self.learner.responses().targets();
        let predictions = self.predictions(model)?;
        let r_squared = |target| {
            let sum = |term: &dyn Fn(f64, f64) -> f64| {
                self.inlier_sum(&predictions, inliers, target, term)
            };
            let mean = sum(&|y, _| y) / sum(&|_, _| 1.0);
            match (
                sum(&|y, fitted| (y - fitted).powi(2)),
                sum(&|y, _| (y - mean).powi(2)),
            ) {
                (0.0, _) => 1.0,
                (_, 0.0) => 0.0,
                (unexplained, total) => 1.0 - unexplained / total,
            }
        };
        Ok((0..targets).map(r_squared).sum::<f64>() / targets as f64)
    }
}

#[inline(always)]
fn mark_within(losses: &[f64], threshold: f64, inliers: &mut [bool]) -> Marked {
    let mut count = 0u32;
    let mut has_changed = false;
    for (is_inlier, &loss) in inliers.iter_mut().zip(losses) {
        has_changed |= std::mem::replace(is_inlier, loss <= threshold) != (loss <= threshold);
        count += u32::from(loss <= threshold);
    }
    Marked {
        count: count as usize,
        has_changed,
    }
}

impl<L: Learner> Model for Problem<'_, L> {
    type Fit = L::Fit;

    const MOST_REFITS: usize = L::MOST_REFITS;

    fn unknowns(&self) -> usize {
        self.learner.unknowns()
    }

    fn propose(&self, sampler: &Sampler, random: &mut Random) -> Result<Proposal<L::Fit>> {
        let (sample, fitted) = self.learner.draw(self.context, sampler, random)?;
        if !self
            .callbacks
            .map_or(Ok(true), |callbacks| callbacks.is_data_valid(&sample))?
        {
            return Ok(Proposal::InvalidData);
        }
        let fit = match fitted {
            None => self
                .learner
                .fit(self.context, Rows::Listed(&sample), None)?,
            fitted => fitted,
        };
        Ok(match fit {
            None => Proposal::Failed,
            Some(fit) if !self.accepts_model(&fit, &sample)? => Proposal::InvalidModel,
            Some(fit) => Proposal::Valid(Trial {
                fit,
                sample: sample.into(),
            }),
        })
    }

    fn refit(&self, trial: &Trial<L::Fit>, inliers: &[bool]) -> Result<Option<L::Fit>> {
        self.valid_refit(trial, Rows::Masked(inliers))
    }

    fn mark_inliers(&self, fit: &L::Fit, threshold: f64, inliers: &mut [bool]) -> Result<Marked> {
        self.mark(&self.predictions(fit)?, threshold, inliers)
    }

    fn supports(&self, fits: &[&L::Fit], threshold: f64, to_beat: f64) -> Result<Vec<Support>> {
        match self
            .learner
            .supports(self.context, fits, self.settings.loss, threshold, to_beat)?
        {
            Some(supports) => Ok(supports),
            None => fits
                .iter()
                .map(|fit| self.support(fit, threshold))
                .collect(),
        }
    }

    fn is_good_enough(&self, fit: &L::Fit, threshold: f64) -> Result<bool> {
        let Settings {
            stop_n_inliers,
            stop_score,
            ..
        } = self.settings;
        if stop_n_inliers == f64::INFINITY && stop_score == f64::INFINITY {
            return Ok(false);
        }
        let mut inliers = zeroed_vec(self.learner.responses().rows())?;
        let count = self.mark_inliers(fit, threshold, &mut inliers)?.count;
        Ok(count as f64 >= stop_n_inliers
            || (stop_score < f64::INFINITY && self.score(fit, &inliers)? >= stop_score))
    }
}
