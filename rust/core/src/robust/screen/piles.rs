//! Judges a pile: one value of y that very many rows share. A flat fit would hold those rows exactly.

use super::pilot::Pilot;
use crate::Result;
use crate::numeric::{order_statistics, try_collect};
use crate::robust::regressor::Regressor;
use crate::robust::subsample::Subsample;

/// The middle 80% of normal noise span 2.56 standard deviations. A pile is stuck if the predictions for
/// its rows span three times as much.
const STUCK_SPAN: f64 = 7.7;

/// The other rows have a fit of their own if X explains this share of their variance.
const MIN_EXPLAINED_SHARE: f64 = 0.1;

pub(super) enum PileKind {
    /// A minority has this value whatever its X, as with a stuck sensor. Those rows are excluded.
    Stuck,
    /// The pile lies along the other rows' fit, as a floor does. The noise is then at least theirs.
    Floor { noise: f64 },
    /// The other rows do not depend on X, so a flat fit at this value may well be right.
    Level,
}

pub(super) fn judge_pile<R: Regressor>(
    sample: &Subsample<R>,
    target: usize,
    pile: f64,
    min_scale: f64,
) -> Result<PileKind> {
    let y = sample.y(target);
    let others = try_collect(y.iter().map(|&y| f64::from(y != pile)))?;
    if !others.contains(&0.0)
        || others.iter().sum::<f64>() <= 2.0 * sample.regressor.unknowns() as f64
        || !sample.depends_on_x(&others, target, MIN_EXPLAINED_SHARE)?
    {
        return Ok(PileKind::Level);
    }
    let Some(pilot) = Pilot::fit(sample, |at| y[at] != pile)? else {
        return Ok(PileKind::Level);
    };
    let rows = sample.of_target(&pilot.fitted, target).iter().zip(y);
    let predicted = try_collect(rows.filter(|(_, y)| **y == pile).map(|(fitted, _)| *fitted))?;
    let deciles = [predicted.len() / 10, predicted.len() * 9 / 10];
    let [low, high] = order_statistics(sample.context, &predicted, |&fitted| fitted, deciles)?;
    let noise = pilot.scales[target];
    let is_minority = 2.0 * sample.count(|at| y[at] == pile) < sample.size;
    let is_stuck = is_minority && high - low > STUCK_SPAN * noise.max(min_scale);
    Ok(if is_stuck {
        PileKind::Stuck
    } else {
        PileKind::Floor { noise }
    })
}
