//! One regression for each group of a table.

use super::layout::Layout;
use super::table::{Column, Values};
use crate::linear::Matrix;
use crate::numeric::try_collect;
use crate::parallel::Context;
use crate::regression::{Columns, Equation, Estimator, Input, IntegerColumn};
use crate::{Error, Result};

/// A task fits this many groups, which for the smallest ones takes a few hundred microseconds.
const GROUPS_PER_TASK: usize = 8;

/// Columns of a table. Their values are finite or missing.
pub struct Variables<'a> {
    pub columns: Vec<Column<'a>>,
    /// For each column, the machine epsilon of the type in which the caller held it.
    pub epsilons: &'a [f64],
}

pub struct GroupedRegression<'a> {
    pub estimator: Estimator,
    pub x: Variables<'a>,
    pub y: Variables<'a>,
}

pub struct GroupFit {
    /// The number of rows without a missing value.
    pub rows: usize,
    /// `None` if the estimator refuses those rows.
    pub equation: Option<Equation>,
    pub inliers: usize,
}

impl GroupedRegression<'_> {
    pub fn fit_groups(&self, context: &Context, layout: &Layout) -> Result<Vec<GroupFit>> {
        let advance = context.take_over_progress(layout.count() as u64);
        let tasks = context.map_ranges(layout.count(), GROUPS_PER_TASK, |groups| {
            let fit = |group: usize| {
                let fit = self.fit_group(context, layout.group_rows(group));
                advance();
                fit
            };
            groups.map(fit).collect::<Result<Vec<_>>>()
        })?;
        let mut fits = Vec::new();
        fits.try_reserve_exact(layout.count())?;
        fits.extend(tasks.into_iter().flatten());
        Ok(fits)
    }

    fn fit_group(&self, context: &Context, rows: &[usize]) -> Result<GroupFit> {
        let columns = || self.x.columns.iter().chain(&self.y.columns);
        let is_complete = |row: &usize| columns().all(|column| !column.is_missing(*row));
        let rows = try_collect(rows.iter().copied().filter(is_complete))?;
        let unfitted = GroupFit {
            rows: rows.len(),
            equation: None,
            inliers: 0,
        };
        if rows.is_empty() {
            return Ok(unfitted);
        }
        let x = Gathered::new(&self.x, &rows)?;
        let y = Gathered::new(&self.y, &rows)?;
        let input = Input {
            x: x.columns(),
            y: y.columns(),
            weights: None,
            sigma: None,
        };
        let dataset = self.estimator.prepare(context, &input)?;
        match self.estimator.fit(context, &dataset, None) {
            Ok(fit) => Ok(GroupFit {
                equation: Some(dataset.equation(&fit.model)),
                inliers: fit.inliers.iter().filter(|&&is_inlier| is_inlier).count(),
                ..unfitted
            }),
            Err(Error::Invalid(_) | Error::NoConsensus(_)) => Ok(unfitted),
            Err(error) => Err(error),
        }
    }
}

/// A copy of some rows of the variables.
struct Gathered<'a> {
    source: &'a Variables<'a>,
    floats: Matrix<'static>,
    /// For each column, its exact values if it holds integers.
    integers: Vec<Option<Vec<i64>>>,
}

impl<'a> Gathered<'a> {
    fn new(source: &'a Variables, rows: &[usize]) -> Result<Self> {
        let mut floats = Vec::new();
        floats.try_reserve_exact(rows.len() * source.columns.len())?;
        let mut integers = Vec::new();
        for column in &source.columns {
            floats.extend(rows.iter().map(|&row| column.number(row).rounded()));
            integers.push(match column.values {
                Values::Integer(values) => Some(try_collect(rows.iter().map(|&row| values[row]))?),
                _ => None,
            });
        }
        Ok(Self {
            source,
            floats: Matrix::from_columns(rows.len(), floats),
            integers,
        })
    }

    fn columns(&self) -> Columns<'_> {
        let integers = self
            .integers
            .iter()
            .enumerate()
            .filter_map(|(column, values)| {
                let offset = self.source.columns[column].offset;
                Some(IntegerColumn {
                    column,
                    values: values.as_deref()?,
                    offset,
                })
            });
        Columns {
            floats: self.floats.view(),
            integers: integers.collect(),
            epsilons: self.source.epsilons,
        }
    }
}
