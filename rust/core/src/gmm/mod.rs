//! Gaussian mixtures with diagonal covariances.

mod density;
mod fit;
mod shares;
mod stats;

use std::borrow::Borrow;
use std::sync::OnceLock;

use ndarray::{Array1, Array2};

use crate::error::ensure;
use crate::frames::mean_scores;
use crate::{Frames, Isa, Result, parallel};
use density::Density;
pub use fit::{Start, fit};
pub use stats::Stats;

/// The reciprocal of a smaller variance would leave too little of the range of `f32`.
const LEAST_VARIANCE: f32 = 1e-30;

/// An immutable mixture of C components in D dimensions.
pub struct Gmm {
    isa: Isa,
    weights: Array1<f32>,
    means: Array2<f32>,
    variances: Array2<f32>,
    /// Packed on first use, since an adapted model is often only read.
    density: OnceLock<Density>,
}

impl Gmm {
    pub fn new(isa: Isa, weights: Array1<f32>, means: Array2<f32>, variances: Array2<f32>) -> Result<Self> {
        ensure!(
            weights.len() == means.nrows() && means.dim() == variances.dim(),
            "weights {:?}, means {:?} and variances {:?} must have the shapes (C,), (C, D) and (C, D)",
            weights.shape(),
            means.shape(),
            variances.shape()
        );
        Frames::new("means", means.view())?;
        let total: f64 = weights.iter().copied().map(f64::from).sum();
        ensure!(
            weights.iter().all(|&w| w >= 0.0) && (total - 1.0).abs() < 1e-2,
            "weights must sum to 1, with none negative"
        );
        ensure!(
            variances.iter().all(|v| (LEAST_VARIANCE..=f32::MAX).contains(v)),
            "variances must be finite and at least {LEAST_VARIANCE:e}"
        );
        Ok(Self { isa, weights, means, variances, density: OnceLock::new() })
    }

    pub fn weights(&self) -> &Array1<f32> {
        &self.weights
    }

    pub fn means(&self) -> &Array2<f32> {
        &self.means
    }

    pub fn variances(&self) -> &Array2<f32> {
        &self.variances
    }

    fn density(&self) -> &Density {
        self.density.get_or_init(|| Density::new(self))
    }

    /// The multiply-adds in one frame's densities, with an allowance for the exponentials.
    fn frame_cost(&self) -> usize {
        2 * self.means.len() + 8 * self.weights.len()
    }

    /// The natural logarithm of each frame's density.
    pub fn log_likelihood(&self, frames: Frames) -> Result<Array1<f32>> {
        frames.expect_dims(self.means.ncols())?;
        let (density, rows) = (self.density(), parallel::task_rows(self.frame_cost()));
        let mut scores = vec![0.0; frames.len()];
        let tasks = frames.chunks(rows).zip(scores.chunks_mut(rows));
        parallel::for_each(tasks, rows * self.frame_cost(), |(frames, scores)| {
            density.log_likelihood(frames, scores)
        })?;
        Ok(scores.into())
    }
}

/// The mean log-likelihood of `frames` under each mixture.
pub fn score<G: Borrow<Gmm> + Sync>(gmms: &[G], frames: Frames) -> Result<Array1<f32>> {
    let cost = gmms.iter().map(|gmm| gmm.borrow().frame_cost()).max().unwrap_or(0);
    mean_scores(gmms, frames, cost, |gmm, frames, scores| {
        frames.expect_dims(gmm.borrow().means.ncols())?;
        gmm.borrow().density().log_likelihood(frames, scores)
    })
}

/// The log-density of each frame under each mixture: (mixtures, frames).
pub fn log_likelihoods<G: Borrow<Gmm> + Sync>(gmms: &[G], frames: Frames) -> Result<Array2<f32>> {
    let cost = gmms.iter().map(|gmm| gmm.borrow().frame_cost()).max().unwrap_or(0);
    let mut scores = Array2::zeros((gmms.len(), frames.len()));
    let rows = scores.as_slice_mut().expect("a new array is contiguous").chunks_mut(frames.len().max(1));
    parallel::for_each(gmms.iter().zip(rows), cost * frames.len(), |(gmm, scores)| {
        frames.expect_dims(gmm.borrow().means.ncols())?;
        gmm.borrow().density().log_likelihood(frames, scores)
    })?;
    Ok(scores)
}
