//! The kernels of a mixture: likelihoods, and the fused E-step.
//!
//! With z = x - centre, log2(weight N(x)) is linear in (z, z^2), so all components' densities are one matrix
//! product. Centring on the mixture's mean keeps the terms of that expansion from cancelling in `f32`.

use std::f64::consts::{LOG2_E, TAU};

use ndarray::Array2;

use super::Gmm;
use super::shares::Shares;
use crate::error::ensure;
use crate::frames::{centred_panel, total};
use crate::simd::math::{exp2, ln};
use crate::simd::{Buffer, Lanes, Pair, Panels, dispatch, pairs, pairs_mut, transpose};
use crate::{Frames, Isa, Result};

pub(super) struct Density {
    isa: Isa,
    pub centre: Vec<f32>,
    components: usize,
    /// The dimensions in which the components differ. The others cannot move a posterior.
    telling: Vec<usize>,
    /// Those others, each with the factor of its z^2.
    common: Vec<(usize, f32)>,
    /// A column per component: the factors of z, then of z^2, in the telling dimensions.
    panels: Panels,
}

/// Sums over some frames, about [`Density::centre`].
pub(super) struct Moments {
    /// A row per component: the sum of posteriors, then of posterior z, then, if asked for, of posterior z^2.
    pub sums: Vec<f32>,
    pub log_likelihood: f64,
}

/// The memory for one panel of frames, which lie across the lanes so that sums over components need no shuffles.
struct Scratch {
    /// z, a row per dimension.
    centred: Buffer,
    expanded: Buffer,
    /// Base-2 log-densities, a row per component, less what the common dimensions add to them all.
    logs: Buffer,
}

fn check_range(finite: bool) -> Result<()> {
    ensure!(finite, "the frames lie too far from the mixture for their likelihood to be represented");
    Ok(())
}

impl Density {
    pub fn new(gmm: &Gmm) -> Self {
        let (components, dims) = gmm.means.dim();
        let means = Frames::trusted(gmm.means.as_slice().expect("checked by Gmm::new"), dims);
        let mut centre = means.mean(gmm.weights.iter().copied());
        let differ = |matrix: &Array2<f32>, d: usize| matrix.column(d).iter().any(|&x| x != matrix[[0, d]]);
        let (telling, common): (Vec<_>, Vec<_>) =
            (0..dims).partition(|&d| differ(&gmm.means, d) || differ(&gmm.variances, d));
        common.iter().for_each(|&d| centre[d] = gmm.means[[0, d]]);
        let square_factor = |variance: f32| (-0.5 * LOG2_E / f64::from(variance)) as f32;
        let panels = Panels::new(gmm.isa, 2 * telling.len(), components, f32::NEG_INFINITY, |c, factors| {
            let (means, variances) = (means.row(c), gmm.variances.row(c));
            let mut distance = 0.0;
            for (i, &d) in telling.iter().enumerate() {
                let (mean, precision) =
                    (f64::from(means[d]) - f64::from(centre[d]), f64::from(variances[d]).recip());
                factors[i] = (LOG2_E * mean * precision) as f32;
                factors[telling.len() + i] = square_factor(variances[d]);
                distance += mean * mean * precision;
            }
            // One logarithm serves eight variances: their product cannot leave the range of `f64`.
            let eights = variances.to_slice().expect("row-major").chunks(8);
            let log_volume: f64 =
                eights.map(|some| some.iter().copied().map(f64::from).product::<f64>().ln()).sum();
            let log_weight = f64::from(gmm.weights[c]).ln();
            (LOG2_E * (log_weight - 0.5 * (distance + log_volume + dims as f64 * TAU.ln()))) as f32
        });
        let common = common.into_iter().map(|d| (d, square_factor(gmm.variances[[0, d]]))).collect();
        Self { isa: gmm.isa, centre, components, telling, common, panels }
    }

    pub fn log_likelihood(&self, frames: Frames, scores: &mut [f32]) -> Result<()> {
        dispatch!(self.isa, |simd| self.score_frames(simd, frames, scores));
        check_range(scores.iter().all(|score| score.is_finite()))
    }

    /// The first `columns` (1 + D or 1 + 2D) moments of `frames`.
    ///
    /// A component is left out for a vector of frames if in each it is `negligible` bits below the likeliest.
    pub fn moments(&self, frames: Frames, columns: usize, negligible: f32) -> Result<Moments> {
        let moments = dispatch!(self.isa, |simd| self.accumulate(simd, frames, columns, negligible));
        check_range(moments.log_likelihood.is_finite())?;
        Ok(moments)
    }

    #[inline(always)]
    fn scratch<S: Lanes>(&self) -> Scratch {
        let mut logs = Buffer::zeros(self.components.next_multiple_of(2) * S::WIDTH);
        logs[self.components * S::WIDTH..].fill(f32::NEG_INFINITY);
        let [centred, expanded] =
            [self.centre.len(), 2 * self.telling.len()].map(|rows| Buffer::zeros(rows * S::WIDTH));
        Scratch { centred, expanded, logs }
    }

    /// Fills `scratch` for up to one panel of frames, and returns each one's largest log-density.
    #[inline(always)]
    fn log_densities<S: Lanes>(&self, simd: S, frames: Frames, scratch: &mut Scratch) -> Pair<S> {
        centred_panel(simd, frames, &self.centre, &mut scratch.centred);
        let (centred, expanded) = (pairs::<S>(&scratch.centred), pairs_mut::<S>(&mut scratch.expanded));
        let (linear, squares) = expanded.split_at_mut(self.telling.len());
        for ((linear, square), &d) in linear.iter_mut().zip(squares).zip(&self.telling) {
            let z = centred[d];
            (*linear, *square) = (z, [simd.mul_f32s(z[0], z[0]), simd.mul_f32s(z[1], z[1])]);
        }
        let mut peak = [simd.splat_f32s(f32::NEG_INFINITY); 2];
        self.panels.score(
            simd,
            expanded,
            self.components,
            None,
            &mut (pairs_mut::<S>(&mut scratch.logs), &mut peak),
            #[inline(always)]
            |(logs, peak), first, tile| {
                logs[first..][..tile.len()].copy_from_slice(tile);
                for log in tile {
                    **peak = [simd.max_f32s(peak[0], log[0]), simd.max_f32s(peak[1], log[1])];
                }
            },
        );
        peak
    }

    /// The natural log-likelihoods of the frames in `scratch`, whose densities sum to `total` times 2^`peak`.
    #[inline(always)]
    fn likelihoods<S: Lanes>(
        &self,
        simd: S,
        scratch: &Scratch,
        mut peak: Pair<S>,
        total: Pair<S>,
    ) -> Pair<S> {
        let centred = pairs::<S>(&scratch.centred);
        for &(d, factor) in &self.common {
            for i in 0..2 {
                let square = simd.mul_f32s(centred[d][i], centred[d][i]);
                peak[i] = simd.mul_add_e_f32s(square, simd.splat_f32s(factor), peak[i]);
            }
        }
        [log_sum(simd, peak[0], total[0]), log_sum(simd, peak[1], total[1])]
    }

    #[inline(always)]
    fn score_frames<S: Lanes>(&self, simd: S, frames: Frames, scores: &mut [f32]) {
        let mut scratch = self.scratch::<S>();
        for (frames, scores) in frames.chunks(S::WIDTH).zip(scores.chunks_mut(S::WIDTH)) {
            let peak = self.log_densities(simd, frames, &mut scratch);
            let mut total = [simd.splat_f32s(0.0); 2];
            for &logs in pairs::<S>(&scratch.logs).as_chunks().0 {
                let [a, b] = relative(simd, logs, [peak; 2]);
                for i in 0..2 {
                    total[i] = simd.add_f32s(total[i], simd.add_f32s(a[i], b[i]));
                }
            }
            let likelihoods = self.likelihoods(simd, &scratch, peak, total);
            scores.copy_from_slice(&bytemuck::cast_slice(&likelihoods)[..scores.len()]);
        }
    }

    /// Neighbouring frames of speech are alike, so most components matter to none of a vector of them.
    #[inline(always)]
    fn accumulate<S: Lanes>(&self, simd: S, frames: Frames, columns: usize, negligible: f32) -> Moments {
        let stride = columns.next_multiple_of(S::WIDTH);
        let mut scratch = self.scratch::<S>();
        let mut shares = [Shares::new::<S>(self.components), Shares::new::<S>(self.components)];
        let (mut scaled, mut weighted) = (Buffer::zeros(stride * S::WIDTH), Buffer::zeros(stride * S::WIDTH));
        let mut sums = Buffer::zeros(self.components * stride);
        let mut log_likelihood = 0.0;
        for frames in frames.chunks(S::WIDTH) {
            let peak = self.log_densities(simd, frames, &mut scratch);
            let totals = Shares::find(simd, &mut shares, pairs::<S>(&scratch.logs), peak, negligible);
            let likelihoods = self.likelihoods(simd, &scratch, peak, totals);
            log_likelihood += total(&bytemuck::cast_slice(&likelihoods)[..frames.len()]);

            // Dividing the frames by their total density spares a pass over the posteriors.
            let one = simd.splat_f32s(1.0);
            let (share, rest) = pairs_mut::<S>(&mut scaled)[..columns].split_at_mut(1);
            share[0] = [simd.div_f32s(one, totals[0]), simd.div_f32s(one, totals[1])];
            let (linear, squares) = rest.split_at_mut(frames.dims());
            for (scaled, z) in linear.iter_mut().zip(pairs::<S>(&scratch.centred)) {
                *scaled = [simd.mul_f32s(z[0], share[0][0]), simd.mul_f32s(z[1], share[0][1])];
            }
            for ((square, scaled), z) in squares.iter_mut().zip(&*linear).zip(pairs::<S>(&scratch.centred)) {
                *square = [simd.mul_f32s(z[0], scaled[0]), simd.mul_f32s(z[1], scaled[1])];
            }
            let size = S::WIDTH * S::WIDTH;
            for (from, to) in scaled.chunks_exact(size).zip(weighted.chunks_exact_mut(size)) {
                transpose(simd, (from, S::WIDTH), (to, S::WIDTH), S::WIDTH, S::WIDTH);
                // The lanes of missing frames must add nothing.
                to[frames.len() * S::WIDTH..].fill(0.0);
            }
            let panels = pairs::<S>(&weighted).chunks_exact(S::WIDTH);
            for (sums, panel) in pairs_mut::<S>(&mut sums).chunks_exact_mut(self.components).zip(panels) {
                for (shares, rows) in shares.iter().zip(panel.chunks_exact(S::F32_LANES)) {
                    shares.add_to(simd, rows, sums);
                }
            }
        }
        let mut rows = Vec::with_capacity(self.components * columns);
        for c in 0..self.components {
            for first in (0..columns).step_by(S::WIDTH) {
                let panel = &sums[first * self.components + c * S::WIDTH..];
                rows.extend_from_slice(&panel[..S::WIDTH.min(columns - first)]);
            }
        }
        Moments { sums: rows, log_likelihood }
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
