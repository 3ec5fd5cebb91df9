use fastrobust_core::rank::{Intercept, Origin, repeated_median};
use fastrobust_core::slopes::{PairSlopes, Point};
use num_rational::BigRational;
use num_traits::ToPrimitive;
use proptest::prelude::*;

use crate::common::{KINDS, awkward_points, config, contexts, within_ulps};

/// Unreduced, with a positive denominator: reducing would take most of the time.
fn true_slope(a: Point, b: Point) -> BigRational {
    let difference = |high: f64, low: f64| {
        let [high, low] = [high, low].map(|value| BigRational::from_float(value).unwrap());
        (
            high.numer() * low.denom() - low.numer() * high.denom(),
            high.denom() * low.denom(),
        )
    };
    let (left, right) = if a.x < b.x { (a, b) } else { (b, a) };
    let (rise, run) = (difference(right.y, left.y), difference(right.x, left.x));
    BigRational::new_raw(rise.0 * run.1, rise.1 * run.0)
}

fn compare(a: &BigRational, b: &BigRational) -> std::cmp::Ordering {
    (a.numer() * b.denom()).cmp(&(b.numer() * a.denom()))
}

fn sorted(slopes: impl Iterator<Item = BigRational>) -> Vec<BigRational> {
    let mut slopes: Vec<_> = slopes
        .map(|slope| (slope.to_f64().unwrap() + 0.0, slope))
        .collect();
    slopes.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then_with(|| compare(&a.1, &b.1)));
    slopes.into_iter().map(|(_, slope)| slope).collect()
}

fn middle(sorted: &[BigRational]) -> BigRational {
    (&sorted[(sorted.len() - 1) / 2] + &sorted[sorted.len() / 2])
        / BigRational::from_integer(2.into())
}

fn pairs(points: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    let all = (0..points.len())
        .flat_map(move |at| points[..at].iter().map(move |&other| (other, points[at])));
    all.filter(|(a, b)| a.x != b.x)
}

proptest! {
    #![proptest_config(config(80))]

    #[test]
    fn ranks_and_counts_match_rational_brute_force(
        kind in 0..KINDS, len in prop_oneof![2usize..40, 180usize..270], split in 0.0..2.0, seed: u64, shares: [u16; 3],
    ) {
        let points = awkward_points(kind, len, seed);
        let split = len.min((split * len as f64) as usize);
        let truth = sorted(pairs(&points[..split]).chain(pairs(&points[split..])).map(|(a, b)| true_slope(a, b)));
        prop_assume!(!truth.is_empty());
        let [a, b, c] = shares.map(|share| (share as usize * truth.len()) >> 16);
        let ranks = [a, b, 0, c, truth.len() - 1];
        for context in contexts() {
            let mut slopes = PairSlopes::grouped(&context, vec![0..split, split..len], |at| points[at]).unwrap();
            prop_assert_eq!(slopes.pairs(), truth.len() as u64);
            let median = slopes.median().unwrap();
            prop_assert!(within_ulps(median, middle(&truth).to_f64().unwrap(), 4), "median {median:e}");
            for (rank, found) in ranks.into_iter().zip(slopes.select(ranks.map(|rank| rank as u64)).unwrap()) {
                prop_assert!(within_ulps(found, truth[rank].to_f64().unwrap(), 4), "rank {rank}: {found:e}");
                if let Some(exact) = BigRational::from_float(found) {
                    let count = slopes.count(found).unwrap();
                    prop_assert_eq!(count.below as usize, truth.partition_point(|slope| compare(slope, &exact).is_lt()));
                    prop_assert_eq!(count.at_or_below() as usize, truth.partition_point(|slope| compare(slope, &exact).is_le()));
                }
            }
        }
    }

    #[test]
    fn the_repeated_median_matches_rational_brute_force(kind in 0..KINDS, len in prop_oneof![2usize..30, 80usize..160], seed: u64) {
        let points = awkward_points(kind, len, seed);
        prop_assume!(pairs(&points).next().is_some());
        let median_of = |from: &Point| middle(&sorted(points.iter().filter(|to| to.x != from.x).map(|&to| true_slope(*from, to))));
        let expected = middle(&sorted(points.iter().map(median_of))).to_f64().unwrap();
        for context in contexts() {
            let [slope, _] = repeated_median(&context, &points, Origin::default(), Intercept::Joint).unwrap();
            prop_assert!(within_ulps(slope, expected, 4), "{slope:e} for {expected:e}");
        }
    }
}

/// Large enough for parallel merges, sampling, and runs of ties longer than a piece.
#[test]
fn long_series_have_their_ranks_among_all_float_slopes() {
    let contexts = contexts();
    for kind in (0..KINDS).filter(|kind| ![10, 15].contains(kind)) {
        let points = awkward_points(kind, 34_001, 7);
        let select = |context| {
            let mut slopes = PairSlopes::new(context, points.len(), |at| points[at]).unwrap();
            let ranks = [slopes.pairs() / 2, slopes.pairs() / 100 * 49];
            (ranks, slopes.select(ranks).unwrap())
        };
        let (ranks, found) = select(&contexts[0]);
        assert!(
            contexts.iter().all(|context| select(context).1 == found),
            "kind {kind} depends on the context"
        );

        let margins = found.map(|slope| 8.0 * f64::EPSILON * slope.abs());
        let (mut below, mut through) = ([0u64; 2], [0u64; 2]);
        let (x, y): (Vec<f64>, Vec<f64>) = points.iter().map(|point| (point.x, point.y)).unzip();
        let mut row = Vec::new();
        for (at, from) in points.iter().enumerate() {
            row.clear();
            row.extend(x[..at].iter().zip(&y).map(|(&x, &y)| {
                if x == from.x {
                    f64::NAN
                } else {
                    (y - from.y) / (x - from.x)
                }
            }));
            for which in 0..2 {
                below[which] += row
                    .iter()
                    .filter(|&&slope| slope < found[which] - margins[which])
                    .count() as u64;
                through[which] += row
                    .iter()
                    .filter(|&&slope| slope <= found[which] + margins[which])
                    .count() as u64;
            }
        }
        assert!(
            (0..2).all(|which| (below[which]..through[which]).contains(&ranks[which])),
            "kind {kind}"
        );
    }
}

#[test]
fn long_repeated_medians_match_all_float_slopes() {
    let contexts = contexts();
    let median = |values: &mut Vec<f64>| {
        let len = values.len();
        let [lower, upper] = [(len - 1) / 2, len / 2]
            .map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1);
        lower.midpoint(upper)
    };
    for (kind, len) in (0..KINDS - 1)
        .map(|kind| (kind, 2000 + kind))
        .chain([(0, 17_000), (3, 17_001)])
    {
        let points = awkward_points(kind, len, 3);
        let median_of = |from: &Point| {
            median(
                &mut points
                    .iter()
                    .filter(|to| to.x != from.x)
                    .map(|&to| from.slope_to(to))
                    .collect(),
            )
        };
        let expected = median(&mut points.iter().map(median_of).collect());
        for context in &contexts {
            let [slope, _] =
                repeated_median(context, &points, Origin::default(), Intercept::Joint).unwrap();
            assert!(
                (slope - expected).abs() <= 1e-12 * expected.abs(),
                "kind {kind}: {slope:e} for {expected:e}"
            );
        }
    }
}
