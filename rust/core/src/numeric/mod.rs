//! General numerical tools: sorting, selection, exact arithmetic, SIMD sums, buffers and random
//! streams. Nothing here depends on a particular estimator.

mod buffer;
mod exact;
pub mod integers;
pub mod lanes;
mod merge_sort;
mod minimise;
mod random;
mod select;
pub mod space;
mod spread;

pub use buffer::{Buffer, try_collect, zeroed_vec};
pub use exact::{Fraction, SMALLEST_SAFE_PRODUCT, exact_mul_add, ordered_bits};
pub use merge_sort::{leading_bits, sort_and_count_inversions};
pub use minimise::minimise;
pub use random::Random;
pub use select::{median, order_statistics, select};
pub use spread::{NORMAL_MAD, ROUNDING_GROWTH, Spread, bounded, extremes, mean_difference};

/// Defines a struct whose fields are all `f64`, so that a slice of them can be viewed as a 2-D
/// array. `FIELDS` holds the names of that array's columns, and `NAN` is a row of missing values.
macro_rules! record {
    ($(#[$doc:meta])* pub struct $name:ident { $($field:ident),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        pub struct $name { $(pub $field: f64),* }

        impl $name {
            pub const FIELDS: &[&str] = &[$(stringify!($field)),*];
            pub const NAN: Self = Self { $($field: f64::NAN),* };
        }
    };
}
pub(crate) use record;
