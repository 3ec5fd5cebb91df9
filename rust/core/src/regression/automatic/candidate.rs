//! A candidate fit with its model of the noise, and the one objective on which all candidates compete.
//!
//! ```text
//! objective = evidence - min(1, 3 d) (2.5 + n ln(error / error of the baseline))
//! ```
//!
//! The evidence is that of the [`Mixture`]. Alone it would do if some plane were true, but on a real
//! table a tight fit to one part of a curve can have the most evidence. So a candidate also pays for
//! the mean absolute error that it adds on all `n` rows, in proportion to the share `d` of its outliers
//! that are not gross. The baseline is the candidate that EM reaches from the Huber fit.

use crate::Result;
use crate::ransac::Trial;
use crate::robust::{
    Assessment, Bounds, Mixture, Observations, Regressor, Subsample, scale_of_rounding,
};

/// The log odds, before seeing the data, that rows near the baseline are not outliers. Without them, a
/// few of a dozen clean rows are too often left out by chance. Tuned on clean lines of 10 to 30 rows.
const PRIOR_LOG_ODDS: f64 = 2.5;

/// Those odds do not apply to a candidate that keeps more than this share of the rows, and has less error
/// on all rows than the baseline. Such a fit does no harm if its outliers are chance after all.
const MODEST_INLIER_SHARE: f64 = 0.75;

/// A candidate pays in full once this share of its outliers is not gross. Tuned on the real tables of
/// the benchmark.
const NEAR_SHARE_FOR_FULL_CHARGE: f64 = 1.0 / 3.0;

/// EM ends when the scale and the share of inliers change by less than this, which is below their
/// sampling error on the subsample, or after this many steps.
const EM_TOLERANCE: f64 = 0.01;
const MAX_EM_STEPS: usize = 25;

/// A guess at the inliers, from which EM starts.
#[derive(Clone, Copy)]
pub(super) struct Guess {
    /// The quantile of the absolute residuals that is taken for the inliers' median.
    quantile: f64,
    inlier_share: f64,
}

impl Guess {
    pub const MOST_ROWS: Self = Self {
        quantile: 0.5,
        inlier_share: 0.8,
    };
    /// A narrower majority, which leaves rows for a line of outliers.
    pub const BESIDE_A_LINE: Self = Self {
        quantile: 0.35,
        inlier_share: 0.65,
    };
    pub const MINORITY: Self = Self {
        quantile: 0.15,
        inlier_share: 0.3,
    };
}

/// What EM may change.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Refine {
    FitAndNoise,
    NoiseOnly,
}

#[derive(Clone)]
pub(super) struct Candidate<F> {
    pub trial: Trial<F>,
    /// One for each target.
    pub mixtures: Vec<Mixture>,
    /// One for each target, once EM has run.
    pub assessments: Vec<Assessment>,
    /// The predictions for the subsample.
    pub fitted: Vec<f64>,
}

pub(super) fn observations<'s, R: Regressor>(
    sample: &'s Subsample<R>,
    fitted: &'s [f64],
    target: usize,
) -> Observations<'s> {
    Observations {
        y: sample.y(target),
        fitted: sample.of_target(fitted, target),
        counts: &sample.counts,
        size: sample.size,
    }
}

impl<F: Clone> Candidate<F> {
    /// A start for EM.
    pub fn new<R: Regressor<Fit = F>>(
        sample: &Subsample<R>,
        trial: Trial<F>,
        guess: Guess,
        bounds: &[Bounds],
    ) -> Result<Self> {
        let fitted = sample.fitted(&trial.fit)?;
        let mixture = |(target, &bounds)| {
            let scale = sample.scale(&fitted, target, guess.quantile)?;
            Ok(Mixture::new(scale, guess.inlier_share, bounds))
        };
        let mixtures = bounds
            .iter()
            .enumerate()
            .map(mixture)
            .collect::<Result<_>>()?;
        Ok(Self {
            trial,
            mixtures,
            assessments: Vec::new(),
            fitted,
        })
    }

    /// Gives the outliers of each target a line. `None` if no target has enough of them.
    pub fn with_outlier_lines<R: Regressor<Fit = F>>(
        mut self,
        sample: &Subsample<R>,
    ) -> Result<Option<Self>> {
        let mut has_line = false;
        for (target, mixture) in self.mixtures.iter_mut().enumerate() {
            let rows = observations(sample, &self.fitted, target);
            if let Some(with_line) = mixture.with_line(sample.context, rows)? {
                *mixture = with_line;
                has_line = true;
            }
        }
        Ok(has_line.then_some(self))
    }

    /// Runs EM to a local maximum of the likelihood. A row gets the least of its targets' weights.
    pub fn run_em<R: Regressor<Fit = F>>(
        mut self,
        sample: &Subsample<R>,
        refine: Refine,
    ) -> Result<Self> {
        for step in 0..MAX_EM_STEPS {
            let mut weights = vec![f64::MAX; sample.len()];
            let mut change = 0.0_f64;
            for (target, mixture) in self.mixtures.iter_mut().enumerate() {
                let rows = observations(sample, &self.fitted, target);
                change = change.max(mixture.update(sample.context, rows, &mut weights));
            }
            if step > 0 && change < EM_TOLERANCE {
                break;
            }
            if refine == Refine::FitAndNoise
                && let Some(fit) = sample.refit(&weights, Some(&self.trial.fit))?
            {
                self.fitted = sample.fitted(&fit)?;
                self.trial.fit = fit;
            }
        }
        if self.allow_for_rounding(sample)? {
            return self.run_em(sample, refine);
        }
        let assess = |(target, mixture): (usize, &Mixture)| {
            mixture.assess(sample.context, observations(sample, &self.fitted, target))
        };
        self.assessments = self.mixtures.iter().enumerate().map(assess).collect();
        Ok(self)
    }

    /// Raises each scale that has fallen below the rounding of its target. Returns whether any had.
    fn allow_for_rounding<R: Regressor>(&mut self, sample: &Subsample<R>) -> Result<bool> {
        let mut has_changed = false;
        for (target, mixture) in self.mixtures.iter_mut().enumerate() {
            let Observations { y, fitted, .. } = observations(sample, &self.fitted, target);
            let residuals = y.iter().zip(fitted).map(|(y, fitted)| y - fitted);
            if let Some(scale) = scale_of_rounding(y, residuals, mixture.scale)?
                && scale > mixture.bounds.min_scale
            {
                *mixture = mixture.with_min_scale(scale);
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    pub fn evidence(&self) -> f64 {
        self.assessments.iter().map(|target| target.evidence).sum()
    }

    pub fn inlier_share(&self) -> f64 {
        self.assessments
            .iter()
            .map(|target| target.inlier_share)
            .fold(1.0, f64::min)
    }

    /// For a subsample of `size` rows.
    pub fn objective(&self, baseline: &Self, size: f64) -> f64 {
        let charge = |(own, baseline): (&Assessment, &Assessment)| {
            let error_ratio =
                own.mean_error.max(f64::EPSILON) / baseline.mean_error.max(f64::EPSILON);
            let share_charged = (own.near_outlier_share / NEAR_SHARE_FOR_FULL_CHARGE).min(1.0);
            let is_modest = error_ratio < 1.0 && own.inlier_share > MODEST_INLIER_SHARE;
            let prior = if is_modest { 0.0 } else { PRIOR_LOG_ODDS };
            share_charged * (prior + size * error_ratio.ln())
        };
        self.evidence()
            - self
                .assessments
                .iter()
                .zip(&baseline.assessments)
                .map(charge)
                .sum::<f64>()
    }
}
