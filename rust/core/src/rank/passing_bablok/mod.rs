//! Passing-Bablok regression, for comparing two methods of measurement that both have errors.
//!
//! The slope comes from the ranks of the pair slopes, by either the [`classical`] or the
//! [`equivariant`] method. In both, a pair of different points with the same x has an infinite slope,
//! and a pair of identical points has none. The intercept is the median residual, and the [`cusum`]
//! tests whether the relation is linear.
//!
//! Passing and Bablok (1983), "A new biometrical procedure for testing the equality of
//! measurements from two different analytical methods"; Raymaekers and Dufey (2022), "Equivariant
//! Passing-Bablok regression in quasilinear time".

mod classical;
mod cusum;
mod decimals;
mod equivariant;
mod measurements;

use super::interval::WithLimits;
use super::line::Origin;
use crate::numeric::{Random, try_collect, zeroed_vec};
use crate::parallel::{CHUNK, Context};
use crate::slopes::{PairSlopes, Point};
use crate::{Error, Result};
use decimals::scale_to_integers;
use measurements::Measurements;

/// A row of a resample is taken to cost as much as this many rows of a simple pass. This is only a
/// rough choice, which sets how many resamples make up one parallel task.
const RESAMPLE_COST_PER_ROW: usize = 8;

/// The method, with the quantiles for its intervals.
#[derive(Clone, Copy)]
pub enum PassingBablok {
    /// The normal quantile at the wanted level.
    Classical { quantile: f64 },
    /// Student's quantiles on n - 2 degrees of freedom: at the wanted level, and at 95%.
    Equivariant { quantile: f64, quantile_95: f64 },
}

pub struct Comparison {
    pub slope: WithLimits,
    pub intercept: WithLimits,
    /// The statistic of the test of linearity. If the relation is linear, this follows Kolmogorov's
    /// distribution, or tends to be smaller.
    pub cusum: f64,
}

/// What either method estimates.
struct LineWithLimits {
    slope: WithLimits,
    intercept: WithLimits,
}

/// Fits the line. This may rescale `points`. `are_single` tells, for x and for y, whether the caller
/// held the values as `f32`.
pub fn passing_bablok(
    context: &Context,
    points: &mut [Point],
    origin: Origin,
    are_single: [bool; 2],
    method: PassingBablok,
) -> Result<Comparison> {
    let scale = scale_to_integers(points, origin, are_single);
    let measurements = Measurements {
        context,
        points,
        origin,
    };
    let mut slopes = PairSlopes::new(context, points.len(), |index| points[index])?;
    let at_zero = slopes.count(0.0)?;
    let is_falling = at_zero.below > slopes.pairs() - at_zero.at_or_below();

    let LineWithLimits { slope, intercept } = match method {
        PassingBablok::Classical { .. } if is_falling => {
            return Err(Error::Invalid(
                "y falls as x rises, which the classical method cannot fit; use \
                 method='equivariant'"
                    .into(),
            ));
        }
        PassingBablok::Classical { quantile } => {
            classical::fit(&measurements, &mut slopes, quantile)?
        }
        PassingBablok::Equivariant {
            quantile,
            quantile_95,
        } => {
            let sign = if is_falling { -1.0 } else { 1.0 };
            equivariant::fit(&measurements, &slopes, sign, quantile, quantile_95)?
        }
    };
    Ok(Comparison {
        slope,
        intercept: WithLimits {
            estimate: intercept.estimate / scale,
            low: intercept.low / scale,
            high: intercept.high / scale,
        },
        cusum: cusum::statistic(&measurements, &mut slopes, slope.estimate)?,
    })
}

fn check_slope_is_finite(slope: f64) -> Result<()> {
    if slope.is_finite() {
        return Ok(());
    }
    Err(Error::Invalid(
        "x varies too little for a finite slope: half of the pairs or more have the same x".into(),
    ))
}

/// The options of the bootstrap.
#[derive(Clone, Copy)]
pub struct Resampling {
    pub method: PassingBablok,
    /// The slope of all pairs. The equivariant method gives its sign to each resample's slope.
    pub slope: f64,
    pub seed: u64,
}

/// Fills `lines` with the slope and the intercept of one bootstrap resample each (Efron 1979). The
/// intercept is NaN if the resample has no finite slope. This may rescale and reorder `points`.
pub fn resample_passing_bablok(
    context: &Context,
    points: &mut [Point],
    origin: Origin,
    are_single: [bool; 2],
    resampling: Resampling,
    lines: &mut [[f64; 2]],
) -> Result<()> {
    let scale = scale_to_integers(points, origin, are_single);
    // Sorting makes the resamples independent of the order of the rows.
    points.sort_unstable_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    let resamples_per_task = CHUNK.div_ceil(RESAMPLE_COST_PER_ROW * points.len());
    context.fill(lines, resamples_per_task, |numbers, lines| {
        for (number, line) in numbers.zip(lines) {
            let resample = draw_resample(points, Random::new(resampling.seed, number as u64))?;
            let mut slopes = PairSlopes::new(context, resample.len(), |index| resample[index])?;
            let slope = match resampling.method {
                PassingBablok::Equivariant { .. } => {
                    resampling.slope.signum()
                        * equivariant::median_absolute_slope(context, &slopes)?
                }
                PassingBablok::Classical { .. } => classical::shifted_median(&mut slopes)?,
            };
            let measurements = Measurements {
                context,
                points: &resample,
                origin,
            };
            *line = [slope, measurements.intercept(slope)? / scale];
        }
        Ok(())
    })?;
    Ok(())
}

/// Draws as many points as there are, with replacement. They keep the order that they had.
fn draw_resample(points: &[Point], mut random: Random) -> Result<Vec<Point>> {
    let mut times_drawn = zeroed_vec(points.len())?;
    for _ in 0..points.len() {
        times_drawn[random.below(points.len())] += 1;
    }
    let drawn = points.iter().zip(times_drawn);
    try_collect(drawn.flat_map(|(&point, times)| std::iter::repeat_n(point, times)))
}
