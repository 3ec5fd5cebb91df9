//! The contest without a threshold: the best trials are refined, and the evidence decides.
//!
//! A fit that holds most rows wins unless a minority has overwhelming evidence and the majority
//! is only a blur around it.

use super::contest::{Contest, Leader, Trial, Verdict};
use super::electorate::Electorate;
use super::learner::{Learner, Loss};
use super::problem::Problem;
use super::refine::{Candidate, Refiner};
use super::remoteness::{beyond_voters, has_plenty_of_rows};
use super::stopping::trials_for;
use crate::numeric::{median, try_collect};
use crate::{Error, Result};

/// Trials are ranked by how closely they hold these shares of the rows.
const SHARES: [f64; 2] = [0.15, 0.5];

/// The first trial also starts from the fit to all rows, and from that fit without its worst
/// rows. Only few rows need the last two.
const OPENING_SHARES: [f64; 4] = [1.0, 0.85, 0.78, 0.7];

/// Larger samples are hardly ever drawn from a minority, so none is looked for.
const LARGEST_SAMPLE_FOR_MINORITIES: usize = 4;

/// With plenty of rows, a trial that is not this much closer than the records leads where they did.
const RECORD_GAIN: f64 = 0.85;

/// A smaller core than this is no structure to report.
const LEAST_CORE_SHARE: f64 = 0.12;

/// The evidence that a minority needs beyond the majority's, per unit of its shortfall from a half.
const MINORITY_EVIDENCE: f64 = 12.0;

/// The evidence per row that a flat background gains over a normal core on uniform noise, which is
/// no sign of a minority: ln(2 pi e / 12) / 2.
const UNIFORM_ADVANTAGE: f64 = 0.176;

/// A core with more of the rows than this is no chance stripe of uniform noise.
const LARGEST_CHANCE_CORE: f64 = 0.4;

/// One fit holds another if it has this share of the other's inliers.
const OVERLAP: f64 = 0.8;

/// A majority is a blur if it holds the minority, or if its noise is this share of the horizon,
/// which is about two thirds of the spread of y.
const BLUR_NOISE: f64 = 0.08;

/// The most trials that are spent on a structure that the leader gives no sign of.
const MOST_BLIND_TRIALS: f64 = 2500.0;

/// Beyond this sample size such trials cost ever more and find ever less, so they taper off.
const BLIND_SAMPLE_SIZE: f64 = 12.0;

pub(super) struct Automatic<'a, L: Learner> {
    refiner: Refiner<'a, L>,
    /// For each share, the closeness of the best trials so far, ascending.
    records: [Vec<f64>; 2],
    majority: Option<Candidate<L::Model>>,
    minority: Option<Candidate<L::Model>>,
    /// The leading candidate, and its threshold.
    leader: Option<(Candidate<L::Model>, f64)>,
}

impl<'a, L: Learner> Automatic<'a, L> {
    pub fn new(problem: &'a Problem<'a, L>) -> Result<Self> {
        let electorate = Electorate::new(problem.context, problem.learner, problem.settings.seed)?;
        let refiner = Refiner { problem, electorate };
        Ok(Self {
            refiner,
            records: Default::default(),
            majority: None,
            minority: None,
            leader: None,
        })
    }

    fn has_few_rows(&self) -> bool {
        let Electorate { learner, ballot, .. } = &self.refiner.electorate;
        !has_plenty_of_rows(ballot.len(), learner.unknowns())
    }

    /// Whether a trial is among the few best so far. Small samples have many local optima.
    fn sets_record(&mut self, track: usize, closeness: f64) -> bool {
        let learner = &self.refiner.electorate.learner;
        let (places, gain) = if self.has_few_rows() {
            (8, 1.0)
        } else {
            (learner.unknowns().div_ceil(4).min(3), RECORD_GAIN)
        };
        let records = &mut self.records[track];
        let is_record = records.get(places - 1).is_none_or(|last| closeness < gain * last);
        if is_record {
            records.insert(records.partition_point(|&record| record <= closeness), closeness);
            records.truncate(places);
        }
        is_record
    }

    /// Keeps a candidate if it is the best of its kind.
    fn enter(&mut self, candidate: Candidate<L::Model>) {
        let is_majority = candidate.core_share > 0.5;
        let is_better = |held: &Candidate<L::Model>| match (candidate.evidence, held.evidence) {
            (new, old)
                if !is_majority || self.holds(held, &candidate) || self.holds(&candidate, held) =>
            {
                new.overall > old.overall
            }
            (new, old) => new.of_residuals > old.of_residuals,
        };
        let holder = if is_majority { &self.majority } else { &self.minority };
        if candidate.core_share >= LEAST_CORE_SHARE && holder.as_ref().is_none_or(is_better) {
            *(if is_majority { &mut self.majority } else { &mut self.minority }) = Some(candidate);
        }
    }

    /// Whether the inliers of one candidate take in those of another.
    fn holds(&self, wide: &Candidate<L::Model>, narrow: &Candidate<L::Model>) -> bool {
        self.weight_of(|row| narrow.inliers[row] & wide.inliers[row])
            >= OVERLAP * self.weight_of(|row| narrow.inliers[row])
    }

    fn winner(&self) -> Option<&Candidate<L::Model>> {
        let (Some(majority), Some(minority)) = (&self.majority, &self.minority) else {
            return self.majority.as_ref().or(self.minority.as_ref());
        };
        let explains_little = majority.relative_noise >= BLUR_NOISE;
        let is_blur = explains_little || self.holds(majority, minority);
        let is_small = minority.core_share < LARGEST_CHANCE_CORE;
        let of_shape = if explains_little || !is_small {
            0.0
        } else {
            UNIFORM_ADVANTAGE * self.refiner.electorate.total_votes
        };
        let needed = of_shape + MINORITY_EVIDENCE * (0.5 - minority.core_share);
        Some(if is_blur && minority.evidence.overall > majority.evidence.overall + needed {
            minority
        } else {
            majority
        })
    }

    fn weight_of(&self, is_counted: impl Fn(usize) -> bool) -> f64 {
        let weights = self.refiner.electorate.weights.iter().enumerate();
        weights.map(|(row, weight)| if is_counted(row) { *weight } else { 0.0 }).sum()
    }

    /// The loss of a row that lies at the cuts.
    fn threshold(&self, cuts: &[f64]) -> Result<f64> {
        // Errors in several targets are seldom all large at once. This follows the tail of their
        // sum to within a tenth, from 1 for one dominant target towards the mean for many.
        let sum: f64 = cuts.iter().sum();
        let concentration = cuts.iter().map(|cut| (cut / sum).powi(2)).sum::<f64>().sqrt();
        let cut = |target: usize| {
            cuts[target] * if cuts.len() == 1 { 1.0 } else { 0.3 + 0.7 * concentration }
        };
        let problem = self.refiner.problem;
        let responses = problem.learner.responses();
        let typical_loss = |side: f64| {
            let at_cut = |(at, y): (usize, &f64)| y + side * cut(at / responses.rows());
            let predictions = try_collect(responses.values.iter().enumerate().map(at_cut))?;
            let mut losses = problem.custom_losses(&predictions)?.unwrap_or_default();
            losses.retain(|loss| !loss.is_nan());
            median(problem.context, &losses, |&loss| loss)
        };
        match problem.settings.loss {
            Loss::Absolute => Ok((0..cuts.len()).map(cut).sum()),
            Loss::Squared => Ok((0..cuts.len()).map(|target| cut(target).powi(2)).sum()),
            Loss::Custom => {
                let (below, above) = (typical_loss(-1.0)?, typical_loss(1.0)?);
                if below.min(above) < typical_loss(0.0)? {
                    return Err(Error::Invalid("loss is lower for a miss than for a hit; it must grow with the error, as abs(y_true - y_pred) does".into()));
                }
                Ok(below.max(above))
            }
        }
    }
}

impl<L: Learner> Contest<L> for Automatic<'_, L> {
    /// What refining the trial gave, if it was worth refining.
    type Score = Vec<Candidate<L::Model>>;

    fn score(&mut self, trials: &[&Trial<L::Model>]) -> Result<Vec<Self::Score>> {
        let (problem, rows) =
            (self.refiner.problem, self.refiner.electorate.panel.responses().rows());
        let per_task = super::TASK_WORK.div_ceil(rows * (problem.learner.unknowns() + 8));
        let closeness = problem.context.map(trials.chunks(per_task), |trials| {
            trials
                .iter()
                .map(|trial| self.refiner.closeness(&trial.model, SHARES))
                .collect::<Result<Vec<_>>>()
        })?;

        // Which trials get refined depends on their closeness alone, so they can go in parallel.
        let mut starts = Vec::new();
        for (index, closeness) in closeness.into_iter().flatten().enumerate() {
            if self.records[1].is_empty() {
                let count = if self.has_few_rows() { OPENING_SHARES.len() } else { 2 };
                starts.extend(OPENING_SHARES[..count].iter().map(|&share| (index, share)));
            }
            for track in usize::from(problem.settings.min_samples > LARGEST_SAMPLE_FOR_MINORITIES)
                ..SHARES.len()
            {
                if self.sets_record(track, closeness[track]) {
                    starts.push((index, SHARES[track]));
                }
            }
        }
        let refined = problem.context.map(starts.iter(), |&(index, share)| {
            self.refiner.refine(trials[index].clone(), share)
        })?;
        let mut scores = vec![Vec::new(); trials.len()];
        for (&(index, _), candidate) in starts.iter().zip(refined) {
            scores[index].extend(candidate);
        }
        Ok(scores)
    }

    fn judge(&mut self, trial: Trial<L::Model>, candidates: Self::Score) -> Result<Verdict> {
        if candidates.is_empty() && self.leader.is_some() {
            return Ok(Verdict::Lost);
        }
        candidates.into_iter().for_each(|candidate| self.enter(candidate));
        let winner = match (self.winner(), &self.leader) {
            (Some(winner), Some((leader, _))) if winner.evidence == leader.evidence => {
                return Ok(Verdict::Lost);
            }
            (Some(winner), _) => winner.clone(),
            (None, Some(_)) => return Ok(Verdict::Lost),
            (None, None) => self.refiner.accept_all(trial)?,
        };
        let threshold = self.threshold(&winner.cuts)?;
        self.leader = Some((winner, threshold));
        Ok(Verdict::Best)
    }

    fn leader(&self) -> Option<Leader<'_, L::Model>> {
        let electorate = &self.refiner.electorate;
        self.leader.as_ref().map(|(candidate, threshold)| Leader {
            model: &candidate.trial.model,
            sample: &candidate.trial.sample,
            threshold: *threshold,
            inlier_share: electorate.coverage * self.weight_of(|row| candidate.inliers[row])
                / self.weight_of(|_| true),
            stuck_values: &electorate.stuck_values,
            cuts: if candidate.cuts.len() > 1 && self.refiner.problem.settings.loss != Loss::Custom
            {
                &candidate.cuts
            } else {
                &[]
            },
        })
    }

    fn distrusted_rows(&self) -> Result<Option<Vec<bool>>> {
        let Refiner { problem, electorate } = &self.refiner;
        let grazes = self.leader.as_ref().is_some_and(|(leader, _)| leader.grazes_remote_rows);
        let designs = problem.learner.design().zip(electorate.learner.design()).filter(|_| grazes);
        designs
            .map(|(whole, voting)| {
                beyond_voters(problem.context, whole, voting, &electorate.ballot)
            })
            .transpose()
    }

    /// A poor fit has a wide threshold and so seems to hold every row. Whatever the leader looks
    /// like, the search goes on until it would have found the smallest structure that it seeks.
    fn least_trials(&self) -> u64 {
        let settings = self.refiner.problem.settings;
        let size = settings.min_samples;
        let smallest_share = if size <= 2 { 0.25 } else { 0.5 };
        let probability = if settings.stop_probability < 1.0 {
            settings.stop_probability.max(0.99)
        } else {
            0.999
        };
        let affordable = MOST_BLIND_TRIALS * (BLIND_SAMPLE_SIZE / size as f64).min(1.0).powi(3);
        trials_for(smallest_share, size, probability)
            .min((affordable as u64).max(super::FIRST_BATCH))
    }
}
