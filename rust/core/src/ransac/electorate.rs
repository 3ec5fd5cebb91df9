//! The rows that judge models when the threshold is automatic, and how much each one counts.
//!
//! A likelihood is easily bought. Rows stuck at one value fit a flat model perfectly, rounded
//! values fit a lattice of models, and a far cluster in X fits any model that tilts to meet it.
//! Each of these is taken care of here, before any model is seen.

use super::learner::Learner;
use super::remoteness::remote_rows;
use crate::Result;
use crate::linear::{Design, Responses};
use crate::numeric::{Random, Spread, try_collect};
use crate::parallel::Context;

/// Enough rows to give the noise to 2%, and to tell a share of 55% from one of 45%.
fn size_for(unknowns: usize) -> usize {
    2048.max(24 * unknowns)
}

/// Enough rows to tell a promising trial from a poor one, which is all that they are asked.
const PANEL: usize = 320;

/// A value is stuck if it has this share of the rows, and this many times those of its neighbours.
const STUCK_SHARE: f64 = 0.05;
const STUCK_RATIO: usize = 4;

/// Among fewer different values than this, a common one is just a level of discrete data.
const STUCK_AMONG: usize = 10;

/// Stuck rows that stay, in case they are a sound group that a dummy column explains.
const STUCK_ROWS_KEPT: usize = 2;

/// The horizon of [`super::noise::Residuals`], in median deviations of the target.
const HORIZON: f64 = 12.0;

pub(super) struct Electorate<L> {
    /// The learner on a subsample.
    pub learner: L,
    /// The learner on a few rows of the ballot, which rank the trials.
    pub panel: L,
    /// The weight of each row, scaled to add up to the effective number of rows.
    pub weights: Vec<f64>,
    /// The same, but zero for rows that are remote in X.
    pub votes: Vec<f64>,
    pub total_votes: f64,
    /// Voting rows, repeated by weight, over which quantiles are taken.
    pub ballot: Vec<u32>,
    /// For each target, the step to which it was rounded, or 0.
    pub steps: Vec<f64>,
    pub horizons: Vec<f64>,
    pub stuck_values: Vec<(usize, f64)>,
    /// The share of the weight that is not stuck.
    pub coverage: f64,
}

impl<L: Learner> Electorate<L> {
    pub fn new(context: &Context, whole: &L, seed: u64) -> Result<Self> {
        let responses = whole.responses();
        let mut random = Random::new(seed, u64::MAX);
        let mut members = subsample(responses, size_for(whole.unknowns()), &mut random)?;
        if let Some(design) = whole.design() {
            let rows = try_collect(members.iter().map(|member| member.0))?;
            let lightest = members.iter().map(|member| member.1).fold(f64::INFINITY, f64::min);
            members
                .extend(design.rare_rows(context, &rows)?.into_iter().map(|row| (row, lightest)));
        }

        let weight_of = |members: &[(u32, f64)]| members.iter().map(|member| member.1).sum::<f64>();
        let whole_weight = weight_of(&members);
        let (mut stuck_values, mut steps, mut horizons) = (Vec::new(), Vec::new(), Vec::new());
        for target in 0..responses.targets() {
            let y = responses.target(target);
            let mut sorted = try_collect(members.iter().map(|member| y[member.0 as usize]))?;
            sorted.sort_unstable_by(f64::total_cmp);
            let levels =
                try_collect(sorted.chunk_by(|a, b| a == b).map(|ties| (ties[0], ties.len())))?;
            let common = stuck_levels(&levels, sorted.len());
            let (suspects, others): (Vec<_>, Vec<_>) =
                members.iter().partition(|member| common.contains(&y[member.0 as usize]));
            // Half of the weight or more is no fault but the answer, unless it is a single point.
            let is_stuck = others.len() > 2 * whole.unknowns()
                && (weight_of(&suspects) < weight_of(&others)
                    || (common.len() == 1
                        && is_lone_point(context, whole.design(), &suspects, &others)?));
            for stuck in common.into_iter().filter(|_| is_stuck) {
                let mut seen = 0;
                members.retain(|member| {
                    seen += usize::from(y[member.0 as usize] == stuck);
                    y[member.0 as usize] != stuck || seen <= STUCK_ROWS_KEPT
                });
                sorted.retain(|&value| value != stuck);
                stuck_values.push((target, stuck));
            }
            steps.push(rounding_step(&levels));
            let spread = Spread::of(context, &sorted)?;
            horizons.push((HORIZON * spread.deviation).clamp(f64::MIN_POSITIVE, f64::MAX));
        }

        let coverage = weight_of(&members) / whole_weight;
        cap_heaviest(&mut members, whole.unknowns())?;
        let total = weight_of(&members);
        let squares: f64 = members.iter().map(|member| (member.1 / total).powi(2)).sum();
        let weights = try_collect(members.iter().map(|member| member.1 / total / squares))?;
        let rows = try_collect(members.iter().map(|member| member.0))?;
        let learner =
            whole.subset(context, &rows, responses.weights.is_some().then(|| weights.clone()))?;

        let mut votes = weights.clone();
        if let Some(design) = learner.design() {
            let remote = remote_rows(context, design)?;
            votes
                .iter_mut()
                .zip(remote)
                .filter(|(_, is_remote)| *is_remote)
                .for_each(|(vote, _)| *vote = 0.0);
            // The voters must be a majority, and enough to show a noise level.
            if votes.iter().sum::<f64>()
                < (weights.iter().sum::<f64>() / 2.0).max(2.0 * whole.unknowns() as f64)
            {
                votes.clone_from(&weights);
            }
        }
        let voters = votes.iter().filter(|&&vote| vote > 0.0).count();
        let ballot = try_collect(by_weight(&votes, voters, || 0.5))?;
        let panelists = try_collect(
            random.spread(PANEL.max(4 * whole.unknowns()), ballot.len()).map(|at| ballot[at]),
        )?;
        Ok(Self {
            panel: learner.subset(context, &panelists, None)?,
            total_votes: votes.iter().sum(),
            learner,
            weights,
            votes,
            ballot,
            steps,
            horizons,
            stuck_values,
            coverage,
        })
    }
}

/// `count` rows, one from each equal stretch of the weight, at the place in it that `offset` gives.
fn by_weight(
    weights: &[f64],
    count: usize,
    mut offset: impl FnMut() -> f64,
) -> impl Iterator<Item = u32> {
    let stretch = weights.iter().sum::<f64>() / count as f64;
    let (mut row, mut through) = (0, weights[0]);
    (0..count).map(move |index| {
        let place = (index as f64 + offset()) * stretch;
        while through <= place && row + 1 < weights.len() {
            row += 1;
            through += weights[row];
        }
        row as u32
    })
}

/// Up to `size` rows in ascending order, with weights under which they stand for all rows.
fn subsample(responses: &Responses, size: usize, random: &mut Random) -> Result<Vec<(u32, f64)>> {
    match responses.weights.as_deref() {
        Some(weights) if weights.len() > size => {
            let drawn = try_collect(by_weight(weights, size, || random.unit()))?;
            try_collect(
                drawn.chunk_by(|a, b| a == b).map(|copies| (copies[0], copies.len() as f64)),
            )
        }
        _ => try_collect(
            random.spread(size, responses.rows()).map(|row| (row as u32, responses.weight(row))),
        ),
    }
}

/// Any model can pass through as many rows as it has unknowns, so that many heavy rows must not
/// make a majority. They count as the next heaviest.
fn cap_heaviest(members: &mut [(u32, f64)], unknowns: usize) -> Result<()> {
    let mut weights = try_collect(members.iter().map(|member| member.1))?;
    let place = weights.len().saturating_sub(unknowns + 1);
    let cap = *weights.select_nth_unstable_by(place, f64::total_cmp).1;
    members.iter_mut().for_each(|member| member.1 = member.1.min(cap));
    Ok(())
}

/// Whether the `suspects` all have one X that hardly any other row has, as idle readings do.
fn is_lone_point(
    context: &Context,
    design: Option<&Design>,
    suspects: &[(u32, f64)],
    others: &[(u32, f64)],
) -> Result<bool> {
    let Some(design) = design else { return Ok(false) };
    let rows = try_collect(suspects.iter().chain(others).map(|member| member.0))?;
    let values = design.matrix.copy_rows(context, &rows)?;
    let is_there =
        |&at: &usize| values.chunks_exact(rows.len()).all(|column| column[at] == column[0]);
    Ok((0..suspects.len()).all(|at| is_there(&at))
        && 10 * (suspects.len()..rows.len()).filter(is_there).count() < others.len())
}

/// The values that are far more common than their neighbours, given each value and its count.
fn stuck_levels(levels: &[(f64, usize)], rows: usize) -> Vec<f64> {
    let is_stuck = |&at: &usize| {
        let neighbour = |at: usize| levels.get(at).map_or(1, |level| level.1);
        let around = neighbour(at.wrapping_sub(1)).max(neighbour(at + 1));
        levels[at].1 as f64 >= STUCK_SHARE * rows as f64 && levels[at].1 > STUCK_RATIO * around
    };
    (0..levels.len())
        .filter(|_| levels.len() >= STUCK_AMONG)
        .filter(is_stuck)
        .map(|at| levels[at].0)
        .collect()
}

/// The step to which the values were rounded, or 0: the gap from the commonest value to its
/// nearest neighbour, if another gap nearby is a whole number of those.
fn rounding_step(levels: &[(f64, usize)]) -> f64 {
    /// Fewer ties than this cannot hold a core.
    const LEAST_TIES: usize = 3;
    /// Beyond this many steps, a gap is a whole number of them by chance.
    const MOST_STEPS: f64 = 200.0;
    let Some(mode) =
        (0..levels.len()).max_by_key(|&at| levels[at].1).filter(|&at| levels[at].1 >= LEAST_TIES)
    else {
        return 0.0;
    };
    let gaps = |reach: usize| {
        levels[mode.saturating_sub(reach)..levels.len().min(mode + reach + 1)]
            .windows(2)
            .map(|pair| pair[1].0 - pair[0].0)
    };
    let step = gaps(1).fold(f64::INFINITY, f64::min);
    let is_whole = |gap: &f64| {
        (0.5..MOST_STEPS).contains(&(gap / step))
            && (gap / step - (gap / step).round()).abs() < 1e-3
    };
    // Any two values that are closer show that the even gaps are no rounding.
    let has_closer = levels.windows(2).any(|pair| pair[1].0 - pair[0].0 < 0.9 * step);
    if gaps(2).filter(is_whole).count() >= 2 && !has_closer { step } else { 0.0 }
}
