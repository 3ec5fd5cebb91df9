//! Theil-Sen slopes of the residuals along one direction after another, until they settle.
//!
//! The directions are the columns, made uncorrelated by Gram-Schmidt with Theil-Sen slopes, since
//! correlated columns would never settle.

use fearless_simd::{Simd, dispatch, f64x8, prelude::*};

use crate::Result;
use crate::linear::{Design, Matrix, Responses, predict};
use crate::numeric::lanes::{load, sum};
use crate::numeric::{
    GROWTH, NORMAL_MAD, Spread, bounded, median, order_statistics, try_collect, zeroed_vec,
};
use crate::parallel::Context;
use crate::slopes::{PairSlopes, Point, sorted};

/// From this sweep on, steps that go to and fro are damped.
const DAMPED_FROM: usize = 12;

/// A median of slopes need not lead downhill, and on columns that are mostly 0 it can lead away for
/// ever. So no step may raise the mean absolute residual more than this above the start's, plus
/// the share of the rows that any fit can pass through.
const SLACK: f64 = 0.01;

/// On this many rows, continuous directions are so nearly independent that a few can move at once,
/// which gives other threads work.
const ROWS_TO_MOVE_TOGETHER: usize = 512;
const DIRECTIONS_TOGETHER: usize = 4;

/// A column is discrete if this share of its values or more are the same.
const DISCRETE_SHARE: f64 = 0.3;

#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub sweeps: usize,
    pub tolerance: f64,
}

/// A combination of the columns along which a slope is taken.
#[derive(Clone)]
pub(super) struct Direction {
    /// A coefficient per column, and then a constant.
    pub terms: Vec<f64>,
    /// The column that it started from.
    pub column: usize,
    is_discrete: bool,
}

/// A direction during the sweeps.
struct Track<'a> {
    direction: &'a Direction,
    values: Vec<f64>,
    sorted: Sorted,
    /// A typical value.
    size: f64,
    damping: f64,
    last_slope: f64,
}

impl Track<'_> {
    /// Medians are only piecewise smooth, and on few rows they can chase each other for ever. So
    /// late steps shrink each time that they turn back without dying down.
    fn step_for(&mut self, slope: f64, sweep: usize) -> f64 {
        if sweep >= DAMPED_FROM
            && slope * self.last_slope < 0.0
            && 2.0 * slope.abs() > self.last_slope.abs()
        {
            self.damping /= 2.0;
        }
        self.last_slope = slope;
        self.damping * slope
    }

    fn take_step(&self, step: f64, terms: &mut [f64], residuals: &mut [f64]) {
        for (residual, value) in residuals.iter_mut().zip(&self.values) {
            *residual = bounded(*residual - step * value);
        }
        terms
            .iter_mut()
            .zip(&self.direction.terms)
            .for_each(|(term, along)| *term += step * along);
    }
}

/// Values in ascending order, each with its row. Many slopes along one column then share its sort.
type Sorted = Vec<(f64, usize)>;

pub(super) struct Fitter<'a> {
    pub context: &'a Context<'a>,
    pub design: &'a Design<'a>,
    /// The design's matrix, column by column.
    pub values: &'a [f64],
    pub responses: &'a Responses<'a>,
}

impl Fitter<'_> {
    /// The Theil-Sen slope, or 0 if there is none. Without an intercept the points are joined by
    /// their images through the origin, which is far more efficient than the median of y / x.
    fn slope(&self, x: &Sorted, y: &[f64]) -> Result<f64> {
        let point = |at: usize| match x[at] {
            (x, row) if row < y.len() => Point { x, y: y[row] },
            (x, image) => Point {
                x,
                y: -y[image - y.len()],
            },
        };
        let slope = PairSlopes::new(self.context, x.len(), point)?
            .expecting(0.0)
            .median()?;
        Ok(if slope.is_finite() { slope } else { 0.0 })
    }

    fn sorted(&self, x: &[f64]) -> Result<Sorted> {
        let len = if self.design.intercept {
            x.len()
        } else {
            2 * x.len()
        };
        sorted(self.context, len, |at| {
            if at < x.len() {
                x[at]
            } else {
                -x[at - x.len()]
            }
        })
    }

    fn matrix_of(&self, rows: &[u32]) -> Result<Matrix<'static>> {
        Ok(Matrix::from_columns(
            rows.len(),
            self.design.matrix.copy_rows(self.context, rows)?,
        ))
    }

    pub fn combine(&self, matrix: &Matrix, terms: &[f64]) -> Result<Vec<f64>> {
        let mut values = zeroed_vec(matrix.rows())?;
        predict(self.context, matrix, terms, &mut values)?;
        values.iter_mut().for_each(|value| *value = bounded(*value));
        Ok(values)
    }

    fn residuals(&self, matrix: &Matrix, rows: &[u32], terms: &[f64]) -> Result<Vec<f64>> {
        let mut residuals = self.combine(matrix, terms)?;
        let y = self.responses.target(0);
        residuals
            .iter_mut()
            .zip(rows)
            .for_each(|(fitted, &row)| *fitted = bounded(y[row as usize] - *fitted));
        Ok(residuals)
    }

    /// Residuals below this are rounding error.
    fn rounding(&self, terms: &[f64]) -> f64 {
        // The last term serves a y that is mostly 0, where the others vanish.
        self.design.rounding(terms)
            + self.responses.rounding(0)
            + GROWTH * f64::EPSILON * self.responses.spreads[0].deviation
    }

    /// The mean absolute residual after a step along `values`, with any intercept refitted.
    fn error_after(&self, residuals: &[f64], step: f64, values: &[f64]) -> f64 {
        let len = residuals.len();
        let shares = (residuals.len() as f64).recip();
        dispatch!(self.context.level(), simd => {
            let level = if self.design.intercept {
                shares * sum(simd, len, #[inline(always)] |start| moved(simd, residuals, step, values, start))
            } else {
                0.0
            };
            shares * sum(simd, len, #[inline(always)] |start| (moved(simd, residuals, step, values, start) - level).abs())
        })
    }

    /// The columns themselves. Discrete ones come first, and so stay discrete when decorrelated: with
    /// a little of another column mixed in, the pairs within a level would outvote the others.
    fn axes(&self, rows: &[u32]) -> Result<Vec<Direction>> {
        let width = self.design.matrix.columns();
        let mut axes = Vec::new();
        for feature in &self.design.features {
            let column = &self.values[feature.column * self.design.rows()..];
            let values = try_collect(rows.iter().map(|&row| column[row as usize]))?;
            let mut terms = zeroed_vec(width + 1)?;
            (terms[feature.column], terms[width]) = (1.0, -feature.origin);
            axes.push(Direction {
                terms,
                column: feature.column,
                is_discrete: is_discrete(self.context, &values)?,
            });
        }
        axes.sort_by_key(|axis| !axis.is_discrete);
        Ok(axes)
    }

    pub fn decorrelate(&self, rows: &[u32]) -> Result<Vec<Direction>> {
        let matrix = self.matrix_of(rows)?;
        let with_values = |axis: Direction| {
            self.combine(&matrix, &axis.terms)
                .map(|values| (axis, values))
        };
        let mut columns = self
            .context
            .map(self.axes(rows)?.into_iter(), with_values)?;
        let mut basis = Vec::new();
        for done in 1..=columns.len() {
            let (earlier, later) = columns.split_at_mut(done);
            let (along, x) = &earlier[done - 1];
            // A column may depend on earlier ones in all rows but a few, and leave only rounding.
            if Spread::of(self.context, x)?.deviation <= self.design.rounding(&along.terms) {
                continue;
            }
            basis.push(along.clone());
            let sorted = self.sorted(x)?;
            self.context.map(later.iter_mut(), |(direction, values)| {
                let slope = self.slope(&sorted, values)?;
                values
                    .iter_mut()
                    .zip(x)
                    .for_each(|(value, x)| *value = bounded(*value - slope * x));
                direction
                    .terms
                    .iter_mut()
                    .zip(&along.terms)
                    .for_each(|(term, along)| *term -= slope * along);
                Ok(())
            })?;
        }
        Ok(basis)
    }

    fn track<'d>(&self, matrix: &Matrix, direction: &'d Direction) -> Result<Track<'d>> {
        let values = self.combine(matrix, &direction.terms)?;
        let Spread {
            centre, deviation, ..
        } = Spread::of(self.context, &values)?;
        let size = deviation
            + if self.design.intercept {
                0.0
            } else {
                centre.abs()
            };
        let sorted = self.sorted(&values)?;
        Ok(Track {
            direction,
            values,
            sorted,
            size,
            damping: 1.0,
            last_slope: 0.0,
        })
    }

    /// Adds to each direction the slope of the residuals along it, until a whole sweep moves the
    /// fit by less than the tolerance. Returns the sweeps made, and whether it settled.
    pub fn sweep(
        &self,
        basis: &[Direction],
        rows: &[u32],
        terms: &mut [f64],
        patience: Patience,
    ) -> Result<(usize, bool)> {
        let context = self.context;
        let matrix = self.matrix_of(rows)?;
        let mut tracks = context.map(basis.iter(), |direction| self.track(&matrix, direction))?;
        let (discrete, continuous) =
            tracks.split_at_mut(basis.partition_point(|direction| direction.is_discrete));
        let together = if rows.len() < ROWS_TO_MOVE_TOGETHER {
            1
        } else {
            DIRECTIONS_TOGETHER
        };
        let mut residuals = self.residuals(&matrix, rows, terms)?;
        let slack = 1.0 + SLACK + self.design.unknowns() as f64 / rows.len() as f64;
        let most_error =
            slack * self.error_after(&residuals, 0.0, &residuals) + self.rounding(terms);
        let mut sweeps = 0;
        let mut settled = false;
        while sweeps < patience.sweeps && !settled {
            let mut largest_move: f64 = 0.0;
            for tracks in discrete
                .chunks_mut(1)
                .chain(continuous.chunks_mut(together))
            {
                context.check()?;
                let slopes =
                    context.map(tracks.iter(), |track| self.slope(&track.sorted, &residuals))?;
                for (track, slope) in tracks.iter_mut().zip(slopes) {
                    let mut step = track.step_for(slope, sweeps);
                    if self.error_after(&residuals, step, &track.values) > most_error {
                        (step, track.damping) = (0.0, track.damping / 2.0);
                    }
                    track.take_step(step, terms, &mut residuals);
                    largest_move = largest_move.max(step.abs() * track.size);
                    context.add_steps(1);
                }
            }
            sweeps += 1;
            let scale = median(context, &residuals, |&residual| residual).and_then(|centre| {
                median(context, &residuals, |residual| (residual - centre).abs())
            })?;
            settled =
                largest_move <= patience.tolerance * scale / NORMAL_MAD + self.rounding(terms);
        }
        if self.design.intercept {
            let last = terms.len() - 1;
            terms[last] = 0.0;
            terms[last] = median(
                context,
                &self.residuals(&matrix, rows, terms)?,
                |&residual| residual,
            )?;
        }
        Ok((sweeps, settled))
    }
}

/// Eight residuals after a step along `values`.
#[inline(always)]
fn moved<S: Simd>(simd: S, residuals: &[f64], step: f64, values: &[f64], start: usize) -> f64x8<S> {
    load(simd, residuals, start) - load(simd, values, start) * step
}

fn is_discrete(context: &Context, values: &[f64]) -> Result<bool> {
    // A value that common is one of the quartiles.
    let quartiles = order_statistics(
        context,
        values,
        |&value| value,
        [1, 2, 3].map(|quarter| values.len() * quarter / 4),
    )?;
    let count = |common: f64| values.iter().filter(|&&value| value == common).count();
    Ok(quartiles
        .into_iter()
        .any(|common| count(common) as f64 >= (DISCRETE_SHARE * values.len() as f64).max(2.0)))
}
