//! Speech against a known noise spectrum: how far it stands out, and the audio with that noise turned down.

use ndarray::Array1;

use super::fft::Fft;
use super::shaper::Shaper;
use super::{Extractor, Feature, Framing, Window};
use crate::error::{ensure, within};
use crate::frames::{check_values, spans};
use crate::simd::{Buffer, Lanes, dispatch, transpose, vectors_mut};
use crate::{Isa, Result, parallel};

/// Noise is taken to be no weaker in any bin than this share of its mean, so that empty bands decide nothing.
const LEAST_NOISE_SHARE: f64 = 1e-5;
/// Nor weaker than this, which keeps digital silence finite.
const LEAST_NOISE: f64 = 1e-20;
/// The divergence of digital silence: -100 dB.
const LEAST_RATIO: f64 = 1e-10;
/// The gate looks at the mean power of a bin and this many on each side, since one bin of noise varies widely.
const NEIGHBOURS: usize = 2;
/// The gate is shut up to this multiple of the noise's power, and opens smoothly above it.
const THRESHOLD: f32 = 3.0;
const TASK_FRAMES: usize = 256;

/// The plan for work on Hann-windowed spectra. `noise` is always a mean row of such a power spectrogram.
pub struct NoiseAnalyser {
    isa: Isa,
    shaper: Shaper,
    fft: Fft,
    spectrogram: Extractor,
}

impl NoiseAnalyser {
    pub fn new(isa: Isa, framing: Framing) -> Result<Self> {
        let spectrogram = Extractor::new(isa, framing, 0.0, Window::Hann, Feature::Spectrogram)?;
        Ok(Self {
            isa,
            shaper: Shaper::new(framing, 0.0, Window::Hann, false)?,
            fft: Fft::new(framing.length),
            spectrogram,
        })
    }

    fn floored(&self, noise: &[f32]) -> Result<Vec<f64>> {
        let bins = self.fft.bins();
        ensure!(
            noise.len() == bins,
            "noise must have {bins} bins at this rate and frame length, not {}",
            noise.len()
        );
        ensure!(
            noise.iter().all(|power| (0.0..=f32::MAX).contains(power)),
            "noise must be finite and not negative"
        );
        let mean = noise.iter().copied().map(f64::from).sum::<f64>() / bins as f64;
        Ok(noise
            .iter()
            .map(|&power| f64::from(power).max(LEAST_NOISE_SHARE * mean).max(LEAST_NOISE))
            .collect())
    }

    /// Long-term spectral divergence (Ramírez et al. 2004) of each frame, in dB: the mean over bins of the
    /// largest power within `order` frames, over the noise's.
    pub fn divergence(&self, samples: &[f32], noise: &[f32], order: usize) -> Result<Array1<f32>> {
        within("order", order, 0..=1000)?;
        check_values("samples", samples)?;
        let weights: Array1<f64> =
            self.floored(noise)?.iter().map(|power| (power * noise.len() as f64).recip()).collect();
        let Framing { length, shift, .. } = self.shaper.framing;
        let count = self.shaper.framing.count(samples.len());
        let work = |own: std::ops::Range<usize>| {
            let (first, end) = (own.start.saturating_sub(order), count.min(own.end + order));
            let power = self.spectrogram.extract(&samples[first * shift..(end - 1) * shift + length])?;
            let power: Vec<&[f32]> = power.as_slice().expect("row-major").chunks_exact(noise.len()).collect();
            let mut envelope = vec![0f32; noise.len()];
            let divergence = |t: usize| {
                envelope.fill(0.0);
                for row in &power[t.saturating_sub(order) - first..end.min(t + order + 1) - first] {
                    envelope
                        .iter_mut()
                        .zip(*row)
                        .for_each(|(most, &power)| *most = if power > *most { power } else { *most });
                }
                let ratio =
                    envelope.iter().map(|&power| f64::from(power)).collect::<Array1<f64>>().dot(&weights);
                10.0 * ratio.max(LEAST_RATIO).log10() as f32
            };
            Ok(own.map(divergence).collect::<Vec<_>>())
        };
        let mut result = Vec::with_capacity(count);
        parallel::reduce(
            spans(0..count, TASK_FRAMES),
            TASK_FRAMES * length * (64 + 4 * order),
            work,
            |part| result.extend(part),
        )?;
        Ok(result.into())
    }

    /// Spectral gating: bins that hold only noise are scaled by `1 - amount`. The result is as long as `samples`.
    pub fn denoise(&self, samples: &[f32], noise: &[f32], amount: f32) -> Result<Array1<f32>> {
        within("amount", amount, 0.0..=1.0)?;
        check_values("samples", samples)?;
        let Framing { length, shift, .. } = self.shaper.framing;
        ensure!(
            length >= 8 && shift <= length.div_ceil(2),
            "frames must hold 8 samples and overlap by half to be joined again"
        );
        let noise: Vec<f32> = self.floored(noise)?.into_iter().map(|power| power as f32).collect();
        // With a frame of silence at each end, every sample lies under its full share of windows.
        let padded = [&vec![0.0; length], samples, &vec![0.0; length]].concat();
        let mut joined = vec![0.0; padded.len()];
        parallel::reduce(
            spans(0..self.shaper.framing.count(padded.len()), TASK_FRAMES),
            TASK_FRAMES * length * 128,
            |own| Ok((own.start, dispatch!(self.isa, |simd| self.gate(simd, &padded, own, &noise, amount)))),
            |(first, part)| {
                joined[first * shift..].iter_mut().zip(part).for_each(|(sum, value)| *sum += value)
            },
        )?;
        // Each of the two transforms doubles, and together they multiply by the size.
        let mut gains = vec![0.0; shift];
        for (n, weight) in self.shaper.window.iter().enumerate() {
            gains[n % shift] += 4.0 * self.fft.size() as f32 * weight * weight;
        }
        Ok(joined
            .iter()
            .zip(gains.iter().cycle())
            .skip(length)
            .take(samples.len())
            .map(|(sum, gain)| sum / gain)
            .collect())
    }

    /// Gates the frames `own`, windows them again and adds them up.
    #[inline(always)]
    fn gate<S: Lanes>(
        &self,
        simd: S,
        samples: &[f32],
        own: std::ops::Range<usize>,
        noise: &[f32],
        amount: f32,
    ) -> Vec<f32> {
        let (Framing { length, shift, .. }, size) = (self.shaper.framing, self.fft.size());
        let bins = self.fft.bins();
        let (mut frames, mut spectrum) =
            (Buffer::zeros(size * S::F32_LANES), Buffer::zeros(size * S::F32_LANES));
        let mut power = Buffer::zeros(bins * S::F32_LANES);
        let (spectrum, power) = (vectors_mut::<S>(&mut spectrum), vectors_mut::<S>(&mut power));
        let mut rows = vec![0.0; S::F32_LANES * length];
        let mut joined = vec![0.0; (own.len() - 1) * shift + length];
        let around = |k: usize| k.saturating_sub(NEIGHBOURS)..bins.min(k + NEIGHBOURS + 1);
        // The squares of two mirrored Hartley bins add up to twice the power.
        let limits: Vec<f32> =
            (0..bins).map(|k| 2.0 * THRESHOLD * noise[around(k)].iter().sum::<f32>()).collect();
        for batch in spans(own.clone(), S::F32_LANES) {
            self.shaper.cut(simd, samples, batch.start, batch.len(), &mut frames);
            self.fft.hartley(simd, vectors_mut::<S>(&mut frames), spectrum);
            for k in 0..bins {
                let (a, b) = (spectrum[k], spectrum[(size - k) & (size - 1)]);
                power[k] = simd.mul_add_e_f32s(a, a, simd.mul_f32s(b, b));
            }
            for k in 0..bins {
                let mut near = simd.splat_f32s(f32::MIN_POSITIVE);
                for &power in &power[around(k)] {
                    near = simd.add_f32s(near, power);
                }
                let one = simd.splat_f32s(1.0);
                let shut = simd.min_f32s(simd.div_f32s(simd.splat_f32s(limits[k]), near), one);
                let gain = simd.negate_mul_add_e_f32s(simd.splat_f32s(amount), shut, one);
                let mirror = (size - k) & (size - 1);
                (spectrum[k], spectrum[mirror]) =
                    (simd.mul_f32s(spectrum[k], gain), simd.mul_f32s(spectrum[mirror], gain));
            }
            self.fft.hartley(simd, spectrum, vectors_mut::<S>(&mut frames));
            transpose(simd, (&frames, S::F32_LANES), (&mut rows, length), length, batch.len());
            for (t, row) in batch.zip(rows.chunks_exact(length)) {
                for ((sum, value), weight) in
                    joined[(t - own.start) * shift..].iter_mut().zip(row).zip(&self.shaper.window)
                {
                    *sum += value * weight;
                }
            }
        }
        joined
    }
}
