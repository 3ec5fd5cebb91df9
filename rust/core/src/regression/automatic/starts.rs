//! Starts for EM: the random trials that hold a share of the rows most closely.

use crate::Result;
use crate::numeric::mean_difference;
use crate::ransac::{Shortlist, Trial};
use crate::regression::trials::Learner;
use crate::robust::{Concentrated, Subsample, concentrate, trimmed_distance};

/// With fewer rows per unknown than this, the likelihood has many local maxima, so more trials are kept
/// and all go on to EM. Tuned on the small synthetic problems of the benchmark.
const FEW_ROWS_PER_UNKNOWN: usize = 16;
const KEPT_TRIALS_ON_FEW_ROWS: usize = 8;
const KEPT_TRIALS: usize = 2;

/// A trial displaces the preferred start only if its trimmed spread is below this share of that start's.
/// Otherwise the seed would choose between near equals.
const CLEARLY_CLOSER: f64 = 0.8;

pub(super) struct Starts<'a, L> {
    coarse: &'a Subsample<'a, L>,
    has_few_rows: bool,
}

impl<'a, L: Learner> Starts<'a, L> {
    pub fn new(scoring: &Subsample<L>, coarse: &'a Subsample<'a, L>) -> Self {
        let has_few_rows = scoring.len() < FEW_ROWS_PER_UNKNOWN * scoring.regressor.unknowns();
        Self {
            coarse,
            has_few_rows,
        }
    }

    /// An empty list for the trials that hold a `share` of the rows within the least distance.
    pub fn shortlist(
        &self,
        share: f64,
    ) -> Shortlist<'a, L::Fit, impl Fn(&L::Fit, f64) -> Result<f64> + Sync + use<'a, L>> {
        let coarse = self.coarse;
        let capacity = if self.has_few_rows {
            KEPT_TRIALS_ON_FEW_ROWS
        } else {
            KEPT_TRIALS
        };
        let cost = move |fit: &L::Fit, to_beat| trimmed_distance(coarse, fit, share, to_beat);
        Shortlist::new(coarse.context, capacity, coarse.scoring_work(), cost)
    }

    /// Concentrates the trials on a `share` of the rows, and returns those worth running EM from, closest
    /// first. The first trial is the preferred one.
    pub fn select(&self, trials: Vec<Trial<L::Fit>>, share: f64) -> Result<Vec<Trial<L::Fit>>> {
        let coarse = self.coarse;
        let mut starts = coarse
            .context
            .map(trials.into_iter(), |Trial { fit, sample }| {
                let Concentrated { fit, spread } = concentrate(coarse, fit, share)?;
                Ok(Start {
                    spread,
                    fitted: coarse.fitted(&fit)?,
                    trial: Trial { fit, sample },
                })
            })?;
        starts[0].spread *= CLEARLY_CLOSER;
        starts.sort_by(|a, b| a.spread.total_cmp(&b.spread));
        if !self.has_few_rows {
            starts.truncate(1);
        }
        let mut distinct: Vec<Start<L::Fit>> = Vec::new();
        for start in starts {
            let differs =
                |other: &Start<_>| mean_difference(&other.fitted, &start.fitted) > start.spread;
            if distinct.iter().all(differs) {
                distinct.push(start);
            }
        }
        Ok(distinct.into_iter().map(|start| start.trial).collect())
    }
}

struct Start<F> {
    trial: Trial<F>,
    spread: f64,
    fitted: Vec<f64>,
}
