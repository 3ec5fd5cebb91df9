use fastrobust_core::linear::Matrix;
use fastrobust_core::numeric::Random;
use fastrobust_core::parallel::Context;
use fastrobust_core::regression::{Columns, Estimator, Input, Method, RansacOptions};

use crate::common::contexts;

/// `y = 3 a - 2 b + 1` with noise below 0.01, and every third row at least 5 too high.
fn fit_plane(context: &Context, threshold: Option<f64>) -> (Vec<f64>, Vec<bool>, u64) {
    const ROWS: usize = 40_001;
    let mut random = Random::new(5, 0);
    let x: Vec<f64> = (0..2 * ROWS).map(|_| random.unit()).collect();
    let mut error = |row: usize| {
        0.01 * (random.unit() - random.unit())
            + if row.is_multiple_of(3) {
                5.0 + 9.0 * random.unit()
            } else {
                0.0
            }
    };
    let y: Vec<f64> = (0..ROWS)
        .map(|row| 3.0 * x[row] - 2.0 * x[ROWS + row] + 1.0 + error(row))
        .collect();
    let input = Input {
        x: Columns::of_floats(Matrix::from_columns(ROWS, x), &[f64::EPSILON; 2]),
        y: Columns::of_floats(Matrix::from_columns(ROWS, y), &[f64::EPSILON]),
        weights: None,
        sigma: None,
    };
    let method = Method::Ransac(RansacOptions {
        threshold,
        ..RansacOptions::default()
    });
    let estimator = Estimator {
        method,
        intercept: true,
    };
    let dataset = estimator.prepare(context, &input).unwrap();
    let fit = estimator.fit(context, &dataset, None).unwrap();
    (fit.model.terms, fit.inliers, fit.search.counts.trials)
}

#[test]
fn every_simd_level_finds_the_plane_and_its_outliers() {
    for context in contexts() {
        for threshold in [None, Some(0.05)] {
            let (terms, inliers, _) = fit_plane(&context, threshold);
            assert!(
                terms
                    .iter()
                    .zip([3.0, -2.0, 1.0])
                    .all(|(found, truth)| (found - truth).abs() < 1e-3)
            );
            assert!(
                inliers
                    .iter()
                    .enumerate()
                    .all(|(row, &is_inlier)| is_inlier != row.is_multiple_of(3))
            );
        }
    }
}

#[test]
fn the_thread_count_changes_no_bit() {
    for threshold in [None, Some(0.004)] {
        let alone = fit_plane(&Context::new(1).unwrap(), threshold);
        for threads in [2, 3, 16] {
            assert!(fit_plane(&Context::new(threads).unwrap(), threshold) == alone);
        }
    }
}
