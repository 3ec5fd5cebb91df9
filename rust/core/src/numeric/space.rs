//! Vectors in three dimensions, and the eigenvectors of a symmetric 3 x 3 matrix by Jacobi's method.

pub type Vector = [f64; 3];

/// Derived, with room to spare: Jacobi's method converges quadratically, so each sweep over the
/// off-diagonal entries about doubles the correct digits.
const SWEEPS: usize = 8;

/// An off-diagonal entry below this share of its two diagonal ones needs no rotation. Chosen to be far
/// below their rounding error.
const NEGLIGIBLE_SHARE: f64 = 1e-20;

/// The eigenvalues in ascending order, each with its unit vector.
pub fn eigen(mut matrix: [Vector; 3]) -> [(f64, Vector); 3] {
    let mut vectors = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    for (p, q) in [(0, 1), (0, 2), (1, 2)]
        .into_iter()
        .cycle()
        .take(3 * SWEEPS)
    {
        if matrix[p][q].abs() <= NEGLIGIBLE_SHARE * (matrix[p][p].abs() + matrix[q][q].abs()) {
            continue;
        }
        let ratio = (matrix[q][q] - matrix[p][p]) / (2.0 * matrix[p][q]);
        let tangent = ratio.signum() / (ratio.abs() + (ratio * ratio + 1.0).sqrt());
        let cosine = (tangent * tangent + 1.0).sqrt().recip();
        let rotate = |a: f64, b: f64| (cosine * (a - tangent * b), cosine * (b + tangent * a));
        for row in &mut matrix {
            (row[p], row[q]) = rotate(row[p], row[q]);
        }
        for rows in [&mut matrix, &mut vectors] {
            let rotated: [(f64, f64); 3] =
                std::array::from_fn(|at| rotate(rows[p][at], rows[q][at]));
            rows[p] = rotated.map(|pair| pair.0);
            rows[q] = rotated.map(|pair| pair.1);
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
