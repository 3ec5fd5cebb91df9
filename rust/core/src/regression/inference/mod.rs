//! The covariance of any estimator's coefficients, from refitting it to subsets of the rows.
//!
//! A refit sees the scale, the cutoff and the chosen optimum move with the data, which a formula takes
//! as fixed. Refits alone would need hundreds of subsets for a steady result, so a formula helps:
//!
//! 1. `baseline` fits all rows again, which gives each row its weight.
//! 2. With those weights held fixed, the fit is least squares, whose covariance is known (`sandwich`).
//! 3. On each of the `subsets`, both the estimator and that least-squares fit are run (`refits`).
//! 4. The estimator's moves are regressed on those of least squares. What that explains gets its
//!    covariance from the sandwich, and only the rest from the subsets (`covariance`, `skew`).

mod baseline;
mod clusters;
mod covariance;
mod refits;
mod refitter;
mod sandwich;
mod skew;
mod subsets;

use super::dataset::{ColumnOrigin, Dataset, Equation};
use super::estimator::Estimator;
use crate::parallel::Context;
use crate::{Error, Result};
use baseline::Baseline;
use clusters::Clusters;
use covariance::Errors;
use refits::{Refits, Refitted};
use refitter::Refitter;
use sandwich::Sandwich;
use subsets::Subsets;

/// A fit of one target, as the caller has kept it.
pub struct FinishedFit<'a> {
    pub estimator: Estimator,
    pub equation: Equation,
    /// The inliers, if callbacks had a part in choosing them.
    pub chosen_inliers: Option<&'a [bool]>,
    /// Whether the data is known to be that of the fit. If not, the fit must at least suit it.
    pub is_data_verified: bool,
}

pub struct Resampling<'a> {
    /// The number of each of the caller's rows' cluster. Without them, the rows are independent.
    pub clusters: Option<&'a [u32]>,
    pub seed: u64,
}

/// A change of the plane is given as that of its level at the `centres`, and then that of each slope. A
/// slope that the data does not determine has NaN.
pub struct Uncertainty {
    /// Uncorrelated changes, each of one standard error. Their products add up to the covariance.
    pub errors: Vec<Vec<f64>>,
    /// A change whose square adds to the variance on its own side, and takes from that on the other.
    pub one_sided_error: Option<Vec<f64>>,
    /// These are measured from the `origins`, in the columns that have one.
    pub centres: Vec<f64>,
    pub origins: Vec<ColumnOrigin>,
    /// For a median of rounded values, the change that places it within its tie.
    pub placement: Option<Vec<f64>>,
    pub degrees_of_freedom: usize,
    /// The standard deviation of the inliers' noise.
    pub noise: f64,
    /// Of the rows that have a weight.
    pub inliers: Vec<bool>,
}

pub fn uncertainty(
    context: &Context,
    dataset: &Dataset,
    fit: &FinishedFit,
    resampling: &Resampling,
) -> Result<Uncertainty> {
    // Progress is counted in refits, and not in the trials within them.
    _ = context.take_over_progress(0);
    let clusters = resampling
        .clusters
        .map(|labels| Clusters::new(dataset, labels));
    let clusters = clusters.transpose()?;
    let refitter = Refitter::new(context, dataset, fit)?;
    let given = Refitted {
        dataset,
        model: &refitter.start,
    };
    let dithered = refitter.dithered_target(context, dataset)?;
    let dataset = &dataset.with_target(dithered.as_deref().unwrap_or(dataset.targets()));
    let is_dithered = dithered.is_some();

    let baseline = Baseline::new(context, dataset, &refitter)?;
    let design = &baseline.design;
    let degrees_of_freedom = degrees_of_freedom(&baseline, clusters.as_ref())?;
    if !fit.is_data_verified {
        baseline.check_is_near(context, dataset, given.model, is_dithered)?;
    }
    // The interval lies about this fit.
    let model = if is_dithered {
        &baseline.model
    } else {
        given.model
    };
    let placement = design.unknowns_of(&model.terms) - design.unknowns_of(&given.model.terms);

    let sandwich = Sandwich::new(context, &baseline, clusters.as_ref())?;
    let subsets = Subsets::new(&baseline, &sandwich, clusters.as_ref())?;
    let refits = Refits {
        context,
        refitter: &refitter,
        data: Refitted { dataset, model },
        rounded: is_dithered.then_some(given),
        baseline: &baseline,
        sandwich: &sandwich,
        subsets: &subsets,
        seed: resampling.seed,
    };
    let Errors { root, one_sided } = refits.run_until_steady()?;
    let to_unknowns = &sandwich.root * baseline.unit;
    let errors = &to_unknowns * root;
    let of_plane = |change: &[f64]| dataset.change_of_plane(design, change);
    Ok(Uncertainty {
        errors: errors
            .as_slice()
            .chunks_exact(design.unknowns())
            .map(of_plane)
            .collect(),
        one_sided_error: one_sided.map(|error| of_plane((to_unknowns * error).as_slice())),
        centres: dataset.centres(design),
        origins: dataset.x_origins().to_vec(),
        placement: is_dithered.then(|| of_plane(placement.as_slice())),
        degrees_of_freedom,
        noise: baseline.noise,
        inliers: baseline.inliers,
    })
}

fn degrees_of_freedom(baseline: &Baseline, clusters: Option<&Clusters>) -> Result<usize> {
    let unknowns = baseline.design.unknowns();
    let inliers = baseline
        .inliers
        .iter()
        .filter(|&&is_inlier| is_inlier)
        .count();
    if inliers <= unknowns {
        return Err(Error::Invalid(format!(
            "the fit has {unknowns} terms and {inliers} inliers, which leaves none to tell its error; \
             use more rows or fewer features"
        )));
    }
    let between_clusters = clusters.map_or(usize::MAX, |clusters| clusters.count() - 1);
    Ok(between_clusters.min(inliers - unknowns))
}
