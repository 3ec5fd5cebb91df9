//! The noise around a fit: a normal core among outliers of any kind.
//!
//! Near the fit, residuals are a mixture of the core and a flat background, fitted by EM as in
//! MLESAC (Torr and Zisserman 2000). Farther out they follow a histogram of their own, so a fit
//! pays little for outliers however they are spread.

use std::f64::consts::{LN_2, SQRT_2};

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use crate::parallel::Context;

/// The mixture covers this many standard deviations to either side.
const WINDOW: f64 = 6.0;

/// The peak of the standard normal density.
const PEAK: f64 = 0.398_942_280_401_432_7;

/// Rows of background that are assumed even where none shows, since EM could never leave zero.
const PRIOR_BACKGROUND: f64 = 0.2;

/// EM ends when the scale moves by less than this share, or after this many steps.
const SETTLED: f64 = 0.004;
const MOST_STEPS: usize = 25;

/// The cut lies where core and background are equally likely, within these standard deviations.
/// Below 2.4 a refit wastes inliers. Three keeps 99.7% of a normal core.
const CUT_RANGE: (f64, f64) = (2.4, 3.0);

/// Octaves of distance in the outliers' histogram. The last takes all that lie farther.
const OCTAVES: usize = 48;

/// The weight of the histogram's prior, in rows.
const PRIOR_ROWS: f64 = 2.0;

/// Fewer outliers than this give no mean and spread of their own.
const LEAST_NORMAL_OUTLIERS: f64 = 8.0;

/// Outliers are never tighter than this share of the horizon. On exact data, a group that a fit
/// leaves out would otherwise cost it nothing.
const TIGHTEST_OUTLIERS: f64 = 1e-5;

/// What it costs to claim that outliers have a shape, so that a few cannot do so by chance.
const SHAPE_CHARGE: f64 = 2.0;

/// Whoever asks for a robust fit expects a few outliers, though hardly half of the rows. This is
/// worth two units of evidence at most, so it only decides close calls on a few dozen rows.
const OUTLIER_PRIOR: f64 = 2.5;

/// The residuals of one target.
pub(super) struct Residuals<'a> {
    /// Not NaN.
    pub values: &'a [f64],
    /// The values that were fitted.
    pub targets: &'a [f64],
    /// How many rows each one counts for.
    pub votes: &'a [f64],
    pub total_votes: f64,
    /// The degrees of freedom that the fit used.
    pub unknowns: f64,
    /// The least standard deviation: that of rounding.
    pub floor: f64,
    /// Beyond this distance an outlier is no more surprising. Otherwise a model could gain without
    /// bound by pulling in rows whose features are fill values.
    pub horizon: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Noise {
    pub sigma: f64,
    /// Rows in the core.
    pub core: f64,
    /// Rows of background per unit of `sigma`.
    background: f64,
}

/// How well a fit explains the data, in natural logarithms, under the best account of its outliers.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Evidence {
    /// Outliers are judged by their residuals alone.
    pub of_residuals: f64,
    /// Or else their y may have nothing to do with X. That sharpens the choice between a line and
    /// the blur around it, but between two planes it would favour the steeper.
    pub overall: f64,
}

impl Evidence {
    pub const fn flat(value: f64) -> Self {
        Self { of_residuals: value, overall: value }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            of_residuals: self.of_residuals + other.of_residuals,
            overall: self.overall + other.overall,
        }
    }
}

impl Noise {
    /// A start for EM, from a scale at which about `rows` rows are near the fit.
    pub fn guess(sigma: f64, rows: f64) -> Self {
        Self { sigma, core: 0.7 * rows, background: 0.3 * rows / (2.0 * WINDOW) }
    }

    /// The distance at which outliers begin. It is wider where few rows gave the scale.
    pub fn cut(&self, unknowns: f64) -> f64 {
        let even_odds = (2.0 * (self.core * PEAK / self.background).ln()).max(0.0).sqrt();
        let freedom = (self.core - unknowns).max(1.0);
        self.sigma
            * even_odds.clamp(CUT_RANGE.0, CUT_RANGE.1 + 3.0 / freedom.sqrt())
            * (1.0 + 1.0 / freedom)
    }
}

impl Residuals<'_> {
    /// The sums over the rows, weighted by their votes, of terms in the residual and in `other`.
    #[inline(always)]
    fn sums<S: Simd, const N: usize>(
        &self,
        simd: S,
        other: &[f64],
        terms: impl Fn(f64x8<S>, f64x8<S>) -> [f64x8<S>; N],
    ) -> [f64; N] {
        let mut sums = [f64x8::splat(simd, 0.0); N];
        for start in (0..self.values.len()).step_by(8) {
            let votes = load(simd, self.votes, start);
            for (sum, term) in
                sums.iter_mut().zip(terms(load(simd, self.values, start), load(simd, other, start)))
            {
                // A row without a vote may have an infinite term.
                *sum = votes.simd_gt(0.0).select(term.mul_add(votes, *sum), *sum);
            }
        }
        let mut totals = [0.0; N];
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = sum.reduce_sum();
        }
        totals
    }

    /// Runs EM from `noise`. `None` if the core collapses onto the rows that the fit must pass.
    pub fn fit(&self, context: &Context, mut noise: Noise) -> Option<Noise> {
        noise.sigma = noise.sigma.max(self.floor);
        for _ in 0..MOST_STEPS {
            let [near, core, squares] =
                dispatch!(context.level(), simd => expect(simd, self, noise));
            if core < self.unknowns + 0.5 {
                return None;
            }
            let sigma = (noise.sigma * (squares / (core - self.unknowns)).sqrt()).max(self.floor);
            let change = sigma / noise.sigma;
            let background =
                ((near - core).max(0.0) + PRIOR_BACKGROUND) / (2.0 * WINDOW) * change.max(0.1);
            let is_settled =
                (change - 1.0).abs() < SETTLED && (core - noise.core).abs() < SETTLED * core;
            noise = Noise { sigma, core, background };
            if is_settled {
                break;
            }
        }
        noise.sigma.is_finite().then_some(noise)
    }

    /// The log of the probability of the data, with the coefficients integrated out by Laplace's
    /// method. That charge is what stops a few rows that happen to line up from winning.
    pub fn evidence(&self, context: &Context, noise: Noise) -> Evidence {
        dispatch!(context.level(), simd => self.weigh(simd, noise))
    }

    #[simd]
    fn weigh<S: Simd>(&self, simd: S, noise: Noise) -> Evidence {
        let total = self.total_votes;
        let prior = OUTLIER_PRIOR * (total - noise.core).min(2.0) * (noise.core / total - 0.55);
        let charge = prior + self.unknowns * (noise.sigma.ln() - noise.core.ln() / 2.0);
        let of_residuals = self.with_histogram(simd, noise).max(self.with_normal_outliers(
            simd,
            noise,
            self.values,
            1.0,
        ));
        // Unrelated outliers that are as tight as the core would be a model, not a background.
        let overall =
            of_residuals.max(self.with_normal_outliers(simd, noise, self.targets, CUT_RANGE.1));
        Evidence { of_residuals: of_residuals + charge, overall: overall + charge }
    }

    /// The log likelihood if the outliers' `positions` are normal, with a spread of at least so
    /// many sigma. NaN if there are too few outliers to tell.
    #[simd]
    fn with_normal_outliers<S: Simd>(
        &self,
        simd: S,
        noise: Noise,
        positions: &[f64],
        least_spread: f64,
    ) -> f64 {
        let (zero, inverse) = (f64x8::splat(simd, 0.0), noise.sigma.recip());
        let cut = CUT_RANGE.1 * noise.sigma;
        let [count, sum] = self.sums(
            simd,
            positions,
            #[inline(always)]
            |value, position| {
                let is_outlier = value.abs().simd_gt(cut);
                [is_outlier.select(zero + 1.0, zero), is_outlier.select(position, zero)]
            },
        );
        if count < LEAST_NORMAL_OUTLIERS {
            return f64::NAN;
        }

        let [squares] = self.sums(
            simd,
            positions,
            #[inline(always)]
            |value, position| {
                let standard = (position - sum / count) * inverse;
                [value.abs().simd_gt(cut).select(standard * standard, zero)]
            },
        );
        let least_spread = least_spread.max(TIGHTEST_OUTLIERS * self.horizon * inverse);
        let (total, spread) = (self.total_votes, (squares / count).sqrt().max(least_spread));
        let share = (noise.core / total).midpoint(1.0 - count / total);

        let [likelihood] = self.sums(
            simd,
            positions,
            #[inline(always)]
            |value, position| {
                let outlying = bell((position - sum / count) * (inverse / spread));
                [ln(bell(value * inverse) * share + outlying * ((1.0 - share) / spread))]
            },
        );
        // The mean and the spread cost half the log of the count each.
        likelihood + total * (PEAK.ln() - noise.sigma.ln()) - count.ln() - SHAPE_CHARGE
    }

    /// The log likelihood if the outliers' residuals follow a histogram.
    #[simd]
    fn with_histogram<S: Simd>(&self, simd: S, noise: Noise) -> f64 {
        let total = self.total_votes;
        let edge = WINDOW * noise.sigma;
        // Octaves count inwards from the horizon, so that all fits share their bins.
        let unit = self.horizon.recip();
        let octave = |distance: f64| {
            (1022usize.saturating_sub(((distance * unit).to_bits() >> 52) as usize))
                .min(OCTAVES - 1)
        };
        let innermost = octave(SQRT_2 * edge);
        let mut bins = [[0.0; 2]; OCTAVES];
        for (&value, &vote) in
            self.values.iter().zip(self.votes).filter(|(value, _)| value.abs() >= edge)
        {
            bins[octave(value.abs()).min(innermost)][usize::from(value > 0.0)] += vote;
        }
        let [mut evidence] = self.sums(
            simd,
            self.values,
            #[inline(always)]
            |value, _| {
                let density =
                    bell(value * noise.sigma.recip()) * (noise.core * PEAK) + noise.background;
                [value.abs().simd_lt(edge).select(ln(density), f64x8::splat(simd, 0.0))]
            },
        );
        let far: f64 = bins.as_flattened().iter().sum();
        evidence -= (total - far) * (total.ln() + noise.sigma.ln());

        // A Dirichlet-multinomial, whose prior expects outliers close by.
        if far > 0.0 {
            evidence += far * (far / total).ln() + libm::lgamma(PRIOR_ROWS)
                - libm::lgamma(PRIOR_ROWS + far);
        }
        for (octave, sides) in bins.iter().enumerate().take(innermost + 1) {
            let outer = libm::scalbn(self.horizon, -(octave as i32));
            let width =
                if octave == innermost { (outer - edge).max(0.4 * edge) } else { outer / 2.0 };
            let steps = (innermost - octave) as f64;
            let prior =
                PRIOR_ROWS / 2.0 / (steps + 1.0) / if octave == 0 { 1.0 } else { steps + 2.0 };
            for &count in sides.iter().filter(|&&count| count > 0.0) {
                evidence += libm::lgamma(prior + count) - libm::lgamma(prior) - count * width.ln();
            }
        }
        evidence
    }
}

/// `exp(-z² / 2)` to 0.2% out to three standard deviations, in steps that vectorise. It levels off
/// at twice the window.
#[inline(always)]
fn bell<S: Simd>(z: f64x8<S>) -> f64x8<S> {
    let small = (z * z).min(4.0 * WINDOW * WINDOW) * (-1.0 / 256.0);
    let mut power = small * (small * 0.5 + 1.0) + 1.0;
    for _ in 0..7 {
        power = power * power;
    }
    power
}

/// Eight values from `start` on, and zeros beyond the end.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f64], start: usize) -> f64x8<S> {
    match values.get(start..start + 8) {
        Some(full) => f64x8::from_slice(simd, full),
        None => f64x8::from_fn(simd, |lane| values.get(start + lane).copied().unwrap_or(0.0)),
    }
}

/// The natural logarithm of positive values, to 1e-5, in steps that vectorise.
#[inline(always)]
fn ln<S: Simd>(values: f64x8<S>) -> f64x8<S> {
    const FRACTION: u64 = (1 << 52) - 1;
    let bits = values.to_bits();
    // Integers below 2^52 turn into floats by being laid into the fraction of 2^52.
    let exponent = f64x8::from_bits((bits >> 52) | (1075 << 52)) - ((1u64 << 52) + 1023) as f64;
    let fraction = f64x8::from_bits((bits & FRACTION) | 1f64.to_bits());
    // ln f = 2 artanh((f - 1) / (f + 1)), about the middle of the octave.
    let ratio = (fraction - SQRT_2) / (fraction + SQRT_2);
    let squared = ratio * ratio;
    (exponent + 0.5) * LN_2 + ratio * (squared * (squared * 0.4 + 2.0 / 3.0) + 2.0)
}

/// The E step: the rows in the window, those of the core, and the core's standardised squares.
#[simd]
fn expect<S: Simd>(simd: S, residuals: &Residuals, noise: Noise) -> [f64; 3] {
    let (inverse, odds) = (noise.sigma.recip(), noise.background / (noise.core * PEAK));
    residuals.sums(
        simd,
        residuals.values,
        #[inline(always)]
        |value, _| {
            let standard = value * inverse;
            let squared = (standard * standard).min(WINDOW * WINDOW);
            let near = squared
                .simd_lt(WINDOW * WINDOW)
                .select(f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0));
            let height = bell(standard);
            let belongs = near * height / (height + odds);
            [near, belongs, belongs * squared]
        },
    )
}
