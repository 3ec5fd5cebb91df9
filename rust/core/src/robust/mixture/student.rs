//! Student's t distribution as a model of noise (Lange, Little and Taylor 1989).

use fearless_simd::{Simd, f64x8, prelude::*};

/// The degrees of freedom. The density has the power `-(df + 1) / 2`, so one less than a power of two
/// makes it a few squarings.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tails {
    Heavy = 7,
    NearlyNormal = 31,
}

/// Student's t at eight standardised residuals.
pub(super) struct StudentTerms<S: Simd> {
    /// The density, relative to that at 0.
    pub density: f64x8<S>,
    /// The weight in the least-squares step of EM.
    pub weight: f64x8<S>,
}

impl Tails {
    pub fn degrees_of_freedom(self) -> f64 {
        f64::from(self as u8)
    }

    /// The density at 0, which is `Γ((df + 1) / 2) / (Γ(df / 2) √(π df))`.
    pub(super) fn peak_density(self) -> f64 {
        match self {
            Self::Heavy => 0.384_991_450_832_267,
            Self::NearlyNormal => 0.395_738_494_835_789,
        }
    }

    /// The standardised residual at which the density has fallen by `factor` from its peak.
    pub(super) fn distance_of_fall(self, factor: f64) -> f64 {
        let df = self.degrees_of_freedom();
        (df * (factor.powf(2.0 / (df + 1.0)) - 1.0)).max(0.0).sqrt()
    }

    #[inline(always)]
    pub(super) fn at<S: Simd>(self, standardised: f64x8<S>) -> StudentTerms<S> {
        let inverse_df = self.degrees_of_freedom().recip();
        let base = ((standardised * standardised) * inverse_df + 1.0).recip();
        let fourth = (base * base) * (base * base);
        let density = match self {
            Self::Heavy => fourth,
            Self::NearlyNormal => (fourth * fourth) * (fourth * fourth),
        };
        StudentTerms {
            density,
            weight: base * (1.0 + inverse_df),
        }
    }
}
