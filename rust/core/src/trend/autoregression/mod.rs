//! A first-order autoregression in continuous time, for series that are unevenly spaced.
//!
//! Each value is a constant mean, plus a signal, plus independent measurement noise. Two values of
//! the signal that are `d` apart in time have the correlation `exp(-d / correlation_time)`.
//!
//! A Kalman filter (Kalman 1960) gives each value's *innovation*, which is the part that the earlier
//! values do not predict. The innovations give the likelihood, by which the model is fitted, and
//! they are also the whitened series. Gross outliers get innovations too, but enter neither the
//! predictions nor the likelihood.

mod series;

use std::ops::Range;

use crate::Result;
use crate::numeric::{bounded, minimise, zeroed_vec};
use crate::parallel::Context;
pub(super) use series::CentredSeries;

/// The shortest correlation time that is tried, as a share of the shortest step. Derived: the
/// correlation is then at most `exp(-10)`, which is as good as none.
const MIN_CORRELATION_TIME: f64 = 0.1;

/// The correlation time is found to within this relative error. Chosen as a trade-off: each further
/// digit takes several passes over the series.
const CORRELATION_TIME_TOLERANCE: f64 = 0.03;

/// The shares of measurement noise that are tried, in this order. Chosen to be densest near zero,
/// because even a little noise dominates the differences between close values.
const NOISE_SHARES: [f64; 10] = [
    0.002, 0.006, 0.015, 0.035, 0.07, 0.13, 0.22, 0.35, 0.55, 0.75,
];

/// No more shares are tried once the deviance exceeds the best so far by this much. Chosen as a
/// trade-off between the number of fits and stopping on a flat stretch before the minimum.
const DEVIANCE_RISE_TO_STOP: f64 = 1.0;

/// Measurement noise is included only if it lowers the deviance by this much.
///
/// Derived: chance does so once in a hundred times. A share cannot be negative, so that is the 98%
/// quantile of chi-squared with one degree of freedom.
const MIN_DEVIANCE_GAIN_FOR_NOISE: f64 = 5.4;

/// The least variance of an innovation, as a share of the variance of the series. Chosen so that the
/// product of two such variances is still far from underflow.
const MIN_VARIANCE: f64 = 1e-100;

/// The parameters of the model, apart from the mean and the total variance.
#[derive(Clone, Copy)]
pub(super) struct Autoregression {
    /// The lag over which the correlation of the signal falls by a factor of e.
    correlation_time: f64,
    /// The share of the variance that is measurement noise. Without it, noise between close values
    /// would be taken for a short correlation time.
    noise_share: f64,
}

/// The whitened series.
pub(super) struct WhitenedValues {
    /// The standardised innovation of each value but the first.
    pub values: Vec<f64>,
    /// The share of the variance of their S that remains after the mean has been fitted.
    pub variance_factor: f64,
}

/// One step of the filter. The mean is unknown, but the filter is linear. So it runs on the values
/// and on a constant 1 side by side, and the innovation for any mean is `of_value - mean * of_one`.
struct Innovation {
    of_value: f64,
    of_one: f64,
    /// As a share of the variance of the series.
    variance: f64,
}

/// The restricted likelihood of a model, in which the mean and the total variance are eliminated.
struct RestrictedLikelihood {
    /// Minus twice the log likelihood, up to a constant.
    deviance: f64,
    /// The generalised least-squares estimate of the mean.
    mean: f64,
    /// The inverse variance of that estimate.
    mean_precision: f64,
}

#[derive(Clone, Copy)]
struct FittedAutoregression {
    model: Autoregression,
    deviance: f64,
}

impl CentredSeries {
    /// Fits the model by restricted maximum likelihood. Measurement noise is considered only if the
    /// steps are mixed.
    pub fn fit(&self, context: &Context) -> Result<Autoregression> {
        let log_times = self.log_correlation_times();
        let noiseless = self.fit_correlation_time(log_times.clone(), 0.0);
        if !self.has_mixed_steps {
            return Ok(noiseless.model);
        }
        let mut best = noiseless;
        for noise_share in NOISE_SHARES {
            context.check()?;
            let fitted = self.fit_correlation_time(log_times.clone(), noise_share);
            if fitted.deviance < best.deviance {
                best = fitted;
            } else if fitted.deviance > best.deviance + DEVIANCE_RISE_TO_STOP {
                break;
            }
        }
        if best.deviance < noiseless.deviance - MIN_DEVIANCE_GAIN_FOR_NOISE {
            Ok(best.model)
        } else {
            Ok(noiseless.model)
        }
    }

    /// The logarithms of the correlation times to search, up to the duration of the whole series.
    fn log_correlation_times(&self) -> Range<f64> {
        let shortest = MIN_CORRELATION_TIME * self.distinct_steps[0];
        let steps = self.step_indices.iter();
        let duration: f64 = steps.map(|&index| self.distinct_steps[index]).sum();
        shortest.max(f64::MIN_POSITIVE).ln()..duration.min(f64::MAX).ln()
    }

    fn fit_correlation_time(
        &self,
        log_times: Range<f64>,
        noise_share: f64,
    ) -> FittedAutoregression {
        let model_at = |log_time: f64| Autoregression {
            correlation_time: log_time.exp(),
            noise_share,
        };
        let deviance_at = |log_time: f64| self.likelihood(model_at(log_time)).deviance;
        let log_time = minimise(log_times, CORRELATION_TIME_TOLERANCE, deviance_at);
        FittedAutoregression {
            model: model_at(log_time),
            deviance: deviance_at(log_time),
        }
    }

    /// One minus the signal's correlation over each distinct step. In this form it stays accurate
    /// when the correlation is near 1.
    fn decays(&self, model: Autoregression) -> Vec<f64> {
        let decay = |step: &f64| -(-step / model.correlation_time).exp_m1();
        self.distinct_steps.iter().map(decay).collect()
    }

    /// Runs the Kalman filter, and visits each value's index and innovation in turn. Without
    /// measurement noise, the prediction is simply the last value times its correlation.
    #[inline(always)]
    fn filter(&self, model: Autoregression, mut visit: impl FnMut(usize, Innovation)) {
        let decays = self.decays(model);
        let signal_share = 1.0 - model.noise_share;
        let mut predicted_value = 0.0;
        let mut predicted_one = 0.0;
        let mut prediction_variance = signal_share;
        for index in 0..self.values.len() {
            let of_value = self.values[index] - predicted_value;
            let of_one = 1.0 - predicted_one;
            let variance = (prediction_variance + model.noise_share).max(MIN_VARIANCE);
            let innovation = Innovation {
                of_value,
                of_one,
                variance,
            };
            visit(index, innovation);

            // Update the estimate of the signal with this value.
            if !self.is_outlier[index] {
                let gain = prediction_variance / variance;
                predicted_value += gain * of_value;
                predicted_one += gain * of_one;
                prediction_variance = gain * model.noise_share;
            }

            // Carry it forward to the time of the next value.
            let next_step = self.step_indices.get(index);
            let decay = next_step.map_or(1.0, |&step| decays[step]);
            predicted_value *= 1.0 - decay;
            predicted_one *= 1.0 - decay;
            prediction_variance += (signal_share - prediction_variance) * decay * (2.0 - decay);
        }
    }

    fn likelihood(&self, model: Autoregression) -> RestrictedLikelihood {
        let mut count = 0.0;
        let mut mean_precision = 0.0;
        let mut cross_products = 0.0;
        let mut squares = 0.0;
        // The log determinant is the sum of the logarithms of the variances. To save logarithms, the
        // variances are multiplied together until their product nears underflow.
        let mut log_determinant = 0.0;
        let mut pending_product = 1.0_f64;
        self.filter(model, |index, innovation| {
            if self.is_outlier[index] {
                return;
            }
            let weight = innovation.variance.recip();
            count += 1.0;
            mean_precision += innovation.of_one * innovation.of_one * weight;
            cross_products += innovation.of_one * innovation.of_value * weight;
            squares += innovation.of_value * innovation.of_value * weight;
            pending_product *= innovation.variance;
            if pending_product < MIN_VARIANCE {
                log_determinant += pending_product.ln();
                pending_product = 1.0;
            }
        });
        let mean = cross_products / mean_precision;
        let residual_squares = squares - mean * cross_products;
        RestrictedLikelihood {
            deviance: (count - 1.0) * residual_squares.ln()
                + log_determinant
                + (pending_product * mean_precision).ln(),
            mean,
            mean_precision,
        }
    }

    /// Whitens the series.
    ///
    /// Where the sampling rate changes, the mean enters the early and the late innovations unequally,
    /// just as a trend would. Fitting the mean then takes some of the variance out of S. The share
    /// that it takes is the squared correlation of the mean's coefficients with the ranks in time.
    pub fn whiten(&self, model: Autoregression) -> Result<WhitenedValues> {
        let fitted = self.likelihood(model);
        let mut values = zeroed_vec(self.step_indices.len())?;
        let mut rank_products = 0.0;
        let mut rank_squares = 0.0_f64;
        self.filter(model, |index, innovation| {
            if index == 0 {
                return;
            }
            let sigma = innovation.variance.sqrt();
            let centred = innovation.of_value - fitted.mean * innovation.of_one;
            values[index - 1] = bounded(centred / sigma);
            let centred_rank = index as f64 - self.values.len() as f64 / 2.0;
            let weight = f64::from(!self.is_outlier[index]);
            rank_products += centred_rank * innovation.of_one / sigma * weight;
            rank_squares += centred_rank * centred_rank;
        });
        let share_of_mean =
            rank_products * rank_products / (rank_squares.max(1.0) * fitted.mean_precision);
        Ok(WhitenedValues {
            values,
            variance_factor: 1.0 - share_of_mean,
        })
    }

    /// The factor by which the autocorrelation multiplies the variance of S.
    ///
    /// S is close to a sum of the values, each weighted by its centred rank in time. This is the
    /// exact factor for that sum.
    pub fn variance_inflation(&self, model: Autoregression) -> f64 {
        let decays = self.decays(model);
        let centred_rank = |index: usize| index as f64 - self.step_indices.len() as f64 / 2.0;
        // The sum of the earlier ranks, each times its signal's correlation with the current value.
        let mut earlier_ranks = 0.0;
        let mut cross_products = 0.0;
        let mut squares = centred_rank(0).powi(2);
        for (previous, &step) in self.step_indices.iter().enumerate() {
            earlier_ranks = (earlier_ranks + centred_rank(previous)) * (1.0 - decays[step]);
            let rank = centred_rank(previous + 1);
            cross_products += rank * earlier_ranks;
            squares += rank.powi(2);
        }
        1.0 + 2.0 * (1.0 - model.noise_share) * cross_products / squares
    }
}
