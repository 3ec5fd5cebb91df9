//! The normal equations: several times faster than a QR factorisation, and as good where no column
//! is nearly dependent on the others.

use fearless_simd::{Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::design::Design;
use super::matrix::Sparse;
use super::responses::Responses;
use super::tile::{STRIP, Tile};
use super::triangle::{Accumulator, Triangle};
use crate::Result;
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::{Context, vectorized};

/// At least this share of each column's sum of squares must be independent of the earlier columns.
/// The solution then loses about four of its sixteen digits at most.
const MIN_INDEPENDENT_SHARE: f64 = 1e-4;

/// Products are summed in blocks of 3 by 4 columns. The 12 sums and their operands just fill the 16
/// vector registers of AVX2.
const BLOCK_HEIGHT: usize = 3;
const BLOCK_WIDTH: usize = 4;

/// The upper part of `X'X`, with `X'y` beside it, row by row.
pub(super) struct CrossProducts {
    entries: Vec<f64>,
    width: usize,
}

impl Accumulator for CrossProducts {
    fn new(unknowns: usize, right_sides: usize) -> Result<Self> {
        let width = unknowns + right_sides;
        Ok(Self {
            entries: zeroed_vec(unknowns * width)?,
            width,
        })
    }

    fn absorb(&mut self, context: &Context, tile: &mut Tile, rows: usize) -> Result<()> {
        let padded = tile.pad(self.width, rows);
        dispatch!(context.level(), simd => self.add_products(simd, context, tile, padded))
    }

    fn merge(&mut self, _: &Context, other: &Self) -> Result<()> {
        self.entries
            .iter_mut()
            .zip(&other.entries)
            .for_each(|(sum, entry)| *sum += entry);
        Ok(())
    }
}

impl CrossProducts {
    /// The products of a sparse matrix, which skip each value that is 0 after standardising. Each row's
    /// weight is multiplied by its entry in `factors`.
    pub fn of_sparse(
        context: &Context,
        design: &Design,
        sparse: &Sparse,
        responses: &Responses,
        factors: &[f64],
    ) -> Result<Self> {
        let first = usize::from(design.intercept);
        let unknowns = design.unknowns();
        let mut unknown_of = try_collect(std::iter::repeat_n(None, design.matrix.columns()))?;
        // A row that stores nothing still has the intercept's 1, and is not 0 in a centred column. Each
        // row starts from those entries, and a stored value overwrites its column's slot among them.
        let mut zeros = vec![(0, 1.0); first];
        for (unknown, feature) in (first..).zip(&design.features) {
            let slot = (feature.origin != 0.0).then_some(zeros.len());
            zeros.extend(slot.map(|_| (unknown, -feature.origin * feature.scale)));
            unknown_of[feature.column] = Some((unknown, feature, slot));
        }
        let mut products = Self::new(unknowns, responses.targets())?;
        let mut entries = Vec::new();
        for (row, factor) in factors.iter().enumerate().filter(|row| *row.1 > 0.0) {
            if row % STRIP == 0 {
                context.check()?;
            }
            entries.clone_from(&zeros);
            for (column, value) in sparse.row(row) {
                let Some((unknown, feature, slot)) = unknown_of[column] else {
                    continue;
                };
                let entry = (unknown, (value - feature.origin) * feature.scale);
                match slot {
                    Some(slot) => entries[slot] = entry,
                    None => entries.push(entry),
                }
            }
            let of_features = entries.len();
            entries.extend(
                responses
                    .spreads
                    .iter()
                    .enumerate()
                    .map(|(target, spread)| {
                        let centre = if design.intercept { spread.centre } else { 0.0 };
                        (unknowns + target, responses.target(target)[row] - centre)
                    }),
            );
            for &(unknown, value) in &entries[..of_features] {
                let weighted = value * factor * responses.weight(row);
                let sums = &mut products.entries[unknown * products.width..][..products.width];
                entries
                    .iter()
                    .for_each(|&(other, value)| sums[other] += weighted * value);
            }
        }
        Ok(products)
    }

    #[simd]
    fn add_products<S: Simd>(
        &mut self,
        simd: S,
        context: &Context,
        tile: &Tile,
        rows: usize,
    ) -> Result<()> {
        let width = self.width;
        let column =
            |index: usize| tile.column(index.min(width - 1))[..rows].chunks_exact(S::f64s::LEN);
        for (top, entries) in (0..)
            .step_by(BLOCK_HEIGHT)
            .zip(self.entries.chunks_mut(BLOCK_HEIGHT * width))
        {
            if width - top > STRIP {
                context.check()?;
            }
            for left in (top..width).step_by(BLOCK_WIDTH) {
                let mut sums = [[S::f64s::splat(simd, 0.0); BLOCK_WIDTH]; BLOCK_HEIGHT];
                let firsts = column(top).zip(column(top + 1)).zip(column(top + 2));
                let seconds = column(left)
                    .zip(column(left + 1))
                    .zip(column(left + 2))
                    .zip(column(left + 3));
                for (((a, b), c), (((d, e), f), g)) in firsts.zip(seconds) {
                    for (at, second) in [d, e, f, g].into_iter().enumerate() {
                        let second = S::f64s::from_slice(simd, second);
                        for (sums, first) in sums.iter_mut().zip([a, b, c]) {
                            sums[at] = S::f64s::from_slice(simd, first).mul_add(second, sums[at]);
                        }
                    }
                }
                for (entries, sums) in entries.chunks_exact_mut(width).zip(sums) {
                    for (entry, sum) in entries[left..].iter_mut().zip(sums) {
                        *entry += sum.reduce_sum();
                    }
                }
            }
        }
        Ok(())
    }

    /// Cholesky's factorisation. `None` if a column is nearly dependent, or out of range. A column of
    /// zeros, such as the dummy of an absent level, leaves its row empty.
    pub fn factorise(mut self, context: &Context) -> Result<Option<Triangle>> {
        let width = self.width;
        for unknown in 0..self.entries.len() / width {
            let (done, rest) = self.entries.split_at_mut(unknown * width);
            let (below, row) = rest[..width].split_at_mut(unknown);
            let squares = row[0];
            below.fill(0.0);
            if squares == 0.0 {
                row.fill(0.0);
                continue;
            }
            if unknown % STRIP == STRIP - 1 {
                context.check()?;
            }
            vectorized!(context, {
                for earlier in done.chunks_exact(width).map(|earlier| &earlier[unknown..]) {
                    row.iter_mut()
                        .zip(earlier)
                        .for_each(|(entry, other)| *entry -= earlier[0] * other);
                }
            });
            if !(row[0] > MIN_INDEPENDENT_SHARE * squares && (squares * f64::EPSILON).is_normal()) {
                return Ok(None);
            }
            let inverse = row[0].sqrt().recip();
            row.iter_mut().for_each(|entry| *entry *= inverse);
        }
        Ok(Some(Triangle::from_entries(self.entries, width)))
    }
}
