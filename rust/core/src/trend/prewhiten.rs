//! Prewhitening (von Storch 1995, "Misuses of statistical analysis in climate research"), in
//! continuous time: values that lie `d` apart have the correlation `r^d`.

use super::lags::{centre, detrended, places_on_grid};
use crate::Result;
use crate::numeric::{
    NORMAL_MAD, Random, Spread, bounded, minimise, order_statistics, try_collect, zeroed_vec,
};
use crate::parallel::Context;
use crate::robust::Ties;
use crate::slopes::Point;

/// A gross outlier lies this many standard deviations from the median, plus the second number over
/// the count of the values, since few of them give only a rough deviation.
const GROSS: (f64, f64) = (5.0, 40.0);

/// The memory of a series is sought from this share of its shortest step, where none is left, to its
/// whole length, and to within this share.
const SHORTEST_MEMORY: f64 = 0.1;
const MEMORY_TOLERANCE: f64 = 0.03;

/// No innovation has less of the variance, so that a product of two stays in range.
const LEAST_VARIANCE: f64 = 1e-100;

/// Measurement noise is looked for if the longer steps are this many times the shorter ones. It counts
/// if it lowers the deviance by the second number, which chance does once in a hundred times.
const UNLIKE_STEPS: f64 = 4.0;
const NOISE_DEVIANCE: f64 = 5.4;
const NOISE_SHARES: [f64; 10] = [
    0.002, 0.006, 0.015, 0.035, 0.07, 0.13, 0.22, 0.35, 0.55, 0.75,
];

pub(super) struct Whitened {
    /// The series less what each value's predecessor predicts.
    pub points: Vec<Point>,
    /// The factors on the variance of their S, and on that of Sen's interval for the raw series.
    pub test_factor: f64,
    pub interval_factor: f64,
}

/// The points are complete, and ascend strictly in x.
pub(super) fn prewhiten(context: &Context, points: &[Point], slope: f64) -> Result<Whitened> {
    let times = match places_on_grid(points)? {
        Some(places) => try_collect(places.into_iter().map(|place| place as f64))?,
        // Halves cannot overflow.
        None => try_collect(points.iter().map(|point| point.x / 2.0))?,
    };
    let values = try_collect(points.iter().map(|point| point.y))?;
    let (white, test_factor) = match Series::new(context, &times, values)? {
        Some(series) if !series.is_even() => series.innovations(series.memory(context)?)?,
        series => {
            // Halving changes no rank, and rules out overflow.
            let correlation = series.map_or(0.0, |series| series.lag_one());
            (
                try_collect(
                    points
                        .windows(2)
                        .map(|pair| 0.5 * pair[1].y - 0.5 * correlation * pair[0].y),
                )?,
                1.0,
            )
        }
    };
    let residuals =
        detrended(points, slope)?.map(|residuals| Series::new(context, &times, residuals));
    let inflation = match residuals.transpose()?.flatten() {
        Some(series) if series.is_even() => (1.0 + series.lag_one()) / (1.0 - series.lag_one()),
        Some(series) => series.inflation(series.memory(context)?),
        None => 1.0,
    };
    let points = try_collect(
        points[1..]
            .iter()
            .zip(white)
            .map(|(&point, y)| Point { y, ..point }),
    )?;
    Ok(Whitened {
        points,
        test_factor,
        interval_factor: inflation.max(1.0),
    })
}

/// A first-order autoregression, seen through independent noise.
#[derive(Clone, Copy)]
struct Memory {
    /// The lag at which the correlation has fallen by a factor of e.
    length: f64,
    /// The share of the variance that is independent noise. Without it, the noise between close values
    /// would pass for a short memory.
    noise: f64,
}

struct Series {
    /// Centred and scaled by those that are no gross outliers.
    values: Vec<f64>,
    is_gross: Vec<bool>,
    /// The different steps, in ascending order, and which one leads to each value after the first.
    steps: Vec<f64>,
    step_of: Vec<usize>,
    has_unlike_steps: bool,
}

/// What the earlier values do not predict: of a value, and of a constant 1.
struct Innovation {
    of_value: f64,
    of_mean: f64,
    variance: f64,
}

impl Series {
    /// `None` if the values are all alike, but for gross outliers.
    fn new(context: &Context, times: &[f64], mut values: Vec<f64>) -> Result<Option<Self>> {
        let spread = Spread::of(context, &values)?;
        let reach = (GROSS.0 + GROSS.1 / values.len() as f64) * spread.deviation / NORMAL_MAD;
        let is_gross = try_collect(
            values
                .iter()
                .map(|value| (value - spread.centre).abs() > reach),
        )?;
        let mut sound = try_collect(
            values
                .iter()
                .zip(&is_gross)
                .filter(|pair| !pair.1)
                .map(|pair| *pair.0),
        )?;
        let Some((unit, mean)) = centre(&mut sound) else {
            return Ok(None);
        };
        values
            .iter_mut()
            .for_each(|value| *value = bounded(*value / unit - mean / unit));

        let step = |at: usize| times[at + 1] - times[at];
        let mut steps = try_collect((0..times.len() - 1).map(step))?;
        steps.sort_unstable_by(f64::total_cmp);
        steps.dedup();
        let step_of = try_collect(
            (0..times.len() - 1).map(|at| steps.partition_point(|&other| other < step(at))),
        )?;
        let [short, long] = order_statistics(
            context,
            &step_of,
            |&step| steps[step],
            [step_of.len() / 10, step_of.len() * 9 / 10],
        )?;
        let has_unlike_steps = long > UNLIKE_STEPS * short;
        // Close values repeat when rounded, and so would their innovations. Dither makes that noise.
        if has_unlike_steps
            && let Ties {
                step,
                is_lattice: true,
                ..
            } = Ties::of(&values)?
        {
            let mut random = Random::new(0, 0);
            values
                .iter_mut()
                .for_each(|value| *value = bounded(*value + step * (random.unit() - 0.5)));
        }
        Ok(Some(Self {
            values,
            is_gross,
            steps,
            step_of,
            has_unlike_steps,
        }))
    }

    fn is_even(&self) -> bool {
        self.steps.len() == 1 && !self.is_gross.contains(&true)
    }

    fn lag_one(&self) -> f64 {
        let products: f64 = self.values.windows(2).map(|pair| pair[0] * pair[1]).sum();
        products / self.values.iter().map(|value| value * value).sum::<f64>()
    }

    /// The memory of greatest likelihood.
    fn memory(&self, context: &Context) -> Result<Memory> {
        let span: f64 = self.step_of.iter().map(|&step| self.steps[step]).sum();
        let lengths = (SHORTEST_MEMORY * self.steps[0])
            .max(f64::MIN_POSITIVE)
            .ln()..span.min(f64::MAX).ln();
        let best_with = |noise: f64| {
            let memory = |log: f64| Memory {
                length: log.exp(),
                noise,
            };
            let best = memory(minimise(lengths.clone(), MEMORY_TOLERANCE, |log| {
                self.profile(memory(log)).0
            }));
            (best, self.profile(best).0)
        };
        let (plain, deviance) = best_with(0.0);
        let mut best = (plain, deviance);
        for noise in NOISE_SHARES.into_iter().filter(|_| self.has_unlike_steps) {
            context.check()?;
            match best_with(noise) {
                better if better.1 < best.1 => best = better,
                worse if worse.1 > best.1 + 1.0 => break,
                _ => {}
            }
        }
        Ok(if best.1 < deviance - NOISE_DEVIANCE {
            best.0
        } else {
            plain
        })
    }

    /// The share of the correlation that each of the different steps loses.
    fn losses(&self, memory: Memory) -> Vec<f64> {
        self.steps
            .iter()
            .map(|step| -(-step / memory.length).exp_m1())
            .collect()
    }

    /// Kalman's filter (1960). Without noise, it predicts `r^d` of the last value.
    #[inline(always)]
    fn filter(&self, memory: Memory, mut visit: impl FnMut(usize, Innovation)) {
        let (losses, signal) = (self.losses(memory), 1.0 - memory.noise);
        let (mut value, mut mean, mut doubt) = (0.0, 0.0, signal);
        for at in 0..self.values.len() {
            let (of_value, of_mean) = (self.values[at] - value, 1.0 - mean);
            let variance = (doubt + memory.noise).max(LEAST_VARIANCE);
            visit(
                at,
                Innovation {
                    of_value,
                    of_mean,
                    variance,
                },
            );
            if !self.is_gross[at] {
                let gain = doubt / variance;
                (value, mean, doubt) = (
                    value + gain * of_value,
                    mean + gain * of_mean,
                    gain * memory.noise,
                );
            }
            let lost = self.step_of.get(at).map_or(1.0, |&step| losses[step]);
            (value, mean) = (value * (1.0 - lost), mean * (1.0 - lost));
            doubt += (signal - doubt) * lost * (2.0 - lost);
        }
    }

    /// The Gaussian deviance with the mean and the variance integrated out (restricted maximum
    /// likelihood); that mean; and its weight.
    fn profile(&self, memory: Memory) -> (f64, f64, f64) {
        let (mut weight, mut level, mut squares, mut count) = (0.0, 0.0, 0.0, 0.0);
        let (mut volume, mut product) = (0.0, 1.0_f64);
        self.filter(
            memory,
            |at,
             Innovation {
                 of_value,
                 of_mean,
                 variance,
             }| {
                if !self.is_gross[at] {
                    let inverse = variance.recip();
                    weight += of_mean * of_mean * inverse;
                    level += of_mean * of_value * inverse;
                    squares += of_value * of_value * inverse;
                    (count, product) = (count + 1.0, product * variance);
                    // One logarithm serves many values.
                    if product < LEAST_VARIANCE {
                        (volume, product) = (volume + product.ln(), 1.0);
                    }
                }
            },
        );
        let mean = level / weight;
        (
            (count - 1.0) * (squares - mean * level).ln() + volume + (product * weight).ln(),
            mean,
            weight,
        )
    }

    /// The standardised innovations after the first, and the share of the variance of their S that is
    /// left once the mean has been fitted. Where the sampling rate changes, the mean enters early and
    /// late values unequally, as a trend would.
    fn innovations(&self, memory: Memory) -> Result<(Vec<f64>, f64)> {
        let (_, mean, weight) = self.profile(memory);
        let (mut white, mut products, mut rank_squares) =
            (zeroed_vec(self.step_of.len())?, 0.0, 0.0);
        self.filter(
            memory,
            |at,
             Innovation {
                 of_value,
                 of_mean,
                 variance,
             }| {
                if at > 0 {
                    white[at - 1] = bounded((of_value - mean * of_mean) / variance.sqrt());
                    let rank = at as f64 - self.values.len() as f64 / 2.0;
                    products += rank * of_mean / variance.sqrt() * f64::from(!self.is_gross[at]);
                    rank_squares += rank * rank;
                }
            },
        );
        Ok((
            white,
            1.0 - products * products / (f64::max(rank_squares, 1.0) * weight),
        ))
    }

    /// How much the memory multiplies the variance of a sum of the values, weighted by their centred
    /// ranks in time. S is close to such a sum.
    fn inflation(&self, memory: Memory) -> f64 {
        let (losses, rank) = (self.losses(memory), |at: usize| {
            at as f64 - self.step_of.len() as f64 / 2.0
        });
        let (mut carried, mut products, mut squares) = (0.0, 0.0, rank(0).powi(2));
        for (before, &step) in self.step_of.iter().enumerate() {
            carried = (carried + rank(before)) * (1.0 - losses[step]);
            products += rank(before + 1) * carried;
            squares += rank(before + 1).powi(2);
        }
        1.0 + 2.0 * (1.0 - memory.noise) * products / squares
    }
}
