//! What the order at a slope says about each point on its own.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::point::Point;
use super::sweep::Sweep;
use crate::Result;
use crate::numeric::{try_collect, zeroed_vec};
use crate::parallel::{CHUNK, Context, vectorized};

/// For each point, in the order of x, how many of its slopes are below or equal to a value.
pub struct PointCounts(Vec<[AtomicU32; 2]>);

impl PointCounts {
    /// The point's slopes below the value, and those equal to it.
    pub fn of(&self, point: usize) -> (usize, usize) {
        let [below, equal] = &self.0[point];
        (below.load(Relaxed) as usize, equal.load(Relaxed) as usize)
    }

    /// Reads the last look, which must have been taken from the order of x.
    pub(super) fn new(context: &Context, sweep: &Sweep) -> Result<Self> {
        let (keys, seen, layout) = (&*sweep.keys, &*sweep.probed, sweep.layout());
        let counts = try_collect(keys.iter().map(|_| [AtomicU32::new(0), AtomicU32::new(0)]))?;

        // Each piece first replays the keys before it, so there are no more pieces than threads.
        let piece = keys.len().div_ceil(context.threads()).max(CHUNK);
        context.map_ranges(keys.len(), piece, |place| {
            let earlier = keys[..place.start].iter().map(|&key| layout.position(key));
            let mut met = PositionSet::new(keys.len(), earlier)?;
            for start in place.clone().step_by(CHUNK) {
                context.check()?;
                vectorized!(context, {
                    for (at, &key) in (start..).zip(&keys[start..place.end.min(start + CHUNK)]) {
                        let position = layout.position(key);
                        let kept_order = met.insert_and_count_smaller(position);
                        counts[position][0].store((at + position - 2 * kept_order) as u32, Relaxed);
                    }
                });
            }
            Ok(())
        })?;

        let starts_run = |at: &usize| !layout.ties_with_previous(keys[*at]);
        context.map_ranges(keys.len(), CHUNK, |place| {
            for start in place.filter(starts_run) {
                let end = (start + 1..keys.len())
                    .find(starts_run)
                    .unwrap_or(keys.len());
                if end - start == 1 {
                    continue;
                }
                let mut keys = keys[start..end].iter();
                for copies in seen[start..end].chunk_by(|a, b| a == b) {
                    for &key in keys.by_ref().take(copies.len()) {
                        counts[layout.position(key)][1]
                            .store((end - start - copies.len()) as u32, Relaxed);
                    }
                }
            }
            Ok(())
        })?;
        Ok(Self(counts))
    }
}

/// A bit set with running totals, in a tree so wide that updating a node is one vector addition.
struct PositionSet {
    bits: Vec<u64>,
    /// For each node, the members in the earlier nodes that have the same parent.
    levels: Vec<Vec<[u32; Self::FAN]>>,
}

impl PositionSet {
    const FAN: usize = 16;

    fn new(len: usize, members: impl Iterator<Item = usize>) -> Result<Self> {
        let mut bits: Vec<u64> = zeroed_vec(len.div_ceil(64))?;
        members.for_each(|position| bits[position / 64] |= 1 << (position % 64));
        let mut sizes = try_collect(bits.iter().map(|word| word.count_ones()))?;
        let mut levels = Vec::new();
        while sizes.len() > 1 {
            let before =
                |siblings: &[u32]| std::array::from_fn(|node| siblings.iter().take(node).sum());
            levels.push(try_collect(sizes.chunks(Self::FAN).map(before))?);
            sizes = try_collect(
                sizes
                    .chunks(Self::FAN)
                    .map(|siblings| siblings.iter().sum()),
            )?;
        }
        Ok(Self { bits, levels })
    }

    #[inline(always)]
    fn insert_and_count_smaller(&mut self, position: usize) -> usize {
        let (mut node, bit) = (position / 64, 1 << (position % 64));
        let mut smaller = (self.bits[node] & (bit - 1)).count_ones();
        self.bits[node] |= bit;
        for level in &mut self.levels {
            let (siblings, own) = (&mut level[node / Self::FAN], node % Self::FAN);
            smaller += siblings[own];
            for (sibling, before) in siblings.iter_mut().enumerate() {
                *before += u32::from(sibling as u32 > own as u32);
            }
            node /= Self::FAN;
        }
        smaller as usize
    }
}

/// For each point, in the order of x, its nearest slopes below and above that of the last look.
/// They mean nothing for a point that has a slope equal to it.
pub(super) fn nearest_slopes(context: &Context, sweep: &Sweep) -> Result<Vec<[f64; 2]>> {
    let seen = &*sweep.probed;
    let scans = [(-1.0, false), (-1.0, true), (1.0, false), (1.0, true)];
    let tangents = context.map(scans.into_iter(), |(side, backward)| {
        tangents(context, seen, side, backward)
    })?;
    let mut nearest = zeroed_vec(seen.len())?;
    for (at, &key) in sweep.keys.iter().enumerate() {
        let least = |first: usize| f64::min(tangents[first][at], tangents[first + 1][at]);
        nearest[sweep.layout().position(key)] = [-least(0), least(2)];
    }
    Ok(nearest)
}

/// The least slope from each point to the earlier points on its left, after mirroring x by `side`,
/// and turning the plane half around if `backward`. It is the tangent to their convex hull, which
/// a monotone chain keeps (Andrew 1979).
fn tangents(context: &Context, seen: &[Point], side: f64, backward: bool) -> Result<Vec<f64>> {
    let turn = if backward { -1.0 } else { 1.0 };
    let mut tangents = zeroed_vec(seen.len())?;
    let mut hull: Vec<(Point, f64)> = Vec::new();
    for step in 0..seen.len() {
        if step % CHUNK == CHUNK - 1 {
            context.check()?;
        }
        let at = if backward {
            seen.len() - 1 - step
        } else {
            step
        };
        let point = Point {
            x: turn * side * seen[at].x,
            y: turn * seen[at].y,
        };
        let mut tangent = f64::INFINITY;
        while let Some(&(top, incoming)) = hull.last() {
            if top.x < point.x {
                tangent = top.slope_to(point);
                if hull.len() == 1 || incoming > tangent {
                    break;
                }
            }
            hull.pop();
        }
        tangents[at] = tangent;
        hull.try_reserve(1)?;
        hull.push((point, tangent));
    }
    Ok(tangents)
}
