use fastrobust_core::numeric::Random;
use fastrobust_core::parallel::Context;
use fastrobust_core::slopes::Point;
use fearless_simd::{Level, Simd};
use proptest::test_runner::{Config, RngSeed};

/// Seeded, unless `FUZZ_CASES` asks for a longer run on fresh inputs.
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

/// One context per SIMD level of this processor, with thread counts that vary.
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

pub const KINDS: usize = 16;

/// Smooth data, and each kind of input that breaks a float shortcut.
pub fn awkward_points(kind: usize, len: usize, seed: u64) -> Vec<Point> {
    let mut random = Random::new(seed, kind as u64);
    let point = |at: usize| {
        let (i, u, v, w) = (at as f64, random.unit(), random.unit(), random.unit());
        let whole = |value: f64, levels: f64| (value * levels).floor();
        let (x, y) = match kind {
            0 => (u, 2.0 * u + v),
            1 => (i, v),
            2 => (whole(u, 50.0), whole(v, 10.0)),
            3 => (3.0 * whole(u, 9.0), whole(u, 9.0) + whole(v, 2.0)),
            4 => (whole(u, 60.0) / 10.0, whole(u + v, 40.0) / 10.0),
            5 => (0.1 * i, 0.3 * i),
            6 => (u, 2.5 * u - 1.0),
            7 => (u, if w < 0.7 { 0.0 } else { v }),
            8 => (
                1.7e9 + whole(u, 1e4),
                5e8 + 0.001 * whole(u, 1e4) + 1e-4 * v,
            ),
            9 => (u, if w < 0.2 { 1e37 } else { u + v }),
            10 => (
                if w < 0.1 { f64::MAX } else { u },
                if v < 0.1 { f64::MIN } else { u + v },
            ),
            11 => (whole(u, 20.0) * 1e-300, whole(u + v, 20.0) * 1e-300),
            12 => (if w < 0.97 { 5.0 } else { whole(u, 4.0) }, whole(v, 100.0)),
            13 => ((3.0 * u).tan(), (3.0 * u).tan() + (3.0 * v).tan()),
            14 => (whole(u, 2.0), whole(v, 2.0) + whole(w, 2.0) * 1e-3 * u),
            _ => (
                (u - 0.5) * 10f64.powf(600.0 * w - 310.0),
                (v - 0.5) * 10f64.powf(600.0 * u - 310.0),
            ),
        };
        Point { x, y }
    };
    (0..len).map(point).collect()
}

pub fn within_ulps(found: f64, expected: f64, ulps: usize) -> bool {
    let (low, high) = (0..ulps).fold((expected, expected), |(low, high), _| {
        (low.next_down(), high.next_up())
    });
    (low..=high).contains(&found)
}
