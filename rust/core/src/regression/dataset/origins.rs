//! Takes an origin off each column of large integers, so that floats can hold its last digits.

use super::input::{Columns, IntegerColumn};
use crate::Result;
use crate::linear::Matrix;
use crate::numeric::integers::{integer_origin, is_large_integer};
use crate::numeric::try_collect;
use crate::parallel::Context;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColumnOrigin {
    pub column: usize,
    pub origin: i128,
}

impl Columns<'_> {
    /// The origins of the columns that hold a large integer in the given rows, or in any row.
    pub(super) fn origins(&self, rows: Option<&[u32]>) -> Result<Vec<ColumnOrigin>> {
        let mut origins = Vec::new();
        for &IntegerColumn {
            column,
            values,
            offset,
        } in &self.integers
        {
            let mut values = match rows {
                Some(rows) => try_collect(rows.iter().map(|&row| values[row as usize]))?,
                None => try_collect(values.iter().copied())?,
            };
            if values
                .iter()
                .any(|&value| is_large_integer(offset + i128::from(value)))
            {
                let origin = offset + i128::from(integer_origin(&mut values));
                origins.push(ColumnOrigin { column, origin });
            }
        }
        Ok(origins)
    }

    /// The floats less the `origins`, which ascend by column. Integers are shifted before rounding.
    pub(super) fn shifted(
        &self,
        context: &Context,
        origins: &[ColumnOrigin],
    ) -> Result<Matrix<'_>> {
        let columns = try_collect(origins.iter().map(|origin| origin.column))?;
        self.floats
            .view()
            .edit_columns(context, &columns, |index, floats| {
                let ColumnOrigin { column, origin } = origins[index];
                match self
                    .integers
                    .iter()
                    .find(|integers| integers.column == column)
                {
                    Some(integers) => integers.write_distances(origin, floats),
                    None => floats.iter_mut().for_each(|value| *value -= origin as f64),
                }
            })
    }
}

impl IntegerColumn<'_> {
    fn write_distances(&self, origin: i128, out: &mut [f64]) {
        let origin = origin - self.offset;
        for (out, &value) in out.iter_mut().zip(self.values) {
            let distance = i128::from(value) - origin;
            // Converting 64 bits is one instruction, and 128 bits a library call.
            *out = i64::try_from(distance).map_or_else(|_| distance as f64, |small| small as f64);
        }
    }
}
