//! Passing-Bablok regression, for comparing two methods of measurement.
//!
//! Passing and Bablok (1983), "A new biometrical procedure for testing the equality of
//! measurements from two different analytical methods"; Raymaekers and Dufey (2022), "Equivariant
//! Passing-Bablok regression in quasilinear time".

use super::line::{Origin, median_residual, residual_rounding};
use crate::numeric::{Random, order_statistics, try_collect, zeroed_vec};
use crate::parallel::{CHUNK, Context};
use crate::slopes::{PairSlopes, Point, middle_ranks};
use crate::{Error, Result};

/// The method, with the quantiles of its intervals.
#[derive(Clone, Copy)]
pub enum PassingBablok {
    /// The normal quantile at the wanted level.
    Classical { quantile: f64 },
    /// Student's quantiles on n - 2 degrees of freedom: at the wanted level, and at 95%.
    Equivariant { quantile: f64, quantile_95: f64 },
}

pub struct Comparison {
    /// The estimate, then its lower and upper limit.
    pub slope: [f64; 3],
    pub intercept: [f64; 3],
    /// Under linearity this follows Kolmogorov's distribution, or lies below it.
    pub cusum: f64,
}

/// Standard errors of the intercept are read off this many standard errors to either side, as in
/// the method's reference implementation.
const STANDARD_ERROR_SPAN: f64 = 1.4;

/// With fewer pairs, even the whole range of the slopes is no 95% interval.
const FEWEST_FOR_LIMITS: usize = 6;

/// May rescale `points`. `are_single` tells whether the caller held x and y as `f32`.
pub fn passing_bablok(
    context: &Context,
    points: &mut [Point],
    origin: Origin,
    are_single: [bool; 2],
    method: PassingBablok,
) -> Result<Comparison> {
    let unit = make_integers(points, origin, are_single);
    let data = Data {
        context,
        points,
        origin,
    };
    let mut slopes = PairSlopes::new(context, points.len(), |at| points[at])?;
    let flat = slopes.count(0.0)?;
    let is_falling = flat.below > slopes.pairs() - flat.at_or_below();
    let (slope, intercept) = match method {
        PassingBablok::Classical { .. } if is_falling => {
            return Err(Error::Invalid(
                "y falls as x rises, which the classical method cannot fit; use method='equivariant'".into(),
            ));
        }
        PassingBablok::Classical { quantile } => {
            let slope = shifted_median(&mut slopes, Some(quantile))?;
            finite_slope(slope[0])?;
            (slope, data.classical_intercept(slope, quantile)?)
        }
        PassingBablok::Equivariant {
            quantile,
            quantile_95,
        } => data.equivariant(
            &slopes,
            if is_falling { -1.0 } else { 1.0 },
            quantile,
            quantile_95,
        )?,
    };
    Ok(Comparison {
        slope,
        intercept: intercept.map(|value| value / unit),
        cusum: data.cusum(&mut slopes, slope[0])?,
    })
}

/// Turns decimals into the integers that they stand for, and returns the factor.
fn make_integers(points: &mut [Point], origin: Origin, are_single: [bool; 2]) -> f64 {
    /// The largest power of ten that is a float.
    const DIGITS: i32 = 22;
    /// Every `f32` is some decimal of nine digits, but only one of six or fewer was meant as such.
    const SINGLE_LIMIT: f64 = 1e6;
    if origin.x != 0.0 || origin.y != 0.0 {
        return 1.0;
    }
    let values: &mut [f64] = bytemuck::cast_slice_mut(points);
    for digits in (0..=DIGITS).chain((-DIGITS..0).rev()) {
        let power = 10u128.pow(digits.unsigned_abs()) as f64;
        let scale = |value: f64, up: bool| if up { value * power } else { value / power };
        let integer = |value: f64| scale(value, digits >= 0).round_ties_even();
        let survives = |(&value, &is_single): (&f64, &bool)| {
            let (size, restored) = (integer(value).abs(), scale(integer(value), digits < 0));
            (size < (1u64 << 53) as f64 && restored == value)
                || (is_single && size < SINGLE_LIMIT && restored as f32 == value as f32)
        };
        if values.iter().zip(are_single.iter().cycle()).all(survives) {
            values.iter_mut().for_each(|value| *value = integer(*value));
            return scale(1.0, digits >= 0);
        }
    }
    1.0
}

fn finite_slope(slope: f64) -> Result<f64> {
    if slope.is_finite() {
        return Ok(slope);
    }
    Err(Error::Invalid(
        "x varies too little for a finite slope: half of the pairs or more have the same x".into(),
    ))
}

/// The median and any limits, moved up by the number of slopes below -1.
fn shifted_median(slopes: &mut PairSlopes, quantile: Option<f64>) -> Result<[f64; 3]> {
    let minus_one = slopes.count(-1.0)?;
    let total = i128::from(slopes.distinct_pairs()? - minus_one.equal);
    let n = slopes.points().len() as f64;
    let half_width = quantile.unwrap_or(0.0) * (n * (n - 1.0) * (2.0 * n + 5.0) / 18.0).sqrt();
    let first = ((total as f64 - half_width) / 2.0).round_ties_even() as i128;
    // Slopes of exactly -1 have no rank in the paper's list, but do have one in ours.
    let shifted = |rank: i128| {
        rank + i128::from(minus_one.below + if rank >= 0 { minus_one.equal } else { 0 })
    };
    let [lower, upper] = middle_ranks(total);
    let ranks = quantile
        .map_or([lower, upper, lower, upper], |_| {
            [lower, upper, first - 1, total - first]
        })
        .map(shifted);
    let [lower, upper, low, high] = slopes.select_or_infinite(ranks)?;
    Ok([slopes.mean_of_neighbours(lower, upper)?, low, high])
}

/// The median absolute slope of sorted points, and their slopes beside their mirror image's, of which
/// the upper half are the absolute values.
fn median_size<'a>(context: &'a Context, plain: &PairSlopes) -> Result<(PairSlopes<'a>, f64)> {
    let (points, len) = (plain.points(), plain.points().len());
    let mirrored = |at: usize| {
        if at < len {
            points[at]
        } else {
            Point {
                y: -points[at - len].y,
                ..points[at - len]
            }
        }
    };
    let mut both = PairSlopes::grouped(context, vec![0..len, len..2 * len], mirrored)?;
    let middle = middle_ranks(plain.distinct_pairs()?.into());
    let [lower, upper] =
        both.select_or_infinite(middle.map(|rank| i128::from(plain.pairs()) + rank))?;
    Ok((both, lower.midpoint(upper)))
}

/// The slope and the intercept of each resample of the pairs (Efron 1979), or NaN where it has none.
/// May rescale and reorder `points`. A `sign` selects the equivariant method.
pub fn resample_passing_bablok(
    context: &Context,
    points: &mut [Point],
    origin: Origin,
    are_single: [bool; 2],
    sign: Option<f64>,
    seed: u64,
    lines: &mut [[f64; 2]],
) -> Result<()> {
    let unit = make_integers(points, origin, are_single);
    points.sort_unstable_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    let len = points.len();
    context.fill(lines, CHUNK.div_ceil(8 * len), |resamples, lines| {
        for (resample, line) in resamples.zip(lines) {
            let (mut random, mut copies) = (Random::new(seed, resample as u64), zeroed_vec(len)?);
            (0..len).for_each(|_| copies[random.below(len)] += 1);
            let drawn = try_collect(
                points
                    .iter()
                    .zip(copies)
                    .flat_map(|(&point, copies)| std::iter::repeat_n(point, copies)),
            )?;
            let mut slopes = PairSlopes::new(context, len, |at| drawn[at])?;
            let slope = match sign {
                Some(sign) => sign * median_size(context, &slopes)?.1,
                None => shifted_median(&mut slopes, None)?[0],
            };
            *line = [
                slope,
                Data {
                    context,
                    points: &drawn,
                    origin,
                }
                .intercept(slope)?
                    / unit,
            ];
        }
        Ok(())
    })?;
    Ok(())
}

struct Data<'a> {
    context: &'a Context<'a>,
    points: &'a [Point],
    origin: Origin,
}

impl Data<'_> {
    fn intercept(&self, slope: f64) -> Result<f64> {
        Ok(self
            .origin
            .restore(slope, median_residual(self.context, self.points, slope)?))
    }

    /// How far the limits of the median residual lie below and above it, by the sign test.
    fn residual_limits(&self, slope: f64, quantile: f64) -> Result<[f64; 2]> {
        let n = self.points.len();
        let outside = ((n as f64 + 1.0 - quantile * (n as f64).sqrt()) / 2.0).round_ties_even();
        let first = (outside as usize).saturating_sub(1).min((n - 1) / 2);
        let [low, high] = order_statistics(
            self.context,
            self.points,
            #[inline(always)]
            |point| point.residual(slope),
            [first, n - 1 - first],
        )?;
        let middle = median_residual(self.context, self.points, slope)?;
        Ok([middle - low, high - middle])
    }

    /// Which side of the line each point is on: 1, -1, or 0 within rounding.
    fn sides(&self, slope: f64) -> Result<impl Fn(Point) -> f64> {
        let middle = median_residual(self.context, self.points, slope)?;
        Ok(move |point: Point| {
            let residual = point.residual(slope) - middle;
            if residual.abs() > residual_rounding(point, slope) {
                residual.signum()
            } else {
                0.0
            }
        })
    }

    fn classical_intercept(&self, [slope, low, high]: [f64; 3], quantile: f64) -> Result<[f64; 3]> {
        let intercept = self.intercept(slope)?;
        let has_sign = |sign: f64| {
            self.points
                .iter()
                .any(|point| sign * (point.x + self.origin.x) > 0.0)
        };
        let (positive, negative) = (has_sign(1.0), has_sign(-1.0));
        let at_limit = |slope: f64| match slope {
            slope if slope.is_finite() => self.intercept(slope),
            slope => Ok(if positive { -slope } else { slope }),
        };
        let ends = [at_limit(low)?, at_limit(high)?];
        let (least, most) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
        if !(positive && negative) {
            return Ok([intercept, least, most]);
        }
        // Near the middle of x, tilting the line hardly moves it, and its level is the uncertainty.
        let [below, above] = if (high - low).is_finite() {
            self.residual_limits(slope, quantile)?
        } else {
            [f64::INFINITY; 2]
        };
        let (below, above) = (
            below.hypot((intercept - least).max(0.0)),
            above.hypot((most - intercept).max(0.0)),
        );
        Ok([intercept, intercept - below, intercept + above])
    }

    /// The median absolute slope, and intervals from standard errors.
    fn equivariant(
        &self,
        plain: &PairSlopes,
        sign: f64,
        quantile: f64,
        quantile_95: f64,
    ) -> Result<([f64; 3], [f64; 3])> {
        let (points, len) = (plain.points(), self.points.len());
        let (lower_half, total) = (
            i128::from(plain.pairs()),
            i128::from(plain.distinct_pairs()?),
        );
        let (mut both, size) = median_size(self.context, plain)?;
        let size = finite_slope(size)?;
        let slope = sign * size + 0.0;
        let intercept = self.intercept(slope)?;
        let with_limits = |value: f64, error: f64| {
            let error = if error.is_nan() { f64::INFINITY } else { error };
            [value, value - quantile * error, value + quantile * error]
        };
        if len < FEWEST_FOR_LIMITS {
            return Ok((
                with_limits(slope, f64::INFINITY),
                with_limits(intercept, f64::INFINITY),
            ));
        }

        let (n, balances) = (len as f64, balances(&mut both, points, size)?);
        let squares: f64 = balances.iter().map(|balance| balance * balance).sum();
        let pairs = n * (n - 1.0);
        // The estimate is noisy on few points, and can even be negative. Independent errors give tau a
        // variance of 4 / 9n, and it is held to a share of that which fades as the points grow.
        let least_variance = 4.0 / (9.0 * n) * (FEWEST_FOR_LIMITS as f64 / n).powf(1.5);
        let tau_error = ((4.0 * squares - 2.0 * pairs) / (pairs * (n - 2.0) * (n - 3.0)))
            .max(least_variance)
            .sqrt();
        // The reference implementation centres these ranks on all pairs, identical points included.
        // That is followed only while it keeps the median well inside.
        let half_width = quantile_95 * tau_error * pairs / 4.0;
        let centre = f64::min(pairs / 4.0, (total as f64 + half_width) / 2.0);
        let rank = |side: f64| (centre + side * half_width).round_ties_even() as i128 - 1;
        let [low, high] = both.select_or_infinite(
            [-1.0, 1.0].map(|side| lower_half + rank(side).clamp(0, total - 1)),
        )?;
        let slope_error = (high - low) / (2.0 * quantile_95);

        let [below, above] = self.residual_limits(slope, STANDARD_ERROR_SPAN)?;
        let level_error = (below + above) / (2.0 * STANDARD_ERROR_SPAN);
        let tilt = STANDARD_ERROR_SPAN * slope_error;
        let tilt_error = (self.intercept(slope - tilt)? - self.intercept(slope + tilt)?)
            / (2.0 * STANDARD_ERROR_SPAN);
        let side = self.sides(slope)?;
        let covariance: f64 = points
            .iter()
            .zip(&balances)
            .map(|(&point, balance)| side(point) * balance)
            .sum();
        let correlation =
            (sign * 2.0 * covariance / (pairs * n.sqrt() * tau_error)).clamp(-1.0, 1.0);
        let intercept_error = (level_error - correlation * tilt_error)
            .hypot(tilt_error * (1.0 - correlation * correlation).sqrt());
        Ok((
            with_limits(slope, slope_error),
            with_limits(intercept, intercept_error),
        ))
    }

    /// The largest running sum of the points' sides, in their order along the line, standardised.
    fn cusum(&self, slopes: &mut PairSlopes, slope: f64) -> Result<f64> {
        let along = slopes.count_with_orders(-slope.recip())?.by_residual;
        let side = self.sides(slope)?;
        let sides = try_collect(along.iter().map(|&point| side(point) as i8))?;
        let count = |wanted: i8| sides.iter().filter(|&&side| side == wanted).count() as i64;
        let (above, below) = (count(1), count(-1));
        // The paper's scores, sqrt(below / above) and its inverse, times sqrt(above * below). Points
        // at one place along the line have no order, so the sum counts only after the last of them.
        let place = |point: Point| slope.mul_add(point.y, point.x);
        let are_tied = |&a: &Point, &b: &Point| {
            (place(a) - place(b)).abs() <= 4.0 * f64::EPSILON * (a.x.abs() + (slope * a.y).abs())
        };
        let (mut sum, mut largest, mut sides) = (0, 0, sides.into_iter());
        for ties in along.chunk_by(are_tied) {
            sum += sides
                .by_ref()
                .take(ties.len())
                .map(|side| [-above, 0, below][(side + 1) as usize])
                .sum::<i64>();
            largest = sum.abs().max(largest);
        }
        Ok(largest as f64
            / (above as f64 * below as f64 * (above + below) as f64)
                .sqrt()
                .max(1.0))
    }
}

/// For each point, its absolute slopes above `size` less those below. `both` holds the sorted
/// `points` and their mirror image.
fn balances(both: &mut PairSlopes, points: &[Point], size: f64) -> Result<Vec<f64>> {
    // `size` was rounded, so slopes that close to it are ties.
    let under = both.count_per_point(size * (1.0 - 4.0 * f64::EPSILON))?;
    let over = both.count_per_point((size * (1.0 + 4.0 * f64::EPSILON)).min(f64::MAX))?;
    let len = points.len();
    let mut balances = zeroed_vec(len)?;
    let mut at = 0;
    for column in points.chunk_by(|a, b| a.x == b.x) {
        // Mirroring reverses the order of the points that share an x.
        let (mirror_sum, partners) = (len + 2 * at + column.len() - 1, len - column.len());
        for copies in column.chunk_by(|a, b| a == b) {
            let [(under, _), (mirror_under, _)] =
                [at, mirror_sum - at].map(|point| under.of(point));
            let through: usize = [at, mirror_sum - at]
                .map(|point| over.of(point))
                .iter()
                .map(|(below, equal)| below + equal)
                .sum();
            let flatter = (under + mirror_under).saturating_sub(partners);
            let steeper = 2 * partners - through + column.len() - copies.len();
            balances[at..at + copies.len()].fill(steeper as f64 - flatter as f64);
            at += copies.len();
        }
    }
    Ok(balances)
}
