//! Runs the test that the settings ask for on one series, and puts the result together.

use std::f64::consts::SQRT_2;

use realfft::RealFftPlanner;

use super::prewhiten::prewhiten;
use super::rows::{filtered, has_repeated_x, in_time_order};
use super::seasons::{Season, Seasons};
use super::{Alternative, Correction, Status, Trend, TrendSettings};
use super::{exact, hamed_rao, hirsch_slack};
use crate::Result;
use crate::parallel::Context;
use crate::rank::{Kendall, Origin, WithLimits, limit_ranks, median_residual, median_with_limits};
use crate::slopes::{PairSlopes, Point};

/// Finds the trends of one series after another.
pub struct TrendFinder<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) settings: TrendSettings,
    /// Keeps the FFT plans of Hamed and Rao's correction from one series to the next.
    planner: Option<RealFftPlanner<f64>>,
}

/// The statistics of a Mann-Kendall test, after any correction.
pub(super) struct MannKendall {
    kendall: Kendall,
    /// The variance of S for Sen's interval. It differs from the test's only after prewhitening.
    interval_variance: f64,
    /// Whether the p-value comes from the exact distribution of S, instead of the normal one.
    is_exact: bool,
}

impl MannKendall {
    /// The test by the normal approximation, with the same variance for the interval.
    pub fn asymptotic(kendall: Kendall) -> Self {
        Self {
            interval_variance: kendall.variance,
            kendall,
            is_exact: false,
        }
    }

    /// S in standard deviations, after the continuity correction has moved it one unit towards zero.
    fn z(&self) -> f64 {
        let Kendall { s, variance, .. } = self.kendall;
        if s == 0.0 {
            return 0.0;
        }
        (s - s.signum()) / variance.sqrt()
    }

    /// The p-value for a series of `n` values.
    fn pvalue(&self, alternative: Alternative, n: usize) -> f64 {
        let s = self.kendall.s;
        let one_sided = |direction: f64| {
            if self.is_exact {
                exact::upper_tail(n, direction * s)
            } else {
                libm::erfc(direction * self.z() / SQRT_2) / 2.0
            }
        };
        match alternative {
            Alternative::TwoSided => (2.0 * one_sided(s.signum())).min(1.0),
            Alternative::Greater => one_sided(1.0),
            Alternative::Less => one_sided(-1.0),
        }
    }
}

impl<'a> TrendFinder<'a> {
    pub fn new(context: &'a Context, settings: TrendSettings) -> Self {
        Self {
            context,
            settings,
            planner: None,
        }
    }

    /// The trend of one series. Its `rows` hold NaN where a value is missing.
    pub fn find(
        &mut self,
        rows: &[Point],
        origin: Origin,
        season: Option<Season>,
    ) -> Result<Trend> {
        match season {
            Some(season) => self.find_with_seasons(rows, origin, season),
            None => self.find_without_seasons(rows, origin),
        }
    }

    fn find_without_seasons(&mut self, rows: &[Point], origin: Origin) -> Result<Trend> {
        let needs_order = self.settings.correction.is_some();
        let points = if needs_order {
            in_time_order(self.context, rows, Point::is_complete)?
        } else {
            filtered(rows, Point::is_complete)?
        };
        let n = points.len();
        let mut slopes = PairSlopes::new(self.context, n, |index| points[index])?;
        if n < self.settings.min_count || slopes.pairs() == 0 {
            return Ok(Trend::empty(n, Status::TooFew));
        }
        if needs_order && has_repeated_x(&points) {
            return Ok(Trend::empty(n, Status::RepeatedX));
        }
        let kendall = Kendall::new(self.context, &mut slopes)?;
        let test = match self.settings.correction {
            Some(Correction::HamedRao) => {
                self.hamed_rao_test(kendall, &points, slopes.median()?)?
            }
            Some(Correction::Prewhiten) => {
                self.prewhitened_test(kendall, &points, slopes.median()?)?
            }
            Some(Correction::HirschSlack) | None => uncorrected_test(kendall, n),
        };
        self.select_and_report(&test, &mut slopes, origin, n)
    }

    fn find_with_seasons(&self, rows: &[Point], origin: Origin, season: Season) -> Result<Trend> {
        let context = self.context;
        let Some(mut seasons) = Seasons::new(context, rows, season)? else {
            let n = rows.iter().filter(|row| row.is_complete()).count();
            return Ok(Trend::empty(n, Status::RepeatedX));
        };
        let n = seasons.values.len();
        let needs_covariances = self.settings.correction == Some(Correction::HirschSlack);
        if needs_covariances {
            seasons.take_medians(context)?;
        }
        let mut slopes = seasons.slopes(context)?;
        if n < self.settings.min_count || slopes.pairs() == 0 {
            return Ok(Trend::empty(n, Status::TooFew));
        }
        let mut kendall = Kendall::new(context, &mut slopes)?;
        if needs_covariances {
            if !seasons.has_cycles {
                return Ok(Trend::empty(n, Status::NoCycles));
            }
            kendall.variance = hirsch_slack::variance(context, &seasons)?;
        }
        self.select_and_report(&MannKendall::asymptotic(kendall), &mut slopes, origin, n)
    }

    fn hamed_rao_test(
        &mut self,
        mut kendall: Kendall,
        points: &[Point],
        slope: f64,
    ) -> Result<MannKendall> {
        let planner = self.planner.get_or_insert_with(RealFftPlanner::new);
        kendall.variance *= hamed_rao::variance_factor(self.context, points, slope, planner)?;
        Ok(MannKendall::asymptotic(kendall))
    }

    /// The test is that of the whitened series, but the interval belongs to the `raw` one.
    fn prewhitened_test(&self, raw: Kendall, points: &[Point], slope: f64) -> Result<MannKendall> {
        let whitened = prewhiten(self.context, points, slope)?;
        let points = &whitened.points;
        let mut slopes = PairSlopes::new(self.context, points.len(), |index| points[index])?;
        let mut kendall = Kendall::new(self.context, &mut slopes)?;
        kendall.variance *= whitened.test_factor;
        Ok(MannKendall {
            kendall,
            interval_variance: raw.variance * whitened.interval_factor,
            is_exact: false,
        })
    }

    /// The ranks of Sen's limits among `pairs` slopes, given the variance of S.
    pub(super) fn limit_ranks(&self, pairs: u64, variance: f64) -> [i128; 2] {
        limit_ranks(pairs, self.settings.quantile * variance.sqrt())
    }

    fn select_and_report(
        &self,
        test: &MannKendall,
        slopes: &mut PairSlopes,
        origin: Origin,
        n: usize,
    ) -> Result<Trend> {
        let ranks = self.limit_ranks(slopes.pairs(), test.interval_variance);
        let slope = median_with_limits(slopes, ranks)?;
        self.report(test, slope, slopes.points(), origin, n)
    }

    /// Puts the result together. The intercept is the median residual of the `points`.
    pub(super) fn report(
        &self,
        test: &MannKendall,
        slope: WithLimits,
        points: &[Point],
        origin: Origin,
        n: usize,
    ) -> Result<Trend> {
        let intercept = median_residual(self.context, points, slope.estimate)?;
        let per = self.settings.per;
        Ok(Trend {
            slope: slope.estimate * per,
            intercept: origin.restore(slope.estimate, intercept),
            low_slope: slope.low * per,
            high_slope: slope.high * per,
            pvalue: test.pvalue(self.settings.alternative, n),
            tau: test.kendall.tau_b(),
            s: test.kendall.s,
            z: test.z(),
            ..Trend::empty(n, Status::Found)
        })
    }
}

/// The plain test of `n` values, which is exact if they are few and have no ties.
fn uncorrected_test(kendall: Kendall, n: usize) -> MannKendall {
    let pairs = (n * (n - 1) / 2) as f64;
    let has_no_ties = kendall.untied_in_x.min(kendall.untied_in_y) == pairs;
    MannKendall {
        is_exact: n <= exact::MAX_LEN && has_no_ties,
        ..MannKendall::asymptotic(kendall)
    }
}
