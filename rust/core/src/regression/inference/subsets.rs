//! Draws the subsets of the rows that are refitted.
//!
//! They are drawn without replacement (Politis and Romano 1994; Shao and Wu 1989). The bootstrap repeats
//! rows, and a robust fit mistakes such copies for an exact fit.

use super::baseline::Baseline;
use super::clusters::Clusters;
use super::sandwich::Sandwich;
use crate::Result;
use crate::linear::{Rows, Span};
use crate::numeric::{Random, try_collect};
use crate::parallel::Context;
use crate::ransac::Sampler;

/// A subset holds half of the rows, and more if that is under this number times one more than the
/// unknowns. On fewer, a robust fit breaks down far more often than on all. It still leaves out a
/// fifth, since the moves of a median say little when only a row or two are left out.
const MIN_ROWS_PER_UNKNOWN: usize = 10;
const MAX_SHARE: f64 = 0.8;

/// On this many rows, and this many per unknown, an estimator behaves as it does on any larger number. So
/// no more are drawn, and the cost of a refit stops growing with the data.
const AMPLE_ROWS: usize = 512;
const AMPLE_ROWS_PER_UNKNOWN: usize = 48;

/// The same for clusters. Where they are large, a subset takes only some rows of each.
const AMPLE_CLUSTERS: usize = 50;

/// A small subset would miss a rare category, or hold only its outliers. The leverages of a
/// category's rows add up to 1, so taking rows in proportion to them gives each about this many.
const ROWS_PER_CATEGORY: f64 = 12.0;

/// A row of high leverage, and its further chance of being taken.
struct RareRow {
    row: u32,
    chance: f64,
}

pub(super) struct Subsets<'a> {
    baseline: &'a Baseline<'a>,
    clusters: Option<&'a Clusters>,
    /// Draws clusters, or rows if there are none.
    sampler: Sampler<'static>,
    /// The chance that a row of a drawn cluster is taken.
    row_chance: f64,
    rare_rows: Vec<RareRow>,
    /// Var(fit to all rows) / Var(fit to a subset - fit to all rows). It ignores the rare rows, so what
    /// only they determine gets its variance from the sandwich.
    pub variance_ratio: f64,
}

impl<'a> Subsets<'a> {
    pub fn new(
        baseline: &'a Baseline,
        sandwich: &Sandwich,
        clusters: Option<&'a Clusters>,
    ) -> Result<Self> {
        let rows = baseline.design.rows();
        let unknowns = baseline.design.unknowns();
        let needed = MIN_ROWS_PER_UNKNOWN * (unknowns + 1);
        let share_on_few_rows = (needed as f64 / rows as f64).clamp(0.5, MAX_SHARE);
        let ample = AMPLE_ROWS.max(AMPLE_ROWS_PER_UNKNOWN * unknowns);
        let row_share = share_on_few_rows.min(ample as f64 / rows as f64);

        let units = clusters.map_or(rows, Clusters::count);
        let enough_units = (AMPLE_CLUSTERS as f64 / units as f64).min(0.5);
        let drawn = (row_share.max(enough_units) * units as f64).round() as usize;
        // There are at least two rows or clusters.
        let drawn = drawn.clamp(1, units - 1);
        let unit_share = drawn as f64 / units as f64;
        let is_thinned = clusters.is_some() && row_share < enough_units;
        let row_chance = if is_thinned {
            (row_share / unit_share).min(1.0)
        } else {
            1.0
        };
        // Each stage adds to the variance of a subset's fit. Thinning treats the rows as independent.
        let from_units = unit_share.recip() - 1.0;
        let from_thinning = (row_chance.recip() - 1.0) / unit_share / sandwich.design_effect;

        let mut rare_rows = Vec::new();
        if row_share < 0.5 {
            let min_leverage = row_share / ROWS_PER_CATEGORY;
            let rare = (0..)
                .zip(&sandwich.leverages)
                .filter(|(_, leverage)| **leverage > min_leverage);
            rare_rows = try_collect(rare.map(|(row, leverage)| RareRow {
                row,
                chance: (ROWS_PER_CATEGORY * leverage).min(0.5) - row_share,
            }))?;
        }
        Ok(Self {
            baseline,
            clusters,
            sampler: Sampler::new(units, None, drawn)?,
            row_chance,
            rare_rows,
            variance_ratio: (from_units + from_thinning).recip(),
        })
    }

    /// About how many rows a subset has.
    pub fn size(&self) -> usize {
        let unit_share = self.sampler.size() as f64 / self.sampler.rows() as f64;
        (unit_share * self.row_chance * self.baseline.design.rows() as f64).ceil() as usize
    }

    /// Distinct rows, in ascending order.
    pub fn draw(&self, random: &mut Random) -> Result<Vec<u32>> {
        let mut rows = self.sampler.draw(random)?;
        if let Some(clusters) = self.clusters {
            for cluster in std::mem::take(&mut rows) {
                self.take_members(clusters.rows_of(cluster as usize), random, &mut rows);
            }
        }
        let rare = self
            .rare_rows
            .iter()
            .filter(|rare| random.unit() < rare.chance);
        rows.extend(rare.map(|rare| rare.row));
        rows.sort_unstable();
        rows.dedup();
        Ok(rows)
    }

    /// Takes each member with the `row_chance`. The gaps between those taken are geometric, and at a
    /// chance of 1 the division by infinity makes them all 0.
    fn take_members(&self, members: &[u32], random: &mut Random, rows: &mut Vec<u32>) {
        let log_miss = (-self.row_chance).ln_1p();
        let mut members = members.iter();
        while let Some(&row) = members.nth(((1.0 - random.unit()).ln() / log_miss) as usize) {
            rows.push(row);
        }
    }

    /// Adds random inliers until those among the `rows` determine every unknown.
    pub fn complete(
        &self,
        context: &Context,
        rows: &mut Vec<u32>,
        random: &mut Random,
    ) -> Result<()> {
        let Baseline {
            design, weights, ..
        } = self.baseline;
        let has_weight = |row: &u32| weights[*row as usize] > 0.0;
        let mut span = Span::new(design)?;
        span.offer(
            context,
            Rows::Listed(&try_collect(rows.iter().copied().filter(has_weight))?),
        )?;
        let is_left_out = |row: &u32| has_weight(row) && rows.binary_search(row).is_err();
        let mut others = try_collect((0..design.rows() as u32).filter(is_left_out))?;
        for place in 1..others.len() {
            others.swap(place, random.below(place + 1));
        }
        span.offer(context, Rows::Listed(&others))?;
        rows.extend(span.rows);
        rows.sort_unstable();
        rows.dedup();
        Ok(())
    }
}
