//! Outliers that are not scattered, but follow a straight line in the fitted values.
//!
//! A slope of 1 describes a shifted copy of the inliers, and a slope of 0 a noise floor or a cluster.

use crate::Result;
use crate::numeric::{NORMAL_MAD, Spread, bounded, try_collect};
use crate::parallel::Context;

/// A total weight, or a share of a sum of squares, below this determines nothing.
const NEGLIGIBLE: f64 = 1e-6;

/// The outliers scatter about `level + slope * (fitted - pivot)`.
#[derive(Clone, Copy)]
pub(super) struct OutlierLine {
    /// The share of all rows that follow the line.
    pub share: f64,
    pub pivot: f64,
    pub level: f64,
    pub slope: f64,
    pub scale: f64,
}

/// Weighted sums for refitting the line. `x` is the fitted value less the pivot and `z` the residual
/// from the line, both in units of the line's scale.
pub(super) struct LineMoments {
    /// The expected number of rows on the line.
    pub count: f64,
    pub weight: f64,
    pub x: f64,
    pub z: f64,
    pub xx: f64,
    pub xz: f64,
    pub zz: f64,
}

impl OutlierLine {
    /// Takes the level and the scale from the `(y, fitted)` of some outliers, and keeps the rest.
    pub fn placed_through<'a>(
        self,
        context: &Context,
        outliers: impl Iterator<Item = (&'a f64, &'a f64)>,
        min_scale: f64,
    ) -> Result<Self> {
        let level = |(y, fitted): (&f64, &f64)| bounded(y - self.slope * (fitted - self.pivot));
        let spread = Spread::of(context, &try_collect(outliers.map(level))?)?;
        let scale = if spread.is_mostly_constant {
            0.0
        } else {
            spread.deviation / NORMAL_MAD
        };
        Ok(Self {
            level: spread.centre,
            scale: scale.max(min_scale),
            ..self
        })
    }

    /// The M step for the line: weighted least squares of its residuals on the fitted values.
    pub fn refit(self, moments: &LineMoments, min_scale: f64) -> Self {
        let &LineMoments {
            weight,
            x,
            z,
            xx,
            xz,
            zz,
            ..
        } = moments;
        if weight < NEGLIGIBLE {
            return self;
        }
        let centred_xx = xx - x * x / weight;
        let has_slope = centred_xx > NEGLIGIBLE * xx;
        let tilt = if has_slope {
            (xz - x * z / weight) / centred_xx
        } else {
            0.0
        };
        let shift = (z - tilt * x) / weight;
        let variance = (zz - shift * z - tilt * xz).max(0.0) / residual_df(weight, 1.0);
        Self {
            level: self.level + shift * self.scale,
            slope: self.slope + tilt,
            scale: (self.scale * variance.sqrt()).max(min_scale),
            ..self
        }
    }
}

/// The residual degrees of freedom, kept at half a row or more so that they can be divided by.
pub(super) fn residual_df(rows: f64, unknowns: f64) -> f64 {
    (rows - unknowns).max(0.5)
}
