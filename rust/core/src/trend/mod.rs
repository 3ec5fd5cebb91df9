//! Sen's slope and the Mann-Kendall test of one series.
//!
//! Seasons follow Hirsch, Slack and Smith (1982), "Techniques of trend analysis for monthly water
//! quality data": only pairs within a season count, and S and its variance are summed.

use std::borrow::Cow;

use realfft::RealFftPlanner;

use super::autocorrelation::Lagged;
use super::kendall::{Kendall, median_with_limits};
use super::line::{Origin, median_residual};
use crate::Result;
use crate::numeric::try_collect;
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point, sorted};

#[derive(Clone, Copy)]
pub enum Alternative {
    TwoSided,
    Greater,
    Less,
}

/// How to allow for autocorrelation.
#[derive(Clone, Copy)]
pub enum Correction {
    HamedRao,
    Prewhiten,
}

#[derive(Clone, Copy)]
pub enum Season<'a> {
    /// A number of rows, counted in the order of x.
    Period(usize),
    /// A label for each row. A negative one is missing.
    Labels(&'a [i64]),
}

#[derive(Clone, Copy)]
pub struct TrendSettings {
    pub alternative: Alternative,
    /// The normal quantile of the interval.
    pub quantile: f64,
    pub min_count: usize,
    pub correction: Option<Correction>,
    /// The units of x in the unit that slopes are reported per.
    pub per: f64,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Trend {
    pub slope: f64,
    pub intercept: f64,
    pub low_slope: f64,
    pub high_slope: f64,
    pub pvalue: f64,
    pub tau: f64,
    pub s: f64,
    pub z: f64,
    pub n: f64,
}

/// Finds the trends of one series after another.
pub struct TrendFinder<'a> {
    context: &'a Context<'a>,
    settings: TrendSettings,
    planner: Option<RealFftPlanner<f64>>,
}

impl<'a> TrendFinder<'a> {
    pub fn new(context: &'a Context, settings: TrendSettings) -> Self {
        Self { context, settings, planner: None }
    }

    /// `rows` hold NaN where a value is missing.
    pub fn find(
        &mut self,
        rows: &[Point],
        origin: Origin,
        season: Option<Season>,
    ) -> Result<Trend> {
        let (context, settings) = (self.context, self.settings);
        let mut slopes = match season {
            Some(season) => seasonal_slopes(context, rows, season)?,
            None => {
                let points = keep(rows, Point::is_complete)?;
                PairSlopes::new(context, points.len(), |at| points[at])?
            }
        };
        let n = slopes.points().len();
        if n < settings.min_count || slopes.pairs() == 0 {
            return Ok(Trend { n: n as f64, ..bytemuck::cast([f64::NAN; 9]) });
        }

        let mut test = Kendall::new(context, &mut slopes)?;
        let mut interval_variance = test.variance;
        if let Some(correction) = settings.correction {
            let (lagged, slope) = (Lagged::new(&in_time_order(context, rows)?)?, slopes.median()?);
            match correction {
                Correction::HamedRao => {
                    test.variance *= lagged.hamed_rao_factor(
                        context,
                        slope,
                        self.planner.get_or_insert_with(RealFftPlanner::new),
                    )?;
                    interval_variance = test.variance;
                }
                Correction::Prewhiten => {
                    let (whitened, factor) = lagged.prewhiten(slope)?;
                    test = Kendall::new(
                        context,
                        &mut PairSlopes::new(context, whitened.len(), |at| whitened[at])?,
                    )?;
                    interval_variance *= factor;
                }
            }
        }

        let [slope, low, high] =
            median_with_limits(&mut slopes, settings.quantile * interval_variance.sqrt())?;
        let z = if test.s == 0.0 { 0.0 } else { (test.s - test.s.signum()) / test.variance.sqrt() };
        let upper_tail = |z: f64| libm::erfc(z / std::f64::consts::SQRT_2) / 2.0;
        Ok(Trend {
            slope: slope * settings.per,
            intercept: origin.restore(slope, median_residual(context, slopes.points(), slope)?),
            low_slope: low * settings.per,
            high_slope: high * settings.per,
            pvalue: match settings.alternative {
                Alternative::TwoSided => 2.0 * upper_tail(z.abs()),
                Alternative::Greater => upper_tail(z),
                Alternative::Less => upper_tail(-z),
            },
            tau: test.tau_b(),
            s: test.s,
            z,
            n: n as f64,
        })
    }
}

fn keep(rows: &[Point], is_kept: impl Fn(&Point) -> bool) -> Result<Cow<'_, [Point]>> {
    if rows.iter().fold(true, |all, row| all & is_kept(row)) {
        return Ok(rows.into());
    }
    Ok(try_collect(rows.iter().copied().filter(is_kept))?.into())
}

/// The rows that have an x, sorted by it. Rows with the same x stay in the caller's order.
fn in_time_order<'a>(context: &Context, rows: &'a [Point]) -> Result<Cow<'a, [Point]>> {
    let rows = keep(rows, |row| !row.x.is_nan())?;
    if rows.is_sorted_by(|a, b| a.x <= b.x) {
        return Ok(rows);
    }
    let order = sorted(context, rows.len(), |at| rows[at].x)?;
    Ok(try_collect(order.into_iter().map(|(_, at)| rows[at]))?.into())
}

fn seasonal_slopes<'a>(
    context: &'a Context,
    rows: &[Point],
    season: Season,
) -> Result<PairSlopes<'a>> {
    let mut labelled = match season {
        Season::Labels(labels) => try_collect(labels.iter().copied().zip(rows.iter().copied()))?,
        Season::Period(period) => try_collect(
            in_time_order(context, rows)?
                .iter()
                .enumerate()
                .map(|(at, &row)| ((at % period) as i64, row)),
        )?,
    };
    labelled.retain(|(label, row)| *label >= 0 && row.is_complete());
    let order = sorted(context, labelled.len(), |at| labelled[at].0 as f64)?;
    let mut start = 0;
    let groups = order.chunk_by(|a, b| a.0 == b.0).map(|season| {
        start += season.len();
        start - season.len()..start
    });
    PairSlopes::grouped(context, try_collect(groups)?, |at| labelled[order[at].1].1)
}
