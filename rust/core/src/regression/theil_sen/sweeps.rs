//! Backfitting with Theil-Sen slopes.
//!
//! A sweep goes through the directions, and adds to the fit the slope of the residuals along each.
//! Sweeps repeat until all those slopes are about 0.

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::directions::Direction;
use super::regressors::{SortedRegressor, combine, subtract_multiple};
use crate::Result;
use crate::linear::{Design, Matrix, Responses};
use crate::numeric::lanes::{load, sum};
use crate::numeric::{NORMAL_MAD, ROUNDING_GROWTH, Spread, bounded, median, try_collect};
use crate::parallel::Context;

/// Ordinary fits settle in fewer sweeps than this. From here on, steps that go to and fro are damped.
const FIRST_DAMPED_SWEEP: usize = 12;

/// A median of slopes minimises nothing, and on columns that are mostly 0 it can lead away for ever. So
/// a step is refused if it raises the mean absolute residual above the start's by more than this share,
/// plus the share of the rows that any fit can pass through.
const MAX_ADDED_ERROR: f64 = 0.01;

/// From this many rows on, the continuous directions are so nearly uncorrelated that the slopes of
/// several can be taken at once, on different threads.
const MIN_ROWS_FOR_BATCHES: usize = 512;
const DIRECTIONS_PER_BATCH: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct SweepLimits {
    pub max_sweeps: usize,
    /// Sweeps end when no step moves the fit by more than this many scales.
    pub tolerance: f64,
}

pub(super) struct SweepStats {
    pub sweeps: usize,
    pub converged: bool,
}

/// A direction during the sweeps.
struct Coordinate<'a> {
    direction: &'a Direction,
    values: Vec<f64>,
    regressor: SortedRegressor,
    /// A typical size of the values, which turns a step into a move of the fit.
    size: f64,
    damping: f64,
    last_slope: f64,
}

impl<'a> Coordinate<'a> {
    fn new(
        context: &Context,
        design: &Design,
        matrix: &Matrix,
        direction: &'a Direction,
    ) -> Result<Self> {
        let values = combine(context, matrix, &direction.terms)?;
        let Spread {
            centre, deviation, ..
        } = Spread::of(context, &values)?;
        Ok(Self {
            direction,
            regressor: SortedRegressor::new(context, design, &values)?,
            values,
            size: deviation + if design.intercept { 0.0 } else { centre.abs() },
            damping: 1.0,
            last_slope: 0.0,
        })
    }

    /// Medians are only piecewise smooth, and on few rows they can chase each other for ever. So late
    /// steps are halved each time that the slope changes sign without shrinking by half.
    fn step_for(&mut self, slope: f64, sweep: usize) -> f64 {
        let oscillates = slope * self.last_slope < 0.0 && 2.0 * slope.abs() > self.last_slope.abs();
        if sweep >= FIRST_DAMPED_SWEEP && oscillates {
            self.damping /= 2.0;
        }
        self.last_slope = slope;
        self.damping * slope
    }
}

/// A fit to some rows, on its way to convergence.
pub(super) struct Backfitting<'a> {
    context: &'a Context<'a>,
    design: &'a Design<'a>,
    responses: &'a Responses<'a>,
    matrix: Matrix<'static>,
    y: Vec<f64>,
    /// A coefficient for each column, and then the intercept.
    terms: &'a mut [f64],
    residuals: Vec<f64>,
}

impl<'a> Backfitting<'a> {
    /// Fits some `rows` of `y`. It starts from the `terms`, which it will update.
    pub fn new(
        context: &'a Context,
        design: &'a Design,
        responses: &'a Responses,
        y: &[f64],
        rows: &[u32],
        terms: &'a mut [f64],
    ) -> Result<Self> {
        let matrix = Matrix::from_columns(rows.len(), design.matrix.copy_rows(context, rows)?);
        let y = try_collect(rows.iter().map(|&row| y[row as usize]))?;
        let mut fit = Self {
            context,
            design,
            responses,
            matrix,
            y,
            terms,
            residuals: Vec::new(),
        };
        fit.recompute_residuals()?;
        Ok(fit)
    }

    /// Sweeps until the slopes settle, and then makes the intercept the median residual.
    pub fn run(mut self, directions: &[Direction], limits: SweepLimits) -> Result<SweepStats> {
        let context = self.context;
        let mut coordinates = context.map(directions.iter(), |direction| {
            Coordinate::new(context, self.design, &self.matrix, direction)
        })?;
        let interpolated = self.design.unknowns() as f64 / self.y.len() as f64;
        let max_error = (1.0 + MAX_ADDED_ERROR + interpolated)
            * self.error_after(0.0, &self.residuals)
            + self.rounding();

        let mut stats = SweepStats {
            sweeps: 0,
            converged: false,
        };
        while stats.sweeps < limits.max_sweeps && !stats.converged {
            let largest_move = self.sweep(&mut coordinates, stats.sweeps, max_error)?;
            let centre = median(context, &self.residuals, |&residual| residual)?;
            let deviation = median(context, &self.residuals, |residual| {
                (residual - centre).abs()
            })?;
            stats.converged =
                largest_move <= limits.tolerance * deviation / NORMAL_MAD + self.rounding();
            stats.sweeps += 1;
        }
        if self.design.intercept {
            let intercept = self.terms.len() - 1;
            self.terms[intercept] = 0.0;
            self.recompute_residuals()?;
            self.terms[intercept] = median(context, &self.residuals, |&residual| residual)?;
        }
        Ok(stats)
    }

    /// Steps once along each coordinate, and returns the largest move of the fit.
    fn sweep(
        &mut self,
        coordinates: &mut [Coordinate],
        sweep: usize,
        max_error: f64,
    ) -> Result<f64> {
        let context = self.context;
        let batch = if self.y.len() < MIN_ROWS_FOR_BATCHES {
            1
        } else {
            DIRECTIONS_PER_BATCH
        };
        let discrete = coordinates.partition_point(|coordinate| coordinate.direction.is_discrete);
        let (discrete, continuous) = coordinates.split_at_mut(discrete);
        let mut largest_move: f64 = 0.0;
        for batch in discrete.chunks_mut(1).chain(continuous.chunks_mut(batch)) {
            context.check()?;
            let slopes = context.map(batch.iter(), |coordinate| {
                coordinate.regressor.slope(context, &self.residuals)
            })?;
            for (coordinate, slope) in batch.iter_mut().zip(slopes) {
                let mut step = coordinate.step_for(slope, sweep);
                if self.error_after(step, &coordinate.values) > max_error {
                    step = 0.0;
                    coordinate.damping /= 2.0;
                }
                subtract_multiple(&mut self.residuals, step, &coordinate.values);
                for (term, factor) in self.terms.iter_mut().zip(&coordinate.direction.terms) {
                    *term += step * factor;
                }
                largest_move = largest_move.max(step.abs() * coordinate.size);
                context.add_steps(1);
            }
        }
        Ok(largest_move)
    }

    fn recompute_residuals(&mut self) -> Result<()> {
        self.residuals = combine(self.context, &self.matrix, self.terms)?;
        for (fitted, y) in self.residuals.iter_mut().zip(&self.y) {
            *fitted = bounded(y - *fitted);
        }
        Ok(())
    }

    /// Residuals below this are floating-point error.
    fn rounding(&self) -> f64 {
        // The last term serves a y that is mostly 0, for which the other two vanish.
        self.design.rounding(self.terms)
            + self.responses.rounding(0)
            + ROUNDING_GROWTH * f64::EPSILON * self.responses.spreads[0].deviation
    }

    fn error_after(&self, step: f64, values: &[f64]) -> f64 {
        let is_centred = self.design.intercept;
        let residuals = &self.residuals;
        dispatch!(self.context.level(), simd => mean_error(simd, residuals, step, values, is_centred))
    }
}

/// The mean absolute residual after a step along `values`, about the mean residual if `is_centred`.
#[simd]
fn mean_error<S: Simd>(
    simd: S,
    residuals: &[f64],
    step: f64,
    values: &[f64],
    is_centred: bool,
) -> f64 {
    let len = residuals.len();
    let share = (len as f64).recip();
    let mut centre = 0.0;
    if is_centred {
        centre = share
            * sum(
                simd,
                len,
                #[inline(always)]
                |start| load(simd, residuals, start) - load(simd, values, start) * step,
            );
    }
    share
        * sum(
            simd,
            len,
            #[inline(always)]
            |start| {
                (load(simd, residuals, start) - load(simd, values, start) * step - centre).abs()
            },
        )
}
