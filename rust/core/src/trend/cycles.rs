//! Infers the cycles of a series from the labels of its seasons.
//!
//! Labels may be seasons that follow each other in a cycle, such as months. They may also be mere
//! groups, such as stations. They count as seasons if most of them recur, and if they do so in one
//! cyclic order, though some may be skipped.
//!
//! That order is not known in advance. It is estimated from each label's *phase*: the time by which
//! it follows the most frequent label. A new cycle starts whenever the order wraps around.

use super::seasons::{SeasonalValue, mean_x};
use crate::Result;
use crate::numeric::{order_statistics, try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::slopes::sorted;

/// The share of the labels that must occur in more than one run.
///
/// Chosen below 1 because a calendar may have a 53rd week, or a record may end in its second year.
const MIN_RECURRING_SHARE: f64 = 0.75;

/// From one run to the next, true seasons advance one position in their cyclic order, while random
/// labels advance halfway round on average. The mean advance may lie at most this share of the way
/// from the first to the second.
///
/// Chosen as a trade-off: a higher limit allows more skipped seasons, but takes more random labels
/// for seasons.
const MAX_DISORDER: f64 = 0.6;

/// A label's phase is a quantile of its delays, at a share of one over this number.
///
/// Chosen below the median, because a delay is a whole cycle too long wherever the most frequent
/// label was skipped, and above the minimum, which one stray label would spoil.
const PHASE_QUANTILE_DIVISOR: usize = 3;

/// If labels share their x, there must be this many values for each distinct x on average. Chosen as
/// the least for which a typical cycle has more than one season.
const MIN_VALUES_PER_SHARED_X: usize = 2;

/// Consecutive values that have the same label.
struct LabelRun {
    label: i64,
    mean_x: f64,
}

/// The runs that have one label, in the order of x. Each item is the label and the index of a run, as
/// [`sorted`] gives them.
#[derive(Clone, Copy)]
struct Occurrences<'a>(&'a [(f64, usize)]);

impl Occurrences<'_> {
    fn count(self) -> usize {
        self.0.len()
    }

    fn first_run(self) -> usize {
        let (_, run) = self.0[0];
        run
    }

    fn runs(self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|&(_, run)| run)
    }

    /// The last of these runs that is not after `run`.
    fn latest_until(self, run: usize) -> Option<usize> {
        let count = self.0.partition_point(|&(_, other)| other <= run);
        let (_, latest) = self.0[count.checked_sub(1)?];
        Some(latest)
    }
}

/// Sets the cycle of each value, and returns whether the labels form cycles. If they do not, each
/// distinct x is numbered as a cycle. The values must be sorted by x.
pub(super) fn infer_cycles(context: &Context, values: &mut [SeasonalValue]) -> Result<bool> {
    let mut distinct_x = 0;
    let mut labels_share_an_x = false;
    for same_x in values.chunk_by_mut(|a, b| a.point.x == b.point.x) {
        set_cycle(same_x, distinct_x as i64);
        labels_share_an_x |= same_x.iter().any(|value| value.season != same_x[0].season);
        distinct_x += 1;
    }
    // If labels share an x, as months do where x is the year, then x itself numbers the cycles.
    if labels_share_an_x {
        return Ok(values.len() >= MIN_VALUES_PER_SHARED_X * distinct_x);
    }

    let same_label = |a: &SeasonalValue, b: &SeasonalValue| a.season == b.season;
    let runs = try_collect(values.chunk_by(same_label).map(|run| LabelRun {
        label: run[0].season,
        mean_x: mean_x(run),
    }))?;
    let Some(cycles) = cycles_of_runs(context, &runs)? else {
        return Ok(false);
    };
    for (run, cycle) in values.chunk_by_mut(same_label).zip(cycles) {
        set_cycle(run, cycle);
    }
    Ok(true)
}

fn set_cycle(values: &mut [SeasonalValue], cycle: i64) {
    for value in values {
        value.cycle = cycle;
    }
}

/// The cycle of each run, or `None` if the labels do not recur in one cyclic order.
fn cycles_of_runs(context: &Context, runs: &[LabelRun]) -> Result<Option<Vec<i64>>> {
    let by_label = sorted(context, runs.len(), |run| runs[run].label as f64)?;
    let labels = try_collect(by_label.chunk_by(|(a, _), (b, _)| a == b).map(Occurrences))?;
    let recurring = labels.iter().filter(|label| label.count() > 1).count();
    if (recurring as f64) < MIN_RECURRING_SHARE * labels.len() as f64 {
        return Ok(None);
    }
    // Among equally frequent labels, the one that appears first is taken.
    let frequency = |label: &&Occurrences| (label.count(), std::cmp::Reverse(label.first_run()));
    let Some(&most_frequent) = labels.iter().max_by_key(frequency) else {
        return Ok(None);
    };
    let positions = positions_in_cycle(context, runs, &labels, most_frequent)?;
    Ok(count_cycles(positions, labels.len() as i64))
}

/// For each run, the position of its label when the labels are sorted by their phases.
fn positions_in_cycle(
    context: &Context,
    runs: &[LabelRun],
    labels: &[Occurrences],
    most_frequent: Occurrences,
) -> Result<Vec<i64>> {
    let delay = |&(_, run): &(f64, usize)| match most_frequent.latest_until(run) {
        Some(latest) => runs[run].mean_x - runs[latest].mean_x,
        None => f64::INFINITY,
    };
    let mut by_phase = Vec::new();
    for &label in labels {
        let rank = (label.count() - 1) / PHASE_QUANTILE_DIVISOR;
        let [phase] = order_statistics(context, label.0, delay, [rank])?;
        by_phase.push((phase, label));
    }
    by_phase.sort_by(|(a_phase, a), (b_phase, b)| {
        let by_appearance = a.first_run().cmp(&b.first_run());
        a_phase.total_cmp(b_phase).then(by_appearance)
    });

    let mut positions = zeroed_vec(runs.len())?;
    for (position, (_, label)) in (0..).zip(by_phase) {
        for run in label.runs() {
            positions[run] = position;
        }
    }
    Ok(positions)
}

/// Replaces each run's position by the number of whole cycles since the first run. Returns `None` if
/// the positions advance too irregularly for seasons.
fn count_cycles(mut positions: Vec<i64>, seasons: i64) -> Option<Vec<i64>> {
    let mut previous = positions[0];
    let mut total_advance = 0;
    for position in &mut positions {
        total_advance += (*position - previous).rem_euclid(seasons);
        previous = *position;
        *position = total_advance / seasons;
    }
    let random_advance = seasons as f64 / 2.0;
    let max_mean_advance = 1.0 + MAX_DISORDER * (random_advance - 1.0);
    let steps = (positions.len() - 1) as f64;
    (total_advance as f64 <= max_mean_advance * steps).then_some(positions)
}
