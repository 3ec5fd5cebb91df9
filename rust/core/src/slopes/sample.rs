//! A random sample of pair slopes, from which the search estimates where a rank lies.

use super::listing::{sample_all, sample_passed};
use super::sweep::Sweep;
use crate::Result;
use crate::numeric::{Buffer, order_statistics};
use crate::parallel::{Context, vectorized};

/// A sample has one slope for every this many points, plus [`BASE_SIZE`].
///
/// Chosen as a trade-off: a larger sample aims better, which makes the next sort cheaper, but each
/// sampled slope costs a random access to memory.
const POINTS_PER_SLOPE: u64 = 16;

/// Chosen so that even a short series has a sample whose quantiles are good to about 3% in rank.
const BASE_SIZE: u64 = 256;

/// A uniform sample of the slopes in some range of ranks. It is never empty.
pub(super) struct SlopeSample {
    slopes: Buffer<f64>,
    /// The number of slopes that each sampled one stands for.
    pub weight: f64,
}

impl SlopeSample {
    /// A sample of all slopes. The sweep must be in the order of x.
    pub fn of_all(context: &Context, sweep: &Sweep) -> Result<Self> {
        Self::draw(sweep, sweep.pairs, |stride| {
            sample_all(context, sweep, stride)
        })
    }

    /// A sample of the slopes that the last move passed, of which there are `passed`.
    pub fn of_passed(context: &Context, sweep: &Sweep, passed: u64) -> Result<Self> {
        Self::draw(sweep, passed, |stride| {
            sample_passed(context, sweep, stride)
        })
    }

    fn draw(
        sweep: &Sweep,
        population: u64,
        sample_with_stride: impl Fn(u64) -> Result<Buffer<f64>>,
    ) -> Result<Self> {
        let size = sweep.points.len() as u64 / POINTS_PER_SLOPE + BASE_SIZE;
        let mut stride = (population / size).max(1);
        loop {
            let slopes = sample_with_stride(stride)?;
            if !slopes.is_empty() {
                return Ok(Self {
                    weight: population as f64 / slopes.len() as f64,
                    slopes,
                });
            }
            stride = stride.div_ceil(2);
        }
    }

    pub fn size(&self) -> f64 {
        self.slopes.len() as f64
    }

    /// The slopes that have these ascending ranks within the sample. Each rank is rounded down, and
    /// one beyond either end gives the slope at that end.
    pub fn at_ranks<const N: usize>(&self, context: &Context, ranks: [f64; N]) -> Result<[f64; N]> {
        let ranks = ranks.map(|rank| (rank as usize).min(self.slopes.len() - 1));
        order_statistics(context, &self.slopes, |&slope| slope, ranks)
    }

    /// The number of sampled slopes that meet a condition.
    pub fn count_where(&self, context: &Context, condition: impl Fn(f64) -> bool) -> f64 {
        vectorized!(context, count_where(&self.slopes, &condition)) as f64
    }
}

#[inline(always)]
fn count_where(slopes: &[f64], condition: &impl Fn(f64) -> bool) -> usize {
    slopes.iter().filter(|&&slope| condition(slope)).count()
}
