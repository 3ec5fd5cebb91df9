//! The search for the S-estimate (Salibian-Barrera and Yohai 2006, "A fast algorithm for S-regression
//! estimates"): many starts are refined briefly on few rows, and only the best ones fully.

use super::irls::{Convergence, Estimate, Irls, Stage};
use super::levels::centre_levels;
use crate::Result;
use crate::error::overflow;
use crate::linear::LinearModel;
use crate::numeric::mean_difference;
use crate::parallel::Context;
use crate::ransac::{Limits, Shortlist, trials_for};
use crate::regression::trials::{LeastSquares, Problem, WarmStart, trial_share};
use crate::robust::{Subsample, SubsampleSource, huber, screen, trimmed_distance};

/// Trials run until one sample lay within the best 40% of the rows, with a probability of 0.999. Being
/// free of outliers is not enough, since a start must also lie near the best fit.
const GOOD_SHARE: f64 = 0.4;
const PROBABILITY: f64 = 0.999;

/// R's lmrob takes 500 trials. The Huber start makes up for the difference.
const MIN_TRIALS: u64 = 32;
const MAX_TRIALS: u64 = 400;

/// Beyond this many unknowns hardly a sample is free of outliers, so the trials taper off.
const FULL_BUDGET_UNKNOWNS: usize = 32;

/// Beyond this many unknowns, 400 trials may hold no clean sample if a fifth of the rows are outliers.
/// A Huber fit to the screened rows is then added as a start.
const MAX_UNKNOWNS_WITHOUT_SCREEN: usize = 20;

struct Round {
    starts: usize,
    irls_steps: usize,
}

/// The best trials get two steps on the coarse subsample, as in the paper.
const COARSE_ROUND: Round = Round {
    starts: 8,
    irls_steps: 2,
};

/// A warm start is nearly always the best, so only the closest rivals go on with it.
const WARM_STARTS: usize = 3;

/// The best of those are refined on the scoring subsample, until their scales can be compared.
const FINE_ROUND: Round = Round {
    starts: 3,
    irls_steps: 50,
};
const ROUND_TOLERANCE: f64 = 1e-4;

/// Fits that are on average less than this many scales apart lead to the same minimum.
const SAME_FIT_SCALES: f64 = 0.25;

/// The fit of least scale on the scoring subsample.
pub(super) fn find_start(
    context: &Context,
    whole: &LeastSquares,
    weights: Option<&[f64]>,
    seed: u64,
    warm_start: Option<WarmStart>,
) -> Result<LinearModel> {
    let unknowns = whole.design.unknowns();
    let budget = trial_share(unknowns, FULL_BUDGET_UNKNOWNS);
    let mut source = SubsampleSource::new();
    let scoring = source.scoring(context, whole, weights)?;
    let coarse = source.coarse(&scoring)?;

    let trials = best_trials(&scoring, &coarse, budget, seed, warm_start)?;
    let mut starts = refine(&irls_on(&coarse), trials, &COARSE_ROUND)?;
    starts.truncate((budget * FINE_ROUND.starts as f64).ceil() as usize);
    // With many unknowns no random start may be free of outliers, so the Huber fit always goes on.
    starts.extend(huber(&scoring)?);
    if unknowns > MAX_UNKNOWNS_WITHOUT_SCREEN {
        let screened = screen(scoring.filter(|_| true)?)?;
        starts.extend(huber(&screened.sample)?);
    }

    let irls = irls_on(&scoring);
    let starts = starts
        .into_iter()
        .map(|start| centre_levels(&irls, start))
        .collect::<Result<_>>()?;
    let winner = refine(&irls, starts, &FINE_ROUND)?.into_iter().next();
    winner
        .filter(|model| model.terms.iter().all(|term| term.is_finite()))
        .ok_or_else(overflow)
}

fn irls_on<'a>(sample: &'a Subsample<LeastSquares>) -> Irls<'a> {
    Irls::new(
        sample.context,
        &sample.regressor.design,
        &sample.regressor.responses,
    )
}

/// The random trials that hold half of the coarse subsample most closely.
fn best_trials(
    scoring: &Subsample<LeastSquares>,
    coarse: &Subsample<LeastSquares>,
    budget: f64,
    seed: u64,
    warm_start: Option<WarmStart>,
) -> Result<Vec<LinearModel>> {
    let learner = &scoring.regressor;
    let unknowns = learner.design.unknowns();
    // A model with few unknowns has few local minima.
    let kept = match warm_start {
        Some(_) => WARM_STARTS,
        None => COARSE_ROUND.starts.min(2 * unknowns),
    };
    let trials = trials_for(GOOD_SHARE, unknowns, PROBABILITY).clamp(MIN_TRIALS, MAX_TRIALS);
    let trials = ((budget * trials as f64) as u64).max(kept as u64);

    let cost = |model: &LinearModel, to_beat| trimmed_distance(coarse, model, 0.5, to_beat);
    let mut shortlist = Shortlist::new(scoring.context, kept, coarse.scoring_work(), cost);
    let limits = Limits {
        seed,
        ..Limits::default()
    };
    let problem =
        Problem::of_minimal_samples(scoring.context, learner, limits).started_from(warm_start);
    problem
        .search(learner.responses.weights.as_deref())?
        .run(&mut shortlist, trials)?;
    Ok(shortlist.trials().map(|trial| trial.fit.clone()).collect())
}

/// Refines the starts, and returns the distinct results in ascending order of their scales.
fn refine(irls: &Irls, starts: Vec<LinearModel>, round: &Round) -> Result<Vec<LinearModel>> {
    let convergence = Convergence {
        max_steps: round.irls_steps,
        tolerance: ROUND_TOLERANCE,
    };
    let mut estimates = irls.context.map(starts.into_iter(), |start| {
        Ok(irls
            .descend(irls.estimate(start)?, Stage::Scale, convergence)?
            .estimate)
    })?;
    estimates.sort_by(|a, b| a.scale.total_cmp(&b.scale));
    let mut distinct: Vec<Estimate> = Vec::new();
    for estimate in estimates {
        let differs = |other: &Estimate| {
            mean_difference(&other.residuals, &estimate.residuals) > SAME_FIT_SCALES * other.scale
        };
        if distinct.iter().all(differs) {
            distinct.push(estimate);
        }
    }
    Ok(distinct
        .into_iter()
        .map(|estimate| estimate.model)
        .collect())
}
