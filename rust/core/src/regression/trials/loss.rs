//! How far a row is from a fit, and whether that makes it an inlier.

use super::callbacks::Caller;
use crate::Result;
use crate::numeric::zeroed_vec;
use crate::parallel::{CHUNK, Context, vectorized};
use crate::ransac::Marked;

/// Losses are summed over the targets in blocks of this many rows, which stay in the L1 cache.
const BLOCK_ROWS: usize = 512;

/// A row's loss is the sum over its targets.
#[derive(Clone, Copy, PartialEq)]
pub enum Loss {
    Absolute,
    Squared,
    /// The caller's callbacks compute it.
    Custom,
}

/// The loss of each row under one fit.
pub(crate) struct RowLosses<'a> {
    rows: usize,
    /// Both hold one target after another.
    y: &'a [f64],
    predictions: &'a [f64],
    is_squared: bool,
    custom: Option<Vec<f64>>,
}

impl<'a> RowLosses<'a> {
    pub fn new<F>(
        loss: Loss,
        caller: Option<&Caller<F>>,
        rows: usize,
        y: &'a [f64],
        predictions: &'a [f64],
    ) -> Result<Self> {
        let caller = caller.filter(|_| loss == Loss::Custom);
        let custom = caller
            .map(|caller| caller.losses(predictions))
            .transpose()?;
        Ok(Self {
            rows,
            y,
            predictions,
            is_squared: loss == Loss::Squared,
            custom,
        })
    }

    pub fn into_values(self) -> Result<Vec<f64>> {
        if let Some(custom) = self.custom {
            return Ok(custom);
        }
        let mut losses = zeroed_vec(self.rows)?;
        self.add_to(0, &mut losses);
        Ok(losses)
    }

    /// Marks the rows whose loss is at most the threshold.
    pub fn mark(&self, context: &Context, threshold: f64, inliers: &mut [bool]) -> Result<Marked> {
        let pieces = context.fill(inliers, CHUNK, |rows, inliers| {
            let blocks = rows.step_by(BLOCK_ROWS).zip(inliers.chunks_mut(BLOCK_ROWS));
            let marked = blocks.map(|(first, inliers)| {
                vectorized!(context, self.mark_block(first, threshold, inliers))
            });
            Ok(marked.fold(Marked::default(), Marked::merge))
        })?;
        Ok(pieces.into_iter().fold(Marked::default(), Marked::merge))
    }

    /// Adds the losses of the rows from the `first` on.
    #[inline(always)]
    fn add_to(&self, first: usize, sums: &mut [f64]) {
        let targets = self
            .y
            .chunks_exact(self.rows)
            .zip(self.predictions.chunks_exact(self.rows));
        for (y, fitted) in targets {
            for (sum, (y, fitted)) in sums.iter_mut().zip(y[first..].iter().zip(&fitted[first..])) {
                let error = (y - fitted).abs();
                *sum += if self.is_squared {
                    error * error
                } else {
                    error
                };
            }
        }
    }

    #[inline(always)]
    fn mark_block(&self, first: usize, threshold: f64, inliers: &mut [bool]) -> Marked {
        let mut sums = [0.0; BLOCK_ROWS];
        self.add_to(first, &mut sums);
        let losses = self
            .custom
            .as_ref()
            .map_or(&sums[..], |custom| &custom[first..]);
        let mut count = 0u32;
        let mut has_changed = false;
        for (is_inlier, &loss) in inliers.iter_mut().zip(losses) {
            let is_within = loss <= threshold;
            has_changed |= std::mem::replace(is_inlier, is_within) != is_within;
            count += u32::from(is_within);
        }
        Marked {
            count: count as usize,
            has_changed,
        }
    }
}
