//! Excludes, before a fit, the two kinds of outlier that its residuals would not reveal.
//!
//! Bad leverage points pull a fit through themselves. Rows stuck at one value of y are held exactly by
//! a flat fit. Both are found on a subsample, as rules that then apply to all rows.

mod corroboration;
mod gaps;
mod leverage;

use super::regressor::Regressor;
use super::subsample::Subsample;
use super::ties::{MIN_SCALE_IN_STEPS, PileKind, Ties, judge_pile};
use crate::Result;
use crate::numeric::zeroed_vec;
use crate::parallel::Context;
use leverage::{BadLeverage, find_bad_leverage};

struct StuckValue {
    target: usize,
    value: f64,
}

/// The rules by which rows are excluded.
#[derive(Default)]
pub(crate) struct Exclusions {
    leverage: BadLeverage,
    stuck: Vec<StuckValue>,
}

impl Exclusions {
    /// Marks the excluded rows of the whole data. Empty if there is no rule.
    pub fn mask(&self, context: &Context, whole: &impl Regressor) -> Result<Vec<bool>> {
        let ranges = &self.leverage.ranges;
        if ranges.is_empty() && self.stuck.is_empty() {
            return Ok(Vec::new());
        }
        let mut mask = zeroed_vec(whole.responses().rows())?;
        if let Some(design) = whole.design().filter(|_| !ranges.is_empty()) {
            design.mark_rows_within(context, ranges, &mut mask)?;
        }
        for &row in &self.leverage.spared_rows {
            mask[row as usize] = false;
        }
        for stuck in &self.stuck {
            for (is_excluded, &y) in mask.iter_mut().zip(whole.responses().target(stuck.target)) {
                *is_excluded |= y == stuck.value;
            }
        }
        Ok(mask)
    }
}

pub(crate) struct Screened<'a, R> {
    /// The subsample without its excluded rows.
    pub sample: Subsample<'a, R>,
    pub exclusions: Exclusions,
    /// The share of the rows that is left.
    pub kept_share: f64,
    /// The share that was left before stuck rows were excluded too.
    pub near_share: f64,
    /// For each target, the scale below which a fit would only be counting ties.
    pub min_scales: Vec<f64>,
    /// For each target, the ties among the rows that are left.
    pub ties: Vec<KeptTies>,
}

#[derive(Clone, Copy)]
pub(crate) struct KeptTies {
    /// The step to which the values were rounded, or 0.
    pub step: f64,
    pub floor: Option<Floor>,
}

/// A pile that is part of the data.
#[derive(Clone, Copy)]
pub(crate) struct Floor {
    pub value: f64,
    /// The noise of the other rows.
    pub noise: f64,
}

pub(crate) fn screen<R: Regressor>(sample: Subsample<R>) -> Result<Screened<R>> {
    let ties = (0..sample.targets()).map(|target| Ties::of(sample.y(target)));
    let ties = ties.collect::<Result<Vec<_>>>()?;
    let mut screened = Screened {
        sample,
        exclusions: Exclusions::default(),
        kept_share: 1.0,
        near_share: 1.0,
        min_scales: Vec::new(),
        ties: Vec::new(),
    };
    screened.exclude_bad_leverage()?;
    for (target, ties) in ties.iter().enumerate() {
        screened.allow_for_ties(target, ties)?;
    }
    Ok(screened)
}

impl<R: Regressor> Screened<'_, R> {
    fn keep(&mut self, is_kept: &[bool]) -> Result<()> {
        self.kept_share *= self.sample.count(|at| is_kept[at]) / self.sample.size;
        self.sample = self.sample.filter(|at| is_kept[at])?;
        Ok(())
    }

    fn exclude_bad_leverage(&mut self) -> Result<()> {
        let Some(design) = self.sample.regressor.design() else {
            return Ok(());
        };
        let found = find_bad_leverage(&self.sample, design)?;
        if found.is_kept.contains(&false) {
            self.keep(&found.is_kept)?;
        }
        self.near_share = self.kept_share;
        self.exclusions.leverage = found;
        Ok(())
    }

    /// Sets the least scale of a target, and excludes its pile if that is stuck.
    fn allow_for_ties(&mut self, target: usize, ties: &Ties) -> Result<()> {
        let sample = &self.sample;
        // A single gap between two common values is a rounding step if X tells which value a row
        // gets. Otherwise it may be the way to a fill value.
        let is_rounded = ties.is_lattice
            || (ties.step > 0.0 && sample.depends_on_x(&vec![1.0; sample.len()], target, 0.0)?);
        let mut min_scale = if is_rounded {
            MIN_SCALE_IN_STEPS * ties.step
        } else {
            0.0
        };
        let mut floor = None;
        if let Some(value) = ties.pile {
            match judge_pile(sample, target, value, min_scale)? {
                PileKind::Stuck => {
                    let is_kept: Vec<_> = sample.y(target).iter().map(|&y| y != value).collect();
                    self.keep(&is_kept)?;
                    self.exclusions.stuck.push(StuckValue { target, value });
                }
                PileKind::Floor { noise } => {
                    min_scale = min_scale.max(noise);
                    floor = Some(Floor { value, noise });
                }
                PileKind::Level => {}
            }
        }
        self.min_scales.push(min_scale);
        self.ties.push(KeptTies {
            step: ties.resolution,
            floor,
        });
        Ok(())
    }
}
