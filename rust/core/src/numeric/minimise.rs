//! The least value of a function of one variable.

use std::ops::Range;

/// Places that are tried first, so that a flat stretch cannot mislead the search.
const GRID: usize = 8;

/// A coarse grid, and then golden-section search (Kiefer 1953) beside its best place.
pub fn minimise(range: Range<f64>, tolerance: f64, cost: impl Fn(f64) -> f64) -> f64 {
    let step = (range.end - range.start) / GRID as f64;
    let places = (0..=GRID).map(|index| range.start + index as f64 * step);
    let (mut best, mut least) = (range.start, f64::INFINITY);
    for (place, cost) in places.map(|place| (place, cost(place))) {
        if cost < least {
            (best, least) = (place, cost);
        }
    }
    let (mut low, mut high) = ((best - step).max(range.start), (best + step).min(range.end));
    while high - low > tolerance {
        let far = if high - best > best - low { high } else { low };
        let mut place = best + (far - best) * (3.0 - 5f64.sqrt()) / 2.0;
        let cost = cost(place);
        if cost < least {
            least = cost;
            std::mem::swap(&mut best, &mut place);
        }
        *(if place < best { &mut low } else { &mut high }) = place;
    }
    best
}
