//! Lloyd's k-means, and Linde-Buzo-Gray codebooks.

mod codebook;
mod seeds;

use ndarray::Array2;

use crate::error::{ensure, within};
use crate::simd::dispatch;
use crate::{Frames, Isa, Result, parallel};
pub use codebook::{Codebook, score};
pub use seeds::Init;
pub(crate) use seeds::seeds;

/// When an iterative fit ends: after `iterations`, or once one gains less than `tolerance`.
#[derive(Clone, Copy)]
pub struct Stop {
    pub iterations: usize,
    pub tolerance: f64,
}

impl Stop {
    pub(crate) fn check(self) -> Result<()> {
        within("tolerance", self.tolerance, 0.0..=f64::INFINITY)
    }
}

pub struct Clustering {
    pub centroids: Array2<f32>,
    /// The sum of squared distances from each frame to the nearest of `centroids`.
    pub inertia: f64,
    pub iterations: usize,
}

/// Sums over the frames that are nearest to each centroid.
pub(crate) struct Cells {
    pub counts: Vec<f64>,
    /// The sum of x - centroid, a row per centroid.
    pub offsets: Vec<f64>,
    /// The sum of (x - centroid)^2, a row per centroid, if asked for.
    pub squares: Vec<f64>,
    /// From the search's own distances: quick, but less exact than the sum of `squares`.
    inertia: f64,
}

impl Cells {
    pub fn gather(isa: Isa, frames: Frames, centroids: &[f32], with_squares: bool) -> Result<Self> {
        let centroids = Frames::trusted(centroids, frames.dims());
        let codebook = Codebook::new(isa, centroids)?;
        let (size, dims) = (centroids.values().len(), frames.dims());
        let squares = if with_squares { size } else { 0 };
        let work = |frames: Frames| {
            let (labels, distances) = codebook.nearest(frames);
            let mut sums = [vec![0f32; centroids.len()], vec![0.0; size], vec![0.0; squares]];
            let [counts, offsets, squares] = &mut sums;
            dispatch!(isa, |_simd| for (row, &label) in frames.rows().zip(&labels) {
                let label = label as usize;
                let pairs = row.iter().zip(centroids.row(label));
                counts[label] += 1.0;
                offsets[label * dims..].iter_mut().zip(pairs.clone()).for_each(|(sum, (x, c))| *sum += x - c);
                if with_squares {
                    squares[label * dims..]
                        .iter_mut()
                        .zip(pairs)
                        .for_each(|(sum, (x, c))| *sum += (x - c) * (x - c));
                }
            });
            Ok((sums, distances.into_iter().map(f64::from).sum::<f64>()))
        };
        let mut cells = Self {
            counts: vec![0.0; centroids.len()],
            offsets: vec![0.0; size],
            squares: vec![0.0; squares],
            inertia: 0.0,
        };
        let rows = parallel::task_rows(codebook.frame_cost());
        parallel::reduce(frames.chunks(rows), rows * codebook.frame_cost(), work, |(sums, inertia)| {
            for (totals, sums) in
                [&mut cells.counts, &mut cells.offsets, &mut cells.squares].into_iter().zip(sums)
            {
                totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += f64::from(sum));
            }
            cells.inertia += inertia;
        })?;
        Ok(cells)
    }
}

fn check_clusters(frames: Frames, clusters: usize) -> Result<()> {
    ensure!(clusters > 0, "there must be at least one cluster or component");
    ensure!(
        clusters <= frames.len(),
        "{} frames are too few for {clusters} clusters or components",
        frames.len()
    );
    Ok(())
}

/// Runs Lloyd's iterations on `centroids`, and returns how many. The tolerance is a share of the inertia.
pub(crate) fn refine(isa: Isa, frames: Frames, centroids: &mut [f32], stop: Stop) -> Result<usize> {
    let dims = frames.dims();
    let mut previous = f64::INFINITY;
    for iteration in 1..=stop.iterations {
        let cells = Cells::gather(isa, frames, centroids, false)?;
        let before = centroids.to_vec();
        let rows = centroids.chunks_exact_mut(dims).zip(cells.offsets.chunks_exact(dims));
        for ((centroid, offsets), count) in rows.zip(&cells.counts) {
            centroid
                .iter_mut()
                .zip(offsets)
                .for_each(|(value, offset)| *value += (offset / count.max(1.0)) as f32);
        }
        let empty: Vec<usize> = (0..cells.counts.len()).filter(|&c| cells.counts[c] == 0.0).collect();
        if !empty.is_empty() {
            relocate(isa, frames, centroids, &empty)?;
        }
        if before == centroids || (previous - cells.inertia).abs() < stop.tolerance * cells.inertia {
            return Ok(iteration);
        }
        previous = cells.inertia;
    }
    Ok(stop.iterations)
}

/// Moves the centroids that attract no frame onto the frames that are served worst.
fn relocate(isa: Isa, frames: Frames, centroids: &mut [f32], empty: &[usize]) -> Result<()> {
    let mut costs = vec![f32::INFINITY; frames.len()];
    seeds::lower_costs(isa, frames, centroids, &vec![1.0; frames.len()], &mut costs)?;
    for &cluster in empty {
        let worst =
            (0..frames.len()).max_by(|&a, &b| costs[a].total_cmp(&costs[b])).expect("frames are not empty");
        centroids[cluster * frames.dims()..][..frames.dims()].copy_from_slice(frames.row(worst));
        // Copies of that frame, as in digital silence, must not attract the next centroid too.
        let taken = costs[worst];
        costs.iter_mut().filter(|cost| **cost == taken).for_each(|cost| *cost = 0.0);
        parallel::poll()?;
    }
    Ok(())
}

fn measured(isa: Isa, frames: Frames, centroids: Vec<f32>, iterations: usize) -> Result<Clustering> {
    let cells = Cells::gather(isa, frames, &centroids, true)?;
    let centroids =
        Array2::from_shape_vec((cells.counts.len(), frames.dims()), centroids).expect("whole rows");
    Ok(Clustering { centroids, inertia: cells.squares.iter().sum(), iterations })
}

/// k-means. With fewer distinct frames than clusters, some centroids repeat.
pub fn kmeans(
    isa: Isa,
    frames: Frames,
    clusters: usize,
    init: Init,
    stop: Stop,
    seed: u64,
) -> Result<Clustering> {
    stop.check()?;
    let mut centroids = seeds(isa, frames, clusters, init, seed)?;
    let iterations = refine(isa, frames, &mut centroids, stop)?;
    measured(isa, frames, centroids, iterations)
}

/// Linde-Buzo-Gray: splits each centroid x into x(1 - epsilon) and x(1 + epsilon), refines, and repeats.
/// Where splitting all would give too many, those with the most distortion are split.
pub fn lbg(isa: Isa, frames: Frames, clusters: usize, epsilon: f32, stop: Stop) -> Result<Clustering> {
    stop.check()?;
    check_clusters(frames, clusters)?;
    within("epsilon", epsilon, 1e-6..=1.0)?;
    let dims = frames.dims();
    let (mut centroids, mut iterations) = (frames.mean(std::iter::repeat(1.0)), 0);
    while centroids.len() < clusters * dims {
        let size = centroids.len() / dims;
        let mut order: Vec<usize> = (0..size).collect();
        if 2 * size > clusters {
            let squares = Cells::gather(isa, frames, &centroids, true)?.squares;
            let distortion: Vec<f64> = squares.chunks_exact(dims).map(|row| row.iter().sum()).collect();
            order.sort_by(|&a, &b| distortion[b].total_cmp(&distortion[a]));
            order.truncate(clusters - size);
        }
        for i in order.into_iter().flat_map(|c| c * dims..(c + 1) * dims) {
            centroids.push(centroids[i] * (1.0 + epsilon));
            centroids[i] *= 1.0 - epsilon;
        }
        iterations += refine(isa, frames, &mut centroids, stop)?;
    }
    measured(isa, frames, centroids, iterations)
}
