//! The fit to all rows, seen as a weighted least-squares fit.

use super::refitter::Refitter;
use crate::error::overflow;
use crate::linear::{Design, LinearModel, Rows, Triangle};
use crate::numeric::{Buffer, bounded, median, try_collect};
use crate::parallel::{CHUNK, Context};
use crate::regression::dataset::Dataset;
use crate::regression::fit::{Fit, inlier_scale, residuals};
use crate::robust::Residuals;
use crate::{Error, Result};

/// The bisquare's usual cutoff in scales, at which it is 95% efficient under normal noise.
const EFFICIENT_CUTOFF: f64 = 4.685;

/// Outliers inflate an estimator's own scale by up to this factor, at 40% of the rows. If the inliers seem
/// more precise than that explains, most of them are in a pile, for which that scale has allowed.
const MAX_SCALE_INFLATION: f64 = 2.0;

/// On its own data, a refit ends within a small share of the noise from the fit. One that moves the median
/// row by more than this share was given other data.
const MAX_DRIFT: f64 = 0.5;

/// A least-squares fit with fixed weights, which moves with the data much as the estimator does.
pub(super) struct Baseline<'a> {
    /// The estimator's own refit to all rows.
    pub model: LinearModel,
    pub inliers: Vec<bool>,
    pub noise: f64,
    /// Without the columns that the weighted rows do not determine.
    pub design: Design<'a>,
    /// The robustness weights times the caller's.
    pub weights: Buffer<f64>,
    /// The factor `R` of `X'WX = R'R`.
    pub triangle: Triangle,
    /// Those of the least-squares fit, over the `unit`. They are 0 in the rows of no weight.
    pub residuals: Buffer<f64>,
    /// The noise, or the floating-point error if that is larger.
    pub unit: f64,
}

impl<'a> Baseline<'a> {
    pub fn new(context: &Context, dataset: &'a Dataset, refitter: &Refitter) -> Result<Self> {
        let Fit {
            model,
            mut weights,
            inliers,
            scale,
            ..
        } = refitter.refit(context, dataset, 0)?;
        let y = dataset.targets();
        let mut design = dataset.design(context)?;
        let mut errors = residuals(context, &dataset.x, y, &model)?;
        let noise =
            inlier_scale(context, dataset, &model, &inliers)?.max(scale / MAX_SCALE_INFLATION);
        let unit = noise.max(rounding(context, dataset, &design, &model)?);

        if refitter.takes_medians() {
            // Medians have no weights, so a bisquare fit nearby stands in.
            let values = &errors;
            Residuals {
                context,
                values,
                counts: None,
            }
            .weigh(EFFICIENT_CUTOFF * unit, &mut weights)?;
            let responses = dataset.responses(context)?;
            let nearby = design.fit(
                context,
                &responses,
                Rows::Weighted(&weights),
                Some(&model.terms),
            )?;
            errors = residuals(context, &dataset.x, y, &nearby.ok_or_else(overflow)?)?;
        }
        if let Some(given) = &dataset.weights {
            for (weight, given) in weights.iter_mut().zip(given.iter()) {
                *weight *= given;
            }
        }
        context.fill(&mut errors, CHUNK, |rows, errors| {
            for (error, &weight) in errors.iter_mut().zip(&weights[rows]) {
                *error = if weight > 0.0 {
                    *error * unit.recip()
                } else {
                    0.0
                };
            }
            Ok(())
        })?;

        let mut triangle = design.weighted_triangle(context, &weights)?;
        let is_determined = |unknown: usize| triangle.at(unknown, unknown) != 0.0;
        if !(0..design.unknowns()).all(is_determined) {
            let mut unknowns = usize::from(design.intercept)..;
            design
                .features
                .retain(|_| unknowns.next().is_some_and(is_determined));
            triangle = design.weighted_triangle(context, &weights)?;
        }
        Ok(Self {
            model,
            inliers,
            noise,
            design,
            weights,
            triangle,
            residuals: errors,
            unit,
        })
    }

    /// Refuses data on which the estimator leaves the caller's fit far behind.
    pub fn check_is_near(
        &self,
        context: &Context,
        dataset: &Dataset,
        given: &LinearModel,
        is_dithered: bool,
    ) -> Result<()> {
        let before = residuals(context, &dataset.x, dataset.targets(), given)?;
        let after = residuals(context, &dataset.x, dataset.targets(), &self.model)?;
        let moves = try_collect(
            before
                .iter()
                .zip(after.iter())
                .map(|(a, b)| bounded(a - b).abs()),
        )?;
        // Leaving a tie moves a fit by up to half a step, and the noise is then a third of one or more.
        let limit = if is_dithered {
            3.0 * MAX_DRIFT
        } else {
            MAX_DRIFT
        };
        if median(context, &moves, |&distance| distance)? > limit * self.unit {
            return Err(Error::Invalid(
                "the data does not match the fit; pass the X and y that it was fitted on, or fit it \
                 again if an earlier release made it"
                    .into(),
            ));
        }
        Ok(())
    }
}

/// The size of the floating-point error in a residual. It is never 0.
fn rounding(
    context: &Context,
    dataset: &Dataset,
    design: &Design,
    model: &LinearModel,
) -> Result<f64> {
    let responses = dataset.responses(context)?;
    let of_spread = f64::EPSILON * responses.spreads[0].deviation;
    let error = design.rounding(&model.terms) + responses.rounding(0) + of_spread;
    Ok(bounded(error).max(f64::MIN_POSITIVE))
}
