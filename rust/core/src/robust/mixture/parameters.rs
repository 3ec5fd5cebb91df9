//! The parameters of the mixture, and how EM starts.

use super::outlier_line::OutlierLine;
use super::student::Tails;
use crate::Result;
use crate::numeric::median;
use crate::parallel::Context;

/// No cutoff is tighter than this many scales, the usual one for reweighting a high-breakdown fit
/// (Rousseeuw and Leroy 1987). It loses about 1% of normal noise.
pub(super) const MIN_CUTOFF: f64 = 2.5;

/// Within this many scales of the fit, outliers cannot be told from the tails of the noise: Student's
/// t with 7 degrees of freedom still has 0.16% of its mass beyond.
pub(super) const TAIL_SCALES: f64 = 5.0;

/// In the final fit, the uniform outliers are spread over at least this many scales. Tuned on clean
/// data whose y is mostly noise, so that under 1% of its rows are flagged.
const FINAL_OUTLIER_WIDTH: f64 = 15.0;

/// Standardised residuals are capped here, and the outliers' density is kept above its fifth inverse
/// power. So nothing overflows, and a capped row is still far more likely an outlier than not.
pub(super) const MAX_STANDARDISED: f64 = 1e6;

/// A line of outliers needs this many rows beyond the tails, since any two lie on a line.
const MIN_LINE_ROWS: usize = 3;

/// A new line of outliers starts with this share of them, and leaves the rest to the uniform part.
const STARTING_LINE_SHARE: f64 = 0.8;

/// One target's rows. All values are finite.
#[derive(Clone, Copy)]
pub(crate) struct Observations<'a> {
    pub y: &'a [f64],
    pub fitted: &'a [f64],
    /// How many observations each row counts as.
    pub counts: &'a [f64],
    /// The sum of the counts.
    pub size: f64,
}

/// What EM takes as given.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub min_scale: f64,
    pub min_inlier_share: f64,
    /// The range over which the uniform outliers are spread.
    pub y_low: f64,
    pub y_high: f64,
    /// The degrees of freedom that the fit uses.
    pub unknowns: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Mixture {
    pub tails: Tails,
    /// The scale of the inliers' Student-t noise.
    pub scale: f64,
    pub bounds: Bounds,
    /// The uniform outliers are spread over at least this many scales.
    pub(super) min_outlier_width: f64,
    pub(super) inlier_share: f64,
    pub(super) line: Option<OutlierLine>,
}

impl Mixture {
    /// A start for EM, with heavy tails and no line of outliers.
    pub fn new(scale: f64, inlier_share: f64, bounds: Bounds) -> Self {
        Self {
            tails: Tails::Heavy,
            scale: scale.max(bounds.min_scale),
            bounds,
            min_outlier_width: TAIL_SCALES,
            inlier_share: inlier_share.max(bounds.min_inlier_share),
            line: None,
        }
    }

    /// A new start for EM, whose scale may not fall below the one given.
    pub fn with_min_scale(self, min_scale: f64) -> Self {
        Self {
            scale: min_scale,
            bounds: Bounds {
                min_scale,
                ..self.bounds
            },
            line: None,
            ..self
        }
    }

    /// Spreads the uniform outliers more widely, and returns whether that changes their density.
    ///
    /// Where y is mostly noise, its range is only a few scales, and the uniform part competes with
    /// the tails of the noise. That helps to tell candidate fits apart, but in the final fit it would
    /// flag good rows.
    pub fn widen_outliers(&mut self) -> bool {
        self.min_outlier_width = FINAL_OUTLIER_WIDTH;
        self.y_width() < FINAL_OUTLIER_WIDTH * self.scale
    }

    /// Adds a line of outliers that is parallel to the fit or flat, whichever they follow more
    /// closely. `None` if there are too few outliers.
    pub fn with_line(self, context: &Context, rows: Observations) -> Result<Option<Self>> {
        let beyond = |scales: f64| {
            let pairs = rows.y.iter().zip(rows.fitted);
            pairs.filter(move |(y, fitted)| (*y - *fitted).abs() > scales * self.scale)
        };
        if beyond(TAIL_SCALES).count() < MIN_LINE_ROWS {
            return Ok(None);
        }
        let share = STARTING_LINE_SHARE * (1.0 - self.inlier_share);
        let pivot = median(context, rows.fitted, |&fitted| fitted)?;
        let line_of_slope = |slope: f64| {
            let line = OutlierLine {
                share,
                pivot,
                level: 0.0,
                slope,
                scale: 0.0,
            };
            line.placed_through(context, beyond(MIN_CUTOFF), self.scale)
        };
        let parallel = line_of_slope(1.0)?;
        let flat = line_of_slope(0.0)?;
        let line = Some(if flat.scale < parallel.scale {
            flat
        } else {
            parallel
        });
        Ok(Some(Self { line, ..self }))
    }

    pub(super) fn y_width(&self) -> f64 {
        (self.bounds.y_high - self.bounds.y_low).clamp(self.bounds.min_scale, f64::MAX)
    }

    /// The share of the uniform outliers times their density, per scale.
    pub(super) fn uniform_density(&self) -> f64 {
        let share = 1.0 - self.inlier_share - self.line.map_or(0.0, |line| line.share);
        // If they could be as dense as the noise, they would explain all rows and leave no inliers.
        let density = (self.scale / self.y_width()).min(self.min_outlier_width.recip());
        (share * density).max(MAX_STANDARDISED.powi(-5))
    }
}
