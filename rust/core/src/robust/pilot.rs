//! A rough fit to the rows that are not in question, by which the others are judged.

use crate::Result;
use crate::robust::huber::huber;
use crate::robust::regressor::Regressor;
use crate::robust::subsample::Subsample;

pub(super) struct Pilot<F> {
    pub fit: F,
    /// The predictions for all rows of the subsample, one target after another.
    pub fitted: Vec<f64>,
    /// For each target, the scale of the noise in the rows that were used.
    pub scales: Vec<f64>,
}

impl<F> Pilot<F> {
    /// A Huber fit to some of the rows. `None` if it overflows.
    pub fn fit<R: Regressor<Fit = F>>(
        sample: &Subsample<R>,
        is_used: impl Fn(usize) -> bool,
    ) -> Result<Option<Self>> {
        let used = sample.filter(is_used)?;
        let Some(fit) = huber(&used)? else {
            return Ok(None);
        };
        let fitted = used.fitted(&fit)?;
        let scale = |target| {
            let rounding = used.regressor.rounding(&fit, target).max(f64::MIN_POSITIVE);
            Ok(used.scale(&fitted, target, 0.5)?.max(rounding))
        };
        Ok(Some(Self {
            fitted: sample.fitted(&fit)?,
            scales: (0..sample.targets()).map(scale).collect::<Result<_>>()?,
            fit,
        }))
    }
}
