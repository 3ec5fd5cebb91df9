//! The search at a given threshold: the most inliers win, and then the least squared residual.

use super::model::{Model, Support, Trial};
use super::search::{Consensus, Outcome, Scoring, Search, Verdict};
use super::stopping::trials_for;
use crate::Result;
use crate::numeric::zeroed_vec;

/// At a sensible threshold the inliers stop changing after about five refits, but at a very tight one
/// they drift for ever. So all refits together may read this many values of X, which takes some tens
/// of milliseconds, and their number is kept between the two limits.
const REFIT_VALUES: usize = 1 << 24;
const MIN_REFIT_LIMIT: usize = 10;
const MAX_REFIT_LIMIT: usize = 50;

/// Runs the search to its end, and refits the winner on its inliers.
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
    let model = search.model;
    let rows = search.sampler.rows();
    let min_inliers = search.sampler.size().min(model.unknowns());
    let max_refits = (REFIT_VALUES / (rows * model.unknowns()))
        .clamp(MIN_REFIT_LIMIT, MAX_REFIT_LIMIT)
        .min(M::MAX_REFITS);
    let mut inliers = zeroed_vec(rows)?;
    let count = model
        .mark_inliers(&trial.fit, threshold, &mut inliers)?
        .count;
    // At threshold 0 the inliers lie on the model already, and a refit could only add rounding.
    let can_refit = count >= min_inliers && threshold != 0.0;
    let refits = if can_refit { max_refits } else { 0 };
    for _ in 0..refits {
        let Some(refitted) = model.refit(&trial, &inliers)? else {
            break;
        };
        let marked = model.mark_inliers(&refitted, threshold, &mut inliers)?;
        if marked.count < min_inliers {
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
