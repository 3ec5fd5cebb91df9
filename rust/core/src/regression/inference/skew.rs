//! The part of a fit's error that goes to one side only.
//!
//! A fit that can jump to a rival optimum jumps in one direction, and a median beside a cluster of outliers
//! moves far more easily towards them than away. A symmetric interval is then too short on one side and
//! too long on the other. As in the percentile method (Efron 1981), it should reach where the refits go.

use nalgebra::{DMatrix, DVector};

/// The one-sided share of the variance counts from here on. A few hundred subsets give up to this much by
/// chance, so well-behaved data keeps exactly symmetric intervals.
const CHANCE_SHARE: f64 = 0.25;

/// The short side keeps the variance of the sandwich, and at least this share, since no subset can prove it
/// safe.
const MIN_SHORT_SHARE: f64 = 0.05;

/// A vector whose square is added to the variance on its own side, and taken from that on the other.
///
/// `moves` has a column for each subset, and `whitening` gives them a covariance of the identity. Their
/// `explained` part is symmetric but for chance, so its imbalance is taken off as a control variate. The
/// result is in the whitened coordinates.
pub(super) fn one_sided_error(
    moves: &DMatrix<f64>,
    explained: &DMatrix<f64>,
    whitening: &DMatrix<f64>,
) -> Option<DVector<f64>> {
    let moves = whitening * moves;
    let explained = whitening * explained;
    let direction = (imbalance(&moves) - imbalance(&explained)).try_normalize(0.0)?;
    let along = |moves: &DMatrix<f64>| {
        let lengths = moves.tr_mul(&direction);
        lengths.dot(&lengths.abs()) / lengths.len() as f64
    };
    let sandwich_share = whitening.tr_mul(&direction).norm_squared();
    let share = (along(&moves) - along(&explained) - CHANCE_SHARE) / (1.0 - CHANCE_SHARE);
    let share = share.min(1.0 - sandwich_share.max(MIN_SHORT_SHARE));
    (share > 0.0).then(|| &direction * share.sqrt())
}

/// The sum of the columns, each times its length.
fn imbalance(moves: &DMatrix<f64>) -> DVector<f64> {
    let lengths = moves.column_iter().map(|column| column.norm());
    moves * DVector::from_iterator(moves.ncols(), lengths)
}
