//! Theil-Sen regression on a matrix.
//!
//! With several features, a start from the central rows of a subsample shows which rows are gross
//! outliers. Exact slopes, taken feature by feature, then settle on all the other rows.

use super::line::median_residual;
use super::sweeps::{Fitter, Patience, START};
use crate::error::no_varying_column;
use crate::linear::{Design, Matrix, Responses};
use crate::numeric::{Random, order_statistics, try_collect};
use crate::parallel::Context;
use crate::ransac::{Linear, inliers_from};
use crate::slopes::{PairSlopes, Point, sorted};
use crate::{Error, Result};

/// Enough rows to decorrelate the columns to a few percent.
fn subsample_size(features: usize) -> usize {
    1024.max(24 * features)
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
    Err(Error::Invalid("the coefficients overflow float64; rescale X or y".into()))
}

fn fit_one_feature(
    context: &Context,
    x: &[f64],
    y: &[f64],
    intercept: bool,
) -> Result<TheilSenFit> {
    context.expect_steps(2);
    let point = |at: usize| Point { x: x[at], y: y[at] };
    let terms = if intercept {
        let mut slopes = PairSlopes::new(context, x.len(), point)?;
        context.add_steps(1);
        let slope = slopes.median()?;
        [slope, median_residual(context, slopes.points(), slope)?]
    } else {
        let points = try_collect((0..x.len()).map(point).filter(|point| point.x != 0.0))?;
        context.add_steps(1);
        [median_ratio(context, &points)?, 0.0]
    };
    context.add_steps(1);
    if terms[0].is_nan() {
        return Err(no_varying_column(intercept));
    }
    Ok(TheilSenFit { terms: terms.into(), sweeps: 1, settled: true })
}

/// The median slope from the origin, with the middle two averaged as fractions.
fn median_ratio(context: &Context, points: &[Point]) -> Result<f64> {
    if points.is_empty() {
        return Ok(f64::NAN);
    }
    let ratio = |point: &Point| point.y / point.x;
    let middle =
        order_statistics(context, points, ratio, [(points.len() - 1) / 2, points.len() / 2])?;
    let exact = |slope: f64| {
        Some(
            Point { x: 0.0, y: 0.0 }
                .exact_slope_to(*points.iter().find(|point| ratio(point) == slope)?),
        )
    };
    Ok(exact(middle[0])
        .zip(exact(middle[1]))
        .map_or(f64::NAN, |(lower, upper)| lower.midpoint(&upper).round()))
}

fn fit_several_features(
    context: &Context,
    matrix: &Matrix,
    y: &[f64],
    settings: TheilSenSettings,
) -> Result<TheilSenFit> {
    let order = canonical_order(context, matrix, y)?;
    let (rows, width) = (order.len(), matrix.columns());
    let (values, y) = (
        matrix.copy_rows(context, &order)?,
        try_collect(order.iter().map(|&row| y[row as usize]))?,
    );
    let design = Design::new(
        context,
        Matrix::from_columns(rows, &*values),
        settings.intercept,
        settings.epsilons.0,
    )?;
    let column = |feature: usize| &values[design.features[feature].column * rows..][..rows];
    if let [only] = design.features[..] {
        let mut fit = fit_one_feature(context, column(0), &y, settings.intercept)?;
        let (slope, intercept) = (fit.terms[0], fit.terms[1]);
        fit.terms = vec![0.0; width + 1];
        (fit.terms[only.column], fit.terms[width]) = (slope, intercept);
        return Ok(fit);
    }

    let responses = Responses::new(context, rows, &y, None, settings.epsilons.1)?;
    let linear = Linear::new(design, responses);
    let Linear { design, responses, .. } = &linear;
    let fitter = Fitter { context, design, values: &values, responses };
    let size = subsample_size(design.features.len());
    // The start is rough anyway, and takes most of the slopes.
    let mut subsample =
        try_collect(Random::new(settings.seed, 0).spread(size / 4, rows).map(|row| row as u32))?;
    subsample.extend(design.rare_rows(context, &subsample)?);

    let mut terms = vec![0.0; width + 1];
    // A far cluster would pass for correlation, so it is left out of the decorrelation too.
    let basis = fitter.decorrelate(&fitter.central_rows(&fitter.axes(&subsample)?, &subsample)?)?;
    let central = fitter.central_rows(&basis, &subsample)?;
    fitter.settle(&basis, &central, &mut terms, START)?;
    let start = fitter.nearest_rows(&central, &terms)?;

    let mut used = try_collect(0..rows as u32)?;
    if let Some(consensus) = inliers_from(context, &linear, &start, settings.seed)? {
        let is_used = consensus.trusted.unwrap_or(consensus.inliers);
        used.retain(|&row| is_used[row as usize]);
        terms = consensus.model.terms;
    }
    let trusted =
        try_collect(Random::new(settings.seed, 1).spread(size, used.len()).map(|at| used[at]))?;
    let basis = fitter.decorrelate(&trusted)?;
    let patience = Patience { sweeps: settings.max_sweeps, tolerance: settings.tolerance };
    let (sweeps, settled) = fitter.settle(&basis, &used, &mut terms, patience)?;
    Ok(TheilSenFit { terms, sweeps, settled })
}

/// An order of the rows that depends on their values alone, so that the subsample does too.
fn canonical_order(context: &Context, matrix: &Matrix, y: &[f64]) -> Result<Vec<u32>> {
    let mut order =
        try_collect(sorted(context, y.len(), |row| y[row])?.iter().map(|&(_, row)| row as u32))?;
    for ties in
        order.chunk_by_mut(|&a, &b| y[a as usize] == y[b as usize]).filter(|ties| ties.len() > 1)
    {
        let values = matrix.copy_rows(context, ties)?;
        let row = |at: usize| values[at..].iter().step_by(ties.len());
        let mut places = try_collect(0..ties.len())?;
        places.sort_unstable_by(|&a, &b| {
            row(a).partial_cmp(row(b)).unwrap_or(std::cmp::Ordering::Equal)
        });
        let by_features = try_collect(places.into_iter().map(|at| ties[at]))?;
        ties.copy_from_slice(&by_features);
    }
    Ok(order)
}
