//! The search at a given threshold: the most inliers win, and then the least squared residual.

use super::model::{Model, Support, Trial};
use super::search::{Consensus, Outcome, Scoring, Search, Verdict};
use super::stopping::trials_for;
use crate::Result;
use crate::numeric::zeroed_vec;

/// At a sound threshold the inliers stand after about five refits. At a very tight one they drift
/// on and on, so refits end within this range, sooner the more values each has to read.
const REFITS: (usize, usize) = (10, 50);
const REFIT_VALUES: usize = 1 << 24;

pub(crate) fn find_consensus<M: Model>(
    mut search: Search<M>,
    threshold: f64,
) -> Result<Outcome<M::Fit>> {
    let mut scoring = InlierCount {
        model: search.model,
        threshold,
        total_weight: search.sampler.total_weight(),
        sample_size: search.sampler.size(),
        stop_probability: search.limits.stop_probability,
        best: None,
    };
    search.run(&mut scoring, u64::MAX)?;
    let consensus = scoring
        .best
        .map(|(trial, _)| optimise_locally(&search, trial, threshold));
    Ok(search.conclude(consensus.transpose()?))
}

struct InlierCount<'a, M: Model> {
    model: &'a M,
    threshold: f64,
    total_weight: f64,
    sample_size: usize,
    stop_probability: f64,
    best: Option<(Trial<M::Fit>, Support)>,
}

impl<M: Model> Scoring<M::Fit> for InlierCount<'_, M> {
    type Score = Support;

    fn score(&self, fits: &[&M::Fit]) -> Result<Vec<Support>> {
        self.model.supports(
            fits,
            self.threshold,
            self.best.as_ref().map_or(0.0, |best| best.1.weight),
        )
    }

    fn judge(&mut self, trial: Trial<M::Fit>, support: Support) -> Result<Verdict> {
        Ok(match &self.best {
            _ if support.weight == 0.0 => Verdict::Lost,
            Some((_, best)) if support.weight < best.weight => Verdict::Lost,
            // scikit-learn counts no skip for a tie.
            Some((_, best)) if support.weight == best.weight && support.squares >= best.squares => {
                Verdict::Kept
            }
            _ => {
                let is_enough = self.model.is_good_enough(&trial.fit, self.threshold)?;
                let share = support.weight / self.total_weight;
                let needed = trials_for(share, self.sample_size, self.stop_probability);
                self.best = Some((trial, support));
                Verdict::Needs(if is_enough { 0 } else { needed })
            }
        })
    }
}

/// Refits the winner on its inliers until they stop changing, for as long as it stays valid.
fn optimise_locally<M: Model>(
    search: &Search<M>,
    mut trial: Trial<M::Fit>,
    threshold: f64,
) -> Result<Consensus<M::Fit>> {
    let (model, rows) = (search.model, search.sampler.rows());
    let least = search.sampler.size().min(model.unknowns());
    let most = (REFIT_VALUES / (rows * model.unknowns()))
        .clamp(REFITS.0, REFITS.1)
        .min(M::MOST_REFITS);
    let mut inliers = zeroed_vec(rows)?;
    let count = model
        .mark_inliers(&trial.fit, threshold, &mut inliers)?
        .count;
    // At threshold 0 the inliers lie on the model already, and a refit could only add rounding.
    for _ in 0..if count >= least && threshold != 0.0 {
        most
    } else {
        0
    } {
        let Some(refitted) = model.refit(&trial, &inliers)? else {
            break;
        };
        let marked = model.mark_inliers(&refitted, threshold, &mut inliers)?;
        if marked.count < least {
            model.mark_inliers(&trial.fit, threshold, &mut inliers)?;
            break;
        }
        trial.fit = refitted;
        if !marked.has_changed {
            break;
        }
    }
    Ok(Consensus {
        fit: trial.fit,
        inliers,
        threshold,
    })
}
