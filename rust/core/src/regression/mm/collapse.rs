//! Notices and repairs an S-estimate whose scale only measures the ties in y.
//!
//! The S-estimate fits half of the rows as closely as it can. Where about half of them are tied, its
//! scale collapses, and the M-estimate then ignores all other rows. Any other S-estimate is left alone.

use crate::Result;
use crate::linear::LinearModel;
use crate::numeric::{Random, try_collect};
use crate::parallel::Context;
use crate::regression::trials::LeastSquares;
use crate::robust::{
    PileKind, SubsampleSource, Ties, dominant_value, huber, judge_pile, scale_of_rounding,
};

use super::irls::Estimate;

/// Ties are looked for in at most this many rows, which tell the share of a pile to about 2%.
const SAMPLE_ROWS: usize = 512;

/// The rows within this many scales are about those that the default M-estimate gives a weight.
const HELD_SCALES: f64 = 5.0;

/// A fit rests on a pile if that makes up more than this share of the rows that it holds. Chosen so
/// that the fit stays that of lmrob until the pile is nearly half of all rows.
const MAX_PILE_SHARE: f64 = 0.75;

pub(super) enum Collapse {
    /// Most rows are on one level of y's lattice, and the scale must be this instead.
    Rounding { scale: f64 },
    /// The fit rests on a pile at this value, whose rows are to be left out.
    Stuck { value: f64 },
    /// The fit rests on a pile. The other rows give this scale, and the Huber fit is another start.
    Floor { scale: f64, model: LinearModel },
}

pub(super) fn find_collapse(
    context: &Context,
    learner: &LeastSquares,
    estimate: &Estimate,
) -> Result<Option<Collapse>> {
    let all_y = learner.responses.target(0);
    let rows = try_collect(Random::new(0, 0).spread(SAMPLE_ROWS, all_y.len()))?;
    let y = try_collect(rows.iter().map(|&row| all_y[row]))?;
    let residuals = rows.iter().map(|&row| estimate.residuals[row]);
    let rounding = scale_of_rounding(&y, residuals.clone(), estimate.scale)?;

    let is_held = |(_, residual): &(&f64, f64)| residual.abs() <= HELD_SCALES * estimate.scale;
    let held = try_collect(y.iter().zip(residuals).filter(is_held).map(|(&y, _)| y))?;
    if let Some(value) = dominant_value(&held, MAX_PILE_SHARE)
        && Ties::of(&y)?.pile == Some(value)
    {
        let weights = learner.responses.weights.as_deref();
        let sample = SubsampleSource::new().scoring(context, learner, weights)?;
        match judge_pile(&sample, 0, value, rounding.unwrap_or(0.0))? {
            PileKind::Stuck => return Ok(Some(Collapse::Stuck { value })),
            PileKind::Floor { noise } if noise > rounding.unwrap_or(estimate.scale) => {
                let model = huber(&sample)?.unwrap_or_else(|| estimate.model.clone());
                return Ok(Some(Collapse::Floor {
                    scale: noise,
                    model,
                }));
            }
            PileKind::Floor { .. } | PileKind::Level => {}
        }
    }
    Ok(rounding.map(|scale| Collapse::Rounding { scale }))
}
