//! What the repeated values of a variable say about how it was recorded.
//!
//! Equal values are no proof of zero noise. They arise in two other ways:
//!
//! - *Rounding* puts all values on a lattice. Each is then known only to within half a step, so no
//!   estimate of the noise may fall below that (`rounding`).
//! - A *pile* is one value that is far more common than others: a floor, a code for "none", a stuck
//!   sensor. A fit can hold all its rows exactly, so the other rows must tell the noise (`pile`).

mod pile;
mod rounding;

use crate::Result;
use crate::numeric::try_collect;
pub(crate) use pile::{PileKind, dominant_value, judge_pile};
use rounding::common_divisor;
pub(crate) use rounding::{MIN_SCALE_IN_STEPS, scale_of_rounding};

/// The commonest value stands out if it has this share of the rows, and twice those of the third. The
/// second may be a pile too, as a ceiling is beside a floor.
const MIN_PILE_SHARE: f64 = 0.05;

/// Among fewer different values than this, a common one is just a level of discrete data.
const MIN_LEVELS_FOR_PILE: usize = 10;

pub(crate) struct Ties {
    /// The step to which most values were rounded, or 0.
    pub step: f64,
    /// Whether that step occurs twice. A single gap may as well be the way to a fill value.
    pub is_lattice: bool,
    /// The step of the values' lattice, or 0. Unlike `step`, it is also found if few values repeat, as
    /// with whole numbers over a wide range.
    pub resolution: f64,
    /// A value that is far more common than others: a floor, an idle reading, a stuck sensor.
    pub pile: Option<f64>,
}

impl Ties {
    pub fn of(values: &[f64]) -> Result<Self> {
        let mut sorted = try_collect(values.iter().copied())?;
        sorted.sort_unstable_by(f64::total_cmp);
        let mut levels = try_collect(
            sorted
                .chunk_by(|a, b| a == b)
                .map(|ties| (ties[0], ties.len())),
        )?;
        let tied: usize = levels
            .iter()
            .map(|level| level.1)
            .filter(|&count| count > 1)
            .sum();
        let (step, is_lattice) = if 2 * tied >= values.len() {
            step(&levels)?
        } else {
            (0.0, false)
        };

        let tied_step = if is_lattice { step } else { 0.0 };
        let resolution = common_divisor(&levels).unwrap_or(tied_step);

        let mut pile = None;
        if levels.len() >= MIN_LEVELS_FOR_PILE && tied > 0 {
            let by_count = |level: &(f64, usize)| std::cmp::Reverse(level.1);
            let (top_two, third, _) = levels.select_nth_unstable_by_key(2, by_count);
            top_two.sort_unstable_by_key(by_count);
            let (value, count) = top_two[0];
            let stands_out =
                count > 2 * third.1 && count as f64 > MIN_PILE_SHARE * values.len() as f64;
            pile = stands_out.then_some(value);
        }
        Ok(Self {
            step,
            is_lattice,
            resolution,
            pile,
        })
    }
}

/// The gap that the median row has to the next value, where a value that occurs once has none.
fn step(levels: &[(f64, usize)]) -> Result<(f64, bool)> {
    let mut gaps = try_collect(levels.windows(2).map(|pair| {
        let are_tied = pair[0].1 > 1 && pair[1].1 > 1;
        (
            if are_tied { pair[1].0 - pair[0].0 } else { 0.0 },
            pair[0].1 + pair[1].1,
        )
    }))?;
    gaps.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let total = gaps.iter().map(|gap| gap.1).sum::<usize>();
    let mut through = 0;
    let median = gaps.iter().find(|gap| {
        through += gap.1;
        2 * through >= total
    });
    let step = median.map_or(0.0, |gap| gap.0.min(f64::MAX));
    let alike = gaps
        .iter()
        .filter(|gap| (step / 3.0..=step * 3.0).contains(&gap.0));
    Ok((step, alike.count() > 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_lattice_without_repeats_and_beside_stray_values() -> Result<()> {
        let tenths = (0..40).map(|at| 36.0 + f64::from(at * at % 397) / 10.0);
        let mut values = try_collect(tenths)?;
        values.extend([-9999.0, 40.123_456, 1e37]);
        assert!((Ties::of(&values)?.resolution - 0.1).abs() < 1e-9);
        let roots = try_collect((0..40).map(|at| f64::from(at).sqrt()))?;
        assert_eq!(Ties::of(&roots)?.resolution, 0.0);
        Ok(())
    }

    #[test]
    fn finds_the_rounding_step_and_a_stuck_value() -> Result<()> {
        let quarters = Ties::of(&try_collect((0..90).map(|at| f64::from(at % 15) / 4.0))?)?;
        assert_eq!(
            (quarters.step, quarters.is_lattice, quarters.pile),
            (0.25, true, None)
        );
        let stuck = Ties::of(&try_collect((0..90).map(|at| {
            if at % 4 == 0 {
                0.5
            } else {
                f64::from(at).sqrt()
            }
        }))?)?;
        assert_eq!((stuck.step, stuck.pile), (0.0, Some(0.5)));
        let filled = Ties::of(&[0.0, 0.0, 0.0, -9999.0, -9999.0])?;
        assert_eq!((filled.is_lattice, filled.pile), (false, None));
        Ok(())
    }
}
