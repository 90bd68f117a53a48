//! Cuts frames out of audio, ready for a transform.

use super::{Framing, Window};
use crate::Result;
use crate::error::within;
use crate::simd::{Lanes, MOST_LANES, transpose, vectors, vectors_mut};

pub(super) struct Shaper {
    pub framing: Framing,
    /// Halved, because `Fft` doubles; prediction does not depend on scale.
    pub window: Vec<f32>,
    preemphasis: f32,
    /// Whether each frame loses its mean and is pre-emphasised without the sample before it.
    isolated: bool,
}

impl Shaper {
    pub fn new(framing: Framing, preemphasis: f32, window: Window, isolated: bool) -> Result<Self> {
        within("preemphasis", preemphasis, 0.0..=1.0)?;
        let window = window.weights(framing.length).iter().map(|weight| weight / 2.0).collect();
        Ok(Self { framing, window, preemphasis, isolated })
    }

    /// Lays `count` frames across the lanes of `frames`: pre-emphasised, windowed and padded with zeros.
    #[inline(always)]
    pub fn cut<S: Lanes>(&self, simd: S, samples: &[f32], first: usize, count: usize, frames: &mut [f32]) {
        let Framing { length, shift, .. } = self.framing;
        if count < S::F32_LANES {
            frames.fill(0.0);
        }
        transpose(simd, (&samples[first * shift..], shift), (frames, S::F32_LANES), count, length);
        let (frames, padding) = vectors_mut::<S>(frames).split_at_mut(length);
        let mut mean = simd.splat_f32s(0.0);
        let mut previous;
        padding.fill(simd.splat_f32s(0.0));
        if self.isolated {
            let (fours, rest) = frames.as_chunks::<4>();
            for &[a, b, c, d] in fours {
                mean = simd.add_f32s(mean, simd.add_f32s(simd.add_f32s(a, b), simd.add_f32s(c, d)));
            }
            for &sample in rest {
                mean = simd.add_f32s(mean, sample);
            }
            mean = simd.div_f32s(mean, simd.splat_f32s(length as f32));
            previous = simd.sub_f32s(frames[0], mean);
        } else {
            let mut lanes = [0.0; MOST_LANES];
            for lane in usize::from(first == 0)..count {
                lanes[lane] = samples[(first + lane) * shift - 1];
            }
            previous = vectors::<S>(&lanes)[0];
        }
        let factor = simd.splat_f32s(-self.preemphasis);
        for (sample, &weight) in frames.iter_mut().zip(&self.window) {
            let current = simd.sub_f32s(*sample, mean);
            *sample = simd.mul_f32s(simd.mul_add_e_f32s(factor, previous, current), simd.splat_f32s(weight));
            previous = current;
        }
    }
}
