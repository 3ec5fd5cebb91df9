//! Kendall's S, its variance under ties, and Sen's interval, which follows from that variance.
//!
//! Kendall (1975), "Rank Correlation Methods"; Sen (1968), "Estimates of the regression
//! coefficient based on Kendall's tau".

use std::ops::Add;

use crate::Result;
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point, sum_over_ties};

/// Ordered pairs and triples, among `t` points or summed over runs of ties.
#[derive(Clone, Copy, Default)]
struct Tuples {
    pairs: i128,
    triples: i128,
}

impl Tuples {
    fn among(count: usize) -> Self {
        let count = count as i128;
        Self { pairs: count * (count - 1), triples: count * (count - 1) * (count - 2) }
    }

    fn tied(
        context: &Context,
        sorted: &[Point],
        value: impl Fn(&Point) -> f64 + Sync,
    ) -> Result<Self> {
        sum_over_ties(context, sorted, value, Self::among)
    }
}

impl Add for Tuples {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { pairs: self.pairs + other.pairs, triples: self.triples + other.triples }
    }
}

/// Each field is a sum over the groups.
#[derive(Default)]
pub(super) struct Kendall {
    /// Rising pairs less falling pairs.
    pub s: f64,
    pub variance: f64,
    /// The variance without the terms for ties in both x and y, as scipy has it. May be negative.
    pub short_variance: f64,
    untied_in_x: f64,
    untied_in_y: f64,
}

impl Kendall {
    pub fn new(context: &Context, slopes: &mut PairSlopes) -> Result<Self> {
        let pairs = slopes.pairs();
        let groups = slopes.groups().to_vec();
        let (count, by_x, by_y) = slopes.count_with_orders(0.0)?;
        let s = (i128::from(pairs - count.through()) - i128::from(count.below)) as f64;
        let mut kendall = Self { s, ..Self::default() };
        for group in groups.into_iter().filter(|group| group.len() > 1) {
            let all = Tuples::among(group.len());
            let x = Tuples::tied(context, &by_x[group.clone()], |point| point.x)?;
            let y = Tuples::tied(context, &by_y[group], |point| point.y)?;
            let (untied_in_x, untied_in_y) =
                ((all.pairs - x.pairs) as f64, (all.pairs - y.pairs) as f64);
            // The textbook's sum of seven terms, factored so that nothing cancels.
            kendall.variance += untied_in_x * untied_in_y / (2 * all.pairs) as f64
                + (all.triples - x.triples) as f64 * (all.triples - y.triples) as f64
                    / (9 * all.triples.max(1)) as f64;
            kendall.short_variance += (2 * (all.triples - x.triples - y.triples)
                + 9 * (all.pairs - x.pairs - y.pairs)) as f64
                / 18.0;
            kendall.untied_in_x += untied_in_x / 2.0;
            kendall.untied_in_y += untied_in_y / 2.0;
        }
        Ok(kendall)
    }

    pub fn tau_b(&self) -> f64 {
        self.s / (self.untied_in_x * self.untied_in_y).sqrt()
    }
}

/// The median slope and Sen's limits, which lie `half_width / 2` ranks to either side of it.
/// The limits are NaN if that is. There must be a slope.
pub(super) fn median_with_limits(slopes: &mut PairSlopes, half_width: f64) -> Result<[f64; 3]> {
    if half_width.is_nan() {
        return Ok([slopes.median()?, f64::NAN, f64::NAN]);
    }
    let pairs = slopes.pairs();
    let low = (((pairs as f64 - half_width) / 2.0).round_ties_even() as u64).saturating_sub(1);
    let high = (((pairs as f64 + half_width) / 2.0).round_ties_even() as u64).min(pairs - 1);
    let [lower, upper] = slopes.middle_ranks();
    let [lower, upper, low, high] = slopes.select([lower, upper, low, high])?;
    Ok([slopes.mean_of_neighbours([lower, upper])?, low, high])
}
