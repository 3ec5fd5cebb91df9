//! The caller's values, read one series at a time so that they are never converted whole.

use super::layout::{Layout, Positions};
use crate::Result;
use crate::error::{check_row_count, infinite_input};
use crate::numeric::integers::{Number, OrderedIntegers};
use crate::numeric::{Buffer, zeroed_vec};
use crate::parallel::{CHUNK, Context};
use crate::rank::Origin;
use crate::slopes::Point;

/// Marks a missing value among integers, as NumPy's NaT does.
const MISSING_INTEGER: i64 = i64::MIN;

/// Missing floats are NaN.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    Double(&'a [f64]),
    Single(&'a [f32]),
    /// Integers too large for a float. The least `i64` marks a missing one.
    Integer(&'a [i64]),
}

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub values: Values<'a>,
    /// What the caller has already taken off the values.
    pub offset: i128,
}

impl Column<'_> {
    pub fn count(&self) -> usize {
        match self.values {
            Values::Double(values) => values.len(),
            Values::Single(values) => values.len(),
            Values::Integer(values) => values.len(),
        }
    }

    pub(super) fn is_missing(&self, row: usize) -> bool {
        match self.values {
            Values::Double(values) => values[row].is_nan(),
            Values::Single(values) => values[row].is_nan(),
            Values::Integer(values) => values[row] == MISSING_INTEGER,
        }
    }

    pub(super) fn number(&self, row: usize) -> Number {
        match self.values {
            Values::Double(values) => Number::Float(values[row]),
            Values::Single(values) => Number::Float(values[row].into()),
            Values::Integer(values) => Number::Integer(self.offset + i128::from(values[row])),
        }
    }

    /// How one series of this column becomes floats, if it holds large integers.
    fn conversion(&self, positions: Positions, len: usize) -> Result<OrderedIntegers> {
        let Values::Integer(values) = self.values else {
            return Ok(OrderedIntegers::default());
        };
        let mut known = zeroed_vec(len)?;
        positions.zip(values, 0, &mut known, |out, value| *out = value);
        known.retain(|&value| value != MISSING_INTEGER);
        OrderedIntegers::new(known)
    }

    #[inline(always)]
    fn read(
        &self,
        positions: Positions,
        first: usize,
        conversion: &OrderedIntegers,
        out: &mut [Point],
        field: impl Fn(&mut Point) -> &mut f64,
    ) {
        match self.values {
            Values::Double(values) => {
                positions.zip(values, first, out, |out, value| *field(out) = value)
            }
            Values::Single(values) => {
                positions.zip(values, first, out, |out, value| *field(out) = value.into())
            }
            Values::Integer(values) => positions.zip(values, first, out, |out, value| {
                *field(out) = if value == MISSING_INTEGER {
                    f64::NAN
                } else {
                    conversion.to_float(value)
                };
            }),
        }
    }
}

pub struct Table<'a> {
    pub y: Column<'a>,
    /// As long as `y`, or else shared by all series.
    pub x: Column<'a>,
    /// Shared by all series of an axis.
    pub seasons: Option<&'a [i64]>,
    pub layout: Layout<'a>,
}

/// One series, in a buffer that the next one reuses.
#[derive(Default)]
pub struct Series {
    buffer: Buffer<Point>,
    len: usize,
    has_gaps: bool,
    /// Its number in the table.
    pub index: usize,
    pub origin: Origin,
    pub seasons: Vec<i64>,
}

impl Series {
    /// With NaN where a value is missing.
    pub fn rows(&self) -> &[Point] {
        &self.buffer[..self.len]
    }

    /// Drops the rows that have a missing value.
    pub fn complete_points(&mut self) -> (&mut [Point], Origin) {
        let rows = &mut self.buffer[..self.len];
        if std::mem::take(&mut self.has_gaps) {
            self.len = 0;
            for at in 0..rows.len() {
                rows[self.len] = rows[at];
                self.len += usize::from(rows[at].is_complete());
            }
        }
        (&mut rows[..self.len], self.origin)
    }
}

impl Table<'_> {
    /// If so, each series gets an origin of its own.
    pub(super) fn has_large_integers(&self) -> bool {
        [self.x, self.y]
            .iter()
            .any(|column| matches!(column.values, Values::Integer(_)))
    }

    /// Writes `y - x` for each row, rounded once. Both columns must be as long as `out`, and complete.
    pub fn differences(&self, context: &Context, out: &mut [f64]) -> Result<()> {
        context.fill(out, CHUNK, |rows, out| {
            for (row, difference) in rows.zip(out) {
                *difference = self.y.number(row).minus(self.x.number(row));
            }
            Ok(())
        })?;
        Ok(())
    }

    pub fn load(&self, context: &Context, index: usize, series: &mut Series) -> Result<()> {
        let len = self.layout.len(index);
        check_row_count(len)?;
        let own = self.layout.positions(index);
        let shared = self.layout.shared_positions(index);
        let x_positions = if self.x.count() == self.y.count() {
            own
        } else {
            shared
        };
        let x_conversion = self.x.conversion(x_positions, len)?;
        let y_conversion = self.y.conversion(own, len)?;
        let origin = |column: Column, centre: i64| column.offset + i128::from(centre);
        series.origin = Origin {
            x: origin(self.x, x_conversion.origin),
            y: origin(self.y, y_conversion.origin),
        };
        if series.buffer.len() < len {
            series.buffer = Buffer::zeroed(len)?;
        }
        series.index = index;
        series.len = len;

        let gaps = context.fill(&mut series.buffer[..len], CHUNK, |piece, rows| {
            self.x
                .read(x_positions, piece.start, &x_conversion, rows, |row| {
                    &mut row.x
                });
            self.y
                .read(own, piece.start, &y_conversion, rows, |row| &mut row.y);
            if rows
                .iter()
                .fold(true, |all, row| all & row.x.is_finite() & row.y.is_finite())
            {
                return Ok(false);
            }
            match rows
                .iter()
                .find(|row| row.x.is_infinite() || row.y.is_infinite())
            {
                Some(row) => Err(infinite_input(if row.y.is_infinite() { "y" } else { "x" })),
                None => Ok(true),
            }
        })?;
        series.has_gaps = gaps.contains(&true);
        if let Some(seasons) = self.seasons {
            series.seasons = zeroed_vec(len)?;
            shared.zip(seasons, 0, &mut series.seasons, |out, label| *out = label);
        }
        Ok(())
    }
}
