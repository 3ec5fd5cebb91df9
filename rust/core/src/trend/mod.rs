//! Sen's slope and the Mann-Kendall test of one series.

mod exact;
mod hamed_rao;
mod hirsch_slack;
mod lags;
mod prewhiten;
mod seasons;
mod windows;

use std::borrow::Cow;

use realfft::RealFftPlanner;

use crate::Result;
use crate::numeric::try_collect;
use crate::parallel::Context;
use crate::rank::{Kendall, Origin, WithLimits, limit_ranks, median_residual, median_with_limits};
use crate::slopes::{PairSlopes, Point, sorted};
use prewhiten::{Whitened, prewhiten};
pub use seasons::Season;
use seasons::Seasons;
pub(crate) use windows::WindowFinder;

#[derive(Clone, Copy)]
pub enum Alternative {
    TwoSided,
    Greater,
    Less,
}

/// How to allow for autocorrelation. Hirsch and Slack's way needs seasons, and the others have none.
#[derive(Clone, Copy, PartialEq)]
pub enum Correction {
    HamedRao,
    Prewhiten,
    HirschSlack,
}

/// Whether a series has a result, or why not.
#[derive(Clone, Copy)]
pub enum Status {
    Found,
    TooFew,
    /// Lags or a period were asked for, and some rows have no order.
    RepeatedX,
    /// Cycles were asked for, and the labels form none.
    NoCycles,
}

impl Status {
    /// In the order of their numbers.
    pub const NAMES: [&str; 4] = ["found", "too few", "repeated x", "no cycles"];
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

crate::numeric::record! {
    pub struct Trend { slope, intercept, low_slope, high_slope, pvalue, tau, s, z, n, status }
}

impl Trend {
    fn missing(n: usize, status: Status) -> Self {
        Self {
            n: n as f64,
            status: f64::from(status as u8),
            ..Self::NAN
        }
    }
}

/// Finds the trends of one series after another.
pub struct TrendFinder<'a> {
    context: &'a Context<'a>,
    settings: TrendSettings,
    planner: Option<RealFftPlanner<f64>>,
}

impl<'a> TrendFinder<'a> {
    pub fn new(context: &'a Context, settings: TrendSettings) -> Self {
        Self {
            context,
            settings,
            planner: None,
        }
    }

    /// `rows` hold NaN where a value is missing.
    pub fn find(
        &mut self,
        rows: &[Point],
        origin: Origin,
        season: Option<Season>,
    ) -> Result<Trend> {
        let (context, correction) = (self.context, self.settings.correction);
        let missing = |status| {
            Ok(Trend::missing(
                rows.iter().filter(|row| row.is_complete()).count(),
                status,
            ))
        };
        let Some(season) = season else {
            let points = match correction {
                Some(_) => in_time_order(context, rows, Point::is_complete)?,
                None => keep(rows, Point::is_complete)?,
            };
            let mut slopes = PairSlopes::new(context, points.len(), |at| points[at])?;
            if points.len() < self.settings.min_count || slopes.pairs() == 0 {
                return missing(Status::TooFew);
            }
            if correction.is_some() && points.windows(2).any(|pair| pair[0].x == pair[1].x) {
                return missing(Status::RepeatedX);
            }
            let test = self.serial_test(&points, &mut slopes)?;
            return self.report(test, slopes, origin, points.len());
        };

        let mut seasons = match Seasons::new(context, rows, season)? {
            Ok(seasons) => seasons,
            Err(status) => return missing(status),
        };
        let (n, has_covariances) = (
            seasons.values.len(),
            correction == Some(Correction::HirschSlack),
        );
        if has_covariances {
            seasons.take_medians(context)?;
        }
        let mut slopes = seasons.slopes(context)?;
        if n < self.settings.min_count || slopes.pairs() == 0 {
            return Ok(Trend::missing(n, Status::TooFew));
        }
        let mut kendall = Kendall::new(context, &mut slopes)?;
        if has_covariances {
            if !seasons.has_cycles {
                return Ok(Trend::missing(n, Status::NoCycles));
            }
            kendall.variance = hirsch_slack::variance(context, &seasons)?;
        }
        self.report(
            Test {
                interval_variance: kendall.variance,
                kendall,
                is_exact: false,
            },
            slopes,
            origin,
            n,
        )
    }

    /// The test of a series without seasons.
    fn serial_test(&mut self, points: &[Point], slopes: &mut PairSlopes) -> Result<Test> {
        let (context, mut kendall) = (self.context, Kendall::new(self.context, slopes)?);
        let (mut interval_variance, mut is_exact) = (kendall.variance, false);
        match self.settings.correction {
            Some(Correction::HamedRao) => {
                let planner = self.planner.get_or_insert_with(RealFftPlanner::new);
                kendall.variance *= hamed_rao::factor(context, points, slopes.median()?, planner)?;
                interval_variance = kendall.variance;
            }
            Some(Correction::Prewhiten) => {
                let Whitened {
                    points: white,
                    test_factor,
                    interval_factor,
                } = prewhiten(context, points, slopes.median()?)?;
                kendall = Kendall::new(
                    context,
                    &mut PairSlopes::new(context, white.len(), |at| white[at])?,
                )?;
                kendall.variance *= test_factor;
                interval_variance *= interval_factor;
            }
            Some(Correction::HirschSlack) | None => {
                let pairs = (points.len() * (points.len() - 1) / 2) as f64;
                is_exact = points.len() <= exact::MOST_VALUES
                    && kendall.untied_in_x.min(kendall.untied_in_y) == pairs;
            }
        }
        Ok(Test {
            kendall,
            interval_variance,
            is_exact,
        })
    }

    fn report(
        &self,
        test: Test,
        mut slopes: PairSlopes,
        origin: Origin,
        n: usize,
    ) -> Result<Trend> {
        let ranks = self.limit_ranks(slopes.pairs(), test.interval_variance);
        let found = median_with_limits(&mut slopes, ranks)?;
        self.conclude(test, found, slopes.points(), origin, n)
    }

    fn limit_ranks(&self, pairs: u64, variance: f64) -> [i128; 2] {
        limit_ranks(pairs, self.settings.quantile * variance.sqrt())
    }

    /// Takes the slope and its limits, and the points that the line goes through.
    fn conclude(
        &self,
        test: Test,
        WithLimits {
            estimate: slope,
            low,
            high,
        }: WithLimits,
        points: &[Point],
        origin: Origin,
        n: usize,
    ) -> Result<Trend> {
        let (settings, &Kendall { s, variance, .. }) = (self.settings, &test.kendall);
        let z = if s == 0.0 {
            0.0
        } else {
            (s - s.signum()) / variance.sqrt()
        };
        let tail = |side: f64| match test.is_exact {
            true => exact::upper_tail(n, side * s),
            false => libm::erfc(side * z / std::f64::consts::SQRT_2) / 2.0,
        };
        Ok(Trend {
            slope: slope * settings.per,
            intercept: origin.restore(slope, median_residual(self.context, points, slope)?),
            low_slope: low * settings.per,
            high_slope: high * settings.per,
            pvalue: match settings.alternative {
                Alternative::TwoSided => (2.0 * tail(s.signum())).min(1.0),
                Alternative::Greater => tail(1.0),
                Alternative::Less => tail(-1.0),
            },
            tau: test.kendall.tau_b(),
            s,
            z,
            ..Trend::missing(n, Status::Found)
        })
    }
}

struct Test {
    kendall: Kendall,
    /// The variance of S that Sen's interval takes.
    interval_variance: f64,
    is_exact: bool,
}

fn keep(rows: &[Point], is_kept: impl Fn(&Point) -> bool) -> Result<Cow<'_, [Point]>> {
    if rows.iter().fold(true, |all, row| all & is_kept(row)) {
        return Ok(rows.into());
    }
    Ok(try_collect(rows.iter().copied().filter(is_kept))?.into())
}

/// Some of the rows that have an x, sorted by it.
fn in_time_order<'a>(
    context: &Context,
    rows: &'a [Point],
    is_kept: impl Fn(&Point) -> bool,
) -> Result<Cow<'a, [Point]>> {
    let rows = keep(rows, is_kept)?;
    if rows.is_sorted_by(|a, b| a.x <= b.x) {
        return Ok(rows);
    }
    let order = sorted(context, rows.len(), |at| rows[at].x)?;
    Ok(try_collect(order.into_iter().map(|(_, at)| rows[at]))?.into())
}
