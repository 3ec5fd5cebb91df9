//! Integers too large for a float, as floats that keep their order and their ties.

use crate::Result;
use crate::numeric::try_collect;

/// Every integer up to this size is a float.
const EXACT: u64 = 1 << 53;

#[derive(Default)]
pub(super) struct Frame {
    /// The integer that becomes 0.
    pub centre: i64,
    /// Integers that would round onto a neighbour, in ascending order, and where they go instead.
    moved: Vec<(i64, f64)>,
}

impl Frame {
    pub fn around(mut values: Vec<i64>) -> Result<Self> {
        let middle = values.len() / 2;
        let centre = if values.is_empty() {
            0
        } else {
            *values.select_nth_unstable(middle).1
        };
        if values.iter().all(|value| value.abs_diff(centre) <= EXACT) {
            return Ok(Self {
                centre,
                moved: Vec::new(),
            });
        }
        // Copies of one value lose nothing by rounding, so they do not draw the centre.
        values.sort_unstable();
        values.dedup();
        let middle = values.len() / 2;
        let mut frame = Self {
            centre: values[middle],
            moved: Vec::new(),
        };
        let mut places = try_collect(values.iter().map(|&value| frame.place(value)))?;
        (middle + 1..places.len())
            .for_each(|at| places[at] = places[at].max(places[at - 1].next_up()));
        (0..middle)
            .rev()
            .for_each(|at| places[at] = places[at].min(places[at + 1].next_down()));
        let pairs = values.into_iter().zip(places);
        frame.moved = try_collect(pairs.filter(|&(value, place)| frame.place(value) != place))?;
        Ok(frame)
    }

    #[inline(always)]
    pub fn place(&self, value: i64) -> f64 {
        if let Ok(at) = self.moved.binary_search_by_key(&value, |moved| moved.0) {
            return self.moved[at].1;
        }
        let distance = value.abs_diff(self.centre) as f64;
        if value < self.centre {
            -distance
        } else {
            distance
        }
    }
}
