//! Numerical building blocks that know nothing of slopes or consensus.

mod buffer;
mod counting_sort;
mod exact;
pub mod lanes;
mod random;
mod select;
mod spread;

pub use buffer::{Buffer, try_collect, zeroed_vec};
pub use counting_sort::{opaque_one, sort_counting};
pub use exact::{Fraction, SMALLEST_SAFE_PRODUCT, exact_mul_add, ordered_bits};
pub use random::Random;
pub use select::{median, order_statistics, select};
pub use spread::{GROWTH, NORMAL_MAD, Spread, bounded, extremes, mean_difference};
