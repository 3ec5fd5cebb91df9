//! What became of the trials of a random search. Both a fit and a failure report it.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TrialCounts {
    pub trials: u64,
    /// The trials that lost to the best so far. scikit-learn gives them this name.
    pub no_inliers: u64,
    pub invalid_data: u64,
    pub invalid_model: u64,
}

impl TrialCounts {
    /// The trials that count towards `max_skips`.
    pub fn skips(self) -> u64 {
        self.no_inliers + self.invalid_data + self.invalid_model
    }
}
