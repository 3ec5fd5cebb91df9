//! Concentration steps, as in FAST-LTS (Rousseeuw and Van Driessen 2006): refit on the nearest rows.

use super::regressor::Regressor;
use super::sample::Sample;
use crate::Result;

/// Concentration ends when a step leaves more than this share of the trimmed squares.
const STALL: f64 = 0.96;
const MOST_STEPS: usize = 12;

/// The distance within which a fit holds a share of the rows, or infinity unless it is below
/// `to_beat`. Counting is far cheaper than selecting, and most trials lose.
pub(crate) fn trimmed_distance<R: Regressor>(
    sample: &Sample<R>,
    fit: &R::Fit,
    share: f64,
    to_beat: f64,
) -> Result<f64> {
    let distances = sample.distances(sample.fitted(fit)?);
    let rank = sample.rank(share);
    if sample.rank_of(&distances, to_beat) <= rank {
        return Ok(f64::INFINITY);
    }
    sample.order_statistic(&distances, rank)
}

/// Returns the better fit, and the RMS of its distances when capped at that of the given share.
pub(crate) fn concentrate<R: Regressor>(
    sample: &Sample<R>,
    mut fit: R::Fit,
    share: f64,
) -> Result<(f64, R::Fit)> {
    let mut spread = f64::INFINITY;
    for step in 0..=MOST_STEPS {
        let mut distances = sample.distances(sample.fitted(&fit)?);
        let limit = sample.order_statistic(&distances, sample.rank(share))?;
        let unit = limit.clamp(f64::MIN_POSITIVE, f64::MAX);
        let squares = distances
            .iter()
            .zip(&sample.counts)
            .map(|(distance, count)| count * (distance.min(unit) / unit).powi(2));
        let previous = spread;
        spread = unit * (squares.sum::<f64>() / sample.size).sqrt();
        if step == MOST_STEPS || spread >= STALL.sqrt() * previous {
            break;
        }
        distances
            .iter_mut()
            .for_each(|distance| *distance = f64::from(*distance <= limit));
        match sample.refit(&distances, Some(&fit))? {
            Some(refitted) => fit = refitted,
            None => break,
        }
    }
    Ok((spread, fit))
}
