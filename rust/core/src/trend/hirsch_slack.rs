//! The variance of the seasonal S with the covariances between seasons.
//!
//! Hirsch and Slack (1984), "A nonparametric trend test for seasonal data with serial dependence".
//! With `d(i, j)` the signs of the changes from cycle `i` to `j`, summed over the seasons that have
//! both, the sum of all their covariances is `(Σ_{i<j} d(i, j)² + Σ_i (Σ_j d(i, j))²) / 3`.

use super::seasons::{Seasons, Value};
use crate::Result;
use crate::numeric::{extremes, try_collect, zeroed_vec};
use crate::parallel::{Context, vectorized};
use crate::rank::Kendall;
use crate::slopes::{PairSlopes, Point, centred_ranks};

/// With more cycles per season than this, it is faster to sort each pair of seasons than to compare
/// each pair of cycles.
const CYCLES_PER_SEASON: usize = 100;

/// There must be one value at most for each season of each cycle.
pub(super) fn variance(context: &Context, seasons: &Seasons) -> Result<f64> {
    let (first, last) = extremes(seasons.values.iter().map(|value| value.cycle as f64));
    let (cycles, count) = ((last - first) as usize + 1, seasons.each().count());
    let place = |value: &Value| value.cycle as usize - first as usize;
    // A row for each season, with NaN where a cycle lacks it.
    let mut table = try_collect(std::iter::repeat_n(f64::NAN, cycles * count))?;
    let mut balances: Vec<f64> = zeroed_vec(cycles)?;
    for (season, row) in seasons.each().zip(table.chunks_exact_mut(cycles)) {
        let ranks = centred_ranks(context, season.len(), |at| season[at].point.y)?;
        for (value, rank) in season.iter().zip(ranks) {
            row[place(value)] = value.point.y;
            balances[place(value)] += 2.0 * rank;
        }
    }
    let concordance = if cycles > CYCLES_PER_SEASON * count {
        by_seasons
    } else {
        by_cycles
    };
    Ok(
        (concordance(context, &table, cycles)? + balances.iter().map(|sum| sum * sum).sum::<f64>())
            / 3.0,
    )
}

/// The sum of `d(i, j)²` over all pairs of cycles.
fn by_cycles(context: &Context, table: &[f64], cycles: usize) -> Result<f64> {
    let (mut signs, mut sum) = (zeroed_vec::<f64>(cycles)?, 0.0);
    for later in 1..cycles {
        context.check()?;
        vectorized!(context, {
            signs[..later].fill(0.0);
            for row in table.chunks_exact(cycles) {
                for (sign, &earlier) in signs.iter_mut().zip(&row[..later]) {
                    *sign += f64::from(row[later] > earlier) - f64::from(row[later] < earlier);
                }
            }
        });
        sum += signs[..later].iter().map(|sign| sign * sign).sum::<f64>();
    }
    Ok(sum)
}

/// The same sum, as Kendall's S between all pairs of seasons.
fn by_seasons(context: &Context, table: &[f64], cycles: usize) -> Result<f64> {
    let mut sum = 0.0;
    for (index, one) in table.chunks_exact(cycles).enumerate() {
        for (apart, other) in table.chunks_exact(cycles).skip(index).enumerate() {
            let points = one.iter().zip(other).map(|(&x, &y)| Point { x, y });
            let points = try_collect(points.filter(Point::is_complete))?;
            let s = Kendall::new(
                context,
                &mut PairSlopes::new(context, points.len(), |at| points[at])?,
            )?
            .s;
            sum += if apart == 0 { s } else { 2.0 * s };
        }
    }
    Ok(sum)
}
