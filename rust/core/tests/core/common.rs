//! Settings, contexts and test data that the test modules share.

use fastrobust_core::numeric::Random;
use fastrobust_core::parallel::Context;
use fastrobust_core::slopes::Point;
use fearless_simd::{Level, Simd};
use proptest::test_runner::{Config, RngSeed};

/// Runs `cases` cases from a fixed seed, unless `FUZZ_CASES` asks for a longer run on fresh inputs.
pub fn config(cases: u32) -> Config {
    let longer = std::env::var("FUZZ_CASES")
        .ok()
        .map(|cases| cases.parse().unwrap());
    let rng_seed = if longer.is_some() {
        RngSeed::Random
    } else {
        RngSeed::Fixed(1)
    };
    Config {
        cases: longer.unwrap_or(cases),
        rng_seed,
        failure_persistence: None,
        ..Config::default()
    }
}

/// One context for each SIMD level of this processor, with varying numbers of threads.
pub fn contexts() -> Vec<Context<'static>> {
    let best = Level::new();
    let mut levels = vec![best];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        [
            best.as_avx2().map(Simd::level),
            best.as_sse4_2().map(Simd::level),
        ]
        .into_iter()
        .flatten(),
    );
    levels.push(Level::baseline());
    levels
        .into_iter()
        .zip([3, 1, 2, 1])
        .map(|(level, threads)| Context::new(threads).unwrap().with_level(level))
        .collect()
}

/// Smooth data, and each kind of input that defeats a floating-point shortcut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DataKind {
    Smooth,
    TimeSeries,
    Integers,
    /// Many slopes are exactly 1/3, which no float equals.
    Thirds,
    Decimals,
    CollinearDecimals,
    Collinear,
    MostlyZero,
    Timestamps,
    FillValues,
    /// Differences between the coordinates overflow.
    LargestFloats,
    /// Products of the coordinates underflow.
    Tiny,
    MostlyOneX,
    HeavyTails,
    TwoValuesOfX,
    AllMagnitudes,
}

impl DataKind {
    pub const ALL: [Self; 16] = [
        Self::Smooth,
        Self::TimeSeries,
        Self::Integers,
        Self::Thirds,
        Self::Decimals,
        Self::CollinearDecimals,
        Self::Collinear,
        Self::MostlyZero,
        Self::Timestamps,
        Self::FillValues,
        Self::LargestFloats,
        Self::Tiny,
        Self::MostlyOneX,
        Self::HeavyTails,
        Self::TwoValuesOfX,
        Self::AllMagnitudes,
    ];
}

pub fn awkward_points(kind: DataKind, len: usize, seed: u64) -> Vec<Point> {
    let mut random = Random::new(seed, kind as u64);
    let point = |index: usize| {
        let i = index as f64;
        let u = random.unit();
        let v = random.unit();
        let w = random.unit();
        let whole = |value: f64, levels: f64| (value * levels).floor();
        let (x, y) = match kind {
            DataKind::Smooth => (u, 2.0 * u + v),
            DataKind::TimeSeries => (i, v),
            DataKind::Integers => (whole(u, 50.0), whole(v, 10.0)),
            DataKind::Thirds => (3.0 * whole(u, 9.0), whole(u, 9.0) + whole(v, 2.0)),
            DataKind::Decimals => (whole(u, 60.0) / 10.0, whole(u + v, 40.0) / 10.0),
            DataKind::CollinearDecimals => (0.1 * i, 0.3 * i),
            DataKind::Collinear => (u, 2.5 * u - 1.0),
            DataKind::MostlyZero => (u, if w < 0.7 { 0.0 } else { v }),
            DataKind::Timestamps => (
                1.7e9 + whole(u, 1e4),
                5e8 + 0.001 * whole(u, 1e4) + 1e-4 * v,
            ),
            DataKind::FillValues => (u, if w < 0.2 { 1e37 } else { u + v }),
            DataKind::LargestFloats => (
                if w < 0.1 { f64::MAX } else { u },
                if v < 0.1 { f64::MIN } else { u + v },
            ),
            DataKind::Tiny => (whole(u, 20.0) * 1e-300, whole(u + v, 20.0) * 1e-300),
            DataKind::MostlyOneX => (if w < 0.97 { 5.0 } else { whole(u, 4.0) }, whole(v, 100.0)),
            DataKind::HeavyTails => ((3.0 * u).tan(), (3.0 * u).tan() + (3.0 * v).tan()),
            DataKind::TwoValuesOfX => (whole(u, 2.0), whole(v, 2.0) + whole(w, 2.0) * 1e-3 * u),
            DataKind::AllMagnitudes => (
                (u - 0.5) * 10f64.powf(600.0 * w - 310.0),
                (v - 0.5) * 10f64.powf(600.0 * u - 310.0),
            ),
        };
        Point { x, y }
    };
    (0..len).map(point).collect()
}

pub fn within_ulps(found: f64, expected: f64, ulps: usize) -> bool {
    let mut low = expected;
    let mut high = expected;
    for _ in 0..ulps {
        low = low.next_down();
        high = high.next_up();
    }
    (low..=high).contains(&found)
}
