//! Vectors in space, and the eigenvectors of a symmetric matrix there, by Jacobi's rotations.

pub type Vector = [f64; 3];

/// Each sweep doubles the digits, so this is plenty.
const SWEEPS: usize = 8;

/// The eigenvalues in ascending order, each with its unit vector.
pub fn eigen(mut matrix: [Vector; 3]) -> [(f64, Vector); 3] {
    let mut vectors = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    for (p, q) in [(0, 1), (0, 2), (1, 2)]
        .into_iter()
        .cycle()
        .take(3 * SWEEPS)
    {
        if matrix[p][q].abs() <= 1e-20 * (matrix[p][p].abs() + matrix[q][q].abs()) {
            continue;
        }
        let ratio = (matrix[q][q] - matrix[p][p]) / (2.0 * matrix[p][q]);
        let tangent = ratio.signum() / (ratio.abs() + (ratio * ratio + 1.0).sqrt());
        let cosine = (tangent * tangent + 1.0).sqrt().recip();
        let turn = |a: f64, b: f64| (cosine * (a - tangent * b), cosine * (b + tangent * a));
        for row in &mut matrix {
            (row[p], row[q]) = turn(row[p], row[q]);
        }
        for rows in [&mut matrix, &mut vectors] {
            let turned: [(f64, f64); 3] = std::array::from_fn(|at| turn(rows[p][at], rows[q][at]));
            (rows[p], rows[q]) = (turned.map(|pair| pair.0), turned.map(|pair| pair.1));
        }
    }
    let mut pairs = [0, 1, 2].map(|at| (matrix[at][at], vectors[at]));
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    pairs
}

pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Vector, b: Vector) -> Vector {
    [
        a[1] * b[2] - a[2] * b[1],
        a[2] * b[0] - a[0] * b[2],
        a[0] * b[1] - a[1] * b[0],
    ]
}

/// `a + factor * b`.
pub fn moved(a: Vector, factor: f64, b: Vector) -> Vector {
    [0, 1, 2].map(|at| a[at] + factor * b[at])
}
