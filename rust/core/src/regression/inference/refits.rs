//! Refits subsets in parallel, until the standard errors are steady.

use nalgebra::{DMatrix, DVector};

use super::baseline::Baseline;
use super::covariance::{Errors, Moves};
use super::refitter::Refitter;
use super::sandwich::Sandwich;
use super::subsets::Subsets;
use crate::linear::{LinearModel, Responses, Rows};
use crate::numeric::{Random, try_collect};
use crate::parallel::Context;
use crate::regression::dataset::Dataset;
use crate::{Error, Result};

/// Refits end when other subsets would move no standard error by more than this share, as a standard
/// deviation. That is below the sampling error of a standard error from 200 rows.
const STEADY_ERROR: f64 = 0.04;

/// The first batch is large enough to show a jump that one subset in fifty makes.
const FIRST_REFITS: usize = 96;

/// Where subsets are a small share of the rows, their rare jumps say little about the fit to all.
const SMALL_VARIANCE_RATIO: f64 = 0.1;
const FIRST_REFITS_ON_MANY_ROWS: usize = 16;

/// Each further batch aims at the steady error, but changes the number of refits within these factors.
const MIN_GROWTH: f64 = 1.25;
const MAX_GROWTH: f64 = 3.0;

/// This many refits are steady unless the fit often jumps between optima. Wide data gets fewer: their rows
/// times the square of the unknowns stay within a limit that takes some seconds.
const MAX_REFITS: usize = 1000;
const MAX_WORK: usize = 1 << 30;

pub(super) struct Refits<'a> {
    pub context: &'a Context<'a>,
    pub refitter: &'a Refitter,
    pub data: Refitted<'a>,
    /// The data as it was rounded, if `data` is dithered.
    pub rounded: Option<Refitted<'a>>,
    pub baseline: &'a Baseline<'a>,
    pub sandwich: &'a Sandwich,
    pub subsets: &'a Subsets<'a>,
    pub seed: u64,
}

/// A dataset, and the fit from which its subsets' moves are measured.
#[derive(Clone, Copy)]
pub(super) struct Refitted<'a> {
    pub dataset: &'a Dataset<'a>,
    pub model: &'a LinearModel,
}

/// How far one subset moves the design's unknowns, in the baseline's unit.
struct Move {
    of_estimator: DVector<f64>,
    of_least_squares: DVector<f64>,
}

impl Refits<'_> {
    pub fn run_until_steady(&self) -> Result<Errors> {
        let context = self.context;
        let unknowns = self.baseline.design.unknowns();
        let residuals = Responses::new(
            context,
            self.data.dataset.rows(),
            &self.baseline.residuals,
            None,
            0.0,
        )?;
        let mut coefficients = self.sandwich.root.clone();
        for mut direction in coefficients.row_iter_mut() {
            direction.normalize_mut();
        }

        let work = self.subsets.size() * unknowns * unknowns;
        let most = (MAX_WORK / work).clamp(FIRST_REFITS_ON_MANY_ROWS, MAX_REFITS);
        let mut wanted = if self.subsets.variance_ratio < SMALL_VARIANCE_RATIO {
            FIRST_REFITS_ON_MANY_ROWS
        } else {
            FIRST_REFITS.min(most)
        };
        let mut done = 0;
        let mut moves = Vec::new();
        loop {
            let count_refit = context.take_over_progress(wanted as u64);
            let refit = |index: usize| {
                self.refit(index as u64, &residuals)
                    .inspect(|_| count_refit())
            };
            moves.extend(context.map(done..wanted, refit)?.into_iter().flatten());
            done = wanted;
            if moves.is_empty() {
                return Ok(Errors::of_sandwich(unknowns));
            }
            let covariance = self
                .standardised(&moves)
                .covariance(context, &coefficients)?;
            let shortfall = (covariance.relative_error / STEADY_ERROR).powi(2);
            let needs_more = shortfall > 1.0 && done < most;
            if !needs_more {
                return Ok(covariance.into_errors());
            }
            let growth = shortfall.clamp(MIN_GROWTH, MAX_GROWTH);
            wanted = ((done as f64 * growth) as usize).min(most);
        }
    }

    /// `None` if the estimator finds no fit to this subset.
    fn refit(&self, index: u64, residuals: &Responses) -> Result<Option<Move>> {
        let context = self.context;
        let mut random = Random::new(self.seed, index);
        let mut rows = self.subsets.draw(&mut random)?;
        let mut linear = self.least_squares(&rows, residuals)?;
        if !linear.as_ref().is_some_and(|model| model.is_determined) {
            self.subsets.complete(context, &mut rows, &mut random)?;
            linear = self.least_squares(&rows, residuals)?;
        }
        let seed = random.below(usize::MAX) as u64;
        let (Some(linear), Some(mut of_estimator)) =
            (linear, self.move_of(self.data, &rows, seed)?)
        else {
            return Ok(None);
        };
        // A fit to rounded values jumps from tie to tie, which may well exceed the error of a dithered one.
        // A small subset would make jumps that all rows never do.
        let is_large = self.subsets.variance_ratio >= SMALL_VARIANCE_RATIO;
        if let Some(rounded) = self.rounded.filter(|_| is_large)
            && let Some(jump) = self.move_of(rounded, &rows, seed)?
        {
            let size = |moved: &DVector<f64>| (&self.sandwich.inverse_root * moved).norm();
            if size(&jump) > size(&of_estimator) {
                of_estimator = jump;
            }
        }
        Ok(Some(Move {
            of_estimator,
            of_least_squares: self.baseline.design.unknowns_of(&linear.terms),
        }))
    }

    /// How far the estimator's fit to these rows lies from its fit to all.
    fn move_of(&self, data: Refitted, rows: &[u32], seed: u64) -> Result<Option<DVector<f64>>> {
        let subset = data.dataset.subset(self.context, rows)?;
        let mut terms = match self.refitter.refit(self.context, &subset, seed) {
            Err(Error::Invalid(_) | Error::NoConsensus(_)) => return Ok(None),
            fit => fit?.model.terms,
        };
        for (term, start) in terms.iter_mut().zip(&data.model.terms) {
            *term = (*term - start) / self.baseline.unit;
        }
        let moved = self.baseline.design.unknowns_of(&terms);
        Ok(moved.norm_squared().is_finite().then_some(moved))
    }

    /// The fit to the baseline's residuals in these rows, with its weights.
    fn least_squares(&self, rows: &[u32], residuals: &Responses) -> Result<Option<LinearModel>> {
        if rows.is_empty() {
            return Ok(None);
        }
        let weights = try_collect(rows.iter().map(|&row| self.baseline.weights[row as usize]))?;
        let design = self.baseline.design.subset(self.context, rows)?;
        design.fit(
            self.context,
            &residuals.subset(rows, None)?,
            Rows::Weighted(&weights),
            None,
        )
    }

    fn standardised(&self, moves: &[Move]) -> Moves {
        let transform = &self.sandwich.inverse_root * self.subsets.variance_ratio.sqrt();
        let of = |part: fn(&Move) -> &DVector<f64>| {
            let values = moves.iter().flat_map(|found| part(found).iter().copied());
            &transform * DMatrix::from_iterator(transform.ncols(), moves.len(), values)
        };
        Moves {
            of_estimator: of(|found| &found.of_estimator),
            of_least_squares: of(|found| &found.of_least_squares),
        }
    }
}
