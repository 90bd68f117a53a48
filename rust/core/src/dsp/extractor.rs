//! The plan for one kind of feature, and the pass that computes it.

use ndarray::Array2;

use super::fft::Fft;
use super::lpc::Predictor;
use super::mel::{DCT_GROUP, Dct, MelBank};
use super::{Framing, MelOptions, MelStyle, Window};
use crate::error::within;
use crate::frames::{flat, zeros};
use crate::simd::{Buffer, Lanes, MOST_LANES, dispatch, transpose, vectors, vectors_mut};
use crate::{Isa, Result};

#[derive(Clone, Copy)]
pub enum Feature {
    /// The power in each FFT bin.
    Spectrogram,
    /// The logarithm of each mel filter's energy.
    Fbank(MelOptions),
    /// `cepstra` columns, from c0 or from c1.
    Mfcc {
        mel: MelOptions,
        cepstra: usize,
        with_c0: bool,
    },
    Lpc {
        order: usize,
    },
    Lpcc {
        order: usize,
        cepstra: usize,
    },
}

/// What happens to a frame after its window.
enum Stages {
    Power(Fft),
    Mel(Fft, MelBank, Option<Dct>),
    Prediction { order: usize, cepstra: usize },
}

/// An immutable plan, worth keeping: it holds the window, twiddles and filters.
pub struct Extractor {
    isa: Isa,
    framing: Framing,
    preemphasis: f32,
    window: Vec<f32>,
    /// Whether each frame loses its mean and is pre-emphasised without the sample before it.
    isolated: bool,
    stages: Stages,
    dims: usize,
}

impl Extractor {
    pub fn new(
        isa: Isa,
        framing: Framing,
        preemphasis: f32,
        window: Window,
        feature: Feature,
    ) -> Result<Self> {
        within("preemphasis", preemphasis, 0.0..=1.0)?;
        let fft = Fft::new(framing.length);
        let size = fft.size();
        let bank = |mel| MelBank::new(mel, framing.sample_rate, size);
        let prediction = |order, cepstra| {
            within("order", order, 1..=256.min(framing.length - 1))
                .map(|()| Stages::Prediction { order, cepstra })
        };
        let (dims, stages) = match feature {
            Feature::Spectrogram => (fft.bins(), Stages::Power(fft)),
            Feature::Fbank(mel) => (mel.filters, Stages::Mel(fft, bank(mel)?, None)),
            Feature::Mfcc { mel, cepstra, with_c0 } => {
                let (bank, first) = (bank(mel)?, usize::from(!with_c0));
                within("cepstra", cepstra, 1..=mel.filters - first)?;
                (cepstra, Stages::Mel(fft, bank, Some(Dct::new(mel.filters, first..first + cepstra))))
            }
            Feature::Lpc { order } => (order, prediction(order, 0)?),
            Feature::Lpcc { order, cepstra } => {
                within("cepstra", cepstra, 1..=1024)?;
                (cepstra, prediction(order, cepstra)?)
            }
        };
        let isolated = matches!(feature, Feature::Fbank(mel) | Feature::Mfcc { mel, .. } if mel.style == MelStyle::Kaldi);
        // Halved for `Fft::power`; prediction does not depend on scale.
        let window = window.weights(framing.length).iter().map(|weight| weight / 2.0).collect();
        Ok(Self { isa, framing, preemphasis, window, isolated, stages, dims })
    }

    /// The features of `samples`, a row per frame.
    pub fn extract(&self, samples: &[f32]) -> Result<Array2<f32>> {
        let mut result = zeros(self.framing.count(samples.len()), self.dims)?;
        self.framing.map(
            samples,
            flat(&mut result),
            self.dims,
            48 * self.framing.length,
            |first, rows| dispatch!(self.isa, |simd| self.fill(simd, samples, first, rows)),
        )?;
        Ok(result)
    }

    /// Computes `rows`, which begin at frame `first`.
    #[inline(always)]
    fn fill<S: Lanes>(&self, simd: S, samples: &[f32], first: usize, rows: &mut [f32]) {
        let lanes = S::F32_LANES;
        let (size, bins, filters) = match &self.stages {
            Stages::Power(fft) => (fft.size(), 0, 0),
            Stages::Mel(fft, bank, _) => (fft.size(), fft.bins(), bank.len()),
            Stages::Prediction { .. } => (self.framing.length, 0, 0),
        };
        let mut frames = Buffer::zeros(size * lanes);
        let mut power = Buffer::zeros(bins * lanes);
        let mut logs = Buffer::zeros(filters * lanes);
        let mut columns = Buffer::zeros(self.dims.next_multiple_of(DCT_GROUP) * lanes);
        let mut predictor = None;
        for (batch, rows) in rows.chunks_mut(lanes * self.dims).enumerate() {
            let count = rows.len() / self.dims;
            self.windowed(simd, samples, first + batch * lanes, count, &mut frames);
            match &self.stages {
                Stages::Power(fft) => {
                    fft.power(simd, vectors_mut::<S>(&mut frames), vectors_mut::<S>(&mut columns))
                }
                Stages::Mel(fft, bank, dct) => {
                    fft.power(simd, vectors_mut::<S>(&mut frames), vectors_mut::<S>(&mut power));
                    let energies = if dct.is_some() { &mut logs } else { &mut columns };
                    bank.log_energies(simd, vectors::<S>(&power), vectors_mut::<S>(energies));
                    if let Some(dct) = dct {
                        dct.apply(simd, vectors::<S>(&logs), vectors_mut::<S>(&mut columns));
                    }
                }
                &Stages::Prediction { order, cepstra } => predictor
                    .get_or_insert_with(|| Predictor::new::<S>(size, order, cepstra))
                    .predict(simd, &frames, &mut columns),
            }
            transpose(simd, (&columns, lanes), (rows, self.dims), self.dims, count);
        }
    }

    /// Lays `count` frames across the lanes of `frames`: pre-emphasised, windowed and padded with zeros.
    #[inline(always)]
    fn windowed<S: Lanes>(&self, simd: S, samples: &[f32], first: usize, count: usize, frames: &mut [f32]) {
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
