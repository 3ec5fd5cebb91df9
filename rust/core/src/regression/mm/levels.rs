//! Repairs a start that fitted a rare level of a dummy column to an outlier.
//!
//! The level's good rows are then far from the fit and have no weight, so reweighting alone would never
//! bring the coefficient back to them.

use super::irls::{Estimate, Irls};
use crate::Result;
use crate::linear::LinearModel;
use crate::numeric::{bounded, median, try_collect};
use crate::robust::Residuals;

/// A level's rows are judged by a bisquare with this cutoff in scales, which holds all of normal noise.
const CUTOFF_SCALES: f64 = 4.0;

/// A coefficient moves if that lowers rho by this much, which is half of what one outlier costs.
const MIN_GAIN: f64 = 0.5;

/// A row in which a dummy column differs from its usual value.
struct Member {
    row: usize,
    difference: f64,
}

/// Moves each dummy's coefficient to the median of its own rows, where that fits them better.
pub(super) fn centre_levels(irls: &Irls, model: LinearModel) -> Result<LinearModel> {
    let Irls {
        context, design, ..
    } = *irls;
    // Without an intercept, a usual value other than 0 would move the other rows too.
    let dummies = design.features.iter().filter(|feature| {
        feature.spread.is_mostly_constant && (design.intercept || feature.spread.centre == 0.0)
    });
    let mut dummies = dummies.peekable();
    if dummies.peek().is_none() {
        return Ok(model);
    }
    let Estimate {
        mut model,
        mut residuals,
        scale,
        ..
    } = irls.estimate(model)?;
    let columns = design.matrix.to_columns(context)?;
    for dummy in dummies {
        let values = &columns[dummy.column * design.rows()..][..design.rows()];
        let members = values.iter().enumerate().map(|(row, value)| Member {
            row,
            difference: value - dummy.spread.centre,
        });
        let members = try_collect(members.filter(|member| member.difference != 0.0))?;
        let step = median(context, &members, |member| {
            bounded(residuals[member.row] / member.difference)
        })?;
        let after = |step: f64| {
            try_collect(
                members
                    .iter()
                    .map(|member| bounded(residuals[member.row] - step * member.difference)),
            )
        };
        let rho = |values: &[f64]| {
            let sums = Residuals {
                context,
                values,
                counts: None,
            }
            .sums(CUTOFF_SCALES * scale);
            sums.map(|sums| sums.rho)
        };
        let moved = after(step)?;
        if rho(&moved)? < rho(&after(0.0)?)? - MIN_GAIN {
            for (member, residual) in members.iter().zip(moved) {
                residuals[member.row] = residual;
            }
            model.terms[dummy.column] += step;
            model.terms[design.matrix.columns()] -= step * dummy.spread.centre;
        }
    }
    Ok(model)
}
