//! Finds the slopes of given ranks by moving a [`Sweep`].
//!
//! The search for one rank has three phases, and ends as soon as the slope is known:
//!
//! 1. A sample of all slopes gives a first trial slope, and the spacing of the slopes near it.
//! 2. Secant steps on the exact count approach the rank. The last one aims a little beyond it.
//! 3. Where ties make the count a staircase, secant steps stall. The search then moves back and
//!    forth across the rank, aiming each move by a sample of the slopes that the last crossing
//!    passed. That keeps the expected time at O(n log n) on any input (Matoušek 1991, "Randomized
//!    optimal algorithm for slope selection"; Dillencourt, Mount and Netanyahu 1992).
//!
//! The slope is known when a move passes the rank and few enough other slopes to list them all,
//! when a trial slope equals it, or when it lies between two trial slopes that are adjacent floats.

use std::ops::Range;

use super::listing::sample_passed;
use super::sample::SlopeSample;
use super::sweep::{Count, Sweep};
use crate::Result;
use crate::numeric::{Buffer, select};
use crate::parallel::Context;

/// The half-width of the interval around the sample's estimate, in standard deviations of a rank in
/// the sample. Chosen so that the interval almost always holds the wanted slope, and yet is short
/// enough for the spacing of the slopes within it to be nearly constant.
const INTERVAL_SIGMAS: f64 = 4.0;

/// The slopes count as smooth if each half of that interval takes more than this share of its
/// width. Evenly spread slopes give a half, and ties can give nothing. Chosen between the two.
const MIN_SMOOTH_SHARE: f64 = 1.0 / 8.0;

/// The most secant steps for one rank.
///
/// Smooth data needs about three. The limit is chosen at twice that, since more steps mean that the
/// data is not smooth.
const MAX_SECANT_STEPS: usize = 6;

/// A secant step aims beyond the rank once the distance is below this share of the listing limit.
/// Chosen to leave the rest of the limit for the overshoot.
const FINAL_STEP_SHARE: f64 = 0.6;

/// How far a move that should cross the rank aims beyond it, in standard deviations of a Poisson
/// count. Chosen as a trade-off between passing more slopes, and falling short and sorting again.
const OVERSHOOT_SIGMAS: f64 = 2.5;

/// This is added to that standard deviation in a secant step. Chosen so that a very short step
/// still aims ten slopes beyond the rank.
const EXTRA_SIGMA: f64 = 4.0;

/// The relative error that is allowed for in the estimated spacing. Chosen with the same trade-off
/// as [`OVERSHOOT_SIGMAS`].
const SPACING_ERROR: f64 = 0.1;

/// A step must pass this many slopes to update the estimate of their spacing. Chosen so that the
/// estimate's relative error, which is about one over the root of this, is at most a quarter.
const MIN_SLOPES_FOR_SPACING: u64 = 16;

/// The count of rounded data is smooth from afar, but a staircase up close. So if x has ties, secant
/// steps end once a step crosses the rank and passes fewer than this many slopes for each point.
///
/// Chosen as a trade-off: secant steps are wasted on a staircase, but sampling too early takes more
/// moves.
const STAIRCASE_SLOPES_PER_POINT: u64 = 64;

/// The most slopes that are listed after a move.
fn listing_limit(sweep: &Sweep) -> u64 {
    /// Chosen because listing a slope costs about as much as moving a point, so a longer list would
    /// cost more than another sort. It also keeps the memory at O(n).
    const SLOPES_PER_POINT: f64 = 0.75;
    /// Chosen to allow for the fixed cost of a sort, which matters in a short series.
    const BASE_SLOPES: u64 = 512;
    (SLOPES_PER_POINT * sweep.points.len() as f64) as u64 + BASE_SLOPES
}

/// The nearest counts so far on either side of a rank.
struct Bracket {
    low: Count,
    high: Count,
}

impl Bracket {
    /// Whether no float lies strictly between the two ends.
    fn is_closed(&self) -> bool {
        self.low.slope.next_up() >= self.high.slope
    }

    /// The float nearest to `slope` that lies strictly between the two ends.
    fn clamp_inside(&self, slope: f64) -> f64 {
        slope
            .max(self.low.slope.next_up())
            .min(self.high.slope.next_down())
    }

    /// The end of a closed bracket to which the wanted slope rounds. That slope lies between two
    /// adjacent floats, as 1/3 does. The sampled slopes are rounded, so the end that more of them
    /// equal wins, not counting those that equal it exactly.
    fn rounded_slope(&self, context: &Context, sample: &SlopeSample) -> f64 {
        let votes = |end: Count| {
            if end.slope.is_infinite() {
                return f64::INFINITY;
            }
            let rounded_to_end = sample.count_where(context, |slope| slope == end.slope);
            rounded_to_end - end.equal as f64 / sample.weight
        };
        if votes(self.high) > votes(self.low) {
            self.high.slope
        } else {
            self.low.slope
        }
    }
}

struct WantedRank {
    rank: u64,
    /// Set once a listing has included this rank.
    slope: Option<f64>,
}

/// Where a sample suggests moving next, in order to cross the rank.
struct Aim {
    slope: f64,
    /// The end of the bracket that lies on the other side of the rank from the sweep.
    far_end: f64,
    /// Whether the sample knows of no slope that would cross the rank short of the far end.
    needs_far_end: bool,
}

/// What is known about the slopes of one set of points. The searches for all ranks share it.
pub(super) struct RankSearch {
    sample_of_all: SlopeSample,
    /// Every count so far. The first two are those at minus and plus infinity.
    counts: Vec<Count>,
    /// The caller's guess for the first trial slope.
    expected: Option<f64>,
    /// The mean distance between neighbouring slopes, as last estimated. Zero if they are not smooth.
    spacing: f64,
    /// The ranks of the current call. One listing often answers several of them.
    wanted: Vec<WantedRank>,
}

impl RankSearch {
    /// The sweep must be in the order of x.
    pub fn new(context: &Context, sweep: &Sweep, expected: Option<f64>) -> Result<Self> {
        let at_end = Count {
            slope: f64::INFINITY,
            below: sweep.pairs,
            equal: 0,
        };
        Ok(Self {
            sample_of_all: SlopeSample::of_all(context, sweep)?,
            counts: vec![Count::AT_START, at_end],
            expected,
            spacing: 0.0,
            wanted: Vec::new(),
        })
    }

    /// Writes the slopes of the `ranks` to `slopes`. The sweep visits the ranks in the order given.
    pub fn select(
        &mut self,
        context: &Context,
        sweep: &mut Sweep,
        ranks: &[u64],
        slopes: &mut [f64],
    ) -> Result<()> {
        let unanswered = |&rank: &u64| WantedRank { rank, slope: None };
        self.wanted = ranks.iter().map(unanswered).collect();
        self.wanted.sort_unstable_by_key(|wanted| wanted.rank);
        for (&rank, slope) in ranks.iter().zip(slopes) {
            self.jump_near(context, sweep, rank)?;
            let passed = self.take_secant_steps(context, sweep, rank)?;
            *slope = self.narrow_by_sampling(context, sweep, rank, passed)?;
        }
        Ok(())
    }

    /// Phase 1: moves to the sample's estimate of the slope, unless the sweep is already so near
    /// that a secant step aims better than the sample can.
    fn jump_near(&mut self, context: &Context, sweep: &mut Sweep, rank: u64) -> Result<()> {
        let sample = &self.sample_of_all;
        // The rank of a slope in the sample is binomial, with at most this standard deviation.
        let sigma = 0.5 * sample.size().sqrt();
        let half_width = INTERVAL_SIGMAS * sigma;
        let slopes_in_interval = 2.0 * half_width * sample.weight;
        let is_far = sweep.current.slope.is_infinite()
            || distance_to_rank(sweep.current, rank).abs() > slopes_in_interval;
        if !is_far || self.is_settled(rank) {
            return Ok(());
        }

        let centre = rank as f64 / sample.weight;
        let [low, estimate, high] =
            sample.at_ranks(context, [centre - half_width, centre, centre + half_width])?;
        let is_smooth = (estimate - low).min(high - estimate) > MIN_SMOOTH_SHARE * (high - low);
        self.spacing = if is_smooth {
            (high - low) / slopes_in_interval
        } else {
            0.0
        };
        let trial = match self.expected.take() {
            Some(expected) if (low..=high).contains(&expected) => expected,
            _ => estimate,
        };
        self.step(context, sweep, self.bracket(rank).clamp_inside(trial), rank)?;
        Ok(())
    }

    /// Phase 2: takes secant steps for as long as each one halves the distance to the rank. Returns
    /// the ranks that the last step passed.
    fn take_secant_steps(
        &mut self,
        context: &Context,
        sweep: &mut Sweep,
        rank: u64,
    ) -> Result<Range<u64>> {
        let mut spacing = self.spacing;
        let mut passed = 0..0;
        for _ in 0..MAX_SECANT_STEPS {
            let from = sweep.current;
            let distance = distance_to_rank(from, rank);
            let is_final = distance.abs() < FINAL_STEP_SHARE * listing_limit(sweep) as f64;
            let overshoot = if is_final {
                final_overshoot(distance)
            } else {
                0.0
            };
            let slope = from.slope + (distance + overshoot) * spacing;
            if self.is_settled(rank) || !slope.is_finite() || slope == from.slope {
                break;
            }
            passed = self.step(context, sweep, slope, rank)?;

            let moved = from.below.abs_diff(sweep.current.below);
            if moved >= MIN_SLOPES_FOR_SPACING {
                spacing = (slope - from.slope).abs() / moved as f64;
            }
            // A final step is short, so its estimate is too local to serve the next rank.
            if !is_final {
                self.spacing = spacing;
            }

            let remaining = distance_to_rank(sweep.current, rank).abs();
            let has_stalled =
                moved == 0 || remaining > (distance.abs() / 2.0).max(MIN_SLOPES_FOR_SPACING as f64);
            let has_crossed_narrowly = passed.contains(&rank)
                && moved < STAIRCASE_SLOPES_PER_POINT * sweep.points.len() as u64;
            if has_stalled || (has_crossed_narrowly && (is_final || sweep.has_tied_x)) {
                break;
            }
        }
        Ok(passed)
    }

    /// Phase 3: moves back and forth across the rank until its slope is known. `passed` holds the
    /// ranks that the last move passed.
    fn narrow_by_sampling(
        &mut self,
        context: &Context,
        sweep: &mut Sweep,
        rank: u64,
        mut passed: Range<u64>,
    ) -> Result<f64> {
        let mut sample_of_crossing = None;
        let mut overshoot_sigmas = OVERSHOOT_SIGMAS;
        let mut is_at_far_end = false;
        loop {
            if let Some(slope) = self.known_slope(rank) {
                return Ok(slope);
            }
            if passed.contains(&rank) {
                let population = passed.end - passed.start;
                sample_of_crossing = Some(SlopeSample::of_passed(context, sweep, population)?);
            }
            let sample = sample_of_crossing.as_ref().unwrap_or(&self.sample_of_all);
            let bracket = self.bracket(rank);
            if bracket.is_closed() {
                return Ok(bracket.rounded_slope(context, sample));
            }

            let is_upward = sweep.current.at_or_below() <= rank;
            let aim = aim_across(context, sample, &bracket, rank, is_upward, overshoot_sigmas)?;
            // A move to the far end yields a fresh sample, but does not narrow the bracket. So it is
            // never made twice in a row.
            is_at_far_end = aim.needs_far_end && !is_at_far_end;
            let slope = if is_at_far_end {
                aim.far_end
            } else {
                bracket.clamp_inside(aim.slope)
            };
            passed = self.step(context, sweep, slope, rank)?;
            overshoot_sigmas = if passed.contains(&rank) {
                OVERSHOOT_SIGMAS
            } else {
                2.0 * overshoot_sigmas
            };
        }
    }

    /// Moves the sweep to `slope`, and returns the ranks that it passed. If they are few and include
    /// `rank`, their slopes are listed.
    fn step(
        &mut self,
        context: &Context,
        sweep: &mut Sweep,
        slope: f64,
        rank: u64,
    ) -> Result<Range<u64>> {
        context.check()?;
        let passed = sweep.move_to(context, slope)?;
        self.counts.push(sweep.current);
        if passed.contains(&rank) && passed.end - passed.start <= listing_limit(sweep) {
            self.select_among_passed(context, sweep, &passed)?;
        }
        Ok(passed)
    }

    /// Lists the slopes that the last move passed, and answers every wanted rank among them.
    fn select_among_passed(
        &mut self,
        context: &Context,
        sweep: &Sweep,
        passed: &Range<u64>,
    ) -> Result<()> {
        let wanted = &mut self.wanted;
        let start = wanted.partition_point(|wanted| wanted.rank < passed.start);
        let end = wanted.partition_point(|wanted| wanted.rank < passed.end);
        let wanted = &mut wanted[start..end];
        let rank_in_list = |wanted: &WantedRank| (wanted.rank - passed.start) as usize;
        let ranks: Vec<_> = wanted.iter().map(rank_in_list).collect();

        let mut listed = sample_passed(context, sweep, 1)?;
        let mut scratch = Buffer::zeroed(listed.len())?;
        let mut slopes = vec![0.0; ranks.len()];
        select(context, &mut listed, &mut scratch, &ranks, &mut slopes);
        for (wanted, slope) in wanted.iter_mut().zip(slopes) {
            wanted.slope = Some(slope);
        }
        Ok(())
    }

    /// The slope of `rank`, if a trial slope has equalled it or a listing has included it.
    fn known_slope(&self, rank: u64) -> Option<f64> {
        let has_rank = |count: &&Count| (count.below..count.at_or_below()).contains(&rank);
        if let Some(count) = self.counts.iter().find(has_rank) {
            return Some(count.slope);
        }
        self.wanted.iter().find(|wanted| wanted.rank == rank)?.slope
    }

    fn bracket(&self, rank: u64) -> Bracket {
        let mut low = self.counts[0];
        let mut high = self.counts[1];
        for &count in &self.counts {
            if count.at_or_below() <= rank && count.slope > low.slope {
                low = count;
            } else if count.below > rank && count.slope < high.slope {
                high = count;
            }
        }
        Bracket { low, high }
    }

    /// Whether no further move could tell more about this rank.
    fn is_settled(&self, rank: u64) -> bool {
        self.known_slope(rank).is_some() || self.bracket(rank).is_closed()
    }
}

/// The number of slopes from a count to the middle of a rank. Negative if the rank is below it.
fn distance_to_rank(count: Count, rank: u64) -> f64 {
    if rank >= count.at_or_below() {
        (rank - count.at_or_below()) as f64 + 0.5
    } else {
        rank as f64 - count.below as f64 + 0.5
    }
}

/// How many slopes beyond the rank a final secant step aims, with the sign of `distance`.
fn final_overshoot(distance: f64) -> f64 {
    let for_spacing = SPACING_ERROR * distance.abs();
    let for_chance = OVERSHOOT_SIGMAS * (distance.abs().sqrt() + EXTRA_SIGMA);
    (for_spacing + for_chance).copysign(distance)
}

/// Picks a sampled slope that probably lies just beyond the rank, as seen from the end of the
/// bracket that is on the sweep's side.
fn aim_across(
    context: &Context,
    sample: &SlopeSample,
    bracket: &Bracket,
    rank: u64,
    is_upward: bool,
    overshoot_sigmas: f64,
) -> Result<Aim> {
    let near = if is_upward { bracket.low } else { bracket.high };
    let far = if is_upward { bracket.high } else { bracket.low };

    // Sampled slopes are rounded. Those that round to the near end are taken to lie still ahead,
    // unless the exact count shows that most of them equal it. Only a true zero rounds to zero.
    let tied = sample.count_where(context, |slope| slope == near.slope);
    let tied_are_behind = near.slope == 0.0 || 2.0 * near.equal as f64 > tied * sample.weight;
    let mut start = sample.count_where(context, |slope| slope < near.slope);
    if tied_are_behind == is_upward {
        start += tied;
    }

    // These are ranks within the sample. The overshoot is always at least one sampled slope.
    let distance = distance_to_rank(near, rank) / sample.weight;
    let overshoot = (overshoot_sigmas * distance.abs().sqrt() + 1.0).copysign(distance);
    let target = start + distance + overshoot;
    let [slope] = sample.at_ranks(context, [target])?;

    let is_beyond_sample = !(0.0..sample.size()).contains(&target);
    let is_beyond_far_end = if is_upward {
        slope > far.slope
    } else {
        slope < far.slope
    };
    let equals_far_end = slope == far.slope && far.equal > 0;
    Ok(Aim {
        slope,
        far_end: far.slope,
        needs_far_end: is_beyond_sample || is_beyond_far_end || equals_far_end,
    })
}
