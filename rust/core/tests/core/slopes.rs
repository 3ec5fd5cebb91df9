//! Counts and ranks of pair slopes, and the repeated median, against brute force.
//!
//! Short series are checked in exact rational arithmetic, and long ones in floats.

use std::cmp::Ordering;

use fastrobust_core::parallel::Context;
use fastrobust_core::rank::{Intercept, Origin, repeated_median};
use fastrobust_core::slopes::{PairSlopes, Point};
use num_rational::BigRational;
use num_traits::ToPrimitive;
use proptest::prelude::*;

use crate::common::{DataKind, awkward_points, config, contexts, within_ulps};

/// A computed slope has three roundings, and a mean of two has one more.
const MAX_ULPS: usize = 4;

/// The fractions here are not reduced, because that would take most of the time. Their denominators
/// are positive.
fn true_slope(a: Point, b: Point) -> BigRational {
    let difference = |high: f64, low: f64| {
        let high = BigRational::from_float(high).unwrap();
        let low = BigRational::from_float(low).unwrap();
        BigRational::new_raw(
            high.numer() * low.denom() - low.numer() * high.denom(),
            high.denom() * low.denom(),
        )
    };
    if b.x < a.x {
        return true_slope(b, a);
    }
    let rise = difference(b.y, a.y);
    let run = difference(b.x, a.x);
    BigRational::new_raw(rise.numer() * run.denom(), rise.denom() * run.numer())
}

fn compare(a: &BigRational, b: &BigRational) -> Ordering {
    (a.numer() * b.denom()).cmp(&(b.numer() * a.denom()))
}

/// Sorts by the nearest floats, and compares the fractions only where those tie.
fn sorted(slopes: impl Iterator<Item = BigRational>) -> Vec<BigRational> {
    let mut slopes: Vec<_> = slopes
        .map(|slope| (slope.to_f64().unwrap() + 0.0, slope))
        .collect();
    slopes.sort_unstable_by(|(a_float, a), (b_float, b)| {
        a_float.total_cmp(b_float).then_with(|| compare(a, b))
    });
    slopes.into_iter().map(|(_, slope)| slope).collect()
}

fn exact_median(sorted: &[BigRational]) -> BigRational {
    let sum = &sorted[(sorted.len() - 1) / 2] + &sorted[sorted.len() / 2];
    sum / BigRational::from_integer(2.into())
}

fn float_median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    let ranks = [(values.len() - 1) / 2, values.len() / 2];
    let [lower, upper] = ranks.map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1);
    lower.midpoint(upper)
}

/// The points that have a slope from `from`.
fn partners(points: &[Point], from: Point) -> impl Iterator<Item = Point> {
    points.iter().copied().filter(move |to| to.x != from.x)
}

fn true_slopes(points: &[Point]) -> impl Iterator<Item = BigRational> {
    points.iter().enumerate().flat_map(|(index, &from)| {
        partners(&points[..index], from).map(move |to| true_slope(from, to))
    })
}

fn repeated_median_slope(context: &Context, points: &[Point]) -> f64 {
    let [slope, _] = repeated_median(context, points, Origin::default(), Intercept::Joint).unwrap();
    slope
}

fn data_kinds() -> impl Strategy<Value = DataKind> {
    (0..DataKind::ALL.len()).prop_map(|index| DataKind::ALL[index])
}

/// Checks two groups that meet at `split`, whose sorted slopes are `truth`. Each of the `shares`
/// gives a rank, as a fraction of 2^16 of the slopes.
fn check_ranks_and_counts(points: &[Point], split: usize, truth: &[BigRational], shares: [u16; 3]) {
    let [a, b, c] = shares.map(|share| (share as usize * truth.len()) >> u16::BITS);
    let ranks = [a, b, 0, c, truth.len() - 1];
    for context in contexts() {
        let groups = vec![0..split, split..points.len()];
        let mut slopes = PairSlopes::grouped(&context, groups, |index| points[index]).unwrap();
        assert_eq!(slopes.pairs(), truth.len() as u64);

        let median = slopes.median().unwrap();
        let expected = exact_median(truth).to_f64().unwrap();
        assert!(within_ulps(median, expected, MAX_ULPS), "median {median:e}");

        let selected = slopes.select(ranks.map(|rank| rank as u64)).unwrap();
        for (rank, slope) in ranks.into_iter().zip(selected) {
            let expected = truth[rank].to_f64().unwrap();
            assert!(
                within_ulps(slope, expected, MAX_ULPS),
                "rank {rank}: {slope:e}"
            );
            if let Some(exact) = BigRational::from_float(slope) {
                let count = slopes.count(slope).unwrap();
                let below = truth.partition_point(|other| compare(other, &exact).is_lt());
                let at_or_below = truth.partition_point(|other| compare(other, &exact).is_le());
                assert_eq!(count.below, below as u64);
                assert_eq!(count.at_or_below(), at_or_below as u64);
            }
        }
    }
}

fn check_repeated_median(points: &[Point]) {
    let median_from = |&from: &Point| {
        let slopes = partners(points, from).map(|to| true_slope(from, to));
        exact_median(&sorted(slopes))
    };
    let medians = sorted(points.iter().map(median_from));
    let expected = exact_median(&medians).to_f64().unwrap();
    for context in contexts() {
        let slope = repeated_median_slope(&context, points);
        assert!(
            within_ulps(slope, expected, MAX_ULPS),
            "{slope:e} for {expected:e}"
        );
    }
}

// In both tests, the short lengths are computed directly and the long ones need a search.
proptest! {
    #![proptest_config(config(80))]

    #[test]
    fn ranks_and_counts_match_rational_brute_force(
        kind in data_kinds(),
        len in prop_oneof![2usize..40, 180usize..270],
        split in 0.0..2.0,
        seed: u64,
        shares: [u16; 3],
    ) {
        let points = awkward_points(kind, len, seed);
        let split = len.min((split * len as f64) as usize);
        let truth = sorted(true_slopes(&points[..split]).chain(true_slopes(&points[split..])));
        prop_assume!(!truth.is_empty());
        check_ranks_and_counts(&points, split, &truth, shares);
    }

    #[test]
    fn the_repeated_median_matches_rational_brute_force(
        kind in data_kinds(),
        len in prop_oneof![2usize..30, 80usize..160],
        seed: u64,
    ) {
        let points = awkward_points(kind, len, seed);
        prop_assume!(partners(&points, points[0]).next().is_some());
        check_repeated_median(&points);
    }
}

/// For each slope, the ranks of the pair slopes that equal it to within rounding error.
fn ranks_by_brute_force(points: &[Point], slopes: [f64; 2]) -> [std::ops::Range<u64>; 2] {
    let all_x: Vec<f64> = points.iter().map(|point| point.x).collect();
    let all_y: Vec<f64> = points.iter().map(|point| point.y).collect();
    let mut ranks = [0..0, 0..0];
    let mut row = Vec::new();
    for (index, from) in points.iter().enumerate() {
        row.clear();
        row.extend(all_x[..index].iter().zip(&all_y).map(|(&x, &y)| {
            if x == from.x {
                f64::NAN
            } else {
                (y - from.y) / (x - from.x)
            }
        }));
        for (ranks, slope) in ranks.iter_mut().zip(slopes) {
            let margin = 8.0 * f64::EPSILON * slope.abs();
            ranks.start += row.iter().filter(|&&other| other < slope - margin).count() as u64;
            ranks.end += row.iter().filter(|&&other| other <= slope + margin).count() as u64;
        }
    }
    ranks
}

/// The series are long enough for parallel merges, for sampling, and for runs of ties that span
/// several pieces of work.
#[test]
fn long_series_have_their_ranks_among_all_float_slopes() {
    let contexts = contexts();
    for kind in DataKind::ALL {
        // The brute force in floats would overflow on these.
        if matches!(kind, DataKind::LargestFloats | DataKind::AllMagnitudes) {
            continue;
        }
        let points = awkward_points(kind, 34_001, 7);
        let select = |context| {
            let mut slopes = PairSlopes::new(context, points.len(), |index| points[index]).unwrap();
            let ranks = [slopes.pairs() / 2, slopes.pairs() / 100 * 49];
            (ranks, slopes.select(ranks).unwrap())
        };
        let (ranks, selected) = select(&contexts[0]);
        for context in &contexts {
            assert_eq!(select(context), (ranks, selected), "{kind:?}");
        }
        for (rank, true_ranks) in ranks.iter().zip(ranks_by_brute_force(&points, selected)) {
            assert!(true_ranks.contains(rank), "{kind:?}");
        }
    }
}

#[test]
fn long_repeated_medians_match_all_float_slopes() {
    let contexts = contexts();
    // The lengths alternate between even and odd. The last two span more than one piece of work.
    let kinds = DataKind::ALL.into_iter();
    let cases = kinds
        .filter(|&kind| kind != DataKind::AllMagnitudes)
        .zip(2000..)
        .chain([(DataKind::Smooth, 17_000), (DataKind::Thirds, 17_001)]);
    for (kind, len) in cases {
        let points = awkward_points(kind, len, 3);
        let median_from =
            |&from: &Point| float_median(partners(&points, from).map(|to| from.slope_to(to)));
        let expected = float_median(points.iter().map(median_from));
        for context in &contexts {
            let slope = repeated_median_slope(context, &points);
            assert!(
                (slope - expected).abs() <= 1e-12 * expected.abs(),
                "{kind:?}: {slope:e} for {expected:e}"
            );
        }
    }
}
