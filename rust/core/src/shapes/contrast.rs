//! Whether a band about a figure stands out from its surroundings, and how wide it is.
//!
//! As in the a-contrario approach (Desolneux, Moisan and Morel 2000), a shape counts if chance would
//! not have given one so clear in all the trials. But chance here is the band's own surroundings, and
//! not an even density: a slab through a blob is no denser than the slabs beside it.

use super::model::ShapeModel;
use super::{Cloud, Figure, Shape};
use crate::Result;
use crate::numeric::space::{dot, moved};
use crate::numeric::{NORMAL_MAD, Random, Spread, median, try_collect, zeroed_vec};
use crate::ransac::Model;
use crate::robust::Ties;

/// Surroundings reach at most this share of the typical distance between two points. Beyond that they
/// would run out of the cloud.
const SURROUNDINGS: f64 = 0.25;

/// A band may be this many times denser than its surroundings, in each dimension across it, by the
/// outline of the cloud alone. At an edge, half of the surroundings are empty.
pub(super) const OUTLINE: f64 = 2.5;

/// The contrast that each point of a clear shape has. With empty surroundings it would be 0.79.
const CLEAR_CONTRAST: f64 = 0.3;

/// Bands halve in width from the widest surroundings on, so many times at most.
const OCTAVES: usize = 60;

/// A shape extends at least this many times its noise.
pub(super) const THINNESS: f64 = 7.0;

/// The noise is fitted to the points within this many times itself.
const NOISE_REACH: f64 = 6.0;

/// The threshold lies where a point is as likely clutter as not, within this range of the noise.
const CUT: (f64, f64) = (2.5, 4.0);

/// The least noise of points on a grid, in its steps. Otherwise each of its rows would be a line.
const GRID_NOISE: f64 = 0.35;

/// Refits end when they change the noise by less than this share.
const TOLERANCE: f64 = 0.01;
const MOST_REFITS: usize = 20;

/// Points that give the size of the cloud, and its grid.
const ROUGH_POINTS: usize = 512;

/// What the cloud itself says about the widths of bands.
#[derive(Clone, Copy)]
pub(super) struct Scales {
    widest: f64,
    pub least_noise: f64,
}

/// A refined figure.
#[derive(Clone, Copy)]
pub(super) struct Band {
    pub figure: Figure,
    pub noise: f64,
    pub threshold: f64,
    pub count: usize,
    /// The count, or less if the band is only a blur about some sharper shape.
    pub support: usize,
    /// The log of the odds against chance, for one trial.
    pub contrast: f64,
    /// Whether its points spread as this kind of shape does, and not as a blob or a simpler kind.
    pub is_proper: bool,
}

impl Scales {
    /// The caller held the points to the relative precision `epsilon`.
    pub fn of(cloud: &Cloud, epsilon: f64) -> Result<Self> {
        let mut random = Random::new(0, 0);
        let points = try_collect(
            random
                .spread(ROUGH_POINTS, cloud.len)
                .map(|row| cloud.point(row)),
        )?;
        let gaps = points
            .iter()
            .map(|&point| moved(point, -1.0, points[random.below(points.len())]));
        let gaps = try_collect(gaps.map(|gap| dot(gap, gap)).filter(|&square| square > 0.0))?;
        let size = median(cloud.context, &gaps, |&square| square)?.sqrt();
        let magnitude = median(cloud.context, &points, |&point| dot(point, point))?.sqrt();
        let mut step = f64::INFINITY;
        for axis in 0..cloud.dimensions {
            if step > 0.0 {
                let ties = Ties::of(&try_collect(points.iter().map(|point| point[axis]))?)?;
                step = if ties.is_lattice {
                    step.min(ties.step)
                } else {
                    0.0
                };
            }
        }
        let rounding = (epsilon / 2.0).max(16.0 * f64::EPSILON) * (magnitude + size);
        // A coarse grid is a design, such as a mesh of test points, and no rounding.
        let of_grid = if step < size / (2.0 * THINNESS) {
            GRID_NOISE * step
        } else {
            0.0
        };
        Ok(Self {
            widest: SURROUNDINGS * size,
            least_noise: rounding.max(of_grid),
        })
    }

    /// For bands whose surroundings lie within this distance.
    pub fn within(self, reach: f64) -> Self {
        Self {
            widest: self.widest.min(reach),
            ..self
        }
    }

    pub fn no_finer_than(self, least_noise: f64) -> Self {
        Self {
            least_noise: self.least_noise.max(least_noise),
            ..self
        }
    }

    /// The log likelihood ratio of the clearest band, and its half-width. Its surroundings are four
    /// times as wide; or also the widest, if `is_final`.
    pub fn contrast<K: Shape>(self, cloud: &Cloud, figure: &Figure, is_final: bool) -> (f64, f64) {
        // Four tallies, so that neighbours in one octave do not wait for each other.
        let mut tallies = [[0u32; OCTAVES + 2]; 4];
        let unit = self.widest.recip();
        cloud.visit_distances::<K>(
            figure,
            0..cloud.len,
            #[inline(always)]
            |_, distances| {
                let mut octaves = [0u8; 512];
                for (octave, distance) in octaves.iter_mut().zip(distances) {
                    *octave = (1023 - ((distance * unit).to_bits() >> 52) as i32)
                        .clamp(0, OCTAVES as i32 + 1) as u8;
                }
                for (at, &octave) in octaves[..distances.len()].iter().enumerate() {
                    tallies[at % 4][octave as usize] += 1;
                }
            },
        );
        // The points within the widest band, halved so many times; less those that fixed the figure.
        let mut within = [0.0; OCTAVES + 1];
        let mut sum = -(K::sample_size(cloud.dimensions) as f64);
        for (halvings, within) in within.iter_mut().enumerate().rev() {
            sum += f64::from(tallies.iter().map(|tally| tally[halvings + 1]).sum::<u32>());
            *within = sum;
        }
        let codimension = K::codimension(cloud.dimensions) as i32;
        let mut best = (0.0, self.widest / 4.0);
        for halvings in 2..=OCTAVES {
            let inner = within[halvings];
            let width = self.widest / (1u64 << halvings) as f64;
            if inner < 1.0 || (halvings > 2 && width < 2.0 * self.least_noise) {
                break;
            }
            for wider in [2, halvings].into_iter().take(1 + usize::from(is_final)) {
                let all = within[halvings - wider];
                let own = OUTLINE.powi(codimension);
                let by_chance = own / (own + ((1u64 << wider) as f64).powi(codimension) - 1.0);
                let share = inner / all;
                if share > by_chance {
                    let rest = ((1.0 - share) / (1.0 - by_chance)).max(f64::MIN_POSITIVE);
                    let ratio = inner * (share / by_chance).ln() + (all - inner) * rest.ln();
                    best = if ratio > best.0 { (ratio, width) } else { best };
                }
            }
        }
        best
    }

    /// Fits the noise and the figure in turn.
    pub fn refine<K: Shape>(
        self,
        model: &ShapeModel<K>,
        mut figure: Figure,
        width: f64,
    ) -> Result<Band> {
        let cloud = model.cloud;
        let mut inliers = zeroed_vec(model.cloud.len)?;
        let mut noise = width / 2.0;
        let mut threshold = width.max(CUT.0 * self.least_noise);
        for _ in 0..MOST_REFITS {
            cloud.context.check()?;
            let marked = model.mark_inliers(&figure, threshold, &mut inliers)?;
            let refit = model.refit_figure(&figure, &inliers)?;
            figure = refit
                .filter(|_| marked.count >= model.unknowns())
                .unwrap_or(figure);
            let before = noise;
            (noise, threshold) = self.noise::<K>(cloud, &figure, noise)?;
            if (noise / before - 1.0).abs() < TOLERANCE || noise > self.widest {
                break;
            }
        }
        let count = model.mark_inliers(&figure, threshold, &mut inliers)?.count;
        let is_proper =
            K::extent(cloud.dimensions, spreads(cloud, &figure, &inliers)?) > THINNESS * noise;
        let support =
            count.min((self.contrast::<K>(cloud, &figure, false).0 / CLEAR_CONTRAST) as usize);
        Ok(Band {
            support,
            figure,
            noise,
            threshold,
            count,
            contrast: self.contrast::<K>(cloud, &figure, true).0,
            is_proper,
        })
    }

    /// A few steps of EM on the distances nearby: normal noise across the shape, among even clutter.
    /// Returns the noise and the threshold.
    fn noise<K: Shape>(self, cloud: &Cloud, figure: &Figure, mut noise: f64) -> Result<(f64, f64)> {
        /// Distances are pooled in so many steps of the reach.
        const BINS: usize = 48;
        const STEPS: usize = 8;
        let reach = NOISE_REACH * noise.max(self.least_noise);
        let mut bins = [(0.0, 0.0); BINS + 1];
        cloud.visit_distances::<K>(
            figure,
            0..cloud.len,
            #[inline(always)]
            |_, distances| {
                let mut near = [0.0; 512];
                let mut count = 0;
                for &distance in distances {
                    near[count % 512] = distance;
                    count += usize::from(distance < reach);
                }
                for distance in &near[..count] {
                    let bin = &mut bins[(distance * (BINS as f64 / reach)) as usize];
                    *bin = (bin.0 + 1.0, bin.1 + distance * distance);
                }
            },
        );
        let codimension = K::codimension(cloud.dimensions) as f64;
        let volume = if codimension == 1.0 {
            2.0 * reach
        } else {
            std::f64::consts::PI * reach * reach
        };
        let all: f64 = bins.iter().map(|bin| bin.0).sum();
        let odds_at_0 = |share: f64, noise: f64| {
            share / (1.0 - share) * volume
                / (std::f64::consts::TAU.sqrt() * noise).powf(codimension)
        };
        let mut share = 0.7;
        for _ in 0..STEPS {
            let odds = odds_at_0(share, noise);
            let mut own = 0.0;
            let mut squares = 0.0;
            for &(count, sum) in bins.iter().filter(|bin| bin.0 > 0.0) {
                let belonging = (1.0 + (sum / count / (2.0 * noise * noise)).exp() / odds).recip();
                own += belonging * count;
                squares += belonging * sum;
            }
            let freedom = (own - K::sample_size(cloud.dimensions) as f64).max(0.5) * codimension;
            share = (own + 0.9) / (all + 1.0);
            noise = (squares / freedom).sqrt().max(self.least_noise);
        }
        let even = (2.0 * odds_at_0(share, noise).ln()).max(0.0).sqrt();
        Ok((
            noise,
            noise * even.clamp(CUT.0 + (codimension - 1.0) / 2.0, CUT.1),
        ))
    }
}

impl Band {
    /// How many points of the surroundings lie in one chain, over the width of the band. Edge pixels and
    /// scan lines come in chains, which makes counts vary that many times as much as those of
    /// independent points, as in a quasi-Poisson model (Wedderburn 1974).
    pub fn chain_length<K: Shape>(&self, cloud: &Cloud) -> Result<f64> {
        let mut rows = Vec::new();
        rows.try_reserve(cloud.len)?;
        cloud.visit_distances::<K>(&self.figure, 0..cloud.len, |start, distances| {
            let is_beside =
                |at: &(usize, &f64)| self.threshold < *at.1 && *at.1 <= 4.0 * self.threshold;
            rows.extend((start..).zip(distances).filter(is_beside).map(|at| at.0));
        });
        let neighbours_in = |side: f64| {
            // Cells are laid from the figure, so that the origin of the points has no say.
            let offset = |&row: &usize| moved(cloud.point(row), -1.0, self.figure.point);
            let mut cells = try_collect(
                rows.iter()
                    .map(|row| offset(row).map(|at| (at / side).round() as i32)),
            )?;
            cells.sort_unstable();
            let pairs = cells
                .chunk_by(|a, b| a == b)
                .map(|cell| cell.len() * (cell.len() - 1));
            Result::Ok(pairs.sum::<usize>() as f64 / cells.len().max(1) as f64)
        };
        // In a cell four times as wide, a point has four times the neighbours from its chain, and
        // `volume` times those from even clutter.
        let wide = neighbours_in(2.0 * self.threshold)?;
        let narrow = neighbours_in(self.threshold / 2.0)?;
        let volume = 4f64.powi(cloud.dimensions as i32);
        Ok(((volume * narrow - wide) / (volume / 4.0 - 1.0)).max(1.0))
    }
}

/// The spread of the inliers along each of their principal axes, in ascending order. A few stray ones
/// that happen to lie on the figure do not count.
fn spreads(cloud: &Cloud, figure: &Figure, inliers: &[bool]) -> Result<[f64; 3]> {
    let rows = try_collect((0..cloud.len).filter(|&row| inliers[row]))?;
    let points = try_collect(
        Random::new(0, 0)
            .spread(ROUGH_POINTS, rows.len())
            .map(|at| cloud.point(rows[at])),
    )?;
    let Some((centre, axes)) =
        cloud.principal_axes(*points.first().unwrap_or(&figure.point), inliers)?
    else {
        return Ok([0.0; 3]);
    };
    let mut spreads = [0.0; 3];
    for (spread, (variance, axis)) in spreads.iter_mut().zip(axes) {
        let places = try_collect(
            points
                .iter()
                .map(|&point| dot(moved(point, -1.0, centre), axis)),
        )?;
        let robust = Spread::of(cloud.context, &places)?.deviation / NORMAL_MAD;
        // Among the fewest points, none is a stray.
        let has_spares = points.len() > 2 * (cloud.dimensions + 1);
        *spread = variance
            .max(0.0)
            .sqrt()
            .min(if has_spares { robust } else { f64::INFINITY });
    }
    spreads.sort_by(f64::total_cmp);
    Ok(spreads)
}
