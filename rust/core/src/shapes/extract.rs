//! Finds one shape, or takes out one after another. Each is sought among a sample of the points that
//! are left, and then refitted on all of them.

use std::marker::PhantomData;

use super::cloud::scaled;
use super::contrast::{Band, Scales};
use super::model::{Constraints, ShapeModel};
use super::occupancy::Occupancy;
use super::{Cloud, Figure, Shape};
use crate::numeric::{Random, try_collect, zeroed_vec};
use crate::ransac::{Limits, Model, Shortlist, find_consensus, trials_for};
use crate::{Error, Result};

/// The points among which a shape is sought, and those on which trials are ranked without a threshold.
const SAMPLE_POINTS: usize = 16_384;
const PANEL_POINTS: usize = 1536;

/// Trials are refined after so many, and then whenever they have grown fourfold; the best so many.
const FIRST_TRIALS: u64 = 64;
const PLACES: usize = 2;

/// While nothing is found, the search is long enough for a shape with this share of the points.
const LEAST_SHARE: f64 = 0.02;

/// The log of the odds against chance that a shape must have, beyond that of the trials of a long
/// search. Refits search too, so a short one is no excuse.
const LEAST_CONTRAST: f64 = 2.0;
const MANY_TRIALS: f64 = 50_000.0;

/// Points this many times the noise from a shape are its tails, and would pass for another beside it.
const TAILS: f64 = 5.0;

/// So many blobs or simpler shapes may be set aside, so that they do not hide a proper one.
const MOST_SET_ASIDE: usize = 30;

/// Before a blob is set aside, it is searched for a shape with this share of its points. That must
/// be so many times sharper, or it is only a slice of the blob.
const SHARE_OF_A_BLOB: f64 = 0.2;
const SHARPER: f64 = 6.0;

/// If fewer of a shape's inliers were still searched, it is a cut through blobs and tails.
const LEAST_OWN_SHARE: f64 = 0.25;

/// Refits on all points end when the inliers stand, or after this many points have been read.
const REFITS: (usize, usize) = (2, 50);
const REFIT_POINTS: usize = 1 << 19;

#[derive(Clone, Copy)]
pub struct ShapeSettings {
    /// `None` estimates it from the noise.
    pub threshold: Option<f64>,
    pub constraints: Constraints,
    pub limits: Limits,
    /// The relative precision in which the caller held the points.
    pub epsilon: f64,
}

/// In the caller's unit.
pub struct FoundShape {
    pub figure: Figure,
    pub inliers: Vec<bool>,
    pub count: usize,
    pub threshold: f64,
    pub trials: u64,
}

/// The shape with the most support. `None` if, without a threshold, nothing stands out.
pub fn find_one<K: Shape>(cloud: &Cloud, settings: ShapeSettings) -> Result<Option<FoundShape>> {
    let mut finder = Finder::<K>::new(cloud, settings)?;
    let Some(sample) = finder.sample()? else {
        let size = K::sample_size(cloud.dimensions);
        return Err(Error::Invalid(format!(
            "this shape needs at least {size} points without NaN"
        )));
    };
    let model = finder.model(&sample);
    let found = match settings.threshold {
        Some(threshold) => {
            let outcome = find_consensus(model.search(settings.limits)?, threshold * cloud.unit)?;
            finder.trials = outcome.counters.trials;
            finder.has_tried = outcome.consensus.is_some();
            outcome
                .consensus
                .map(|consensus| (consensus.fit, consensus.threshold, None))
        }
        None => {
            let band = finder
                .next_band(0)?
                .map_or_else(|| finder.band_of_all(&model), |band| Ok(Some(band)))?;
            band.map(|band| (band.figure, band.threshold, Some(band)))
        }
    };
    if !finder.has_tried {
        return Err(Error::Invalid(
            "no sample of the points gave this shape: they are repeated, on one line or (for a sphere) \
             in one plane, or else the limits on direction, radius or max_trials are too tight"
                .into(),
        ));
    }
    found
        .map(|(figure, threshold, band)| finder.finish(figure, threshold, band))
        .transpose()
}

/// The shapes that stand out, largest first. Their inliers are disjoint.
pub fn find_all<K: Shape>(
    cloud: &Cloud,
    settings: ShapeSettings,
    most: usize,
    least_points: usize,
) -> Result<Vec<FoundShape>> {
    let mut finder = Finder::<K>::new(cloud, settings)?;
    let mut shapes = Vec::new();
    while shapes.len() < most {
        finder.trials = 0;
        let Some(band) = finder.next_band(least_points)? else {
            break;
        };
        let threshold = settings
            .threshold
            .map_or(band.threshold, |given| given * cloud.unit);
        let found = finder.finish(
            band.figure,
            threshold,
            settings.threshold.is_none().then_some(band),
        )?;
        if found.count < least_points.max(1) {
            break;
        }
        let own = found
            .inliers
            .iter()
            .zip(&finder.is_searched)
            .filter(|(a, b)| **a & **b)
            .count();
        finder.set_aside(&band, threshold)?;
        if own as f64 >= LEAST_OWN_SHARE * found.count as f64 {
            let marks = finder.is_free.iter_mut().zip(&found.inliers);
            marks.for_each(|(is_free, &is_taken)| *is_free &= !is_taken);
            shapes.push(found);
        }
    }
    shapes.sort_by_key(|found| std::cmp::Reverse(found.count));
    Ok(shapes)
}

struct Finder<'a, K> {
    whole: ShapeModel<'a, K>,
    settings: ShapeSettings,
    /// The points that no shape has taken, and those among them that are still searched.
    is_free: Vec<bool>,
    is_searched: Vec<bool>,
    trials: u64,
    /// Whether any sample gave a figure.
    has_tried: bool,
    /// The last few points may not show the grid that all of them lie on.
    least_noise: f64,
}

impl<'a, K: Shape> Finder<'a, K> {
    fn new(cloud: &'a Cloud, settings: ShapeSettings) -> Result<Self> {
        let mut is_free = zeroed_vec(cloud.len)?;
        cloud.complete(&mut is_free);
        let whole = ShapeModel {
            cloud,
            constraints: settings.constraints,
            kind: PhantomData,
        };
        Ok(Self {
            whole,
            settings,
            is_searched: try_collect(is_free.iter().copied())?,
            is_free,
            trials: 0,
            has_tried: false,
            least_noise: 0.0,
        })
    }

    fn model<'m>(&self, cloud: &'m Cloud) -> ShapeModel<'m, K> {
        ShapeModel {
            cloud,
            constraints: self.settings.constraints,
            kind: PhantomData,
        }
    }

    fn searched(&self) -> usize {
        self.is_searched
            .iter()
            .filter(|&&is_searched| is_searched)
            .count()
    }

    /// `None` if too few points are left.
    fn sample(&self) -> Result<Option<Cloud<'a>>> {
        let count = self.searched();
        let len = self.is_searched.len();
        let mut random = Random::new(0, 0);
        let spread = random.spread(
            (SAMPLE_POINTS as f64 * len as f64 / count as f64) as usize,
            len,
        );
        let rows = try_collect(
            spread
                .filter(|&row| self.is_searched[row])
                .map(|row| row as u32),
        )?;
        (rows.len() >= self.whole.unknowns())
            .then(|| self.whole.cloud.subset(&rows))
            .transpose()
    }

    fn set_aside(&mut self, band: &Band, threshold: f64) -> Result<()> {
        let mut near = zeroed_vec(self.is_searched.len())?;
        self.whole
            .mark_inliers(&band.figure, threshold.max(TAILS * band.noise), &mut near)?;
        self.is_searched
            .iter_mut()
            .zip(near)
            .for_each(|(is_searched, is_near)| *is_searched &= !is_near);
        Ok(())
    }

    /// The proper band with the most points, if any stands out.
    fn next_band(&mut self, least_points: usize) -> Result<Option<Band>> {
        for _ in 0..MOST_SET_ASIDE {
            let Some(sample) = self.sample()? else { break };
            let least_share = LEAST_SHARE.max(least_points as f64 / self.searched() as f64);
            let model = self.model(&sample);
            let scales =
                Scales::of(&sample, self.settings.epsilon)?.no_finer_than(self.least_noise);
            self.least_noise = scales.least_noise;
            let blob = match self.clearest_band(&model, scales, least_share)? {
                Some(band) if !band.is_proper => band,
                band => return Ok(band),
            };
            // Two sheets close together look like a blob from afar.
            let least_share =
                least_share.max(SHARE_OF_A_BLOB * blob.count as f64 / sample.len as f64);
            match self.clearest_band(&model, scales.within(blob.threshold), least_share)? {
                Some(band) if band.is_proper && SHARPER * band.noise < blob.noise => {
                    return Ok(Some(band));
                }
                _ => self.set_aside(&blob, blob.threshold)?,
            }
        }
        Ok(None)
    }

    fn clearest_band(
        &mut self,
        model: &ShapeModel<K>,
        scales: Scales,
        least_share: f64,
    ) -> Result<Option<Band>> {
        let sample = model.cloud;
        let size = model.unknowns();
        let limits = self.settings.limits;
        let panel = sample.subset(&try_collect(
            Random::new(0, 1)
                .spread(PANEL_POINTS, sample.len)
                .map(|row| row as u32),
        )?)?;
        let cost = |figure: &Figure, _| Ok(-scales.contrast::<K>(&panel, figure, false).0);
        let mut best = Shortlist::new(sample.context, PLACES, 8 * panel.len, cost);
        let mut search = model.search(limits)?;
        let mut refined = Vec::new();
        let mut leader: Option<Band> = None;
        let samples: f64 = (0..size)
            .map(|drawn| (sample.len - drawn) as f64 / (drawn + 1) as f64)
            .product();
        let mut needed = FIRST_TRIALS;
        while search.trials() < needed && search.has_trials_left() {
            search.run(&mut best, needed.min(FIRST_TRIALS.max(4 * search.trials())))?;
            let least_contrast = LEAST_CONTRAST + samples.min(MANY_TRIALS).ln();
            for trial in best.trials() {
                self.has_tried = true;
                if !refined.contains(&trial.sample)
                    && !leader.is_some_and(|leader| holds::<K>(sample, &leader, &trial.sample))
                {
                    refined.push(trial.sample.clone());
                    let band = scales.refine(
                        model,
                        trial.fit,
                        scales.contrast::<K>(&panel, &trial.fit, false).1,
                    )?;
                    let rank = |band: &Band| (band.is_proper, band.support);
                    if band.contrast > least_contrast
                        && leader.is_none_or(|leader| rank(&band) > rank(&leader))
                        && band.contrast > least_contrast * band.chain_length::<K>(sample)?
                    {
                        leader = Some(band);
                    }
                }
            }
            let share = leader.map_or(0.0, |leader| leader.support as f64 / sample.len as f64);
            needed = trials_for(share.max(least_share), size, limits.stop_probability);
            // Few points have few samples.
            needed = needed.min(if limits.stop_probability < 1.0 {
                (10.0 * samples) as u64
            } else {
                u64::MAX
            });
        }
        self.trials += search.trials();
        Ok(leader)
    }

    /// A few clean points are too few to stand out, but may still be plainly this shape.
    fn band_of_all(&self, model: &ShapeModel<K>) -> Result<Option<Band>> {
        let limits = Limits {
            max_trials: FIRST_TRIALS,
            ..self.settings.limits
        };
        let Some(all) = find_consensus(model.search(limits)?, f64::MAX)?.consensus else {
            return Ok(None);
        };
        let mut farthest = 0.0_f64;
        model
            .cloud
            .visit_distances::<K>(&all.fit, 0..model.cloud.len, |_, distances| {
                farthest = distances
                    .iter()
                    .fold(farthest, |farthest, &distance| farthest.max(distance));
            });
        let band = Scales::of(model.cloud, self.settings.epsilon)?.refine(
            model,
            all.fit,
            farthest.max(f64::MIN_POSITIVE),
        )?;
        Ok(Some(band).filter(|band| band.is_proper && 2 * band.count > model.cloud.len))
    }

    /// Refits on all free points; with an automatic `band`, on those where the shape is.
    fn finish(&self, mut figure: Figure, threshold: f64, band: Option<Band>) -> Result<FoundShape> {
        let cloud = self.whole.cloud;
        let mut inliers = zeroed_vec(cloud.len)?;
        let mut marked = cloud.mark::<K>(&figure, threshold, &self.is_free, &mut inliers)?;
        let occupancy = match band {
            Some(band) => self
                .sample()?
                .map_or(Ok(None), |sample| Occupancy::of::<K>(&sample, &band))?,
            None => None,
        };
        let mut used = zeroed_vec(if occupancy.is_some() { cloud.len } else { 0 })?;
        for _ in 0..(REFIT_POINTS / cloud.len).clamp(REFITS.0, REFITS.1) {
            if !marked.has_changed || marked.count <= self.whole.unknowns() || threshold == 0.0 {
                break;
            }
            if let Some(occupancy) = &occupancy {
                used.copy_from_slice(&inliers);
                occupancy.unmark(cloud, &mut used);
            }
            let rows = if used.is_empty() { &inliers } else { &used };
            figure = self.whole.refit_figure(&figure, rows)?.unwrap_or(figure);
            marked = cloud.mark::<K>(&figure, threshold, &self.is_free, &mut inliers)?;
        }
        let figure = scaled(&figure, cloud.unit.recip());
        let threshold = threshold / cloud.unit;
        Ok(FoundShape {
            figure,
            inliers,
            count: marked.count,
            threshold,
            trials: self.trials,
        })
    }
}

/// Whether a sample was drawn from a clear band, and so would only lead back to it.
fn holds<K: Shape>(cloud: &Cloud, band: &Band, rows: &[u32]) -> bool {
    let mut are_within = band.support == band.count;
    for &row in rows {
        let start = row as usize / 8 * 8;
        cloud.visit_distances::<K>(&band.figure, start..row as usize + 1, |_, distances| {
            are_within &= distances[row as usize - start] <= band.threshold;
        });
    }
    are_within
}
