//! The lattice of rounded values, and the least scale that it allows.

use smallvec::SmallVec;

use super::Ties;
use crate::Result;

/// The standard deviation of a rounding error, in steps. Derived: it is uniform, so this is 1 / √12.
const ROUNDING_ERROR: f64 = 0.288_675_134_594_812_9;

/// The scale that rounded values get in place of a smaller one, in steps. At the scale of the rounding
/// error alone, a fit through one level would make outliers of both its neighbours. Tuned on readings
/// whose noise is a third of a step.
pub(crate) const MIN_SCALE_IN_STEPS: f64 = 0.5;

/// A row lies on a level if it is within this many scales of it, which holds all of the noise. But the
/// distance is kept within this range of steps, so that at least half of the room lies between the levels.
const LEVEL_SCALES: f64 = 5.0;
const MIN_LEVEL_STEPS: f64 = MULTIPLE_TOLERANCE;
const MAX_LEVEL_STEPS: f64 = 0.25;

/// The divisor is sought in at most this many gaps, and down to this fraction of the median gap. Both
/// only bound the cost: a lattice that is finer is too fine to put many rows exactly on a plane.
const MAX_GAPS: usize = 64;
const MAX_DIVISIONS: u32 = 16;

/// A gap is a multiple of the step if it is within this many steps of one. That allows for decimals
/// that were held as float32, and lets one gap in 25 pass by chance.
const MULTIPLE_TOLERANCE: f64 = 0.02;

/// One stray value spoils the gaps on both its sides, which is no reason for a finer lattice.
const GAPS_OF_A_STRAY_VALUE: usize = 2;

/// The largest step of which most gaps between neighbouring levels are multiples. `levels` holds the
/// distinct values in ascending order, each with its count.
pub(super) fn common_divisor(levels: &[(f64, usize)]) -> Option<f64> {
    let pairs = levels.windows(2).step_by(1 + levels.len() / MAX_GAPS);
    let mut gaps: SmallVec<[f64; MAX_GAPS]> = pairs.map(|pair| pair[1].0 - pair[0].0).collect();
    let middle = gaps.len().checked_sub(2)?.div_ceil(2);
    let median = *gaps.select_nth_unstable_by(middle, f64::total_cmp).1;
    let multiples = |divisions: u32| {
        let unit = f64::from(divisions) / median;
        let is_multiple = |gap: &&f64| {
            let steps = **gap * unit;
            // Adding a half and truncating rounds without a call to the maths library.
            let nearest = f64::from((steps + 0.5) as i32);
            nearest >= 1.0 && (steps - nearest).abs() < MULTIPLE_TOLERANCE
        };
        gaps.iter().filter(is_multiple).count()
    };
    let counts: SmallVec<[usize; MAX_DIVISIONS as usize]> =
        (1..=MAX_DIVISIONS).map(multiples).collect();
    let most = *counts.iter().max()?;
    // The median gap is always a multiple, so it is no evidence.
    let is_enough =
        |count: usize| 2 * count > gaps.len() + 1 && count + GAPS_OF_A_STRAY_VALUE >= most;
    let divisions = counts.into_iter().position(is_enough)? + 1;
    Some(median / divisions as f64)
}

/// The scale that a fit to `y` must have, if its own `scale` is below the error of y's rounding.
///
/// `None` if it is not, or if the rows really lie on the plane. Noise that rounding has hidden in most
/// rows moves some others to the next level, so the sign of it is residuals of one whole step.
pub(crate) fn scale_of_rounding(
    y: &[f64],
    residuals: impl Iterator<Item = f64>,
    scale: f64,
) -> Result<Option<f64>> {
    // No step is larger than a difference of two values, which settles most cases without a sort.
    let is_finer =
        |pair: &[f64]| pair[0] != pair[1] && ROUNDING_ERROR * (pair[0] - pair[1]).abs() <= scale;
    if y.windows(2).any(is_finer) {
        return Ok(None);
    }
    let step = Ties::of(y)?.resolution;
    if ROUNDING_ERROR * step <= scale {
        return Ok(None);
    }
    let near = (LEVEL_SCALES * scale / step).clamp(MIN_LEVEL_STEPS, MAX_LEVEL_STEPS);
    let mut on_next_level = 0_usize;
    let mut between_levels = 0_usize;
    for residual in residuals {
        let steps = residual.abs() / step;
        if (steps - 1.0).abs() <= near {
            on_next_level += 1;
        } else if (near..1.0).contains(&steps) {
            between_levels += 1;
        }
    }
    Ok((on_next_level > between_levels).then_some(MIN_SCALE_IN_STEPS * step))
}
