//! Grows a trial's rough model into a fit with a noise level, and weighs the evidence for it.
//!
//! First come concentration steps, as in FAST-LTS (Rousseeuw and Van Driessen 2006): refit on the
//! nearest rows. Then the model is refitted on all rows that its own noise level admits.

use super::contest::Trial;
use super::electorate::Electorate;
use super::learner::Learner;
use super::noise::{Evidence, Noise, Residuals};
use super::problem::Problem;
use super::remoteness::has_plenty_of_rows;
use crate::Result;
use crate::linear::Rows;
use crate::numeric::{NORMAL_MAD, order_statistics, try_collect, zeroed_vec};
use crate::parallel::vectorized;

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

/// Fewer remote rows than this near a fit cannot show whether they follow it.
const LEAST_CLOUD: usize = 20;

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
    /// Whether the band merely cuts through a cloud of remote rows. Those inside it are then there
    /// by chance, and their leverage would tilt a refit.
    pub grazes_remote_rows: bool,
}

pub(super) struct Refiner<'a, L: Learner> {
    pub problem: &'a Problem<'a, L>,
    pub electorate: Electorate<L>,
}

impl<L: Learner> Refiner<'_, L> {
    /// One target after another, with infinity for what overflowed.
    fn residuals(&self, learner: &L, model: &L::Model) -> Result<Vec<f64>> {
        let mut residuals = zeroed_vec(learner.responses().values.len())?;
        learner.predict(self.problem.context, model, &mut residuals)?;
        for (fitted, y) in residuals.iter_mut().zip(&*learner.responses().values) {
            *fitted = if fitted.is_nan() { f64::INFINITY } else { y - *fitted };
        }

        Ok(residuals)
    }

    /// Each row's distance from the model, with every target in its own unit.
    fn distances(&self, learner: &L, model: &L::Model) -> Result<Vec<f64>> {
        let (horizons, mut residuals) =
            (&self.electorate.horizons, self.residuals(learner, model)?);
        let (distances, others) = residuals.split_at_mut(learner.responses().rows());
        distances.iter_mut().for_each(|residual| *residual = residual.abs());
        for (residuals, horizon) in others.chunks_exact(distances.len()).zip(&horizons[1..]) {
            let unit = (horizons[0] / horizon).clamp(f64::MIN_POSITIVE, f64::MAX);
            distances
                .iter_mut()
                .zip(residuals)
                .for_each(|(sum, residual)| *sum += residual.abs() * unit);
        }
        residuals.truncate(learner.responses().rows());
        Ok(residuals)
    }

    /// The rank that takes in a share of so many rows, and more than those that any fit passes.
    fn rank_of(&self, share: f64, rows: usize) -> usize {
        let passed = self.electorate.learner.unknowns().min(rows - 1);
        let beyond = passed + (0.6 * share * (rows - passed) as f64) as usize;
        ((share * rows as f64) as usize).max(beyond).min(rows - 1)
    }

    /// The size of residual that takes in a share of the votes.
    fn quantile(&self, residuals: &[f64], share: f64) -> Result<f64> {
        let (ballot, size) = (&self.electorate.ballot, |&row: &u32| residuals[row as usize].abs());
        Ok(order_statistics(
            self.problem.context,
            ballot,
            size,
            [self.rank_of(share, ballot.len())],
        )?[0])
    }

    /// How closely a trial's model holds the given shares of the panel.
    pub fn closeness<const N: usize>(
        &self,
        model: &L::Model,
        shares: [f64; N],
    ) -> Result<[f64; N]> {
        let distances = self.distances(&self.electorate.panel, model)?;
        let ranks = shares.map(|share| self.rank_of(share, distances.len()));
        order_statistics(self.problem.context, &distances, |&distance| distance, ranks)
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
            let distances = self.distances(&self.electorate.learner, &trial.model)?;
            let level = self.quantile(&distances, share)?;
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
            total_votes: self.electorate.total_votes,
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
        let Electorate { learner, votes, steps, .. } = &self.electorate;
        let (context, unknowns, total) =
            (self.problem.context, learner.unknowns() as f64, self.electorate.total_votes);
        let mut residuals = self.residuals(learner, &trial.model)?;
        let mut noises = Vec::new();
        for (values, step) in residuals.chunks_exact(votes.len()).zip(steps) {
            // The nearest rows of a small sample are nearer than the noise is.
            let overfit = 1.0 + 2.0 * unknowns / (share * total);
            let sigma = self.quantile(values, share)? / NORMAL_MAD * overfit;
            noises.push(Noise::guess(sigma.max(FIRST_STEPS * step), 2.0 * share * total));
        }

        // On few rows, growth can run on past the best fit, so every step is weighed.
        let weighs_every_step = !has_plenty_of_rows(kept.len(), learner.unknowns());
        let mut best: Option<Candidate<L::Model>> = None;
        for step in 0..=MOST_GROWTHS {
            for (target, noise) in noises.iter_mut().enumerate() {
                match self.residuals_of(&trial.model, &residuals, target).fit(context, *noise) {
                    Some(fitted) => *noise = fitted,
                    None => return Ok(best),
                }
            }
            let mut room = learner
                .leverages(context, &trial.model)?
                .map_or_else(|| zeroed_vec(kept.len()), Ok)?;
            let mut admitted = vec![true; kept.len()];
            vectorized!(context, {
                for (room, &kept) in room.iter_mut().zip(&kept) {
                    *room = if kept { 1.0 } else { 1.0 + room.min(MOST_LEVERAGE) };
                }
                for (noise, residuals) in noises.iter().zip(residuals.chunks_exact(kept.len())) {
                    let unit = noise.cut(unknowns).recip();
                    for ((admitted, residual), room) in
                        admitted.iter_mut().zip(residuals).zip(&room)
                    {
                        *admitted &= (residual * unit) * (residual * unit) <= *room;
                    }
                }
            });
            let changes = admitted.iter().zip(&kept).filter(|(now, before)| now != before).count();
            // In a large electorate the last few rows change nothing that matters here.
            let is_settled = step > 0 && changes <= kept.len() / 256;
            let is_last = is_settled || step == MOST_GROWTHS || !admitted.contains(&true);
            let weighed = trial.clone();
            let is_last = is_last || !self.refit(&mut trial, &admitted)?;
            if is_last || (weighs_every_step && step > 0) {
                let candidate = self.weigh(weighed, &residuals, &noises, &admitted);
                best = [best, candidate]
                    .into_iter()
                    .flatten()
                    .max_by(|a, b| a.evidence.overall.total_cmp(&b.evidence.overall));
            }
            if is_last {
                break;
            }
            (kept, residuals) = (admitted, self.residuals(learner, &trial.model)?);
        }
        Ok(best)
    }

    fn weigh(
        &self,
        trial: Trial<L::Model>,
        residuals: &[f64],
        noises: &[Noise],
        inliers: &[bool],
    ) -> Option<Candidate<L::Model>> {
        let Electorate { learner, weights, votes, total_votes, horizons, .. } = &self.electorate;
        let remote = (0..inliers.len())
            .filter(|&row| inliers[row] && votes[row] == 0.0)
            .map(|row| weights[row]);
        let of_remote = Evidence::flat(REMOTE_EVIDENCE * remote.sum::<f64>().sqrt());
        let of_target = |(target, &noise)| {
            self.residuals_of(&trial.model, residuals, target).evidence(self.problem.context, noise)
        };
        let evidence = noises.iter().enumerate().map(of_target).fold(of_remote, Evidence::plus);
        let remote_within = |cuts: f64| {
            let reach = cuts * noises[0].cut(learner.unknowns() as f64);
            votes
                .iter()
                .zip(residuals)
                .filter(|&(&vote, residual)| vote == 0.0 && residual.abs() <= reach)
                .count()
        };
        let (inside, near) = (remote_within(1.0), remote_within(2.0));
        evidence.overall.is_finite().then(|| Candidate {
            grazes_remote_rows: near >= LEAST_CLOUD && 3 * near >= 4 * inside,
            cuts: noises.iter().map(|noise| noise.cut(learner.unknowns() as f64)).collect(),
            core_share: noises.iter().map(|noise| noise.core / total_votes).fold(1.0, f64::min),
            relative_noise: noises
                .iter()
                .zip(horizons)
                .map(|(noise, horizon)| noise.sigma / horizon)
                .fold(0.0, f64::max),
            evidence,
            inliers: inliers.to_vec(),
            trial,
        })
    }

    /// For data too small to show a noise level: every row is an inlier.
    pub fn accept_all(&self, trial: Trial<L::Model>) -> Result<Candidate<L::Model>> {
        let residuals = self.residuals(&self.electorate.learner, &trial.model)?;
        let cut = |target: usize| {
            let Residuals { values, floor, .. } =
                self.residuals_of(&trial.model, &residuals, target);
            3.0 * values.iter().fold(floor, |largest, value| value.abs().max(largest))
        };
        Ok(Candidate {
            cuts: (0..self.electorate.horizons.len()).map(cut).collect(),
            inliers: vec![true; self.electorate.votes.len()],
            core_share: 1.0,
            grazes_remote_rows: false,
            relative_noise: 1.0,
            evidence: Evidence::flat(f64::NEG_INFINITY),
            trial,
        })
    }
}
