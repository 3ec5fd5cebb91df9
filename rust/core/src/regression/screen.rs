//! Rows that get no say, since no residual would give them away: those far out in X, which pull
//! any fit through themselves, and those stuck at one y, which a flat fit holds exactly.

use crate::Result;
use crate::linear::Design;
use crate::numeric::{bounded, extremes, median, order_statistics, try_collect, zeroed_vec};
use crate::parallel::Context;
use crate::robust::{Regressor, RemoteGroup, Sample, Ties, huber, remote_groups};

/// One value this many standard deviations out, in a row with an ordinary y, is a fill value.
const FILL_DISTANCE: f64 = 300.0;

/// A row of a dropped group stays if its leverage is in this range, and the near rows predict it
/// to within so many standard errors. Beyond the range, they would predict anything.
const GOOD_LEVERAGE: std::ops::Range<f64> = 1.0..1e4;
const STANDARD_ERRORS: f64 = 2.5;

/// Rows at one y are stuck if the other rows' fit spreads the middle 80% of them over this many
/// times the noise, which is three times as far as the noise itself would.
const STUCK_SPREAD: f64 = 7.7;

/// Rows at one y are often at one x too. From this share on, they would make the others look remote.
const CROWDING_SHARE: f64 = 0.3;

/// The least scale of rounded values, in steps. Their rounding error alone is 0.29.
const ROUNDING_SCALE: f64 = 0.45;

/// The rows without a say, in a form that applies to the whole data.
#[derive(Default)]
pub(super) struct Exclusions {
    /// Columns, each with a band of its values.
    remote: Vec<crate::linear::ValueRange>,
    /// Rows in those bands that keep their say.
    spared: Vec<u32>,
    /// Targets, each with a value.
    stuck: Vec<(usize, f64)>,
}

impl Exclusions {
    /// Marks the rows without a say. Empty if there are none.
    pub fn mask(&self, context: &Context, whole: &impl Regressor) -> Result<Vec<bool>> {
        let is_empty = self.remote.is_empty() && self.stuck.is_empty();
        let mut mask = zeroed_vec(if is_empty {
            0
        } else {
            whole.responses().rows()
        })?;
        if let Some(design) = whole.design().filter(|_| !self.remote.is_empty()) {
            design.mark_rows_within(context, &self.remote, &mut mask)?;
        }
        self.spared
            .iter()
            .for_each(|&row| mask[row as usize] = false);
        for &(target, stuck) in &self.stuck {
            let rows = mask.iter_mut().zip(whole.responses().target(target));
            rows.for_each(|(is_out, &y)| *is_out |= y == stuck);
        }
        Ok(mask)
    }
}

pub(super) struct Screened<'a, R> {
    /// The rows with a say.
    pub sample: Sample<'a, R>,
    pub exclusions: Exclusions,
    /// The share of the rows that is left, and the share that is not remote.
    pub share: f64,
    pub near_share: f64,
    /// For each target, the scale below which a fit would only be counting ties.
    pub least_scales: Vec<f64>,
}

/// `rows` is the number of rows that the sample stands for.
pub(super) fn screen<R: Regressor>(mut sample: Sample<R>, rows: usize) -> Result<Screened<R>> {
    let ties = (0..sample.targets()).map(|target| Ties::of(sample.y(target)));
    let ties = ties.collect::<Result<Vec<_>>>()?;
    let mut exclusions = Exclusions::default();
    let mut share = 1.0;
    if let Some(design) = sample.regressor.design() {
        let is_kept = screen_leverage(&sample, design, ties[0].atom, rows, &mut exclusions)?;
        if is_kept.contains(&false) {
            share = sample.count(|at| is_kept[at]) / sample.size;
            sample = sample.filter(|at| is_kept[at])?;
        }
    }
    let near_share = share;
    let mut least_scales = Vec::new();
    for (
        target,
        Ties {
            step,
            is_lattice,
            atom,
        },
    ) in ties.into_iter().enumerate()
    {
        let is_rounded = is_lattice
            || (step > 0.0 && sample.depends_on_x(&vec![1.0; sample.len()], target, 0.0)?);
        let mut least_scale = if is_rounded {
            ROUNDING_SCALE * step
        } else {
            0.0
        };
        if let Some(atom) = atom {
            let is_other = |at: usize| sample.y(target)[at] != atom;
            match judge_atom(&sample, target, atom, least_scale)? {
                Atom::Stuck => {
                    exclusions.stuck.push((target, atom));
                    share *= sample.count(is_other) / sample.size;
                    sample = sample.filter(is_other)?;
                }
                Atom::Floor { noise } => least_scale = least_scale.max(noise),
                Atom::Level => {}
            }
        }
        least_scales.push(least_scale);
    }
    Ok(Screened {
        sample,
        exclusions,
        share,
        near_share,
        least_scales,
    })
}

/// A rough fit to some of the rows: its predictions for all, and the noise of each target.
fn pilot<R: Regressor>(
    sample: &Sample<R>,
    is_used: impl Fn(usize) -> bool,
) -> Result<Option<(Vec<f64>, Vec<f64>)>> {
    let part = sample.filter(is_used)?;
    let Some(fit) = huber(&part)? else {
        return Ok(None);
    };
    let fitted = part.fitted(&fit)?;
    let scale = |target| {
        let least = part.regressor.rounding(&fit, target).max(f64::MIN_POSITIVE);
        Ok(part.scale(&fitted, target, 0.5)?.max(least))
    };
    Ok(Some((
        sample.fitted(&fit)?,
        (0..sample.targets()).map(scale).collect::<Result<_>>()?,
    )))
}

/// Drops each remote group that one plane cannot hold together with the near rows.
fn screen_leverage<R: Regressor>(
    sample: &Sample<R>,
    design: &Design,
    atom: Option<f64>,
    rows: usize,
    exclusions: &mut Exclusions,
) -> Result<Vec<bool>> {
    let context = sample.context;
    let mut is_kept = vec![true; sample.len()];
    let (suspects, is_near) = suspects(sample, design, atom)?;
    let pilot = if suspects.is_empty() {
        None
    } else {
        pilot(sample, |at| is_near[at])?
    };
    let Some((fitted, scales)) = pilot else {
        return Ok(is_kept);
    };
    let leverages = design.leverages(
        context,
        &design.weighted_triangle(
            context,
            &try_collect(is_near.iter().map(|&is_near| f64::from(is_near)))?,
        )?,
    )?;
    let residual = |target: usize, at: usize| {
        bounded((sample.y(target)[at] - sample.of_target(&fitted, target)[at]) / scales[target])
    };
    let near = try_collect((0..sample.len()).filter(|&at| is_near[at]))?;
    let (low, high) = extremes(near.iter().map(|&at| sample.y(0)[at]));

    for group in suspects {
        let members = &group.members;
        let size = near.len() as f64;
        let error =
            (median(context, members, |&at| leverages[at])? + 1.0 / members.len() as f64).sqrt();
        // The log likelihood that the near rows would lose to a plane that holds the group as well.
        let mut loss = 0.0;
        for target in 0..sample.targets() {
            let shift = median(context, members, |&at| residual(target, at))? / error;
            loss += size / 2.0 * (shift * shift / size).ln_1p();
        }
        let is_fill = group.is_tied
            && group.distance > FILL_DISTANCE
            && (low..=high).contains(&median(context, members, |&at| sample.y(0)[at])?);
        let deviation = |&at: &usize| residual(0, at).abs() / (1.0 + leverages[at]).sqrt();
        let is_astray =
            group.is_otherwise_ordinary && median(context, members, deviation)? > STANDARD_ERRORS;
        if is_fill || is_astray || loss > allowance(&group, sample.len() as f64 / rows as f64) {
            exclusions.remote.push(crate::linear::ValueRange {
                column: group.column,
                low: group.limits.0,
                high: group.limits.1,
            });
            for &at in members {
                let reach = STANDARD_ERRORS * (1.0 + leverages[at]).sqrt();
                let is_predicted =
                    (0..sample.targets()).all(|target| residual(target, at).abs() < reach);
                is_kept[at] = is_predicted && GOOD_LEVERAGE.contains(&leverages[at]);
                exclusions
                    .spared
                    .extend(is_kept[at].then_some(sample.rows[at]));
            }
        }
    }
    Ok(is_kept)
}

/// The log likelihood that a group may cost the near rows: a little for chance, and some for each
/// of its rows. One that is odd in a single column looks like a slip, so its allowance stops growing,
/// and it shrinks with the `sampled` share of the rows.
fn allowance(group: &RemoteGroup, sampled: f64) -> f64 {
    let members = group.members.len() as f64;
    let allowance = if group.is_otherwise_ordinary {
        (1.0 + 0.4 * members.min(25.0)) * sampled.sqrt()
    } else {
        2.5 + 0.3 * members
    };
    // Slips seldom agree to the last digit, as the replicates of a designed level do.
    if group.is_tied && members > 2.0 {
        2.0 * allowance
    } else {
        allowance
    }
}

/// The remote groups that are not plainly sound, farthest first, for as long as most rows stay near.
fn suspects<R: Regressor>(
    sample: &Sample<R>,
    design: &Design,
    atom: Option<f64>,
) -> Result<(Vec<RemoteGroup>, Vec<bool>)> {
    let y = sample.y(0);
    let crowd =
        atom.filter(|&atom| sample.count(|at| y[at] == atom) > CROWDING_SHARE * sample.size);
    let counted = try_collect(y.iter().map(|&y| Some(y) != crowd))?;
    let mut groups = remote_groups(
        sample.context,
        design,
        sample.regressor.responses(),
        &counted,
    )?;
    groups.sort_by(|a, b| b.distance.total_cmp(&a.distance));

    let mut is_near = vec![true; sample.len()];
    let mut spare = sample
        .len()
        .saturating_sub(sample.len().div_ceil(2).max(2 * design.unknowns()));
    groups.retain(|group| {
        let is_suspect = group.is_otherwise_ordinary
            || !group.continues_a_trend
            || group.distance > FILL_DISTANCE;
        let taken = group.members.iter().filter(|&&at| is_near[at]).count();
        let is_set_aside = is_suspect && taken <= spare;
        if is_set_aside {
            spare -= taken;
            group.members.iter().for_each(|&at| is_near[at] = false);
        }
        is_set_aside
    });
    Ok((groups, is_near))
}

/// What a very common value of y is.
enum Atom {
    /// A minority of the rows has it, all along the other rows' fit.
    Stuck,
    /// It belongs to that fit, and is then no more exact than the other rows' noise.
    Floor { noise: f64 },
    /// The other rows do not depend on X, so a flat fit at this value may well be right.
    Level,
}

fn judge_atom<R: Regressor>(
    sample: &Sample<R>,
    target: usize,
    atom: f64,
    least_scale: f64,
) -> Result<Atom> {
    let y = sample.y(target);
    let others = try_collect(y.iter().map(|&y| f64::from(y != atom)))?;
    if !others.contains(&0.0)
        || others.iter().sum::<f64>() <= 2.0 * sample.regressor.unknowns() as f64
        || !sample.depends_on_x(&others, target, 0.1)?
    {
        return Ok(Atom::Level);
    }
    let Some((fitted, scales)) = pilot(sample, |at| y[at] != atom)? else {
        return Ok(Atom::Level);
    };
    let at_atom = sample
        .of_target(&fitted, target)
        .iter()
        .zip(y)
        .filter(|(_, y)| **y == atom);
    let at_atom = try_collect(at_atom.map(|(fitted, _)| *fitted))?;
    let deciles = [at_atom.len() / 10, at_atom.len() * 9 / 10];
    let [low, high] = order_statistics(sample.context, &at_atom, |&fitted| fitted, deciles)?;
    let is_minority = 2.0 * sample.count(|at| y[at] == atom) < sample.size;
    let is_stuck = is_minority && high - low > STUCK_SPREAD * scales[target].max(least_scale);
    Ok(if is_stuck {
        Atom::Stuck
    } else {
        Atom::Floor {
            noise: scales[target],
        }
    })
}
