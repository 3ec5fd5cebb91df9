//! The exact distribution of S for a short series without ties (Kendall 1975, chapter 4).

pub(super) const MOST_VALUES: usize = 10;
const MOST_PAIRS: usize = MOST_VALUES * (MOST_VALUES - 1) / 2;

/// The share of the orders of `len` values that have an S of at least `s`.
pub(super) fn upper_tail(len: usize, s: f64) -> f64 {
    let pairs = len * (len - 1) / 2;
    let inversions = ((pairs as f64 - s) / 2.0) as usize;
    f64::from(AT_MOST[len][inversions]) / f64::from(AT_MOST[len][pairs])
}

/// For each length, the orders that have at most so many inversions.
const AT_MOST: [[u32; MOST_PAIRS + 1]; MOST_VALUES + 1] = {
    let mut table = [[1; MOST_PAIRS + 1]; MOST_VALUES + 1];
    let mut len = 1;
    while len <= MOST_VALUES {
        // The new value adds from 0 to `len - 1` inversions.
        let (mut inversions, mut orders) = (0, 0);
        while inversions <= MOST_PAIRS {
            orders += table[len - 1][inversions];
            if inversions >= len {
                orders -= table[len - 1][inversions - len];
            }
            table[len][inversions] = orders;
            inversions += 1;
        }
        len += 1;
    }
    table
};
