//! Breaks the ties in y before slopes are taken.
//!
//! Every pair of rows with the same y has a slope of exactly 0, and on a lattice other slopes recur too.
//! A median of slopes lands in such a tie whatever the trend. So each tied value is moved within the
//! range that it stands for: a rounded one within its step, and one on a floor within the noise.

use super::regressors::{combine, subtract_multiple};
use crate::Result;
use crate::linear::{Design, Responses, Rows};
use crate::numeric::{Random, try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::regression::dataset::Dataset;
use crate::robust::{KeptTies, Ties, dominant_value};

/// The fractional parts of its multiples cover 0 to 1 more evenly than random numbers would.
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// Rounding moves half of the values by over a quarter of a step. If no residual is this share of the
/// range that a tied value stands for, the rows really lie on the plane.
const MIN_RESIDUAL_IN_WIDTHS: f64 = 0.25;

/// The rounding step is looked for in this many rows. A finer step than they show does not hold a slope.
const SAMPLED_ROWS: usize = 2048;

/// A fit to one column is the textbook one, and leaves the ties alone. This breaks them for whoever needs
/// to place its slope within a tie. `None` for several columns, whose fit breaks them itself.
pub(crate) fn dithered_for_one_column(
    context: &Context,
    dataset: &Dataset,
    terms: &[f64],
) -> Result<Option<Vec<f64>>> {
    let design = dataset.design(context)?;
    if design.features.len() > 1 {
        return Ok(None);
    }
    let y = dataset.targets();
    let sampled = try_collect(
        Random::new(0, 0)
            .spread(SAMPLED_ROWS, y.len())
            .map(|row| y[row]),
    )?;
    let ties = KeptTies {
        step: Ties::of(&sampled)?.step,
        floor: None,
    };
    dithered(
        context,
        &design,
        y,
        &try_collect(0..y.len() as u32)?,
        terms,
        ties,
    )
}

/// The values of y with their ties broken, or `None` if there are none to break. Only the `used` rows
/// matter, and `start` holds the terms of a robust fit to them.
pub(super) fn dithered(
    context: &Context,
    design: &Design,
    y: &[f64],
    used: &[u32],
    start: &[f64],
    ties: KeptTies,
) -> Result<Option<Vec<f64>>> {
    // Beside a majority, the other rows may well be outliers, whose spread says nothing of the noise.
    let floor = ties
        .floor
        .filter(|floor| dominant_value(y, 0.5) != Some(floor.value));
    if ties.step == 0.0 && floor.is_none() {
        return Ok(None);
    }
    let used = || used.iter().map(|&row| row as usize);
    let fitted = combine(context, &design.matrix, start)?;
    let widest = ties.step.max(floor.map_or(0.0, |floor| floor.noise));
    let is_off = |row: usize| (y[row] - fitted[row]).abs() > MIN_RESIDUAL_IN_WIDTHS * widest;
    if !used().any(is_off) {
        return Ok(None);
    }
    let mut offsets = zeroed_vec(y.len())?;
    let mut weights = zeroed_vec(y.len())?;
    for row in used() {
        let width = match floor {
            Some(floor) if floor.value == y[row] => ties.step.max(floor.noise),
            _ => ties.step,
        };
        offsets[row] = width * ((row as f64 * GOLDEN_RATIO).fract() - 0.5);
        weights[row] = 1.0;
    }
    // Offsets that happen to follow X would add to the error of the slopes, so that part is taken out.
    let responses = Responses::new(context, y.len(), &offsets, None, f64::EPSILON)?;
    let mut dithered = try_collect(y.iter().zip(&offsets).map(|(y, offset)| y + offset))?;
    if let Some(trend) = design.fit(context, &responses, Rows::Weighted(&weights), None)? {
        subtract_multiple(
            &mut dithered,
            1.0,
            &combine(context, &design.matrix, &trend.terms)?,
        );
    }
    Ok(Some(dithered))
}
