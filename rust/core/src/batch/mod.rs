//! Many series in one call. An axis, groups and windows are all values plus a [`Layout`].

mod layout;
mod regression;
mod table;

use bytemuck::Pod;

use crate::Result;
use crate::numeric::record;
use crate::parallel::{CHUNK, Context};
use crate::rank::{self, Intercept};
use crate::trend::{Season, Trend, TrendFinder, TrendSettings, WindowFinder};
pub use layout::Layout;
pub use regression::{GroupFit, GroupedRegression, Variables};
pub use table::{Column, Series, Table, Values};

/// A task takes series until it has this many rows. That is fewer than in a simple pass, since a series
/// costs far more per row.
const TASK_ROWS: usize = CHUNK / 4;

/// The first window of a task is computed from scratch, and the others are updated from it. So a task
/// covers this many window lengths, which makes the first one a small part of its cost.
const LENGTHS_PER_TASK: usize = 4;

/// Such a task is long, so it looks for Ctrl-C after every so many windows.
const CHECK_INTERVAL: usize = 32;

/// Applies a fresh `worker` to each run of series, in parallel, and writes one result per series.
fn for_each_series<T: Pod + Send, W: FnMut(&mut Series) -> Result<T>>(
    context: &Context,
    table: &Table,
    out: &mut [T],
    worker: impl Fn() -> W + Sync,
) -> Result<()> {
    in_tasks(
        context,
        table,
        out,
        |series| table.layout.len(series) + 1,
        worker,
    )
}

/// The same, with tasks sized by `rows_of`, which gives the cost of a series as a number of rows.
fn in_tasks<T: Pod + Send, W: FnMut(&mut Series) -> Result<T>>(
    context: &Context,
    table: &Table,
    out: &mut [T],
    rows_of: impl Fn(usize) -> usize,
    worker: impl Fn() -> W + Sync,
) -> Result<()> {
    context.expect_steps(out.len() as u64);
    // Tasks hold about as many rows each, so that uneven series balance.
    let mut tasks = Vec::new();
    let mut first = 0;
    let mut rest = out;
    while !rest.is_empty() {
        let mut rows = 0;
        let has_room = |&series: &usize| {
            let has_room = rows < TASK_ROWS;
            rows += rows_of(series);
            has_room
        };
        let count = (first..first + rest.len()).take_while(has_room).count();
        let (out, later) = rest.split_at_mut(count);
        tasks.try_reserve(1)?;
        tasks.push((first, out));
        first += count;
        rest = later;
    }
    context.map(tasks.into_iter(), |(first, out)| {
        let mut work = worker();
        let mut series = Series::default();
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
    pub struct LineFit { slope, intercept, low_slope, high_slope, n }
}

/// [`rank::theil_sen`] for each series.
pub fn theil_sen(
    context: &Context,
    table: &Table,
    method: Intercept,
    quantile: f64,
    out: &mut [LineFit],
) -> Result<()> {
    for_each_series(context, table, out, || {
        |series: &mut Series| {
            let (points, origin) = series.complete_points();
            let line = rank::theil_sen(context, points, origin, method, quantile)?;
            Ok(LineFit {
                slope: line.slope.estimate,
                intercept: line.intercept,
                low_slope: line.slope.low,
                high_slope: line.slope.high,
                n: points.len() as f64,
            })
        }
    })
}

/// [`rank::repeated_median`] for each series.
pub fn repeated_median(
    context: &Context,
    table: &Table,
    method: Intercept,
    out: &mut [LineFit],
) -> Result<()> {
    for_each_series(context, table, out, || {
        |series: &mut Series| {
            let (points, origin) = series.complete_points();
            let [slope, intercept] = rank::repeated_median(context, points, origin, method)?;
            Ok(LineFit {
                slope,
                intercept,
                n: points.len() as f64,
                ..LineFit::NAN
            })
        }
    })
}

/// The trend of each series. Seasons come from the table's labels, or from a `period` in rows. With both,
/// the labels are calendar seasons that count on from year to year, and `period` is how many make a year.
pub fn trend(
    context: &Context,
    table: &Table,
    settings: TrendSettings,
    period: Option<usize>,
    out: &mut [Trend],
) -> Result<()> {
    if let Layout::Windows { starts, ends } = table.layout
        && (table.seasons.is_none() && period.is_none() && settings.correction.is_none())
        && !table.has_large_integers()
    {
        return sliding_trend(context, table, settings, starts, ends, out);
    }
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

fn sliding_trend(
    context: &Context,
    table: &Table,
    settings: TrendSettings,
    starts: &[i64],
    ends: &[i64],
    out: &mut [Trend],
) -> Result<()> {
    let slides = |window: usize| {
        let step = ends
            .get(window + 1)
            .map_or(0, |next| next.abs_diff(ends[window]));
        WindowFinder::slides(table.layout.len(window), step as usize)
    };
    let rows_of = |window: usize| match table.layout.len(window) {
        len if slides(window) => TASK_ROWS.div_ceil(LENGTHS_PER_TASK * len),
        len => len + 1,
    };
    in_tasks(context, table, out, rows_of, || {
        let mut windows = WindowFinder::new(TrendFinder::new(context, settings));
        move |series: &mut Series| {
            if series.index.is_multiple_of(CHECK_INTERVAL) {
                context.check()?;
            }
            match slides(series.index) {
                true => windows.find(series.rows(), starts[series.index] as usize, series.origin),
                false => windows.finder.find(series.rows(), series.origin, None),
            }
        }
    })
}
