//! The covariance of the baseline's least-squares fit (White 1980), which holds for unequal noise.
//!
//! A fit is drawn towards rows of high leverage, so their residuals understate their noise. Each row's
//! score is corrected for that as in HC2 (MacKinnon and White 1985), and each cluster's as in the
//! jackknife (Bell and McCaffrey 2002). A row that the fit passes through says nothing of its own noise,
//! so rows also borrow the typical noise, in proportion to their leverage.

use nalgebra::DMatrix;

use super::baseline::Baseline;
use super::clusters::Clusters;
use crate::Result;
use crate::error::overflow;
use crate::linear::Rows;
use crate::numeric::{Buffer, try_collect};
use crate::parallel::{CHUNK, Context};

/// Leverage is capped at 1 minus this. Beyond that, a residual shows only the fit's tolerance.
const MIN_FREE_SHARE: f64 = 1e-3;

/// A cluster with less leverage than this in all is not worth correcting: its score would grow by 2% at most.
const NEGLIGIBLE_LEVERAGE: f64 = 0.02;

/// The typical noise is at least this share of the residuals' scale. Only an exact fit has less.
const MIN_NOISE: f64 = 0.1;

pub(super) struct Sandwich {
    /// A square root of the covariance of the design's unknowns, in units of the residuals' scale.
    pub root: DMatrix<f64>,
    pub inverse_root: DMatrix<f64>,
    /// Each row's pull on its own fitted value, from 0 to 1.
    pub leverages: Vec<f64>,
    /// The variance over what it would be if the rows were independent (Kish 1965).
    pub design_effect: f64,
}

impl Sandwich {
    pub fn new(
        context: &Context,
        baseline: &Baseline,
        clusters: Option<&Clusters>,
    ) -> Result<Self> {
        let Baseline {
            design,
            weights,
            residuals,
            triangle,
            ..
        } = baseline;
        let mut leverages = design.leverages(context, triangle)?;
        let pieces = context.fill(&mut leverages, CHUNK, |rows, leverages| {
            let mut squares = 0.0;
            let mut free_weight = 0.0;
            for ((leverage, weight), residual) in leverages
                .iter_mut()
                .zip(&weights[rows.clone()])
                .zip(&residuals[rows])
            {
                *leverage = (*leverage * weight).min(1.0 - MIN_FREE_SHARE);
                squares += (weight * residual).powi(2);
                free_weight += weight * (1.0 - *leverage);
            }
            Ok([squares, free_weight])
        })?;
        let [squares, free_weight] =
            [0, 1].map(|at| pieces.iter().map(|piece| piece[at]).sum::<f64>());
        // The squared score of a typical row, per unit of its weight.
        let typical =
            (squares / free_weight).max(MIN_NOISE.powi(2) * free_weight / design.rows() as f64);

        // With clusters, the residuals enter through the clusters' scores instead.
        let own_share = f64::from(clusters.is_none());
        let mut variances = Buffer::zeroed(design.rows())?;
        context.fill(&mut variances, CHUNK, |rows, variances| {
            let of_rows = weights[rows.clone()]
                .iter()
                .zip(&residuals[rows.clone()])
                .zip(&leverages[rows]);
            for (variance, ((weight, residual), leverage)) in variances.iter_mut().zip(of_rows) {
                let own = (weight * residual).powi(2) / (1.0 - leverage);
                *variance = own_share * own + leverage * weight * typical;
            }
            Ok(())
        })?;

        // The middle of the sandwich is built in coordinates in which X'WX is the identity.
        let factor = triangle.to_matrix();
        let identity = DMatrix::identity(design.unknowns(), design.unknowns());
        let inverse_factor = factor
            .solve_upper_triangular(&identity)
            .ok_or_else(overflow)?;
        let scores = design.weighted_triangle(context, &variances)?.to_matrix() * &inverse_factor;
        let mut meat = scores.transpose() * scores;
        if let Some(clusters) = clusters {
            let scores = cluster_scores(context, baseline, clusters, &leverages, &inverse_factor)?;
            meat += &scores * scores.transpose();
        }
        let mean_variance = meat.trace() / design.unknowns() as f64;
        // This keeps the matrix positive definite in spite of rounding.
        meat += &identity * (mean_variance * f64::EPSILON.sqrt());
        let meat_root = meat.cholesky().ok_or_else(overflow)?.unpack();
        Ok(Self {
            inverse_root: meat_root
                .solve_lower_triangular(&factor)
                .ok_or_else(overflow)?,
            root: inverse_factor * meat_root,
            leverages,
            design_effect: mean_variance / typical,
        })
    }
}

/// A column for each cluster: how far the fit would move without it.
fn cluster_scores(
    context: &Context,
    baseline: &Baseline,
    clusters: &Clusters,
    leverages: &[f64],
    inverse_factor: &DMatrix<f64>,
) -> Result<DMatrix<f64>> {
    let Baseline {
        design,
        weights,
        residuals,
        ..
    } = baseline;
    let term = |row: usize| (weights[row] * residuals[row], clusters.of_row[row] as usize);
    let sums = design.sum_rows(context, Rows::All, clusters.count(), term)?;
    let mut scores = inverse_factor.transpose() * sums;

    let unknowns = design.unknowns();
    let leverage_of = |cluster: usize| {
        let rows = clusters.rows_of(cluster).iter();
        rows.map(|&row| leverages[row as usize]).sum::<f64>()
    };
    let mut columns: Vec<_> = scores.column_iter_mut().enumerate().collect();
    columns.retain(|(cluster, _)| leverage_of(*cluster) > NEGLIGIBLE_LEVERAGE);
    context.map(columns.into_iter(), |(cluster, mut score)| {
        let rows = clusters.rows_of(cluster);
        let own_weights = try_collect(rows.iter().map(|&row| weights[row as usize]))?;
        let own = design
            .subset(context, rows)?
            .weighted_triangle(context, &own_weights)?;
        // Directions that the cluster does not determine have rows of 0, and leaving them out saves time.
        let determined: Vec<_> = (0..unknowns).filter(|&at| own.at(at, at) != 0.0).collect();
        let own = own.to_matrix().select_rows(&determined) * inverse_factor;
        // This is (I - own' own)⁻¹ score, by Woodbury's identity. The free share keeps it finite in a
        // direction that this cluster alone determines.
        let rank = determined.len();
        let rest = DMatrix::identity(rank, rank) * (1.0 + MIN_FREE_SHARE) - &own * own.transpose();
        let solved = rest
            .cholesky()
            .ok_or_else(overflow)?
            .solve(&(&own * &score));
        score += own.tr_mul(&solved);
        Ok(())
    })?;
    Ok(scores)
}
