//! Minimises a function of one variable, without derivatives.
//!
//! A coarse grid finds the neighbourhood of the minimum, and golden-section search (Kiefer 1953)
//! then narrows it down. The result is a local minimum near the best grid point.

use std::ops::Range;

/// The number of steps in the grid, which keeps a flat stretch from misleading the search.
///
/// Chosen as a trade-off: a finer grid misses fewer narrow minima, but each step is one more
/// evaluation of the function.
const GRID_STEPS: usize = 8;

/// The argument in `range` at which `cost` is least, to within `tolerance`.
pub fn minimise(range: Range<f64>, tolerance: f64, cost: impl Fn(f64) -> f64) -> f64 {
    let step = (range.end - range.start) / GRID_STEPS as f64;
    let mut best = range.start;
    let mut best_cost = f64::INFINITY;
    for index in 0..=GRID_STEPS {
        let trial = range.start + index as f64 * step;
        let trial_cost = cost(trial);
        if trial_cost < best_cost {
            best = trial;
            best_cost = trial_cost;
        }
    }

    let golden_section = (3.0 - 5f64.sqrt()) / 2.0;
    let mut low = (best - step).max(range.start);
    let mut high = (best + step).min(range.end);
    while high - low > tolerance {
        let far_end = if high - best > best - low { high } else { low };
        let trial = best + (far_end - best) * golden_section;
        let trial_cost = cost(trial);
        // The better of the two points stays inside, and the worse one becomes an end.
        let mut worse = trial;
        if trial_cost < best_cost {
            worse = best;
            best = trial;
            best_cost = trial_cost;
        }
        if worse < best {
            low = worse;
        } else {
            high = worse;
        }
    }
    best
}
