//! The scoring sample: the rows on which fits are compared, and how much each one counts.

use std::borrow::Cow;

use super::regressor::Regressor;
use crate::Result;
use crate::linear::Rows;
use crate::numeric::{
    NORMAL_MAD, Random, Spread, bounded, extremes, order_statistics, try_collect, zeroed_vec,
};
use crate::parallel::{Context, vectorized};

/// The weight is shared among at least this many rows for each unknown. Any fit can pass through a
/// few heavy rows, so they must not make a majority.
const HEAVY_ROWS_PER_UNKNOWN: usize = 8;

/// A y beyond this many median deviations, such as a fill value, counts as lying there.
const Y_RANGE_DEVIATIONS: f64 = 30.0;

pub(crate) struct Sample<'a, R> {
    pub context: &'a Context<'a>,
    pub regressor: R,
    /// Each row's number in the whole data.
    pub rows: Vec<u32>,
    /// The weights, scaled to add up to `size`.
    pub counts: Vec<f64>,
    /// The effective number of rows (Kish 1965).
    pub size: f64,
    /// Where weights differ, the rows repeated in proportion to them.
    by_weight: Option<Vec<u32>>,
}

impl<'a, R: Regressor> Sample<'a, R> {
    /// About `size` rows that stand for all, and more for any rare level of a dummy column.
    pub fn draw(
        context: &'a Context,
        whole: &R,
        weights: Option<&[f64]>,
        size: usize,
        random: &mut Random,
    ) -> Result<Self> {
        let mut members = spread_by_weight(whole.responses().rows(), weights, size, random)?;
        if let Some(design) = whole.design() {
            let rows = try_collect(members.iter().map(|member| member.0))?;
            let lightest = members
                .iter()
                .map(|member| member.1)
                .fold(f64::INFINITY, f64::min);
            let rare = design.rare_rows(context, &rows)?;
            members.extend(rare.into_iter().map(|row| (row, lightest)));
        }
        Self::of(context, whole, &members)
    }

    /// The rows that pass a test.
    pub fn filter(&self, is_kept: impl Fn(usize) -> bool) -> Result<Self> {
        let responses = self.regressor.responses();
        let kept = (0..self.rows.len()).filter(|&at| is_kept(at));
        self.part(&try_collect(
            kept.map(|at| (at as u32, responses.weight(at))),
        )?)
    }

    /// At most `size` rows that stand for these.
    pub fn thin(&self, size: usize, random: &mut Random) -> Result<Self> {
        let weights = self.regressor.responses().weights.as_deref();
        self.part(&spread_by_weight(self.rows.len(), weights, size, random)?)
    }

    fn part(&self, members: &[(u32, f64)]) -> Result<Self> {
        let mut part = Self::of(self.context, &self.regressor, members)?;
        part.rows
            .iter_mut()
            .for_each(|row| *row = self.rows[*row as usize]);
        Ok(part)
    }

    fn of(context: &'a Context, source: &R, members: &[(u32, f64)]) -> Result<Self> {
        let rows = try_collect(members.iter().map(|member| member.0))?;
        let weights = try_collect(members.iter().map(|member| member.1))?;
        let is_weighted = source.responses().weights.is_some();
        let mut counts = weights.clone();
        let mut by_weight = None;
        if is_weighted {
            let total: f64 = weights.iter().sum();
            let squares: f64 = weights.iter().map(|weight| (weight / total).powi(2)).sum();
            counts
                .iter_mut()
                .for_each(|count| *count = *count / total / squares);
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

    /// How many rows pass a test.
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
        vectorized!(self.context, {
            fitted.iter_mut().for_each(|value| *value = bounded(*value));
        });
        Ok(fitted)
    }

    /// Each row's distance from the `fitted` values, with every target in its own unit.
    pub fn distances(&self, mut fitted: Vec<f64>) -> Vec<f64> {
        let spreads = &self.regressor.responses().spreads;
        let (distances, others) = fitted.split_at_mut(self.len());
        vectorized!(self.context, {
            distances
                .iter_mut()
                .zip(self.y(0))
                .for_each(|(out, y)| *out = (y - *out).abs());
            for (target, fitted) in (1..).zip(others.chunks_exact(self.len())) {
                let unit = spreads[0].deviation / spreads[target].deviation;
                let unit = if unit.is_normal() { unit } else { 1.0 };
                for ((sum, y), fitted) in distances.iter_mut().zip(self.y(target)).zip(fitted) {
                    *sum += (y - fitted).abs() * unit;
                }
            }
        });
        fitted.truncate(self.len());
        fitted
    }

    /// The rank that takes in the rows that any fit can pass through, and a share of the others.
    pub fn rank(&self, share: f64) -> usize {
        let passed = (self.regressor.unknowns() as f64 / self.size).min(1.0);
        // Where there are two rows to spare, one of them may be an outlier.
        let last = self.len()
            - if self.len() >= self.regressor.unknowns() + 2 {
                2
            } else {
                1
            };
        (((passed + share * (1.0 - passed)) * self.len() as f64 + 1e-9) as usize).min(last)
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
    pub fn rank_of(&self, values: &[f64], limit: f64) -> usize {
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

    /// The noise of a target if twice `share` of the rows are sound, as a standard deviation.
    pub fn scale(&self, fitted: &[f64], target: usize, share: f64) -> Result<f64> {
        let pairs = self.y(target).iter().zip(self.of_target(fitted, target));
        let sizes = try_collect(pairs.map(|(y, fitted)| (y - fitted).abs()))?;
        Ok((self.order_statistic(&sizes, self.rank(share))? / NORMAL_MAD).min(f64::MAX))
    }

    /// The least and the greatest y, but for wild ones.
    pub fn y_range(&self, target: usize) -> Result<(f64, f64)> {
        let Spread {
            centre, deviation, ..
        } = Spread::of(self.context, self.y(target))?;
        let (low, high) = extremes(self.y(target).iter().copied());
        let reach = Y_RANGE_DEVIATIONS * deviation;
        Ok((low.max(centre - reach), high.min(centre + reach)))
    }

    /// Whether a fit with these weights explains more of a target than chance would, and at least
    /// `least_share` of its variance.
    pub fn depends_on_x(&self, weights: &[f64], target: usize, least_share: f64) -> Result<bool> {
        let ((low, high), y) = (self.y_range(target)?, self.y(target));
        let is_tame = |y: &f64| f64::from((low..=high).contains(y));
        let weights = try_collect(weights.iter().zip(y).map(|(weight, y)| weight * is_tame(y)))?;
        let Some(fit) = self.refit(&weights, None)? else {
            return Ok(false);
        };
        let fitted = self.fitted(&fit)?;
        let rows = (0..self.len()).filter(|&at| weights[at] > 0.0);
        let sum = |term: &dyn Fn(usize) -> f64| -> f64 {
            rows.clone()
                .map(|at| self.counts[at] * weights[at] * term(at))
                .sum()
        };
        let size = sum(&|_| 1.0);
        let mean = sum(&|at| y[at]) / size;
        let squares_about =
            |level: &dyn Fn(usize) -> f64| sum(&|at| ((y[at] - level(at)) / (high - low)).powi(2));
        let left =
            squares_about(&|at| self.of_target(&fitted, target)[at]) / squares_about(&|_| mean);
        // The likelihood ratio statistic is chi-squared, with a mean of one for each slope.
        let slopes = (self.regressor.unknowns() as f64 - 1.0).max(1.0);
        Ok(-size * left.ln() > slopes + (6.0 * slopes.sqrt()).max(least_share * size))
    }
}

/// The weights, with the heaviest lowered to the largest share that a row may have.
pub(crate) fn capped_weights(weights: &[f64], unknowns: usize) -> Result<Cow<'_, [f64]>> {
    let shares = (HEAVY_ROWS_PER_UNKNOWN * unknowns)
        .min(weights.len() / 2)
        .max(1);
    let total: f64 = weights.iter().sum();
    if weights.iter().all(|weight| weight * shares as f64 <= total) {
        return Ok(weights.into());
    }
    let mut sorted = try_collect(weights.iter().copied())?;
    sorted.select_nth_unstable_by(shares - 1, |a, b| b.total_cmp(a));
    sorted[..shares].sort_unstable_by(|a, b| b.total_cmp(a));
    // Lighter and lighter rows are capped, until the heaviest of the rest needs no cap.
    let mut rest = sorted[shares..].iter().sum::<f64>();
    let mut cap = 0.0;
    for capped in (0..shares).rev() {
        rest += sorted[capped];
        if sorted[capped] <= rest / (shares - capped) as f64 {
            cap = rest / (shares - capped) as f64;
        }
    }
    Ok(try_collect(weights.iter().map(|weight| weight.min(cap)))?.into())
}

/// `count` rows, one from each equal stretch of the weight, at the place in it that `offset` gives.
fn repeat_by_weight(
    weights: &[f64],
    count: usize,
    mut offset: impl FnMut() -> f64,
) -> impl Iterator<Item = u32> {
    let stretch = weights.iter().sum::<f64>() / count as f64;
    let mut row = 0;
    let mut through = weights[0];
    (0..count).map(move |index| {
        let place = (index as f64 + offset()) * stretch;
        while through <= place && row + 1 < weights.len() {
            row += 1;
            through += weights[row];
        }
        row as u32
    })
}

/// Up to `size` rows in ascending order, with weights under which they stand for all rows.
fn spread_by_weight(
    rows: usize,
    weights: Option<&[f64]>,
    size: usize,
    random: &mut Random,
) -> Result<Vec<(u32, f64)>> {
    match weights {
        Some(weights) if rows > size => {
            let mean = weights.iter().sum::<f64>() / rows as f64;
            let drawn = try_collect(repeat_by_weight(weights, size, || random.unit()))?;
            let copies = drawn.chunk_by(|a, b| a == b);
            try_collect(copies.map(|copies| (copies[0], mean * copies.len() as f64)))
        }
        Some(weights) => try_collect((0..).zip(weights.iter().copied())),
        None if rows > size => try_collect(random.spread(size, rows).map(|row| (row as u32, 1.0))),
        None => try_collect((0..rows as u32).map(|row| (row, 1.0))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_row_keeps_more_than_its_share_of_the_weight() -> Result<()> {
        let mut weights = [1.0; 32];
        assert_eq!(*capped_weights(&weights, 1)?, weights);
        (weights[3], weights[9]) = (1e8, 50.0);
        // Each of the two has an eighth of the new total of 40.
        let expected = weights.map(|weight| weight.min(5.0));
        assert_eq!(*capped_weights(&weights, 1)?, expected);
        Ok(())
    }
}
