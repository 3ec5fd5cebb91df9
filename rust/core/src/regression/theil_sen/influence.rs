//! How much each row moves a Theil-Sen fit. The products of these add up to its covariance.
//!
//! A slope makes Kendall's S of the residuals 0. Each row's share of S is its influence (Hoeffding
//! 1948), and Sen's (1968) interval turns S into a slope. Neither assumes equal noise.

use super::directions::decorrelate;
use super::regressors::combine;
use crate::Result;
use crate::numeric::{order_statistics, try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::rank::limit_ranks;
use crate::regression::dataset::Dataset;
use crate::slopes::{PairSlopes, Point, sorted};

/// Densities are read off order statistics that lie this many standard errors to either side.
const SPAN: f64 = 2.0;

/// So many rows count as near the fit: a power of all, so that they are many and yet a small share.
const NEAR_POWER: f64 = 0.7;

/// For each column and then the intercept, the influence of every row. The intercept is the one at
/// the origins that come second. A column that has no slope of its own gets NaN.
pub fn theil_sen_influences(
    context: &Context,
    dataset: &Dataset,
    residuals: &[f64],
) -> Result<(Vec<f64>, Vec<f64>)> {
    let rows = dataset.rows();
    let width = dataset.x.columns();
    let intercept = dataset.intercept;
    let values = dataset.x.to_columns(context)?;
    let design = dataset.design(context)?;
    let basis = decorrelate(context, &design, &try_collect(0..rows as u32)?)?;
    let along = context.map(basis.iter(), |direction| {
        let x = combine(context, &design.matrix, &direction.terms)?;
        match (intercept, design.features.len()) {
            (false, 1) => median_influences(
                context,
                &try_collect(x.iter().zip(residuals).map(|(x, residual)| residual / x))?,
            ),
            _ => slope_influences(context, &x, residuals, intercept),
        }
    })?;

    // Residuals are smaller than the noise, by the share of the rows that the fit passes through.
    let inflation = rows as f64 / (rows as f64 - design.unknowns() as f64).max(1.0);
    let mut influences = zeroed_vec(rows * (width + 1))?;
    let (of_slopes, of_intercept) = influences.split_at_mut(rows * width);
    if intercept {
        of_intercept.copy_from_slice(&median_influences(context, residuals)?);
    }
    for (column, out) in of_slopes.chunks_exact_mut(rows).enumerate() {
        if !basis.iter().any(|direction| direction.column == column) {
            out.fill(f64::NAN);
        }
        for (direction, along) in basis
            .iter()
            .zip(&along)
            .filter(|pair| pair.0.terms[column] != 0.0)
        {
            out.iter_mut()
                .zip(along)
                .for_each(|(out, along)| *out += direction.terms[column] * along);
        }
    }
    influences
        .iter_mut()
        .for_each(|influence| *influence *= inflation.sqrt());
    let origins = if intercept {
        pivot(context, &values, residuals)?
    } else {
        vec![0.0; width]
    };
    Ok((influences, origins))
}

/// The place in X where the median residual does not move with the slopes: among the rows near it.
fn pivot(context: &Context, columns: &[f64], residuals: &[f64]) -> Result<Vec<f64>> {
    let rows = residuals.len();
    let nearest = ((rows as f64).powf(NEAR_POWER) as usize).min(rows - 1);
    let [reach] = order_statistics(context, residuals, |residual| residual.abs(), [nearest])?;
    let near = try_collect((0..rows).filter(|&row| residuals[row].abs() <= reach))?;
    let mean = |column: &[f64]| {
        near.iter()
            .map(|&row| column[row] / near.len() as f64)
            .sum()
    };
    try_collect(columns.chunks_exact(rows).map(mean))
}

/// The influences on a median of about 0. Values that are not finite have none.
fn median_influences(context: &Context, values: &[f64]) -> Result<Vec<f64>> {
    let finite = try_collect(values.iter().copied().filter(|value| value.is_finite()))?;
    let Some(last) = finite.len().checked_sub(1) else {
        return zeroed_vec(values.len());
    };
    let low = ((last as f64 - SPAN * (finite.len() as f64).sqrt()) / 2.0).round() as usize;
    let [bottom, top] = order_statistics(context, &finite, |&value| value, [low, last - low])?;
    let per_sign = (top - bottom) / (2 * (last - 2 * low).max(1)) as f64;
    // The middle value has no side, and would have one in another sample.
    try_collect(values.iter().map(|value| {
        if value.is_finite() {
            per_sign.copysign(*value)
        } else {
            0.0
        }
    }))
}

/// The influences on a Theil-Sen slope of about 0. Without an intercept, each point has an image.
fn slope_influences(context: &Context, x: &[f64], y: &[f64], intercept: bool) -> Result<Vec<f64>> {
    let rows = x.len();
    let point = |at: usize| {
        if at < rows {
            Point { x: x[at], y: y[at] }
        } else {
            Point {
                x: -x[at - rows],
                y: -y[at - rows],
            }
        }
    };
    // The order of the engine's own points: by x, and then by y.
    let mut order = sorted(context, if intercept { rows } else { 2 * rows }, |at| {
        point(at).x
    })?;
    for ties in order
        .chunk_by_mut(|a, b| a.0 == b.0)
        .filter(|ties| ties.len() > 1)
    {
        ties.sort_unstable_by(|a, b| point(a.1).y.total_cmp(&point(b.1).y));
    }
    let mut slopes = PairSlopes::new(context, order.len(), |at| point(order[at].1))?;
    let counts = slopes.count_per_point(0.0)?;
    let mut shares = zeroed_vec::<f64>(rows)?;
    let mut at = 0;
    let len = order.len() as f64;
    let mut by_chance = 0.0;
    for ties in order.chunk_by(|a, b| a.0 == b.0) {
        let partners = len - ties.len() as f64;
        let balance = (2 * at + ties.len()) as f64 - len;
        by_chance += ties.len() as f64 * (balance * balance + partners) / 3.0;
        for &(_, index) in ties {
            let (below, equal) = counts.of(at);
            shares[index % rows] += partners - (2 * below + equal) as f64;
            at += 1;
        }
    }
    // A few rows that decide the slope hide their own share of S, so its variance is at least what
    // it would be under equal noise.
    let squares: f64 = shares.iter().map(|share| share * share).sum();
    let error = squares.max(by_chance).sqrt();
    let last = i128::from(slopes.pairs()) - 1;
    if last < 1 {
        return Ok(vec![f64::INFINITY; rows]);
    }
    let ranks = limit_ranks(slopes.pairs(), SPAN * error).map(|rank| rank.clamp(0, last));
    let [low, high] = slopes.select_or_infinite(ranks)?;
    let per_share =
        (high - low) / (2 * (ranks[1] - ranks[0]).max(1)) as f64 * error / squares.sqrt().max(1.0);
    shares.iter_mut().for_each(|share| *share *= per_share);
    Ok(shares)
}
