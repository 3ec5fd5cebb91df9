//! Keeps a few heavy rows from outvoting all others.
//!
//! A robust fit follows the majority of the weight. Any plane can pass exactly through as many rows
//! as it has unknowns, so if those rows held half of the weight, the fit would follow them however
//! wrong they were.

use std::borrow::Cow;

use crate::Result;
use crate::numeric::try_collect;

/// No row may hold more weight than an equal share among this many rows per unknown. The rows that a
/// plane can pass through then hold at most an eighth of the weight.
const MIN_ROWS_PER_UNKNOWN: usize = 8;

/// The weights, with the heaviest lowered to the largest share of the new total that a row may have.
pub(crate) fn capped_weights(weights: &[f64], unknowns: usize) -> Result<Cow<'_, [f64]>> {
    let shares = (MIN_ROWS_PER_UNKNOWN * unknowns)
        .min(weights.len() / 2)
        .max(1);
    let total: f64 = weights.iter().sum();
    if weights.iter().all(|weight| weight * shares as f64 <= total) {
        return Ok(weights.into());
    }
    let mut sorted = try_collect(weights.iter().copied())?;
    sorted.select_nth_unstable_by(shares - 1, |a, b| b.total_cmp(a));
    sorted[..shares].sort_unstable_by(|a, b| b.total_cmp(a));
    // If the heaviest rows take one share each, the rest divide the other shares among them, which
    // gives the size of a share. The answer caps the fewest rows for which the rest all fit under it.
    let mut uncapped: f64 = sorted[shares..].iter().sum();
    let mut cap = 0.0;
    for capped in (0..shares).rev() {
        uncapped += sorted[capped];
        let share = uncapped / (shares - capped) as f64;
        if sorted[capped] <= share {
            cap = share;
        }
    }
    Ok(try_collect(weights.iter().map(|weight| weight.min(cap)))?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_row_keeps_more_than_its_share_of_the_weight() -> Result<()> {
        let mut weights = [1.0; 32];
        assert_eq!(*capped_weights(&weights, 1)?, weights);
        (weights[3], weights[9]) = (1e8, 50.0);
        // Each of the two has an eighth of the new total of 40.
        let expected = weights.map(|weight| weight.min(5.0));
        assert_eq!(*capped_weights(&weights, 1)?, expected);
        Ok(())
    }
}
