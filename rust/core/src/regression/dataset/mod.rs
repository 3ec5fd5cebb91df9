//! The one way in for a regression's data, and the way back for its coefficients.
//!
//! [`Dataset::prepare`] shifts large integers, divides each row by its sigma, sets the rows of weight
//! 0 aside and rescales the other weights. The estimators then see plain floats with equal noise, and
//! [`Dataset::equation`] converts their result to the caller's units.

mod equation;
mod fingerprint;
mod input;
mod origins;
mod whitening;

use std::borrow::Cow;

use crate::error::check_row_count;
use crate::linear::{Design, LinearModel, Matrix, Responses};
use crate::numeric::integers::{ShiftedSlope, unshifted_intercept};
use crate::numeric::{extremes, try_collect};
use crate::parallel::Context;
use crate::{Error, Result};
pub use equation::Equation;
pub use fingerprint::Fingerprint;
pub use input::{Columns, Input, IntegerColumn};
pub use origins::ColumnOrigin;
use whitening::Whitening;

/// A weight is at least this share of the largest, so that its product with a robustness weight is not 0.
const MIN_RELATIVE_WEIGHT: f64 = 1e-200;

/// What the model allows the preparation to do.
#[derive(Clone, Copy)]
pub struct Preparation {
    /// Only a model with an intercept can absorb a shift of X or y.
    pub intercept: bool,
    /// False if a loss function of the caller's must see y as it was given.
    pub may_shift_y: bool,
}

/// Rows of floats with equal noise and positive weights.
pub struct Dataset<'a> {
    pub(crate) x: Matrix<'a>,
    pub(crate) y: Matrix<'a>,
    /// At most 1. `None` if all are equal.
    pub(crate) weights: Option<Cow<'a, [f64]>>,
    /// Whether the estimator must add an intercept. It need not if that is a column of `x` already.
    pub(crate) intercept: bool,
    /// The relative precision of the types in which the caller held each column, and y.
    x_epsilons: Cow<'a, [f64]>,
    y_epsilon: f64,
    conversion: Cow<'a, Conversion>,
    /// The caller's number of each row, unless these are all the caller's rows in order.
    caller_rows: Option<Vec<u32>>,
    /// The rows of weight 0. They have no effect on the fit, but are judged by it afterwards.
    pub(crate) weightless: Option<Box<Dataset<'a>>>,
}

/// What was done to the caller's values.
#[derive(Clone)]
struct Conversion {
    x_origins: Vec<ColumnOrigin>,
    y_origins: Vec<ColumnOrigin>,
    whitening: Whitening,
}

impl<'a> Dataset<'a> {
    pub fn prepare(context: &Context, input: &'a Input, preparation: Preparation) -> Result<Self> {
        let rows = input.x.floats.rows();
        check_row_count(rows)?;
        let Some(weights) = input.weights.filter(|weights| weights.contains(&0.0)) else {
            let mut dataset = Self::convert(context, input, preparation, None)?;
            dataset.weights = relative_weights(input.weights.unwrap_or_default().iter().copied())?;
            return Ok(dataset);
        };
        let has_weight = |row: &u32| weights[*row as usize] > 0.0;
        let used = try_collect((0..rows as u32).filter(has_weight))?;
        let unused = try_collect((0..rows as u32).filter(|row| !has_weight(row)))?;
        let all = Self::convert(context, input, preparation, Some(&used))?;
        let owned = |rows: Vec<u32>| -> Result<Self> {
            Ok(Self {
                x: all.x.take_rows(context, &rows)?,
                y: all.y.take_rows(context, &rows)?,
                weights: None,
                x_epsilons: all.x_epsilons.clone(),
                conversion: all.conversion.clone(),
                caller_rows: Some(rows),
                weightless: None,
                ..all
            })
        };
        Ok(Self {
            weights: relative_weights(used.iter().map(|&row| weights[row as usize]))?,
            weightless: Some(Box::new(owned(unused)?)),
            ..owned(used)?
        })
    }

    /// Converts all rows, with origins and centres that are taken from the `used` ones.
    fn convert(
        context: &Context,
        input: &'a Input,
        preparation: Preparation,
        used: Option<&[u32]>,
    ) -> Result<Self> {
        let Preparation {
            intercept,
            may_shift_y,
        } = preparation;
        let x_origins = if intercept {
            input.x.origins(used)?
        } else {
            Vec::new()
        };
        let y_origins = if intercept && may_shift_y {
            input.y.origins(used)?
        } else {
            Vec::new()
        };
        let mut x = input.x.shifted(context, &x_origins)?;
        let mut y = input.y.shifted(context, &y_origins)?;
        let mut x_epsilons = Cow::from(input.x.epsilons);

        let mut whitening = Whitening::TermsUnchanged;
        if let Some(sigma) = input.sigma {
            if intercept {
                let used = match used {
                    Some(used) => Cow::from(used),
                    None => try_collect(0..x.rows() as u32)?.into(),
                };
                whitening = Whitening::choose(context, &x, &y, sigma, &used, may_shift_y)?;
            }
            x = whitening.apply_to_x(context, x, sigma)?;
            y = whitening.apply_to_y(context, y, sigma)?;
        }
        if input.sigma.is_some() && !(x.is_finite(context)? && y.is_finite(context)?) {
            return Err(Error::Invalid(
                "X or y over sigma overflows float64; rescale sigma".into(),
            ));
        }
        if whitening.has_constant_column() {
            let (finest, _) = extremes(x_epsilons.iter().copied());
            x_epsilons.to_mut().insert(0, finest);
        }
        if y.as_columns().is_none() {
            y = Matrix::from_columns(y.rows(), y.into_columns(context)?);
        }
        Ok(Self {
            x,
            y,
            weights: None,
            intercept: intercept && !whitening.has_constant_column(),
            x_epsilons,
            y_epsilon: input.y.epsilons.iter().copied().fold(0.0, f64::max),
            conversion: Cow::Owned(Conversion {
                x_origins,
                y_origins,
                whitening,
            }),
            caller_rows: None,
            weightless: None,
        })
    }

    /// Some of the rows, in the given order and in the same units.
    pub(crate) fn subset(&self, context: &Context, rows: &[u32]) -> Result<Dataset<'_>> {
        let weights = self
            .weights
            .as_ref()
            .map(|weights| try_collect(rows.iter().map(|&row| weights[row as usize])));
        Ok(Dataset {
            x: self.x.take_rows(context, rows)?,
            y: self.y.take_rows(context, rows)?,
            weights: weights.transpose()?.map(Cow::from),
            intercept: self.intercept,
            x_epsilons: Cow::Borrowed(&self.x_epsilons),
            y_epsilon: self.y_epsilon,
            conversion: Cow::Borrowed(&self.conversion),
            caller_rows: Some(try_collect(rows.iter().map(|&row| self.caller_row(row)))?),
            weightless: None,
        })
    }

    /// The same rows with these values of the one target, as if the caller had passed only them.
    pub(crate) fn with_target<'s>(&'s self, y: &'s [f64]) -> Dataset<'s> {
        Dataset {
            x: self.x.view(),
            y: Matrix::from_columns(self.rows(), y),
            weights: self.weights.as_deref().map(Cow::from),
            intercept: self.intercept,
            x_epsilons: Cow::Borrowed(&self.x_epsilons),
            y_epsilon: self.y_epsilon,
            conversion: Cow::Borrowed(&self.conversion),
            caller_rows: None,
            weightless: None,
        }
    }

    /// The same rows with a dense X.
    pub(crate) fn densified(self, context: &Context) -> Result<Self> {
        let x = Matrix::from_columns(self.rows(), self.x.into_columns(context)?);
        Ok(Self { x, ..self })
    }

    pub fn rows(&self) -> usize {
        self.x.rows()
    }

    /// The number of columns of the caller's X.
    pub(crate) fn features(&self) -> usize {
        self.x.columns() - usize::from(self.conversion.whitening.has_constant_column())
    }

    /// Whether the caller's model has an intercept, in either form.
    pub(crate) fn has_intercept(&self) -> bool {
        self.intercept || self.conversion.whitening.has_constant_column()
    }

    /// The values of one target after another.
    pub(crate) fn targets(&self) -> &[f64] {
        self.y.as_columns().unwrap_or_default()
    }

    pub(crate) fn caller_rows(&self) -> Option<&[u32]> {
        self.caller_rows.as_deref()
    }

    pub(crate) fn caller_row(&self, row: u32) -> u32 {
        self.caller_rows().map_or(row, |rows| rows[row as usize])
    }

    /// The design matrix, without the columns that depend on earlier ones.
    pub fn design(&self, context: &Context) -> Result<Design<'_>> {
        Design::new(context, self.x.view(), self.intercept, &self.x_epsilons)
    }

    pub(crate) fn responses(&self, context: &Context) -> Result<Responses<'_>> {
        Responses::new(
            context,
            self.rows(),
            self.targets(),
            self.weights.as_deref(),
            self.y_epsilon,
        )
    }

    /// Converts a model of these rows to the caller's columns and units.
    pub fn equation(&self, model: &LinearModel) -> Equation {
        let Conversion {
            x_origins,
            y_origins,
            whitening,
        } = &*self.conversion;
        let mut equation = Equation {
            slopes: Vec::with_capacity(model.terms.len()),
            intercepts: Vec::new(),
            origins: x_origins.clone(),
            levels: Vec::new(),
        };
        for (target, terms) in model.terms.chunks_exact(self.x.columns() + 1).enumerate() {
            let (slopes, level) = whitening.undo(target, terms);
            let y_origin = y_origins.iter().find(|origin| origin.column == target);
            let y_origin = y_origin.map_or(0, |origin| origin.origin);
            let shifted = x_origins
                .iter()
                .map(|&ColumnOrigin { column, origin }| ShiftedSlope {
                    slope: slopes[column],
                    origin,
                });
            equation.slopes.extend(slopes);
            equation
                .intercepts
                .push(unshifted_intercept(level, y_origin, shifted));
            equation
                .levels
                .push(unshifted_intercept(level, y_origin, []));
        }
        equation
    }

    /// The reverse of [`Self::equation`], for one target.
    pub(crate) fn model(&self, equation: &Equation) -> LinearModel {
        let Conversion {
            x_origins,
            y_origins,
            whitening,
        } = &*self.conversion;
        let shift = |sign: i128| {
            move |at: &ColumnOrigin| ShiftedSlope {
                slope: equation.slopes[at.column],
                origin: sign * at.origin,
            }
        };
        let shifts = (equation.origins.iter().map(shift(1))).chain(x_origins.iter().map(shift(-1)));
        let y_origin = y_origins.first().map_or(0, |at| at.origin);
        let level = unshifted_intercept(equation.levels[0], -y_origin, shifts);
        LinearModel::from_terms(whitening.apply_to_terms(&equation.slopes, level))
    }

    pub(crate) fn x_origins(&self) -> &[ColumnOrigin] {
        &self.conversion.x_origins
    }

    /// A central value of each of the caller's columns, less its integer origin.
    pub(crate) fn centres(&self, design: &Design) -> Vec<f64> {
        let whitening = &self.conversion.whitening;
        if let Whitening::ConstantColumn { x_centres, .. } = whitening {
            return x_centres.clone();
        }
        let mut centres = vec![0.0; self.features()];
        for feature in &design.features {
            centres[feature.column] = feature.origin * whitening.common_sigma();
        }
        centres
    }

    /// Converts a change of the design's unknowns to one of the caller's plane: of its level, which is
    /// its value at the [`Self::centres`], and then of each slope. A column that is not in the design gets NaN.
    pub(crate) fn change_of_plane(&self, design: &Design, change: &[f64]) -> Vec<f64> {
        let whitening = &self.conversion.whitening;
        let (level, slopes) = change.split_at(usize::from(design.intercept));
        let mut plane = vec![f64::NAN; 1 + self.features()];
        plane[0] = level
            .first()
            .map_or(0.0, |level| level * whitening.common_sigma());
        // With sigma, the intercept's own column comes first, and its slope is the level.
        let first = usize::from(!whitening.has_constant_column());
        for (feature, slope) in design.features.iter().zip(slopes) {
            plane[first + feature.column] = slope * feature.scale;
        }
        plane
    }
}

/// Scales positive weights to at most 1, so that their sums cannot overflow. `None` if all are equal.
fn relative_weights(
    weights: impl Iterator<Item = f64> + Clone,
) -> Result<Option<Cow<'static, [f64]>>> {
    let (lightest, heaviest) = extremes(weights.clone());
    let relative = weights.map(|weight| (weight / heaviest).max(MIN_RELATIVE_WEIGHT));
    (lightest < heaviest)
        .then(|| try_collect(relative).map(Cow::from))
        .transpose()
}
