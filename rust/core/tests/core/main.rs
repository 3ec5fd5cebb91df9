//! The core against brute force, at every SIMD level of this processor.

#![allow(clippy::unwrap_used)]

mod common;
mod fuzz;
mod numeric;
mod ransac;
mod slopes;
