//! Theil-Sen regression on a matrix: exact slopes, feature by feature, until they settle.
//!
//! A start from the central rows of a subsample shows which rows are gross outliers. The slopes
//! then settle on all the other rows. They are taken along columns made uncorrelated by
//! Gram-Schmidt with Theil-Sen slopes, since correlated columns would never settle.

use super::line::median_residual;
use crate::linear::{Design, Matrix, Responses, predict};
use crate::numeric::{
    NORMAL_MAD, Random, Spread, median, order_statistics, try_collect, zeroed_vec,
};
use crate::parallel::Context;
use crate::ransac::{Linear, inliers_from};
use crate::slopes::{PairSlopes, Point};
use crate::{Error, Result};

/// The share of rows, nearest the centre of X, from which the fit starts.
const CENTRAL_SHARE: f64 = 0.75;

/// The start only has to tell outliers from the rest, so it settles roughly.
const START: Patience = Patience { sweeps: 12, tolerance: 0.03 };

/// On this many rows, continuous directions are so nearly independent that a few can move at once,
/// which gives other threads work.
const ROWS_TO_MOVE_TOGETHER: usize = 512;
const DIRECTIONS_TOGETHER: usize = 4;

/// A column is discrete if this share of its values or more are the same.
const DISCRETE_SHARE: f64 = 0.3;

fn subsample_size(features: usize) -> usize {
    1024.max(24 * features)
}

#[derive(Clone, Copy)]
pub struct TheilSenSettings {
    pub intercept: bool,
    pub max_sweeps: usize,
    /// Relative to the scale of the residuals.
    pub tolerance: f64,
    pub seed: u64,
    /// The relative precision in which the caller held X and y.
    pub epsilons: [f64; 2],
}

pub struct TheilSenFit {
    /// A coefficient per column, and then the intercept.
    pub terms: Vec<f64>,
    pub sweeps: usize,
    pub settled: bool,
}

pub fn fit_theil_sen(
    context: &Context,
    matrix: Matrix,
    y: &[f64],
    settings: TheilSenSettings,
) -> Result<TheilSenFit> {
    let fit = match matrix.as_columns().filter(|_| matrix.columns() == 1) {
        Some(x) => fit_one_feature(context, x, y, settings.intercept)?,
        None => fit_several_features(context, &matrix, y, settings)?,
    };
    if fit.terms.iter().all(|term| term.is_finite()) {
        return Ok(fit);
    }
    Err(Error::Invalid("the coefficients overflow float64; rescale X or y".into()))
}

fn fit_one_feature(
    context: &Context,
    x: &[f64],
    y: &[f64],
    intercept: bool,
) -> Result<TheilSenFit> {
    context.expect_steps(2);
    let point = |at: usize| Point { x: x[at], y: y[at] };
    let terms = if intercept {
        let mut slopes = PairSlopes::new(context, x.len(), point)?;
        context.add_steps(1);
        let slope = slopes.median()?;
        [slope, median_residual(context, slopes.points(), slope)?]
    } else {
        let points = try_collect((0..x.len()).map(point).filter(|point| point.x != 0.0))?;
        context.add_steps(1);
        [median_ratio(context, &points)?, 0.0]
    };
    context.add_steps(1);
    if terms[0].is_nan() {
        return Err(crate::error::no_varying_column(intercept));
    }
    Ok(TheilSenFit { terms: terms.into(), sweeps: 1, settled: true })
}

/// The median slope from the origin, with the middle two averaged as fractions.
fn median_ratio(context: &Context, points: &[Point]) -> Result<f64> {
    if points.is_empty() {
        return Ok(f64::NAN);
    }
    let ratio = |point: &Point| point.y / point.x;
    let middle =
        order_statistics(context, points, ratio, [(points.len() - 1) / 2, points.len() / 2])?;
    let exact = |slope: f64| {
        Some(
            Point { x: 0.0, y: 0.0 }
                .exact_slope_to(*points.iter().find(|point| ratio(point) == slope)?),
        )
    };
    Ok(exact(middle[0])
        .zip(exact(middle[1]))
        .map_or(f64::NAN, |(lower, upper)| lower.midpoint(&upper).round()))
}

fn fit_several_features(
    context: &Context,
    matrix: &Matrix,
    y: &[f64],
    settings: TheilSenSettings,
) -> Result<TheilSenFit> {
    let order = canonical_order(context, matrix, y)?;
    let (rows, width) = (order.len(), matrix.columns());
    let (values, y) = (
        matrix.copy_rows(context, &order)?,
        try_collect(order.iter().map(|&row| y[row as usize]))?,
    );
    let design = Design::new(
        context,
        Matrix::from_columns(rows, &*values),
        settings.intercept,
        settings.epsilons[0],
    )?;
    let column = |feature: usize| &values[design.features[feature].column * rows..][..rows];
    if let [only] = design.features[..] {
        let mut fit = fit_one_feature(context, column(0), &y, settings.intercept)?;
        let (slope, intercept) = (fit.terms[0], fit.terms[1]);
        fit.terms = vec![0.0; width + 1];
        (fit.terms[only.column], fit.terms[width]) = (slope, intercept);
        return Ok(fit);
    }

    let responses = Responses::new(context, rows, &y, None, settings.epsilons[1])?;
    let linear = Linear::new(design, responses);
    let Linear { design, responses, .. } = &linear;
    let fitter = Fitter { context, design, values: &values, responses };
    let size = subsample_size(design.features.len());
    // The start is rough anyway, and takes most of the slopes.
    let mut subsample =
        try_collect(Random::new(settings.seed, 0).spread(size / 4, rows).map(|row| row as u32))?;
    subsample.extend(design.rare_rows(context, &subsample)?);

    let mut terms = vec![0.0; width + 1];
    // A far cluster would pass for correlation, so it is left out of the decorrelation too.
    let basis = fitter.decorrelate(&fitter.central_rows(&fitter.axes(&subsample)?, &subsample)?)?;
    let central = fitter.central_rows(&basis, &subsample)?;
    fitter.settle(&basis, &central, &mut terms, START)?;
    let start = fitter.nearest_rows(&central, &terms)?;

    let mut used = try_collect(0..rows as u32)?;
    if let Some(consensus) = inliers_from(context, &linear, &start, settings.seed)? {
        let is_used = consensus.trusted.unwrap_or(consensus.inliers);
        used.retain(|&row| is_used[row as usize]);
        terms = consensus.model.terms;
    }
    let trusted =
        try_collect(Random::new(settings.seed, 1).spread(size, used.len()).map(|at| used[at]))?;
    let basis = fitter.decorrelate(&trusted)?;
    let patience = Patience { sweeps: settings.max_sweeps, tolerance: settings.tolerance };
    let (sweeps, settled) = fitter.settle(&basis, &used, &mut terms, patience)?;
    Ok(TheilSenFit { terms, sweeps, settled })
}

/// An order of the rows that depends on their values alone, so that the subsample does too.
fn canonical_order(context: &Context, matrix: &Matrix, y: &[f64]) -> Result<Vec<u32>> {
    let mut order = try_collect(
        Sorted::new(context, y.len(), |row| y[row])?.0.iter().map(|&(_, row)| row as u32),
    )?;
    for ties in
        order.chunk_by_mut(|&a, &b| y[a as usize] == y[b as usize]).filter(|ties| ties.len() > 1)
    {
        let values = matrix.copy_rows(context, ties)?;
        let row = |at: usize| values[at..].iter().step_by(ties.len());
        let mut places = try_collect(0..ties.len())?;
        places.sort_unstable_by(|&a, &b| {
            row(a).partial_cmp(row(b)).unwrap_or(std::cmp::Ordering::Equal)
        });
        let sorted = try_collect(places.into_iter().map(|at| ties[at]))?;
        ties.copy_from_slice(&sorted);
    }
    Ok(order)
}

#[derive(Clone, Copy)]
struct Patience {
    sweeps: usize,
    tolerance: f64,
}

/// A combination of the columns along which a slope is taken.
#[derive(Clone)]
struct Direction {
    /// As [`TheilSenFit::terms`].
    terms: Vec<f64>,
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
        if sweep >= START.sweeps
            && slope * self.last_slope < 0.0
            && 2.0 * slope.abs() > self.last_slope.abs()
        {
            self.damping /= 2.0;
        }
        self.last_slope = slope;
        self.damping * slope
    }
}

/// Values in ascending order, each with its row. Many slopes along one column then share its sort.
struct Sorted(Vec<(f64, usize)>);

impl Sorted {
    fn new(context: &Context, len: usize, value: impl Fn(usize) -> f64 + Sync) -> Result<Self> {
        let sorted = PairSlopes::new(context, len, |row| Point { x: value(row), y: row as f64 })?;
        try_collect(sorted.points().iter().map(|point| (point.x, point.y as usize))).map(Self)
    }
}

struct Fitter<'a> {
    context: &'a Context<'a>,
    design: &'a Design<'a>,
    /// The design's matrix, column by column.
    values: &'a [f64],
    responses: &'a Responses<'a>,
}

impl Fitter<'_> {
    /// The Theil-Sen slope, or 0 if there is none. Without an intercept the points are joined by
    /// their images through the origin, which is far more efficient than the median of y / x.
    fn slope(&self, x: &Sorted, y: &[f64]) -> Result<f64> {
        let point = |at: usize| match x.0[at] {
            (x, row) if row < y.len() => Point { x, y: y[row] },
            (x, image) => Point { x, y: -y[image - y.len()] },
        };
        let slope = PairSlopes::new(self.context, x.0.len(), point)?.median()?;
        Ok(if slope.is_finite() { slope } else { 0.0 })
    }

    fn sorted(&self, x: &[f64]) -> Result<Sorted> {
        let len = if self.design.intercept { x.len() } else { 2 * x.len() };
        Sorted::new(self.context, len, |at| if at < x.len() { x[at] } else { -x[at - x.len()] })
    }

    fn matrix_of(&self, rows: &[u32]) -> Result<Matrix<'static>> {
        Ok(Matrix::from_columns(rows.len(), self.design.matrix.copy_rows(self.context, rows)?))
    }

    fn combine(&self, matrix: &Matrix, terms: &[f64]) -> Result<Vec<f64>> {
        let mut values = zeroed_vec(matrix.rows())?;
        predict(self.context, matrix, terms, &mut values)?;
        values.iter_mut().for_each(|value| *value = bounded(*value));
        Ok(values)
    }

    fn residuals(&self, matrix: &Matrix, rows: &[u32], terms: &[f64]) -> Result<Vec<f64>> {
        let (mut residuals, y) = (self.combine(matrix, terms)?, self.responses.target(0));
        residuals
            .iter_mut()
            .zip(rows)
            .for_each(|(fitted, &row)| *fitted = bounded(y[row as usize] - *fitted));
        Ok(residuals)
    }

    /// Residuals below this are rounding error.
    fn rounding(&self, terms: &[f64]) -> f64 {
        self.design.rounding(terms) + self.responses.spreads[0].rounding(self.responses.epsilon)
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
            axes.push(Direction { terms, is_discrete: is_discrete(self.context, &values)? });
        }
        axes.sort_by_key(|axis| !axis.is_discrete);
        Ok(axes)
    }

    fn decorrelate(&self, rows: &[u32]) -> Result<Vec<Direction>> {
        let matrix = self.matrix_of(rows)?;
        let with_values =
            |axis: Direction| self.combine(&matrix, &axis.terms).map(|values| (axis, values));
        let mut columns = self.context.map(self.axes(rows)?.into_iter(), with_values)?;
        for done in 1..columns.len() {
            let (earlier, later) = columns.split_at_mut(done);
            let (along, x) = &earlier[done - 1];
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
        Ok(columns.into_iter().map(|(direction, _)| direction).collect())
    }

    /// The rows nearest the centre of X. A dummy's rare level is no sign of a bad row.
    fn central_rows(&self, basis: &[Direction], rows: &[u32]) -> Result<Vec<u32>> {
        let matrix = self.matrix_of(rows)?;
        let mut distances: Vec<f64> = zeroed_vec(rows.len())?;
        for direction in basis.iter().filter(|direction| !direction.is_discrete) {
            let values = self.combine(&matrix, &direction.terms)?;
            let Spread { centre, deviation, .. } = Spread::of(self.context, &values)?;
            for (distance, value) in distances.iter_mut().zip(values) {
                *distance += ((value - centre) / deviation.max(f64::MIN_POSITIVE)).powi(2);
            }
        }
        let count =
            ((CENTRAL_SHARE * rows.len() as f64) as usize).max(2 * basis.len()).min(rows.len() - 1);
        let [limit] = order_statistics(self.context, &distances, |&distance| distance, [count])?;
        try_collect(
            rows.iter()
                .zip(distances)
                .filter(|(_, distance)| *distance <= limit)
                .map(|(&row, _)| row),
        )
    }

    /// Adds to each direction the slope of the residuals along it, until a whole sweep moves the
    /// fit by less than the tolerance. Returns the sweeps made, and whether it settled.
    fn settle(
        &self,
        basis: &[Direction],
        rows: &[u32],
        terms: &mut [f64],
        patience: Patience,
    ) -> Result<(usize, bool)> {
        let (context, matrix) = (self.context, self.matrix_of(rows)?);
        let mut tracks = context.map(basis.iter(), |direction| {
            let values = self.combine(&matrix, &direction.terms)?;
            let Spread { centre, deviation, .. } = Spread::of(context, &values)?;
            let size = deviation + if self.design.intercept { 0.0 } else { centre.abs() };
            Ok(Track {
                direction,
                sorted: self.sorted(&values)?,
                values,
                size,
                damping: 1.0,
                last_slope: 0.0,
            })
        })?;
        let (discrete, continuous) =
            tracks.split_at_mut(basis.partition_point(|direction| direction.is_discrete));
        let together = if rows.len() < ROWS_TO_MOVE_TOGETHER { 1 } else { DIRECTIONS_TOGETHER };
        let mut residuals = self.residuals(&matrix, rows, terms)?;
        let (mut sweeps, mut settled) = (0, false);
        while sweeps < patience.sweeps && !settled {
            let mut largest_move: f64 = 0.0;
            for tracks in discrete.chunks_mut(1).chain(continuous.chunks_mut(together)) {
                context.check()?;
                let slopes =
                    context.map(tracks.iter(), |track| self.slope(&track.sorted, &residuals))?;
                for (track, slope) in tracks.iter_mut().zip(slopes) {
                    let step = track.step_for(slope, sweeps);
                    residuals.iter_mut().zip(&track.values).for_each(|(residual, value)| {
                        *residual = bounded(*residual - step * value)
                    });
                    terms
                        .iter_mut()
                        .zip(&track.direction.terms)
                        .for_each(|(term, along)| *term += step * along);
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
            terms[last] =
                median(context, &self.residuals(&matrix, rows, terms)?, |&residual| residual)?;
        }
        Ok((sweeps, settled))
    }

    /// The half of the rows that is nearest the fit.
    fn nearest_rows(&self, rows: &[u32], terms: &[f64]) -> Result<Vec<u32>> {
        let residuals = self.residuals(&self.matrix_of(rows)?, rows, terms)?;
        let rank = ((rows.len() + self.design.unknowns()) / 2).min(rows.len() - 1);
        let [limit] =
            order_statistics(self.context, &residuals, |residual| residual.abs(), [rank])?;
        try_collect(
            rows.iter()
                .zip(residuals)
                .filter(|(_, residual)| residual.abs() <= limit)
                .map(|(&row, _)| row),
        )
    }
}

/// Keeps what a fill value makes of a sum finite, and far out.
#[inline(always)]
fn bounded(value: f64) -> f64 {
    if value.abs() <= f64::MAX { value } else { f64::MAX.copysign(value) }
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
