//! When the search may end.

use super::contest::Contest;
use super::learner::Learner;
use super::problem::Problem;
use crate::Result;

/// The trials after which one was all inliers, with the given probability.
pub(super) fn trials_for(inlier_share: f64, sample_size: usize, probability: f64) -> u64 {
    if probability >= 1.0 {
        return u64::MAX;
    }
    let all_inliers = inlier_share.min(1.0).powf(sample_size as f64);
    // The cast saturates, and turns 0 / 0 into 0.
    ((-probability).ln_1p() / (-all_inliers).ln_1p()).ceil() as u64
}

/// The number of trials that the search needs in all, unless a better model turns up.
pub(super) fn trials_needed<L: Learner>(
    problem: &Problem<L>,
    contest: &impl Contest<L>,
) -> Result<u64> {
    let settings = problem.settings;
    let Some(leader) = contest.leader() else {
        return Ok(u64::MAX);
    };
    let mut needed =
        trials_for(leader.inlier_share, settings.min_samples, settings.stop_probability);
    if settings.stop_n_inliers < f64::INFINITY || settings.stop_score < f64::INFINITY {
        let inliers = problem.inliers(leader.model, leader.threshold)?;
        let count = inliers.iter().filter(|&&is_inlier| is_inlier).count();
        if count as f64 >= settings.stop_n_inliers
            || (settings.stop_score < f64::INFINITY
                && problem.score(leader.model, &inliers)? >= settings.stop_score)
        {
            needed = 0;
        }
    }
    Ok(needed.max(contest.least_trials()))
}

#[cfg(test)]
mod tests {
    use super::trials_for;

    /// Hartley and Zisserman, "Multiple View Geometry in Computer Vision", table 4.3.
    #[test]
    fn matches_the_published_table() {
        for (share, size, trials) in
            [(0.95, 2, 2), (0.7, 2, 7), (0.5, 2, 17), (0.7, 8, 78), (0.5, 8, 1177)]
        {
            assert_eq!(trials_for(share, size, 0.99), trials);
        }
    }

    #[test]
    fn certainty_never_comes_and_all_inliers_need_no_more() {
        assert_eq!(trials_for(1.0, 2, 1.0), u64::MAX);
        assert_eq!(trials_for(0.5, 6000, 0.99), u64::MAX);
        assert_eq!(trials_for(1.0, 2, 0.99), 0);
        assert_eq!(trials_for(0.5, 6000, 0.0), 0);
    }
}
