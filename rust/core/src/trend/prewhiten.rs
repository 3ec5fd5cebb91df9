//! Prewhitening (von Storch 1995, "Misuses of statistical analysis in climate research"), in
//! continuous time: values that lie `d` apart have the correlation `r^d`.

use super::lags::{centre, detrended, places_on_grid};
use crate::Result;
use crate::numeric::{NORMAL_MAD, Spread, bounded, extremes, minimise, try_collect};
use crate::parallel::Context;
use crate::slopes::{Point, sorted};

/// A gross outlier lies this many standard deviations from the median, plus the second number over
/// the count of the values, since few of them give only a rough deviation.
const GROSS: (f64, f64) = (5.0, 40.0);

/// The memory of a series is sought from this share of its shortest step, where none is left, to its
/// whole length, and to within this share.
const SHORTEST_MEMORY: f64 = 0.1;
const MEMORY_TOLERANCE: f64 = 0.01;

/// A first-order autoregression.
struct Memory {
    /// The correlation at a lag of 1 if the series is complete and even, and else none.
    lag_one: Option<f64>,
    /// The lag at which the correlation is 1 / e.
    length: f64,
    mean: f64,
}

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
    let memory = Memory::of(context, &times, &try_collect(points.iter().map(|point| point.y))?)?;
    let whiten = |at: usize| {
        // Quartering changes no rank, and rules out overflow.
        let centred = |at: usize| 0.25 * points[at].y - 0.25 * memory.mean;
        let y = match memory.lag_one {
            Some(correlation) => 0.5 * points[at].y - 0.5 * correlation * points[at - 1].y,
            None => {
                let (correlation, novelty) = decay(times[at] - times[at - 1], memory.length);
                bounded((centred(at) - correlation * centred(at - 1)) / novelty.sqrt())
            }
        };
        Point { y, ..points[at] }
    };
    let factor = match detrended(points, slope)? {
        Some(residuals) => Memory::of(context, &times, &residuals)?.inflation(&times),
        None => 1.0,
    };
    let points = try_collect((1..points.len()).map(whiten))?;
    Ok(Whitened { points, test_factor: memory.deflation(&times), interval_factor: factor.max(1.0) })
}

/// The correlation across a step, and the share of the variance that is new.
fn decay(step: f64, length: f64) -> (f64, f64) {
    let lost = -(-step / length).exp_m1();
    (1.0 - lost, (lost * (2.0 - lost)).max(f64::MIN_POSITIVE))
}

impl Memory {
    fn of(context: &Context, times: &[f64], values: &[f64]) -> Result<Self> {
        let spread = Spread::of(context, values)?;
        let reach = (GROSS.0 + GROSS.1 / values.len() as f64) * spread.deviation / NORMAL_MAD;
        let kept = (0..values.len()).filter(|&at| (values[at] - spread.centre).abs() <= reach);
        let (mut values, times) = (
            try_collect(kept.clone().map(|at| values[at]))?,
            try_collect(kept.map(|at| times[at]))?,
        );
        let steps = try_collect(times.windows(2).map(|pair| pair[1] - pair[0]))?;
        let (shortest, longest) = extremes(steps.iter().copied());
        let Some((unit, first)) = centre(&mut values).filter(|_| values.len() > 1) else {
            return Ok(Self { lag_one: Some(0.0), length: 0.0, mean: 0.0 });
        };
        if shortest == 1.0 && longest == 1.0 {
            let products: f64 = values.windows(2).map(|pair| pair[0] * pair[1]).sum();
            let lag_one = products / values.iter().map(|value| value * value).sum::<f64>();
            return Ok(Self { lag_one: Some(lag_one), length: 0.0, mean: 0.0 });
        }
        let sums = StepSums::of(context, &steps, &values)?;
        let range = (SHORTEST_MEMORY * shortest).max(f64::MIN_POSITIVE).ln()
            ..(times[times.len() - 1] - times[0]).ln();
        let length =
            minimise(range, MEMORY_TOLERANCE, |log| profile(&sums, values[0], log.exp()).0).exp();
        Ok(Self { lag_one: None, length, mean: first + profile(&sums, values[0], length).1 * unit })
    }

    /// The share of the variance of the whitened S that is left once the mean has been fitted. Where
    /// the sampling rate changes, the mean enters early and late values unequally, as a trend would.
    fn deflation(&self, times: &[f64]) -> f64 {
        if self.lag_one.is_some() {
            return 1.0;
        }
        let (mut products, mut rank_squares, mut weight) = (0.0, 0.0, 1.0);
        for at in 1..times.len() {
            let (correlation, novelty) = decay(times[at] - times[at - 1], self.length);
            let (rank, of_mean) =
                (at as f64 - times.len() as f64 / 2.0, (1.0 - correlation) / novelty.sqrt());
            products += rank * of_mean;
            rank_squares += rank * rank;
            weight += of_mean * of_mean;
        }
        1.0 - products * products / (rank_squares.max(1.0) * weight)
    }

    /// How much the memory multiplies the variance of a sum of the values, weighted by their centred
    /// ranks in time. S is close to such a sum.
    fn inflation(&self, times: &[f64]) -> f64 {
        if let Some(correlation) = self.lag_one {
            return (1.0 + correlation) / (1.0 - correlation);
        }
        let weight = |at: usize| at as f64 - (times.len() - 1) as f64 / 2.0;
        let (mut carried, mut products, mut squares) = (0.0, 0.0, weight(0).powi(2));
        for at in 1..times.len() {
            carried = (carried + weight(at - 1)) * decay(times[at] - times[at - 1], self.length).0;
            products += weight(at) * carried;
            squares += weight(at).powi(2);
        }
        1.0 + 2.0 * products / squares
    }
}

/// Sums over the steps of one length: of 1, the change, the value before it, and their products.
#[derive(Default)]
struct StepSums {
    step: f64,
    count: f64,
    change: f64,
    before: f64,
    change_squares: f64,
    products: f64,
    before_squares: f64,
}

impl StepSums {
    /// A calendar has few different steps, so the likelihood is cheap.
    fn of(context: &Context, steps: &[f64], values: &[f64]) -> Result<Vec<Self>> {
        let order = sorted(context, steps.len(), |at| steps[at])?;
        try_collect(order.chunk_by(|a, b| a.0 == b.0).map(|alike| {
            let mut sums = Self { step: alike[0].0, count: alike.len() as f64, ..Self::default() };
            for &(_, at) in alike {
                let (before, change) = (values[at], values[at + 1] - values[at]);
                sums.change += change;
                sums.before += before;
                sums.change_squares += change * change;
                sums.products += change * before;
                sums.before_squares += before * before;
            }
            sums
        }))
    }
}

/// The Gaussian deviance of a length of memory, with the mean and the variance integrated out
/// (restricted maximum likelihood), and that mean.
fn profile(sums: &[StepSums], first: f64, length: f64) -> (f64, f64) {
    let (mut weight, mut level, mut squares, mut volume, mut steps) =
        (1.0, first, first * first, 0.0, 0.0);
    for sums in sums {
        let (correlation, novelty) = decay(sums.step, length);
        let lost = 1.0 - correlation;
        weight += sums.count * lost * lost / novelty;
        level += lost * (sums.change + lost * sums.before) / novelty;
        squares += (sums.change_squares
            + lost * (2.0 * sums.products + lost * sums.before_squares))
            / novelty;
        volume += sums.count * novelty.ln();
        steps += sums.count;
    }
    let mean = level / weight;
    (steps * (squares - mean * level).ln() + volume + weight.ln(), mean)
}
