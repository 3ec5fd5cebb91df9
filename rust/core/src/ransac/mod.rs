//! Random sample consensus (Fischler and Bolles 1981), for any model that implements [`Learner`].
//!
//! Trial `i` depends on the seed and `i` alone. Trials run in parallel batches of fixed sizes, and
//! their results are read in trial order, so nothing depends on the number of threads.

mod automatic;
mod contest;
mod electorate;
mod learner;
mod linear;
mod noise;
mod problem;
mod refine;
mod remoteness;
mod sampling;
mod stopping;

use crate::Result;
use crate::linear::Rows;
use crate::numeric::Random;
use crate::parallel::Context;
use automatic::Automatic;
use contest::{Contest, GivenThreshold, Trial, Verdict};
pub use learner::{Callbacks, Learner, Loss, Support};
pub use linear::Linear;
use problem::Problem;
pub use sampling::Sampler;

/// The first batch is small, as easy data needs few trials. Later ones double up to the largest.
const FIRST_BATCH: u64 = 16;
const LARGEST_BATCH: u64 = 512;

/// Multiply-adds that make a group of trials worth handing to another thread.
const TASK_WORK: usize = 1 << 17;

#[derive(Clone, Copy)]
pub struct Settings {
    pub min_samples: usize,
    /// `None` estimates it from the noise.
    pub threshold: Option<f64>,
    pub max_trials: u64,
    pub max_skips: u64,
    pub stop_n_inliers: f64,
    pub stop_score: f64,
    pub stop_probability: f64,
    pub loss: Loss,
    pub seed: u64,
}

impl Settings {
    /// An automatic threshold, and no limit but the stop probability.
    pub const fn new(min_samples: usize) -> Self {
        Self {
            min_samples,
            threshold: None,
            max_trials: u64::MAX,
            max_skips: u64::MAX,
            stop_n_inliers: f64::INFINITY,
            stop_score: f64::INFINITY,
            stop_probability: 0.999,
            loss: Loss::Absolute,
            seed: 0,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Counters {
    pub trials: u64,
    /// Trials that lost to the best one so far.
    pub no_inliers: u64,
    pub invalid_data: u64,
    pub invalid_model: u64,
}

pub struct Consensus<M> {
    pub model: M,
    pub inliers: Vec<bool>,
    pub threshold: f64,
    /// The inliers that the model was fitted to, if some were left out.
    pub(crate) trusted: Option<Vec<bool>>,
}

pub struct Outcome<M> {
    /// `None` if no trial gave a valid model with an inlier.
    pub consensus: Option<Consensus<M>>,
    pub counters: Counters,
    /// Whether a stop rule ended the search, rather than `max_trials` or `max_skips`.
    pub converged: bool,
}

/// With callbacks, the context should have one thread; trials then run strictly one by one.
pub fn fit<L: Learner>(
    context: &Context,
    learner: &L,
    callbacks: Option<&dyn Callbacks<L::Model>>,
    settings: Settings,
) -> Result<Outcome<L::Model>> {
    let problem = Problem { context, learner, callbacks, settings, opening: None };
    match settings.threshold {
        Some(threshold) => search(&problem, GivenThreshold::new(&problem, threshold)),
        None => search(&problem, Automatic::new(&problem)?),
    }
}

/// For other estimators: the rows that agree with the fit that grows from `start`, and that fit.
/// A few random starts compete with it, in case it lies in the wrong valley.
pub(crate) fn inliers_from<L: Learner>(
    context: &Context,
    learner: &L,
    start: &[u32],
    seed: u64,
) -> Result<Option<Consensus<L::Model>>> {
    let unknowns = learner.unknowns().min(learner.responses().rows());
    let settings = Settings { seed, max_trials: 2 * FIRST_BATCH, ..Settings::new(unknowns) };
    let problem = Problem { context, learner, callbacks: None, settings, opening: Some(start) };
    Ok(search(&problem, Automatic::new(&problem)?)?.consensus)
}

enum Proposal<M> {
    InvalidData,
    InvalidModel,
    /// The fit overflowed.
    Failed,
    Valid(Trial<M>),
}

fn propose<L: Learner>(
    problem: &Problem<L>,
    sampler: &Sampler,
    trial: u64,
) -> Result<Proposal<L::Model>> {
    let mut random = Random::new(problem.settings.seed, trial);
    let (sample, fitted) = match problem.opening {
        Some(rows) if trial == 0 => (rows.to_vec(), None),
        _ => problem.learner.draw(problem.context, sampler, &mut random)?,
    };
    if !problem.accepts_data(&sample)? {
        return Ok(Proposal::InvalidData);
    }
    let model = match fitted {
        Some(model) => Some(model),
        None => problem.learner.fit(problem.context, Rows::Listed(&sample), None)?,
    };
    Ok(match model {
        None => Proposal::Failed,
        Some(model) if !problem.accepts_model(&model, &sample)? => Proposal::InvalidModel,
        Some(model) => Proposal::Valid(Trial { model, sample }),
    })
}

fn search<L: Learner>(
    problem: &Problem<L>,
    mut contest: impl Contest<L>,
) -> Result<Outcome<L::Model>> {
    let (context, settings) = (problem.context, problem.settings);
    let sampler = Sampler::new(problem.learner.responses(), settings.min_samples)?;
    let unknowns = problem.learner.unknowns();
    let trial_work = (settings.min_samples + 8) * (unknowns * unknowns + 64);
    // Wide models and large samples get small batches, which bounds the memory that they hold.
    let largest_batch = match problem.callbacks {
        Some(_) => 1,
        None => ((1 << 23) / (settings.min_samples + unknowns * unknowns) as u64)
            .clamp(FIRST_BATCH, LARGEST_BATCH),
    };

    let mut counters = Counters::default();
    let (mut needed, mut batch) = (u64::MAX, FIRST_BATCH.min(largest_batch));
    'search: while counters.trials < needed.min(settings.max_trials) {
        context.check()?;
        context.expect_steps(needed.min(settings.max_trials));
        let skips = |counters: &Counters| {
            counters.no_inliers + counters.invalid_data + counters.invalid_model
        };
        if skips(&counters) > settings.max_skips {
            // scikit-learn counts the trial that finds the limit passed.
            counters.trials += 1;
            break;
        }
        let (first, count) =
            (counters.trials, batch.min(needed.min(settings.max_trials) - counters.trials));
        let proposals =
            context.map_ranges(count as usize, TASK_WORK.div_ceil(trial_work), |trials| {
                trials
                    .map(|trial| propose(problem, &sampler, first + trial as u64))
                    .collect::<Result<Vec<_>>>()
            })?;
        let proposals: Vec<_> = proposals.into_iter().flatten().collect();
        let valid = proposals.iter().filter_map(|proposal| {
            if let Proposal::Valid(trial) = proposal { Some(trial) } else { None }
        });
        let mut scores = contest.score(&valid.collect::<Vec<_>>())?.into_iter();

        for proposal in proposals {
            if counters.trials >= needed || skips(&counters) > settings.max_skips {
                continue 'search;
            }
            counters.trials += 1;
            context.add_steps(1);
            match proposal {
                Proposal::InvalidData => counters.invalid_data += 1,
                Proposal::InvalidModel => counters.invalid_model += 1,
                Proposal::Failed => counters.no_inliers += 1,
                Proposal::Valid(trial) => match scores
                    .next()
                    .map_or(Ok(Verdict::Lost), |score| contest.judge(trial, score))?
                {
                    Verdict::Lost => counters.no_inliers += 1,
                    Verdict::Tied => {}
                    Verdict::Best => needed = stopping::trials_needed(problem, &contest)?,
                },
            }
        }
        batch = (2 * batch).min(largest_batch);
    }
    context.expect_steps(counters.trials);
    let distrusted = contest.distrusted_rows()?;
    let consensus = contest
        .leader()
        .map(|leader| problem.settle(&leader, distrusted.as_deref()))
        .transpose()?;
    Ok(Outcome { consensus, counters, converged: counters.trials >= needed })
}
