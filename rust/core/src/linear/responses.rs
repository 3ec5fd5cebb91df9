//! The targets of a regression, and the weights of its rows.

use std::borrow::Cow;

use super::design::SPREAD_SAMPLE;
use super::tile::TileRows;
use crate::numeric::{Random, Spread, try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::{Error, Result};

/// The values of y, with the centre and spread of each target.
pub struct Responses<'a> {
    /// One target after another.
    pub(crate) values: Cow<'a, [f64]>,
    /// The caller's weights, which are all positive.
    pub(crate) weights: Option<Cow<'a, [f64]>>,
    pub(crate) spreads: Vec<Spread>,
    /// The relative precision in which the caller held y.
    pub(crate) epsilon: f64,
}

impl<'a> Responses<'a> {
    /// `values` holds one target of `rows` values after another.
    pub fn new(
        context: &Context,
        rows: usize,
        values: &'a [f64],
        weights: Option<&'a [f64]>,
        epsilon: f64,
    ) -> Result<Self> {
        let spread = |target: &[f64]| {
            Spread::of(
                context,
                &try_collect(
                    Random::new(0, 0)
                        .spread(SPREAD_SAMPLE, rows)
                        .map(|row| target[row]),
                )?,
            )
        };
        let spreads = values
            .chunks_exact(rows)
            .map(spread)
            .collect::<Result<_>>()?;
        Ok(Self {
            values: values.into(),
            weights: weights.map(Cow::from),
            spreads,
            epsilon,
        })
    }

    pub fn subset(&self, rows: &[u32], weights: Option<Vec<f64>>) -> Result<Responses<'static>> {
        let mut values = zeroed_vec(self.targets() * rows.len())?;
        for (target, out) in values.chunks_exact_mut(rows.len()).enumerate() {
            TileRows::Listed(rows).gather(self.target(target), 1, out);
        }
        let weights = weights.map(Cow::from);
        let spreads = self.spreads.clone();
        Ok(Responses {
            values: values.into(),
            weights,
            spreads,
            epsilon: self.epsilon,
        })
    }

    /// The same values, with other weights.
    pub(crate) fn with_weights<'w>(&'w self, weights: Option<&'w [f64]>) -> Responses<'w> {
        let values = Cow::from(&*self.values);
        let weights = weights.map(Cow::from);
        Responses {
            values,
            weights,
            spreads: self.spreads.clone(),
            epsilon: self.epsilon,
        }
    }

    /// Refuses a y so small that dividing by its rounding error would overflow.
    pub(crate) fn check_range(&self) -> Result<()> {
        let is_tiny = |spread: &Spread| {
            spread.deviation > 0.0 && spread.deviation * f64::EPSILON < f64::MIN_POSITIVE
        };
        match self.spreads.iter().any(is_tiny) {
            true => Err(Error::Invalid(
                "y varies by less than 1e-292, which is out of the range of this fit; rescale y"
                    .into(),
            )),
            false => Ok(()),
        }
    }

    pub fn targets(&self) -> usize {
        self.spreads.len()
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.targets()
    }

    pub(crate) fn target(&self, target: usize) -> &[f64] {
        &self.values[target * self.rows()..][..self.rows()]
    }

    /// The rounding error of a typical value of a target.
    pub(crate) fn rounding(&self, target: usize) -> f64 {
        self.spreads[target].rounding(self.epsilon)
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }
}
