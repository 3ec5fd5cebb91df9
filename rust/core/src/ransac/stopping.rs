//! When the search may end.

/// The number of trials after which, with the given probability, one sample held only inliers.
pub(crate) fn trials_for(inlier_share: f64, sample_size: usize, probability: f64) -> u64 {
    if probability >= 1.0 {
        return u64::MAX;
    }
    let all_inliers = inlier_share.min(1.0).powf(sample_size as f64);
    // The cast saturates, and turns 0 / 0 into 0.
    ((-probability).ln_1p() / (-all_inliers).ln_1p()).ceil() as u64
}

#[cfg(test)]
mod tests {
    use super::trials_for;

    /// Hartley and Zisserman, "Multiple View Geometry in Computer Vision", table 4.3.
    #[test]
    fn matches_the_published_table() {
        for (share, size, trials) in [
            (0.95, 2, 2),
            (0.7, 2, 7),
            (0.5, 2, 17),
            (0.7, 8, 78),
            (0.5, 8, 1177),
        ] {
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
