//! A kind of shape among some points, as a model for the search.

use std::marker::PhantomData;

use fearless_simd::dispatch;

use super::{Cloud, Figure, Shape};
use crate::Result;
use crate::numeric::Random;
use crate::numeric::space::{Vector, dot, moved};
use crate::ransac::{Limits, Marked, Model, Proposal, Sampler, Search, Support, TASK_WORK, Trial};

/// In three trials of twelve, each further point is the nearest of so many to the first. A small shape
/// is then drawn far more often (Myatt and others 2002, "NAPSAC").
const CHOICES: [usize; 12] = [1, 1, 1, 1, 1, 1, 1, 1, 1, 6, 20, 60];

#[derive(Clone, Copy)]
pub struct Constraints {
    /// A unit vector near which the axis must lie.
    pub direction: Option<Vector>,
    /// The least cosine of the angle between the axis and `direction`.
    pub min_cosine: f64,
    /// The limits of the radius are in the caller's unit.
    pub min_radius: f64,
    pub max_radius: f64,
}

pub(super) struct ShapeModel<'a, K> {
    pub cloud: &'a Cloud<'a>,
    pub constraints: Constraints,
    pub kind: PhantomData<K>,
}

impl<K: Shape> ShapeModel<'_, K> {
    pub fn search(&self, limits: Limits) -> Result<Search<'_, Self>> {
        Ok(Search::new(
            self.cloud.context,
            self,
            Sampler::new(self.cloud.len, None, self.unknowns())?,
            limits,
        ))
    }

    fn allows(&self, figure: &Figure) -> bool {
        let Constraints {
            direction,
            min_cosine,
            min_radius,
            max_radius,
        } = self.constraints;
        (min_radius..=max_radius).contains(&(figure.radius / self.cloud.unit))
            && direction.is_none_or(|direction| dot(direction, figure.axis).abs() >= min_cosine)
    }

    pub fn refit_figure(&self, start: &Figure, inliers: &[bool]) -> Result<Option<Figure>> {
        Ok(K::refit(self.cloud, start, inliers)?.filter(|figure| self.allows(figure)))
    }
}

impl<K: Shape> Model for ShapeModel<'_, K> {
    type Fit = Figure;

    fn unknowns(&self) -> usize {
        K::sample_size(self.cloud.dimensions)
    }

    fn propose(&self, sampler: &Sampler, random: &mut Random) -> Result<Proposal<Figure>> {
        let mut sample = sampler.draw(random)?;
        let choices = CHOICES[random.below(CHOICES.len())];
        let mut points = [self.cloud.point(sample[0] as usize); 4];
        let first = points[0];
        let remoteness = |row: u32| {
            let offset = moved(self.cloud.point(row as usize), -1.0, first);
            Some(dot(offset, offset))
                .filter(|&square| square > 0.0)
                .unwrap_or(f64::INFINITY)
        };
        for (row, point) in sample.iter_mut().zip(&mut points).skip(1) {
            let others = (1..choices).map(|_| sampler.row(random));
            let nearest = others
                .chain([*row])
                .map(|row| (remoteness(row).to_bits(), row))
                .min();
            *row = nearest.map_or(*row, |nearest| nearest.1);
            *point = self.cloud.point(*row as usize);
        }
        Ok(match K::through(&points[..sample.len()]) {
            None => Proposal::Failed,
            Some(fit) if !self.allows(&fit) => Proposal::InvalidModel,
            Some(fit) => Proposal::Valid(Trial {
                fit,
                sample: sample.into(),
            }),
        })
    }

    fn refit(&self, trial: &Trial<Figure>, inliers: &[bool]) -> Result<Option<Figure>> {
        self.refit_figure(&trial.fit, inliers)
    }

    fn mark_inliers(&self, fit: &Figure, threshold: f64, inliers: &mut [bool]) -> Result<Marked> {
        self.cloud.mark::<K>(fit, threshold, &[], inliers)
    }

    fn supports(&self, fits: &[&Figure], threshold: f64, _: f64) -> Result<Vec<Support>> {
        let cloud = self.cloud;
        let context = self.cloud.context;
        let supports = context.map(fits.chunks(TASK_WORK.div_ceil(cloud.len)), |fits| {
            let support = |fit: &&Figure| dispatch!(context.level(), simd => cloud.support::<_, K>(simd, fit, threshold));
            Ok(fits.iter().map(support).collect::<Vec<_>>())
        })?;
        Ok(supports.concat())
    }
}
