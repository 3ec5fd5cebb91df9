//! The exact distribution of S for a short series without ties (Kendall 1975, chapter 4).
//!
//! Without a trend, every order of the values is equally likely. S is the number of pairs less twice
//! the number of inversions, so its distribution follows from counting permutations by their
//! inversions. The compiler builds that table.

/// The longest series that gets an exact p-value.
///
/// Chosen because the normal approximation is poorest on the shortest series. The table's 32-bit
/// counts would allow up to 12.
pub(super) const MAX_LEN: usize = 10;

const MAX_PAIRS: usize = MAX_LEN * (MAX_LEN - 1) / 2;

/// The share of the permutations of `len` values that have an S of at least `s`.
pub(super) fn upper_tail(len: usize, s: f64) -> f64 {
    let pairs = len * (len - 1) / 2;
    let inversions = ((pairs as f64 - s) / 2.0) as usize;
    let counts = &CUMULATIVE_COUNTS[len];
    f64::from(counts[inversions]) / f64::from(counts[pairs])
}

/// Entry `[len][k]` is the number of permutations of `len` values that have at most `k` inversions.
const CUMULATIVE_COUNTS: [[u32; MAX_PAIRS + 1]; MAX_LEN + 1] = {
    let mut table = [[1; MAX_PAIRS + 1]; MAX_LEN + 1];
    let mut len = 1;
    while len <= MAX_LEN {
        // Inserting one more value adds from 0 to `len - 1` inversions. So each entry is a moving
        // sum of `len` entries of the row before.
        let mut moving_sum = 0;
        let mut inversions = 0;
        while inversions <= MAX_PAIRS {
            moving_sum += table[len - 1][inversions];
            if inversions >= len {
                moving_sum -= table[len - 1][inversions - len];
            }
            table[len][inversions] = moving_sum;
            inversions += 1;
        }
        len += 1;
    }
    table
};
