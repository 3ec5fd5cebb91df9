//! Looks for a line that only a minority of the rows follows, among scatter that ignores X.
//!
//! On a real table, a tight minority is usually one group among several, and following it would be
//! wrong. So it is only accepted if the other rows show no relation at all. The limits below are tuned
//! on the real tables, and on the synthetic lines among 60% and 70% scatter.

use super::candidate::{Candidate, Guess, Refine, observations};
use super::contest::Contest;
use crate::Result;
use crate::numeric::{NORMAL_MAD, try_collect, zeroed_vec};
use crate::ransac::Trial;
use crate::regression::trials::Learner;
use crate::robust::{Bounds, Subsample};

/// A minority is only looked for if the leader's noise is over this share of the spread of y.
const MIN_NOISE_SHARE: f64 = 0.25;

/// The least share of the rows that a minority may have.
const MIN_SHARE: f64 = 0.1;

/// The log likelihood per row that a minority must gain, beyond what any candidate must.
const MARGIN_PER_ROW: f64 = 0.05;

/// A minority needs more than this many rows per unknown, since a few rows can line up by chance.
const MIN_ROWS_PER_UNKNOWN: usize = 3;

/// Whether the leader explains so little of y that a minority is worth the trials.
pub(super) fn may_hide_a_minority<L: Learner>(contest: &Contest<L>) -> bool {
    let spreads = &contest.sample.regressor.responses().spreads;
    let mut targets = contest.leader.mixtures.iter().zip(spreads);
    targets.all(|(mixture, y)| mixture.scale > MIN_NOISE_SHARE * y.deviation / NORMAL_MAD)
}

pub(super) fn enter_minorities<L: Learner>(
    contest: &mut Contest<L>,
    starts: Vec<Trial<L::Fit>>,
) -> Result<()> {
    let sample = contest.sample;
    let relaxed = |&bounds: &Bounds| Bounds {
        min_inlier_share: MIN_SHARE,
        ..bounds
    };
    let bounds = try_collect(contest.bounds.iter().map(relaxed))?;
    let candidates = sample.context.map(starts.into_iter(), |trial| {
        Candidate::new(sample, trial, Guess::MINORITY, &bounds)?.run_em(sample, Refine::FitAndNoise)
    })?;
    let charge = MARGIN_PER_ROW * sample.size;
    for candidate in candidates {
        if contest.would_lead(&candidate, charge) && is_a_line_in_scatter(sample, &candidate)? {
            contest.enter(candidate, charge)?;
        }
    }
    Ok(())
}

/// Whether a minority has enough rows, and leaves out only rows that ignore X. Rows with the same y
/// count once, and no value may make up half of them: any plane through a pile holds all its rows.
fn is_a_line_in_scatter<L: Learner>(
    sample: &Subsample<L>,
    candidate: &Candidate<L::Fit>,
) -> Result<bool> {
    let mixture = candidate.mixtures[0];
    let rows = observations(sample, &candidate.fitted, 0);
    let mut probabilities = zeroed_vec(sample.len())?;
    mixture.inlier_probabilities(sample.context, rows, &mut probabilities);
    let pairs = rows.y.iter().zip(&probabilities);
    let inliers = pairs.filter(|(_, probability)| **probability > 0.5);
    let mut y = try_collect(inliers.map(|(&y, _)| y))?;
    y.sort_unstable_by(f64::total_cmp);
    let levels = y.chunk_by(|a, b| a == b);
    let outliers = try_collect(probabilities.iter().map(|probability| 1.0 - probability))?;
    Ok(
        levels.clone().count() > MIN_ROWS_PER_UNKNOWN * sample.regressor.unknowns()
            && levels.clone().all(|level| 2 * level.len() < y.len())
            && !sample.depends_on_x(&outliers, 0, 0.0)?,
    )
}
