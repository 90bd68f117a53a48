//! The maths of spkengine: speech features, k-means, diagonal Gaussian mixtures, networks and gallery scoring.
//!
//! Arrays hold a row per frame. Each kernel is written once over [`simd::Lanes`] and runs on the
//! [`Isa`] that its owner was built with. Work is cut into tasks whose size depends on the input alone,
//! and merged in order, so no result depends on the number of threads.

pub mod dsp;
mod error;
mod frames;
pub mod gmm;
mod highest;
pub mod kmeans;
pub mod nn;
pub mod parallel;
mod simd;
pub mod summary;
#[cfg(test)]
mod tests;
pub mod vectors;
pub mod viterbi;

pub use error::{Error, Result};
pub use frames::Frames;
pub use simd::{Isa, multiply_adds};
