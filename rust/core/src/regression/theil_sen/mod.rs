//! Theil-Sen regression on a matrix.
//!
//! One feature gives the exact textbook line. With several, a short automatic fit shows which rows are
//! gross outliers, and Theil-Sen slopes are then backfitted on the other rows.

mod directions;
mod dither;
mod regressors;
mod sweeps;

use super::automatic;
use super::dataset::Dataset;
use super::fit::{Fit, SearchStats, inlier_scale, unit_weights};
use super::trials::{LeastSquares, Problem, WarmStart};
use crate::Result;
use crate::linear::LinearModel;
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::rank::median_line;
use crate::ransac::Limits;
use crate::slopes::sorted;
use directions::decorrelate;
use dither::dithered;
pub(super) use dither::dithered_for_one_column;
use sweeps::{Backfitting, SweepLimits, SweepStats};

/// The automatic fit gets this many random trials, in case its Huber start is near the wrong optimum. It
/// only has to find the gross outliers, so it gets far fewer than in RANSAC.
const START_TRIALS: u64 = 32;

#[derive(Clone, Copy)]
pub struct TheilSenOptions {
    pub max_sweeps: usize,
    /// Relative to the scale of the residuals.
    pub tolerance: f64,
    pub seed: u64,
}

struct Solution {
    /// A coefficient for each column, and then the intercept.
    terms: Vec<f64>,
    /// The rows that the slopes were taken from.
    inliers: Vec<bool>,
    stats: SweepStats,
}

pub(super) fn fit(
    context: &Context,
    dataset: &Dataset,
    options: TheilSenOptions,
    start: Option<WarmStart>,
) -> Result<Fit> {
    let Solution {
        terms,
        inliers,
        stats,
    } = match dataset.x.columns() {
        1 => fit_one_column(context, dataset, 0)?,
        _ => fit_several_columns(context, dataset, options, start)?,
    };
    let model = LinearModel::from_terms(terms);
    Ok(Fit {
        scale: inlier_scale(context, dataset, &model, &inliers)?,
        weights: unit_weights(context, &inliers)?,
        model,
        inliers,
        cutoff: f64::INFINITY,
        iterations: stats.sweeps,
        converged: stats.converged,
        search: SearchStats::default(),
    })
}

/// The exact line on one column. All others get a coefficient of 0.
fn fit_one_column(context: &Context, dataset: &Dataset, column: usize) -> Result<Solution> {
    let rows = dataset.rows();
    let columns = dataset.x.to_columns(context)?;
    let x = &columns[column * rows..][..rows];
    let [slope, intercept] = median_line(context, x, dataset.targets(), dataset.intercept)?;
    let mut terms = vec![0.0; dataset.x.columns() + 1];
    terms[column] = slope;
    terms[dataset.x.columns()] = intercept;
    Ok(Solution {
        terms,
        inliers: try_collect(std::iter::repeat_n(true, rows))?,
        stats: SweepStats {
            sweeps: 1,
            converged: true,
        },
    })
}

fn fit_several_columns(
    context: &Context,
    dataset: &Dataset,
    options: TheilSenOptions,
    warm_start: Option<WarmStart>,
) -> Result<Solution> {
    let order = canonical_order(context, dataset)?;
    let ordered = dataset.subset(context, &order)?.densified(context)?;
    let learner = LeastSquares::of(context, &ordered)?;
    let LeastSquares {
        design, responses, ..
    } = &learner;
    if let [only] = design.features[..] {
        return fit_one_column(context, &ordered, only.column);
    }

    let limits = Limits {
        seed: options.seed,
        max_trials: START_TRIALS,
        ..Limits::default()
    };
    let problem = Problem::of_minimal_samples(context, &learner, limits);
    let start = automatic::fit(&problem.started_from(warm_start))?;
    let trusted = start.trusted_rows();
    let trusts_none = !trusted.contains(&true);
    let used =
        try_collect((0..order.len() as u32).filter(|&row| trusted[row as usize] || trusts_none))?;

    let directions = decorrelate(context, design, &used)?;
    let mut terms = start.consensus.fit.terms;
    let limits = SweepLimits {
        max_sweeps: options.max_sweeps,
        tolerance: options.tolerance,
    };
    let y = responses.target(0);
    let dithered = dithered(context, design, y, &used, &terms, start.ties)?;
    let y = dithered.as_deref().unwrap_or(y);
    let stats = Backfitting::new(context, design, responses, y, &used, &mut terms)?
        .run(&directions, limits)?;
    let mut inliers = zeroed_vec(order.len())?;
    for &row in &used {
        inliers[order[row as usize] as usize] = true;
    }
    Ok(Solution {
        terms,
        inliers,
        stats,
    })
}

/// The rows sorted by y and then by X. Subsamples are drawn from this order, so that the result does not
/// depend on the order in which the caller holds the rows.
fn canonical_order(context: &Context, dataset: &Dataset) -> Result<Vec<u32>> {
    let y = dataset.targets();
    let by_y = sorted(context, y.len(), |row| y[row])?;
    let mut order = try_collect(by_y.iter().map(|&(_, row)| row as u32))?;
    let runs = order.chunk_by_mut(|&a, &b| y[a as usize] == y[b as usize]);
    for ties in runs.filter(|ties| ties.len() > 1) {
        let values = dataset.x.copy_rows(context, ties)?;
        let row = |at: usize| values[at..].iter().step_by(ties.len());
        let mut places = try_collect(0..ties.len())?;
        places.sort_unstable_by(|&a, &b| {
            row(a)
                .partial_cmp(row(b))
                .unwrap_or(std::cmp::Ordering::Equal)
        });
        let by_x = try_collect(places.into_iter().map(|at| ties[at]))?;
        ties.copy_from_slice(&by_x);
    }
    Ok(order)
}
