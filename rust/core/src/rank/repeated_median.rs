//! Siegel's repeated median: the median over the points of each point's median slope.
//!
//! One count per point at a slope tells on which side of it each point's median lies, so the
//! candidates shrink without their medians being computed (Matoušek, Mount and Netanyahu 1998,
//! "Efficient randomized algorithms for the repeated median line estimator").

use std::cmp::Ordering;

use super::line::{Origin, median_residual};
use super::theil_sen::Intercept;
use crate::Result;
use crate::numeric::{Buffer, Fraction, Random, order_statistics, try_collect};
use crate::parallel::{CHUNK, Context};
use crate::slopes::{PairSlopes, Point};

/// One count per point costs about as much as this many medians computed directly.
const DIRECT_MEDIANS: usize = 16;

/// Below this many points, computing every median beats any search.
const SEARCH_FROM: usize = 80;

/// The slope and the intercept. NaN if all x are equal.
pub fn repeated_median(
    context: &Context,
    points: &[Point],
    origin: Origin,
    method: Intercept,
) -> Result<[f64; 2]> {
    let Some(middle) = middle_points(context, points.len(), |at| points[at])? else {
        return Ok([f64::NAN; 2]);
    };
    let [lower, upper] = exact_medians(context, points, middle)?;
    let slope = lower.midpoint(&upper).round();
    let intercept = match method {
        Intercept::Joint => origin.restore(slope, median_residual(context, points, slope)?),
        Intercept::Separate => separate_intercept(context, points, origin)?,
    };
    Ok([slope, intercept])
}

/// The repeated median of the pair lines' intercepts, which are the slopes between the points
/// `(1 / x, y / x)`. Those only choose the middle points, whose lines are then found exactly.
fn separate_intercept(context: &Context, points: &[Point], origin: Origin) -> Result<f64> {
    /// Stands in for x = 0, and keeps every ratio finite.
    const NEARLY_ZERO: f64 = 1e-100;
    let largest = |value: &dyn Fn(&Point) -> f64| {
        points
            .iter()
            .map(|point| value(point).abs())
            .fold(f64::MIN_POSITIVE, f64::max)
    };
    let (x_unit, y_unit) = (
        largest(&|point| point.x + origin.x),
        largest(&|point| point.y),
    );
    let invert = |point: Point| {
        let x = (point.x + origin.x) / x_unit;
        let x = if x.abs() < NEARLY_ZERO {
            NEARLY_ZERO
        } else {
            x
        };
        Point {
            x: x.recip(),
            y: point.y / y_unit / x,
        }
    };
    // So far from x = 0 that 1 / x cannot tell the points apart, intercepts sort as slopes do.
    let middle = match origin.x {
        0.0 => middle_points(context, points.len(), |at| invert(points[at]))?.map(|middle| {
            middle.map(|inverted| points.iter().find(|&&point| invert(point) == inverted))
        }),
        _ => None,
    };
    let middle = match middle {
        Some([Some(&lower), Some(&upper)]) => Some([lower, upper]),
        _ => middle_points(context, points.len(), |at| points[at])?,
    };
    let Some(middle) = middle else {
        return Ok(f64::NAN);
    };
    let slopes = exact_medians(context, points, middle)?;
    let intercept = |at: usize| {
        let x = Fraction::difference(-middle[at].x, origin.x);
        Fraction::difference(middle[at].y, -origin.y).plus(&slopes[at].times(&x))
    };
    Ok(intercept(0).midpoint(&intercept(1)).round())
}

/// The two middle slopes from one point to the `partners` points that have another x.
fn middle_slopes(
    context: &Context,
    points: &[Point],
    from: Point,
    partners: usize,
) -> Result<[f64; 2]> {
    let ranks = [(partners - 1) / 2, partners / 2];
    order_statistics(
        context,
        points,
        #[inline(always)]
        |&to| {
            if to.x == from.x {
                f64::INFINITY
            } else {
                from.slope_to(to)
            }
        },
        ranks,
    )
}

/// The medians of two points as fractions, so that neither level of averaging can cancel digits.
fn exact_medians(context: &Context, points: &[Point], middle: [Point; 2]) -> Result<[Fraction; 2]> {
    let exact_median = |from: Point| -> Result<Fraction> {
        let counts = context.map(points.chunks(CHUNK), |points| {
            Ok(points.iter().filter(|to| to.x != from.x).count())
        })?;
        let exact = |slope: f64| {
            let has_slope = |to: &&Point| to.x != from.x && from.slope_to(**to) == slope;
            // The leftmost, so that the order of the rows has no say.
            let leftmost = |a: &&Point, b: &&Point| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y));
            let partners = context.map(points.chunks(CHUNK), |points| {
                Ok(points.iter().filter(has_slope).min_by(leftmost))
            })?;
            let partner = partners.into_iter().flatten().min_by(leftmost);
            Result::Ok(partner.map_or_else(|| Fraction::new(slope), |&to| from.exact_slope_to(to)))
        };
        let [lower, upper] = middle_slopes(context, points, from, counts.iter().sum())?;
        Ok(if lower == upper {
            exact(lower)?
        } else {
            exact(lower)?.midpoint(&exact(upper)?)
        })
    };
    let lower = exact_median(middle[0])?;
    let upper = if middle[0] == middle[1] {
        lower.clone()
    } else {
        exact_median(middle[1])?
    };
    Ok([lower, upper])
}

/// The two points whose median slopes are the middle ones.
fn middle_points(
    context: &Context,
    len: usize,
    point: impl Fn(usize) -> Point + Sync,
) -> Result<Option<[Point; 2]>> {
    let mut slopes = PairSlopes::new(context, len, point)?;
    if slopes.pairs() == 0 {
        return Ok(None);
    }
    let field = Field {
        candidates: candidates_among(context, slopes.points())?,
        ranks: [(len - 1) / 2, len / 2],
        bounds: [f64::NEG_INFINITY, f64::INFINITY],
    };
    let middle = field.select(context, &mut slopes)?;
    Ok(Some(middle.map(|point| slopes.points()[point as usize])))
}

/// All points, which must be sorted by x.
fn candidates_among(context: &Context, points: &[Point]) -> Result<Buffer<Candidate>> {
    let (len, mut candidates) = (points.len(), Buffer::zeroed(points.len())?);
    context.fill(&mut candidates, CHUNK, |place, candidates| {
        let mut same_x = 0..0;
        for (at, candidate) in place.zip(candidates) {
            if at >= same_x.end {
                let is_tied = |other: usize| {
                    points
                        .get(other)
                        .is_some_and(|other| other.x == points[at].x)
                };
                same_x = match is_tied(at.wrapping_sub(1)) || is_tied(at + 1) {
                    true => {
                        points.partition_point(|point| point.x < points[at].x)
                            ..points.partition_point(|point| point.x <= points[at].x)
                    }
                    false => at..at + 1,
                };
            }
            *candidate = Candidate {
                point: at as u32,
                partners: (len - same_x.len()) as u32,
                excess: [f32::NAN; 2],
                median: f64::NAN,
            };
        }
        Ok(())
    })?;
    Ok(candidates)
}

/// A point whose median may yet be one of the middle ones.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Candidate {
    point: u32,
    partners: u32,
    /// Its slopes below the lower and the upper bound, less half of its slopes.
    excess: [f32; 2],
    /// NaN until computed.
    median: f64,
}

impl Candidate {
    /// Where the median lies, given the slopes below and equal to `slope`. `None` if `slope` falls
    /// between the two slopes that the median averages.
    fn side(&self, slope: f64, (below, equal): (usize, usize)) -> Option<Ordering> {
        let (lower, upper) = ((self.partners as usize - 1) / 2, self.partners as usize / 2);
        match (below > lower, below + equal <= upper) {
            _ if !self.median.is_nan() => self.median.partial_cmp(&slope),
            (true, true) => None,
            (true, false) => Some(Ordering::Less),
            (false, true) => Some(Ordering::Greater),
            (false, false) => Some(Ordering::Equal),
        }
    }

    /// The median, if the point's slopes are spread evenly between the bounds.
    #[inline(always)]
    fn estimate(&self, [low, high]: [f64; 2]) -> f64 {
        let [at_low, at_high] = self.excess.map(f64::from);
        let share = if at_low < at_high {
            (at_low / (at_low - at_high)).clamp(0.0, 1.0)
        } else {
            0.5
        };
        if self.median.is_nan() {
            low + share * (high - low)
        } else {
            self.median
        }
    }
}

/// The candidates, the two neighbouring ranks that are wanted among them, and bounds on both.
struct Field {
    candidates: Buffer<Candidate>,
    ranks: [usize; 2],
    bounds: [f64; 2],
}

impl Field {
    fn select(mut self, context: &Context, slopes: &mut PairSlopes) -> Result<[u32; 2]> {
        let mut random = Random::new(0, self.candidates.len() as u64);
        let direct = if slopes.points().len() < SEARCH_FROM {
            SEARCH_FROM
        } else {
            DIRECT_MEDIANS
        };
        let mut stalled = false;
        loop {
            let (len, [low, high]) = (self.candidates.len(), self.bounds);
            if len <= direct
                || self
                    .candidates
                    .iter()
                    .all(|candidate| !candidate.median.is_nan())
            {
                compute_medians(context, slopes.points(), &mut self.candidates)?;
                let ranked = self.ranks.map(|rank| {
                    self.candidates
                        .select_nth_unstable_by(rank, |a, b| a.median.total_cmp(&b.median))
                        .1
                        .point
                });
                return Ok(ranked);
            }

            if low.next_up() >= high {
                // All that remain have the same median, to the last bit.
                return Ok([self
                    .sampled_pivot(context, slopes.points(), &mut random)?
                    .point; 2]);
            }
            let guess = if (high - low).is_finite() && !stalled {
                self.estimated_pivot(context)?
            } else {
                self.sampled_pivot(context, slopes.points(), &mut random)?
                    .median
            };
            let slope = guess.max(low.next_up()).min(high.next_down());
            let [below, equal, above] = self.split(context, slopes, slope)?;
            let (less, through) = (below.len(), below.len() + equal.len());
            let lower = |ranks| Field {
                candidates: below,
                ranks,
                bounds: [low, slope],
            };
            let upper = |ranks: [usize; 2]| Field {
                candidates: above,
                ranks: ranks.map(|rank| rank - through),
                bounds: [slope, high],
            };
            let [first, second] = self.ranks;
            self = if second < less {
                lower([first, second])
            } else if first >= through {
                upper([first, second])
            } else {
                let first = if first < less {
                    lower([first; 2]).select(context, slopes)?[0]
                } else {
                    equal[0].point
                };
                let second = if second >= through {
                    upper([second; 2]).select(context, slopes)?[0]
                } else {
                    equal[0].point
                };
                return Ok([first, second]);
            };
            stalled = !stalled && 4 * self.candidates.len() > 3 * len;
        }
    }

    /// Aims past the ranks, at the side that has more to lose.
    fn estimated_pivot(&self, context: &Context) -> Result<f64> {
        let len = self.candidates.len();
        let margin = (len as f64).sqrt() + len as f64 / 64.0;
        let place = self.ranks[0] as f64
            + if 2 * self.ranks[0] < len {
                margin
            } else {
                -margin
            };
        let estimate = |candidate: &Candidate| candidate.estimate(self.bounds);
        Ok(order_statistics(
            context,
            &self.candidates,
            estimate,
            [(place as usize).min(len - 1)],
        )?[0])
    }

    /// The same from the true medians of a few, which no spread of the slopes can mislead.
    fn sampled_pivot(
        &self,
        context: &Context,
        points: &[Point],
        random: &mut Random,
    ) -> Result<Candidate> {
        let len = self.candidates.len();
        let mut sample = try_collect(
            random
                .spread(DIRECT_MEDIANS / 2, len)
                .map(|at| self.candidates[at]),
        )?;
        compute_medians(context, points, &mut sample)?;
        sample.sort_unstable_by(|a, b| a.median.total_cmp(&b.median));
        let share = self.ranks[0] as f64 / len as f64;
        let inward = if share < 0.5 { 0.15 } else { -0.15 };
        Ok(sample[((share + inward) * sample.len() as f64) as usize])
    }

    /// Takes the candidates out, parted into those whose median is below, at and above `slope`.
    fn split(
        &mut self,
        context: &Context,
        slopes: &mut PairSlopes,
        slope: f64,
    ) -> Result<[Buffer<Candidate>; 3]> {
        let counts = slopes.count_per_point(slope)?;
        let side =
            |candidate: &Candidate| candidate.side(slope, counts.of(candidate.point as usize));
        let mut candidates = std::mem::take(&mut self.candidates);

        let unsure = context.map_ranges(candidates.len(), CHUNK, |place| {
            try_collect(place.filter(|&at| side(&candidates[at]).is_none())).map(|mut unsure| {
                unsure.shrink_to_fit();
                unsure
            })
        })?;
        let unsure = unsure.iter().flatten().copied();
        if unsure.clone().count() > 2 * DIRECT_MEDIANS {
            let nearest = slopes.nearest_per_point()?;
            for at in unsure {
                let nearest = nearest[candidates[at].point as usize];
                candidates[at].median = mean([nearest.below, nearest.above]);
            }
        } else {
            let mut few: Vec<_> = unsure.clone().map(|at| candidates[at]).collect();
            compute_medians(context, slopes.points(), &mut few)?;
            unsure
                .zip(few)
                .for_each(|(at, candidate)| candidates[at] = candidate);
        }

        let pieces = context.map(candidates.chunks(CHUNK), |candidates| {
            let mut parts = [Vec::new(), Vec::new(), Vec::new()];
            for mut candidate in candidates.iter().copied() {
                let side = side(&candidate).unwrap_or(Ordering::Equal);
                let below = counts.of(candidate.point as usize).0 as f64;
                candidate.excess[usize::from(side.is_lt())] =
                    (below - f64::from(candidate.partners) / 2.0) as f32;
                let part = &mut parts[(side as i8 + 1) as usize];
                part.try_reserve(1)?;
                part.push(candidate);
            }
            Ok(parts)
        })?;
        drop(candidates);
        let join = |part: usize| {
            Buffer::concat(
                context,
                &try_collect(pieces.iter().map(|parts| &parts[part]))?,
            )
        };
        Ok([join(0)?, join(1)?, join(2)?])
    }
}

/// Never NaN, even for slopes that overflowed in both directions.
fn mean([lower, upper]: [f64; 2]) -> f64 {
    lower.max(f64::MIN).midpoint(upper.min(f64::MAX))
}

fn compute_medians(
    context: &Context,
    points: &[Point],
    candidates: &mut [Candidate],
) -> Result<()> {
    context.fill(candidates, CHUNK.div_ceil(points.len()), |_, candidates| {
        for candidate in candidates
            .iter_mut()
            .filter(|candidate| candidate.median.is_nan())
        {
            let from = points[candidate.point as usize];
            candidate.median = mean(middle_slopes(
                context,
                points,
                from,
                candidate.partners as usize,
            )?);
        }
        Ok(())
    })?;
    Ok(())
}
