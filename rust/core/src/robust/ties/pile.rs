//! Judges a pile: one value of y that very many rows share. A fit can hold all those rows exactly, and
//! would then seem to have no noise, so the pile is judged by a fit to the other rows.

use crate::Result;
use crate::numeric::{order_statistics, try_collect};
use crate::robust::pilot::Pilot;
use crate::robust::regressor::Regressor;
use crate::robust::subsample::Subsample;

/// The middle 80% of normal noise span 2.56 standard deviations. A pile is stuck if the predictions for
/// its rows span three times as much.
const STUCK_SPAN: f64 = 7.7;

/// With no more rows per unknown than this, a median residual says little about the noise.
const MIN_ROWS_PER_UNKNOWN: usize = 2;

/// The other rows have a fit of their own if X explains this share of their variance.
const MIN_EXPLAINED_SHARE: f64 = 0.1;

/// A smaller pile is far from the majority that a fit needs, so it cannot set the scale. Chosen as
/// half of that majority; the real tables of the benchmark hardly depend on it.
const MIN_SHARE_TO_CAPTURE: f64 = 0.25;

/// Most of the other rows may be outliers, which would inflate their noise. So it is taken to be at most
/// the distance from the pile within which this share of them lies. Tuned on the real tables.
const NEAREST_SHARE: f64 = 0.25;

/// A fit is flat if it moves by less than this share of the spread of y. That is far above
/// floating-point error, and far below any slope that the other rows would give.
const FLAT_TOLERANCE: f64 = 1e-6;

pub(crate) enum PileKind {
    /// Rows have this value whatever their X, as with a stuck sensor. They are left out of the fit.
    Stuck,
    /// The pile is part of the data, as a floor is. The noise is then at least that of the other rows.
    Floor { noise: f64 },
    /// The other rows do not depend on X and may be outliers, so a flat fit at this value may be right.
    Level,
}

/// The value that makes up more than a `share` of the values, which must be a half or more.
pub(crate) fn dominant_value(values: &[f64], share: f64) -> Option<f64> {
    // The majority vote of Boyer and Moore (1991) leaves the only value that can be one.
    let mut leader = *values.first()?;
    let mut lead = 0_usize;
    for &value in values {
        if lead == 0 {
            leader = value;
        }
        lead = if value == leader { lead + 1 } else { lead - 1 };
    }
    let count = values.iter().filter(|&&value| value == leader).count();
    (count as f64 > share * values.len() as f64).then_some(leader)
}

/// `min_scale` is the least noise that the rounding of y allows.
pub(crate) fn judge_pile<R: Regressor>(
    sample: &Subsample<R>,
    target: usize,
    pile: f64,
    min_scale: f64,
) -> Result<PileKind> {
    let y = sample.y(target);
    let others = try_collect(y.iter().map(|&y| f64::from(y != pile)))?;
    if !others.contains(&0.0) || !has_enough_rows(sample, |at| y[at] != pile) {
        return Ok(PileKind::Level);
    }
    let share = sample.count(|at| y[at] == pile) / sample.size;
    let is_majority = share >= 0.5;
    let has_relation = sample.depends_on_x(&others, target, MIN_EXPLAINED_SHARE)?;
    if !has_relation && share < MIN_SHARE_TO_CAPTURE {
        return Ok(PileKind::Level);
    }
    let Some(pilot) = Pilot::fit(sample, |at| y[at] != pile)? else {
        return Ok(PileKind::Level);
    };
    let mut noise = pilot.scales[target];
    if has_relation {
        let predicted = sample.of_target(&pilot.fitted, target);
        let of_pile = Deciles::of(sample, predicted, |at| y[at] == pile)?;
        let of_others = Deciles::of(sample, predicted, |at| y[at] != pile)?;
        // A majority that lies to one side of the other rows is the flat part of a hinge.
        let is_interspersed = (of_others.low..=of_others.high).contains(&of_pile.median);
        if of_pile.high - of_pile.low > STUCK_SPAN * noise.max(min_scale)
            && (!is_majority || is_interspersed)
        {
            return Ok(PileKind::Stuck);
        }
    } else if is_majority {
        match noise_of_free_rows(sample, target, pile)? {
            Some(of_free_rows) => noise = noise.min(of_free_rows),
            None => return Ok(PileKind::Level),
        }
    }
    Ok(PileKind::Floor {
        noise: noise.min(distance_to_nearest(sample, target, pile)?),
    })
}

fn distance_to_nearest<R: Regressor>(
    sample: &Subsample<R>,
    target: usize,
    pile: f64,
) -> Result<f64> {
    let others = sample.y(target).iter().filter(|&&y| y != pile);
    let distances = try_collect(others.map(|y| (y - pile).abs()))?;
    let rank = (NEAREST_SHARE * distances.len() as f64) as usize;
    let [distance] = order_statistics(sample.context, &distances, |&distance| distance, [rank])?;
    Ok(distance)
}

/// The noise of the rows whose fitted values the pile leaves free, unless there are too few to tell.
///
/// If the pile's rows all lie at one x, or miss a level of a dummy, then a fit that holds them can also
/// pass through any one such row, which would decide a coefficient alone.
fn noise_of_free_rows<R: Regressor>(
    sample: &Subsample<R>,
    target: usize,
    pile: f64,
) -> Result<Option<f64>> {
    let weights = try_collect(sample.y(target).iter().map(|&y| f64::from(y == pile)))?;
    let Some(all) = Pilot::fit(sample, |_| true)? else {
        return Ok(None);
    };
    // What the pile does not determine stays as in the fit to all rows.
    let Some(fit) = sample.refit(&weights, Some(&all.fit))? else {
        return Ok(None);
    };
    let fitted = sample.fitted(&fit)?;
    let tolerance = FLAT_TOLERANCE * sample.regressor.responses().spreads[target].deviation;
    let fitted = sample.of_target(&fitted, target);
    let is_free = |at: usize| (fitted[at] - pile).abs() > tolerance;
    if !has_enough_rows(sample, is_free) {
        return Ok(None);
    }
    Ok(Pilot::fit(sample, is_free)?.map(|free| free.scales[target]))
}

/// Whether the rows that pass a test are enough for a fit and for the noise about it.
fn has_enough_rows<R: Regressor>(sample: &Subsample<R>, is_used: impl Fn(usize) -> bool) -> bool {
    let rows = (0..sample.len()).filter(|&at| is_used(at)).count();
    rows > MIN_ROWS_PER_UNKNOWN * sample.regressor.unknowns()
}

/// The first, fifth and ninth deciles.
struct Deciles {
    low: f64,
    median: f64,
    high: f64,
}

impl Deciles {
    fn of<R: Regressor>(
        sample: &Subsample<R>,
        values: &[f64],
        is_used: impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let used = (0..values.len()).filter(|&at| is_used(at));
        let used = try_collect(used.map(|at| values[at]))?;
        let ranks = [1, 5, 9].map(|tenths| used.len() * tenths / 10);
        let [low, median, high] = order_statistics(sample.context, &used, |&value| value, ranks)?;
        Ok(Self { low, median, high })
    }
}
