//! Linear models of several features: reading the matrix, least squares, and prediction.

mod cross_products;
mod design;
mod matrix;
mod model;
mod prediction;
mod spanning;
mod tile;
mod triangle;

pub use design::Design;
pub(crate) use design::SAMPLE_ROWS_PER_UNKNOWN;
pub use matrix::{Dense, Matrix, Sparse};
pub use model::{LinearModel, Responses};
pub use prediction::predict;
pub(crate) use prediction::predict_strip;
pub(crate) use spanning::Span;
pub use tile::Rows;
pub(crate) use tile::{STRIP, Tile, TileRows};
