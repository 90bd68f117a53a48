//! The search for each frame's nearest centroid.

use ndarray::Array1;

use crate::error::ensure;
use crate::frames::{centred_panel, mean_scores};
use crate::simd::{Buffer, Lanes, Panels, dispatch, pairs};
use crate::{Frames, Isa, Result};

/// The low bits of a distance, which hold less than the product's rounding error and can name a row of a tile.
const ROW_BITS: u32 = 15;

/// Centroids, packed so that |x|^2 + |c|^2 - 2 c.x is one matrix product. Both are taken about the centroids' mean,
/// which keeps those terms from cancelling.
pub struct Codebook {
    isa: Isa,
    centre: Vec<f32>,
    size: usize,
    panels: Panels,
    /// For a codebook [`Codebook::around`] one of its centroids: the rising squared distances of all from it.
    norms: Option<Vec<f32>>,
}

/// What a search found.
pub(crate) struct Nearest {
    pub labels: Vec<u32>,
    /// Squared.
    pub distances: Vec<f32>,
    /// The pairs of frame and centroid that needed no distance.
    pub skipped: usize,
}

impl Codebook {
    pub fn new(isa: Isa, centroids: Frames) -> Result<Self> {
        ensure!(!centroids.is_empty(), "a codebook needs at least one centroid");
        Ok(Self::about(isa, centroids, centroids.mean(std::iter::repeat(1.0))))
    }

    /// A codebook for frames near the centroid `anchor`, and the index in `centroids` of each of its own.
    pub(crate) fn around(isa: Isa, centroids: Frames, anchor: usize) -> (Self, Vec<u32>) {
        let centre = centroids.row(anchor);
        let norm = |row: &[f32]| row.iter().zip(centre).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
        let mut ranks: Vec<u64> =
            centroids.rows().zip(0..).map(|(row, c)| u64::from(norm(row).to_bits()) << 32 | c).collect();
        ranks.sort_unstable();
        let (norms, order): (_, Vec<u32>) =
            ranks.iter().map(|&rank| (f32::from_bits((rank >> 32) as u32), rank as u32)).unzip();
        let sorted = centroids.select(order.iter().map(|&c| c as usize));
        let codebook = Self::about(isa, Frames::trusted(&sorted, centre.len()), centre.to_vec());
        (Self { norms: Some(norms), ..codebook }, order)
    }

    fn about(isa: Isa, centroids: Frames, centre: Vec<f32>) -> Self {
        let panels = Panels::new(isa, centroids.dims(), centroids.len(), f32::INFINITY, |c, factors| {
            let mut norm = 0.0;
            for ((factor, value), centre) in factors.iter_mut().zip(centroids.row(c)).zip(&centre) {
                *factor = -2.0 * (value - centre);
                norm += f64::from(value - centre).powi(2);
            }
            norm as f32
        });
        Self { isa, centre, size: centroids.len(), panels, norms: None }
    }

    /// The multiply-adds in one frame's search, with an allowance for comparing and transposing.
    pub(super) fn frame_cost(&self) -> usize {
        (self.size + 16) * (self.centre.len() + 3)
    }

    pub(crate) fn nearest(&self, frames: Frames) -> Nearest {
        let (mut labels, mut distances) = (vec![0; frames.len()], vec![0.0; frames.len()]);
        let skipped = dispatch!(self.isa, |simd| self.search(simd, frames, &mut labels, &mut distances));
        Nearest { labels, distances, skipped }
    }

    #[inline(always)]
    fn search<S: Lanes>(&self, simd: S, frames: Frames, labels: &mut [u32], distances: &mut [f32]) -> usize {
        let mut skipped = 0;
        let mut centred = Buffer::zeros(frames.dims() * S::WIDTH);
        let outputs = labels.chunks_mut(S::WIDTH).zip(distances.chunks_mut(S::WIDTH));
        for (frames, (labels, distances)) in frames.chunks(S::WIDTH).zip(outputs) {
            centred_panel(simd, frames, &self.centre, &mut centred);
            let mut norms = [simd.splat_f32s(0.0); 2];
            for z in pairs::<S>(&centred) {
                norms =
                    [simd.mul_add_e_f32s(z[0], z[0], norms[0]), simd.mul_add_e_f32s(z[1], z[1], norms[1])];
            }
            let reach = match &self.norms {
                Some(sorted) => {
                    let limit = 4.0 * simd.reduce_max_f32s(simd.max_f32s(norms[0], norms[1]));
                    sorted.partition_point(|&norm| norm <= limit)
                }
                None => self.size,
            };
            skipped += (self.size - reach) * frames.len();
            let mut best = ([simd.splat_i32s(i32::MAX); 2], [simd.splat_u32s(0); 2]);
            self.panels.score(
                simd,
                pairs::<S>(&centred),
                reach,
                Some(norms),
                &mut best,
                #[inline(always)]
                |(least, first_of_best), first, tile| {
                    for i in 0..2 {
                        let mut lowest = ranked(simd, tile[0][i], 0);
                        for r in 1..tile.len() {
                            lowest = simd.min_i32s(lowest, ranked(simd, tile[r][i], r));
                        }
                        let better = simd.less_than_i32s(lowest, least[i]);
                        first_of_best[i] =
                            simd.select_u32s(better, simd.splat_u32s(first as u32), first_of_best[i]);
                        least[i] = simd.min_i32s(lowest, least[i]);
                    }
                },
            );
            let (least, firsts) = best;
            let lanes =
                bytemuck::cast_slice::<_, u32>(&least).iter().zip(bytemuck::cast_slice::<_, u32>(&firsts));
            for ((label, distance), (rank, first)) in labels.iter_mut().zip(distances).zip(lanes) {
                *label = first + (rank & ROW_BITS);
                *distance = f32::from_bits(rank & !ROW_BITS).max(0.0);
            }
        }
        skipped
    }
}

/// An integer that orders as `distance` does and carries `row`, so that one minimum finds both.
#[inline(always)]
fn ranked<S: Lanes>(simd: S, distance: S::f32s, row: usize) -> S::i32s {
    let coarse = simd.and_u32s(simd.transmute_u32s_f32s(distance), simd.splat_u32s(!ROW_BITS));
    bytemuck::cast(simd.or_u32s(coarse, simd.splat_u32s(row as u32)))
}

/// The mean Euclidean distance from `frames` to the nearest centroid of each codebook.
pub fn score(codebooks: &[Codebook], frames: Frames) -> Result<Array1<f32>> {
    let cost = codebooks.iter().map(Codebook::frame_cost).max().unwrap_or(0);
    mean_scores(codebooks, frames, cost, |codebook, frames, scores| {
        frames.expect_dims(codebook.centre.len())?;
        scores
            .iter_mut()
            .zip(codebook.nearest(frames).distances)
            .for_each(|(score, squared)| *score = squared.sqrt());
        Ok(())
    })
}
