//! Lloyd's k-means, and Linde-Buzo-Gray codebooks.

mod cells;
mod codebook;
mod passes;
mod seeds;

use ndarray::Array2;

use crate::error::{ensure, within};
use crate::{Frames, Isa, Result, parallel};
pub(crate) use cells::Cells;
pub use codebook::{Codebook, score};
use passes::Passes;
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
    /// The sum of squared distances from each frame to the centroid of its cluster.
    pub inertia: f64,
    pub iterations: usize,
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

/// Runs Lloyd's iterations on `centroids`, and returns how many, with the inertia of the last one's clusters.
/// The tolerance is a share of the inertia.
pub(crate) fn refine(isa: Isa, frames: Frames, centroids: &mut [f32], stop: Stop) -> Result<(usize, f64)> {
    if stop.iterations == 0 {
        return Ok((0, Cells::gather(isa, frames, centroids)?.squares.iter().sum()));
    }
    let dims = frames.dims();
    let mut previous = f64::INFINITY;
    let mut passes = Passes::new(isa, frames, centroids.len() / dims);
    for iteration in 1..=stop.iterations {
        let cells = passes.next(centroids)?;
        let inertia: f64 = cells.distortions().sum();
        let before = centroids.to_vec();
        let rows = centroids.chunks_exact_mut(dims).zip(cells.offsets.chunks_exact(dims));
        for ((centroid, offsets), count) in rows.zip(&cells.counts) {
            centroid
                .iter_mut()
                .zip(offsets)
                .for_each(|(value, offset)| *value += (offset / count.max(1.0)) as f32);
        }
        relocate(isa, frames, centroids, &cells.counts)?;
        // Rounding can keep a centroid trembling in its last bit after its frames have settled.
        let gain = cells.squares.iter().sum::<f64>() - inertia;
        let settled = before == centroids || (gain < 1e-11 * inertia && !cells.counts.contains(&0.0));
        if settled || (previous - inertia).abs() < stop.tolerance * inertia {
            return Ok((iteration, inertia));
        }
        previous = inertia;
    }
    Ok((stop.iterations, previous))
}

/// Moves the centroids that attract no frame onto the frames that are served worst.
pub(crate) fn relocate(isa: Isa, frames: Frames, centroids: &mut [f32], counts: &[f64]) -> Result<()> {
    if !counts.contains(&0.0) {
        return Ok(());
    }
    let mut costs = vec![f32::INFINITY; frames.len()];
    seeds::lower_costs(isa, frames, centroids, &vec![1.0; frames.len()], &mut costs)?;
    for cluster in (0..counts.len()).filter(|&c| counts[c] == 0.0) {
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

impl Clustering {
    fn new(centroids: Vec<f32>, dims: usize, (iterations, inertia): (usize, f64)) -> Self {
        let centroids =
            Array2::from_shape_vec((centroids.len() / dims, dims), centroids).expect("whole rows");
        Self { centroids, inertia, iterations }
    }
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
    let outcome = refine(isa, frames, &mut centroids, stop)?;
    Ok(Clustering::new(centroids, frames.dims(), outcome))
}

/// Linde-Buzo-Gray: splits each centroid x into x(1 - epsilon) and x(1 + epsilon), refines, and repeats.
/// Where splitting all would give too many, those with the most distortion are split.
pub fn lbg(isa: Isa, frames: Frames, clusters: usize, epsilon: f32, stop: Stop) -> Result<Clustering> {
    stop.check()?;
    check_clusters(frames, clusters)?;
    within("epsilon", epsilon, 1e-6..=1.0)?;
    let dims = frames.dims();
    let mut centroids = frames.mean(std::iter::repeat(1.0));
    let (mut iterations, mut inertia) = refine(isa, frames, &mut centroids, Stop { iterations: 0, ..stop })?;
    while centroids.len() < clusters * dims {
        let size = centroids.len() / dims;
        let mut order: Vec<usize> = (0..size).collect();
        if 2 * size > clusters {
            let distortion: Vec<f64> = Cells::gather(isa, frames, &centroids)?.distortions().collect();
            order.sort_by(|&a, &b| distortion[b].total_cmp(&distortion[a]));
            order.truncate(clusters - size);
        }
        for i in order.into_iter().flat_map(|c| c * dims..(c + 1) * dims) {
            centroids.push(centroids[i] * (1.0 + epsilon));
            centroids[i] *= 1.0 - epsilon;
        }
        let outcome = refine(isa, frames, &mut centroids, stop)?;
        (iterations, inertia) = (iterations + outcome.0, outcome.1);
    }
    Ok(Clustering::new(centroids, dims, (iterations, inertia)))
}
