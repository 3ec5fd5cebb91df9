//! One regression for each group of a table.

use super::layout::{Layout, Places};
use crate::linear::{Design, Matrix, Responses};
use crate::numeric::try_collect;
use crate::parallel::Context;
use crate::regression::{
    Linear, MmSettings, Settings, TheilSenSettings, fit_mm, fit_ransac, fit_theil_sen,
};
use crate::{Error, Result};

/// Groups in one task.
const TASK_GROUPS: usize = 8;

#[derive(Clone, Copy)]
pub enum Estimator {
    TheilSen {
        max_sweeps: usize,
        tolerance: f64,
        seed: u64,
    },
    /// A sample may be a share of the group's rows instead.
    Ransac {
        settings: Settings,
        sample_share: Option<f64>,
    },
    Mm(MmSettings),
}

pub struct Regression<'a> {
    pub estimator: Estimator,
    pub intercept: bool,
    /// The features and then y, with NaN where a value is missing.
    pub columns: &'a [&'a [f64]],
    /// The relative precision in which the caller held each of them.
    pub epsilons: &'a [f64],
}

impl Regression<'_> {
    /// Writes a row for each group: the coefficients, the intercept, the number of inliers, and the
    /// number of complete rows. All but the last are NaN for a group that cannot be fitted.
    pub fn fit_groups(&self, context: &Context, layout: &Layout, out: &mut [f64]) -> Result<()> {
        let width = self.columns.len() + 2;
        let advance = context.take_over_progress(layout.count() as u64);
        context.fill(out, TASK_GROUPS * width, |place, out| {
            for (group, out) in (place.start / width..).zip(out.chunks_exact_mut(width)) {
                let [Places::Listed(rows), _] = layout.places(group) else {
                    continue;
                };
                let is_complete =
                    |row: &usize| self.columns.iter().all(|column| !column[*row].is_nan());
                let rows = try_collect(rows.iter().copied().filter(is_complete))?;
                let values = try_collect(
                    self.columns
                        .iter()
                        .flat_map(|column| rows.iter().map(|&row| column[row])),
                )?;
                out.fill(f64::NAN);
                out[width - 1] = rows.len() as f64;
                match self.fit(context, rows.len(), &values) {
                    Ok(Some((terms, inliers))) => {
                        out[..width - 2].copy_from_slice(&terms);
                        out[width - 2] = inliers as f64;
                    }
                    Ok(None) | Err(Error::Invalid(_)) => {}
                    Err(error) => return Err(error),
                }
                advance();
            }
            Ok(())
        })?;
        Ok(())
    }

    fn fit(
        &self,
        context: &Context,
        rows: usize,
        values: &[f64],
    ) -> Result<Option<(Vec<f64>, usize)>> {
        if rows == 0 || values.iter().any(|value| value.is_infinite()) {
            return Ok(None);
        }
        let ((x, y), intercept) = (values.split_at(values.len() - rows), self.intercept);
        let matrix = Matrix::from_columns(rows, x);
        let epsilons = (self.epsilons, self.epsilons[self.columns.len() - 1]);
        let linear = |matrix| {
            let responses = Responses::new(context, rows, y, None, epsilons.1)?;
            Ok::<_, Error>(Linear::new(
                Design::new(context, matrix, intercept, epsilons.0)?,
                responses,
            ))
        };
        let count = |inliers: &[bool]| inliers.iter().filter(|&&is_inlier| is_inlier).count();
        Ok(match self.estimator {
            Estimator::TheilSen {
                max_sweeps,
                tolerance,
                seed,
            } => {
                let settings = TheilSenSettings {
                    intercept,
                    max_sweeps,
                    tolerance,
                    seed,
                    epsilons,
                };
                let fit = fit_theil_sen(context, matrix, y, settings)?;
                Some((fit.terms, fit.inliers.as_deref().map_or(rows, count)))
            }
            Estimator::Ransac {
                mut settings,
                sample_share,
            } => {
                settings.min_samples = sample_share.map_or(settings.min_samples, |share| {
                    (share * rows as f64).ceil() as usize
                });
                if settings.min_samples > rows {
                    return Ok(None);
                }
                let outcome = fit_ransac(context, &linear(matrix)?, None, settings)?.0;
                outcome
                    .consensus
                    .map(|found| (found.fit.terms, count(&found.inliers)))
            }
            Estimator::Mm(settings) => {
                let fit = fit_mm(context, &linear(matrix)?, settings)?;
                Some((
                    fit.terms,
                    fit.weights.iter().filter(|&&weight| weight > 0.0).count(),
                ))
            }
        })
    }
}
