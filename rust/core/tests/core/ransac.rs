use fastrobust_core::linear::{Design, Matrix, Responses};
use fastrobust_core::numeric::Random;
use fastrobust_core::parallel::Context;
use fastrobust_core::ransac::Limits;
use fastrobust_core::regression::{Linear, Settings, fit_ransac};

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
    let design = Design::new(
        context,
        Matrix::from_columns(ROWS, x),
        true,
        &[f64::EPSILON; 2],
    )
    .unwrap();
    let learner = Linear::new(
        design,
        Responses::new(context, ROWS, &y, None, f64::EPSILON).unwrap(),
    );
    let outcome = fit_ransac(
        context,
        &learner,
        None,
        Settings {
            threshold,
            ..Settings::new(3, Limits::default())
        },
    )
    .unwrap();
    let outcome = outcome.0;
    let consensus = outcome.consensus.unwrap();
    (
        consensus.fit.terms,
        consensus.inliers,
        outcome.counters.trials,
    )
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
