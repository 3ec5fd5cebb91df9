//! The variance of the seasonal S, including the covariances between the seasons.
//!
//! Hirsch and Slack (1984), "A nonparametric trend test for seasonal data with serial dependence".
//! Let `d(i, j)` be the sum of the signs of the changes from cycle `i` to cycle `j`, over the seasons
//! that have a value in both. The sum of all variances and covariances is then
//!
//! ```text
//! (Σ_{i<j} d(i, j)²  +  Σ_i (Σ_j d(i, j))²) / 3
//! ```
//!
//! The first term is the *concordance* between the seasons. The second follows from ranks.

use super::seasons::{SeasonalValue, Seasons};
use crate::Result;
use crate::numeric::{extremes, try_collect, zeroed_vec};
use crate::parallel::{Context, vectorized};
use crate::rank::Kendall;
use crate::slopes::{PairSlopes, Point, centred_ranks};

/// With more cycles for each season than this, the concordance is computed by pairs of seasons.
///
/// Chosen as a trade-off between two costs: one vectorised comparison for each season and each pair
/// of cycles, or one sort of the cycles for each pair of seasons.
const MAX_CYCLES_PER_SEASON: usize = 100;

/// Each season must have at most one value in each cycle.
pub(super) fn variance(context: &Context, seasons: &Seasons) -> Result<f64> {
    let (first_cycle, last_cycle) = extremes(seasons.values.iter().map(|value| value.cycle as f64));
    let cycles = (last_cycle - first_cycle) as usize + 1;
    let season_count = seasons.by_season().count();
    let column_of = |value: &SeasonalValue| value.cycle as usize - first_cycle as usize;

    // The table has a row for each season and a column for each cycle, with NaN for missing values.
    let mut table = try_collect(std::iter::repeat_n(f64::NAN, cycles * season_count))?;
    // The signs of a value's differences from the rest of its season add up to twice its centred rank.
    let mut sign_sums: Vec<f64> = zeroed_vec(cycles)?;
    for (season, row) in seasons.by_season().zip(table.chunks_exact_mut(cycles)) {
        let ranks = centred_ranks(context, season.len(), |index| season[index].point.y)?;
        for (value, rank) in season.iter().zip(ranks) {
            row[column_of(value)] = value.point.y;
            sign_sums[column_of(value)] += 2.0 * rank;
        }
    }

    let concordance = if cycles > MAX_CYCLES_PER_SEASON * season_count {
        concordance_by_seasons(context, &table, cycles)?
    } else {
        concordance_by_cycles(context, &table, cycles)?
    };
    Ok((concordance + sum_of_squares(&sign_sums)) / 3.0)
}

fn sum_of_squares(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum()
}

/// The sum of `d(i, j)²` over all pairs of cycles.
fn concordance_by_cycles(context: &Context, table: &[f64], cycles: usize) -> Result<f64> {
    let mut sign_sums = zeroed_vec(cycles)?;
    let mut concordance = 0.0;
    for later in 1..cycles {
        context.check()?;
        let sign_sums = &mut sign_sums[..later];
        vectorized!(context, sum_signs(table, cycles, later, sign_sums));
        concordance += sum_of_squares(sign_sums);
    }
    Ok(concordance)
}

/// Writes `d(i, later)` to `sign_sums[i]`, for each earlier cycle `i`.
#[inline(always)]
fn sum_signs(table: &[f64], cycles: usize, later: usize, sign_sums: &mut [f64]) {
    sign_sums.fill(0.0);
    for row in table.chunks_exact(cycles) {
        let value = row[later];
        for (sum, &earlier) in sign_sums.iter_mut().zip(&row[..later]) {
            // A missing value fails both comparisons, and so adds nothing.
            *sum += f64::from(value > earlier) - f64::from(value < earlier);
        }
    }
}

/// The same sum. Expanding its squares gives Kendall's S between every ordered pair of seasons.
fn concordance_by_seasons(context: &Context, table: &[f64], cycles: usize) -> Result<f64> {
    let rows = || table.chunks_exact(cycles).enumerate();
    let mut concordance = 0.0;
    for (season, row) in rows() {
        for (other_season, other_row) in rows().skip(season) {
            let points = row.iter().zip(other_row).map(|(&x, &y)| Point { x, y });
            let points = try_collect(points.filter(Point::is_complete))?;
            let mut slopes = PairSlopes::new(context, points.len(), |index| points[index])?;
            let s = Kendall::new(context, &mut slopes)?.s;
            concordance += if other_season == season { s } else { 2.0 * s };
        }
    }
    Ok(concordance)
}
