//! What every estimator hands back.

use super::dataset::Dataset;
use crate::linear::{LinearModel, Matrix, predict};
use crate::numeric::{Buffer, Random, bounded, median, try_collect, zeroed_vec};
use crate::parallel::{CHUNK, Context, vectorized};
use crate::robust::{dominant_value, noise_of, scale_of_rounding};
use crate::{Result, TrialCounts};

/// An estimator without a scale of its own measures it on at most this many rows, to about 2%.
const SCALE_ROWS: usize = 1024;

/// A fit follows a row that is off a pile if it varies by this share of that row's distance from the pile.
/// It is flat if it follows less than this share of such rows. Both are tuned to tell counts that are
/// mostly 0 from a slope of less than one rounding step.
const MIN_FOLLOWED_DISTANCE: f64 = 0.05;
const MIN_FOLLOWED_ROWS: f64 = 0.25;

pub struct Fit {
    /// In the units of the dataset. [`Dataset::equation`] converts it to the caller's.
    pub model: LinearModel,
    /// The standard deviation of the inliers' noise, for the first target.
    pub scale: f64,
    /// How much each row counted, apart from the caller's weight: about 1 on the fit, 0 for outliers.
    pub weights: Buffer<f64>,
    pub inliers: Vec<bool>,
    /// The largest loss that an inlier may have. Infinite if the estimator has no such limit.
    pub cutoff: f64,
    /// The steps of the estimator's last stage.
    pub iterations: usize,
    pub converged: bool,
    pub search: SearchStats,
}

/// What the caller is told about a random search.
#[derive(Clone, Copy, Default)]
pub struct SearchStats {
    pub counts: TrialCounts,
    pub sample_size: usize,
}

impl Fit {
    /// Whether y is mostly one value, and the fit stays at that value even in the other rows.
    pub fn is_flat_at_a_pile(&self, context: &Context, dataset: &Dataset) -> Result<bool> {
        let rows = sampled_rows(dataset)?;
        let y = try_collect(rows.iter().map(|&row| dataset.targets()[row as usize]))?;
        let Some(pile) = dominant_value(&y, 0.5) else {
            return Ok(false);
        };
        let sample = dataset.subset(context, &rows)?;
        let residuals = residuals(context, &sample.x, &y, &self.model)?;
        let fitted = try_collect(
            y.iter()
                .zip(residuals.iter())
                .map(|(y, residual)| bounded(y - residual)),
        )?;
        let level = median(context, &fitted, |&fitted| fitted)?;
        let others = y.iter().zip(&fitted).filter(|(y, _)| **y != pile);
        let followed = others.clone().filter(|(y, fitted)| {
            (*fitted - level).abs() > MIN_FOLLOWED_DISTANCE * (*y - pile).abs()
        });
        Ok((followed.count() as f64) < MIN_FOLLOWED_ROWS * others.count() as f64)
    }

    /// Puts the rows of weight 0 back among the others, with the given robustness weights.
    pub(super) fn insert_weightless_rows(
        &mut self,
        dataset: &Dataset,
        weights: &[f64],
    ) -> Result<()> {
        let inliers = try_collect(weights.iter().map(|&weight| weight > 0.0))?;
        let mut all_weights = Buffer::zeroed(dataset.rows() + weights.len())?;
        interleave(dataset, &self.weights, weights, &mut all_weights);
        self.weights = all_weights;
        self.inliers = interleaved_mask(dataset, &self.inliers, &inliers)?;
        Ok(())
    }
}

/// A mask of the caller's rows, from one of the dataset's rows and one of its weightless rows.
pub(super) fn interleaved_mask(
    dataset: &Dataset,
    used: &[bool],
    weightless: &[bool],
) -> Result<Vec<bool>> {
    let mut mask = zeroed_vec(used.len() + weightless.len())?;
    interleave(dataset, used, weightless, &mut mask);
    Ok(mask)
}

fn interleave<T: Copy>(dataset: &Dataset, used: &[T], weightless: &[T], out: &mut [T]) {
    let parts = [dataset].into_iter().chain(dataset.weightless.as_deref());
    for (part, values) in parts.zip([used, weightless]) {
        for (row, &value) in (0..).zip(values) {
            out[part.caller_row(row) as usize] = value;
        }
    }
}

/// A weight of 1 for each inlier, and 0 for the other rows.
pub(super) fn unit_weights(context: &Context, inliers: &[bool]) -> Result<Buffer<f64>> {
    let mut weights = Buffer::zeroed(inliers.len())?;
    context.fill(&mut weights, CHUNK, |rows, weights| {
        for (weight, &is_inlier) in weights.iter_mut().zip(&inliers[rows]) {
            *weight = f64::from(is_inlier);
        }
        Ok(())
    })?;
    Ok(weights)
}

/// The finite residuals of the first target.
pub(super) fn residuals(
    context: &Context,
    x: &Matrix,
    y: &[f64],
    model: &LinearModel,
) -> Result<Buffer<f64>> {
    let mut residuals = Buffer::zeroed(x.rows())?;
    predict(context, x, &model.terms[..=x.columns()], &mut residuals)?;
    context.fill(&mut residuals, CHUNK, |rows, fitted| {
        vectorized!(context, subtract_from(&y[rows], fitted));
        Ok(())
    })?;
    Ok(residuals)
}

#[inline(always)]
fn subtract_from(y: &[f64], fitted: &mut [f64]) {
    for (fitted, y) in fitted.iter_mut().zip(y) {
        *fitted = bounded(y - *fitted);
    }
}

/// The scale of the noise about a model, for an estimator that does not find one on its way.
pub(super) fn inlier_scale(
    context: &Context,
    dataset: &Dataset,
    model: &LinearModel,
    inliers: &[bool],
) -> Result<f64> {
    let unknowns = model.terms[..=dataset.x.columns()]
        .iter()
        .filter(|&&term| term != 0.0)
        .count();
    let measure = |sample: &Dataset, inliers: &[bool]| {
        let y = &sample.targets()[..sample.rows()];
        let residuals = residuals(context, &sample.x, y, model)?;
        let unknowns = unknowns * sample.rows() / dataset.rows();
        let scale = noise_of(context, &residuals, inliers, unknowns)?;
        Ok(scale_of_rounding(y, residuals.iter().copied(), scale)?.unwrap_or(scale))
    };
    if dataset.rows() <= SCALE_ROWS {
        return measure(dataset, inliers);
    }
    let rows = sampled_rows(dataset)?;
    let inliers = try_collect(rows.iter().map(|&row| inliers[row as usize]))?;
    measure(&dataset.subset(context, &rows)?, &inliers)
}

fn sampled_rows(dataset: &Dataset) -> Result<Vec<u32>> {
    // Drawing all rows at random would take a tenth of a small fit's time.
    if dataset.rows() <= SCALE_ROWS {
        return try_collect(0..dataset.rows() as u32);
    }
    try_collect(
        Random::new(0, 0)
            .spread(SCALE_ROWS, dataset.rows())
            .map(|row| row as u32),
    )
}
