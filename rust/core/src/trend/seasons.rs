//! Assigns each value to a season and a cycle, such as its month and its year.
//!
//! In the seasonal test, only pairs within a season count, and the seasons' S and variances are
//! added (Hirsch, Slack and Smith 1982, "Techniques of trend analysis for monthly water quality
//! data").
//!
//! The values that share both a season and a cycle form a *cell*. Their order reflects the seasonal
//! pattern and not the trend, so they are all moved to their mean x, where they form no pairs.

use super::cycles::infer_cycles;
use super::rows::{has_repeated_x, in_time_order, sorted_by_key};
use crate::Result;
use crate::numeric::{median, try_collect};
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point};

/// How the seasons are given. A negative label or number means that a row's season is missing.
#[derive(Clone, Copy)]
pub enum Season<'a> {
    /// The seasons repeat after this many rows, counted in the order of x.
    Period(usize),
    /// Each row's season, numbered consecutively through the cycles, and the number of seasons in a
    /// cycle. Months, for example, are `12 * year + month` and 12.
    Calendar(&'a [i64], usize),
    /// Each row's season. The cycles are inferred from the order in which the labels recur.
    Labels(&'a [i64]),
}

#[derive(Clone, Copy)]
pub(super) struct SeasonalValue {
    pub season: i64,
    pub cycle: i64,
    pub point: Point,
}

impl SeasonalValue {
    /// From the `number` of a season that counts on through cycles of `period` seasons.
    fn from_number(number: i64, period: usize, point: Point) -> Self {
        Self {
            season: number % period as i64,
            cycle: number / period as i64,
            point,
        }
    }
}

pub(super) struct Seasons {
    /// The complete rows of the series, sorted by season and then by x.
    pub values: Vec<SeasonalValue>,
    /// Whether the seasons form cycles. If not, each distinct x is numbered as a cycle of its own.
    pub has_cycles: bool,
}

impl Seasons {
    /// Returns `None` if the seasons are a period in rows, and a repeated x leaves their order open.
    pub fn new(context: &Context, rows: &[Point], season: Season) -> Result<Option<Self>> {
        // Rows whose y is missing are kept for now, because they still mark the passing of seasons.
        let mut has_cycles = true;
        let mut values = match season {
            Season::Period(period) => {
                let rows = in_time_order(context, rows, |row| !row.x.is_nan())?;
                if period > 1 && has_repeated_x(&rows) {
                    return Ok(None);
                }
                let to_value = |(number, &row)| SeasonalValue::from_number(number, period, row);
                try_collect((0..).zip(&*rows).map(to_value))?
            }
            Season::Calendar(numbers, period) => {
                let mut values = labelled_in_time_order(context, rows, numbers)?;
                for value in &mut values {
                    *value = SeasonalValue::from_number(value.season, period, value.point);
                }
                values
            }
            Season::Labels(labels) => {
                let mut values = labelled_in_time_order(context, rows, labels)?;
                has_cycles = infer_cycles(context, &mut values)?;
                values
            }
        };
        values.retain(|value| value.point.is_complete());
        let mut values = sorted_by_key(context, &values, |value| value.season as f64)?;
        for cell in cells_with_several_values(&mut values) {
            let x = mean_x(cell);
            for value in cell {
                value.point.x = x;
            }
        }
        Ok(Some(Self { values, has_cycles }))
    }

    /// Replaces the values of each cell by their median.
    pub fn take_medians(&mut self, context: &Context) -> Result<()> {
        for cell in cells_with_several_values(&mut self.values) {
            cell[0].point.y = median(context, cell, |value| value.point.y)?;
        }
        self.values.dedup_by(|a, b| share_a_cell(a, b));
        Ok(())
    }

    /// The values of each season in turn.
    pub fn by_season(&self) -> impl Iterator<Item = &[SeasonalValue]> + Clone {
        self.values.chunk_by(|a, b| a.season == b.season)
    }

    /// The slopes between the values within each season.
    pub fn slopes<'a>(&self, context: &'a Context) -> Result<PairSlopes<'a>> {
        let mut end = 0;
        let groups = try_collect(self.by_season().map(|season| {
            let start = end;
            end += season.len();
            start..end
        }))?;
        PairSlopes::grouped(context, groups, |index| self.values[index].point)
    }
}

fn share_a_cell(a: &SeasonalValue, b: &SeasonalValue) -> bool {
    a.season == b.season && a.cycle == b.cycle
}

fn cells_with_several_values(
    values: &mut [SeasonalValue],
) -> impl Iterator<Item = &mut [SeasonalValue]> {
    let cells = values.chunk_by_mut(share_a_cell);
    cells.filter(|cell| cell.len() > 1)
}

/// The mean x of some values, or the first x if the sum overflows.
pub(super) fn mean_x(values: &[SeasonalValue]) -> f64 {
    let first = values[0].point.x;
    // The offsets from the first x are halved, so that no difference can overflow.
    let half_offsets = values.iter().map(|value| value.point.x / 2.0 - first / 2.0);
    let half_offset = half_offsets.sum::<f64>() / values.len() as f64;
    if half_offset.is_finite() {
        first + half_offset + half_offset
    } else {
        first
    }
}

/// The rows that have an x and a label, sorted by x. Each has its label as its season, and no cycle
/// yet.
fn labelled_in_time_order(
    context: &Context,
    rows: &[Point],
    labels: &[i64],
) -> Result<Vec<SeasonalValue>> {
    let values = rows
        .iter()
        .zip(labels)
        .map(|(&point, &season)| SeasonalValue {
            season,
            cycle: 0,
            point,
        });
    let values = try_collect(values.filter(|value| value.season >= 0 && !value.point.x.is_nan()))?;
    sorted_by_key(context, &values, |value| value.point.x)
}
