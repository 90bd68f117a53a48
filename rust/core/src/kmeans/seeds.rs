//! The centroids that k-means starts from.

use fastrand::Rng;

use super::{Cells, Codebook, check_clusters};
use crate::error::ensure;
use crate::{Frames, Isa, Result, parallel};

/// Bahmani et al. (2012) find five rounds of k-means|| enough, each drawing twice the clusters.
const ROUNDS: usize = 5;
const OVERSAMPLING: usize = 2;
/// Weights are summed in runs of this many, so that a draw need not walk over all of them.
const RUN: usize = 64;

#[derive(Clone, Copy)]
pub enum Init<'a> {
    /// k-means++ (Arthur and Vassilvitskii 2007).
    PlusPlus,
    /// k-means|| (Bahmani et al. 2012).
    Parallel,
    /// Frames drawn without replacement.
    Random,
    Given(Frames<'a>),
}

/// `clusters` rows to start from.
pub(crate) fn seeds(isa: Isa, frames: Frames, clusters: usize, init: Init, seed: u64) -> Result<Vec<f32>> {
    check_clusters(frames, clusters)?;
    let mut rng = Rng::with_seed(seed);
    match init {
        Init::PlusPlus => plus_plus(isa, frames, &vec![1.0; frames.len()], clusters, &mut rng),
        Init::Parallel => oversampled(isa, frames, clusters, &mut rng),
        Init::Random => Ok(frames.select(rng.choose_multiple(0..frames.len(), clusters))),
        Init::Given(centroids) => {
            let (shape, given) = ((clusters, frames.dims()), (centroids.len(), centroids.dims()));
            ensure!(given == shape, "init must have the shape {shape:?}, not {given:?}");
            Ok(centroids.values().to_vec())
        }
    }
}

/// Lowers each frame's entry in `costs` to its weight times its squared distance from the nearest of `centroids`.
pub(super) fn lower_costs(
    isa: Isa,
    frames: Frames,
    centroids: &[f32],
    weights: &[f32],
    costs: &mut [f32],
) -> Result<()> {
    let codebook = Codebook::new(isa, Frames::trusted(centroids, frames.dims()))?;
    let rows = parallel::task_rows(codebook.frame_cost());
    let tasks = frames.chunks(rows).zip(weights.chunks(rows).zip(costs.chunks_mut(rows)));
    parallel::for_each(tasks, rows * codebook.frame_cost(), |(frames, (weights, costs))| {
        for ((cost, weight), distance) in
            costs.iter_mut().zip(weights).zip(codebook.nearest(frames).distances)
        {
            *cost = cost.min(weight * distance);
        }
        Ok(())
    })
}

/// Draws `count` indices in proportion to `weights`, or evenly if all are zero.
fn draw(weights: &[f32], count: usize, rng: &mut Rng) -> Vec<usize> {
    let mut total = 0.0;
    let mut ends = Vec::with_capacity(weights.len().div_ceil(RUN));
    for run in weights.chunks(RUN) {
        total += crate::frames::total(run);
        ends.push(total);
    }
    let one = |_| {
        let target = rng.f64() * total;
        let run = ends.partition_point(|&end| end <= target);
        let mut reached = if run == 0 { 0.0 } else { ends[run - 1] };
        let found = (run * RUN..weights.len()).find(|&i| {
            reached += f64::from(weights[i]);
            reached > target
        });
        found.unwrap_or_else(|| rng.usize(..weights.len()))
    };
    (0..count).map(one).collect()
}

fn plus_plus(isa: Isa, frames: Frames, weights: &[f32], clusters: usize, rng: &mut Rng) -> Result<Vec<f32>> {
    let mut centroids = frames.select(draw(weights, 1, rng));
    let mut costs = vec![f32::INFINITY; frames.len()];
    for last in 0..clusters - 1 {
        lower_costs(isa, frames, &centroids[last * frames.dims()..], weights, &mut costs)?;
        centroids.extend(frames.select(draw(&costs, 1, rng)));
    }
    Ok(centroids)
}

/// Draws many candidates in a few passes, then runs k-means++ on them, weighted by the frames that each attracts.
fn oversampled(isa: Isa, frames: Frames, clusters: usize, rng: &mut Rng) -> Result<Vec<f32>> {
    let (weights, mut costs) = (vec![1.0; frames.len()], vec![f32::INFINITY; frames.len()]);
    let mut candidates = frames.row(rng.usize(..frames.len())).to_vec();
    let mut seen = 0;
    for _ in 0..ROUNDS {
        lower_costs(isa, frames, &candidates[seen..], &weights, &mut costs)?;
        seen = candidates.len();
        candidates.extend(frames.select(draw(&costs, OVERSAMPLING * clusters, rng)));
    }
    let counts: Vec<f32> =
        Cells::gather(isa, frames, &candidates)?.counts.iter().map(|&count| count as f32).collect();
    plus_plus(isa, Frames::trusted(&candidates, frames.dims()), &counts, clusters, rng)
}
