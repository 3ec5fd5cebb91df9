//! Linear models of several features: reading the matrix, least squares, and prediction.

mod cross_products;
mod design;
mod matrix;
mod model;
mod spanning;
mod triangle;

pub use design::Design;
pub use matrix::{Dense, Matrix, Rows, Sparse};
pub(crate) use matrix::{STRIP, Tile, TileRows};
pub use model::predict;
pub(crate) use model::predict_strip;
pub use model::{LinearModel, Responses};
pub(crate) use spanning::Span;
