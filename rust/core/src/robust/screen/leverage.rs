//! Excludes bad leverage points: rows far out in X that do not lie on the plane of the other rows.
//!
//! Such rows pull any fit through themselves, so their residuals would never give them away. The
//! limits below are tuned on the real tables of the benchmark, with and without errors put into X.

use std::ops::{Range, RangeInclusive};

use super::corroboration::{Suspect, find_suspects};
use crate::Result;
use crate::linear::{Design, ValueRange};
use crate::numeric::{bounded, extremes, median, try_collect};
use crate::robust::pilot::Pilot;
use crate::robust::regressor::Regressor;
use crate::robust::subsample::Subsample;

/// One repeated value this many standard deviations out, in rows with an ordinary y, is a fill value.
const FILL_VALUE_DISTANCE: f64 = 300.0;

/// The near rows predict a row well if they miss it by less than this many standard errors.
const MAX_STANDARD_ERRORS: f64 = 2.5;

/// A well-predicted row of an excluded group is kept if its leverage is in this range. Below it the
/// row adds little, and above it the standard error is so large that any y would pass.
const USEFUL_LEVERAGE: Range<f64> = 1.0..1e4;

/// How much log likelihood the near rows may lose to a plane that also passes through a group: this much
/// for chance, and this much more for each member.
const ALLOWANCE_FOR_CHANCE: f64 = 2.5;
const ALLOWANCE_PER_MEMBER: f64 = 0.3;

#[derive(Default)]
pub(super) struct BadLeverage {
    /// A row with a value in one of these ranges is excluded, unless it is spared.
    pub ranges: Vec<ValueRange>,
    /// Numbered as in the whole data.
    pub spared_rows: Vec<u32>,
    /// The same verdict for each row of the subsample. Empty if no row is excluded.
    pub is_kept: Vec<bool>,
}

pub(super) fn find_bad_leverage<R: Regressor>(
    sample: &Subsample<R>,
    design: &Design,
) -> Result<BadLeverage> {
    let mut found = BadLeverage::default();
    let mut is_near = vec![true; sample.len()];
    let suspects = set_suspects_aside(sample, design, &mut is_near)?;
    if suspects.is_empty() {
        return Ok(found);
    }
    let Some(near) = NearFit::new(sample, design, &is_near)? else {
        return Ok(found);
    };
    for suspect in suspects {
        if !near.rejects(&suspect)? {
            continue;
        }
        found.ranges.push(suspect.group.range);
        found.is_kept.resize(sample.len(), true);
        for &at in &suspect.group.members {
            found.is_kept[at] = near.is_worth_keeping(at);
            if found.is_kept[at] {
                found.spared_rows.push(sample.rows[at]);
            }
        }
    }
    Ok(found)
}

/// The remote groups that need a test, farthest first. Their rows are marked as not near, for as long
/// as half of the rows, and two per unknown, remain.
fn set_suspects_aside<R: Regressor>(
    sample: &Subsample<R>,
    design: &Design,
    is_near: &mut [bool],
) -> Result<Vec<Suspect>> {
    let mut suspects = find_suspects(sample.context, design, sample.regressor.responses())?;
    suspects.sort_by(|a, b| b.group.distance.total_cmp(&a.group.distance));

    let min_near = sample.len().div_ceil(2).max(2 * design.unknowns());
    let mut spare = sample.len().saturating_sub(min_near);
    suspects.retain(|suspect| {
        let group = &suspect.group;
        let is_plainly_good = !suspect.is_otherwise_ordinary
            && suspect.continues_a_trend
            && group.distance <= FILL_VALUE_DISTANCE;
        let taken = group.members.iter().filter(|&&at| is_near[at]).count();
        if is_plainly_good || taken > spare {
            return false;
        }
        spare -= taken;
        for &at in &group.members {
            is_near[at] = false;
        }
        true
    });
    Ok(suspects)
}

/// What the near rows alone predict.
struct NearFit<'a, R: Regressor> {
    sample: &'a Subsample<'a, R>,
    pilot: Pilot<R::Fit>,
    /// The variance of each row's prediction, over that of the noise.
    leverages: Vec<f64>,
    near_rows: f64,
    y_range: RangeInclusive<f64>,
}

impl<'a, R: Regressor> NearFit<'a, R> {
    fn new(sample: &'a Subsample<R>, design: &Design, is_near: &[bool]) -> Result<Option<Self>> {
        let Some(pilot) = Pilot::fit(sample, |at| is_near[at])? else {
            return Ok(None);
        };
        let weights = try_collect(is_near.iter().map(|&is_near| f64::from(is_near)))?;
        let triangle = design.weighted_triangle(sample.context, &weights)?;
        let near = (0..sample.len()).filter(|&at| is_near[at]);
        let (low, high) = extremes(near.clone().map(|at| sample.y(0)[at]));
        Ok(Some(Self {
            sample,
            pilot,
            leverages: design.leverages(sample.context, &triangle)?,
            near_rows: near.count() as f64,
            y_range: low..=high,
        }))
    }

    /// In units of the near rows' noise.
    fn residual(&self, target: usize, at: usize) -> f64 {
        let fitted = self.sample.of_target(&self.pilot.fitted, target);
        bounded((self.sample.y(target)[at] - fitted[at]) / self.pilot.scales[target])
    }

    /// The standard error of that residual, for a row that was not used in the fit.
    fn standard_error(&self, at: usize) -> f64 {
        (1.0 + self.leverages[at]).sqrt()
    }

    fn rejects(&self, suspect: &Suspect) -> Result<bool> {
        let context = self.sample.context;
        let group = &suspect.group;
        let is_fill_value = group.is_tied
            && group.distance > FILL_VALUE_DISTANCE
            && self
                .y_range
                .contains(&median(context, &group.members, |&at| {
                    self.sample.y(0)[at]
                })?);
        let miss = |&at: &usize| self.residual(0, at).abs() / self.standard_error(at);
        let is_slip = suspect.is_otherwise_ordinary
            && median(context, &group.members, miss)? > MAX_STANDARD_ERRORS;
        let allowance = ALLOWANCE_FOR_CHANCE + ALLOWANCE_PER_MEMBER * group.members.len() as f64;
        Ok(is_fill_value || is_slip || self.cost_of(&group.members)? > allowance)
    }

    /// The log likelihood that the near rows would lose to a plane that also passes through a group.
    fn cost_of(&self, members: &[usize]) -> Result<f64> {
        let context = self.sample.context;
        let leverage = median(context, members, |&at| self.leverages[at])?;
        let standard_error = (leverage + 1.0 / members.len() as f64).sqrt();
        let mut cost = 0.0;
        for target in 0..self.sample.targets() {
            let t = median(context, members, |&at| self.residual(target, at))? / standard_error;
            cost += self.near_rows / 2.0 * (t * t / self.near_rows).ln_1p();
        }
        Ok(cost)
    }

    fn is_worth_keeping(&self, at: usize) -> bool {
        let limit = MAX_STANDARD_ERRORS * self.standard_error(at);
        let is_predicted =
            (0..self.sample.targets()).all(|target| self.residual(target, at).abs() < limit);
        is_predicted && USEFUL_LEVERAGE.contains(&self.leverages[at])
    }
}
