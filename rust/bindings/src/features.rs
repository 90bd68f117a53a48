//! Framing and features.

use std::sync::Arc;

use pyo3::prelude::*;
use spkengine_core::dsp::{self, Feature, MelOptions};
use spkengine_core::{Error, Frames};

use crate::call::{Matrix, Output, Vector, computed, isa, output, raise, released};

#[pyclass(frozen)]
pub struct Framing(dsp::Framing);

#[pymethods]
impl Framing {
    #[new]
    fn new(sample_rate: f64, frame_ms: f64, shift_ms: f64) -> PyResult<Self> {
        dsp::Framing::new(sample_rate, frame_ms, shift_ms).map(Self).map_err(raise)
    }

    fn samples(&self) -> (usize, usize) {
        (self.0.length(), self.0.shift())
    }

    fn count(&self, samples: usize) -> usize {
        self.0.count(samples)
    }

    fn energy<'py>(&self, py: Python<'py>, simd: &str, samples: Vector) -> PyResult<Output<'py>> {
        let (isa, samples) = (isa(simd)?, samples.as_slice()?);
        computed(py, || self.0.energy(isa, samples))
    }
}

#[pyclass(frozen)]
pub struct Extractor(pub Arc<dsp::Extractor>);

#[pymethods]
impl Extractor {
    /// The options that are given choose the feature; with none, it is the spectrogram.
    #[new]
    #[pyo3(signature = (simd, framing, preemphasis, window, mel=None, order=None, cepstra=None, with_c0=false))]
    #[expect(clippy::too_many_arguments)]
    fn new(
        py: Python,
        simd: &str,
        framing: &Framing,
        preemphasis: f32,
        window: &str,
        mel: Option<(usize, f64, f64, String)>,
        order: Option<usize>,
        cepstra: Option<usize>,
        with_c0: bool,
    ) -> PyResult<Self> {
        let isa = isa(simd)?;
        released(py, || {
            let mel = mel.map(|(filters, low_hz, high_hz, style)| {
                Ok::<_, Error>(MelOptions { filters, low_hz, high_hz, style: style.parse()? })
            });
            let feature = match (mel.transpose()?, order, cepstra) {
                (Some(mel), _, Some(cepstra)) => Feature::Mfcc { mel, cepstra, with_c0 },
                (Some(mel), _, None) => Feature::Fbank(mel),
                (None, Some(order), Some(cepstra)) => Feature::Lpcc { order, cepstra },
                (None, Some(order), None) => Feature::Lpc { order },
                (None, None, _) => Feature::Spectrogram,
            };
            dsp::Extractor::new(isa, framing.0, preemphasis, window.parse()?, feature).map(Arc::new).map(Self)
        })
    }

    fn extract<'py>(&self, py: Python<'py>, samples: Vector) -> PyResult<Output<'py>> {
        let samples = samples.as_slice()?;
        computed(py, || self.0.extract(samples))
    }
}

#[pyclass(frozen)]
pub struct NoiseAnalyser(dsp::NoiseAnalyser);

#[pymethods]
impl NoiseAnalyser {
    #[new]
    fn new(simd: &str, framing: &Framing) -> PyResult<Self> {
        dsp::NoiseAnalyser::new(isa(simd)?, framing.0).map(Self).map_err(raise)
    }

    fn divergence<'py>(
        &self,
        py: Python<'py>,
        samples: Vector,
        noise: Vector,
        order: usize,
    ) -> PyResult<Output<'py>> {
        let (samples, noise) = (samples.as_slice()?, noise.as_slice()?);
        computed(py, || self.0.divergence(samples, noise, order))
    }

    fn denoise<'py>(
        &self,
        py: Python<'py>,
        samples: Vector,
        noise: Vector,
        amount: f32,
    ) -> PyResult<Output<'py>> {
        let (samples, noise) = (samples.as_slice()?, noise.as_slice()?);
        computed(py, || self.0.denoise(samples, noise, amount))
    }
}

#[pyfunction]
pub fn deltas<'py>(py: Python<'py>, frames: Matrix, width: usize) -> PyResult<Output<'py>> {
    let frames = frames.as_array();
    computed(py, || dsp::deltas(Frames::new("frames", frames)?, width))
}

#[pyfunction]
pub fn remove_local_mean<'py>(
    py: Python<'py>,
    simd: &str,
    frames: Matrix,
    width: usize,
    shares: Vector,
) -> PyResult<Output<'py>> {
    let (isa, frames, shares) = (isa(simd)?, frames.as_array(), shares.as_slice()?);
    computed(py, || dsp::remove_local_mean(isa, Frames::new("frames", frames)?, width, shares))
}

/// It keeps the GIL, since on a mask it ends sooner than another thread could wake.
#[pyfunction]
pub fn running_max<'py>(py: Python<'py>, values: Vector, early: usize, late: usize) -> PyResult<Output<'py>> {
    let mut values = values.as_slice()?.to_vec();
    dsp::running_max(&mut values, early, late);
    Ok(output(py, numpy::ndarray::Array1::from(values)))
}
