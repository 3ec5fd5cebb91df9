//! The MM estimator (Yohai 1987).
//!
//! An S-estimate finds the scale of the noise, and withstands half of the rows being outliers. An
//! M-estimate then starts from it with that scale held fixed, and a wider bisquare makes it efficient.

mod collapse;
mod fast_s;
mod irls;
mod levels;

use super::dataset::Dataset;
use super::fit::{Fit, SearchStats, residuals};
use super::trials::{LeastSquares, WarmStart};
use crate::Result;
use crate::linear::Rows;
use crate::numeric::{Buffer, try_collect};
use crate::parallel::Context;
use crate::robust::{Residuals, capped_weights};
use collapse::{Collapse, find_collapse};
use fast_s::find_start;
use irls::{Convergence, Descent, Estimate, Irls, Stage};

#[derive(Clone, Copy)]
pub struct MmOptions {
    /// The cutoff of the final bisquare, in scales.
    pub tuning_constant: f64,
    pub max_steps: usize,
    /// Relative to the scale.
    pub tolerance: f64,
    pub seed: u64,
}

impl MmOptions {
    fn convergence(self) -> Convergence {
        Convergence {
            max_steps: self.max_steps,
            tolerance: self.tolerance,
        }
    }
}

pub(super) fn fit(
    context: &Context,
    dataset: &Dataset,
    options: MmOptions,
    start: Option<WarmStart>,
) -> Result<Fit> {
    let mut fit = fit_weighted_rows(context, dataset, options, start)?;
    if let Some(weightless) = &dataset.weightless {
        let residuals = residuals(context, &weightless.x, weightless.targets(), &fit.model)?;
        let weights = robustness_weights(context, &residuals, fit.scale, fit.cutoff)?;
        fit.insert_weightless_rows(dataset, &weights)?;
    }
    Ok(fit)
}

fn fit_weighted_rows(
    context: &Context,
    dataset: &Dataset,
    options: MmOptions,
    warm_start: Option<WarmStart>,
) -> Result<Fit> {
    let learner = LeastSquares::of(context, dataset)?;
    learner.responses.check_range()?;
    let mut start = s_estimate(context, &learner, options, warm_start)?;
    match find_collapse(context, &learner, &start.estimate)? {
        None => {}
        Some(Collapse::Rounding { scale }) => start.estimate.scale = scale,
        Some(Collapse::Stuck { value }) => {
            let y = dataset.targets();
            let others = try_collect((0..y.len() as u32).filter(|&row| y[row as usize] != value))?;
            let others = dataset.subset(context, &others)?;
            return with_stuck_rows(
                y,
                value,
                fit_weighted_rows(context, &others, options, warm_start)?,
            );
        }
        Some(Collapse::Floor { scale, model }) => {
            // The start may pass through the pile and any one row, so the Huber fit competes with it.
            let irls = Irls::new(context, &learner.design, &learner.responses);
            let huber = irls.estimate(model)?;
            let cutoff = options.tuning_constant * scale;
            let rho = |estimate: &Estimate| {
                irls.weighted(&estimate.residuals)
                    .sums(cutoff)
                    .map(|sums| sums.rho)
            };
            if rho(&huber)? < rho(&start.estimate)? {
                start.estimate = huber;
            }
            start.estimate.scale = scale;
        }
    }
    m_estimate(context, &learner, start, options)
}

/// Extends a fit of the rows that are not `stuck` to all rows of `y`. The stuck ones get no weight.
fn with_stuck_rows(y: &[f64], stuck: f64, others: Fit) -> Result<Fit> {
    let mut weights = Buffer::zeroed(y.len())?;
    let places = weights.iter_mut().zip(y).filter(|(_, y)| **y != stuck);
    for ((place, _), &weight) in places.zip(others.weights.iter()) {
        *place = weight;
    }
    Ok(Fit {
        inliers: try_collect(weights.iter().map(|&weight| weight > 0.0))?,
        weights,
        ..others
    })
}

fn s_estimate(
    context: &Context,
    learner: &LeastSquares,
    options: MmOptions,
    warm_start: Option<WarmStart>,
) -> Result<Descent> {
    let LeastSquares {
        design, responses, ..
    } = learner;
    let capped = |given| capped_weights(given, design.unknowns());
    let weights = responses.weights.as_deref().map(capped).transpose()?;
    let start = find_start(
        context,
        learner,
        weights.as_deref(),
        options.seed,
        warm_start,
    )?;
    let responses = responses.with_weights(weights.as_deref());
    let irls = Irls::new(context, design, &responses);
    irls.descend(irls.estimate(start)?, Stage::Scale, options.convergence())
}

fn m_estimate(
    context: &Context,
    learner: &LeastSquares,
    start: Descent,
    options: MmOptions,
) -> Result<Fit> {
    let LeastSquares {
        design, responses, ..
    } = learner;
    let irls = Irls::new(context, design, responses);
    let rounding = irls.rounding(&start.estimate.model);
    let is_exact = start.estimate.scale <= rounding;
    let scale = if is_exact { 0.0 } else { start.estimate.scale };
    let cutoff = options.tuning_constant * scale.max(rounding);

    let mut end = if is_exact {
        Descent {
            steps: 0,
            converged: true,
            ..start
        }
    } else {
        let end = irls.descend(
            start.estimate,
            Stage::Fixed { cutoff },
            options.convergence(),
        )?;
        Descent {
            converged: start.converged && end.converged,
            ..end
        }
    };
    let weights = robustness_weights(context, &end.estimate.residuals, scale, cutoff)?;
    if is_exact {
        // Most rows lie on the plane, and least squares on all of them finds it most precisely.
        let model = &mut end.estimate.model;
        if let Some(refit) = design.fit(
            context,
            responses,
            Rows::Weighted(&weights),
            Some(&model.terms),
        )? {
            *model = refit;
        }
    }
    Ok(Fit {
        model: end.estimate.model,
        scale,
        inliers: try_collect(weights.iter().map(|&weight| weight > 0.0))?,
        weights,
        cutoff,
        iterations: end.steps,
        converged: end.converged,
        search: SearchStats::default(),
    })
}

/// The bisquare weights. At a scale of 0, the rows on the plane get 1 and the others 0.
fn robustness_weights(
    context: &Context,
    residuals: &[f64],
    scale: f64,
    cutoff: f64,
) -> Result<Buffer<f64>> {
    let mut weights = Buffer::zeroed(residuals.len())?;
    if scale > 0.0 {
        Residuals {
            context,
            values: residuals,
            counts: None,
        }
        .weigh(cutoff, &mut weights)?;
    } else {
        for (weight, residual) in weights.iter_mut().zip(residuals) {
            *weight = f64::from(residual.abs() <= cutoff);
        }
    }
    Ok(weights)
}
