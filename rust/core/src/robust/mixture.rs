//! How one target scatters about a fit: a mixture of sound rows and outliers, fitted by EM.
//!
//! Sound rows have Student-t noise (Lange, Little and Taylor 1989). Stray outliers are uniform over
//! the range of y, as in MLESAC (Torr and Zisserman 2000). Other outliers may follow a line of their
//! own in the fitted values, which covers a shifted copy, a noise floor and a far cluster alike.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use crate::Result;
use crate::numeric::lanes::{ln, load, store, weighted_sums};
use crate::numeric::{NORMAL_MAD, Spread, bounded, median, try_collect};
use crate::parallel::Context;

/// No threshold is tighter than this many scales, at which a refit would waste sound rows.
const LEAST_CUT: f64 = 2.5;

/// Within this many scales, outliers cannot be told from the noise's own tails.
const OVERLAP: f64 = 5.0;

/// In the final fit, stray outliers are spread over at least this many scales.
const FINAL_WIDTH: f64 = 15.0;

/// Beyond this many scales, nobody would take a row for part of a curve or of a long tail.
const CLEAR: f64 = 20.0;

/// The prior on the share of sound rows, as so many rows of which nine in ten are sound.
const PRIOR_ROWS: f64 = 2.0;

/// Fewer outliers than this give their line no slope of its own.
const ROWS_FOR_A_SLOPE: f64 = 8.0;

/// Standardised values are capped here, and densities kept above its fifth inverse power, so that
/// nothing overflows and a capped row is still an outlier.
const FARTHEST: f64 = 1e6;

/// A lighter row is dropped: times the square of a fill value, its weight would still be huge.
const LEAST_WEIGHT: f64 = 1e-6;

/// The degrees of freedom of the noise. One less than a power of two makes its density cheap.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tails {
    Heavy = 7,
    NearlyNormal = 31,
}

impl Tails {
    pub fn freedom(self) -> f64 {
        f64::from(self as u8)
    }

    /// The density at 0.
    fn peak(self) -> f64 {
        match self {
            Self::Heavy => 0.384_991_450_832_267,
            Self::NearlyNormal => 0.395_738_494_835_789,
        }
    }

    /// The density relative to the peak, and the weight that EM gives a row there.
    #[inline(always)]
    fn at<S: Simd>(self, standard: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
        let base = ((standard * standard) * self.freedom().recip() + 1.0).recip();
        let fourth = (base * base) * (base * base);
        let density = match self {
            Self::Heavy => fourth,
            Self::NearlyNormal => (fourth * fourth) * (fourth * fourth),
        };
        (density, base * (1.0 + self.freedom().recip()))
    }
}

/// One target's rows. All values are finite.
#[derive(Clone, Copy)]
pub(crate) struct Observations<'a> {
    pub y: &'a [f64],
    pub fitted: &'a [f64],
    pub counts: &'a [f64],
    /// The sum of the counts.
    pub size: f64,
}

/// What EM may not change.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub least_scale: f64,
    pub least_sound_share: f64,
    pub y_range: (f64, f64),
    /// The degrees of freedom that the fit uses.
    pub unknowns: f64,
}

/// Outliers that scatter about `level + slope * (fitted - pivot)`.
#[derive(Clone, Copy)]
struct OutlierLine {
    share: f64,
    pivot: f64,
    level: f64,
    slope: f64,
    scale: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Mixture {
    pub tails: Tails,
    pub scale: f64,
    pub bounds: Bounds,
    /// Stray outliers are spread over at least this many scales.
    least_width: f64,
    sound_share: f64,
    line: Option<OutlierLine>,
}

/// How well a mixture accounts for the rows.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    /// The log likelihood, with the fit integrated out by Laplace's method, and a line of outliers
    /// charged as one more unknown.
    /// Minus infinity if that line is mostly the noise's own tails.
    pub evidence: f64,
    /// The share of the rows that are more likely sound than not.
    pub inlier_share: f64,
    /// The share of the other rows that are not clearly apart from the fit.
    pub doubtful_share: f64,
    /// The mean absolute residual of all rows, as a share of the range of y.
    pub mean_error: f64,
    /// The distance at which a row is as likely an outlier as not.
    pub cut: f64,
}

/// The E step for eight rows.
struct Expectation<S: Simd> {
    standard: f64x8<S>,
    /// In units of the scale.
    density: f64x8<S>,
    sound: f64x8<S>,
    weight: f64x8<S>,
    /// The same for the line of outliers.
    line_standard: f64x8<S>,
    on_line: f64x8<S>,
    line_weight: f64x8<S>,
}

#[inline(always)]
fn capped<S: Simd>(standard: f64x8<S>) -> f64x8<S> {
    standard
        .abs()
        .simd_lt(FARTHEST)
        .select(standard, f64x8::splat(standard.simd, FARTHEST))
}

#[inline(always)]
fn unless_light<S: Simd>(weight: f64x8<S>) -> f64x8<S> {
    weight
        .simd_gt(LEAST_WEIGHT)
        .select(weight, f64x8::splat(weight.simd, 0.0))
}

#[inline(always)]
fn indicator<S: Simd>(simd: S, mask: fearless_simd::mask64x8<S>) -> f64x8<S> {
    mask.select(f64x8::splat(simd, 1.0), f64x8::splat(simd, 0.0))
}

impl Mixture {
    /// A start for EM, with stray outliers only.
    pub fn new(scale: f64, sound_share: f64, bounds: Bounds) -> Self {
        let scale = scale.max(bounds.least_scale);
        let sound_share = sound_share.max(bounds.least_sound_share);
        Self {
            tails: Tails::Heavy,
            scale,
            bounds,
            least_width: OVERLAP,
            sound_share,
            line: None,
        }
    }

    /// Where y is mostly noise, outliers over its range compete with the noise's own tails. That helps
    /// to tell fits apart, but would flag sound rows in the end. Returns whether anything changed.
    pub fn spread_outliers(&mut self) -> bool {
        self.least_width = FINAL_WIDTH;
        self.y_width() < FINAL_WIDTH * self.scale
    }

    /// Starts a line of outliers: parallel to the fit or flat, whichever they follow more closely.
    /// `None` if there are too few.
    pub fn with_line(self, context: &Context, rows: Observations) -> Result<Option<Self>> {
        let beyond = |scales: f64| {
            let pairs = rows.y.iter().zip(rows.fitted);
            pairs.filter(move |(y, fitted)| (*y - *fitted).abs() > scales * self.scale)
        };
        if beyond(OVERLAP).count() < 3 {
            return Ok(None);
        }
        let pivot = median(context, rows.fitted, |&fitted| fitted)?;
        let line_of = |slope: f64| -> Result<OutlierLine> {
            let level = |(y, fitted): (&f64, &f64)| bounded(y - slope * (fitted - pivot));
            let spread = Spread::of(context, &try_collect(beyond(LEAST_CUT).map(level))?)?;
            let scale = if spread.is_mostly_constant {
                0.0
            } else {
                spread.deviation / NORMAL_MAD
            };
            let share = 0.8 * (1.0 - self.sound_share);
            Ok(OutlierLine {
                share,
                pivot,
                level: spread.centre,
                slope,
                scale: scale.max(self.scale),
            })
        };
        let parallel = line_of(1.0)?;
        let flat = line_of(0.0)?;
        Ok(Some(Self {
            line: Some(if flat.scale < parallel.scale {
                flat
            } else {
                parallel
            }),
            ..self
        }))
    }

    fn y_width(&self) -> f64 {
        (self.bounds.y_range.1 - self.bounds.y_range.0).clamp(self.bounds.least_scale, f64::MAX)
    }

    /// The density of stray outliers, in units of the scale.
    fn background(&self) -> f64 {
        let share = 1.0 - self.sound_share - self.line.map_or(0.0, |line| line.share);
        // Outliers are spread more thinly than the noise, or they would account for all of it.
        (share * (self.scale / self.y_width()).min(self.least_width.recip())).max(FARTHEST.powi(-5))
    }

    #[inline(always)]
    fn expect<S: Simd>(&self, background: f64, y: f64x8<S>, fitted: f64x8<S>) -> Expectation<S> {
        let peak = self.tails.peak();
        let zero = f64x8::splat(y.simd, 0.0);
        let standard = capped((y - fitted) * self.scale.recip());
        let (shape, weight) = self.tails.at(standard);
        let of_sound = shape * (self.sound_share * peak);
        let mut line_standard = zero;
        let mut of_line = zero;
        let mut line_weight = zero;
        if let Some(line) = self.line {
            let residual = y - line.level - (fitted - line.pivot) * line.slope;
            line_standard = capped(residual * line.scale.recip());
            (of_line, line_weight) = self.tails.at(line_standard);
            of_line *= line.share * peak * (self.scale / line.scale);
        }
        let density = of_sound + of_line + background;
        let inverse = density.recip();
        let sound = of_sound * inverse;
        let on_line = of_line * inverse;
        let weight = unless_light(sound * weight);
        let line_weight = unless_light(on_line * line_weight);
        Expectation {
            standard,
            density,
            sound,
            weight,
            line_standard,
            on_line,
            line_weight,
        }
    }

    /// Lowers `weights` to those that EM gives the rows, and to 0 beyond `reach`.
    pub fn weigh(
        &self,
        context: &Context,
        y: &[f64],
        fitted: &[f64],
        reach: f64,
        weights: &mut [f64],
    ) {
        dispatch!(context.level(), simd => {
            // A copy of its own lets the compiler take its divisions out of the loop.
            let mixture = *self;
            let background = self.background();
            for start in (0..weights.len()).step_by(8) {
                let y = load(simd, y, start);
                let fitted = load(simd, fitted, start);
                let weight = mixture.expect(background, y, fitted).weight.min(load(simd, weights, start));
                store((y - fitted).abs().simd_le(reach).select(weight, f64x8::splat(simd, 0.0)), weights, start);
            }
        });
    }

    /// Each row's probability of being sound.
    pub fn soundness(&self, context: &Context, rows: Observations, out: &mut [f64]) {
        let background = self.background();
        dispatch!(context.level(), simd => {
            for start in (0..out.len()).step_by(8) {
                let y = load(simd, rows.y, start);
                let fitted = load(simd, rows.fitted, start);
                store(self.expect(background, y, fitted).sound, out, start);
            }
        });
    }

    /// One step of EM. Lowers `weights` to those for the next fit, and returns the relative change.
    pub fn update(&mut self, context: &Context, rows: Observations, weights: &mut [f64]) -> f64 {
        let before = *self;
        let [sound, weight, squares, line @ ..] =
            dispatch!(context.level(), simd => before.moments(simd, rows, weights));
        // Dividing by the weight, not the count, has the same fixed point and reaches it sooner
        // (Kent, Tyler and Vardi 1994).
        let variance = squares / (weight - self.bounds.unknowns).max(0.5);
        self.scale = (self.scale * variance.sqrt()).clamp(self.bounds.least_scale, f64::MAX);
        self.sound_share = ((sound + 0.9 * PRIOR_ROWS) / (rows.size + PRIOR_ROWS))
            .max(self.bounds.least_sound_share)
            .min(0.999);
        if let Some(before) = self.line {
            let share = (1.0 - self.sound_share) * (line[0] / (rows.size - sound + 0.5)).min(0.99);
            self.line = Some(OutlierLine {
                share,
                ..before.refit(line, self.scale)
            });
        }
        (self.scale / before.scale - 1.0)
            .abs()
            .max((self.sound_share - before.sound_share).abs())
    }

    #[simd]
    fn moments<S: Simd>(self, simd: S, rows: Observations, weights: &mut [f64]) -> [f64; 10] {
        let background = self.background();
        let (pivot, unit) = self
            .line
            .map_or((0.0, 0.0), |line| (line.pivot, line.scale.recip()));
        weighted_sums(
            simd,
            rows.counts,
            #[inline(always)]
            |start| {
                let fitted = load(simd, rows.fitted, start);
                let row = self.expect(background, load(simd, rows.y, start), fitted);
                store(row.weight.min(load(simd, weights, start)), weights, start);
                let x = capped((fitted - pivot) * unit);
                let z = row.line_standard;
                let w = row.line_weight;
                let squares = row.weight * row.standard * row.standard;
                [
                    row.sound,
                    row.weight,
                    squares,
                    row.on_line,
                    w,
                    w * x,
                    w * z,
                    w * x * x,
                    w * x * z,
                    w * z * z,
                ]
            },
        )
    }

    pub fn summarise(&self, context: &Context, rows: Observations) -> Summary {
        let [
            likelihood,
            sound,
            inliers,
            doubtful,
            errors,
            on_line,
            overlapping,
        ] = dispatch!(context.level(), simd => self.totals(simd, rows));
        let size = rows.size;
        let unknowns = self.bounds.unknowns;
        let of_line = match self.line {
            None => 0.0,
            Some(_) if 2.0 * overlapping < on_line => -size.ln() / 2.0,
            Some(_) => f64::NEG_INFINITY,
        };
        // The line's rows near the fit count as a flat background there.
        let background = self.background() + overlapping / (2.0 * OVERLAP * size);
        let freedom = self.tails.freedom();
        let odds = self.sound_share * self.tails.peak() / background;
        let even_odds = (freedom * (odds.powf(2.0 / (freedom + 1.0)) - 1.0))
            .max(0.0)
            .sqrt();
        Summary {
            evidence: likelihood
                - (size - unknowns) * self.scale.ln()
                - unknowns / 2.0 * sound.max(1.0).ln()
                + of_line,
            inlier_share: inliers / size,
            doubtful_share: if size - inliers > 1e-6 {
                doubtful / (size - inliers)
            } else {
                1.0
            },
            mean_error: errors / size,
            cut: self.scale * even_odds.clamp(LEAST_CUT, 2.0 * CLEAR),
        }
    }

    #[simd]
    fn totals<S: Simd>(&self, simd: S, rows: Observations) -> [f64; 7] {
        let (background, (low, high), width) =
            (self.background(), self.bounds.y_range, self.y_width());
        weighted_sums(
            simd,
            rows.counts,
            #[inline(always)]
            |start| {
                let y = load(simd, rows.y, start);
                let fitted = load(simd, rows.fitted, start);
                let row = self.expect(background, y, fitted);
                let is_sound = indicator(simd, row.sound.simd_gt(0.5));
                let distance = row.standard.abs();
                let error = y.max(low).min(high) - fitted.max(low - width).min(high + width);
                [
                    ln(row.density),
                    row.sound,
                    is_sound,
                    indicator(simd, row.sound.simd_le(0.5) & distance.simd_lt(CLEAR)),
                    capped(error * width.recip()).abs(),
                    row.on_line,
                    indicator(simd, distance.simd_lt(OVERLAP)) * row.on_line,
                ]
            },
        )
    }
}

impl OutlierLine {
    /// Weighted least squares, from the sums that [`Mixture::moments`] takes in units of the scale.
    fn refit(self, [count, w, x, z, xx, xz, zz]: [f64; 7], least_scale: f64) -> Self {
        if w < LEAST_WEIGHT {
            return self;
        }
        let spread = xx - x * x / w;
        let has_slope = count >= ROWS_FOR_A_SLOPE && spread > LEAST_WEIGHT * xx;
        let tilt = if has_slope {
            (xz - x * z / w) / spread
        } else {
            0.0
        };
        let shift = (z - tilt * x) / w;
        let variance = (zz - shift * z - tilt * xz).max(0.0) / (w - 1.0).max(0.5);
        Self {
            level: self.level + shift * self.scale,
            slope: self.slope + tilt,
            scale: (self.scale * variance.sqrt()).max(least_scale),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::*;
    use crate::numeric::Random;

    /// Student's density, straight from its definition.
    fn student(standard: f64, freedom: f64) -> f64 {
        let peak =
            libm::tgamma(freedom / 2.0 + 0.5) / libm::tgamma(freedom / 2.0) / (freedom * PI).sqrt();
        peak * (1.0 + standard * standard / freedom).powf(-(freedom + 1.0) / 2.0)
    }

    #[test]
    fn em_recovers_a_mixture_and_its_likelihood() -> Result<()> {
        const ROWS: usize = 20_003;
        let context = Context::new(1)?;
        let mut random = Random::new(0, 0);
        for tails in [Tails::Heavy, Tails::NearlyNormal] {
            let freedom = tails.freedom();
            // Bailey's polar method (1994) draws from Student's distribution.
            let y = try_collect((0..ROWS).map(|row| {
                let radius = (freedom * (random.unit().powf(-2.0 / freedom) - 1.0)).sqrt();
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
                least_scale: 1e-9,
                least_sound_share: 0.5,
                y_range: (-100.0, 100.0),
                unknowns: 0.0,
            };
            let mut mixture = Mixture {
                tails,
                ..Mixture::new(9.0, 0.9, bounds)
            };
            while mixture.update(&context, rows, &mut vec![f64::MAX; ROWS]) > 1e-6 {}
            let Mixture {
                scale, sound_share, ..
            } = mixture;
            assert!((scale - 2.0).abs() < 0.05 && (sound_share - 0.75).abs() < 0.01);

            let summary = mixture.summarise(&context, rows);
            let stray = (1.0 - sound_share) / 200.0;
            let sound = |y: f64| sound_share * student(y / scale, freedom) / scale;
            let likelihood: f64 = y.iter().map(|&y| (sound(y) + stray).ln()).sum();
            assert!((summary.evidence - likelihood).abs() < 1e-5 * ROWS as f64);
            assert!((sound(summary.cut) / stray - 1.0).abs() < 1e-9);
        }
        Ok(())
    }
}
