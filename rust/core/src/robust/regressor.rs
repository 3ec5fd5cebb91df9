//! What a robust fit needs from a least-squares one.

use crate::Result;
use crate::linear::{Design, Responses, Rows};
use crate::parallel::Context;

/// A kind of regression, bound to its data.
pub trait Regressor: Sync + Sized {
    type Fit: Clone + Send + Sync;

    fn responses(&self) -> &Responses<'_>;

    /// The degrees of freedom that a fit uses up, per target.
    fn unknowns(&self) -> usize;

    /// The same regression on some of the rows, which have new weights.
    fn subset(&self, context: &Context, rows: &[u32], weights: Option<Vec<f64>>) -> Result<Self>;

    /// `None` if the fit overflows. `previous` may stand in for what the rows do not determine.
    fn fit(
        &self,
        context: &Context,
        rows: Rows,
        previous: Option<&Self::Fit>,
    ) -> Result<Option<Self::Fit>>;

    /// Predicts all rows, one target after another.
    fn predict(&self, context: &Context, fit: &Self::Fit, out: &mut [f64]) -> Result<()>;

    /// The features, if the fit is linear in them.
    fn design(&self) -> Option<&Design<'_>> {
        None
    }

    /// The rounding error of a typical residual of a target.
    fn rounding(&self, _fit: &Self::Fit, target: usize) -> f64 {
        self.responses().rounding(target)
    }
}
