//! Triangular mel filters, and the cosine transform of their logarithms.

use std::f64::consts::PI;
use std::ops::Range;
use std::str::FromStr;

use crate::error::{ensure, within};
use crate::simd::Lanes;
use crate::simd::math::ln;
use crate::{Error, Result};

/// Cepstra are summed this many at a time, to hide the latency of a multiply-add.
pub(super) const DCT_GROUP: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum MelStyle {
    /// Triangles that are straight in hertz, and pre-emphasis of the whole signal.
    Htk,
    /// Triangles that are straight in mel; each frame loses its mean and is then pre-emphasised alone.
    Kaldi,
}

impl FromStr for MelStyle {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "htk" => Ok(Self::Htk),
            "kaldi" => Ok(Self::Kaldi),
            _ => Err(Error::Argument(format!("style must be htk or kaldi, not {name:?}"))),
        }
    }
}

#[derive(Clone, Copy)]
pub struct MelOptions {
    pub filters: usize,
    pub low_hz: f64,
    /// Lowered to half the sample rate, if above it.
    pub high_hz: f64,
    pub style: MelStyle,
}

pub(super) struct MelBank {
    /// Each filter's first bin, and its weights from there on.
    filters: Vec<(usize, Vec<f32>)>,
    floor: f32,
}

impl MelBank {
    pub fn new(options: MelOptions, sample_rate: f64, fft_size: usize) -> Result<Self> {
        let MelOptions { filters, low_hz, high_hz, style } = options;
        within("filters", filters, 1..=1024)?;
        ensure!(
            0.0 <= low_hz && low_hz < high_hz && low_hz < sample_rate / 2.0,
            "low_hz={low_hz} must be at least 0, and below both high_hz={high_hz} and half the sample rate"
        );
        // The mel scale's constant factor cancels everywhere.
        let mel = |hz: f64| (hz / 700.0).ln_1p();
        let (low, high) = (mel(low_hz), mel(high_hz.min(sample_rate / 2.0)));
        let axis = |mel: f64| if style == MelStyle::Kaldi { mel } else { mel.exp_m1() };
        let edge = |i: usize| axis(low + (high - low) * i as f64 / (filters + 1) as f64);
        let bins: Vec<f64> =
            (0..fft_size / 2).map(|k| axis(mel(k as f64 * sample_rate / fft_size as f64))).collect();
        let triangle = |i: usize| {
            let (left, peak, right) = (edge(i), edge(i + 1), edge(i + 2));
            let first = bins.partition_point(|&bin| bin <= left);
            let inside = bins[first..].iter().take_while(|&&bin| bin < right);
            (
                first,
                inside
                    .map(|bin| ((bin - left) / (peak - left)).min((right - bin) / (right - peak)) as f32)
                    .collect(),
            )
        };
        // The HTK floor lies far below the rounding noise of 16-bit audio that was turned down by 60 dB.
        let floor = if style == MelStyle::Kaldi { f32::EPSILON } else { 1e-24 };
        Ok(Self { filters: (0..filters).map(triangle).collect(), floor })
    }

    pub fn len(&self) -> usize {
        self.filters.len()
    }

    #[inline(always)]
    pub fn log_energies<S: Lanes>(&self, simd: S, power: &[S::f32s], logs: &mut [S::f32s]) {
        for (energy, (first, weights)) in logs.iter_mut().zip(&self.filters) {
            let mut sum = simd.splat_f32s(0.0);
            for (&weight, &power) in weights.iter().zip(&power[*first..]) {
                sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), power, sum);
            }
            *energy = sum;
        }
        for log in &mut logs[..self.filters.len()] {
            *log = ln(simd, simd.max_f32s(*log, simd.splat_f32s(self.floor)));
        }
    }
}

/// Some rows of the orthonormal DCT-II.
pub(super) struct Dct {
    filters: usize,
    /// Indexed by group of cepstra, then filter.
    cosines: Vec<[f32; DCT_GROUP]>,
}

impl Dct {
    pub fn new(filters: usize, cepstra: Range<usize>) -> Self {
        let cosine = |k: usize, filter: usize| {
            let scale = (if k == 0 { 1.0 } else { 2.0 } / filters as f64).sqrt();
            (scale * (PI * k as f64 * (filter as f64 + 0.5) / filters as f64).cos()) as f32
        };
        let group =
            |first| (0..filters).map(move |filter| std::array::from_fn(|i| cosine(first + i, filter)));
        Self { filters, cosines: cepstra.step_by(DCT_GROUP).flat_map(group).collect() }
    }

    /// Fills whole groups of `cepstra`.
    #[inline(always)]
    pub fn apply<S: Lanes>(&self, simd: S, logs: &[S::f32s], cepstra: &mut [S::f32s]) {
        for (group, cosines) in
            cepstra.as_chunks_mut().0.iter_mut().zip(self.cosines.chunks_exact(self.filters))
        {
            let mut sums = [simd.splat_f32s(0.0); DCT_GROUP];
            for (cosines, &log) in cosines.iter().zip(logs) {
                for i in 0..DCT_GROUP {
                    sums[i] = simd.mul_add_e_f32s(simd.splat_f32s(cosines[i]), log, sums[i]);
                }
            }
            *group = sums;
        }
    }
}
