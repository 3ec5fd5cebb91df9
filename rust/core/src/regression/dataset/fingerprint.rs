//! Recognises the data of a fit when it is passed again, without keeping any of it.
//!
//! Fingerprints are pickled with their estimators, so the way they are computed must never change.

use super::input::Input;
use crate::Result;
use crate::numeric::try_collect;
use crate::parallel::Context;

/// This many rows are read. Other data differs in nearly all rows, and a fit should not pay for more.
const SAMPLED_ROWS: usize = 32;

/// X is compared to this many bits of each column's typical value. A transformer may round differently
/// from one call to the next, and that changes far lower bits.
const COMPARED_BITS: i32 = 20;

/// Values are multiplied by this irrational number, so that round ones do not lie between two digests.
const OFF_GRID: f64 = std::f64::consts::LN_2;

/// The start and the multiplier of the FNV-1a hash (Fowler, Noll and Vo).
const HASH_START: u64 = 0xcbf2_9ce4_8422_2325;
const HASH_PRIME: u64 = 0x0100_0000_01b3;
const HASH_ROTATION: u32 = 23;

/// A digest of each part of an [`Input`].
#[derive(Clone, Copy)]
pub struct Fingerprint {
    pub x: u64,
    pub y: u64,
    pub weights: Option<u64>,
    pub sigma: Option<u64>,
}

impl Fingerprint {
    pub fn of(context: &Context, input: &Input) -> Result<Self> {
        let all_rows = input.x.floats.rows();
        let count = SAMPLED_ROWS.min(all_rows);
        let rows = try_collect((0..count).map(|index| (index * all_rows / count) as u32))?;
        let exact = |values: &[f64]| {
            // Adding zero turns -0 into 0.
            let words = values.iter().map(|value| (value + 0.0).to_bits());
            words.fold(HASH_START, add_word)
        };
        let of_vector = |values: &[f64]| {
            let sampled: Vec<_> = rows.iter().map(|&row| values[row as usize]).collect();
            exact(&sampled)
        };
        let x = input.x.floats.copy_rows(context, &rows)?;
        Ok(Self {
            x: x.chunks_exact(count).fold(HASH_START, add_column),
            y: exact(&input.y.floats.copy_rows(context, &rows)?),
            weights: input.weights.map(of_vector),
            sigma: input.sigma.map(of_vector),
        })
    }
}

fn add_word(hash: u64, word: u64) -> u64 {
    // The rotation lets high bits, such as a sign, reach the low ones.
    (hash.rotate_left(HASH_ROTATION) ^ word).wrapping_mul(HASH_PRIME)
}

/// Adds the leading bits of a column of X.
fn add_column(hash: u64, values: &[f64]) -> u64 {
    // The mean exponent is a typical size that a fill value hardly moves.
    let exponents = values.iter().filter(|value| value.is_normal());
    let exponents = exponents.map(|value| libm::ilogb(value * OFF_GRID));
    let count = exponents.clone().count().max(1) as i32;
    let typical = (exponents.sum::<i32>() / count).max(f64::MIN_EXP + COMPARED_BITS);
    let factor = libm::scalbn(OFF_GRID, COMPARED_BITS - typical);
    let words = values.iter().map(|value| (value * factor) as i64 as u64);
    words.fold(add_word(hash, typical as u64), add_word)
}
