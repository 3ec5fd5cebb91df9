//! The one driver of all searches.
//!
//! Trial `i` depends on the seed and `i` alone. Trials run in parallel batches of fixed sizes, and
//! their results are read in trial order, so nothing depends on the number of threads.

use super::model::{Model, Proposal, Trial};
use super::sampling::Sampler;
use crate::numeric::Random;
use crate::parallel::Context;
use crate::{Result, TrialCounts};

/// The first batch of trials is small, since easy data needs few. Later ones double, up to a size at
/// which the threads hardly wait for each other.
const FIRST_BATCH: u64 = 16;
const LARGEST_BATCH: u64 = 512;

/// A batch holds at most this many values in its samples and models, which is 64 MB.
const BATCH_VALUES: u64 = 1 << 23;

/// This many multiply-adds take tens of microseconds, which repays handing them to another thread.
pub(crate) const TASK_WORK: usize = 1 << 17;

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_trials: u64,
    pub max_skips: u64,
    /// The search may stop once it has drawn a sample of inliers with this probability.
    pub stop_probability: f64,
    pub seed: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_trials: u64::MAX,
            max_skips: u64::MAX,
            stop_probability: 0.999,
            seed: 0,
        }
    }
}

pub struct Consensus<F> {
    pub fit: F,
    pub inliers: Vec<bool>,
    pub threshold: f64,
}

pub struct Outcome<F> {
    /// `None` if no trial gave a valid fit with an inlier.
    pub consensus: Option<Consensus<F>>,
    pub counters: TrialCounts,
    /// Whether a stop rule ended the search, rather than `max_trials` or `max_skips`.
    pub converged: bool,
}

/// How a trial fared against those before it.
pub(crate) enum Verdict {
    /// It was worse, and counts towards `max_skips`.
    Lost,
    /// It was not worse, and the number of trials needed stays as it is.
    Kept,
    /// The search now needs this many trials in all.
    Needs(u64),
}

/// How trials are ranked.
pub(crate) trait Scoring<F> {
    type Score;

    /// Scores a batch, in parallel.
    fn score(&self, fits: &[&F]) -> Result<Vec<Self::Score>>;

    /// Called in trial order.
    fn judge(&mut self, trial: Trial<F>, score: Self::Score) -> Result<Verdict>;
}

pub(crate) struct Search<'a, M> {
    pub context: &'a Context<'a>,
    pub model: &'a M,
    pub sampler: Sampler<'a>,
    pub limits: Limits,
    counters: TrialCounts,
    needed: u64,
    batch: u64,
    largest_batch: u64,
    has_skipped_too_many: bool,
}

impl<'a, M: Model> Search<'a, M> {
    pub fn new(context: &'a Context, model: &'a M, sampler: Sampler<'a>, limits: Limits) -> Self {
        let values = (sampler.size() + model.unknowns().pow(2)) as u64;
        Self {
            largest_batch: (BATCH_VALUES / values).clamp(FIRST_BATCH, LARGEST_BATCH),
            batch: FIRST_BATCH,
            counters: TrialCounts::default(),
            needed: u64::MAX,
            has_skipped_too_many: false,
            context,
            model,
            sampler,
            limits,
        }
    }

    /// Runs one trial at a time. A batch may run trials that turn out not to be needed, and the
    /// caller's callbacks would see those.
    pub fn one_by_one(self) -> Self {
        Self {
            batch: 1,
            largest_batch: 1,
            ..self
        }
    }

    pub fn trials(&self) -> u64 {
        self.counters.trials
    }

    pub fn has_trials_left(&self) -> bool {
        self.counters.trials < self.limits.max_trials && !self.has_skipped_too_many
    }

    /// Goes on until `needed` trials have run in all, or as many as the scoring comes to ask for.
    pub fn run(&mut self, scoring: &mut impl Scoring<M::Fit>, needed: u64) -> Result<()> {
        self.needed = needed;
        while self.counters.trials < self.last_trial() && !self.has_skipped_too_many {
            self.context.check()?;
            self.context.expect_steps(self.last_trial());
            if self.counters.skips() > self.limits.max_skips {
                // scikit-learn counts the trial that finds the limit passed.
                self.counters.trials += 1;
                self.has_skipped_too_many = true;
            } else {
                self.run_batch(scoring)?;
                self.batch = (2 * self.batch).min(self.largest_batch);
            }
        }
        self.context.expect_steps(self.counters.trials);
        Ok(())
    }

    pub fn conclude(&self, consensus: Option<Consensus<M::Fit>>) -> Outcome<M::Fit> {
        let converged = self.counters.trials >= self.needed;
        Outcome {
            consensus,
            counters: self.counters,
            converged,
        }
    }

    fn last_trial(&self) -> u64 {
        self.needed.min(self.limits.max_trials)
    }

    fn propose(&self, trial: u64) -> Result<Proposal<M::Fit>> {
        if trial == 0
            && let Some(fit) = self.model.warm_start()
        {
            let sample = Default::default();
            return Ok(Proposal::Valid(Trial { fit, sample }));
        }
        let mut random = Random::new(self.limits.seed, trial);
        self.model.propose(&self.sampler, &mut random)
    }

    fn run_batch(&mut self, scoring: &mut impl Scoring<M::Fit>) -> Result<()> {
        let first = self.counters.trials;
        let count = self.batch.min(self.last_trial() - first) as usize;
        // A rough count of the multiply-adds in fitting one sample, with the overhead of a tiny one.
        let trial_work = (self.sampler.size() + 8) * (self.model.unknowns().pow(2) + 64);
        let propose = |at: usize| self.propose(first + at as u64);
        let proposals =
            self.context
                .map_ranges(count, TASK_WORK.div_ceil(trial_work), |trials| {
                    trials.map(propose).collect::<Result<Vec<_>>>()
                })?;
        let valid = proposals.iter().flatten().filter_map(|proposal| {
            if let Proposal::Valid(trial) = proposal {
                Some(&trial.fit)
            } else {
                None
            }
        });
        let mut scores = scoring.score(&valid.collect::<Vec<_>>())?.into_iter();

        for proposal in proposals.into_iter().flatten() {
            if self.counters.trials >= self.needed || self.counters.skips() > self.limits.max_skips
            {
                break;
            }
            self.counters.trials += 1;
            self.context.add_steps(1);
            match proposal {
                Proposal::InvalidData => self.counters.invalid_data += 1,
                Proposal::InvalidModel => self.counters.invalid_model += 1,
                Proposal::Failed => self.counters.no_inliers += 1,
                Proposal::Valid(trial) => {
                    match scores
                        .next()
                        .map_or(Ok(Verdict::Lost), |at| scoring.judge(trial, at))?
                    {
                        Verdict::Lost => self.counters.no_inliers += 1,
                        Verdict::Kept => {}
                        Verdict::Needs(trials) => self.needed = trials,
                    }
                }
            }
        }
        Ok(())
    }
}
