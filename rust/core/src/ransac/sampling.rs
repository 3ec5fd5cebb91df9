//! Draws samples of distinct rows, in proportion to their weights.

use crate::Result;
use crate::numeric::{Random, try_collect, zeroed_vec};

/// Up to this size, searching the sample for a repeat is faster than keeping a bit per row.
const SMALL_SAMPLE: usize = 64;

/// Repeats are drawn again. Even a sample of half of the rows needs only 1.4 draws a row, so more than
/// this many means that a few rows hold nearly all the weight, and another method takes over.
const DRAWS_PER_ROW: usize = 3;
const SPARE_DRAWS: usize = 32;

pub struct Sampler<'a> {
    rows: usize,
    size: usize,
    weights: Option<&'a [f64]>,
    /// Running sums of the weights.
    cumulative: Vec<f64>,
}

impl<'a> Sampler<'a> {
    pub(crate) fn new(rows: usize, weights: Option<&'a [f64]>, size: usize) -> Result<Self> {
        let mut sum = 0.0;
        let running = weights.unwrap_or_default().iter().map(|weight| {
            sum += weight;
            sum
        });
        Ok(Self {
            rows,
            size,
            weights,
            cumulative: try_collect(running)?,
        })
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    pub(crate) fn total_weight(&self) -> f64 {
        self.cumulative.last().copied().unwrap_or(self.rows as f64)
    }

    /// One row, which may have been drawn before.
    #[inline(always)]
    pub(crate) fn row(&self, random: &mut Random) -> u32 {
        let Some(total) = self.cumulative.last() else {
            return random.below(self.rows) as u32;
        };
        let place = random.unit() * total;
        self.cumulative
            .partition_point(|&sum| sum <= place)
            .min(self.rows - 1) as u32
    }

    pub(crate) fn draw(&self, random: &mut Random) -> Result<Vec<u32>> {
        let mut sample = zeroed_vec(self.size)?;
        let is_small = self.size <= SMALL_SAMPLE;
        let mut taken: Vec<u64> = zeroed_vec(if is_small { 0 } else { self.rows.div_ceil(64) })?;
        let mut count = 0;
        for _ in 0..DRAWS_PER_ROW * self.size + SPARE_DRAWS {
            let row = self.row(random);
            sample[count] = row;
            count += usize::from(if is_small {
                !sample[..count].contains(&row)
            } else {
                let word = &mut taken[row as usize / 64];
                let bit = 1 << (row % 64);
                std::mem::replace(word, *word | bit) & bit == 0
            });
            if count == self.size {
                return Ok(sample);
            }
        }
        sample.truncate(count);
        self.complete_by_race(sample, random)
    }

    /// Gives each row a waiting time, and takes the earliest (Efraimidis and Spirakis 2006,
    /// "Weighted random sampling with a reservoir").
    fn complete_by_race(&self, mut sample: Vec<u32>, random: &mut Random) -> Result<Vec<u32>> {
        let weight = |row: usize| self.weights.map_or(1.0, |weights| weights[row]);
        let mut race = try_collect(
            (0..self.rows).map(|row| (-(1.0 - random.unit()).ln() / weight(row), row as u32)),
        )?;
        sample
            .iter()
            .for_each(|&row| race[row as usize].0 = f64::NEG_INFINITY);
        race.select_nth_unstable_by(self.size - 1, |a, b| a.0.total_cmp(&b.0));
        sample.clear();
        sample.extend(race[..self.size].iter().map(|&(_, row)| row));
        Ok(sample)
    }
}
