//! The successive passes of k-means, which skip the centroids that the triangle inequality rules out.
//!
//! A frame at distance r from its last centroid is nearer to it than to any centroid more than 2r from it.
//! Frames are grouped by last centroid and by r, so that all those in one vector can skip the same centroids.
//! Where that saves less than the grouping costs, as in many dimensions, passes search every centroid.

use super::cells::Summer;
use super::{Cells, Codebook};
use crate::{Frames, Isa, Result, parallel};

/// Each cluster's frames are grouped into this many rings of distance.
const RINGS: u32 = 16;
/// Packing the centroids anew about each one of them pays only for clusters of this many frames.
const LEAST_MEMBERS: usize = 512;
/// The share of centroids that a pass over speech features is expected to skip, until one has been counted.
const EXPECTED_SKIP: f64 = 0.6;
/// Grouping and fetching one frame takes about as long as this many multiply-adds on each lane of a panel.
const FETCH_COST: usize = 70;
const TASK_FRAMES: usize = 4096;

pub(super) struct Passes<'a> {
    isa: Isa,
    frames: Frames<'a>,
    /// Whether the next pass should record `placed`.
    pruning: bool,
    /// Each frame's index, and its group: its cluster times [`RINGS`], plus its ring.
    placed: Vec<[u32; 2]>,
}

/// Rings are a quarter of an octave of squared distance wide. They wrap around, so they suit any scale.
fn group(label: u32, distance: f32) -> u32 {
    label * RINGS + (distance.to_bits() >> 21) % RINGS
}

/// Copies scattered rows.
fn fetch(frames: Frames, members: &[u32]) -> Vec<f32> {
    let mut rows = Vec::with_capacity(members.len() * frames.dims());
    for run in members.chunks(128) {
        // Touching both ends of many rows in a tight loop lets their cache misses overlap.
        let ends = run
            .iter()
            .map(|&index| frames.row(index as usize))
            .map(|row| row[0].to_bits() ^ row[row.len() - 1].to_bits());
        std::hint::black_box(ends.fold(0, |all, ends| all ^ ends));
        run.iter().for_each(|&index| rows.extend_from_slice(frames.row(index as usize)));
    }
    rows
}

impl<'a> Passes<'a> {
    pub fn new(isa: Isa, frames: Frames<'a>, clusters: usize) -> Self {
        let mut passes = Self { isa, frames, pruning: false, placed: vec![] };
        passes.pruning = (LEAST_MEMBERS * clusters..u32::MAX as usize).contains(&frames.len())
            && passes.pays(EXPECTED_SKIP * clusters as f64);
        passes
    }

    /// Whether skipping so many centroids for each frame outweighs fetching frames out of order.
    fn pays(&self, skipped: f64) -> bool {
        let dims = self.frames.dims();
        skipped * (dims + 3) as f64 > (self.isa.width() * (FETCH_COST + dims)) as f64
    }

    pub fn next(&mut self, centroids: &[f32]) -> Result<Cells> {
        let (isa, dims) = (self.isa, self.frames.dims());
        if !self.pruning {
            return Cells::gather(isa, self.frames, centroids);
        }
        if self.placed.is_empty() {
            return Cells::gather_visiting(isa, self.frames, centroids, |nearest| {
                let indices = self.placed.len() as u32..;
                let groups = nearest
                    .labels
                    .iter()
                    .zip(&nearest.distances)
                    .map(|(&label, &distance)| group(label, distance));
                self.placed.extend(indices.zip(groups).map(<[u32; 2]>::from));
            });
        }
        let centroids = Frames::trusted(centroids, dims);
        let (members, starts) = self.grouped(centroids.len());
        let clusters = (0..centroids.len()).map(|c| (c, &members[starts[c]..starts[c + 1]]));
        let tasks: Vec<_> =
            clusters.flat_map(|(c, own)| own.chunks(TASK_FRAMES).map(move |part| (c, part))).collect();
        let (frames, summer) = (self.frames, Summer::new(isa, centroids));
        let work = |(anchor, members): (usize, &[u32])| {
            let (codebook, order) = Codebook::around(isa, centroids, anchor);
            let rows = fetch(frames, members);
            let mut nearest = codebook.nearest(Frames::trusted(&rows, dims));
            nearest.labels.iter_mut().for_each(|label| *label = order[*label as usize]);
            let found = members.iter().zip(nearest.labels.iter().zip(&nearest.distances));
            let placed: Vec<_> =
                found.map(|(&index, (&label, &distance))| [index, group(label, distance)]).collect();
            Ok((summer.sum(Frames::trusted(&rows, dims), &nearest.labels), placed, nearest.skipped))
        };
        let (mut cells, mut skipped) = (Cells::zeros(centroids), 0);
        self.placed.clear();
        parallel::reduce(
            tasks.into_iter(),
            TASK_FRAMES * centroids.values().len() / 2,
            work,
            |(sums, placed, count)| {
                cells.add(sums);
                self.placed.extend(placed);
                skipped += count;
            },
        )?;
        self.pruning = self.pays(skipped as f64 / frames.len() as f64);
        Ok(cells)
    }

    /// The frames' indices in order of group, by a counting sort, and where each cluster's begin.
    fn grouped(&self, clusters: usize) -> (Vec<u32>, Vec<usize>) {
        let mut next = vec![0; clusters * RINGS as usize + 1];
        self.placed.iter().for_each(|&[_, group]| next[group as usize + 1] += 1);
        (1..next.len()).for_each(|group| next[group] += next[group - 1]);
        let starts = next.iter().copied().step_by(RINGS as usize).collect();
        let mut members = vec![0; self.placed.len()];
        for &[index, group] in &self.placed {
            members[next[group as usize]] = index;
            next[group as usize] += 1;
        }
        (members, starts)
    }
}
