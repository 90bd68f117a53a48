//! Expectation-maximisation.

use ndarray::{Array1, Array2};

use super::{Gmm, Stats};
use crate::error::{ensure, within};
use crate::kmeans::{self, Init, Stop};
use crate::{Frames, Isa, Result};

/// How far k-means refines a k-means++ or k-means|| start before EM takes over.
const REFINEMENT: Stop = Stop { iterations: 10, tolerance: 1e-4 };
/// Posteriors this many bits below their frame's largest hold, all together, about a thousandth of speech.
const NEGLIGIBLE_BITS: f32 = 10.0;
/// With fewer components, dropping those saves next to nothing.
const LEAST_PRUNED: usize = 64;

/// Where EM begins.
pub enum Start<'a> {
    /// The Gaussians of the frames nearest to each of these centroids.
    Clusters(Init<'a>),
    Model(&'a Gmm),
}

/// Fits a mixture. It stops early once an iteration gains less than the tolerance, in nats per frame.
pub fn fit(
    isa: Isa,
    frames: Frames,
    components: usize,
    start: Start,
    stop: Stop,
    variance_floor: f64,
    seed: u64,
) -> Result<Gmm> {
    stop.check()?;
    within("variance_floor", variance_floor, 1e-12..=1.0)?;
    let mut gmm = match start {
        Start::Model(gmm) => {
            let shape = (components, frames.dims());
            ensure!(
                gmm.means.dim() == shape,
                "init must have the shape {shape:?}, not {:?}",
                gmm.means.dim()
            );
            Gmm::new(isa, gmm.weights.clone(), gmm.means.clone(), gmm.variances.clone())?
        }
        Start::Clusters(init) => from_clusters(isa, frames, components, init, variance_floor, seed)?,
    };
    let mut previous = f64::NEG_INFINITY;
    for _ in 0..stop.iterations {
        let stats = match components {
            LEAST_PRUNED.. => gmm.pruned_stats(frames, true, NEGLIGIBLE_BITS)?,
            _ => gmm.stats(frames, true)?,
        };
        gmm = gmm.updated(&stats, variance_floor)?;
        let mean = stats.log_likelihood / frames.len() as f64;
        if (mean - previous).abs() < stop.tolerance {
            break;
        }
        previous = mean;
    }
    Ok(gmm)
}

fn from_clusters(
    isa: Isa,
    frames: Frames,
    components: usize,
    init: Init,
    variance_floor: f64,
    seed: u64,
) -> Result<Gmm> {
    let mut centroids = kmeans::seeds(isa, frames, components, init, seed)?;
    if matches!(init, Init::PlusPlus | Init::Parallel) {
        kmeans::refine(isa, frames, &mut centroids, REFINEMENT)?;
    }
    let mut cells = kmeans::Cells::gather(isa, frames, &centroids)?;
    if cells.counts.contains(&0.0) {
        // EM never revives a component that starts with no weight.
        kmeans::relocate(isa, frames, &mut centroids, &cells.counts)?;
        cells = kmeans::Cells::gather(isa, frames, &centroids)?;
    }
    let shape = (components, frames.dims());
    let (mut first, mut second) = (Array2::zeros(shape), Array2::zeros(shape));
    for (i, ((first, second), &centroid)) in first.iter_mut().zip(&mut second).zip(&centroids).enumerate() {
        let (count, centroid) = (cells.counts[i / frames.dims()], f64::from(centroid));
        *first = cells.offsets[i] + count * centroid;
        *second = cells.squares[i] + centroid * (cells.offsets[i] + *first);
    }
    let stats = Stats { counts: cells.counts.into(), first, second: Some(second), log_likelihood: 0.0 };
    let weights = Array1::from_elem(components, (components as f32).recip());
    let means = Array2::from_shape_vec(shape, centroids).expect("a row per component");
    Gmm::new(isa, weights, means, Array2::ones(shape))?.updated(&stats, variance_floor)
}
