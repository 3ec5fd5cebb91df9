//! Runs EM from each start, and keeps the candidate with the highest objective.

use super::candidate::{Candidate, Guess, Refine};
use crate::Result;
use crate::numeric::mean_difference;
use crate::ransac::Trial;
use crate::regression::trials::{Learner, Problem};
use crate::robust::{Bounds, Screened, Subsample, Tails, huber};

/// The inliers must be a majority of all rows, the excluded remote ones included. That raises their
/// least share of the remaining rows, but never above this, so that some outliers stay possible.
const MAX_REQUIRED_SHARE: f64 = 0.85;

/// A candidate with too few inliers still competes if it holds a majority within this share of the
/// distance that the baseline needs. It then pays this much log likelihood per row. Both are tuned on the
/// real tables, and on a decay that sinks into noise.
const MAX_SPREAD_RATIO: f64 = 0.6;
const UNEVEN_NOISE_CHARGE: f64 = 0.2;

/// EM would lead a start back to the baseline, and so is skipped, if the two fits are within this many
/// of the start's scales, and the baseline's scale is less than this many times the start's.
const SAME_FIT_SCALES: f64 = 0.5;
const SAME_SCALE_RATIO: f64 = 1.5;

pub(super) struct Contest<'a, L: Learner> {
    problem: &'a Problem<'a, L>,
    pub sample: &'a Subsample<'a, L>,
    pub bounds: Vec<Bounds>,
    /// The candidate that EM reaches from the Huber fit.
    pub baseline: Candidate<L::Fit>,
    pub leader: Candidate<L::Fit>,
    /// The leader's objective.
    to_beat: f64,
}

impl<'a, L: Learner> Contest<'a, L> {
    /// The baseline leads. If the caller rejects it, the `best_trial` does, which is known to be valid.
    pub fn new(
        problem: &'a Problem<'a, L>,
        screened: &'a Screened<'a, L>,
        best_trial: &Trial<L::Fit>,
    ) -> Result<Self> {
        let sample = &screened.sample;
        let mut start = best_trial.clone();
        if let Some(fit) = huber(sample)? {
            start.fit = fit;
        }
        let bounds = bounds(screened, &start.fit)?;
        let baseline = Candidate::new(sample, start, Guess::MOST_ROWS, &bounds)?
            .run_em(sample, Refine::FitAndNoise)?;
        let mut leader = baseline.clone();
        let mut to_beat = baseline.evidence();
        if !problem.accepts_model(&baseline.trial.fit, &best_trial.sample)? {
            leader = Candidate::new(sample, best_trial.clone(), Guess::MOST_ROWS, &bounds)?
                .run_em(sample, Refine::NoiseOnly)?;
            to_beat = f64::MIN;
        }
        Ok(Self {
            problem,
            sample,
            bounds,
            baseline,
            leader,
            to_beat,
        })
    }

    /// Enters each start twice, with and without a line of outliers, if it fits a majority.
    pub fn enter_majorities(&mut self, starts: Vec<Trial<L::Fit>>) -> Result<()> {
        let sample = self.sample;
        let mut candidates = Vec::new();
        for trial in starts {
            let beside_a_line =
                Candidate::new(sample, trial.clone(), Guess::BESIDE_A_LINE, &self.bounds)?;
            candidates.extend(beside_a_line.with_outlier_lines(sample)?);
            let plain = Candidate::new(sample, trial, Guess::MOST_ROWS, &self.bounds)?;
            if !self.leads_to_baseline(&plain) {
                candidates.push(plain);
            }
        }
        let refine = |candidate: Candidate<_>| candidate.run_em(sample, Refine::FitAndNoise);
        for candidate in sample.context.map(candidates.into_iter(), refine)? {
            if candidate.inlier_share() >= self.bounds[0].min_inlier_share {
                self.enter(candidate, 0.0)?;
            } else if self.holds_a_majority_closer(&candidate)? {
                self.enter(candidate, UNEVEN_NOISE_CHARGE * sample.size)?;
            }
        }
        Ok(())
    }

    /// The mixture has one scale. Where the noise grows along the line, EM takes that of the quiet end
    /// and counts the other end as outliers, though the fit still serves a majority far better.
    fn holds_a_majority_closer(&self, candidate: &Candidate<L::Fit>) -> Result<bool> {
        let majority = self.bounds[0].min_inlier_share;
        let spread = |of: &Candidate<L::Fit>| self.sample.scale(&of.fitted, 0, majority);
        Ok(spread(candidate)? < MAX_SPREAD_RATIO * spread(&self.baseline)?)
    }

    fn leads_to_baseline(&self, start: &Candidate<L::Fit>) -> bool {
        let scale = start.mixtures[0].scale;
        mean_difference(&start.fitted, &self.baseline.fitted) < SAME_FIT_SCALES * scale
            && self.baseline.mixtures[0].scale < SAME_SCALE_RATIO * scale
    }

    /// Whether a candidate beats the leader after paying a `charge`.
    pub fn would_lead(&self, candidate: &Candidate<L::Fit>, charge: f64) -> bool {
        self.objective(candidate) - charge > self.to_beat
    }

    fn objective(&self, candidate: &Candidate<L::Fit>) -> f64 {
        candidate.objective(&self.baseline, self.sample.size)
    }

    /// Makes a candidate the leader, if it would lead and the caller accepts it.
    pub fn enter(&mut self, candidate: Candidate<L::Fit>, charge: f64) -> Result<()> {
        let Trial { fit, sample } = &candidate.trial;
        if self.would_lead(&candidate, charge) && self.problem.accepts_model(fit, sample)? {
            self.to_beat = self.objective(&candidate) - charge;
            self.leader = candidate;
        }
        Ok(())
    }

    /// The leader, with its final model of the noise.
    pub fn into_winner(self) -> Result<Candidate<L::Fit>> {
        let mut heavy = self.leader;
        let mut has_changed = false;
        for mixture in &mut heavy.mixtures {
            has_changed |= mixture.widen_outliers();
        }
        if has_changed {
            heavy = heavy.run_em(self.sample, Refine::NoiseOnly)?;
        }
        // Heavy tails lose a few percent of efficiency where the noise is normal.
        let mut light = heavy.clone();
        for mixture in &mut light.mixtures {
            mixture.tails = Tails::NearlyNormal;
        }
        let light = light.run_em(self.sample, Refine::NoiseOnly)?;
        Ok(if light.evidence() > heavy.evidence() {
            light
        } else {
            heavy
        })
    }
}

/// The bounds on each target's mixture. `rough_fit` tells how large rounding errors are.
fn bounds<L: Learner>(screened: &Screened<L>, rough_fit: &L::Fit) -> Result<Vec<Bounds>> {
    let sample = &screened.sample;
    let of_target = |(target, min_scale): (usize, &f64)| {
        let y_range = sample.y_range(target)?;
        let rounding = sample.regressor.rounding(rough_fit, target);
        Ok(Bounds {
            min_scale: min_scale.max(rounding).clamp(f64::MIN_POSITIVE, f64::MAX),
            min_inlier_share: (0.5 / screened.near_share).min(MAX_REQUIRED_SHARE),
            y_low: *y_range.start(),
            y_high: *y_range.end(),
            unknowns: sample.regressor.unknowns() as f64,
        })
    };
    screened
        .min_scales
        .iter()
        .enumerate()
        .map(of_target)
        .collect()
}
