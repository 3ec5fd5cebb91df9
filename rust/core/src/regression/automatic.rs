//! The fit without a threshold. A gentle start and the best trials are climbed by EM, and the
//! highest [objective](super::objective) wins.

use super::finish::{finish, threshold};
use super::learner::Learner;
use super::objective::{Candidate, Guess, observations};
use super::problem::Problem;
use super::screen::{Screened, screen};
use crate::Result;
use crate::error::overflow;
use crate::linear::SAMPLE_ROWS_PER_UNKNOWN;
use crate::numeric::{NORMAL_MAD, Random, Spread, mean_difference, try_collect, zeroed_vec};
use crate::ransac::{Model, Outcome, Search, Shortlist, Trial, trials_for};
use crate::robust::{Bounds, Sample, Tails, capped_weights, concentrate, huber, trimmed_distance};

/// The rows of the scoring sample.
pub(super) fn sample_size(unknowns: usize) -> usize {
    2048.max(SAMPLE_ROWS_PER_UNKNOWN * unknowns)
}

/// The rows of the panel, on which trials are ranked.
pub(super) fn panel_size(unknowns: usize) -> usize {
    320.max(4 * unknowns)
}

/// With fewer rows per unknown than this there are many local optima, so more starts are climbed.
const FEW_ROWS: usize = 16;

/// A trial replaces the gentle start if it leaves less than this share of its trimmed spread.
const CLEARLY_CLOSER: f64 = 0.8;

/// Beyond this sample size, blind trials cost ever more and find ever less, so they taper off.
const BLIND_SAMPLE_SIZE: f64 = 12.0;
const LEAST_BLIND_TRIALS: u64 = 4;

/// A minority is looked for with samples up to this size, in at most so many trials, if the noise
/// about the majority is this share of the spread of y.
const MINORITY_SAMPLE_SIZE: usize = 4;
const MINORITY_TRIALS: u64 = 300;
const BLUR: f64 = 0.25;

/// Rows are plainly no scatter if X explains this share of their variance.
const PLAIN_DEPENDENCE: f64 = 0.3;

/// The log likelihood per row that a minority must gain.
const MINORITY_MARGIN: f64 = 0.05;

/// How the final refit weighed the rows.
#[derive(Default)]
pub struct Weighting {
    /// The scale of the first target's noise, and its degrees of freedom. `None` for least squares.
    pub noise: Option<(f64, f64)>,
    /// The rows that had no say. Empty if all had.
    pub excluded: Vec<bool>,
}

pub(super) fn fit<L: Learner>(problem: &Problem<L>) -> Result<(Outcome<L::Fit>, Weighting)> {
    let context = problem.context;
    let whole = problem.learner;
    let responses = whole.responses();
    let unknowns = whole.unknowns();
    responses.check_range()?;
    let weights = responses
        .weights
        .as_deref()
        .map(|given| capped_weights(given, unknowns))
        .transpose()?;
    // The samples do not depend on the seed, so that it moves the fit less.
    let mut random = Random::new(0, 0);
    let size = sample_size(unknowns);
    let screened = screen(
        Sample::draw(context, whole, weights.as_deref(), size, &mut random)?,
        responses.rows(),
    )?;
    let panel = screened.sample.thin(panel_size(unknowns), &mut random)?;

    let mut search = problem.search(weights.as_deref())?;
    let Some(winner) = Contest::run(problem, &screened, &panel, &mut search)? else {
        if problem.callbacks.is_none() && search.trials() > 0 {
            return Err(overflow());
        }
        return Ok((search.conclude(None), Weighting::default()));
    };
    let excluded = screened.exclusions.mask(context, whole)?;
    let noise = Some((winner.mixtures[0].scale, winner.mixtures[0].tails.freedom()));
    let consensus = finish(problem, &screened.sample, winner, &excluded)?;
    Ok((
        search.conclude(Some(consensus)),
        Weighting { noise, excluded },
    ))
}

struct Contest<'a, L: Learner> {
    problem: &'a Problem<'a, L>,
    sample: &'a Sample<'a, L>,
    panel: &'a Sample<'a, L>,
    bounds: Vec<Bounds>,
    gentle: Candidate<L::Fit>,
    leader: Candidate<L::Fit>,
    to_beat: f64,
}

impl<'a, L: Learner> Contest<'a, L> {
    /// `None` if no trial is valid.
    fn run(
        problem: &'a Problem<'a, L>,
        screened: &'a Screened<'a, L>,
        panel: &'a Sample<'a, L>,
        search: &mut Search<Problem<L>>,
    ) -> Result<Option<Candidate<L::Fit>>> {
        let size = problem.settings.min_samples;
        let probability = search.limits.stop_probability;
        let shortlist = |share: f64| {
            let places = if has_few_rows(&screened.sample) { 8 } else { 2 };
            let cost = move |fit: &L::Fit, to_beat| trimmed_distance(panel, fit, share, to_beat);
            Shortlist::new(
                problem.context,
                places,
                panel.len() * (problem.unknowns() + 8),
                cost,
            )
        };
        // A poor fit has a wide threshold and so seems to hold every row. Whatever the leader looks
        // like, the search goes on until it would have found any other majority.
        let blind = |share: f64| trials_for(share, size, probability.clamp(0.99, 0.999));
        let affordable = L::MOST_BLIND_TRIALS * (BLIND_SAMPLE_SIZE / size as f64).min(1.0).powi(3);
        let mut best = shortlist(0.5);
        search.run(
            &mut best,
            blind(0.5).min(LEAST_BLIND_TRIALS.max(affordable as u64)),
        )?;
        while best.trials().next().is_none() && search.has_trials_left() {
            search.run(&mut best, 2 * search.trials())?;
        }
        let mut starts: Vec<_> = best.trials().cloned().collect();
        let Some(first) = starts.first() else {
            return Ok(None);
        };
        let mut contest = Self::new(problem, screened, panel, first)?;
        contest.enter_majorities(starts.clone())?;

        if size <= MINORITY_SAMPLE_SIZE && contest.may_hide_a_minority()? {
            let mut tightest = shortlist(0.2);
            search.run(
                &mut tightest,
                search.trials() + blind(0.25).min(MINORITY_TRIALS),
            )?;
            contest.enter_minorities(tightest.trials().chain([first]).cloned().collect())?;
        }
        let threshold = threshold(problem, &contest.leader)?;
        if !problem.is_good_enough(&contest.leader.trial.fit, threshold)? {
            let share = screened.share * contest.leader.inlier_share();
            search.run(&mut best, trials_for(share, size, probability))?;
            let is_new =
                |trial: &&Trial<_>| starts.iter().all(|start| start.sample != trial.sample);
            starts = best.trials().filter(is_new).cloned().collect();
            if !starts.is_empty() {
                contest.enter_majorities(starts)?;
            }
        }
        contest.polish().map(Some)
    }

    /// The gentle fit leads, or the `first` trial itself if the caller rejects that.
    fn new(
        problem: &'a Problem<'a, L>,
        screened: &'a Screened<'a, L>,
        panel: &'a Sample<'a, L>,
        first: &Trial<L::Fit>,
    ) -> Result<Self> {
        let sample = &screened.sample;
        let rough = Trial {
            fit: huber(sample)?.unwrap_or_else(|| first.fit.clone()),
            ..first.clone()
        };
        let bounds_of = |(target, least_scale): (usize, &f64)| {
            let y_range = sample.y_range(target)?;
            let rounding = sample.regressor.rounding(&rough.fit, target);
            Ok(Bounds {
                least_scale: least_scale.max(rounding).clamp(f64::MIN_POSITIVE, f64::MAX),
                // Sound rows are a majority of all rows, and the remote ones are among the others.
                least_sound_share: (0.5 / screened.near_share).min(0.85),
                y_range,
                unknowns: problem.unknowns() as f64,
            })
        };
        let bounds = screened
            .least_scales
            .iter()
            .enumerate()
            .map(bounds_of)
            .collect::<Result<Vec<_>>>()?;
        let gentle = Candidate::new(sample, rough, Guess::Most, &bounds)?.climb(sample, true)?;
        let (leader, to_beat) = if problem.accepts_model(&gentle.trial.fit, &first.sample)? {
            (gentle.clone(), gentle.evidence())
        } else {
            (
                Candidate::new(sample, first.clone(), Guess::Most, &bounds)?
                    .climb(sample, false)?,
                f64::MIN,
            )
        };
        Ok(Self {
            problem,
            sample,
            panel,
            bounds,
            gentle,
            leader,
            to_beat,
        })
    }

    /// Concentrates the trials on a share of the rows. The closest comes first, and none that is
    /// much the same as a closer one. The first trial has a head start.
    fn concentrated(&self, trials: Vec<Trial<L::Fit>>, share: f64) -> Result<Vec<Trial<L::Fit>>> {
        let panel = self.panel;
        let mut starts = panel
            .context
            .map(trials.into_iter(), |Trial { fit, sample }| {
                let (spread, fit) = concentrate(panel, fit, share)?;
                Ok((spread, panel.fitted(&fit)?, Trial { fit, sample }))
            })?;
        starts[0].0 *= CLEARLY_CLOSER;
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        starts.truncate(if has_few_rows(self.sample) {
            usize::MAX
        } else {
            1
        });
        let mut distinct: Vec<(Vec<f64>, Trial<L::Fit>)> = Vec::new();
        for (spread, fitted, trial) in starts {
            if distinct
                .iter()
                .all(|(other, _)| mean_difference(other, &fitted) > spread)
            {
                distinct.push((fitted, trial));
            }
        }
        Ok(distinct.into_iter().map(|(_, trial)| trial).collect())
    }

    fn enter_majorities(&mut self, mut trials: Vec<Trial<L::Fit>>) -> Result<()> {
        trials.insert(0, self.gentle.trial.clone());
        let sample = self.sample;
        let mut starts = Vec::new();
        for trial in self.concentrated(trials, 0.5)? {
            let plain = Candidate::new(sample, trial, Guess::Most, &self.bounds)?;
            let beside = Candidate::new(
                sample,
                plain.trial.clone(),
                Guess::BesideALine,
                &self.bounds,
            )?;
            starts.extend(beside.with_lines(sample)?);
            let scale = plain.mixtures[0].scale;
            let leads_to_gentle = mean_difference(&plain.fitted, &self.gentle.fitted) < scale / 2.0
                && self.gentle.mixtures[0].scale < 1.5 * scale;
            starts.extend((!leads_to_gentle).then_some(plain));
        }
        for candidate in sample
            .context
            .map(starts.into_iter(), |start| start.climb(sample, true))?
        {
            if candidate.inlier_share() >= self.bounds[0].least_sound_share {
                self.enter(candidate, 0.0)?;
            }
        }
        Ok(())
    }

    /// Whether the leader is a blur, and the rows far from it could be scatter that ignores X.
    fn may_hide_a_minority(&self) -> Result<bool> {
        let sample = self.sample;
        let spreads = &self.sample.regressor.responses().spreads;
        let mut targets = self.leader.mixtures.iter().zip(spreads);
        if !targets.all(|(mixture, spread)| mixture.scale > BLUR * spread.deviation / NORMAL_MAD) {
            return Ok(false);
        }
        let mut distances = sample.distances(self.leader.fitted.clone());
        let middle = sample.order_statistic(&distances, sample.len() / 2)?;
        distances
            .iter_mut()
            .for_each(|distance| *distance = f64::from(*distance > middle));
        Ok(!sample.depends_on_x(&distances, 0, PLAIN_DEPENDENCE)?)
    }

    fn enter_minorities(&mut self, trials: Vec<Trial<L::Fit>>) -> Result<()> {
        let sample = self.sample;
        let bounds = try_collect(self.bounds.iter().map(|&bounds| Bounds {
            least_sound_share: 0.1,
            ..bounds
        }))?;
        let candidates = sample
            .context
            .map(self.concentrated(trials, 0.2)?.into_iter(), |trial| {
                Candidate::new(sample, trial, Guess::Minority, &bounds)?.climb(sample, true)
            })?;
        let charge = MINORITY_MARGIN * sample.size;
        for candidate in candidates {
            if candidate.objective(&self.gentle, sample.size) - charge > self.to_beat
                && self.is_a_line_in_scatter(&candidate)?
            {
                self.enter(candidate, charge)?;
            }
        }
        Ok(())
    }

    /// Whether a minority has enough rows, is not flat, and leaves out only rows that ignore X.
    fn is_a_line_in_scatter(&self, candidate: &Candidate<L::Fit>) -> Result<bool> {
        let sample = self.sample;
        let mixture = candidate.mixtures[0];
        let rows = observations(sample, &candidate.fitted, 0);
        let mut soundness = zeroed_vec(sample.len())?;
        mixture.soundness(sample.context, rows, &mut soundness);
        let sound = rows
            .fitted
            .iter()
            .zip(&soundness)
            .filter(|(_, soundness)| **soundness > 0.5);
        let fitted = try_collect(sound.map(|(fitted, _)| *fitted))?;
        let left_out = try_collect(soundness.iter().map(|soundness| 1.0 - soundness))?;
        Ok(fitted.len() > 3 * self.problem.unknowns()
            && Spread::of(sample.context, &fitted)?.deviation / NORMAL_MAD > 3.0 * mixture.scale
            && !sample.depends_on_x(&left_out, 0, 0.0)?)
    }

    fn enter(&mut self, candidate: Candidate<L::Fit>, charge: f64) -> Result<()> {
        let objective = candidate.objective(&self.gentle, self.sample.size) - charge;
        let Trial { fit, sample } = &candidate.trial;
        if objective > self.to_beat && self.problem.accepts_model(fit, sample)? {
            (self.leader, self.to_beat) = (candidate, objective);
        }
        Ok(())
    }

    /// Settles the winner's noise. Heavy tails waste a few percent where the noise is normal.
    fn polish(mut self) -> Result<Candidate<L::Fit>> {
        if self
            .leader
            .mixtures
            .iter_mut()
            .fold(false, |any, mixture| mixture.spread_outliers() | any)
        {
            self.leader = self.leader.climb(self.sample, false)?;
        }
        let mut light = self.leader.clone();
        light
            .mixtures
            .iter_mut()
            .for_each(|mixture| mixture.tails = Tails::NearlyNormal);
        let light = light.climb(self.sample, false)?;
        Ok(if light.evidence() > self.leader.evidence() {
            light
        } else {
            self.leader
        })
    }
}

fn has_few_rows<L: Learner>(sample: &Sample<L>) -> bool {
    sample.len() < FEW_ROWS * sample.regressor.unknowns()
}
