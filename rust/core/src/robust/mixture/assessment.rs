//! How well a fit and its [`Mixture`] account for the rows.

use fearless_simd::{Simd, dispatch, f64x8, mask64x8, prelude::*};
use fearless_simd_macros::simd;

use super::em::capped;
use super::parameters::{MIN_CUTOFF, Mixture, Observations, TAIL_SCALES};
use crate::numeric::lanes::{ln, load, weighted_sums};
use crate::parallel::Context;

/// An outlier beyond this many scales is gross. A nearer one may instead be part of a curve or of a
/// long tail that the fit has cut off. Tuned on the real tables of the benchmark.
const GROSS_SCALES: f64 = 20.0;

/// No cutoff is wider than this many scales, so that gross outliers stay out however few they are.
const MAX_CUTOFF: f64 = 2.0 * GROSS_SCALES;

/// A line of outliers has a level, a slope, a scale and a share. Each is charged as in Schwarz's
/// information criterion.
const LINE_PARAMETERS: f64 = 4.0;

/// A line of outliers with most of its rows within this many scales only mimics the tails of the noise.
/// Tuned on the real tables, and on blocks of rows that are shifted by five standard deviations.
const OVERLAP_SCALES: f64 = 4.0;

/// A shifted copy of the inliers is about as narrow as they are, and the long side of skewed noise is
/// several times as wide. So a line that is over this many times as wide must lie further out by the
/// excess, up to where the tails end. Otherwise half of all fits to exponential noise would split it.
const MAX_WIDTH_OF_A_COPY: f64 = 1.5;

/// A smaller count of rows is the rounding error of a sum.
const NO_ROWS: f64 = 1e-6;

#[derive(Clone, Copy)]
pub(crate) struct Assessment {
    /// The log likelihood, with the coefficients integrated out by Laplace's method. A line of outliers
    /// is charged for its parameters, and rules the mixture out unless it is a distinct group.
    pub evidence: f64,
    /// The share of the rows that are more likely inliers than not.
    pub inlier_share: f64,
    /// The share of the outliers that are not gross.
    pub near_outlier_share: f64,
    /// The mean absolute residual of all rows, over the range of y.
    pub mean_error: f64,
    /// The absolute residual at which a row is as likely an outlier as not.
    pub cutoff: f64,
}

/// Sums over the rows.
struct Totals {
    log_density: f64,
    expected_inliers: f64,
    likely_inliers: f64,
    near_outliers: f64,
    absolute_error: f64,
    /// The expected number of rows on the line of outliers, and of those within the noise's tails.
    on_line: f64,
    on_line_in_tails: f64,
}

impl Totals {
    /// Whether the line of outliers lies apart from the inliers, and has more rows than parameters.
    fn line_is_distinct(&self) -> bool {
        2.0 * self.on_line_in_tails < self.on_line && self.on_line.round() > LINE_PARAMETERS
    }
}

impl Mixture {
    pub fn assess(&self, context: &Context, rows: Observations) -> Assessment {
        let totals = dispatch!(context.level(), simd => self.totals(simd, rows));
        let outliers = rows.size - totals.likely_inliers;
        Assessment {
            evidence: self.evidence(&totals, rows.size),
            inlier_share: totals.likely_inliers / rows.size,
            near_outlier_share: if outliers > NO_ROWS {
                totals.near_outliers / outliers
            } else {
                1.0
            },
            mean_error: totals.absolute_error / rows.size,
            cutoff: self.cutoff(),
        }
    }

    fn evidence(&self, totals: &Totals, size: f64) -> f64 {
        let unknowns = self.bounds.unknowns;
        let line_charge = match self.line {
            None => 0.0,
            Some(_) if totals.line_is_distinct() => LINE_PARAMETERS * size.ln() / 2.0,
            Some(_) => f64::INFINITY,
        };
        totals.log_density
            - (size - unknowns) * self.scale.ln()
            - unknowns / 2.0 * totals.expected_inliers.max(1.0).ln()
            - line_charge
    }

    /// The absolute residual at which a row is as likely an outlier as not.
    pub fn cutoff(&self) -> f64 {
        let odds_on_the_fit =
            self.inlier_share * self.tails.peak_density() / self.uniform_density();
        self.scale
            * self
                .tails
                .distance_of_fall(odds_on_the_fit)
                .clamp(MIN_CUTOFF, MAX_CUTOFF)
    }

    #[simd]
    fn totals<S: Simd>(&self, simd: S, rows: Observations) -> Totals {
        let uniform = self.uniform_density();
        let low = self.bounds.y_low;
        let high = self.bounds.y_high;
        let width = self.y_width();
        let line_width = self.line.map_or(0.0, |line| line.scale / self.scale);
        let overlap =
            (OVERLAP_SCALES + (line_width - MAX_WIDTH_OF_A_COPY).max(0.0)).min(TAIL_SCALES);
        let [
            log_density,
            expected_inliers,
            likely_inliers,
            near_outliers,
            absolute_error,
            on_line,
            on_line_in_tails,
        ] = weighted_sums(
            simd,
            rows.counts,
            #[inline(always)]
            |start| {
                let y = load(simd, rows.y, start);
                let fitted = load(simd, rows.fitted, start);
                let row = self.expect(uniform, y, fitted);
                let distance = row.standardised.abs();
                let is_outlier = row.inlier_probability.simd_le(0.5);
                // A fill value in y or in X would otherwise decide the mean error alone.
                let error = y.max(low).min(high) - fitted.max(low - width).min(high + width);
                [
                    ln(row.density),
                    row.inlier_probability,
                    indicator(simd, row.inlier_probability.simd_gt(0.5)),
                    indicator(simd, is_outlier & distance.simd_lt(GROSS_SCALES)),
                    capped(error * width.recip()).abs(),
                    row.line_probability,
                    indicator(simd, distance.simd_lt(overlap)) * row.line_probability,
                ]
            },
        );
        Totals {
            log_density,
            expected_inliers,
            likely_inliers,
            near_outliers,
            absolute_error,
            on_line,
            on_line_in_tails,
        }
    }
}

#[inline(always)]
fn indicator<S: Simd>(simd: S, mask: mask64x8<S>) -> f64x8<S> {
    mask.select(f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0))
}
