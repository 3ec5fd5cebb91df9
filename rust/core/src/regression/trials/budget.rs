//! How many trials a large sample is worth.

/// The share of a budget of trials to run, for samples of `sample_size` rows.
///
/// A large sample is hardly ever free of outliers, and fitting it costs the cube of its size. So beyond
/// `full_up_to` rows the number of trials falls with that cube, and their total cost stays level.
pub(crate) fn trial_share(sample_size: usize, full_up_to: usize) -> f64 {
    (full_up_to as f64 / sample_size as f64).min(1.0).powi(3)
}
