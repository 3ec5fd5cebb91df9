//! The one call that fits a dataset, whichever the estimator.

use super::dataset::{Dataset, Input, Preparation};
use super::fit::Fit;
use super::mm::{self, MmOptions};
use super::ransac::{self, RansacOptions};
use super::theil_sen::{self, TheilSenOptions};
use super::trials::{Callbacks, Loss, WarmStart};
use crate::error::overflow;
use crate::linear::LinearModel;
use crate::parallel::Context;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct Estimator {
    pub method: Method,
    pub intercept: bool,
}

#[derive(Clone, Copy)]
pub enum Method {
    Ransac(RansacOptions),
    /// For one target.
    Mm(MmOptions),
    /// For one target, without weights or sigma.
    TheilSen(TheilSenOptions),
}

impl Estimator {
    pub fn prepare<'a>(&self, context: &Context, input: &'a Input) -> Result<Dataset<'a>> {
        let has_custom_loss =
            matches!(self.method, Method::Ransac(options) if options.loss == Loss::Custom);
        let preparation = Preparation {
            intercept: self.intercept,
            may_shift_y: !has_custom_loss,
        };
        Dataset::prepare(context, input, preparation)
    }

    /// The weights and the inliers of the result cover the rows of weight 0 too. Only RANSAC takes
    /// `callbacks`, and with them the context must have one thread.
    pub fn fit(
        &self,
        context: &Context,
        dataset: &Dataset,
        callbacks: Option<&dyn Callbacks<LinearModel>>,
    ) -> Result<Fit> {
        self.search(context, dataset, callbacks, None)
    }

    pub(super) fn with_seed(mut self, seed: u64) -> Self {
        match &mut self.method {
            Method::Ransac(options) => options.seed = seed,
            Method::Mm(options) => options.seed = seed,
            Method::TheilSen(options) => options.seed = seed,
        }
        self
    }

    /// The same fit at a fraction of the cost, given a fit to nearly the same rows. For one target.
    pub(super) fn refit(
        &self,
        context: &Context,
        dataset: &Dataset,
        start: WarmStart,
    ) -> Result<Fit> {
        self.search(context, dataset, None, Some(start))
    }

    fn search(
        &self,
        context: &Context,
        dataset: &Dataset,
        callbacks: Option<&dyn Callbacks<LinearModel>>,
        start: Option<WarmStart>,
    ) -> Result<Fit> {
        let fit = match self.method {
            Method::Ransac(options) => ransac::fit(context, dataset, options, callbacks, start)?,
            Method::Mm(options) => mm::fit(context, with_two_rows(dataset)?, options, start)?,
            Method::TheilSen(options) => {
                theil_sen::fit(context, with_two_rows(dataset)?, options, start)?
            }
        };
        if !fit.model.terms.iter().all(|term| term.is_finite()) {
            return Err(overflow());
        }
        Ok(fit)
    }
}

/// The wording is what scikit-learn's checks look for.
fn with_two_rows<'d, 'a>(dataset: &'d Dataset<'a>) -> Result<&'d Dataset<'a>> {
    if dataset.has_intercept() && dataset.rows() < 2 {
        return Err(Error::Invalid(
            "X has n_samples = 1, and a slope needs at least 2 rows".into(),
        ));
    }
    Ok(dataset)
}
