//! Serial correlation in a series with gaps, and the two ways of allowing for it.

use realfft::RealFftPlanner;
use realfft::num_complex::Complex;

use super::line::residual_rounding;
use crate::Result;
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::slopes::{Point, sorted};

/// A lag counts if its correlation is significant at 5%, whatever the level of the interval.
const LAG_QUANTILE: f64 = 1.959_963_984_540_054;

/// How far a step in x may be from a whole number of the shortest step. Months need 3 / 28.
const STEP_TOLERANCE: f64 = 0.15;

/// Beyond this many places per row, the shortest step is an accident and not a sampling interval.
const SPARSEST_GRID: f64 = 16.0;

/// The values of a series in the order of x, each with its place in time.
pub(super) struct Lagged {
    points: Vec<Point>,
    places: Vec<usize>,
}

impl Lagged {
    /// `rows` are sorted by x, and have a NaN y where it is missing. Where x is evenly spaced, a
    /// row that is absent altogether leaves a gap as well.
    pub fn new(rows: &[Point]) -> Result<Self> {
        let interval = sampling_interval(rows);
        let mut place = 0;
        let mut lagged = Self { points: Vec::new(), places: Vec::new() };
        lagged.points.try_reserve_exact(rows.len())?;
        lagged.places.try_reserve_exact(rows.len())?;
        for (at, &row) in rows.iter().enumerate() {
            if at > 0 {
                place += interval
                    .map_or(1, |interval| ((row.x - rows[at - 1].x) / interval).round() as usize);
            }
            if !row.y.is_nan() {
                lagged.points.push(row);
                lagged.places.push(place);
            }
        }
        Ok(lagged)
    }

    /// `y - slope * x`, or `None` if that holds nothing but rounding error.
    fn detrended(&self, slope: f64) -> Result<Option<Vec<f64>>> {
        // Counting x from one step before the start keeps its origin out of the rounding.
        let start = 2.0 * self.points[0].x - self.points[1].x;
        let residuals =
            try_collect(self.points.iter().map(|point| point.y - slope * (point.x - start)))?;
        let rounding = self.points.iter().map(|&point| residual_rounding(point, slope));
        let first_rounding = residual_rounding(self.points[0], slope);
        let varies = residuals.iter().zip(rounding).any(|(residual, rounding)| {
            (residual - residuals[0]).abs() > rounding + first_rounding
        });
        Ok((varies && residuals.iter().all(|residual| residual.is_finite())).then_some(residuals))
    }

    /// The indices whose value directly follows the one before.
    fn successors(&self) -> impl Iterator<Item = usize> {
        (1..self.places.len()).filter(|&at| self.places[at] == self.places[at - 1] + 1)
    }

    /// Zero where it is undefined.
    fn lag_one_correlation(&self, mut values: Vec<f64>) -> f64 {
        let squares = centre(&mut values);
        let products: f64 = self.successors().map(|at| values[at] * values[at - 1]).sum();
        if squares > 0.0 { products / squares } else { 0.0 }
    }

    /// The series less its lag-1 prediction, and the factor on the variance of Sen's interval.
    ///
    /// von Storch (1995), "Misuses of statistical analysis in climate research".
    pub fn prewhiten(&self, slope: f64) -> Result<(Vec<Point>, f64)> {
        let raw = self.lag_one_correlation(try_collect(self.points.iter().map(|point| point.y))?);
        // Halving changes no rank, and rules out overflow.
        let whiten = |at: usize| Point {
            y: 0.5 * self.points[at].y - 0.5 * raw * self.points[at - 1].y,
            ..self.points[at]
        };
        let detrended =
            self.detrended(slope)?.map_or(0.0, |residuals| self.lag_one_correlation(residuals));
        Ok((
            try_collect(self.successors().map(whiten))?,
            ((1.0 + detrended) / (1.0 - detrended)).max(1.0),
        ))
    }

    /// The factor on the variance of S, at least 1.
    ///
    /// Hamed and Rao (1998), "A modified Mann-Kendall trend test for autocorrelated data".
    pub fn hamed_rao_factor(
        &self,
        context: &Context,
        slope: f64,
        planner: &mut RealFftPlanner<f64>,
    ) -> Result<f64> {
        let Some(residuals) = self.detrended(slope)? else {
            return Ok(1.0);
        };
        let n = residuals.len() as f64;
        let products = self.lagged_products(context, mid_ranks(context, &residuals)?, planner)?;
        let mut sum = 0.0;
        for (lag, product) in products.iter().enumerate().take(residuals.len()).skip(1) {
            let (correlation, rest) = (product / products[0], n - lag as f64);
            if correlation.abs() > LAG_QUANTILE / n.sqrt() {
                sum += rest * (rest - 1.0) * (rest - 2.0) * correlation;
            }
        }
        Ok((1.0 + 2.0 * sum / (n * (n - 1.0) * (n - 2.0))).max(1.0))
    }

    /// A multiple of the sums of products at every lag, by the Wiener-Khinchin theorem.
    fn lagged_products(
        &self,
        context: &Context,
        mut values: Vec<f64>,
        planner: &mut RealFftPlanner<f64>,
    ) -> Result<Vec<f64>> {
        centre(&mut values);
        let len = (self.places[values.len() - 1] + 1 + values.len()).next_power_of_two();
        let mut series = zeroed_vec(len)?;
        self.places.iter().zip(values).for_each(|(&place, value)| series[place] = value);
        let mut spectrum = try_collect((0..=len / 2).map(|_| Complex::ZERO))?;
        // The planner cannot report a lack of memory, so its tables are tried for first.
        drop(zeroed_vec::<f64>(4 * len)?);
        // These fail only on buffers of the wrong length.
        let _ = planner.plan_fft_forward(len).process(&mut series, &mut spectrum);
        context.check()?;
        spectrum.iter_mut().for_each(|value| *value = value.norm_sqr().into());
        let _ = planner.plan_fft_inverse(len).process(&mut spectrum, &mut series);
        Ok(series)
    }
}

/// The step of which every step in x is a whole multiple, if there is one.
fn sampling_interval(rows: &[Point]) -> Option<f64> {
    let steps = || rows.windows(2).map(|pair| pair[1].x - pair[0].x);
    let shortest = steps().fold(f64::INFINITY, f64::min);
    let single = steps().filter(|&step| step <= shortest * (1.0 + STEP_TOLERANCE));
    let (sum, count) = single.fold((0.0, 0.0), |(sum, count), step| (sum + step, count + 1.0));
    let interval = sum / count;
    let is_whole =
        |step: f64| (step / interval - (step / interval).round()).abs() <= STEP_TOLERANCE;
    (steps().all(is_whole) && steps().sum::<f64>() / interval <= SPARSEST_GRID * rows.len() as f64)
        .then_some(interval)
}

/// Scales the values clear of overflow, takes off their mean, and returns their sum of squares.
fn centre(values: &mut [f64]) -> f64 {
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    let scale = libm::scalbn(1.0, -libm::ilogb(largest));
    let first = values[0] * scale;
    values.iter_mut().for_each(|value| *value = *value * scale - first);
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    values.iter().map(|value| value * value).sum()
}

fn mid_ranks(context: &Context, values: &[f64]) -> Result<Vec<f64>> {
    let order = sorted(context, values.len(), |at| values[at])?;
    let mut ranks = zeroed_vec(values.len())?;
    let mut below = 0;
    for ties in order.chunk_by(|a, b| a.0 == b.0) {
        ties.iter().for_each(|&(_, at)| ranks[at] = below as f64 + ties.len() as f64 / 2.0);
        below += ties.len();
    }
    Ok(ranks)
}
