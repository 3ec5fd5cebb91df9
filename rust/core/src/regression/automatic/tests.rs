//! Each phase of the automatic fit, on lines whose truth is known.

use super::candidate::{Candidate, Guess, Refine};
use super::contest::Contest;
use super::finish::{AllRows, finish};
use super::minority::{enter_minorities, may_hide_a_minority};
use super::starts::Starts;
use crate::Result;
use crate::linear::{LinearModel, Matrix};
use crate::numeric::Random;
use crate::parallel::Context;
use crate::ransac::{Limits, Trial};
use crate::regression::dataset::{Columns, Dataset, Input, Preparation};
use crate::regression::trials::{LeastSquares, Problem};
use crate::robust::{Screened, SubsampleSource, screen};

const ROWS: usize = 1000;

fn normal(random: &mut Random) -> f64 {
    let radius = (-2.0 * (1.0 - random.unit()).ln()).sqrt();
    radius * (std::f64::consts::TAU * random.unit()).cos()
}

fn line(slope: f64, intercept: f64) -> Trial<LinearModel> {
    Trial {
        fit: LinearModel::from_terms(vec![slope, intercept]),
        sample: Default::default(),
    }
}

/// Draws `y = 10 x` with unit noise for x from 0 to 10, lets `spoil` change each row, and runs a check.
fn with_data(
    spoil: impl Fn(usize, &mut f64, &mut f64, &mut Random),
    check: impl for<'a> FnOnce(
        &'a Problem<'a, LeastSquares<'a>>,
        &'a Screened<'a, LeastSquares<'a>>,
    ) -> Result<()>,
) -> Result<()> {
    let mut random = Random::new(7, 0);
    let mut x: Vec<f64> = (0..ROWS).map(|_| 10.0 * random.unit()).collect();
    let mut y: Vec<f64> = x.iter().map(|x| 10.0 * x + normal(&mut random)).collect();
    for row in 0..ROWS {
        spoil(row, &mut x[row], &mut y[row], &mut random);
    }
    let [x, y] = [x, y]
        .map(|values| Columns::of_floats(Matrix::from_columns(ROWS, values), &[f64::EPSILON]));
    let input = Input {
        x,
        y,
        weights: None,
        sigma: None,
    };
    let context = Context::new(1)?;
    let dataset = Dataset::prepare(
        &context,
        &input,
        Preparation {
            intercept: true,
            may_shift_y: true,
        },
    )?;
    let learner = LeastSquares::of(&context, &dataset)?;
    let problem = Problem::of_minimal_samples(&context, &learner, Limits::default());
    let screened = screen(SubsampleSource::new().scoring(&context, &learner, None)?)?;
    check(&problem, &screened)
}

fn slope_of(candidate: &Candidate<LinearModel>) -> f64 {
    candidate.trial.fit.terms[0]
}

#[test]
fn the_screen_excludes_slips_in_x_and_a_stuck_value() -> Result<()> {
    let spoil = |row: usize, x: &mut f64, y: &mut f64, _: &mut Random| match row % 10 {
        0 => *x += 500.0,
        1 | 2 => *y = 42.0,
        _ => {}
    };
    with_data(spoil, |problem, screened| {
        let excluded = screened.exclusions.mask(problem.context, problem.learner)?;
        assert!((0..ROWS).all(|row| excluded[row] == (row % 10 < 3)));
        assert!((screened.kept_share - 0.7).abs() < 1e-9);
        Ok(())
    })
}

#[test]
fn concentration_prefers_the_start_that_leads_to_the_majority() -> Result<()> {
    let spoil = |row: usize, x: &mut f64, y: &mut f64, _: &mut Random| {
        if row % 5 < 2 {
            *y += 300.0 - 20.0 * *x;
        }
    };
    with_data(spoil, |_, screened| {
        let starts = Starts::new(&screened.sample, &screened.sample);
        let chosen = starts.select(vec![line(-10.0, 300.0), line(9.0, 4.0)], 0.5)?;
        assert!(matches!(&chosen[..], [only] if (only.fit.terms[0] - 10.0).abs() < 0.2));
        Ok(())
    })
}

#[test]
fn a_line_of_outliers_wins_over_the_baseline_between_two_copies() -> Result<()> {
    let spoil = |row: usize, _: &mut f64, y: &mut f64, _: &mut Random| {
        *y += if row % 5 < 2 { 10.0 } else { 0.0 };
    };
    with_data(spoil, |problem, screened| {
        let mut contest = Contest::new(problem, screened, &line(10.0, 0.0))?;
        assert!(contest.leader.trial.fit.terms[1] > 2.0);
        contest.enter_majorities(vec![line(10.0, 0.0)])?;
        let winner = contest.into_winner()?;
        assert!(winner.trial.fit.terms[1].abs() < 0.3);
        assert!((winner.inlier_share() - 0.6).abs() < 0.01);
        Ok(())
    })
}

#[test]
fn a_minority_wins_among_scatter_and_not_beside_a_noisy_relation() -> Result<()> {
    for others_slope in [0.0, -20.0] {
        let spoil = |row: usize, x: &mut f64, y: &mut f64, random: &mut Random| {
            if row % 10 < 8 {
                *y = 200.0 * random.unit() - 50.0 + others_slope * (*x - 5.0);
            }
        };
        with_data(spoil, |problem, screened| {
            let mut contest = Contest::new(problem, screened, &line(0.0, 0.0))?;
            let is_scatter = others_slope == 0.0;
            assert!(!is_scatter || may_hide_a_minority(&contest));
            enter_minorities(&mut contest, vec![line(10.0, 0.0)])?;
            assert_eq!((slope_of(&contest.leader) - 10.0).abs() < 0.1, is_scatter);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn the_finish_flags_the_outliers_and_gives_them_no_weight() -> Result<()> {
    let spoil = |row: usize, _: &mut f64, y: &mut f64, random: &mut Random| {
        if row.is_multiple_of(4) {
            *y += 20.0 + 100.0 * random.unit();
        }
    };
    with_data(spoil, |problem, screened| {
        let sample = &screened.sample;
        let bounds = Contest::new(problem, screened, &line(10.0, 0.0))?.bounds;
        let start = Candidate::new(sample, line(10.1, 0.0), Guess::MOST_ROWS, &bounds)?;
        let finished = finish(
            problem,
            sample,
            start.run_em(sample, Refine::FitAndNoise)?,
            AllRows::default(),
        )?;
        let outliers = (0..ROWS).step_by(4);
        assert!(
            outliers
                .clone()
                .all(|row| !finished.consensus.inliers[row] && finished.weights[row] == 0.0)
        );
        let flagged = finished
            .consensus
            .inliers
            .iter()
            .filter(|is_inlier| !**is_inlier)
            .count();
        assert!(flagged - outliers.count() <= 5);
        assert!((finished.consensus.fit.terms[0] - 10.0).abs() < 0.04);
        Ok(())
    })
}
