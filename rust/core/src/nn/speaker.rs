//! A speaker network from samples to embeddings: its front end, its steps, and attentive pooling over any of them.

use std::f32::consts::LOG2_E;
use std::ops::Range;
use std::sync::Arc;

use ndarray::Array2;

use super::{Dense, Network};
use crate::dsp::{Extractor, remove_local_mean};
use crate::error::ensure;
use crate::frames::{flat, total, zeros};
use crate::simd::math::{exp2, ln};
use crate::simd::{Lanes, MOST_LANES, dispatch, vectors, vectors_mut};
use crate::summary::peak_and_mean;
use crate::{Frames, Isa, Result};

/// Of the mean filter energy, so that digital silence and an empty band look like a quiet one.
const FLOOR: f32 = 1e-4;
/// The peak that samples are brought to, which keeps them clear of the filter bank's own floor.
const PEAK: f32 = 1000.0;
const LEAST_VARIANCE: f32 = 1e-4;

pub struct SpeakerNetwork {
    filter_bank: Arc<Extractor>,
    steps: Arc<Network>,
    /// From each step to how much each of its values is to count, as logits.
    attention: Arc<Network>,
    /// From the weighted means and deviations to an embedding.
    head: Arc<Dense>,
}

impl SpeakerNetwork {
    pub fn new(
        filter_bank: Arc<Extractor>,
        steps: Arc<Network>,
        attention: Arc<Network>,
        head: Arc<Dense>,
    ) -> Result<Self> {
        ensure!(
            steps.outputs.is_multiple_of(MOST_LANES)
                && (attention.outputs, attention.stride, head.inputs)
                    == (steps.outputs, 1, 2 * steps.outputs),
            "the steps must have a multiple of {MOST_LANES} values, the attention as many, and the head twice as many"
        );
        Ok(Self { filter_bank, steps, attention, head })
    }

    /// Floored log energies, less each filter's mean over `local` frames, or over all of them for 0.
    fn frames(&self, samples: &[f32], local: usize) -> Result<Array2<f32>> {
        let isa = self.head.isa;
        let gain = PEAK / peak_and_mean(isa, samples).0.max(1e-30);
        let mut logs =
            self.filter_bank.extract(&samples.iter().map(|sample| sample * gain).collect::<Vec<_>>())?;
        let (count, filters) = logs.dim();
        ensure!(
            count > 0 && filters.is_multiple_of(MOST_LANES),
            "there must be a frame of {MOST_LANES} filters or more"
        );
        dispatch!(isa, |simd| add_floor(simd, flat(&mut logs)));
        let width = if local == 0 { count } else { local };
        remove_local_mean(isa, Frames::trusted(flat(&mut logs), filters), width, &vec![1.0; filters])
    }

    /// An embedding, not of unit length, for each of `spans` of frames. The network runs once for them all.
    pub fn embed(&self, samples: &[f32], local: usize, spans: &[Range<usize>]) -> Result<Array2<f32>> {
        let mut frames = self.frames(samples, local)?;
        let (filters, width, stride) = (frames.ncols(), self.steps.outputs, self.steps.stride);
        let mut steps = self.steps.apply(Frames::trusted(flat(&mut frames), filters))?;
        let steps = Frames::trusted(flat(&mut steps), width);
        let mut logits = self.attention.apply(steps)?;
        let logits = Frames::trusted(flat(&mut logits), width);
        let mut pooled = zeros(spans.len(), 2 * width)?;
        for (span, pooled) in spans.iter().zip(flat(&mut pooled).chunks_exact_mut(2 * width)) {
            let first = (span.start / stride).min(steps.len() - 1);
            let span = first..span.end.div_ceil(stride).clamp(first + 1, steps.len());
            pool_on(self.head.isa, steps.slice(span.clone()), logits.slice(span), pooled);
        }
        self.head.apply(Frames::trusted(flat(&mut pooled), 2 * width), false)
    }
}

#[inline(always)]
fn add_floor<S: Lanes>(simd: S, logs: &mut [f32]) {
    let mut top = simd.splat_f32s(f32::MIN);
    for &log in vectors::<S>(logs) {
        top = simd.max_f32s(top, log);
    }
    let (top, log2_e) = (simd.splat_f32s(simd.reduce_max_f32s(top)), simd.splat_f32s(LOG2_E));
    for log in vectors_mut::<S>(logs) {
        [*log] = exp2(simd, [simd.mul_f32s(simd.sub_f32s(*log, top), log2_e)]);
    }
    let floor = simd.splat_f32s(FLOOR * (total(logs) / logs.len() as f64) as f32);
    for energy in vectors_mut::<S>(logs) {
        *energy = ln(simd, simd.add_f32s(*energy, floor));
    }
}

fn pool_on(isa: Isa, steps: Frames, logits: Frames, pooled: &mut [f32]) {
    dispatch!(isa, |simd| pool(simd, steps, logits, pooled));
}

/// The mean and then the deviation of each value over `steps`, weighted by the softmax of its `logits`.
#[inline(always)]
fn pool<S: Lanes>(simd: S, steps: Frames, logits: Frames, pooled: &mut [f32]) {
    let (means, deviations) = pooled.split_at_mut(steps.dims());
    for (v, (mean, deviation)) in
        vectors_mut::<S>(means).iter_mut().zip(vectors_mut::<S>(deviations)).enumerate()
    {
        let mut top = simd.splat_f32s(f32::MIN);
        for row in logits.rows() {
            top = simd.max_f32s(top, vectors::<S>(row)[v]);
        }
        let [mut weights, mut sums, mut squares] = [simd.splat_f32s(0.0); 3];
        for (step, logits) in steps.rows().zip(logits.rows()) {
            let exponent =
                simd.mul_f32s(simd.sub_f32s(vectors::<S>(logits)[v], top), simd.splat_f32s(LOG2_E));
            let ([weight], value) = (exp2(simd, [exponent]), vectors::<S>(step)[v]);
            let weighted = simd.mul_f32s(weight, value);
            weights = simd.add_f32s(weights, weight);
            sums = simd.add_f32s(sums, weighted);
            squares = simd.mul_add_e_f32s(weighted, value, squares);
        }
        *mean = simd.div_f32s(sums, weights);
        *deviation = simd.sub_f32s(simd.div_f32s(squares, weights), simd.mul_f32s(*mean, *mean));
    }
    deviations.iter_mut().for_each(|variance| *variance = variance.max(LEAST_VARIANCE).sqrt());
}
