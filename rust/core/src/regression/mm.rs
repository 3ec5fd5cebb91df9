//! The MM estimator (Yohai 1987): an S-estimate of 50% breakdown, and then an efficient M-estimate
//! at its scale.
//!
//! The S-estimate is sought as in Salibian-Barrera and Yohai (2006), "A fast algorithm for
//! S-regression estimates": random starts get a few steps on few rows, and only the best get more.

use super::automatic::{panel_size, sample_size};
use super::linear::Linear;
use super::problem::{Problem, Settings};
use super::screen::screen;
use crate::Result;
use crate::error::overflow;
use crate::linear::{Design, LinearModel, Responses, Rows, predict};
use crate::numeric::{Buffer, Random, bounded, mean_difference, median, try_collect, zeroed_vec};
use crate::parallel::{CHUNK, Context, vectorized};
use crate::ransac::{Limits, Shortlist, trials_for};
use crate::robust::{Residuals, SCALE_REACH, Sample, capped_weights, huber, trimmed_distance};

/// Trials run until one lay in the best 40% of the rows with this probability, within this range.
/// Being free of outliers is not enough: a start must also lie near the best fit.
const PROBABILITY: f64 = 0.999;
const TRIALS: (u64, u64) = (32, 400);

/// Beyond so many unknowns, the trials may hold no clean sample if a fifth of the rows are outliers.
const SCREENED_FROM: usize = 20;

/// Beyond so many unknowns hardly a trial is clean, and they taper off as their cost rises.
const MANY_UNKNOWNS: f64 = 32.0;

/// So many starts get so many steps on the panel; and then on the scoring sample.
const FIRST_ROUND: (usize, usize) = (8, 2);
const SECOND_ROUND: (usize, usize) = (3, 50);
const SECOND_ROUND_TOLERANCE: f64 = 1e-4;

/// Fits that are typically less than this many scales apart lead to the same place.
const SAME_FIT: f64 = 0.25;

/// A step of IRLS is too short by the mean weight over the mean slope of psi. It is stretched by
/// that, up to this, if the objective then falls.
const MOST_STRETCH: f64 = 3.0;

/// The rows of a level are judged by a bisquare of this reach, in scales, which takes in all sound ones.
const LEVEL_REACH: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct MmSettings {
    /// Of the final bisquare, in scales.
    pub reach: f64,
    pub max_steps: usize,
    /// Relative to the scale.
    pub tolerance: f64,
    pub seed: u64,
}

pub struct MmFit {
    /// A coefficient per column, and then the intercept.
    pub terms: Vec<f64>,
    /// 0 if most rows lie exactly on the plane.
    pub scale: f64,
    /// The residual at which a row loses all weight.
    pub reach: f64,
    pub weights: Vec<f64>,
    pub steps: usize,
    pub converged: bool,
}

/// For one target.
pub fn fit_mm(context: &Context, whole: &Linear, settings: MmSettings) -> Result<MmFit> {
    let Linear {
        design, responses, ..
    } = whole;
    responses.check_range()?;
    let capped = responses
        .weights
        .as_deref()
        .map(|given| capped_weights(given, design.unknowns()))
        .transpose()?;
    let start = find_start(context, whole, capped.as_deref(), settings.seed)?;
    let counted = responses.with_weights(capped.as_deref());
    let data = Data::new(context, design, &counted);
    let (mut estimate, _, has_scale) = data.descend(
        data.estimate(start)?,
        None,
        settings.max_steps,
        settings.tolerance,
    )?;

    let data = Data::new(context, design, responses);
    let mut weights = zeroed_vec(design.rows())?;
    let rounding = data.rounding(&estimate.fit);
    if estimate.scale <= rounding {
        let reach = settings.reach * rounding;
        weights
            .iter_mut()
            .zip(&*estimate.residuals)
            .for_each(|(weight, residual)| *weight = f64::from(residual.abs() <= reach));
        let refit = design.fit(
            context,
            responses,
            Rows::Weighted(&weights),
            Some(&estimate.fit.terms),
        )?;
        let terms = refit.unwrap_or(estimate.fit).terms;
        return Ok(MmFit {
            terms,
            scale: 0.0,
            reach,
            weights,
            steps: 0,
            converged: true,
        });
    }
    let reach = settings.reach * estimate.scale;
    estimate.objective = data.of(&estimate.residuals).sums(reach)?.rho;
    let (estimate, steps, has_fit) = data.descend(
        estimate,
        Some(reach),
        settings.max_steps,
        settings.tolerance,
    )?;
    data.of(&estimate.residuals).weigh(reach, &mut weights)?;
    Ok(MmFit {
        terms: estimate.fit.terms,
        scale: estimate.scale,
        reach,
        weights,
        steps,
        converged: has_scale && has_fit,
    })
}

/// The fit of least scale on the scoring sample.
fn find_start(
    context: &Context,
    whole: &Linear,
    weights: Option<&[f64]>,
    seed: u64,
) -> Result<LinearModel> {
    let unknowns = whole.design.unknowns();
    let mut random = Random::new(0, 0);
    let sample = Sample::draw(context, whole, weights, sample_size(unknowns), &mut random)?;
    let panel = sample.thin(panel_size(unknowns), &mut random)?;
    let [on_panel, on_sample] = [&panel, &sample]
        .map(|rows| Data::new(context, &rows.regressor.design, &rows.regressor.responses));

    let cost = |fit: &LinearModel, to_beat| trimmed_distance(&panel, fit, 0.5, to_beat);
    let places = FIRST_ROUND.0.min(2 * unknowns);
    let mut best = Shortlist::new(context, places, panel.len() * (unknowns + 8), cost);
    let settings = Settings::new(
        unknowns.min(sample.len()),
        Limits {
            seed,
            ..Limits::default()
        },
    );
    let problem = Problem {
        context,
        learner: &sample.regressor,
        callbacks: None,
        settings,
    };
    let trials = trials_for(0.4, unknowns, PROBABILITY).clamp(TRIALS.0, TRIALS.1);
    let taper = (MANY_UNKNOWNS / unknowns as f64).min(1.0).powi(3);
    let trials = ((taper * trials as f64) as u64).max(places as u64);
    problem
        .search(sample.regressor.responses.weights.as_deref())?
        .run(&mut best, trials)?;

    let starts = on_panel.race(
        best.trials().map(|trial| trial.fit.clone()).collect(),
        FIRST_ROUND.1,
    )?;
    // With many unknowns no random start is free of outliers, so Huber's fit always goes on. It follows
    // rows far out in X, and is then also made without them.
    let screened = match unknowns > SCREENED_FROM {
        true => huber(&screen(sample.filter(|_| true)?, whole.design.rows())?.sample)?,
        false => None,
    };
    let places = (taper * SECOND_ROUND.0 as f64).ceil() as usize;
    let starts = starts
        .into_iter()
        .take(places)
        .chain(huber(&sample)?)
        .chain(screened);
    let starts = starts
        .map(|start| on_sample.centre_levels(start))
        .collect::<Result<_>>()?;
    let winner = on_sample.race(starts, SECOND_ROUND.1)?.into_iter().next();
    winner
        .filter(|fit| fit.terms.iter().all(|term| term.is_finite()))
        .ok_or_else(overflow)
}

struct Estimate {
    fit: LinearModel,
    residuals: Buffer<f64>,
    scale: f64,
    /// The scale, or else the sum of rho at a fixed scale.
    objective: f64,
}

struct Data<'a> {
    context: &'a Context<'a>,
    design: &'a Design<'a>,
    responses: &'a Responses<'a>,
    /// The sum of rho that defines the scale: half of the degrees of freedom.
    target: f64,
}

impl<'a> Data<'a> {
    fn new(context: &'a Context, design: &'a Design, responses: &'a Responses) -> Self {
        let rows = design.rows() as f64;
        let mean_weight = responses
            .weights
            .as_ref()
            .map_or(1.0, |weights| weights.iter().sum::<f64>() / rows);
        Self {
            context,
            design,
            responses,
            target: mean_weight * (rows - design.unknowns() as f64).max(0.5) / 2.0,
        }
    }

    fn of<'r>(&'r self, values: &'r [f64]) -> Residuals<'r> {
        Residuals {
            context: self.context,
            values,
            counts: self.responses.weights.as_deref(),
        }
    }

    fn rounding(&self, fit: &LinearModel) -> f64 {
        bounded(self.design.rounding(&fit.terms) + self.responses.rounding(0))
            .abs()
            .max(f64::MIN_POSITIVE)
    }

    fn residuals(&self, fit: &LinearModel) -> Result<Buffer<f64>> {
        let mut residuals = Buffer::zeroed(self.design.rows())?;
        predict(
            self.context,
            &self.design.matrix,
            &fit.terms,
            &mut residuals,
        )?;
        self.context
            .fill(&mut residuals, CHUNK, |rows, residuals| {
                let pairs = residuals.iter_mut().zip(&self.responses.target(0)[rows]);
                vectorized!(
                    self.context,
                    pairs.for_each(|(fitted, y)| *fitted = bounded(y - *fitted))
                );
                Ok(())
            })?;
        Ok(residuals)
    }

    fn estimate(&self, fit: LinearModel) -> Result<Estimate> {
        let residuals = self.residuals(&fit)?;
        let scale = self
            .of(&residuals)
            .scale(self.target, None, self.rounding(&fit))?;
        Ok(Estimate {
            fit,
            residuals,
            scale,
            objective: scale,
        })
    }

    /// Moves each dummy's coefficient to the median of its own rows, where that fits them better.
    /// A rare level that a start fitted to an outlier has no weight left with which to recover.
    fn centre_levels(&self, fit: LinearModel) -> Result<LinearModel> {
        let mut dummies = self
            .design
            .features
            .iter()
            .filter(|feature| feature.spread.is_mostly_constant)
            .peekable();
        if dummies.peek().is_none() {
            return Ok(fit);
        }
        let Estimate {
            mut fit,
            mut residuals,
            scale,
            ..
        } = self.estimate(fit)?;
        let values = self.design.matrix.to_columns(self.context)?;
        let rows = residuals.len();
        for dummy in dummies.filter(|dummy| self.design.intercept || dummy.spread.centre == 0.0) {
            let offsets = values[dummy.column * rows..][..rows]
                .iter()
                .map(|value| value - dummy.spread.centre);
            let own = try_collect(offsets.enumerate().filter(|&(_, offset)| offset != 0.0))?;
            let step = median(self.context, &own, |&(row, offset)| {
                bounded(residuals[row] / offset)
            })?;
            let rho = |step: f64| {
                let values = try_collect(
                    own.iter()
                        .map(|&(row, offset)| bounded(residuals[row] - step * offset)),
                )?;
                Ok::<_, crate::Error>(
                    Residuals {
                        context: self.context,
                        values: &values,
                        counts: None,
                    }
                    .sums(LEVEL_REACH * scale)?
                    .rho,
                )
            };
            if rho(step)? < rho(0.0)? - 0.5 {
                own.iter().for_each(|&(row, offset)| {
                    residuals[row] = bounded(residuals[row] - step * offset)
                });
                fit.terms[dummy.column] += step;
                fit.terms[self.design.matrix.columns()] -= step * dummy.spread.centre;
            }
        }
        Ok(fit)
    }

    /// Refines the starts, and returns the different ones in the order of their scales.
    fn race(&self, starts: Vec<LinearModel>, steps: usize) -> Result<Vec<LinearModel>> {
        let mut estimates = self.context.map(starts.into_iter(), |fit| {
            Ok(self
                .descend(self.estimate(fit)?, None, steps, SECOND_ROUND_TOLERANCE)?
                .0)
        })?;
        estimates.sort_by(|a, b| a.scale.total_cmp(&b.scale));
        let mut distinct: Vec<Estimate> = Vec::new();
        for estimate in estimates {
            let is_apart = |other: &Estimate| {
                mean_difference(&other.residuals, &estimate.residuals) > SAME_FIT * other.scale
            };
            if distinct.iter().all(is_apart) {
                distinct.push(estimate);
            }
        }
        try_collect(distinct.into_iter().map(|estimate| estimate.fit))
    }

    /// Iteratively reweighted least squares: for the least scale, or else at a fixed `reach`.
    /// Returns the estimate, the steps made, and whether they converged.
    fn descend(
        &self,
        mut estimate: Estimate,
        reach: Option<f64>,
        steps: usize,
        tolerance: f64,
    ) -> Result<(Estimate, usize, bool)> {
        let mut weights = Buffer::zeroed(self.design.rows())?;
        for step in 1..=steps {
            let scale = estimate.scale;
            let rounding = self.rounding(&estimate.fit);
            let residuals = self.of(&estimate.residuals);
            let own_reach = reach.unwrap_or(SCALE_REACH * scale);
            residuals.weigh(own_reach, &mut weights)?;
            let rows = Rows::Weighted(&weights);
            let Some(refit) = self.design.fit(
                self.context,
                self.responses,
                rows,
                Some(&estimate.fit.terms),
            )?
            else {
                return Ok((estimate, step, true));
            };
            let sums = residuals.sums(own_reach)?;
            let stretch =
                (sums.weight / sums.slope.max(f64::MIN_POSITIVE)).clamp(1.0, MOST_STRETCH);
            let mut next = self.moved(&estimate, &refit, stretch, reach)?;
            if next.objective > estimate.objective {
                next = self.moved(&estimate, &refit, 1.0, reach)?;
            }
            // Only the scale of the S-estimate counts, and it settles far sooner than its fit.
            let change = match reach {
                None => scale - next.scale,
                Some(_) => self.distance(&estimate, &next, &weights)?,
            };
            estimate = next;
            if change <= tolerance * scale + rounding {
                return Ok((estimate, step, true));
            }
        }
        Ok((estimate, steps, false))
    }

    /// The estimate that lies `stretch` times as far as the refit.
    fn moved(
        &self,
        from: &Estimate,
        refit: &LinearModel,
        stretch: f64,
        reach: Option<f64>,
    ) -> Result<Estimate> {
        let mut fit = refit.clone();
        for (term, old) in fit.terms.iter_mut().zip(&from.fit.terms) {
            *term = bounded(*term + (stretch - 1.0) * (*term - old));
        }
        let residuals = self.residuals(&fit)?;
        let objective = match reach {
            None => {
                self.of(&residuals)
                    .scale(self.target, Some(from.scale), self.rounding(&fit))?
            }
            Some(reach) => self.of(&residuals).sums(reach)?.rho,
        };
        Ok(Estimate {
            fit,
            residuals,
            scale: reach.map_or(objective, |_| from.scale),
            objective,
        })
    }

    /// The largest move among the rows that have a weight.
    fn distance(&self, from: &Estimate, to: &Estimate, weights: &[f64]) -> Result<f64> {
        let pieces = self.context.map_ranges(weights.len(), CHUNK, |rows| {
            let pairs = from.residuals[rows.clone()]
                .iter()
                .zip(&to.residuals[rows.clone()])
                .zip(&weights[rows]);
            // Positive floats compare as their bits do, and that vectorises.
            Ok(vectorized!(
                self.context,
                pairs.fold(0, |most, ((a, b), weight)| (bounded(a - b) * weight)
                    .abs()
                    .to_bits()
                    .max(most))
            ))
        })?;
        Ok(f64::from_bits(pieces.into_iter().max().unwrap_or(0)))
    }
}
