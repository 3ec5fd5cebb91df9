//! How one target scatters about a fit: a mixture of inliers and outliers, fitted by EM.
//!
//! The inliers have Student-t noise. Scattered outliers are uniform over the range of y, as in MLESAC
//! (Torr and Zisserman 2000). Other outliers may follow a line of their own.

mod assessment;
mod em;
mod outlier_line;
mod parameters;
mod student;
mod weighing;

pub(crate) use assessment::Assessment;
pub(crate) use parameters::{Bounds, Mixture, Observations};
pub(crate) use student::Tails;
pub(crate) use weighing::{NoiseSums, Weighed};
