//! Finds each point's nearest slopes below and above a trial slope, in linear time.
//!
//! With the points sorted by their residuals, a point's slopes above the trial slope lead to the
//! earlier points on its left and to the later points on its right. The least slope from the
//! earlier points on the left is a tangent to their convex hull, which a monotone chain maintains
//! (Andrew 1979). Turning the plane by half a circle gives the later points on the right, and
//! mirroring it gives the slopes below.

use super::point::Point;
use super::sweep::Sweep;
use crate::Result;
use crate::numeric::zeroed_vec;
use crate::parallel::{CHUNK, Context};

/// The slopes of one point that lie next to a trial slope. They mean nothing if the point has a
/// slope equal to the trial slope.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(crate) struct NearestSlopes {
    pub below: f64,
    pub above: f64,
}

/// How the plane is transformed for one scan.
#[derive(Clone, Copy)]
struct Orientation {
    /// Negates x, and so every slope.
    is_mirrored: bool,
    /// Negates x and y, which keeps the slopes and reverses the order of the residuals.
    is_turned: bool,
}

struct HullVertex {
    point: Point,
    /// The slope of the hull's edge that ends here.
    incoming_slope: f64,
}

/// For each point, in the order of x, its slopes next to that of the sweep's last probe. That probe
/// must have started from the order of x, and there must be only one group.
pub(super) fn nearest_slopes(context: &Context, sweep: &Sweep) -> Result<Vec<NearestSlopes>> {
    let points = &*sweep.probed;
    let orientations = (0..4).map(|scan| Orientation {
        is_mirrored: scan < 2,
        is_turned: scan % 2 == 1,
    });
    let scans = context.map(orientations, |orientation| {
        hull_tangents(context, points, orientation)
    })?;
    let (mirrored, unmirrored) = scans.split_at(2);

    let layout = sweep.layout();
    let mut nearest = zeroed_vec(points.len())?;
    for (index, &key) in sweep.keys.iter().enumerate() {
        let least = |scans: &[Vec<f64>]| f64::min(scans[0][index], scans[1][index]);
        nearest[layout.position(key)] = NearestSlopes {
            below: -least(mirrored),
            above: least(unmirrored),
        };
    }
    Ok(nearest)
}

/// For each point, the least slope from the earlier points on its left, in the transformed plane.
/// It is infinite if there are no such points.
fn hull_tangents(
    context: &Context,
    points: &[Point],
    orientation: Orientation,
) -> Result<Vec<f64>> {
    let y_sign = if orientation.is_turned { -1.0 } else { 1.0 };
    let x_sign = if orientation.is_mirrored {
        -y_sign
    } else {
        y_sign
    };
    let mut tangents = zeroed_vec(points.len())?;
    let mut hull: Vec<HullVertex> = Vec::new();
    for step in 0..points.len() {
        if step % CHUNK == CHUNK - 1 {
            context.check()?;
        }
        let index = if orientation.is_turned {
            points.len() - 1 - step
        } else {
            step
        };
        let point = Point {
            x: x_sign * points[index].x,
            y: y_sign * points[index].y,
        };
        let mut tangent = f64::INFINITY;
        while let Some(last) = hull.last() {
            if last.point.x < point.x {
                tangent = last.point.slope_to(point);
                if hull.len() == 1 || last.incoming_slope > tangent {
                    break;
                }
            }
            hull.pop();
        }
        tangents[index] = tangent;
        hull.try_reserve(1)?;
        hull.push(HullVertex {
            point,
            incoming_slope: tangent,
        });
    }
    Ok(tangents)
}
