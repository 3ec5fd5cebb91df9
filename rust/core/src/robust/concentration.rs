//! The concentration steps of FAST-LTS (Rousseeuw and Van Driessen 2006).
//!
//! A step refits by least squares on the rows nearest to the current fit. It never raises the trimmed
//! sum of squares, so a few steps turn a rough trial into a good start.

use super::regressor::Regressor;
use super::subsample::Subsample;
use crate::Result;

/// Steps end when one leaves more than this share of the trimmed sum of squares, or after this many.
/// EM refines the result, so these only have to bring it near an optimum.
const STALLED_RATIO: f64 = 0.96;
const MAX_STEPS: usize = 12;

/// The distance within which a fit holds a `share` of the rows, or infinity unless that is below
/// `to_beat`. Most trials lose, and counting shows that far faster than selecting would.
pub(crate) fn trimmed_distance<R: Regressor>(
    sample: &Subsample<R>,
    fit: &R::Fit,
    share: f64,
    to_beat: f64,
) -> Result<f64> {
    let distances = sample.distances(sample.fitted(fit)?);
    let rank = sample.residual_rank(share);
    if sample.count_below(&distances, to_beat) <= rank {
        return Ok(f64::INFINITY);
    }
    sample.order_statistic(&distances, rank)
}

pub(crate) struct Concentrated<F> {
    pub fit: F,
    /// The root mean square of the distances, with those of the trimmed rows capped.
    pub spread: f64,
}

/// Concentrates a fit on the nearest `share` of the rows.
pub(crate) fn concentrate<R: Regressor>(
    sample: &Subsample<R>,
    mut fit: R::Fit,
    share: f64,
) -> Result<Concentrated<R::Fit>> {
    let mut spread = f64::INFINITY;
    for step in 0..=MAX_STEPS {
        let mut distances = sample.distances(sample.fitted(&fit)?);
        let limit = sample.order_statistic(&distances, sample.residual_rank(share))?;
        // Squares are taken in units of the limit, so that they cannot overflow.
        let unit = limit.clamp(f64::MIN_POSITIVE, f64::MAX);
        let rows = distances.iter().zip(&sample.counts);
        let squares = rows.map(|(distance, count)| count * (distance.min(unit) / unit).powi(2));
        let previous = spread;
        spread = unit * (squares.sum::<f64>() / sample.size).sqrt();
        if step == MAX_STEPS || spread >= STALLED_RATIO.sqrt() * previous {
            break;
        }
        for distance in &mut distances {
            *distance = f64::from(*distance <= limit);
        }
        match sample.refit(&distances, Some(&fit))? {
            Some(refitted) => fit = refitted,
            None => break,
        }
    }
    Ok(Concentrated { fit, spread })
}
