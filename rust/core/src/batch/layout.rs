//! Which values belong to which series.

use crate::Result;
use crate::numeric::zeroed_vec;

pub enum Layout<'a> {
    /// The middle axis of a C-ordered array of this shape.
    Axis {
        outer: usize,
        len: usize,
        inner: usize,
    },
    /// Series `i` has the rows `rows[starts[i]..starts[i + 1]]`.
    Groups {
        rows: Vec<usize>,
        starts: Vec<usize>,
    },
    /// Series `i` has the rows from `starts[i]` up to `ends[i]`.
    Windows { starts: &'a [i64], ends: &'a [i64] },
}

/// The positions of one series' values.
#[derive(Clone, Copy)]
pub(super) enum Positions<'a> {
    Strided { start: usize, step: usize },
    Listed(&'a [usize]),
}

impl Positions<'_> {
    /// Visits the values from the series' row `first` on, each beside a slot of `out`.
    #[inline(always)]
    pub fn zip<T: Copy, O>(
        self,
        values: &[T],
        first: usize,
        out: &mut [O],
        mut visit: impl FnMut(&mut O, T),
    ) {
        match self {
            Self::Strided { start, step } => {
                (first..)
                    .zip(out)
                    .for_each(|(row, out)| visit(out, values[start + row * step]));
            }
            Self::Listed(rows) => rows[first..]
                .iter()
                .zip(out)
                .for_each(|(&row, out)| visit(out, values[row])),
        }
    }
}

impl Layout<'_> {
    /// From each row's group, which must be below `count`. Rows keep their order within a group.
    pub fn groups(groups: &[i64], count: usize) -> Result<Self> {
        // A counting sort. The counts go two entries up, so that placing the rows, which advances each
        // group's entry to its end, leaves the starts where they belong.
        let mut starts: Vec<usize> = zeroed_vec(count + 2)?;
        groups
            .iter()
            .for_each(|&group| starts[group as usize + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut rows = zeroed_vec(groups.len())?;
        for (row, &group) in groups.iter().enumerate() {
            let next = &mut starts[group as usize + 1];
            rows[*next] = row;
            *next += 1;
        }
        starts.pop();
        Ok(Self::Groups { rows, starts })
    }

    /// The number of series.
    pub fn count(&self) -> usize {
        match self {
            Self::Axis { outer, inner, .. } => outer * inner,
            Self::Groups { starts, .. } => starts.len() - 1,
            Self::Windows { starts, .. } => starts.len(),
        }
    }

    /// The number of rows in a series.
    pub fn len(&self, series: usize) -> usize {
        match self {
            Self::Axis { len, .. } => *len,
            Self::Groups { starts, .. } => starts[series + 1] - starts[series],
            Self::Windows { starts, ends } => (ends[series] - starts[series]) as usize,
        }
    }

    /// The rows of a group. Other layouts have none.
    pub(super) fn group_rows(&self, group: usize) -> &[usize] {
        match self {
            Self::Groups { rows, starts } => &rows[starts[group]..starts[group + 1]],
            _ => &[],
        }
    }

    /// Where a series lies in a column that holds the values of all series.
    pub(super) fn positions(&self, series: usize) -> Positions<'_> {
        match *self {
            Self::Axis { len, inner, .. } => Positions::Strided {
                start: series / inner * len * inner + series % inner,
                step: inner,
            },
            Self::Groups { .. } => Positions::Listed(self.group_rows(series)),
            Self::Windows { starts, .. } => Positions::Strided {
                start: starts[series] as usize,
                step: 1,
            },
        }
    }

    /// Where it lies in a column that all series of an axis share, such as their times.
    pub(super) fn shared_positions(&self, series: usize) -> Positions<'_> {
        match self {
            Self::Axis { .. } => Positions::Strided { start: 0, step: 1 },
            _ => self.positions(series),
        }
    }
}
