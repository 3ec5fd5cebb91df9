//! A learner under the caller's rules, as a model for the random search.

use super::callbacks::Caller;
use super::learner::{Drawn, Learner};
use super::loss::{Loss, RowLosses};
use crate::Result;
use crate::linear::Rows;
use crate::numeric::{Buffer, Random, zeroed_vec};
use crate::parallel::Context;
use crate::ransac::{Limits, Marked, Model, Proposal, Sampler, Search, Support, Trial};

/// How trials are drawn and judged, and when they stop.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub sample_size: usize,
    pub loss: Loss,
    pub stop_n_inliers: f64,
    pub stop_score: f64,
    pub limits: Limits,
}

pub(crate) struct Problem<'a, L: Learner> {
    pub context: &'a Context<'a>,
    pub learner: &'a L,
    pub caller: Option<Caller<'a, L::Fit>>,
    pub rules: Rules,
    pub warm_start: Option<L::Fit>,
}

impl<'a, L: Learner> Problem<'a, L> {
    /// A search for starts: minimal samples, no callbacks, and no stop rule but the limits.
    pub fn of_minimal_samples(context: &'a Context, learner: &'a L, limits: Limits) -> Self {
        let rules = Rules {
            sample_size: learner.unknowns().min(learner.responses().rows()),
            loss: Loss::Absolute,
            stop_n_inliers: f64::INFINITY,
            stop_score: f64::INFINITY,
            limits,
        };
        Self {
            context,
            learner,
            caller: None,
            rules,
            warm_start: None,
        }
    }

    /// A search that draws rows in proportion to these weights.
    pub fn search<'s>(&'s self, weights: Option<&'s [f64]>) -> Result<Search<'s, Self>> {
        let sampler = Sampler::new(self.rows(), weights, self.rules.sample_size)?;
        let search = Search::new(self.context, self, sampler, self.rules.limits);
        Ok(if L::IS_SLOW || self.caller.is_some() {
            search.one_by_one()
        } else {
            search
        })
    }

    pub fn rows(&self) -> usize {
        self.learner.responses().rows()
    }

    pub fn accepts_model(&self, model: &L::Fit, sample: &[u32]) -> Result<bool> {
        self.caller
            .as_ref()
            .map_or(Ok(true), |caller| caller.accepts_model(model, sample))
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

    pub fn losses<'p>(&'p self, predictions: &'p [f64]) -> Result<RowLosses<'p>> {
        let y = &self.learner.responses().values;
        RowLosses::new(
            self.rules.loss,
            self.caller.as_ref(),
            self.rows(),
            y,
            predictions,
        )
    }

    /// The weighted sum of `term(y, prediction)` over the inliers, for one target.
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
        // Four sums can run side by side. There is no branch, since it would be unpredictable.
        let mut sums = [0.0; 4];
        for (row, ((&y, &fitted), &is_inlier)) in y.iter().zip(fitted).zip(inliers).enumerate() {
            let weighted = responses.weight(row) * term(y, fitted);
            sums[row % 4] += std::hint::select_unpredictable(is_inlier, weighted, 0.0);
        }
        sums.iter().sum()
    }

    fn support(&self, model: &L::Fit, threshold: f64) -> Result<Support> {
        let predictions = self.predictions(model)?;
        let mut inliers = zeroed_vec(self.rows())?;
        self.losses(&predictions)?
            .mark(self.context, threshold, &mut inliers)?;
        let squares = |target| {
            self.inlier_sum(&predictions, &inliers, target, |y, fitted| {
                (y - fitted).powi(2)
            })
        };
        Ok(Support {
            weight: self.inlier_sum(&predictions, &inliers, 0, |_, _| 1.0),
            squares: (0..self.learner.responses().targets()).map(squares).sum(),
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
            let unexplained = sum(&|y, fitted| (y - fitted).powi(2));
            let total = sum(&|y, _| (y - mean).powi(2));
            // These two cases are scikit-learn's.
            match (unexplained, total) {
                (0.0, _) => 1.0,
                (_, 0.0) => 0.0,
                _ => 1.0 - unexplained / total,
            }
        };
        Ok((0..targets).map(r_squared).sum::<f64>() / targets as f64)
    }
}

impl<L: Learner> Model for Problem<'_, L> {
    type Fit = L::Fit;

    const MAX_REFITS: usize = L::MAX_REFITS;

    fn unknowns(&self) -> usize {
        self.learner.unknowns()
    }

    fn warm_start(&self) -> Option<L::Fit> {
        self.warm_start.clone()
    }

    fn propose(&self, sampler: &Sampler, random: &mut Random) -> Result<Proposal<L::Fit>> {
        let Drawn { sample, fit } = self.learner.draw(self.context, sampler, random)?;
        if let Some(caller) = &self.caller
            && !caller.accepts_data(&sample)?
        {
            return Ok(Proposal::InvalidData);
        }
        let fit = match fit {
            None => self
                .learner
                .fit(self.context, Rows::Listed(&sample), None)?,
            fit => fit,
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
        self.losses(&self.predictions(fit)?)?
            .mark(self.context, threshold, inliers)
    }

    fn supports(&self, fits: &[&L::Fit], threshold: f64, to_beat: f64) -> Result<Vec<Support>> {
        match self
            .learner
            .supports(self.context, fits, self.rules.loss, threshold, to_beat)?
        {
            Some(supports) => Ok(supports),
            None => fits
                .iter()
                .map(|fit| self.support(fit, threshold))
                .collect(),
        }
    }

    fn is_good_enough(&self, fit: &L::Fit, threshold: f64) -> Result<bool> {
        let Rules {
            stop_n_inliers,
            stop_score,
            ..
        } = self.rules;
        if stop_n_inliers == f64::INFINITY && stop_score == f64::INFINITY {
            return Ok(false);
        }
        let mut inliers = zeroed_vec(self.rows())?;
        let count = self.mark_inliers(fit, threshold, &mut inliers)?.count;
        Ok(count as f64 >= stop_n_inliers
            || (stop_score < f64::INFINITY && self.score(fit, &inliers)? >= stop_score))
    }
}
