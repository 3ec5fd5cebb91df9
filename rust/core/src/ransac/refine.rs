//! Grows a trial's rough model into a fit with a noise level, and weighs the evidence for it.
//!
//! First come concentration steps, as in FAST-LTS (Rousseeuw and Van Driessen 2006): refit on the
//! nearest rows. Then the model is refitted on all rows that its own noise level admits.

use super::contest::Trial;
use super::electorate::Electorate;
use super::learner::Learner;
use super::noise::{Evidence, Noise, Residuals};
use super::problem::Problem;
use crate::Result;
use crate::linear::Rows;
use crate::numeric::{NORMAL_MAD, order_statistics, try_collect, zeroed_vec};

/// Concentration ends when a step leaves more than this share of the distance.
const STALL: f64 = 0.95;
const MOST_CONCENTRATIONS: usize = 20;
const MOST_GROWTHS: usize = 8;

/// A mended group counts its rows within this many times the distance that held the nearest half.
const MEND_BAND: f64 = 3.0;

/// For rounded targets, in steps: the noise that EM starts from, which takes in the next levels if
/// they are well filled, and the least that it ends at, which leaves them out if they are not.
const FIRST_STEPS: f64 = 0.7;
const LEAST_STEPS: f64 = 0.22;

/// A row outside the fit gets room for the error of its prediction, up to this variance.
const MOST_LEVERAGE: f64 = 10.0;

/// The evidence of `n` remote rows that agree is this times `sqrt(n)`: enough to settle a slope that
/// the other rows leave open, and never enough to overrule them.
const REMOTE_EVIDENCE: f64 = 2.0;

#[derive(Clone)]
pub(super) struct Candidate<M> {
    pub trial: Trial<M>,
    /// For each target, the distance at which outliers begin.
    pub cuts: Vec<f64>,
    /// Of the electorate's rows.
    pub inliers: Vec<bool>,
    /// The share of the votes that is in the core.
    pub core_share: f64,
    /// The noise as a share of the horizon, in the noisiest target.
    pub relative_noise: f64,
    pub evidence: Evidence,
}

pub(super) struct Refiner<'a, L: Learner> {
    pub problem: &'a Problem<'a, L>,
    pub electorate: Electorate<L>,
}

impl<L: Learner> Refiner<'_, L> {
    /// One target after another, with infinity for what overflowed.
    fn residuals(&self, model: &L::Model) -> Result<Vec<f64>> {
        let learner = &self.electorate.learner;
        let mut residuals = zeroed_vec(learner.responses().values.len())?;
        learner.predict(self.problem.context, model, &mut residuals)?;
        for (fitted, y) in residuals.iter_mut().zip(&*learner.responses().values) {
            *fitted = if fitted.is_nan() { f64::INFINITY } else { y - *fitted };
        }

        Ok(residuals)
    }

    /// Each row's distance from the model, with every target in its own unit.
    fn distances(&self, residuals: &[f64]) -> Result<Vec<f64>> {
        let Electorate { votes, horizons, .. } = &self.electorate;
        let mut distances =
            try_collect(residuals[..votes.len()].iter().map(|residual| residual.abs()))?;
        for (residuals, horizon) in residuals.chunks_exact(votes.len()).zip(horizons).skip(1) {
            let unit = (horizons[0] / horizon).clamp(f64::MIN_POSITIVE, f64::MAX);
            distances
                .iter_mut()
                .zip(residuals)
                .for_each(|(sum, residual)| *sum += residual.abs() * unit);
        }
        Ok(distances)
    }

    /// The distances that take in the given shares of the votes, beyond the rows that any fit passes.
    fn quantiles<const N: usize>(&self, distances: &[f64], shares: [f64; N]) -> Result<[f64; N]> {
        let ballot = &self.electorate.ballot;
        let passed = self.electorate.learner.unknowns().min(ballot.len() - 1);
        let ranks = shares.map(|share| {
            let beyond = passed + (0.6 * share * (ballot.len() - passed) as f64) as usize;
            ((share * ballot.len() as f64) as usize).max(beyond).min(ballot.len() - 1)
        });
        order_statistics(self.problem.context, ballot, |&row| distances[row as usize].abs(), ranks)
    }

    /// How closely a trial's model holds the given shares of the rows.
    pub fn closeness<const N: usize>(
        &self,
        model: &L::Model,
        shares: [f64; N],
    ) -> Result<[f64; N]> {
        let residuals = self.residuals(model)?;
        if self.electorate.horizons.len() == 1 {
            return self.quantiles(&residuals, shares);
        }
        self.quantiles(&self.distances(&residuals)?, shares)
    }

    /// Replaces the model if the new one exists and the caller accepts it.
    fn adopt(&self, trial: &mut Trial<L::Model>, model: Option<L::Model>) -> Result<bool> {
        match model {
            Some(model) if self.problem.accepts_model(&model, &trial.sample)? => {
                trial.model = model
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn refit(&self, trial: &mut Trial<L::Model>, rows: &[bool]) -> Result<bool> {
        self.problem.context.check()?;
        let model = self.electorate.learner.fit(
            self.problem.context,
            Rows::Masked(rows),
            Some(&trial.model),
        )?;
        self.adopt(trial, model)
    }

    /// Looks for a structure that holds about `share` of the rows or more. A share above a half
    /// starts from the plain fit to all rows.
    pub fn refine(
        &self,
        mut trial: Trial<L::Model>,
        share: f64,
    ) -> Result<Option<Candidate<L::Model>>> {
        let votes = &self.electorate.votes;
        let mut kept = try_collect(votes.iter().map(|&vote| vote > 0.0))?;
        if share > 0.5 {
            self.refit(&mut trial, &kept)?;
        }
        let mut previous = f64::INFINITY;
        for step in 0..MOST_CONCENTRATIONS {
            let distances = self.distances(&self.residuals(&trial.model)?)?;
            let [level] = self.quantiles(&distances, [share])?;
            if share == 1.0 || (step > 0 && level >= STALL * previous) {
                previous = level;
                break;
            }
            previous = level;
            for ((kept, distance), vote) in kept.iter_mut().zip(distances).zip(votes) {
                *kept = (distance <= level) & (*vote > 0.0);
            }
            if !self.refit(&mut trial, &kept)? {
                break;
            }
        }
        let mended = self.electorate.learner.mend(
            self.problem.context,
            &trial.model,
            votes,
            MEND_BAND * previous,
        )?;
        self.adopt(&mut trial, mended)?;
        self.grow(trial, kept, share.min(0.5))
    }

    fn residuals_of<'r>(
        &'r self,
        model: &L::Model,
        residuals: &'r [f64],
        target: usize,
    ) -> Residuals<'r> {
        let Electorate { learner, votes, horizons, steps, .. } = &self.electorate;
        let responses = learner.responses();
        let floor =
            learner.rounding(model, target) + responses.spreads[target].rounding(responses.epsilon);
        Residuals {
            values: &residuals[target * votes.len()..][..votes.len()],
            targets: responses.target(target),
            votes,
            unknowns: learner.unknowns() as f64,
            floor: floor.max(LEAST_STEPS * steps[target]).clamp(f64::MIN_POSITIVE, f64::MAX),
            horizon: horizons[target],
        }
    }

    fn grow(
        &self,
        mut trial: Trial<L::Model>,
        mut kept: Vec<bool>,
        share: f64,
    ) -> Result<Option<Candidate<L::Model>>> {
        let Electorate { learner, votes, horizons, steps, .. } = &self.electorate;
        let (context, unknowns, total) =
            (self.problem.context, learner.unknowns() as f64, votes.iter().sum::<f64>());
        let mut residuals = self.residuals(&trial.model)?;
        let mut noises = Vec::new();
        for (values, step) in residuals.chunks_exact(votes.len()).zip(steps) {
            // The nearest rows of a small sample are nearer than the noise is.
            let overfit = 1.0 + 2.0 * unknowns / (share * total);
            let sigma = self.quantiles(values, [share])?[0] / NORMAL_MAD * overfit;
            noises.push(Noise::guess(sigma.max(FIRST_STEPS * step), 2.0 * share * total));
        }

        for step in 0..=MOST_GROWTHS {
            for (target, noise) in noises.iter_mut().enumerate() {
                match self.residuals_of(&trial.model, &residuals, target).fit(context, *noise) {
                    Some(fitted) => *noise = fitted,
                    None => return Ok(None),
                }
            }
            let leverages = learner.leverages(context, &trial.model)?;
            let mut admitted = vec![true; kept.len()];
            for (noise, residuals) in noises.iter().zip(residuals.chunks_exact(kept.len())) {
                let cut = noise.cut(unknowns);
                for (row, (admitted, residual)) in admitted.iter_mut().zip(residuals).enumerate() {
                    let leverage = leverages.as_ref().map_or(0.0, |leverages| leverages[row]);
                    let variance = if kept[row] { 1.0 } else { 1.0 + leverage.min(MOST_LEVERAGE) };
                    *admitted &= (residual / cut).powi(2) <= variance;
                }
            }
            let changes = admitted.iter().zip(&kept).filter(|(now, before)| now != before).count();
            // In a large electorate the last few rows change nothing that matters here.
            let is_settled = step > 0 && changes <= kept.len() / 256;
            kept = admitted;
            if is_settled
                || step == MOST_GROWTHS
                || !kept.contains(&true)
                || !self.refit(&mut trial, &kept)?
            {
                break;
            }
            residuals = self.residuals(&trial.model)?;
        }

        let evidence = |(target, &noise): (usize, &Noise)| {
            self.residuals_of(&trial.model, &residuals, target).evidence(noise)
        };
        let remote = (0..kept.len())
            .filter(|&row| kept[row] && votes[row] == 0.0)
            .map(|row| self.electorate.weights[row]);
        let of_remote = Evidence::flat(REMOTE_EVIDENCE * remote.sum::<f64>().sqrt());
        let evidence = noises.iter().enumerate().map(evidence).fold(of_remote, Evidence::plus);
        Ok(evidence.overall.is_finite().then(|| Candidate {
            cuts: noises.iter().map(|noise| noise.cut(unknowns)).collect(),
            core_share: noises.iter().map(|noise| noise.core / total).fold(1.0, f64::min),
            relative_noise: noises
                .iter()
                .zip(horizons)
                .map(|(noise, horizon)| noise.sigma / horizon)
                .fold(0.0, f64::max),
            evidence,
            inliers: kept,
            trial,
        }))
    }

    /// For data too small to show a noise level: every row is an inlier.
    pub fn accept_all(&self, trial: Trial<L::Model>) -> Result<Candidate<L::Model>> {
        let residuals = self.residuals(&trial.model)?;
        let cut = |target: usize| {
            let Residuals { values, floor, .. } =
                self.residuals_of(&trial.model, &residuals, target);
            3.0 * values.iter().fold(floor, |largest, value| value.abs().max(largest))
        };
        Ok(Candidate {
            cuts: (0..self.electorate.horizons.len()).map(cut).collect(),
            inliers: vec![true; self.electorate.votes.len()],
            core_share: 1.0,
            relative_noise: 1.0,
            evidence: Evidence::flat(f64::NEG_INFINITY),
            trial,
        })
    }
}
