//! Keeps the few trials of least cost, as starts for a local optimisation.

use super::model::Trial;
use super::search::{Scoring, TASK_WORK, Verdict};
use crate::Result;
use crate::parallel::Context;

pub(crate) struct Shortlist<'a, F, C> {
    context: &'a Context<'a>,
    capacity: usize,
    /// Takes a fit and the cost to beat, and returns the fit's cost. It may return infinity as soon as it
    /// knows that the fit loses.
    cost: C,
    /// Multiply-adds in one call of `cost`.
    work: usize,
    entries: Vec<(f64, Trial<F>)>,
}

impl<'a, F, C> Shortlist<'a, F, C> {
    pub fn new(context: &'a Context, capacity: usize, work: usize, cost: C) -> Self {
        Self {
            context,
            capacity,
            cost,
            work,
            entries: Vec::new(),
        }
    }

    /// The best comes first.
    pub fn trials(&self) -> impl Iterator<Item = &Trial<F>> {
        self.entries.iter().map(|(_, trial)| trial)
    }
}

impl<F: Sync, C: Fn(&F, f64) -> Result<f64> + Sync> Scoring<F> for Shortlist<'_, F, C> {
    type Score = f64;

    fn score(&self, fits: &[&F]) -> Result<Vec<f64>> {
        let to_beat = self
            .entries
            .get(self.capacity - 1)
            .map_or(f64::INFINITY, |last| last.0);
        let costs = self
            .context
            .map(fits.chunks(TASK_WORK.div_ceil(self.work)), |fits| {
                fits.iter()
                    .map(|fit| (self.cost)(fit, to_beat))
                    .collect::<Result<Vec<_>>>()
            })?;
        Ok(costs.concat())
    }

    fn judge(&mut self, trial: Trial<F>, cost: f64) -> Result<Verdict> {
        let place = self.entries.partition_point(|entry| entry.0 <= cost);
        if place == self.capacity {
            return Ok(Verdict::Lost);
        }
        self.entries.truncate(self.capacity - 1);
        self.entries.insert(place, (cost, trial));
        Ok(Verdict::Kept)
    }
}
