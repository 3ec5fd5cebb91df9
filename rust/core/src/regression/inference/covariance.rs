//! Combines the refits with the sandwich, by the method of control variates (Lavenberg and Welch 1981).
//!
//! A move is the fit to a subset less the fit to all rows. The estimator's move is split into a linear
//! function of the least-squares move, with the gain `A`, and a remainder:
//!
//! ```text
//! move = A * least-squares move + remainder
//! covariance = A * sandwich * A' + mean of remainder * remainder'
//! ```
//!
//! On well-behaved data the remainder is small, so a few subsets give a steady result. All moves here are
//! in coordinates in which the sandwich is the identity.

use nalgebra::{DMatrix, DVector, RowDVector};

use super::skew::one_sided_error;
use crate::Result;
use crate::error::overflow;
use crate::parallel::Context;

/// A remainder is capped at this many standard errors of any coefficient. A few subsets break down
/// where all rows do not, and one of them would otherwise decide the result.
const MAX_REMAINDER: f64 = 2.5;

/// A remainder of several standard errors is a jump to another optimum. Such errors are far from normal,
/// and two standard deviations hold too few of them. So the variance of a capped remainder is multiplied by
/// its size in standard errors, from 1 up to this. This and `MAX_REMAINDER` are tuned on the real tables of
/// the benchmark.
const MAX_JUMP_WEIGHT: f64 = 2.0;

/// The cap and the standard errors depend on each other, so they are updated in turn, at most this many
/// times. The first cap comes from this quantile of the moves, which a rare breakdown does not reach.
const MAX_ROUNDS: usize = 8;
const STARTING_QUANTILE: f64 = 0.9;

/// No direction gets less than this share of the sandwich's variance. A median can rest in a tie on every
/// subset, and is not for that reason certain. It is only half, since medians beat least squares
/// where the noise is sharply peaked.
const MIN_VARIANCE: f64 = 0.5;

/// A column for each subset, scaled as if it were another sample of all rows.
pub(super) struct Moves {
    pub of_estimator: DMatrix<f64>,
    pub of_least_squares: DMatrix<f64>,
}

pub(super) struct Covariance {
    matrix: DMatrix<f64>,
    /// The two parts of each move, with the remainders capped and weighted.
    explained: DMatrix<f64>,
    remainders: DMatrix<f64>,
    /// The relative Monte Carlo error of a standard error, for the coefficient where that is largest.
    pub relative_error: f64,
}

/// The distribution of the fit's error.
pub(super) struct Errors {
    /// Its product with its transpose is the covariance.
    pub root: DMatrix<f64>,
    /// See [`one_sided_error`].
    pub one_sided: Option<DVector<f64>>,
}

impl Errors {
    /// The sandwich alone, for when no subset could be fitted.
    pub fn of_sandwich(unknowns: usize) -> Self {
        Self {
            root: DMatrix::identity(unknowns, unknowns),
            one_sided: None,
        }
    }
}

impl Covariance {
    pub fn into_errors(self) -> Errors {
        let eigen = self.matrix.symmetric_eigen();
        let deviations = eigen
            .eigenvalues
            .map(|variance| variance.max(MIN_VARIANCE).sqrt())
            .transpose();
        let root = scaled(&eigen.eigenvectors, &deviations);
        let whitening = scaled(&eigen.eigenvectors, &deviations.map(f64::recip)).transpose();
        let moves = &self.explained + self.remainders;
        let one_sided = one_sided_error(&moves, &self.explained, &whitening);
        Errors {
            one_sided: one_sided.map(|error| &root * error),
            root,
        }
    }
}

impl Moves {
    /// Each row of `coefficients` is the direction of one coefficient, as a unit vector.
    pub fn covariance(&self, context: &Context, coefficients: &DMatrix<f64>) -> Result<Covariance> {
        let mut shrinkage = self.starting_shrinkage(coefficients);
        let mut rounds = 0;
        loop {
            context.check()?;
            rounds += 1;
            let gain = self.shrunk(&shrinkage).gain()?;
            let remainders = &self.of_estimator - &gain * &self.of_least_squares;
            let sizes = sizes(&gain, &remainders, &shrinkage, coefficients);
            let capped = sizes.map(|size| (MAX_REMAINDER / size).min(1.0));
            if capped == shrinkage || rounds == MAX_ROUNDS {
                let weights = sizes.map(|size| size.clamp(1.0, MAX_JUMP_WEIGHT).sqrt());
                let remainders = scaled(&remainders, &shrinkage.component_mul(&weights));
                return Ok(self
                    .shrunk(&shrinkage)
                    .combine(&gain, remainders, coefficients));
            }
            shrinkage = capped;
        }
    }

    /// The factor by which each subset's moves are shrunk, before anything is known of the errors.
    fn starting_shrinkage(&self, coefficients: &DMatrix<f64>) -> RowDVector<f64> {
        let mut sizes = (coefficients * &self.of_estimator).abs();
        for mut of_coefficient in sizes.row_iter_mut() {
            let mut values: Vec<f64> = of_coefficient.iter().copied().collect();
            let rank = (STARTING_QUANTILE * (values.len() - 1) as f64) as usize;
            of_coefficient /= values
                .select_nth_unstable_by(rank, f64::total_cmp)
                .1
                .max(1.0);
        }
        let factors = sizes
            .column_iter()
            .map(|sizes| (MAX_REMAINDER / sizes.max()).min(1.0));
        RowDVector::from_iterator(sizes.ncols(), factors)
    }

    fn shrunk(&self, factors: &RowDVector<f64>) -> Self {
        Self {
            of_estimator: scaled(&self.of_estimator, factors),
            of_least_squares: scaled(&self.of_least_squares, factors),
        }
    }

    /// How strongly `A` is drawn towards a multiple of the identity. It must matter where there are about
    /// as few subsets as unknowns, and in a direction that no subset moves, such as a category of one row.
    /// The square makes it vanish quickly otherwise.
    fn ridge(&self) -> f64 {
        let (unknowns, subsets) = self.of_estimator.shape();
        (unknowns as f64 / subsets as f64).powi(2)
    }

    /// The matrix `A`, by ridge regression.
    fn gain(&self) -> Result<DMatrix<f64>> {
        let (unknowns, subsets) = self.of_estimator.shape();
        let squares = &self.of_least_squares * self.of_least_squares.transpose();
        let products = &self.of_least_squares * self.of_estimator.transpose();
        let prior = DMatrix::identity(unknowns, unknowns) * (self.ridge() * subsets as f64);
        // Where the weighted rows lie exactly on a plane, least squares never moves. One imagined move with
        // a gain of 1 then keeps its rounding error from being blown up.
        let common_gain = (products.trace() + 1.0) / (squares.trace() + 1.0);
        let factor = (squares + &prior).cholesky().ok_or_else(overflow)?;
        Ok(factor.solve(&(products + prior * common_gain)).transpose())
    }

    fn combine(
        &self,
        gain: &DMatrix<f64>,
        remainders: DMatrix<f64>,
        coefficients: &DMatrix<f64>,
    ) -> Covariance {
        let subsets = remainders.ncols() as f64;
        let matrix = gain * gain.transpose() + &remainders * remainders.transpose() / subsets;
        let variances = (coefficients * &matrix)
            .component_mul(coefficients)
            .column_sum();

        // What each subset adds to a coefficient's variance, through the remainder and through `A`. The
        // second is a cross term, which the ridge damps as it damps `A`.
        let explained = gain * &self.of_least_squares;
        let unexplained = coefficients * &remainders;
        let crossed = coefficients * &explained * (2.0 / (1.0 + self.ridge()));
        let terms = unexplained.component_mul(&(crossed + &unexplained));
        let errors = terms
            .column_variance()
            .zip_map(&variances, |spread, variance| {
                (spread / subsets).sqrt() / (2.0 * variance.max(MIN_VARIANCE))
            });
        Covariance {
            matrix,
            explained,
            remainders,
            relative_error: errors.max(),
        }
    }
}

/// The size of each remainder, in standard errors of the coefficient that it moves most.
fn sizes(
    gain: &DMatrix<f64>,
    remainders: &DMatrix<f64>,
    shrinkage: &RowDVector<f64>,
    coefficients: &DMatrix<f64>,
) -> RowDVector<f64> {
    let square = |value: f64| value * value;
    let remainders = coefficients * remainders;
    let variances = (coefficients * gain).map(square).column_sum()
        + scaled(&remainders, shrinkage).map(square).column_mean();
    let errors = variances.map(|variance| variance.max(MIN_VARIANCE).sqrt());
    let sizes = remainders
        .column_iter()
        .map(|remainder| remainder.component_div(&errors).amax());
    RowDVector::from_iterator(remainders.ncols(), sizes)
}

/// Multiplies each column by its factor.
fn scaled(matrix: &DMatrix<f64>, factors: &RowDVector<f64>) -> DMatrix<f64> {
    matrix.map_with_location(|_, column, value| value * factors[column])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::Random;

    /// Independent values of variance 1.
    fn noise(subsets: usize, stream: u64) -> DMatrix<f64> {
        let mut random = Random::new(0, stream);
        DMatrix::from_fn(2, subsets, |_, _| 12f64.sqrt() * (random.unit() - 0.5))
    }

    fn covariance_of(
        of_estimator: DMatrix<f64>,
        of_least_squares: DMatrix<f64>,
    ) -> Result<DMatrix<f64>> {
        let moves = Moves {
            of_estimator,
            of_least_squares,
        };
        let root = moves
            .covariance(&Context::new(1)?, &DMatrix::identity(2, 2))?
            .into_errors()
            .root;
        Ok(&root * root.transpose())
    }

    #[test]
    fn a_linear_estimator_needs_few_subsets_and_a_breakdown_does_not_decide() -> Result<()> {
        let gain = DMatrix::from_row_slice(2, 2, &[2.0, 0.5, 0.0, 1.0]);
        let expected = &gain * gain.transpose();
        let mut moves = &gain * noise(100, 0);
        assert!((covariance_of(moves.clone(), noise(100, 0))? - &expected).amax() < 0.01);
        moves[(0, 7)] += 1e37;
        assert!((covariance_of(moves, noise(100, 0))? - &expected).amax() < 0.8);
        Ok(())
    }

    #[test]
    fn a_least_squares_fit_that_never_moves_explains_nothing() -> Result<()> {
        let found = covariance_of(10.0 * noise(2000, 0), DMatrix::repeat(2, 2000, 1e-11))?;
        assert!((100.0..200.0).contains(&found[(0, 0)]));
        Ok(())
    }

    #[test]
    fn the_remainder_adds_its_variance() -> Result<()> {
        let found = covariance_of(noise(2000, 0) + 0.5 * noise(2000, 1), noise(2000, 0))?;
        assert!((found - DMatrix::identity(2, 2) * 1.25).amax() < 0.06);
        Ok(())
    }
}
