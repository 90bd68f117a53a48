//! The kernels of a mixture: likelihoods, and the fused E-step.
//!
//! With z = x - centre, log2(weight N(x)) is linear in (z, z^2), so all components' densities are one matrix
//! product. Centring on the mixture's mean keeps the terms of that expansion from cancelling in `f32`.

use std::f64::consts::{LOG2_E, TAU};

use super::Gmm;
use crate::error::ensure;
use crate::frames::{centred_panel, total};
use crate::simd::math::{exp2, ln};
use crate::simd::{
    Buffer, Lanes, Pair, Panels, add_product, dispatch, pairs, pairs_mut, product, transpose, vectors_mut,
};
use crate::{Frames, Isa, Result};

/// The frames whose posteriors exist at one time: a multiple of every panel width.
const BLOCK: usize = 64;

pub(super) struct Density {
    isa: Isa,
    pub centre: Vec<f32>,
    components: usize,
    /// A column per component: the factors of z, then of z^2.
    panels: Panels,
}

/// Sums over some frames, about [`Density::centre`].
pub(super) struct Moments {
    /// A row per component: the sum of posteriors, then of posterior z, then, if asked for, of posterior z^2.
    pub sums: Vec<f32>,
    pub log_likelihood: f64,
}

fn check_range(finite: bool) -> Result<()> {
    ensure!(finite, "the frames lie too far from the mixture for their likelihood to be represented");
    Ok(())
}

impl Density {
    pub fn new(gmm: &Gmm) -> Self {
        let (components, dims) = gmm.means.dim();
        let means = Frames::trusted(gmm.means.as_slice().expect("checked by Gmm::new"), dims);
        let centre = means.mean(gmm.weights.iter().copied());
        let panels = Panels::new(gmm.isa, 2 * dims, components, f32::NEG_INFINITY, |c, factors| {
            let (mut distance, mut log_volume) = (0.0, 0.0);
            // One logarithm serves eight variances: their product cannot leave the range of `f64`.
            let mut volume = 1.0;
            for (d, (&mean, &variance)) in means.row(c).iter().zip(gmm.variances.row(c)).enumerate() {
                let (mean, precision) = (f64::from(mean) - f64::from(centre[d]), f64::from(variance).recip());
                factors[d] = (LOG2_E * mean * precision) as f32;
                factors[dims + d] = (-0.5 * LOG2_E * precision) as f32;
                distance += mean * mean * precision;
                volume *= f64::from(variance);
                if d % 8 == 7 || d == dims - 1 {
                    log_volume += std::mem::replace(&mut volume, 1.0).ln();
                }
            }
            let log_weight = f64::from(gmm.weights[c]).ln();
            (LOG2_E * (log_weight - 0.5 * (distance + log_volume + dims as f64 * TAU.ln()))) as f32
        });
        Self { isa: gmm.isa, centre, components, panels }
    }

    pub fn log_likelihood(&self, frames: Frames, scores: &mut [f32]) -> Result<()> {
        dispatch!(self.isa, |simd| self.score_frames(simd, frames, scores));
        check_range(scores.iter().all(|score| score.is_finite()))
    }

    /// The first `columns` (1 + D or 1 + 2D) moments of `frames`.
    pub fn moments(&self, frames: Frames, columns: usize) -> Result<Moments> {
        let moments = dispatch!(self.isa, |simd| self.accumulate(simd, frames, columns));
        check_range(moments.log_likelihood.is_finite())?;
        Ok(moments)
    }

    /// Writes z and z^2 of up to one panel of frames.
    #[inline(always)]
    fn expand<S: Lanes>(&self, simd: S, frames: Frames, panel: &mut [f32]) {
        centred_panel(simd, frames, &self.centre, panel);
        let (linear, squares) = vectors_mut::<S>(panel).split_at_mut(2 * frames.dims());
        for (square, &z) in squares.iter_mut().zip(&*linear) {
            *square = simd.mul_f32s(z, z);
        }
    }

    /// Frames lie across the lanes, so the sum over components needs no shuffles, however few they are.
    #[inline(always)]
    fn score_frames<S: Lanes>(&self, simd: S, frames: Frames, scores: &mut [f32]) {
        let mut expanded = Buffer::zeros(2 * frames.dims() * S::WIDTH);
        let mut logs = Buffer::zeros(self.components.next_multiple_of(2) * S::WIDTH);
        let logs = pairs_mut::<S>(&mut logs);
        logs[self.components..].fill([simd.splat_f32s(f32::NEG_INFINITY); 2]);
        for (frames, scores) in frames.chunks(S::WIDTH).zip(scores.chunks_mut(S::WIDTH)) {
            self.expand(simd, frames, &mut expanded);
            let mut peak = [simd.splat_f32s(f32::NEG_INFINITY); 2];
            self.panels.score(
                simd,
                pairs::<S>(&expanded),
                self.components,
                None,
                &mut (&mut *logs, &mut peak),
                #[inline(always)]
                |(logs, peak), first, tile| {
                    logs[first..][..tile.len()].copy_from_slice(tile);
                    for log in tile {
                        **peak = [simd.max_f32s(peak[0], log[0]), simd.max_f32s(peak[1], log[1])];
                    }
                },
            );
            let mut total = [simd.splat_f32s(0.0); 2];
            for &logs in logs.as_chunks().0 {
                let [a, b] = relative(simd, logs, [peak; 2]);
                for i in 0..2 {
                    total[i] = simd.add_f32s(total[i], simd.add_f32s(a[i], b[i]));
                }
            }
            for i in 0..2 {
                total[i] = log_sum(simd, peak[i], total[i]);
            }
            scores.copy_from_slice(&bytemuck::cast_slice(&total)[..scores.len()]);
        }
    }

    /// Components lie across the lanes, so that posteriors come out in the shape that the second product reads.
    #[inline(always)]
    fn accumulate<S: Lanes>(&self, simd: S, frames: Frames, columns: usize) -> Moments {
        let (depth, panels) = (2 * frames.dims(), self.panels.count::<S>());
        let mut expanded = Buffer::zeros(depth * BLOCK);
        let mut scaled = Buffer::zeros(columns * S::WIDTH);
        let mut weighted = Buffer::zeros(BLOCK * columns);
        let mut posteriors = Buffer::zeros(panels * BLOCK * S::WIDTH);
        let mut sums = Buffer::zeros(panels * columns * S::WIDTH);
        let (mut peaks, mut totals) = (Buffer::zeros(BLOCK), Buffer::zeros(BLOCK));
        let mut log_likelihood = 0.0;
        for block in frames.chunks(BLOCK) {
            let count = block.len();
            for (frames, panel) in block.chunks(S::WIDTH).zip(expanded.chunks_exact_mut(depth * S::WIDTH)) {
                self.expand(simd, frames, panel);
            }
            let posteriors = pairs_mut::<S>(&mut posteriors);
            self.log_densities(simd, &expanded, posteriors, &mut peaks[..count]);
            exponentiate(simd, posteriors, &peaks[..count.next_multiple_of(2)], &mut totals[..count]);

            // Dividing the frames by their total density spares a pass over the posteriors.
            for first in (0..count).step_by(S::WIDTH) {
                let (peak, total) = (pairs_mut::<S>(&mut peaks[first..]), pairs::<S>(&totals[first..])[0]);
                let (share, rest) = pairs_mut::<S>(&mut scaled).split_at_mut(1);
                for i in 0..2 {
                    peak[0][i] = log_sum(simd, peak[0][i], total[i]);
                    share[0][i] = simd.div_f32s(simd.splat_f32s(1.0), total[i]);
                }
                for (scaled, z) in rest.iter_mut().zip(pairs::<S>(&expanded[first * depth..])) {
                    *scaled = [simd.mul_f32s(z[0], share[0][0]), simd.mul_f32s(z[1], share[0][1])];
                }
                transpose(
                    simd,
                    (&scaled, S::WIDTH),
                    (&mut weighted[first * columns..], columns),
                    columns,
                    S::WIDTH,
                );
            }
            log_likelihood += total(&peaks[..count]);

            for (sums, posteriors) in
                pairs_mut::<S>(&mut sums).chunks_exact_mut(columns).zip(posteriors.chunks_exact(BLOCK))
            {
                add_product(simd, (&weighted, columns), &posteriors[..count], sums);
            }
        }
        let mut rows = vec![0.0; self.components * columns];
        for (panel, rows) in sums.chunks_exact(columns * S::WIDTH).zip(rows.chunks_mut(columns * S::WIDTH)) {
            let components = rows.len() / columns;
            transpose(simd, (panel, S::WIDTH), (rows, columns), columns, components);
        }
        Moments { sums: rows, log_likelihood }
    }

    /// Fills `logs` (panel, frame) with base-2 log-densities, and `peaks` with each frame's largest.
    #[inline(always)]
    fn log_densities<S: Lanes>(&self, simd: S, expanded: &[f32], logs: &mut [Pair<S>], peaks: &mut [f32]) {
        let depth = 2 * self.centre.len();
        let mut highest = [simd.splat_f32s(f32::NEG_INFINITY); BLOCK];
        for (index, logs) in logs.chunks_exact_mut(BLOCK).enumerate() {
            let panel = self.panels.get::<S>(index);
            let bias = pairs::<S>(panel.bias)[0];
            for first in (0..peaks.len()).step_by(S::WIDTH) {
                product(
                    simd,
                    (&expanded[first * depth..], S::WIDTH),
                    S::WIDTH.min(peaks.len() - first),
                    pairs::<S>(panel.weights),
                    &mut (&mut logs[first..][..S::WIDTH], &mut highest[first..][..S::WIDTH]),
                    #[inline(always)]
                    |_, _, tile| tile.fill(bias),
                    #[inline(always)]
                    |(logs, highest), f, tile| {
                        logs[f..][..tile.len()].copy_from_slice(tile);
                        let highest = &mut highest[f..][..tile.len()];
                        for r in 0..tile.len() {
                            highest[r] = simd.max_f32s(highest[r], simd.max_f32s(tile[r][0], tile[r][1]));
                        }
                    },
                );
            }
        }
        for (peak, &highest) in peaks.iter_mut().zip(&highest) {
            *peak = simd.reduce_max_f32s(highest);
        }
    }
}

/// Turns `logs` (panel, frame) into densities relative to each frame's peak, and sums those into `totals`.
/// It works on two frames at a time, so `peaks` is padded to an even length.
#[inline(always)]
fn exponentiate<S: Lanes>(simd: S, logs: &mut [Pair<S>], peaks: &[f32], totals: &mut [f32]) {
    let mut sums = [simd.splat_f32s(0.0); BLOCK];
    for logs in logs.chunks_exact_mut(BLOCK) {
        let frames = logs.as_chunks_mut().0.iter_mut().zip(sums.as_chunks_mut::<2>().0);
        for ((logs, sums), peaks) in frames.zip(peaks.as_chunks::<2>().0) {
            *logs = relative(simd, *logs, [[simd.splat_f32s(peaks[0]); 2], [simd.splat_f32s(peaks[1]); 2]]);
            for i in 0..2 {
                sums[i] = simd.add_f32s(sums[i], simd.add_f32s(logs[i][0], logs[i][1]));
            }
        }
    }
    for (total, &sum) in totals.iter_mut().zip(&sums) {
        *total = simd.reduce_sum_f32s(sum);
    }
}

/// 2^(log - peak), for two rows of a panel.
#[inline(always)]
fn relative<S: Lanes>(simd: S, logs: [Pair<S>; 2], peaks: [Pair<S>; 2]) -> [Pair<S>; 2] {
    let mut x = [logs[0][0]; 4];
    for i in 0..4 {
        x[i] = simd.sub_f32s(logs[i / 2][i % 2], peaks[i / 2][i % 2]);
    }
    let [a, b, c, d] = exp2(simd, x);
    [[a, b], [c, d]]
}

/// ln(2^peak total).
#[inline(always)]
fn log_sum<S: Lanes>(simd: S, peak: S::f32s, total: S::f32s) -> S::f32s {
    simd.mul_add_e_f32s(peak, simd.splat_f32s(std::f32::consts::LN_2), ln(simd, total))
}
