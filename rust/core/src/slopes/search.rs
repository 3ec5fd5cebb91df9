//! Steers a [`Sweep`] to the slopes of given ranks.
//!
//! A sample of slopes gives a first guess, and secant steps on the exact count close in. Once a
//! move passes the rank and few other slopes, those are listed. Where ties make the count a
//! staircase, the search samples the slopes that it passed and brackets the rank between sample
//! quantiles. That keeps the expected time at O(n log n) on any input (Matoušek 1991, "Randomized
//! optimal algorithm for slope selection"; Dillencourt, Mount and Netanyahu 1992).

use std::ops::Range;

use super::listing::{sample_all, sample_passed};
use super::sweep::{Count, Sweep};
use crate::Result;
use crate::numeric::{Buffer, order_statistics, select};
use crate::parallel::{Context, vectorized};

/// Smooth data needs three secant steps. More than this many mean that it is not smooth.
const SECANT_STEPS: usize = 6;

/// How far a step that is meant to pass the rank aims beyond it, in standard deviations.
const OVERSHOOT: f64 = 2.5;

/// Within this many slopes per point of the rank, the steps of rounded data begin to show.
const STAIRCASE_REACH: u64 = 64;

/// Fewer slopes than this say too little about their density.
const DENSITY_EVIDENCE: u64 = 16;

/// A larger sample would cost more than the disorder that it saves.
fn sample_size(sweep: &Sweep) -> u64 {
    sweep.points.len() as u64 / 16 + 256
}

/// Listing a slope costs about as much as moving a point, and memory must stay O(n).
fn listing_limit(sweep: &Sweep) -> u64 {
    sweep.points.len() as u64 * 3 / 4 + 512
}

/// A uniform sample of some stretch of the slopes.
struct SlopeSample {
    slopes: Buffer<f64>,
    /// Slopes that each sampled one stands for.
    weight: f64,
}

impl SlopeSample {
    fn new(stretch: u64, size: u64, sample: impl Fn(u64) -> Result<Buffer<f64>>) -> Result<Self> {
        let mut stride = (stretch / size).max(1);
        loop {
            let slopes = sample(stride)?;
            if !slopes.is_empty() {
                return Ok(Self {
                    weight: stretch as f64 / slopes.len() as f64,
                    slopes,
                });
            }
            stride = stride.div_ceil(2);
        }
    }

    fn quantiles<const N: usize>(&self, context: &Context, places: [f64; N]) -> Result<[f64; N]> {
        let ranks = places.map(|place| (place as usize).min(self.slopes.len() - 1));
        order_statistics(context, &self.slopes, |&slope| slope, ranks)
    }

    fn count(&self, context: &Context, counts: impl Fn(f64) -> bool) -> f64 {
        vectorized!(
            context,
            self.slopes.iter().filter(|&&slope| counts(slope)).count()
        ) as f64
    }
}

/// The nearest counts on either side of a rank.
struct Bracket {
    low: Count,
    high: Count,
}

impl Bracket {
    fn is_closed(&self) -> bool {
        self.low.slope.next_up() >= self.high.slope
    }

    fn inside(&self, slope: f64) -> f64 {
        slope
            .max(self.low.slope.next_up())
            .min(self.high.slope.next_down())
    }
}

/// What the searches for all ranks of one set of points share.
pub(super) struct RankSearch {
    overall: SlopeSample,
    counts: Vec<Count>,
    expected: Option<f64>,
    /// The distance between neighbouring slopes, as last measured. Zero where they tie.
    spacing: f64,
    /// Ranks that were asked for, and their slopes once known.
    found: Vec<(u64, Option<f64>)>,
}

impl RankSearch {
    /// The sweep must stand in the order of x.
    pub fn new(context: &Context, sweep: &Sweep, expected: Option<f64>) -> Result<Self> {
        let end = |slope, below| Count {
            slope,
            below,
            equal: 0,
        };
        Ok(Self {
            overall: SlopeSample::new(sweep.pairs, sample_size(sweep), |stride| {
                sample_all(context, sweep, stride)
            })?,
            counts: vec![end(f64::NEG_INFINITY, 0), end(f64::INFINITY, sweep.pairs)],
            expected,
            spacing: 0.0,
            found: Vec::new(),
        })
    }

    /// Visits the ranks in the order given.
    pub fn select(
        &mut self,
        context: &Context,
        sweep: &mut Sweep,
        ranks: &[u64],
        slopes: &mut [f64],
    ) -> Result<()> {
        self.found = ranks.iter().map(|&rank| (rank, None)).collect();
        for (&rank, slope) in ranks.iter().zip(slopes) {
            let passed = self.approach(context, sweep, rank)?;
            *slope = self.narrow(context, sweep, rank, passed)?;
        }
        Ok(())
    }

    fn known(&self, rank: u64) -> Option<f64> {
        let listed = self
            .found
            .iter()
            .find(|found| found.0 == rank)
            .and_then(|found| found.1);
        let hit = self
            .counts
            .iter()
            .find(|count| (count.below..count.at_or_below()).contains(&rank));
        hit.map(|count| count.slope).or(listed)
    }

    fn bracket(&self, rank: u64) -> Bracket {
        let (mut low, mut high) = (self.counts[0], self.counts[1]);
        for &count in &self.counts {
            if count.at_or_below() <= rank && count.slope > low.slope {
                low = count;
            } else if count.below > rank && count.slope < high.slope {
                high = count;
            }
        }
        Bracket { low, high }
    }

    /// Moves the sweep, and lists what it passed if that is little and holds `rank`.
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
            self.found.sort_unstable_by_key(|found| found.0);
            let mut within: Vec<_> = self
                .found
                .iter_mut()
                .filter(|found| passed.contains(&found.0))
                .collect();
            let ranks: Vec<_> = within
                .iter()
                .map(|found| (found.0 - passed.start) as usize)
                .collect();
            let mut listed = sample_passed(context, sweep, 1)?;
            let (mut scratch, mut slopes) = (Buffer::zeroed(listed.len())?, vec![0.0; ranks.len()]);
            select(context, &mut listed, &mut scratch, &ranks, &mut slopes);
            within
                .iter_mut()
                .zip(slopes)
                .for_each(|(found, slope)| found.1 = Some(slope));
        }
        Ok(passed)
    }

    /// Takes secant steps for as long as each one halves the distance to the rank. Returns what the
    /// last of them passed.
    fn approach(&mut self, context: &Context, sweep: &mut Sweep, rank: u64) -> Result<Range<u64>> {
        // Four times the sample's own error: within this, a secant step aims better than it does.
        let reach = 2.0 * (self.overall.slopes.len() as f64).sqrt();
        let is_far = sweep.current.slope.is_infinite()
            || gap(sweep.current, rank).abs() > 2.0 * reach * self.overall.weight;
        if is_far && self.is_open(rank) {
            let place = rank as f64 / self.overall.weight;
            let [low, guess, high] = self
                .overall
                .quantiles(context, [place - reach, place, place + reach])?;
            let is_smooth = (guess - low).min(high - guess) > (high - low) / 8.0;
            self.spacing = if is_smooth {
                (high - low) / (2.0 * reach * self.overall.weight)
            } else {
                0.0
            };
            let guess = self
                .expected
                .take()
                .filter(|slope| (low..=high).contains(slope))
                .unwrap_or(guess);
            self.step(context, sweep, self.bracket(rank).inside(guess), rank)?;
        }

        let (mut spacing, mut passed) = (self.spacing, 0..0);
        for _ in 0..SECANT_STEPS {
            let (from, distance) = (sweep.current, gap(sweep.current, rank));
            let is_last = distance.abs() < 0.6 * listing_limit(sweep) as f64;
            // A tenth more allows for the error of the spacing itself.
            let beyond = 0.1 * distance.abs() + OVERSHOOT * (distance.abs().sqrt() + 4.0);
            let aim = distance
                + if is_last {
                    beyond.copysign(distance)
                } else {
                    0.0
                };
            let slope = from.slope + aim * spacing;
            if !self.is_open(rank) || !slope.is_finite() || slope == from.slope {
                break;
            }
            passed = self.step(context, sweep, slope, rank)?;
            let moved = from.below.abs_diff(sweep.current.below);
            if moved >= DENSITY_EVIDENCE {
                spacing = (slope - from.slope).abs() / moved as f64;
            }
            if !is_last {
                self.spacing = spacing;
            }
            let stalled = gap(sweep.current, rank).abs()
                > (distance.abs() / 2.0).max(DENSITY_EVIDENCE as f64);
            // Rounded data is smooth from afar and a staircase up close, where a sample aims better.
            let is_close =
                passed.contains(&rank) && moved < STAIRCASE_REACH * sweep.points.len() as u64;
            if stalled || moved == 0 || (is_close && (is_last || sweep.has_tied_x)) {
                break;
            }
        }
        Ok(passed)
    }

    fn is_open(&self, rank: u64) -> bool {
        self.known(rank).is_none() && !self.bracket(rank).is_closed()
    }

    /// Passes back and forth over the rank, each time guided by a sample of the pass before.
    fn narrow(
        &mut self,
        context: &Context,
        sweep: &mut Sweep,
        rank: u64,
        mut passed: Range<u64>,
    ) -> Result<f64> {
        let mut local: Option<SlopeSample> = None;
        let (mut overshoot, mut revisited) = (OVERSHOOT, false);
        loop {
            if let Some(slope) = self.known(rank) {
                return Ok(slope);
            }
            if passed.contains(&rank) {
                let sample = |stride| sample_passed(context, sweep, stride);
                local = Some(SlopeSample::new(
                    passed.end - passed.start,
                    sample_size(sweep),
                    sample,
                )?);
            }
            let (guide, bracket) = (local.as_ref().unwrap_or(&self.overall), self.bracket(rank));
            if bracket.is_closed() {
                return Ok(nearer_end(context, guide, &bracket));
            }

            let upward = sweep.current.at_or_below() <= rank;
            let (near, far) = if upward {
                (bracket.low, bracket.high)
            } else {
                (bracket.high, bracket.low)
            };
            // Sampled slopes that round to the near end lie beyond it, unless the count shows
            // that they equal it. Only a true zero rounds to zero.
            let tied = guide.count(context, |slope| slope == near.slope);
            let tied_are_behind =
                near.slope == 0.0 || 2.0 * near.equal as f64 > tied * guide.weight;
            let start = guide.count(context, |slope| slope < near.slope)
                + if tied_are_behind == upward { tied } else { 0.0 };
            let distance = gap(near, rank) / guide.weight;
            let place =
                start + distance + (overshoot * distance.abs().sqrt() + 1.0).copysign(distance);
            let [guess] = guide.quantiles(context, [place])?;

            // Going back to the far end narrows nothing, so it never happens twice in a row.
            let beyond_sample = !(0.0..guide.slopes.len() as f64).contains(&place);
            let reaches_far = if upward {
                guess > far.slope
            } else {
                guess < far.slope
            };
            revisited = !revisited
                && (beyond_sample || reaches_far || (guess == far.slope && far.equal > 0));
            let slope = if revisited {
                far.slope
            } else {
                bracket.inside(guess)
            };
            passed = self.step(context, sweep, slope, rank)?;
            overshoot = if passed.contains(&rank) {
                OVERSHOOT
            } else {
                2.0 * overshoot
            };
        }
    }
}

/// How many slopes lie between a count and the rank, negative if the rank is below it.
fn gap(count: Count, rank: u64) -> f64 {
    if rank >= count.at_or_below() {
        (rank - count.at_or_below()) as f64 + 0.5
    } else {
        rank as f64 - count.below as f64 + 0.5
    }
}

/// The slope lies between two neighbouring floats, as 1/3 does. The sample shows how it rounds.
fn nearer_end(context: &Context, guide: &SlopeSample, &Bracket { low, high }: &Bracket) -> f64 {
    let votes = |end: Count| match end.slope {
        slope if slope.is_infinite() => f64::INFINITY,
        slope => guide.count(context, |sampled| sampled == slope) - end.equal as f64 / guide.weight,
    };
    if votes(high) > votes(low) {
        high.slope
    } else {
        low.slope
    }
}
