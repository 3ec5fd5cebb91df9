//! A design's rows and models in its standardised unknowns, for algebra on small dense matrices.

use nalgebra::{DMatrix, DVector};

use super::design::Design;
use super::tile::Rows;
use crate::Result;
use crate::numeric::zeroed_vec;
use crate::parallel::{Context, vectorized};

impl Design<'_> {
    /// The unknowns of one target's terms. The first is the level at the origins, if there is an intercept.
    pub(crate) fn unknowns_of(&self, terms: &[f64]) -> DVector<f64> {
        let features = self.features.iter();
        let at_origins = features.clone().map(|at| terms[at.column] * at.origin);
        let level = terms[self.matrix.columns()] + at_origins.sum::<f64>();
        let slopes = features.map(|at| terms[at.column] / at.scale);
        let unknowns = self.intercept.then_some(level).into_iter().chain(slopes);
        DVector::from_iterator(self.unknowns(), unknowns)
    }

    /// Adds each of the chosen rows, times a factor, to one of `sums` vectors, which it returns as columns.
    /// `term` gives a row's factor and the number of its sum. A row with a factor of 0 may hold anything.
    pub(crate) fn sum_rows(
        &self,
        context: &Context,
        rows: Rows,
        sums: usize,
        mut term: impl FnMut(usize) -> (f64, usize),
    ) -> Result<DMatrix<f64>> {
        let unknowns = self.unknowns();
        let extent = rows.extent(self.rows());
        let mut values: Vec<f64> = zeroed_vec(unknowns.saturating_mul(sums))?;
        let mut tile = self.tile(0, extent)?;
        for start in (0..extent).step_by(self.matrix.piece()) {
            context.check()?;
            let places = start..extent.min(start + self.matrix.piece());
            rows.for_each_tile(places, tile.height, |rows| {
                vectorized!(context, self.load(&rows, &mut tile));
                for index in 0..rows.len() {
                    let (factor, sum) = term(rows.row(index));
                    if factor != 0.0 {
                        let row = tile.values[index..].iter().step_by(tile.height);
                        for (sum, value) in values[sum * unknowns..][..unknowns].iter_mut().zip(row)
                        {
                            *sum += factor * value;
                        }
                    }
                }
            });
        }
        Ok(DMatrix::from_vec(unknowns, sums, values))
    }
}
