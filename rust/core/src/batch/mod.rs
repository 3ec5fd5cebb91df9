//! Many series in one call. An axis, groups and windows are all values plus a [`Layout`].

mod integers;
mod layout;
mod regression;
mod table;

use bytemuck::Pod;

use crate::Result;
use crate::numeric::record;
use crate::parallel::{CHUNK, Context};
use crate::rank::{self, Intercept};
use crate::trend::{Season, Trend, TrendFinder, TrendSettings};
pub use layout::Layout;
pub use regression::{Estimator, Regression};
pub use table::{Column, Series, Table, Values};

/// Rows in one task. A series costs far more per row than a simple pass does.
const TASK_ROWS: usize = CHUNK / 4;

/// Applies a fresh `worker` to each run of series, in parallel, and writes one result per series.
fn for_each_series<T: Pod + Send, W: FnMut(&mut Series) -> Result<T>>(
    context: &Context,
    table: &Table,
    out: &mut [T],
    worker: impl Fn() -> W + Sync,
) -> Result<()> {
    context.expect_steps(out.len() as u64);
    // Tasks hold about as many rows each, so that uneven series balance.
    let mut tasks = Vec::new();
    let (mut first, mut rest) = (0, out);
    while !rest.is_empty() {
        let mut rows = 0;
        let has_room = |&series: &usize| {
            let has_room = rows < TASK_ROWS;
            rows += table.layout.len(series) + 1;
            has_room
        };
        let count = (first..first + rest.len()).take_while(has_room).count();
        let (out, later) = rest.split_at_mut(count);
        tasks.try_reserve(1)?;
        tasks.push((first, out));
        (first, rest) = (first + count, later);
    }
    context.map(tasks.into_iter(), |(first, out)| {
        let (mut work, mut series) = (worker(), Series::default());
        for (index, out) in (first..).zip(&mut *out) {
            table.load(context, index, &mut series)?;
            *out = work(&mut series)?;
        }
        context.add_steps(out.len() as u64);
        Ok(())
    })?;
    Ok(())
}

record! {
    /// A line through the `n` complete points of a series. Not every estimator has limits.
    pub struct Line { slope, intercept, low_slope, high_slope, n }
}

/// [`rank::theil_sen`] for each series.
pub fn theil_sen(
    context: &Context,
    table: &Table,
    method: Intercept,
    quantile: f64,
    out: &mut [Line],
) -> Result<()> {
    for_each_series(context, table, out, || {
        |series: &mut Series| {
            let (points, origin) = series.complete_points();
            let [slope, intercept, low_slope, high_slope] =
                rank::theil_sen(context, points, origin, method, quantile)?;
            Ok(Line { slope, intercept, low_slope, high_slope, n: points.len() as f64 })
        }
    })
}

/// [`rank::repeated_median`] for each series.
pub fn repeated_median(
    context: &Context,
    table: &Table,
    method: Intercept,
    out: &mut [Line],
) -> Result<()> {
    for_each_series(context, table, out, || {
        |series: &mut Series| {
            let (points, origin) = series.complete_points();
            let [slope, intercept] = rank::repeated_median(context, points, origin, method)?;
            Ok(Line { slope, intercept, n: points.len() as f64, ..Line::NAN })
        }
    })
}

/// With both a `period` and the table's seasons, those are numbered on through cycles of that period.
pub fn trend(
    context: &Context,
    table: &Table,
    settings: TrendSettings,
    period: Option<usize>,
    out: &mut [Trend],
) -> Result<()> {
    for_each_series(context, table, out, || {
        let mut finder = TrendFinder::new(context, settings);
        move |series: &mut Series| {
            let season = match (table.seasons, period) {
                (Some(_), Some(period)) => Some(Season::Calendar(&series.seasons, period)),
                (Some(_), None) => Some(Season::Labels(&series.seasons)),
                (None, period) => period.map(Season::Period),
            };
            finder.find(series.rows(), series.origin, season)
        }
    })
}
