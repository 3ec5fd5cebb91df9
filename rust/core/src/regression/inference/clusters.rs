//! Groups of rows that may depend on each other in any way.

use crate::numeric::{try_collect, zeroed_vec};
use crate::regression::dataset::Dataset;
use crate::{Error, Result};

pub(super) struct Clusters {
    /// Each row's cluster. They are numbered in the order of their first rows, and none is empty.
    pub of_row: Vec<u32>,
    /// The rows of one cluster after another.
    members: Vec<u32>,
    /// Where each cluster starts among the members, and then their number.
    starts: Vec<usize>,
}

impl Clusters {
    /// `labels` has a number for each of the caller's rows, which is less than their count.
    pub fn new(dataset: &Dataset, labels: &[u32]) -> Result<Self> {
        let mut numbers = try_collect(labels.iter().map(|_| None))?;
        let mut starts = vec![0];
        let of_row = try_collect((0..dataset.rows() as u32).map(|row| {
            let label = labels[dataset.caller_row(row) as usize];
            let number = *numbers[label as usize].get_or_insert_with(|| {
                starts.push(0);
                starts.len() as u32 - 2
            });
            starts[number as usize + 1] += 1;
            number
        }))?;
        if starts.len() <= 2 {
            return Err(Error::Invalid(
                "cluster has one label for all rows, and errors need at least two clusters".into(),
            ));
        }
        for cluster in 1..starts.len() {
            starts[cluster] += starts[cluster - 1];
        }
        let mut members = zeroed_vec(of_row.len())?;
        let mut next = try_collect(starts.iter().copied())?;
        for (row, &cluster) in (0..).zip(&of_row) {
            members[next[cluster as usize]] = row;
            next[cluster as usize] += 1;
        }
        Ok(Self {
            of_row,
            members,
            starts,
        })
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows_of(&self, cluster: usize) -> &[u32] {
        &self.members[self.starts[cluster]..self.starts[cluster + 1]]
    }
}
