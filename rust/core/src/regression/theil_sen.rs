//! Theil-Sen regression on a matrix.
//!
//! With several features, a short automatic fit shows which rows are gross outliers. Exact slopes,
//! taken feature by feature, then settle on all the other rows.

use super::automatic::{self, Weighting};
use super::linear::Linear;
use super::problem::{Problem, Settings};
use super::sweeps::{Fitter, Patience};
use crate::Result;
use crate::error::overflow;
use crate::linear::{Design, Matrix, Responses, SAMPLE_ROWS_PER_UNKNOWN};
use crate::numeric::{Random, try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::rank::median_line;
use crate::ransac::Limits;
use crate::slopes::sorted;

/// Random starts that compete with the gentle one, in case that lies in the wrong valley.
const TRIALS: u64 = 32;

/// Enough rows to decorrelate the columns to a few percent.
pub(super) fn subsample_size(features: usize) -> usize {
    1024.max(SAMPLE_ROWS_PER_UNKNOWN * features)
}

#[derive(Clone, Copy)]
pub struct TheilSenSettings<'a> {
    pub intercept: bool,
    pub max_sweeps: usize,
    /// Relative to the scale of the residuals.
    pub tolerance: f64,
    pub seed: u64,
    /// The relative precisions in which the caller held each column of X, and y.
    pub epsilons: (&'a [f64], f64),
}

pub struct TheilSenFit {
    /// A coefficient per column, and then the intercept.
    pub terms: Vec<f64>,
    /// The rows that the slopes were taken from. `None` stands for all.
    pub inliers: Option<Vec<bool>>,
    pub sweeps: usize,
    pub settled: bool,
}

pub fn fit_theil_sen(
    context: &Context,
    matrix: Matrix,
    y: &[f64],
    settings: TheilSenSettings,
) -> Result<TheilSenFit> {
    let fit = match matrix.as_columns().filter(|_| matrix.columns() == 1) {
        Some(x) => fit_one_feature(context, x, y, settings.intercept)?,
        None => fit_several_features(context, &matrix, y, settings)?,
    };
    if fit.terms.iter().all(|term| term.is_finite()) {
        return Ok(fit);
    }
    Err(overflow())
}

fn fit_one_feature(
    context: &Context,
    x: &[f64],
    y: &[f64],
    intercept: bool,
) -> Result<TheilSenFit> {
    let terms = median_line(context, x, y, intercept)?.into();
    Ok(TheilSenFit {
        terms,
        inliers: None,
        sweeps: 1,
        settled: true,
    })
}

fn fit_several_features(
    context: &Context,
    matrix: &Matrix,
    y: &[f64],
    settings: TheilSenSettings,
) -> Result<TheilSenFit> {
    let order = canonical_order(context, matrix, y)?;
    let rows = order.len();
    let width = matrix.columns();
    let values = matrix.copy_rows(context, &order)?;
    let y = try_collect(order.iter().map(|&row| y[row as usize]))?;
    let design = Design::new(
        context,
        Matrix::from_columns(rows, &*values),
        settings.intercept,
        settings.epsilons.0,
    )?;
    let column = |feature: usize| &values[design.features[feature].column * rows..][..rows];
    if let [only] = design.features[..] {
        let mut fit = fit_one_feature(context, column(0), &y, settings.intercept)?;
        let slope = fit.terms[0];
        let intercept = fit.terms[1];
        fit.terms = vec![0.0; width + 1];
        (fit.terms[only.column], fit.terms[width]) = (slope, intercept);
        return Ok(fit);
    }

    let responses = Responses::new(context, rows, &y, None, settings.epsilons.1)?;
    let linear = Linear::new(design, responses);
    let limits = Limits {
        seed: settings.seed,
        max_trials: TRIALS,
        ..Limits::default()
    };
    let search = Settings::new(linear.design.unknowns().min(rows), limits);
    let (outcome, Weighting { excluded, .. }) = automatic::fit(&Problem {
        context,
        learner: &linear,
        callbacks: None,
        settings: search,
    })?;
    let consensus = outcome.consensus.ok_or_else(overflow)?;
    let mut terms = consensus.fit.terms;
    let mut used = try_collect(0..rows as u32)?;
    let is_used =
        |&row: &u32| consensus.inliers[row as usize] && excluded.get(row as usize) != Some(&true);
    if used.iter().any(is_used) {
        used.retain(is_used);
    }

    let Linear {
        design, responses, ..
    } = &linear;
    let fitter = Fitter {
        context,
        design,
        values: &values,
        responses,
    };
    let size = subsample_size(design.features.len());
    let basis = fitter.decorrelate(&try_collect(
        Random::new(0, 0)
            .spread(size, used.len())
            .map(|at| used[at]),
    )?)?;
    let patience = Patience {
        sweeps: settings.max_sweeps,
        tolerance: settings.tolerance,
    };
    let (sweeps, settled) = fitter.sweep(&basis, &used, &mut terms, patience)?;
    let mut inliers = zeroed_vec(rows)?;
    used.iter()
        .for_each(|&row| inliers[order[row as usize] as usize] = true);
    Ok(TheilSenFit {
        terms,
        inliers: Some(inliers),
        sweeps,
        settled,
    })
}

/// An order of the rows that depends on their values alone, so that the subsample does too.
fn canonical_order(context: &Context, matrix: &Matrix, y: &[f64]) -> Result<Vec<u32>> {
    let mut order = try_collect(
        sorted(context, y.len(), |row| y[row])?
            .iter()
            .map(|&(_, row)| row as u32),
    )?;
    for ties in order
        .chunk_by_mut(|&a, &b| y[a as usize] == y[b as usize])
        .filter(|ties| ties.len() > 1)
    {
        let values = matrix.copy_rows(context, ties)?;
        let row = |at: usize| values[at..].iter().step_by(ties.len());
        let mut places = try_collect(0..ties.len())?;
        places.sort_unstable_by(|&a, &b| {
            row(a)
                .partial_cmp(row(b))
                .unwrap_or(std::cmp::Ordering::Equal)
        });
        let by_features = try_collect(places.into_iter().map(|at| ties[at]))?;
        ties.copy_from_slice(&by_features);
    }
    Ok(order)
}
