//! Filters and sorts the rows of a series, and copies them only if something has to change.

use std::borrow::Cow;

use crate::Result;
use crate::numeric::try_collect;
use crate::parallel::Context;
use crate::slopes::{Point, sorted};

/// The rows that meet a condition.
pub(super) fn filtered(
    rows: &[Point],
    is_kept: impl Fn(&Point) -> bool,
) -> Result<Cow<'_, [Point]>> {
    // Unlike `all`, a fold has no early exit, and so vectorises.
    if rows.iter().fold(true, |all, row| all & is_kept(row)) {
        return Ok(rows.into());
    }
    Ok(try_collect(rows.iter().copied().filter(is_kept))?.into())
}

/// The rows that meet a condition, sorted by x. The condition must reject rows whose x is missing.
pub(super) fn in_time_order<'a>(
    context: &Context,
    rows: &'a [Point],
    is_kept: impl Fn(&Point) -> bool,
) -> Result<Cow<'a, [Point]>> {
    let rows = filtered(rows, is_kept)?;
    if rows.is_sorted_by(|a, b| a.x <= b.x) {
        return Ok(rows);
    }
    Ok(sorted_by_key(context, &rows, |row| row.x)?.into())
}

/// A copy of the items, stably sorted by a finite key.
pub(super) fn sorted_by_key<T: Copy + Sync>(
    context: &Context,
    items: &[T],
    key: impl Fn(&T) -> f64 + Sync,
) -> Result<Vec<T>> {
    let order = sorted(context, items.len(), |index| key(&items[index]))?;
    try_collect(order.into_iter().map(|(_, index)| items[index]))
}

/// Whether any two of the rows, which must be sorted by x, have the same x.
pub(super) fn has_repeated_x(rows: &[Point]) -> bool {
    rows.windows(2).any(|pair| pair[0].x == pair[1].x)
}
