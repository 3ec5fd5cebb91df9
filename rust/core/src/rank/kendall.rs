//! Kendall's S, its variance under ties, and Sen's interval, which follows from that variance.
//!
//! Kendall (1975), "Rank Correlation Methods"; Sen (1968), "Estimates of the regression
//! coefficient based on Kendall's tau".

use std::ops::{Add, Sub};

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::Result;
use crate::numeric::try_collect;
use crate::parallel::Context;
use crate::slopes::{CountWithOrders, PairSlopes, Point, middle_ranks, sum_over_ties};

/// Up to this many points, comparing all with all is faster than sorting them.
const COMPARE_ALL_UP_TO: usize = 128;

/// Ordered pairs and triples, among `t` points or summed over runs of ties.
#[derive(Clone, Copy, Default)]
pub(super) struct Tuples {
    pairs: i128,
    triples: i128,
}

impl Tuples {
    fn among(count: usize) -> Self {
        let count = count as i128;
        Self {
            pairs: count * (count - 1),
            triples: count * (count - 1) * (count - 2),
        }
    }

    /// Those that a point makes with so many others.
    pub fn made_by_joining(others: usize) -> Self {
        Self::among(others + 1) - Self::among(others)
    }
}

impl Sub for Tuples {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            pairs: self.pairs - other.pairs,
            triples: self.triples - other.triples,
        }
    }
}

impl Add for Tuples {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            pairs: self.pairs + other.pairs,
            triples: self.triples + other.triples,
        }
    }
}

/// Each field is a sum over the groups.
#[derive(Default)]
pub(crate) struct Kendall {
    /// Rising pairs less falling pairs.
    pub s: f64,
    pub variance: f64,
    /// The variance without the terms for ties in both x and y, as scipy has it. May be negative.
    pub short_variance: f64,
    /// The pairs that differ in x, and in y.
    pub untied_in_x: f64,
    pub untied_in_y: f64,
}

impl Kendall {
    pub fn new(context: &Context, slopes: &mut PairSlopes) -> Result<Self> {
        let mut kendall = Self::default();
        if slopes
            .groups()
            .iter()
            .all(|group| group.len() <= COMPARE_ALL_UP_TO)
        {
            for points in slopes.groups_by_x()? {
                let (s, y) = dispatch!(context.level(), simd => compare_all(simd, points));
                let x = sum_over_ties(context, points, |point| point.x, Tuples::among)?;
                kendall.s += s;
                kendall.add_group(points.len(), x, y);
            }
            return Ok(kendall);
        }
        let (pairs, groups) = (
            slopes.pairs(),
            try_collect(slopes.groups().iter().cloned())?,
        );
        let CountWithOrders {
            count,
            by_x,
            by_residual: by_y,
        } = slopes.count_with_orders(0.0)?;
        kendall.s = (i128::from(pairs - count.at_or_below()) - i128::from(count.below)) as f64;
        for group in groups {
            let x = sum_over_ties(
                context,
                &by_x[group.clone()],
                |point| point.x,
                Tuples::among,
            )?;
            let y = sum_over_ties(
                context,
                &by_y[group.clone()],
                |point| point.y,
                Tuples::among,
            )?;
            kendall.add_group(group.len(), x, y);
        }
        Ok(kendall)
    }

    /// For one group of points, given its ties in x and in y.
    pub(super) fn of_group(s: f64, len: usize, [x, y]: [Tuples; 2]) -> Self {
        let mut kendall = Self {
            s,
            ..Self::default()
        };
        kendall.add_group(len, x, y);
        kendall
    }

    /// Takes in the variance of a group, given its ties in x and in y.
    fn add_group(&mut self, len: usize, x: Tuples, y: Tuples) {
        // By way of 64 bits, whose conversion is one instruction.
        let float = |count: i128| {
            (count >> 48) as i64 as f64 * (1u64 << 48) as f64
                + (count as i64 & ((1 << 48) - 1)) as f64
        };
        let all = Tuples::among(len);
        let (untied_in_x, untied_in_y) = (float(all.pairs - x.pairs), float(all.pairs - y.pairs));
        // The textbook's sum of seven terms, factored so that nothing cancels.
        self.variance += untied_in_x * untied_in_y / float(2 * all.pairs.max(1))
            + float(all.triples - x.triples) * float(all.triples - y.triples)
                / float(9 * all.triples.max(1));
        self.short_variance +=
            float(2 * (all.triples - x.triples - y.triples) + 9 * (all.pairs - x.pairs - y.pairs))
                / 18.0;
        self.untied_in_x += untied_in_x / 2.0;
        self.untied_in_y += untied_in_y / 2.0;
    }

    pub fn tau_b(&self) -> f64 {
        self.s / (self.untied_in_x * self.untied_in_y).sqrt()
    }
}

/// S and the ties in y, from comparing a vector of points at a time with those before. The points
/// must be sorted by x.
#[simd]
fn compare_all<S: Simd>(simd: S, points: &[Point]) -> (f64, Tuples) {
    let (lanes, zero) = (S::f64s::LEN, S::i64s::splat(simd, 0));
    // NaN is neither above, below nor equal to anything.
    let (mut x, mut y) = ([f64::NAN; COMPARE_ALL_UP_TO], [f64::NAN; COMPARE_ALL_UP_TO]);
    for ((x, y), point) in x.iter_mut().zip(&mut y).zip(points) {
        (*x, *y) = (point.x, point.y);
    }
    let lane = S::i64s::from_fn(simd, |lane| lane as i64);
    let (mut rising, mut falling, mut pairs, mut triples) = (zero, zero, zero, zero);
    for start in (0..points.len()).step_by(lanes) {
        let x = S::f64s::from_slice(simd, &x[start..][..lanes]);
        let y = S::f64s::from_slice(simd, &y[start..][..lanes]);
        // Points before the vector's first x come before all of it, and need only their y compared.
        let (mut equal, mut before) = (zero, start);
        while before > 0 && points[before - 1].x == points[start].x {
            before -= 1;
        }
        for other in &points[..before] {
            rising -= y.simd_gt(other.y).to_vector();
            falling -= y.simd_lt(other.y).to_vector();
            equal -= y.simd_eq(other.y).to_vector();
        }
        for (at, other) in points
            .iter()
            .enumerate()
            .take(start + lanes - 1)
            .skip(before)
        {
            let has_larger_x = x.simd_gt(other.x);
            rising -= (has_larger_x & y.simd_gt(other.y)).to_vector();
            falling -= (has_larger_x & y.simd_lt(other.y)).to_vector();
            equal -= (lane.simd_gt(at as i64 - start as i64) & y.simd_eq(other.y)).to_vector();
        }
        pairs += equal;
        triples += equal * (equal - 1);
    }
    let ties = Tuples {
        pairs: (2 * pairs.reduce_sum()).into(),
        triples: (3 * triples.reduce_sum()).into(),
    };
    ((rising - falling).reduce_sum() as f64, ties)
}

/// The ranks of Sen's limits, which lie `half_width / 2` to either side of the median. They may be
/// out of range.
pub(crate) fn limit_ranks(pairs: u64, half_width: f64) -> [i128; 2] {
    let rank = |side: f64| ((pairs as f64 + side * half_width) / 2.0).round_ties_even() as i64;
    [i128::from(rank(-1.0)) - 1, rank(1.0).into()]
}

/// The median slope, and the slopes of two more ranks. There must be a slope.
pub(crate) fn median_with_limits(
    slopes: &mut PairSlopes,
    [low, high]: [i128; 2],
) -> Result<[f64; 3]> {
    let [lower, upper] = middle_ranks(slopes.pairs().into());
    let [lower, upper, low, high] = slopes.select_or_infinite([lower, upper, low, high])?;
    Ok([slopes.mean_of_neighbours(lower, upper)?, low, high])
}
