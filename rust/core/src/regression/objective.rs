//! The one objective on which all automatic fits compete, and EM, which climbs it.
//!
//! ```text
//! evidence - min(1, 3 d) n (0.02 + ln(error / error of the gentle fit))
//! ```
//!
//! The evidence is that of a [`Mixture`]. No plane is true of a real table, and there a tight fit
//! to part of a curve can have the most evidence. So a fit that leaves a share `d` of its outliers
//! close by also pays for the mean error that it adds on all `n` rows.

use crate::Result;
use crate::ransac::Trial;
use crate::robust::{Bounds, Mixture, Observations, Regressor, Sample, Summary};

/// The log likelihood per row by which a fit must beat the gentle one, so that the seed does not
/// choose between near equals.
const MARGIN: f64 = 0.02;

/// A fit pays in full once this share of its outliers is not clearly apart.
const DOUBTFUL_SHARE: f64 = 1.0 / 3.0;

/// EM ends when scale and share change by less than this.
const TOLERANCE: f64 = 0.01;
const MOST_STEPS: usize = 25;

/// A guess at the sound rows from which EM starts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Guess {
    Most,
    /// The others follow a line of their own.
    BesideALine,
    Minority,
}

/// A fit, with a mixture for each target.
#[derive(Clone)]
pub(super) struct Candidate<F> {
    pub trial: Trial<F>,
    pub mixtures: Vec<Mixture>,
    pub summaries: Vec<Summary>,
    /// Its predictions for the sample.
    pub fitted: Vec<f64>,
}

pub(super) fn observations<'s, R: Regressor>(
    sample: &'s Sample<R>,
    fitted: &'s [f64],
    target: usize,
) -> Observations<'s> {
    let fitted = sample.of_target(fitted, target);
    Observations {
        y: sample.y(target),
        fitted,
        counts: &sample.counts,
        size: sample.size,
    }
}

impl<F: Clone> Candidate<F> {
    /// A start for EM.
    pub fn new<R: Regressor<Fit = F>>(
        sample: &Sample<R>,
        trial: Trial<F>,
        guess: Guess,
        bounds: &[Bounds],
    ) -> Result<Self> {
        // The quantile of the residuals that gives the scale, and the share of sound rows.
        let (quantile, share) = match guess {
            Guess::Most => (0.5, 0.8),
            Guess::BesideALine => (0.35, 0.65),
            Guess::Minority => (0.15, 0.3),
        };
        let fitted = sample.fitted(&trial.fit)?;
        let mixture = |(target, &bounds)| {
            Ok(Mixture::new(
                sample.scale(&fitted, target, quantile)?,
                share,
                bounds,
            ))
        };
        let mixtures = bounds
            .iter()
            .enumerate()
            .map(mixture)
            .collect::<Result<_>>()?;
        Ok(Self {
            trial,
            mixtures,
            summaries: Vec::new(),
            fitted,
        })
    }

    /// Gives the outliers of each target a line. `None` if no target has enough of them.
    pub fn with_lines<R: Regressor<Fit = F>>(mut self, sample: &Sample<R>) -> Result<Option<Self>> {
        let mut has_line = false;
        for (target, mixture) in self.mixtures.iter_mut().enumerate() {
            if let Some(with_line) =
                mixture.with_line(sample.context, observations(sample, &self.fitted, target))?
            {
                (*mixture, has_line) = (with_line, true);
            }
        }
        Ok(has_line.then_some(self))
    }

    /// Runs EM. Unless the fit `may_move`, only the mixtures change.
    pub fn climb<R: Regressor<Fit = F>>(
        mut self,
        sample: &Sample<R>,
        may_move: bool,
    ) -> Result<Self> {
        for step in 0..MOST_STEPS {
            let mut weights = vec![f64::MAX; sample.len()];
            let mut change = 0.0_f64;
            for (target, mixture) in self.mixtures.iter_mut().enumerate() {
                let rows = observations(sample, &self.fitted, target);
                change = change.max(mixture.update(sample.context, rows, &mut weights));
            }
            if step > 0 && change < TOLERANCE {
                break;
            }
            if may_move && let Some(fit) = sample.refit(&weights, Some(&self.trial.fit))? {
                (self.fitted, self.trial.fit) = (sample.fitted(&fit)?, fit);
            }
        }
        let summary = |(target, mixture): (usize, &Mixture)| {
            mixture.summarise(sample.context, observations(sample, &self.fitted, target))
        };
        self.summaries = self.mixtures.iter().enumerate().map(summary).collect();
        Ok(self)
    }

    pub fn evidence(&self) -> f64 {
        self.summaries.iter().map(|summary| summary.evidence).sum()
    }

    pub fn inlier_share(&self) -> f64 {
        self.summaries
            .iter()
            .map(|summary| summary.inlier_share)
            .fold(1.0, f64::min)
    }

    /// For a sample of `size` rows.
    pub fn objective(&self, gentle: &Self, size: f64) -> f64 {
        let pairs = self.summaries.iter().zip(&gentle.summaries);
        let charges = pairs.map(|(own, gentle)| {
            let added_error =
                (own.mean_error.max(f64::EPSILON) / gentle.mean_error.max(f64::EPSILON)).ln();
            (own.doubtful_share / DOUBTFUL_SHARE).min(1.0) * size * (MARGIN + added_error)
        });
        self.evidence() - charges.sum::<f64>()
    }
}
