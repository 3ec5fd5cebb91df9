//! The steps of expectation-maximisation for a [`Mixture`].

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::outlier_line::{LineMoments, OutlierLine, residual_df};
use super::parameters::{MAX_STANDARDISED, Mixture, Observations};
use crate::numeric::lanes::{load, store, weighted_sums};
use crate::parallel::Context;

/// The inliers never take all rows, nor the line all outliers. A share of 0 could not grow again.
const MAX_INLIER_SHARE: f64 = 0.999;
const MAX_LINE_SHARE: f64 = 0.99;

/// A smaller weight becomes 0. Times the square of a fill value, it would still dominate a refit.
const MIN_WEIGHT: f64 = 1e-6;

/// The E step for eight rows.
pub(super) struct Expectation<S: Simd> {
    /// The residual over the scale.
    pub standardised: f64x8<S>,
    /// The density of the whole mixture, per scale.
    pub density: f64x8<S>,
    pub inlier_probability: f64x8<S>,
    /// The weight in the next least-squares fit.
    pub weight: f64x8<S>,
    /// The last three are the same for the line of outliers.
    pub line_standardised: f64x8<S>,
    pub line_probability: f64x8<S>,
    pub line_weight: f64x8<S>,
}

/// The sums over the rows that the M step needs.
struct Moments {
    /// The expected number of inliers.
    inliers: f64,
    weight: f64,
    /// The weighted sum of the squared standardised residuals.
    squares: f64,
    line: LineMoments,
}

/// Replaces huge values, and NaN, by the largest that the formulas can take.
#[inline(always)]
pub(super) fn capped<S: Simd>(values: f64x8<S>) -> f64x8<S> {
    let cap = f64x8::splat(values.simd, MAX_STANDARDISED);
    values.abs().simd_lt(MAX_STANDARDISED).select(values, cap)
}

#[inline(always)]
fn zero_if_tiny<S: Simd>(weight: f64x8<S>) -> f64x8<S> {
    weight
        .simd_gt(MIN_WEIGHT)
        .select(weight, f64x8::splat(weight.simd, 0.0))
}

impl Mixture {
    /// `uniform` is [`Self::uniform_density`], which the caller computes outside its loop.
    #[inline(always)]
    pub(super) fn expect<S: Simd>(
        &self,
        uniform: f64,
        y: f64x8<S>,
        fitted: f64x8<S>,
    ) -> Expectation<S> {
        let peak = self.tails.peak_density();
        let standardised = capped((y - fitted) * self.scale.recip());
        let noise = self.tails.at(standardised);
        let inlier_density = noise.density * (self.inlier_share * peak);

        let zero = f64x8::splat(y.simd, 0.0);
        let mut line_standardised = zero;
        let mut line_density = zero;
        let mut line_weight = zero;
        if let Some(line) = self.line {
            let residual = y - line.level - (fitted - line.pivot) * line.slope;
            line_standardised = capped(residual * line.scale.recip());
            let line_noise = self.tails.at(line_standardised);
            line_density = line_noise.density * (line.share * peak * (self.scale / line.scale));
            line_weight = line_noise.weight;
        }

        let density = inlier_density + line_density + uniform;
        let inverse = density.recip();
        let inlier_probability = inlier_density * inverse;
        let line_probability = line_density * inverse;
        Expectation {
            standardised,
            density,
            inlier_probability,
            weight: zero_if_tiny(inlier_probability * noise.weight),
            line_standardised,
            line_probability,
            line_weight: zero_if_tiny(line_probability * line_weight),
        }
    }

    /// Writes each row's probability of being an inlier.
    pub fn inlier_probabilities(&self, context: &Context, rows: Observations, out: &mut [f64]) {
        dispatch!(context.level(), simd => self.write_probabilities(simd, rows, out));
    }

    #[simd]
    fn write_probabilities<S: Simd>(self, simd: S, rows: Observations, out: &mut [f64]) {
        let uniform = self.uniform_density();
        for start in (0..out.len()).step_by(8) {
            let row = self.expect(
                uniform,
                load(simd, rows.y, start),
                load(simd, rows.fitted, start),
            );
            store(row.inlier_probability, out, start);
        }
    }

    /// One step of EM for all but the fit itself. Lowers `weights` to those for the next fit, and
    /// returns how much the scale or the share of inliers changed, whichever is more.
    pub fn update(&mut self, context: &Context, rows: Observations, weights: &mut [f64]) -> f64 {
        let before = *self;
        let moments = dispatch!(context.level(), simd => before.moments(simd, rows, weights));
        // Dividing by the weight, not the count, has the same fixed point and reaches it sooner
        // (Kent, Tyler and Vardi 1994).
        let variance = moments.squares / residual_df(moments.weight, self.bounds.unknowns);
        self.rescale(variance);
        self.set_inlier_share(moments.inliers / rows.size);
        if let Some(line) = self.line {
            // Half a row keeps this finite when there are no outliers.
            let share_of_outliers = moments.line.count / (rows.size - moments.inliers + 0.5);
            self.line = Some(OutlierLine {
                share: (1.0 - self.inlier_share) * share_of_outliers.min(MAX_LINE_SHARE),
                ..line.refit(&moments.line, self.scale)
            });
        }
        let scale_change = (self.scale / before.scale - 1.0).abs();
        scale_change.max((self.inlier_share - before.inlier_share).abs())
    }

    /// `variance` is in units of the present scale.
    pub(super) fn rescale(&mut self, variance: f64) {
        self.scale = (self.scale * variance.sqrt()).clamp(self.bounds.min_scale, f64::MAX);
    }

    pub(super) fn set_inlier_share(&mut self, share: f64) {
        self.inlier_share = share
            .max(self.bounds.min_inlier_share)
            .min(MAX_INLIER_SHARE);
    }

    #[simd]
    fn moments<S: Simd>(self, simd: S, rows: Observations, weights: &mut [f64]) -> Moments {
        let uniform = self.uniform_density();
        let pivot = self.line.map_or(0.0, |line| line.pivot);
        let line_unit = self.line.map_or(0.0, |line| line.scale.recip());
        let [
            inliers,
            weight,
            squares,
            count,
            line_weight,
            x,
            z,
            xx,
            xz,
            zz,
        ] = weighted_sums(
            simd,
            rows.counts,
            #[inline(always)]
            |start| {
                let fitted = load(simd, rows.fitted, start);
                let row = self.expect(uniform, load(simd, rows.y, start), fitted);
                store(row.weight.min(load(simd, weights, start)), weights, start);
                let x = capped((fitted - pivot) * line_unit);
                let z = row.line_standardised;
                let w = row.line_weight;
                [
                    row.inlier_probability,
                    row.weight,
                    row.weight * row.standardised * row.standardised,
                    row.line_probability,
                    w,
                    w * x,
                    w * z,
                    w * x * x,
                    w * x * z,
                    w * z * z,
                ]
            },
        );
        let line = LineMoments {
            count,
            weight: line_weight,
            x,
            z,
            xx,
            xz,
            zz,
        };
        Moments {
            inliers,
            weight,
            squares,
            line,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::Result;
    use crate::numeric::Random;
    use crate::numeric::try_collect;
    use crate::robust::{Bounds, Tails};

    /// Student's density, straight from its definition.
    fn student(standard: f64, df: f64) -> f64 {
        let peak = libm::tgamma(df / 2.0 + 0.5) / libm::tgamma(df / 2.0) / (df * PI).sqrt();
        peak * (1.0 + standard * standard / df).powf(-(df + 1.0) / 2.0)
    }

    #[test]
    fn em_recovers_a_mixture_and_its_likelihood() -> Result<()> {
        const ROWS: usize = 20_003;
        let context = Context::new(1)?;
        let mut random = Random::new(0, 0);
        for tails in [Tails::Heavy, Tails::NearlyNormal] {
            let df = tails.degrees_of_freedom();
            // Bailey's polar method (1994) draws from Student's distribution.
            let y = try_collect((0..ROWS).map(|row| {
                let radius = (df * (random.unit().powf(-2.0 / df) - 1.0)).sqrt();
                if row % 4 == 0 {
                    200.0 * random.unit() - 100.0
                } else {
                    2.0 * radius * (2.0 * PI * random.unit()).cos()
                }
            }))?;
            let fitted = vec![0.0; ROWS];
            let counts = vec![1.0; ROWS];
            let rows = Observations {
                y: &y,
                fitted: &fitted,
                counts: &counts,
                size: ROWS as f64,
            };
            let bounds = Bounds {
                min_scale: 1e-9,
                min_inlier_share: 0.5,
                y_low: -100.0,
                y_high: 100.0,
                unknowns: 0.0,
            };
            let mut mixture = Mixture {
                tails,
                ..Mixture::new(9.0, 0.9, bounds)
            };
            while mixture.update(&context, rows, &mut vec![f64::MAX; ROWS]) > 1e-6 {}
            let Mixture {
                scale,
                inlier_share,
                ..
            } = mixture;
            assert!((scale - 2.0).abs() < 0.05 && (inlier_share - 0.75).abs() < 0.01);

            let assessment = mixture.assess(&context, rows);
            let uniform = (1.0 - inlier_share) / 200.0;
            let inlier = |y: f64| inlier_share * student(y / scale, df) / scale;
            let likelihood: f64 = y.iter().map(|&y| (inlier(y) + uniform).ln()).sum();
            assert!((assessment.evidence - likelihood).abs() < 1e-5 * ROWS as f64);
            assert!((inlier(assessment.cutoff) / uniform - 1.0).abs() < 1e-9);
        }
        Ok(())
    }
}
