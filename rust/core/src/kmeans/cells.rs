//! One pass of k-means: assigns frames to centroids and sums them.

use super::codebook::{Codebook, Nearest};
use crate::simd::{Buffer, Lanes, dispatch, vectors, vectors_mut};
use crate::{Frames, Isa, Result, parallel};

/// Sums over the frames that are nearest to each centroid.
pub(crate) struct Cells {
    pub counts: Vec<f64>,
    /// The sum of x - centroid, a row per centroid.
    pub offsets: Vec<f64>,
    /// The sum of (x - centroid)^2, a row per centroid.
    pub squares: Vec<f64>,
}

/// Sums the frames of one task.
pub(super) struct Summer {
    isa: Isa,
    clusters: usize,
    /// Rows padded to whole vectors.
    centroids: Buffer,
}

/// The counts of one task, and its offsets and squares in padded rows.
pub(super) struct Sums(Vec<u32>, [Buffer; 2]);

impl Summer {
    pub fn new(isa: Isa, centroids: Frames) -> Self {
        let stride = centroids.dims().next_multiple_of(isa.width() / 2);
        Self { isa, clusters: centroids.len(), centroids: centroids.padded(stride) }
    }

    pub fn sum(&self, frames: Frames, labels: &[u32]) -> Sums {
        let mut sums = [(); 2].map(|()| Buffer::zeros(self.centroids.len()));
        dispatch!(self.isa, |simd| add_offsets(simd, frames, labels, &self.centroids, &mut sums));
        let mut counts = vec![0; self.clusters];
        labels.iter().for_each(|&label| counts[label as usize] += 1);
        Sums(counts, sums)
    }
}

impl Cells {
    pub(super) fn zeros(centroids: Frames) -> Self {
        let size = centroids.values().len();
        Self { counts: vec![0.0; centroids.len()], offsets: vec![0.0; size], squares: vec![0.0; size] }
    }

    pub(super) fn add(&mut self, Sums(counts, sums): Sums) {
        let (dims, stride) = (self.offsets.len() / counts.len(), sums[0].len() / counts.len());
        for (c, count) in counts.into_iter().enumerate().filter(|(_, count)| *count > 0) {
            self.counts[c] += f64::from(count);
            for (totals, sums) in [&mut self.offsets, &mut self.squares].into_iter().zip(&sums) {
                totals[c * dims..][..dims]
                    .iter_mut()
                    .zip(&sums[c * stride..])
                    .for_each(|(total, &sum)| *total += f64::from(sum));
            }
        }
    }

    pub fn gather(isa: Isa, frames: Frames, centroids: &[f32]) -> Result<Self> {
        Self::gather_visiting(isa, frames, centroids, |_| {})
    }

    /// Also shows `visit` what the search found for each run of frames, in order.
    pub(super) fn gather_visiting(
        isa: Isa,
        frames: Frames,
        centroids: &[f32],
        mut visit: impl FnMut(Nearest),
    ) -> Result<Self> {
        let centroids = Frames::trusted(centroids, frames.dims());
        let (codebook, summer) = (Codebook::new(isa, centroids)?, Summer::new(isa, centroids));
        let work = |frames: Frames| {
            let nearest = codebook.nearest(frames);
            Ok((summer.sum(frames, &nearest.labels), nearest))
        };
        let (mut cells, rows) = (Self::zeros(centroids), parallel::task_rows(codebook.frame_cost()));
        parallel::reduce(frames.chunks(rows), rows * codebook.frame_cost(), work, |(sums, nearest)| {
            cells.add(sums);
            visit(nearest);
        })?;
        Ok(cells)
    }

    /// The sum of squared distances from the frames to the mean of their cell, for each cell.
    pub(super) fn distortions(&self) -> impl Iterator<Item = f64> {
        let dims = self.offsets.len() / self.counts.len();
        let rows = self.squares.chunks_exact(dims).zip(self.offsets.chunks_exact(dims));
        rows.zip(&self.counts).map(|((squares, offsets), count)| {
            let shift: f64 = offsets.iter().map(|offset| offset * offset).sum();
            (squares.iter().sum::<f64>() - shift / count.max(1.0)).max(0.0)
        })
    }
}

/// The rows of `centroids` and of both sums are padded to whole vectors. The padding of a sum has no meaning.
#[inline(always)]
fn add_offsets<S: Lanes>(
    simd: S,
    frames: Frames,
    labels: &[u32],
    centroids: &[f32],
    [offsets, squares]: &mut [Buffer; 2],
) {
    let (dims, width) = (frames.dims(), frames.dims().div_ceil(S::F32_LANES));
    let (centroids, offsets, squares) =
        (vectors::<S>(centroids), vectors_mut::<S>(offsets), vectors_mut::<S>(squares));
    let mut last = vec![0.0; width * S::F32_LANES];
    for (index, &label) in labels.iter().enumerate() {
        // Reading on into the next frame is quicker than a partial load.
        let row = match frames.values()[index * dims..].get(..last.len()) {
            Some(row) => row,
            None => {
                last[..dims].copy_from_slice(frames.row(index));
                &last
            }
        };
        for (i, &x) in (label as usize * width..).zip(vectors::<S>(row)) {
            let offset = simd.sub_f32s(x, centroids[i]);
            offsets[i] = simd.add_f32s(offsets[i], offset);
            squares[i] = simd.mul_add_e_f32s(offset, offset, squares[i]);
        }
    }
}
