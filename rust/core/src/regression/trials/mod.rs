//! Random trials of a regression: what fits a sample, and the rules by which trials are judged.

mod budget;
mod callbacks;
mod learner;
mod least_squares;
mod loss;
mod problem;
mod tally;
mod warm_start;

pub(super) use budget::trial_share;
pub use callbacks::Callbacks;
pub(super) use callbacks::Caller;
pub(super) use learner::Learner;
pub(super) use least_squares::LeastSquares;
pub use loss::Loss;
pub(super) use loss::RowLosses;
pub(super) use problem::{Problem, Rules};
pub(crate) use warm_start::WarmStart;
