//! Which season and which cycle each value belongs to.
//!
//! Hirsch, Slack and Smith (1982), "Techniques of trend analysis for monthly water quality data":
//! only pairs within a season count, and S and its variance are summed.

use super::rows::in_time_order;
use crate::Result;
use crate::numeric::{median, order_statistics, try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point, sorted};

/// From one run of labels to the next, seasons advance one place in their order, and labels drawn
/// at random advance half-way round. Seasons may go this share of the way from the one to the other.
const MOST_DISORDER: f64 = 0.6;

/// The share of the labels that must recur. A calendar may have a 53rd week, or end within a year.
const RECURRING: f64 = 0.75;

/// Negative labels and numbers are missing.
#[derive(Clone, Copy)]
pub enum Season<'a> {
    /// A number of rows, counted in the order of x.
    Period(usize),
    /// Each row's season, numbered on through the years, and the seasons in a year.
    Calendar(&'a [i64], usize),
    Labels(&'a [i64]),
}

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub season: i64,
    pub cycle: i64,
    pub point: Point,
}

/// The complete rows of a series, by season and then by x.
pub(super) struct Seasons {
    pub values: Vec<Value>,
    /// Whether the cycles mean anything. If not, each x is a cycle.
    pub has_cycles: bool,
}

impl Seasons {
    pub fn new(context: &Context, rows: &[Point], season: Season) -> Result<Option<Self>> {
        let numbered = |number: i64, period: usize, point: Point| Value {
            season: number % period as i64,
            cycle: number / period as i64,
            point,
        };
        let (mut values, has_cycles) = match season {
            Season::Period(period) => {
                let rows = in_time_order(context, rows, |row| !row.x.is_nan())?;
                if period > 1 && rows.windows(2).any(|pair| pair[0].x == pair[1].x) {
                    return Ok(None);
                }
                (
                    try_collect(
                        (0..)
                            .zip(&*rows)
                            .map(|(at, &row)| numbered(at, period, row)),
                    )?,
                    true,
                )
            }
            Season::Calendar(numbers, period) => {
                let mut values = labelled_by_x(context, rows, numbers)?;
                values
                    .iter_mut()
                    .for_each(|value| *value = numbered(value.season, period, value.point));
                (values, true)
            }
            Season::Labels(labels) => {
                let mut values = labelled_by_x(context, rows, labels)?;
                let has_cycles = number_cycles(context, &mut values)?;
                (values, has_cycles)
            }
        };
        values.retain(|value| value.point.is_complete());
        let order = sorted(context, values.len(), |at| values[at].season as f64)?;
        let mut values = try_collect(order.into_iter().map(|(_, at)| values[at]))?;
        // Within one season of one cycle, the order of the values shows the cycle and no trend.
        for block in values
            .chunk_by_mut(are_together)
            .filter(|block| block.len() > 1)
        {
            let x = mean_x(block);
            block.iter_mut().for_each(|value| value.point.x = x);
        }
        Ok(Some(Self { values, has_cycles }))
    }

    /// Leaves one value for each season of each cycle: the median.
    pub fn take_medians(&mut self, context: &Context) -> Result<()> {
        for block in self
            .values
            .chunk_by_mut(are_together)
            .filter(|block| block.len() > 1)
        {
            block[0].point.y = median(context, block, |value| value.point.y)?;
        }
        self.values.dedup_by(|a, b| are_together(a, b));
        Ok(())
    }

    pub fn each(&self) -> impl Iterator<Item = &[Value]> + Clone {
        self.values.chunk_by(|a, b| a.season == b.season)
    }

    pub fn slopes<'a>(&self, context: &'a Context) -> Result<PairSlopes<'a>> {
        let mut end = 0;
        let groups = self.each().map(|season| {
            end += season.len();
            end - season.len()..end
        });
        PairSlopes::grouped(context, try_collect(groups)?, |at| self.values[at].point)
    }
}

fn are_together(a: &Value, b: &Value) -> bool {
    (a.season, a.cycle) == (b.season, b.cycle)
}

fn mean_x(values: &[Value]) -> f64 {
    let (first, count) = (values[0].point.x, values.len() as f64);
    // Halves cannot overflow.
    let half: f64 = values
        .iter()
        .map(|value| value.point.x / 2.0 - first / 2.0)
        .sum::<f64>()
        / count;
    if half.is_finite() {
        first + half + half
    } else {
        first
    }
}

/// The rows that have an x and a label, in the order of x.
fn labelled_by_x(context: &Context, rows: &[Point], labels: &[i64]) -> Result<Vec<Value>> {
    let known = rows
        .iter()
        .zip(labels)
        .filter(|(row, label)| **label >= 0 && !row.x.is_nan());
    let values = try_collect(known.map(|(&point, &season)| Value {
        season,
        cycle: 0,
        point,
    }))?;
    let order = sorted(context, values.len(), |at| values[at].point.x)?;
    try_collect(order.into_iter().map(|(_, at)| values[at]))
}

/// Numbers the cycles of labelled values, and tells whether there are any.
fn number_cycles(context: &Context, values: &mut [Value]) -> Result<bool> {
    let (mut times, mut is_shared) = (0, false);
    for at_once in values.chunk_by_mut(|a, b| a.point.x == b.point.x) {
        at_once.iter_mut().for_each(|value| value.cycle = times);
        is_shared |= at_once
            .iter()
            .any(|value| value.season != at_once[0].season);
        times += 1;
    }
    // Labels side by side, such as months beside an x of years, have their cycles already.
    if is_shared {
        return Ok(2 * times as usize <= values.len());
    }
    let is_run = |a: &Value, b: &Value| a.season == b.season;
    let runs = try_collect(
        values
            .chunk_by(is_run)
            .map(|run| (run[0].season, mean_x(run))),
    )?;
    let Some(cycles) = cycles_of(context, &runs)? else {
        return Ok(false);
    };
    for (run, cycle) in values.chunk_by_mut(is_run).zip(cycles) {
        run.iter_mut().for_each(|value| value.cycle = cycle);
    }
    Ok(true)
}

/// The cycle of each run of a label, if the labels recur in one cyclic order.
fn cycles_of(context: &Context, runs: &[(i64, f64)]) -> Result<Option<Vec<i64>>> {
    let by_label = sorted(context, runs.len(), |at| runs[at].0 as f64)?;
    let labels = try_collect(by_label.chunk_by(|a, b| a.0 == b.0))?;
    let Some(commonest) = labels
        .iter()
        .max_by_key(|runs| (runs.len(), usize::MAX - runs[0].1))
    else {
        return Ok(None);
    };
    if (labels.iter().filter(|runs| runs.len() > 1).count() as f64)
        < RECURRING * labels.len() as f64
    {
        return Ok(None);
    }
    // A label's phase is how long it comes after the commonest one. Where that was skipped the wait
    // is a cycle longer, so a low quantile is taken.
    let wait = |&(_, run): &(f64, usize)| {
        let last = commonest
            .partition_point(|other| other.1 <= run)
            .checked_sub(1);
        last.map_or(f64::INFINITY, |last| {
            runs[run].1 - runs[commonest[last].1].1
        })
    };
    let mut phases = Vec::new();
    for label in &labels {
        let [phase] = order_statistics(context, label, wait, [(label.len() - 1) / 3])?;
        phases.push((phase, label[0].1, label));
    }
    phases.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let (seasons, mut places) = (labels.len() as i64, zeroed_vec::<i64>(runs.len())?);
    for (place, (_, _, label)) in (0..).zip(phases) {
        label.iter().for_each(|&(_, run)| places[run] = place);
    }
    let (mut previous, mut advanced) = (places[0], 0);
    for place in &mut places {
        advanced += (*place - previous).rem_euclid(seasons);
        previous = std::mem::replace(place, advanced / seasons);
    }
    let most = 1.0 + MOST_DISORDER * (seasons as f64 / 2.0 - 1.0);
    Ok((advanced as f64 <= most * (runs.len() - 1) as f64).then_some(places))
}
