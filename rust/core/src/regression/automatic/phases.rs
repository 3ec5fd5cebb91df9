//! The phases of the search, each of which runs more trials and enters the best into the contest.

use super::candidate::Candidate;
use super::contest::Contest;
use super::minority::{enter_minorities, may_hide_a_minority};
use super::starts::Starts;
use super::threshold::threshold;
use crate::Result;
use crate::ransac::{Model, Search, Shortlist, Trial, trials_for};
use crate::regression::trials::{Learner, Problem, trial_share};
use crate::robust::{Screened, Subsample};

/// Trials are ranked by the distance within which they hold this share of the rows. For a minority it is a
/// little under the share that is sought, so that the rows counted are all the minority's own.
const MAJORITY_SHARE: f64 = 0.5;
const MINORITY_SHARE: f64 = 0.2;

/// Exploratory trials taper off beyond this sample size, at which one sample in 4,096 is free of
/// outliers if half of the rows are. At least a few are always run.
const FULL_EXPLORATION_SIZE: usize = 12;
const MIN_EXPLORATORY_TRIALS: u64 = 4;

/// Exploration follows `stop_probability` only within this range. Less would miss majorities, and a
/// caller who asks for more gets it in the last phase.
const MIN_PROBABILITY: f64 = 0.99;
const MAX_PROBABILITY: f64 = 0.999;

/// The search for a minority is sized for one with this share of the rows. It takes at most this many
/// trials, which find it 7 times in 10 with samples of this many rows, and only once in 4 with one more.
const SOUGHT_MINORITY: f64 = 0.25;
const MAX_MINORITY_TRIALS: u64 = 300;
const MAX_MINORITY_SAMPLE_SIZE: usize = 4;

/// The best candidate on the scoring subsample. `None` if no trial is valid.
pub(super) fn find_winner<'a, L: Learner>(
    problem: &'a Problem<'a, L>,
    screened: &'a Screened<'a, L>,
    coarse: &'a Subsample<'a, L>,
    search: &mut Search<Problem<L>>,
) -> Result<Option<Candidate<L::Fit>>> {
    let starts = Starts::new(&screened.sample, coarse);
    let mut shortlist = starts.shortlist(MAJORITY_SHARE);
    explore(search, &mut shortlist)?;
    let explored: Vec<_> = shortlist.trials().cloned().collect();
    let Some(best_trial) = explored.first() else {
        return Ok(None);
    };

    let mut contest = Contest::new(problem, screened, best_trial)?;
    enter_trials(&mut contest, &starts, explored.iter())?;
    if problem.rules.sample_size <= MAX_MINORITY_SAMPLE_SIZE && may_hide_a_minority(&contest) {
        seek_minority(search, &mut contest, &starts, best_trial)?;
    }
    if !problem.is_good_enough(
        &contest.leader.trial.fit,
        threshold(problem, &contest.leader)?,
    )? {
        // The usual stopping rule of RANSAC, now that the share of inliers is known.
        let inlier_share = screened.kept_share * contest.leader.inlier_share();
        let probability = search.limits.stop_probability;
        search.run(
            &mut shortlist,
            trials_for(inlier_share, problem.rules.sample_size, probability),
        )?;
        let is_new = |trial: &&Trial<_>| explored.iter().all(|old| old.sample != trial.sample);
        if shortlist.trials().any(|trial| is_new(&trial)) {
            enter_trials(&mut contest, &starts, shortlist.trials().filter(is_new))?;
        }
    }
    contest.into_winner().map(Some)
}

/// The trials that it takes to find a structure with this share of the rows.
fn exploratory_trials<L: Learner>(search: &Search<Problem<L>>, share: f64) -> u64 {
    let probability = search
        .limits
        .stop_probability
        .clamp(MIN_PROBABILITY, MAX_PROBABILITY);
    trials_for(share, search.sampler.size(), probability)
}

/// Runs enough trials to find any majority, within a budget, and then goes on until one trial is valid.
///
/// The usual stopping rule cannot be trusted yet. A poor fit has a wide threshold, so it seems to hold
/// every row and would end the search at once.
fn explore<L: Learner>(
    search: &mut Search<Problem<L>>,
    shortlist: &mut Shortlist<L::Fit, impl Fn(&L::Fit, f64) -> Result<f64> + Sync>,
) -> Result<()> {
    let affordable =
        L::MAX_EXPLORATORY_TRIALS * trial_share(search.sampler.size(), FULL_EXPLORATION_SIZE);
    let limit = MIN_EXPLORATORY_TRIALS.max(affordable as u64);
    search.run(
        shortlist,
        exploratory_trials(search, MAJORITY_SHARE).min(limit),
    )?;
    while shortlist.trials().next().is_none() && search.has_trials_left() {
        search.run(shortlist, 2 * search.trials())?;
    }
    Ok(())
}

/// Enters the trials as majorities, with the baseline as the preferred start among them.
fn enter_trials<'t, L: Learner<Fit: 't>>(
    contest: &mut Contest<L>,
    starts: &Starts<L>,
    trials: impl Iterator<Item = &'t Trial<L::Fit>>,
) -> Result<()> {
    let mut all = vec![contest.baseline.trial.clone()];
    all.extend(trials.cloned());
    contest.enter_majorities(starts.select(all, MAJORITY_SHARE)?)
}

fn seek_minority<L: Learner>(
    search: &mut Search<Problem<L>>,
    contest: &mut Contest<L>,
    starts: &Starts<L>,
    best_trial: &Trial<L::Fit>,
) -> Result<()> {
    let mut shortlist = starts.shortlist(MINORITY_SHARE);
    let further = exploratory_trials(search, SOUGHT_MINORITY).min(MAX_MINORITY_TRIALS);
    search.run(&mut shortlist, search.trials() + further)?;
    let trials = shortlist.trials().chain([best_trial]).cloned().collect();
    enter_minorities(contest, starts.select(trials, MINORITY_SHARE)?)
}
