//! Iteratively reweighted least squares under the bisquare, for both stages of the MM estimator.

use crate::Result;
use crate::linear::{Design, LinearModel, Responses, Rows};
use crate::numeric::{Buffer, bounded};
use crate::parallel::{CHUNK, Context, vectorized};
use crate::regression::fit::residuals;
use crate::robust::{Residuals, S_TUNING_CONSTANT};

/// A plain step is shorter than Newton's by about the mean weight over the mean slope of psi. It is
/// stretched by that ratio, if the objective then falls. For normal noise the ratio is 2.2 in the first
/// stage, so this limit only stops wild steps.
const MAX_STRETCH: f64 = 3.0;

#[derive(Clone, Copy)]
pub(super) enum Stage {
    /// The S-estimate minimises the M-estimate of scale.
    Scale,
    /// The M-estimate minimises the sum of rho, with the scale and so this cutoff held fixed.
    Fixed { cutoff: f64 },
}

#[derive(Clone, Copy)]
pub(super) struct Convergence {
    pub max_steps: usize,
    /// Steps end when they change the estimate by less than this many scales.
    pub tolerance: f64,
}

pub(super) struct Estimate {
    pub model: LinearModel,
    pub residuals: Buffer<f64>,
    pub scale: f64,
    /// What the current stage minimises.
    objective: f64,
}

pub(super) struct Descent {
    pub estimate: Estimate,
    pub steps: usize,
    pub converged: bool,
}

pub(super) struct Irls<'a> {
    pub context: &'a Context<'a>,
    pub design: &'a Design<'a>,
    responses: &'a Responses<'a>,
    /// The scale is the one at which rho adds up to this: half of the residual degrees of freedom.
    rho_target: f64,
}

impl<'a> Irls<'a> {
    pub fn new(context: &'a Context, design: &'a Design, responses: &'a Responses) -> Self {
        let rows = design.rows() as f64;
        let mean_weight = responses
            .weights
            .as_ref()
            .map_or(1.0, |weights| weights.iter().sum::<f64>() / rows);
        // A target of 0 would have no root, so an interpolating fit keeps half a row.
        let residual_df = (rows - design.unknowns() as f64).max(0.5);
        Self {
            context,
            design,
            responses,
            rho_target: mean_weight * residual_df / 2.0,
        }
    }

    pub fn weighted<'r>(&'r self, values: &'r [f64]) -> Residuals<'r> {
        Residuals {
            context: self.context,
            values,
            counts: self.responses.weights.as_deref(),
        }
    }

    /// The size of the floating-point error in a residual.
    pub fn rounding(&self, model: &LinearModel) -> f64 {
        let error = self.design.rounding(&model.terms) + self.responses.rounding(0);
        bounded(error).abs().max(f64::MIN_POSITIVE)
    }

    /// A model with its residuals and their scale.
    pub fn estimate(&self, model: LinearModel) -> Result<Estimate> {
        self.evaluate(model, Stage::Scale, None)
    }

    fn evaluate(
        &self,
        model: LinearModel,
        stage: Stage,
        last_scale: Option<f64>,
    ) -> Result<Estimate> {
        let residuals = residuals(
            self.context,
            &self.design.matrix,
            self.responses.target(0),
            &model,
        )?;
        let weighted = self.weighted(&residuals);
        let scale = match (stage, last_scale) {
            (Stage::Fixed { .. }, Some(scale)) => scale,
            _ => weighted.m_scale(self.rho_target, last_scale, self.rounding(&model))?,
        };
        let objective = match stage {
            Stage::Scale => scale,
            Stage::Fixed { cutoff } => weighted.sums(cutoff)?.rho,
        };
        Ok(Estimate {
            model,
            residuals,
            scale,
            objective,
        })
    }

    /// Descends from an estimate of the first stage to a local minimum of the given one.
    pub fn descend(
        &self,
        mut estimate: Estimate,
        stage: Stage,
        convergence: Convergence,
    ) -> Result<Descent> {
        if let Stage::Fixed { cutoff } = stage {
            estimate.objective = self.weighted(&estimate.residuals).sums(cutoff)?.rho;
        }
        let mut weights = Buffer::zeroed(self.design.rows())?;
        for steps in 1..=convergence.max_steps {
            let Some(next) = self.step(&estimate, stage, &mut weights)? else {
                return Ok(Descent {
                    estimate,
                    steps,
                    converged: true,
                });
            };
            let change = match stage {
                // Only the scale of the S-estimate is needed, and it settles far sooner than the fit.
                Stage::Scale => estimate.scale - next.scale,
                Stage::Fixed { .. } => self.largest_move(&estimate, &next, &weights)?,
            };
            let limit = convergence.tolerance * estimate.scale + self.rounding(&estimate.model);
            estimate = next;
            if change <= limit {
                return Ok(Descent {
                    estimate,
                    steps,
                    converged: true,
                });
            }
        }
        Ok(Descent {
            estimate,
            steps: convergence.max_steps,
            converged: false,
        })
    }

    /// One step, which leaves its weights in `weights`. `None` if the refit overflows.
    fn step(&self, from: &Estimate, stage: Stage, weights: &mut [f64]) -> Result<Option<Estimate>> {
        let cutoff = match stage {
            Stage::Scale => S_TUNING_CONSTANT * from.scale,
            Stage::Fixed { cutoff } => cutoff,
        };
        let residuals = self.weighted(&from.residuals);
        residuals.weigh(cutoff, weights)?;
        let previous = Some(&*from.model.terms);
        let Some(refit) = self.design.fit(
            self.context,
            self.responses,
            Rows::Weighted(weights),
            previous,
        )?
        else {
            return Ok(None);
        };
        let sums = residuals.sums(cutoff)?;
        let stretch = (sums.weight / sums.psi_slope.max(f64::MIN_POSITIVE)).clamp(1.0, MAX_STRETCH);
        let mut stretched = refit.clone();
        for (term, old) in stretched.terms.iter_mut().zip(&from.model.terms) {
            *term = bounded(*term + (stretch - 1.0) * (*term - old));
        }
        let next = self.evaluate(stretched, stage, Some(from.scale))?;
        if next.objective > from.objective {
            // The plain step never raises the objective.
            return self.evaluate(refit, stage, Some(from.scale)).map(Some);
        }
        Ok(Some(next))
    }

    /// The largest change of a residual, times that row's weight.
    fn largest_move(&self, from: &Estimate, to: &Estimate, weights: &[f64]) -> Result<f64> {
        let pieces = self.context.map_ranges(weights.len(), CHUNK, |rows| {
            let before = &from.residuals[rows.clone()];
            let after = &to.residuals[rows.clone()];
            Ok(vectorized!(
                self.context,
                largest_difference(before, after, &weights[rows])
            ))
        })?;
        Ok(pieces.into_iter().fold(0.0, f64::max))
    }
}

#[inline(always)]
fn largest_difference(first: &[f64], second: &[f64], weights: &[f64]) -> f64 {
    // Positive floats compare as their bits do, and unlike a maximum of floats, that vectorises.
    let mut largest = 0;
    for ((first, second), weight) in first.iter().zip(second).zip(weights) {
        largest = (bounded(first - second) * weight)
            .abs()
            .to_bits()
            .max(largest);
    }
    f64::from_bits(largest)
}
