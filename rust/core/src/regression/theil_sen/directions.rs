//! Makes the columns uncorrelated, by Gram-Schmidt with Theil-Sen slopes in place of least squares.
//!
//! Fitting one column at a time converges slowly or not at all if the columns are correlated.

use super::regressors::{SortedRegressor, combine, subtract_multiple};
use crate::Result;
use crate::linear::{Design, Matrix, SAMPLE_ROWS_PER_UNKNOWN};
use crate::numeric::{Random, Spread, order_statistics, try_collect, zeroed_vec};
use crate::parallel::Context;

/// The columns are decorrelated on at least this many rows, which leaves correlations of about 3%.
const MIN_SAMPLE_ROWS: usize = 1024;

/// A column is discrete if this share of its values are the same. That is over a quarter, so such a
/// value is one of the quartiles.
const DISCRETE_SHARE: f64 = 0.3;

/// A combination of the columns along which a slope is taken.
#[derive(Clone)]
pub(super) struct Direction {
    /// A factor for each column, and then a constant.
    pub terms: Vec<f64>,
    pub is_discrete: bool,
}

/// A direction, with its values in the sampled rows.
struct Sampled {
    direction: Direction,
    values: Vec<f64>,
}

/// Directions that span the columns and are uncorrelated in the given rows. Discrete ones come first.
pub(super) fn decorrelate(
    context: &Context,
    design: &Design,
    rows: &[u32],
) -> Result<Vec<Direction>> {
    let size = MIN_SAMPLE_ROWS.max(SAMPLE_ROWS_PER_UNKNOWN * design.features.len());
    let rows = try_collect(
        Random::new(0, 0)
            .spread(size, rows.len())
            .map(|at| rows[at]),
    )?;
    let values = design.matrix.copy_rows(context, &rows)?;
    let matrix = Matrix::from_columns(rows.len(), &*values);
    let mut columns = context.map(axes(context, design, &values)?.into_iter(), |direction| {
        let values = combine(context, &matrix, &direction.terms)?;
        Ok(Sampled { direction, values })
    })?;

    let mut directions = Vec::new();
    for done in 1..=columns.len() {
        let (earlier, later) = columns.split_at_mut(done);
        let pivot = &earlier[done - 1];
        // A column may depend on earlier ones in all rows but a few, and then only rounding is left.
        if Spread::of(context, &pivot.values)?.deviation <= design.rounding(&pivot.direction.terms)
        {
            continue;
        }
        directions.push(pivot.direction.clone());
        let regressor = SortedRegressor::new(context, design, &pivot.values)?;
        context.map(later.iter_mut(), |column| {
            let slope = regressor.slope(context, &column.values)?;
            subtract_multiple(&mut column.values, slope, &pivot.values);
            for (term, of_pivot) in column
                .direction
                .terms
                .iter_mut()
                .zip(&pivot.direction.terms)
            {
                *term -= slope * of_pivot;
            }
            Ok(())
        })?;
    }
    Ok(directions)
}

/// The columns themselves, with the discrete ones first so that they stay discrete. If a little of a
/// continuous column were mixed into one, the pairs within a level would get slopes of pure noise, and
/// outvote the pairs between levels.
fn axes(context: &Context, design: &Design, columns: &[f64]) -> Result<Vec<Direction>> {
    let width = design.matrix.columns();
    let rows = columns.len() / width;
    let mut axes = Vec::new();
    for feature in &design.features {
        let mut terms = zeroed_vec(width + 1)?;
        terms[feature.column] = 1.0;
        terms[width] = -feature.origin;
        let is_discrete = is_discrete(context, &columns[feature.column * rows..][..rows])?;
        axes.push(Direction { terms, is_discrete });
    }
    axes.sort_by_key(|axis| !axis.is_discrete);
    Ok(axes)
}

fn is_discrete(context: &Context, values: &[f64]) -> Result<bool> {
    let ranks = [1, 2, 3].map(|quarter| values.len() * quarter / 4);
    let quartiles = order_statistics(context, values, |&value| value, ranks)?;
    let copies = |common: f64| values.iter().filter(|&&value| value == common).count();
    let needed = (DISCRETE_SHARE * values.len() as f64).max(2.0);
    Ok(quartiles
        .into_iter()
        .any(|quartile| copies(quartile) as f64 >= needed))
}
