//! The plan for one kind of feature, and the pass that computes it.

use ndarray::Array2;

use super::fft::Fft;
use super::lpc::Predictor;
use super::mel::{DCT_GROUP, Dct, MelBank};
use super::shaper::Shaper;
use super::{Framing, MelOptions, MelStyle, Window};
use crate::error::within;
use crate::frames::{flat, zeros};
use crate::simd::{Buffer, Lanes, dispatch, transpose, vectors, vectors_mut};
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
    shaper: Shaper,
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
        Ok(Self { isa, shaper: Shaper::new(framing, preemphasis, window, isolated)?, stages, dims })
    }

    /// The features of `samples`, a row per frame.
    pub fn extract(&self, samples: &[f32]) -> Result<Array2<f32>> {
        let mut result = zeros(self.shaper.framing.count(samples.len()), self.dims)?;
        self.shaper.framing.map(
            samples,
            flat(&mut result),
            self.dims,
            48 * self.shaper.framing.length,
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
            Stages::Prediction { .. } => (self.shaper.framing.length, 0, 0),
        };
        let mut frames = Buffer::zeros(size * lanes);
        let mut power = Buffer::zeros(bins * lanes);
        let mut logs = Buffer::zeros(filters * lanes);
        let mut columns = Buffer::zeros(self.dims.next_multiple_of(DCT_GROUP) * lanes);
        let mut predictor = None;
        for (batch, rows) in rows.chunks_mut(lanes * self.dims).enumerate() {
            let count = rows.len() / self.dims;
            self.shaper.cut(simd, samples, first + batch * lanes, count, &mut frames);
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
}
