//! Arbitrary floats and parameters at every entry point: each must return, and never panic.
//! `make fuzz` runs many more cases.

use fastrobust_core::batch::{self, Column, Layout, LineFit, Table, Values};
use fastrobust_core::linear::Matrix;
use fastrobust_core::parallel::Context;
use fastrobust_core::rank::{self, Intercept, Origin, PassingBablok};
use fastrobust_core::ransac::Limits;
use fastrobust_core::regression::{
    Columns, Estimator, Input, Method, MmOptions, RansacOptions, SampleSize, TheilSenOptions,
};
use fastrobust_core::shapes::{self, Cloud, Constraints, Plane, ShapeSettings, Sphere};
use fastrobust_core::slopes::Point;
use fastrobust_core::trend::{Alternative, Correction, Trend, TrendSettings};
use proptest::prelude::*;
use proptest::{collection::vec, num::f64 as floats, option, sample::select};

use crate::common::config;

fn finite() -> impl Strategy<Value = f64> {
    prop_oneof![
        floats::POSITIVE | floats::NEGATIVE | floats::NORMAL | floats::SUBNORMAL | floats::ZERO,
        select(
            &[
                0.0,
                -0.0,
                f64::MAX,
                f64::MIN,
                5e-324,
                f64::MIN_POSITIVE,
                1e37,
                -9999.0,
                1.0,
                1.0 + f64::EPSILON
            ][..]
        ),
        (-3..4).prop_map(f64::from),
        -1.0..1.0,
    ]
}

/// `columns` columns of one length. Each mixes a few values that repeat with ordinary ones.
fn table(
    columns: usize,
    value: impl Fn() -> BoxedStrategy<f64>,
) -> impl Strategy<Value = Vec<f64>> {
    let palettes = vec(
        (
            vec(value(), 1..12),
            0.0..1.5,
            select(&[1.0, 1.0, 1e-300, 1e300][..]),
        ),
        columns,
    );
    (
        prop_oneof![1usize..12, 12usize..300],
        palettes,
        any::<u64>(),
    )
        .prop_map(|(rows, palettes, seed)| {
            let mut random = fastrobust_core::numeric::Random::new(seed, 0);
            let draw = |at: usize| {
                let (palette, share, scale) = &palettes[at / rows];
                if random.unit() < *share {
                    palette[random.below(palette.len())]
                } else {
                    scale * random.unit()
                }
            };
            (0..rows * palettes.len()).map(draw).collect()
        })
}

fn features_and_target() -> impl Strategy<Value = (usize, Vec<f64>)> {
    (1usize..5).prop_flat_map(|width| (Just(width), table(width + 1, || finite().boxed())))
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn series(
        values in table(2, || prop_oneof![9 => finite(), 1 => Just(f64::NAN)].boxed()),
        quantile in 0.0..40.0, min_count in 0usize..4, period in option::of(1usize..9), variant in 0usize..4,
        labels in option::of(vec(0i64..5, 1..30)),
    ) {
        let context = Context::new(1).unwrap();
        let (x, y) = values.split_at(values.len() / 2);
        let column = |values| Column { values: Values::Double(values), offset: 0 };
        let is_seasonal = variant % 3 == 0;
        let labels: Option<Vec<i64>> = labels.filter(|_| is_seasonal).map(|labels| labels.into_iter().cycle().take(x.len()).collect());
        let table = Table { x: column(x), y: column(y), seasons: labels.as_deref(), layout: Layout::Axis { outer: 1, len: x.len(), inner: 1 } };
        let method = [Intercept::Joint, Intercept::Separate][variant % 2];
        let mut line = [LineFit::NAN];
        let mut trends = [Trend::NAN];
        batch::theil_sen(&context, &table, method, quantile, &mut line).unwrap();
        batch::repeated_median(&context, &table, method, &mut [LineFit::NAN]).unwrap();
        let correction = [None, Some(Correction::HamedRao), Some(Correction::Prewhiten), Some(Correction::HirschSlack)][variant];
        let settings = TrendSettings { alternative: Alternative::TwoSided, quantile, min_count, correction, per: 1.0 };
        batch::trend(&context, &table, settings, period.filter(|_| is_seasonal && labels.is_none()), &mut trends).unwrap();
        prop_assert_eq!(trends[0].n, line[0].n);
        prop_assert!(trends[0].slope.is_nan() || (0.0..=1.0).contains(&trends[0].pvalue));
    }

    #[test]
    fn sliding_windows(values in table(2, || prop_oneof![9 => finite(), 1 => Just(f64::NAN)].boxed()), window in 32i64..120, quantile in 0.0..4.0) {
        let context = Context::new(1).unwrap();
        let (x, y) = values.split_at(values.len() / 2);
        let ends: Vec<i64> = (1..=x.len() as i64).collect();
        let starts: Vec<i64> = ends.iter().map(|end| (end - window).max(0)).collect();
        let settings = TrendSettings { alternative: Alternative::TwoSided, quantile, min_count: 3, correction: None, per: 1.0 };
        let trends = |rows: std::ops::Range<usize>, layout: Layout| {
            let [x, y] = [x, y].map(|values| Column { values: Values::Double(&values[rows.clone()]), offset: 0 });
            let mut out = vec![Trend::NAN; layout.count()];
            batch::trend(&context, &Table { x, y, seasons: None, layout }, settings, None, &mut out).unwrap();
            out
        };
        let slid = trends(0..x.len(), Layout::Windows { starts: &starts, ends: &ends })[x.len() - 1];
        let last = starts[x.len() - 1] as usize..x.len();
        let alone = trends(last.clone(), Layout::Axis { outer: 1, len: last.len(), inner: 1 })[0];
        prop_assert_eq!(bytemuck::bytes_of(&slid), bytemuck::bytes_of(&alone));
    }

    #[test]
    fn method_comparison(values in table(2, || finite().boxed()), quantile in 0.0..40.0, is_classical: bool) {
        let (x, y) = values.split_at(values.len() / 2);
        let mut points: Vec<_> = x.iter().zip(y).map(|(&x, &y)| Point { x, y }).collect();
        let method = if is_classical { PassingBablok::Classical { quantile } } else { PassingBablok::Equivariant { quantile, quantile_95: 2.0 } };
        if let Ok(fit) = rank::passing_bablok(&Context::new(1).unwrap(), &mut points, Origin::default(), [is_classical, true], method) {
            prop_assert!(fit.slope.estimate.is_finite() && fit.cusum >= 0.0);
        }
    }

    #[test]
    fn shapes_among_points(values in table(3, || prop_oneof![19 => finite(), 1 => Just(f64::NAN)].boxed()), threshold in option::of(finite()), is_flat: bool, seed: u64) {
        let context = Context::new(1).unwrap();
        let rows = values.len() / 3;
        let cloud = Cloud::new(&context, &Matrix::from_columns(rows, &values[..rows * (3 - usize::from(is_flat))])).unwrap();
        let constraints = Constraints { direction: None, min_cosine: 0.0, min_radius: 0.0, max_radius: f64::INFINITY };
        let limits = Limits { max_trials: 40, seed, ..Limits::default() };
        let settings = ShapeSettings { threshold: threshold.map(f64::abs), constraints, limits, epsilon: f64::EPSILON };
        let mut found = shapes::find_all::<Sphere>(&cloud, settings, 5, 0).unwrap();
        found.extend(shapes::find_one::<shapes::Line>(&cloud, settings).ok().flatten());
        found.extend(shapes::find_one::<Plane>(&cloud, settings).ok().flatten());
        prop_assert!(found.iter().all(|found| found.inliers.len() == rows && !found.threshold.is_nan()));
    }

    #[test]
    fn regression(
        (width, values) in features_and_target(), intercept: bool, threshold in option::of(finite()),
        size in prop_oneof![1usize..6, 1usize..200], tolerance in 0.0..0.1, seed: u64,
        weight_powers in option::of(vec(-400.0..0.0, 1..4)), sigma_powers in option::of(vec(-30.0..30.0, 1..4)),
    ) {
        let ransac = RansacOptions { sample_size: SampleSize::Rows(size), threshold: threshold.map(f64::abs), max_trials: Some(40), seed, ..RansacOptions::default() };
        check_regressions(width, &values, intercept, ransac, tolerance, weight_powers, sigma_powers);
    }
}

/// Each estimator either refuses the data, or gives a finite fit that agrees with its own inliers.
fn check_regressions(
    width: usize,
    values: &[f64],
    intercept: bool,
    ransac: RansacOptions,
    tolerance: f64,
    weight_powers: Option<Vec<f64>>,
    sigma_powers: Option<Vec<f64>>,
) {
    let context = Context::new(1).unwrap();
    let (x, y) = values.split_at(values.len() / (width + 1) * width);
    let per_row = |powers: Vec<f64>| -> Vec<f64> {
        let cycle = powers.iter().cycle().take(y.len());
        cycle
            .map(|power| 10f64.powf((power - powers[0]).min(300.0)))
            .collect()
    };
    let weights = weight_powers.map(per_row);
    let sigma = sigma_powers.map(per_row);
    let seed = ransac.seed;
    let mm = MmOptions {
        tuning_constant: 4.685,
        max_steps: 20,
        tolerance: 1e-7,
        seed,
    };
    let theil_sen = TheilSenOptions {
        max_sweeps: 20,
        tolerance,
        seed,
    };
    for method in [
        Method::Ransac(ransac),
        Method::Mm(mm),
        Method::TheilSen(theil_sen),
    ] {
        let is_weighted = !matches!(method, Method::TheilSen(_));
        let input = Input {
            x: Columns::of_floats(
                Matrix::from_columns(y.len(), x),
                &[f64::EPSILON; 4][..width],
            ),
            y: Columns::of_floats(Matrix::from_columns(y.len(), y), &[f64::EPSILON]),
            weights: weights.as_deref().filter(|_| is_weighted),
            sigma: sigma.as_deref().filter(|_| is_weighted),
        };
        let estimator = Estimator { method, intercept };
        let Ok(dataset) = estimator.prepare(&context, &input) else {
            continue;
        };
        let Ok(fit) = estimator.fit(&context, &dataset, None) else {
            continue;
        };
        assert!(fit.model.terms.iter().all(|term| term.is_finite()));
        assert!(fit.weights.len() == y.len() && fit.weights.iter().all(|&weight| weight >= 0.0));
        if matches!(method, Method::Ransac(_)) && sigma.is_none() {
            let mut fitted = vec![0.0; y.len()];
            dataset
                .equation(&fit.model)
                .predict(&context, &input.x, &mut fitted)
                .unwrap();
            let is_within = |row: usize| (y[row] - fitted[row]).abs() <= fit.cutoff;
            assert!((0..y.len()).all(|row| fit.inliers[row] == is_within(row)));
        }
    }
}
