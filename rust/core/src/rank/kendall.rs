//! Kendall's S and its variance under ties (Kendall 1975, "Rank Correlation Methods").
//!
//! S is the number of rising pairs less the number of falling ones. A long series gets it from the
//! count of slopes at zero. A short one compares all its pairs with SIMD. With several groups, only
//! pairs within a group count, and the groups' S and variances are added.

use std::ops::{Add, AddAssign, Sub, SubAssign};

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::Result;
use crate::numeric::try_collect;
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point, sum_over_ties};

/// Up to this many points in a group, all pairs are compared. It must be a multiple of 8.
///
/// Chosen as a trade-off: the comparisons take quadratic time, but vectorise well and need no sort.
const MAX_POINTS_TO_COMPARE: usize = 128;

/// The numbers of ordered pairs and triples among `t` points: `t (t - 1)` and `t (t - 1) (t - 2)`.
/// The variance of S depends on the ties only through the sums of these over the runs of ties.
#[derive(Clone, Copy, Default)]
pub(super) struct PairsAndTriples {
    pairs: i128,
    triples: i128,
}

impl PairsAndTriples {
    fn among(count: usize) -> Self {
        let count = count as i128;
        Self {
            pairs: count * (count - 1),
            triples: count * (count - 1) * (count - 2),
        }
    }

    /// Those that are added when one more point joins a run of `run_len` ties.
    pub fn added_by_joining(run_len: usize) -> Self {
        Self::among(run_len + 1) - Self::among(run_len)
    }

    /// Those within runs of equal `value`, in points that are sorted by it.
    fn tied_in(
        context: &Context,
        points: &[Point],
        value: impl Fn(&Point) -> f64 + Sync,
    ) -> Result<Self> {
        sum_over_ties(context, points, value, Self::among)
    }
}

impl Add for PairsAndTriples {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            pairs: self.pairs + other.pairs,
            triples: self.triples + other.triples,
        }
    }
}

impl Sub for PairsAndTriples {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            pairs: self.pairs - other.pairs,
            triples: self.triples - other.triples,
        }
    }
}

impl AddAssign for PairsAndTriples {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for PairsAndTriples {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// Kendall's statistics. Each field is a sum over the groups.
#[derive(Default)]
pub(crate) struct Kendall {
    /// The rising pairs less the falling pairs.
    pub s: f64,
    /// The variance of S if x and y are independent.
    pub variance: f64,
    /// The variance as `scipy.stats.theilslopes` computes it, which omits the terms that involve
    /// ties in both x and y. It can be negative.
    pub scipy_variance: f64,
    /// The number of pairs that differ in x.
    pub untied_in_x: f64,
    /// The number of pairs that differ in y.
    pub untied_in_y: f64,
}

impl Kendall {
    pub fn new(context: &Context, slopes: &mut PairSlopes) -> Result<Self> {
        let mut group_lens = slopes.groups().iter().map(|group| group.len());
        if group_lens.all(|len| len <= MAX_POINTS_TO_COMPARE) {
            Self::by_comparing(context, slopes)
        } else {
            Self::by_sorting(context, slopes)
        }
    }

    fn by_comparing(context: &Context, slopes: &mut PairSlopes) -> Result<Self> {
        let mut kendall = Self::default();
        for points in slopes.groups_by_x()? {
            let (s, y_ties) = dispatch!(context.level(), simd => compare_all_pairs(simd, points));
            let x_ties = PairsAndTriples::tied_in(context, points, |point| point.x)?;
            kendall.s += s;
            kendall.add_variance(points.len(), x_ties, y_ties);
        }
        Ok(kendall)
    }

    fn by_sorting(context: &Context, slopes: &mut PairSlopes) -> Result<Self> {
        let pairs = slopes.pairs();
        let groups = try_collect(slopes.groups().iter().cloned())?;
        // At a slope of zero, the residuals are the values of y.
        let at_zero = slopes.count_with_orders(0.0)?;
        let rising = i128::from(pairs - at_zero.count.at_or_below());
        let falling = i128::from(at_zero.count.below);
        let mut kendall = Self {
            s: (rising - falling) as f64,
            ..Self::default()
        };
        for group in groups {
            let by_x = &at_zero.by_x[group.clone()];
            let by_y = &at_zero.by_residual[group.clone()];
            let x_ties = PairsAndTriples::tied_in(context, by_x, |point| point.x)?;
            let y_ties = PairsAndTriples::tied_in(context, by_y, |point| point.y)?;
            kendall.add_variance(group.len(), x_ties, y_ties);
        }
        Ok(kendall)
    }

    /// The statistics of a single group of `len` points, whose S and ties are already known.
    pub(super) fn from_counts(
        s: f64,
        len: usize,
        x_ties: PairsAndTriples,
        y_ties: PairsAndTriples,
    ) -> Self {
        let mut kendall = Self {
            s,
            ..Self::default()
        };
        kendall.add_variance(len, x_ties, y_ties);
        kendall
    }

    /// Adds a group of `len` points to every field but `s`.
    fn add_variance(&mut self, len: usize, x_ties: PairsAndTriples, y_ties: PairsAndTriples) {
        let all = PairsAndTriples::among(len);
        let untied_x = all - x_ties;
        let untied_y = all - y_ties;
        // This is the textbook formula, factored so that its terms are positive and cannot cancel.
        let from_pairs =
            to_float(untied_x.pairs) * to_float(untied_y.pairs) / to_float(2 * all.pairs.max(1));
        let from_triples = to_float(untied_x.triples) * to_float(untied_y.triples)
            / to_float(9 * all.triples.max(1));
        self.variance += from_pairs + from_triples;

        // The familiar t (t - 1) (2 t + 5) is twice the triples plus nine times the pairs.
        let net = untied_x - y_ties;
        self.scipy_variance += to_float(2 * net.triples + 9 * net.pairs) / 18.0;
        self.untied_in_x += to_float(untied_x.pairs) / 2.0;
        self.untied_in_y += to_float(untied_y.pairs) / 2.0;
    }

    pub fn tau_b(&self) -> f64 {
        self.s / (self.untied_in_x * self.untied_in_y).sqrt()
    }
}

/// Converts a count in two halves, because an `i64` converts in one instruction and an `i128` needs
/// a library call.
fn to_float(count: i128) -> f64 {
    /// Derived: the counts have at most about 100 bits, so both halves convert exactly.
    const LOW_BITS: u32 = 48;
    let high = (count >> LOW_BITS) as i64;
    let low = count as i64 & ((1 << LOW_BITS) - 1);
    high as f64 * (1u64 << LOW_BITS) as f64 + low as f64
}

/// Returns S and the ties in y, by comparing one vector of points at a time with all earlier points.
/// The points must be sorted by x.
#[simd]
fn compare_all_pairs<S: Simd>(simd: S, points: &[Point]) -> (f64, PairsAndTriples) {
    let lanes = S::f64s::LEN;
    // NaN fails every comparison, so the padding counts for nothing.
    let mut all_x = [f64::NAN; MAX_POINTS_TO_COMPARE];
    let mut all_y = [f64::NAN; MAX_POINTS_TO_COMPARE];
    for ((x, y), point) in all_x.iter_mut().zip(&mut all_y).zip(points) {
        *x = point.x;
        *y = point.y;
    }

    // A true lane of a mask is -1, so subtracting a mask counts.
    let zero = S::i64s::splat(simd, 0);
    let lane_numbers = S::i64s::from_fn(simd, |lane| lane as i64);
    let mut rising = zero;
    let mut falling = zero;
    let mut tied_pairs = zero;
    let mut tied_triples = zero;
    for start in (0..points.len()).step_by(lanes) {
        let x = S::f64s::from_slice(simd, &all_x[start..][..lanes]);
        let y = S::f64s::from_slice(simd, &all_y[start..][..lanes]);
        let mut earlier_with_same_y = zero;

        // Points whose x is below that of the whole vector need only their y compared.
        let mut with_smaller_x = start;
        while with_smaller_x > 0 && points[with_smaller_x - 1].x == points[start].x {
            with_smaller_x -= 1;
        }
        for other in &points[..with_smaller_x] {
            rising -= y.simd_gt(other.y).to_vector();
            falling -= y.simd_lt(other.y).to_vector();
            earlier_with_same_y -= y.simd_eq(other.y).to_vector();
        }

        let before_last_lane = points.iter().enumerate().take(start + lanes - 1);
        for (index, other) in before_last_lane.skip(with_smaller_x) {
            let has_larger_x = x.simd_gt(other.x);
            let is_later = lane_numbers.simd_gt(index as i64 - start as i64);
            rising -= (has_larger_x & y.simd_gt(other.y)).to_vector();
            falling -= (has_larger_x & y.simd_lt(other.y)).to_vector();
            earlier_with_same_y -= (is_later & y.simd_eq(other.y)).to_vector();
        }
        tied_pairs += earlier_with_same_y;
        tied_triples += earlier_with_same_y * (earlier_with_same_y - 1);
    }
    // Over a run of t ties, these sums come to t (t - 1) / 2 and t (t - 1) (t - 2) / 3.
    let y_ties = PairsAndTriples {
        pairs: (2 * tied_pairs.reduce_sum()).into(),
        triples: (3 * tied_triples.reduce_sum()).into(),
    };
    ((rising - falling).reduce_sum() as f64, y_ties)
}
