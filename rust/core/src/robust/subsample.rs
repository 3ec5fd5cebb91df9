//! Some rows that stand for all, on which candidate fits are refined and compared.

use std::ops::RangeInclusive;

use super::regressor::Regressor;
use crate::Result;
use crate::linear::{Rows, SAMPLE_ROWS_PER_UNKNOWN};
use crate::numeric::{
    NORMAL_MAD, Random, Spread, bounded, extremes, order_statistics, try_collect, zeroed_vec,
};
use crate::parallel::{Context, vectorized};

/// The scoring subsample has at least this many rows. They tell a scale to about 2%, and with a few
/// columns they fit the second-level cache.
const SCORING_ROWS: usize = 2048;

/// The coarse subsample has at least this many rows, and this many per unknown. They tell a median
/// residual to about 7%, which is enough to rank random trials.
const COARSE_ROWS: usize = 320;
const COARSE_ROWS_PER_UNKNOWN: usize = 4;

/// The range of y ends this many median deviations from the median. Skewed real data stays within it,
/// and a fill value such as -9999 does not.
const Y_RANGE_DEVIATIONS: f64 = 30.0;

/// y depends on X if the likelihood ratio statistic exceeds its mean under chance by this many times
/// the root of that mean. For one slope that is a chi-squared of 7, or a p-value of 0.008.
const DEPENDENCE_MARGIN: f64 = 6.0;

pub(crate) struct Subsample<'a, R> {
    pub context: &'a Context<'a>,
    /// The regression on these rows alone.
    pub regressor: R,
    /// Each row's number in the whole data.
    pub rows: Vec<u32>,
    /// How many observations each row counts as: its weight, scaled so that all add up to `size`.
    pub counts: Vec<f64>,
    /// The effective number of rows (Kish 1965), which is less than their number if weights differ.
    pub size: f64,
    /// Where weights differ, the rows repeated in proportion to them, for taking weighted quantiles.
    by_weight: Option<Vec<u32>>,
}

/// A row that was drawn, and its weight in the subsample.
#[derive(Clone, Copy)]
struct Member {
    row: u32,
    weight: f64,
}

/// The two subsamples of a robust fit. They do not depend on the seed, so that it moves the fit less.
pub(crate) struct SubsampleSource(Random);

impl SubsampleSource {
    pub fn new() -> Self {
        Self(Random::new(0, 0))
    }

    /// The subsample on which the best starts are refined. Rare levels of dummies get extra rows.
    pub fn scoring<'a, R: Regressor>(
        &mut self,
        context: &'a Context,
        whole: &R,
        weights: Option<&[f64]>,
    ) -> Result<Subsample<'a, R>> {
        let size = SCORING_ROWS.max(SAMPLE_ROWS_PER_UNKNOWN * whole.unknowns());
        let mut members = draw_members(whole.responses().rows(), weights, size, &mut self.0)?;
        if let Some(design) = whole.design() {
            let rows = try_collect(members.iter().map(|member| member.row))?;
            let (weight, _) = extremes(members.iter().map(|member| member.weight));
            let rare = design.rare_rows(context, &rows)?;
            members.extend(rare.into_iter().map(|row| Member { row, weight }));
        }
        Subsample::of(context, whole, &members)
    }

    /// A small part of the `scoring` subsample, on which the many random trials are ranked.
    pub fn coarse<'a, R: Regressor>(
        mut self,
        scoring: &Subsample<'a, R>,
    ) -> Result<Subsample<'a, R>> {
        let size = COARSE_ROWS.max(COARSE_ROWS_PER_UNKNOWN * scoring.regressor.unknowns());
        let weights = scoring.regressor.responses().weights.as_deref();
        scoring.part(&draw_members(scoring.len(), weights, size, &mut self.0)?)
    }
}

impl<'a, R: Regressor> Subsample<'a, R> {
    /// The rows that pass a test.
    pub fn filter(&self, is_kept: impl Fn(usize) -> bool) -> Result<Self> {
        let responses = self.regressor.responses();
        let member = |at: usize| Member {
            row: at as u32,
            weight: responses.weight(at),
        };
        let kept = (0..self.rows.len()).filter(|&at| is_kept(at));
        self.part(&try_collect(kept.map(member))?)
    }

    fn part(&self, members: &[Member]) -> Result<Self> {
        let mut part = Self::of(self.context, &self.regressor, members)?;
        for row in &mut part.rows {
            *row = self.rows[*row as usize];
        }
        Ok(part)
    }

    fn of(context: &'a Context, source: &R, members: &[Member]) -> Result<Self> {
        let rows = try_collect(members.iter().map(|member| member.row))?;
        let weights = try_collect(members.iter().map(|member| member.weight))?;
        let is_weighted = source.responses().weights.is_some();
        let mut counts = weights.clone();
        let mut by_weight = None;
        if is_weighted {
            let total: f64 = weights.iter().sum();
            let squares: f64 = weights.iter().map(|weight| (weight / total).powi(2)).sum();
            for count in &mut counts {
                *count = *count / total / squares;
            }
            by_weight = Some(try_collect(repeat_by_weight(&counts, rows.len(), || 0.5))?);
        }
        let regressor = source.subset(context, &rows, is_weighted.then_some(weights))?;
        Ok(Self {
            size: counts.iter().sum(),
            context,
            regressor,
            rows,
            counts,
            by_weight,
        })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// About how many multiply-adds it takes to predict these rows and to rank their residuals.
    pub fn scoring_work(&self) -> usize {
        const RANKING_WORK: usize = 8;
        self.len() * (self.regressor.unknowns() + RANKING_WORK)
    }

    pub fn targets(&self) -> usize {
        self.regressor.responses().targets()
    }

    pub fn y(&self, target: usize) -> &[f64] {
        self.regressor.responses().target(target)
    }

    /// One target's part of values that come one target after another.
    pub fn of_target<'v>(&self, values: &'v [f64], target: usize) -> &'v [f64] {
        &values[target * self.len()..][..self.len()]
    }

    /// The sum of the counts of the rows that pass a test.
    pub fn count(&self, is_counted: impl Fn(usize) -> bool) -> f64 {
        self.counts
            .iter()
            .enumerate()
            .map(|(at, count)| f64::from(is_counted(at)) * count)
            .sum()
    }

    /// Least squares, with each row's weight multiplied by the one given.
    pub fn refit(&self, weights: &[f64], previous: Option<&R::Fit>) -> Result<Option<R::Fit>> {
        self.context.check()?;
        if weights.iter().all(|&weight| weight == 0.0) {
            return Ok(None);
        }
        self.regressor
            .fit(self.context, Rows::Weighted(weights), previous)
    }

    /// Finite predictions, one target after another.
    pub fn fitted(&self, fit: &R::Fit) -> Result<Vec<f64>> {
        let mut fitted = zeroed_vec(self.len() * self.targets())?;
        self.regressor.predict(self.context, fit, &mut fitted)?;
        vectorized!(self.context, bound_all(&mut fitted));
        Ok(fitted)
    }

    /// Each row's absolute residual. Several targets are added up, each scaled to the first's spread.
    pub fn distances(&self, mut fitted: Vec<f64>) -> Vec<f64> {
        vectorized!(self.context, self.sum_distances(&mut fitted));
        fitted.truncate(self.len());
        fitted
    }

    /// Overwrites the first target's predictions with the distances.
    #[inline(always)]
    fn sum_distances(&self, fitted: &mut [f64]) {
        let spreads = &self.regressor.responses().spreads;
        let (distances, others) = fitted.split_at_mut(self.len());
        for (out, y) in distances.iter_mut().zip(self.y(0)) {
            *out = (y - *out).abs();
        }
        for (target, fitted) in (1..).zip(others.chunks_exact(self.len())) {
            let unit = spreads[0].deviation / spreads[target].deviation;
            let unit = if unit.is_normal() { unit } else { 1.0 };
            for ((sum, y), fitted) in distances.iter_mut().zip(self.y(target)).zip(fitted) {
                *sum += (y - fitted).abs() * unit;
            }
        }
    }

    /// The rank of the residual at a `quantile`. Any fit can pass exactly through as many rows as it
    /// has unknowns, so the quantile is taken among the other rows, as in least trimmed squares.
    pub fn residual_rank(&self, quantile: f64) -> usize {
        /// Keeps a product that should be a whole number from being rounded down.
        const ROUNDING: f64 = 1e-9;
        let unknowns = self.regressor.unknowns();
        let interpolated = (unknowns as f64 / self.size).min(1.0);
        let share = interpolated + quantile * (1.0 - interpolated);
        // With two rows more than unknowns, the worst one may be an outlier, so it is never chosen.
        let last = self.len() - if self.len() >= unknowns + 2 { 2 } else { 1 };
        ((share * self.len() as f64 + ROUNDING) as usize).min(last)
    }

    /// The value of a rank, with the rows repeated by weight.
    pub fn order_statistic(&self, values: &[f64], rank: usize) -> Result<f64> {
        let [found] = match &self.by_weight {
            Some(rows) => order_statistics(self.context, rows, |&at| values[at as usize], [rank])?,
            None => order_statistics(self.context, values, |&value| value, [rank])?,
        };
        Ok(found)
    }

    /// How many rows have a value below the limit, with the rows repeated by weight.
    pub fn count_below(&self, values: &[f64], limit: f64) -> usize {
        match &self.by_weight {
            Some(rows) => rows
                .iter()
                .filter(|&&at| values[at as usize] < limit)
                .count(),
            None => vectorized!(
                self.context,
                values.iter().filter(|&&at| at < limit).count()
            ),
        }
    }

    /// The standard deviation of a target's noise, from a `quantile` of its absolute residuals. That
    /// quantile is taken for the inliers' median, so it suits a share of inliers twice as large.
    pub fn scale(&self, fitted: &[f64], target: usize, quantile: f64) -> Result<f64> {
        let pairs = self.y(target).iter().zip(self.of_target(fitted, target));
        let sizes = try_collect(pairs.map(|(y, fitted)| (y - fitted).abs()))?;
        let median = self.order_statistic(&sizes, self.residual_rank(quantile))?;
        Ok((median / NORMAL_MAD).min(f64::MAX))
    }

    /// The least and the greatest y, without values that are absurdly far out.
    pub fn y_range(&self, target: usize) -> Result<RangeInclusive<f64>> {
        let Spread {
            centre, deviation, ..
        } = Spread::of(self.context, self.y(target))?;
        let (low, high) = extremes(self.y(target).iter().copied());
        let half_width = Y_RANGE_DEVIATIONS * deviation;
        Ok(low.max(centre - half_width)..=high.min(centre + half_width))
    }

    /// Whether weighted least squares explains more of a target than chance would, and also about
    /// `min_share` of its variance or more.
    pub fn depends_on_x(&self, weights: &[f64], target: usize, min_share: f64) -> Result<bool> {
        let range = self.y_range(target)?;
        let y = self.y(target);
        let in_range = |(weight, y)| weight * f64::from(range.contains(y));
        let weights = try_collect(weights.iter().zip(y).map(in_range))?;
        let Some(fit) = self.refit(&weights, None)? else {
            return Ok(false);
        };
        let fitted = self.fitted(&fit)?;
        let fitted = self.of_target(&fitted, target);

        let weighted_sum = |term: &dyn Fn(usize) -> f64| -> f64 {
            let rows = (0..self.len()).filter(|&at| weights[at] > 0.0);
            rows.map(|at| self.counts[at] * weights[at] * term(at))
                .sum()
        };
        let size = weighted_sum(&|_| 1.0);
        let mean = weighted_sum(&|at| y[at]) / size;
        // Dividing by the width of the range keeps the squares from overflowing.
        let width = range.end() - range.start();
        let residual_squares = weighted_sum(&|at| ((y[at] - fitted[at]) / width).powi(2));
        let total_squares = weighted_sum(&|at| ((y[at] - mean) / width).powi(2));

        // Under chance this is chi-squared, with a mean of one for each slope.
        let likelihood_ratio = -size * (residual_squares / total_squares).ln();
        let slopes = (self.regressor.unknowns() as f64 - 1.0).max(1.0);
        Ok(likelihood_ratio > slopes + (DEPENDENCE_MARGIN * slopes.sqrt()).max(min_share * size))
    }
}

#[inline(always)]
fn bound_all(values: &mut [f64]) {
    for value in values {
        *value = bounded(*value);
    }
}

/// Systematic sampling: lays the weights end to end, cuts them into `count` equal stretches, and takes
/// a row from each. `offset` gives the place within each stretch, from 0 to 1.
fn repeat_by_weight(
    weights: &[f64],
    count: usize,
    mut offset: impl FnMut() -> f64,
) -> impl Iterator<Item = u32> {
    let stretch = weights.iter().sum::<f64>() / count as f64;
    let mut row = 0;
    let mut cumulative = weights[0];
    (0..count).map(move |index| {
        let place = (index as f64 + offset()) * stretch;
        while cumulative <= place && row + 1 < weights.len() {
            row += 1;
            cumulative += weights[row];
        }
        row as u32
    })
}

/// Up to `size` rows in ascending order, with weights under which they stand for all rows.
fn draw_members(
    rows: usize,
    weights: Option<&[f64]>,
    size: usize,
    random: &mut Random,
) -> Result<Vec<Member>> {
    let unweighted = |row: usize| Member {
        row: row as u32,
        weight: 1.0,
    };
    match weights {
        Some(weights) if rows > size => {
            let mean = weights.iter().sum::<f64>() / rows as f64;
            let drawn = try_collect(repeat_by_weight(weights, size, || random.unit()))?;
            let merged = |copies: &[u32]| Member {
                row: copies[0],
                weight: mean * copies.len() as f64,
            };
            try_collect(drawn.chunk_by(|a, b| a == b).map(merged))
        }
        Some(weights) => try_collect(
            (0..)
                .zip(weights)
                .map(|(row, &weight)| Member { row, weight }),
        ),
        None if rows > size => try_collect(random.spread(size, rows).map(unweighted)),
        None => try_collect((0..rows).map(unweighted)),
    }
}
