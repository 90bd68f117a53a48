//! The search for each frame's nearest centroid.

use ndarray::Array1;

use crate::error::ensure;
use crate::frames::{centred_panel, mean_scores};
use crate::simd::{Buffer, Lanes, Panels, dispatch, pairs, product};
use crate::{Frames, Isa, Result};

/// Centroids, packed so that |c|^2 - 2 c.x is one matrix product. Both are taken about the centroids' mean,
/// which keeps those terms from cancelling.
pub struct Codebook {
    isa: Isa,
    centre: Vec<f32>,
    size: usize,
    panels: Panels,
}

impl Codebook {
    pub fn new(isa: Isa, centroids: Frames) -> Result<Self> {
        ensure!(!centroids.is_empty(), "a codebook needs at least one centroid");
        let centre = centroids.mean(std::iter::repeat(1.0));
        let panels = Panels::new(isa, centroids.dims(), centroids.len(), f32::INFINITY, |c, factors| {
            let mut norm = 0.0;
            for ((factor, value), centre) in factors.iter_mut().zip(centroids.row(c)).zip(&centre) {
                *factor = -2.0 * (value - centre);
                norm += f64::from(value - centre).powi(2);
            }
            norm as f32
        });
        Ok(Self { isa, centre, size: centroids.len(), panels })
    }

    /// The multiply-adds in one frame's search, with an allowance for comparing and transposing.
    pub(super) fn frame_cost(&self) -> usize {
        (self.size + 16) * (self.centre.len() + 3)
    }

    /// Each frame's nearest centroid (the first, of equals) and its squared distance.
    pub(super) fn nearest(&self, frames: Frames) -> (Vec<u32>, Vec<f32>) {
        let (mut labels, mut distances) = (vec![0; frames.len()], vec![0.0; frames.len()]);
        dispatch!(self.isa, |simd| self.search(simd, frames, &mut labels, &mut distances));
        (labels, distances)
    }

    #[inline(always)]
    fn search<S: Lanes>(&self, simd: S, frames: Frames, labels: &mut [u32], distances: &mut [f32]) {
        let mut centred = Buffer::zeros(frames.dims() * S::WIDTH);
        let outputs = labels.chunks_mut(S::WIDTH).zip(distances.chunks_mut(S::WIDTH));
        for (frames, (labels, distances)) in frames.chunks(S::WIDTH).zip(outputs) {
            centred_panel(simd, frames, &self.centre, &mut centred);
            let mut best = ([simd.splat_f32s(f32::INFINITY); 2], [simd.splat_u32s(0); 2]);
            for index in 0..self.panels.count::<S>() {
                let panel = self.panels.get::<S>(index);
                product(
                    simd,
                    (panel.weights, S::WIDTH),
                    panel.columns,
                    pairs::<S>(&centred),
                    &mut best,
                    #[inline(always)]
                    |_, c| [simd.splat_f32s(panel.bias[c]); 2],
                    #[inline(always)]
                    |(least, nearest), c, distance| {
                        let label = simd.splat_u32s((index * S::WIDTH + c) as u32);
                        for i in 0..2 {
                            nearest[i] = simd.select_u32s(
                                simd.less_than_f32s(distance[i], least[i]),
                                label,
                                nearest[i],
                            );
                            least[i] = simd.min_f32s(distance[i], least[i]);
                        }
                    },
                );
            }
            let (mut least, nearest) = best;
            for z in pairs::<S>(&centred) {
                least =
                    [simd.mul_add_e_f32s(z[0], z[0], least[0]), simd.mul_add_e_f32s(z[1], z[1], least[1])];
            }
            least = [
                simd.max_f32s(least[0], simd.splat_f32s(0.0)),
                simd.max_f32s(least[1], simd.splat_f32s(0.0)),
            ];
            labels.copy_from_slice(&bytemuck::cast_slice(&nearest)[..labels.len()]);
            distances.copy_from_slice(&bytemuck::cast_slice(&least)[..distances.len()]);
        }
    }
}

/// The mean Euclidean distance from `frames` to the nearest centroid of each codebook.
pub fn score(codebooks: &[Codebook], frames: Frames) -> Result<Array1<f32>> {
    let cost = codebooks.iter().map(Codebook::frame_cost).max().unwrap_or(0);
    mean_scores(codebooks, frames, cost, |codebook, frames, scores| {
        frames.expect_dims(codebook.centre.len())?;
        scores
            .iter_mut()
            .zip(codebook.nearest(frames).1)
            .for_each(|(score, squared)| *score = squared.sqrt());
        Ok(())
    })
}
