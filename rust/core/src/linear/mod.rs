//! Linear models of several features: reading the matrix, least squares, and prediction.

mod cross_products;
mod design;
mod editing;
mod least_squares;
mod matrix;
mod prediction;
mod responses;
mod row_search;
mod spanning;
mod standardised;
mod tile;
mod triangle;

pub use design::Design;
pub(crate) use design::SAMPLE_ROWS_PER_UNKNOWN;
pub use least_squares::LinearModel;
pub use matrix::{Dense, Matrix, Sparse};
pub use prediction::predict;
pub(crate) use prediction::predict_strip;
pub use responses::Responses;
pub(crate) use row_search::ValueRange;
pub(crate) use spanning::Span;
pub use tile::Rows;
pub(crate) use tile::{STRIP, Tile, TileRows};
pub(crate) use triangle::Triangle;
