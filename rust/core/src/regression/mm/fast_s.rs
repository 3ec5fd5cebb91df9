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
const MAX_TRIALS: u64 = 400;

/// Beyond this many unknowns hardly a sample is free of outliers, so the trials taper off.
const FULL_BUDGET_UNKNOWNS: usize = 32;

/// Beyond this many unknowns, 400 trials may hold no clean sample if a fifth of the rows are outliers.
/// A Huber fit to the screened rows is then added as a start.
const MAX_UNKNOWNS_WITHOUT_SCREEN: usize = 20;

/// How hard a search tries.
struct Effort {
    min_trials: u64,
    /// The best trials go on to the coarse subsample: this many, or this many per unknown if that is less.
    coarse_starts: usize,
    coarse_starts_per_unknown: usize,
    /// The best of those go on to the scoring subsample.
    fine_starts: usize,
}

/// This is enough where all starts lead to one minimum, as they do on most data.
const QUICK: Effort = Effort {
    min_trials: 32,
    coarse_starts: 8,
    coarse_starts_per_unknown: 2,
    fine_starts: 3,
};

/// A warm start is nearly always the best, so only the closest rivals go on with it.
const WARM: Effort = Effort {
    coarse_starts: 3,
    coarse_starts_per_unknown: 3,
    ..QUICK
};

/// Where starts lead to several minima, there may be more. Tuned on the real tables of the benchmark, to
/// match the scale of lmrob.
const THOROUGH: Effort = Effort {
    min_trials: 200,
    coarse_starts: 48,
    coarse_starts_per_unknown: 24,
    fine_starts: 6,
};

/// A start gets two steps on the coarse subsample, as in the paper. On the scoring subsample it gets
/// enough for the scales to be compared.
const COARSE_STEPS: usize = 2;
const FINE_STEPS: usize = 50;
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
    let mut source = SubsampleSource::new();
    let scoring = source.scoring(context, whole, weights)?;
    let search = FastS {
        coarse: &source.coarse(&scoring)?,
        scoring: &scoring,
        budget: trial_share(unknowns, FULL_BUDGET_UNKNOWNS),
        warm_start,
    };

    // With many unknowns no random start may be free of outliers, so the Huber fit always goes on.
    let mut known = Vec::from_iter(huber(&scoring)?);
    if unknowns > MAX_UNKNOWNS_WITHOUT_SCREEN {
        known.extend(huber(&screen(scoring.filter(|_| true)?)?.sample)?);
    }
    let effort = if warm_start.is_some() { WARM } else { QUICK };
    let mut found = search.run(&effort, seed, known, None)?;
    if found.has_rivals && warm_start.is_none() && unknowns <= FULL_BUDGET_UNKNOWNS {
        // The complement of the seed gives other samples.
        found = search.run(&THOROUGH, !seed, Vec::new(), found.best)?;
    }
    found
        .best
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

struct Minimum {
    best: Option<LinearModel>,
    /// Whether some starts led elsewhere, or were dropped before that was known.
    has_rivals: bool,
}

struct FastS<'s, 'a> {
    scoring: &'s Subsample<'a, LeastSquares<'a>>,
    coarse: &'s Subsample<'a, LeastSquares<'a>>,
    /// The share of the usual work that is worth doing with this many unknowns.
    budget: f64,
    warm_start: Option<WarmStart<'s>>,
}

impl FastS<'_, '_> {
    /// Descends from random starts and from the `known` ones. The result is no worse than `to_beat`.
    fn run(
        &self,
        effort: &Effort,
        seed: u64,
        known: Vec<LinearModel>,
        to_beat: Option<LinearModel>,
    ) -> Result<Minimum> {
        let trials = self.best_trials(effort, seed)?;
        let mut starts = refine(&irls_on(self.coarse), trials, COARSE_STEPS)?;
        let has_more_starts = starts.len() > effort.fine_starts;
        starts.truncate((self.budget * effort.fine_starts as f64).ceil() as usize);
        starts.extend(known);
        let irls = irls_on(self.scoring);
        let centred = starts.into_iter().map(|start| centre_levels(&irls, start));
        let minima = refine(
            &irls,
            centred.chain(to_beat.map(Ok)).collect::<Result<_>>()?,
            FINE_STEPS,
        )?;
        Ok(Minimum {
            has_rivals: has_more_starts || minima.len() > 1,
            best: minima.into_iter().next(),
        })
    }

    /// The random trials that hold half of the coarse subsample most closely.
    fn best_trials(&self, effort: &Effort, seed: u64) -> Result<Vec<LinearModel>> {
        let context = self.scoring.context;
        let learner = &self.scoring.regressor;
        let unknowns = learner.design.unknowns();
        let kept = effort
            .coarse_starts
            .min(effort.coarse_starts_per_unknown * unknowns);
        let trials =
            trials_for(GOOD_SHARE, unknowns, PROBABILITY).clamp(effort.min_trials, MAX_TRIALS);
        let trials = ((self.budget * trials as f64) as u64).max(kept as u64);

        let cost =
            |model: &LinearModel, to_beat| trimmed_distance(self.coarse, model, 0.5, to_beat);
        let mut shortlist = Shortlist::new(context, kept, self.coarse.scoring_work(), cost);
        let limits = Limits {
            seed,
            ..Limits::default()
        };
        Problem::of_minimal_samples(context, learner, limits)
            .started_from(self.warm_start)
            .search(learner.responses.weights.as_deref())?
            .run(&mut shortlist, trials)?;
        Ok(shortlist.trials().map(|trial| trial.fit.clone()).collect())
    }
}

/// Refines the starts, and returns the distinct results in ascending order of their scales.
fn refine(irls: &Irls, starts: Vec<LinearModel>, max_steps: usize) -> Result<Vec<LinearModel>> {
    let convergence = Convergence {
        max_steps,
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
