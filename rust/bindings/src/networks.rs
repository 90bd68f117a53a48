//! The dense layer, and the networks made of such.

use std::num::NonZero;
use std::sync::Arc;

use numpy::ndarray::Axis;
use pyo3::prelude::*;
use spkengine_core::nn::{self, dense, speaker, time_delay};
use spkengine_core::{Frames, Result};

use crate::call::{Matrix, Output, Vector, computed, isa, raise, released};
use crate::features::Extractor;

#[pyclass(frozen)]
pub struct Dense(Arc<dense::Dense>);

#[pymethods]
impl Dense {
    #[new]
    fn new(py: Python, simd: &str, weights: Matrix, bias: Vector, rounded: bool) -> PyResult<Self> {
        let (isa, weights, bias) = (isa(simd)?, weights.as_array(), bias.as_slice()?);
        released(py, || {
            dense::Dense::new(isa, Frames::new("weights", weights)?, bias, rounded).map(Arc::new).map(Self)
        })
    }

    fn apply<'py>(&self, py: Python<'py>, rows: Matrix, relu: bool) -> PyResult<Output<'py>> {
        let rows = rows.as_array();
        computed(py, || self.0.apply(Frames::new("rows", rows)?, relu))
    }
}

#[pyclass(frozen)]
pub struct DenseStack(Vec<dense::Dense>);

#[pymethods]
impl DenseStack {
    /// Takes the layers' weights one below the other, `inputs` rows each.
    #[new]
    fn new(py: Python, simd: &str, weights: Matrix, inputs: NonZero<usize>) -> PyResult<Self> {
        let (isa, weights) = (isa(simd)?, weights.as_array());
        let bias = vec![0.0; weights.ncols()];
        let pack = |own| dense::Dense::new(isa, Frames::new("weights", own)?, &bias, false);
        released(py, || {
            weights.axis_chunks_iter(Axis(0), inputs.get()).map(pack).collect::<Result<_>>().map(Self)
        })
    }

    fn apply<'py>(&self, py: Python<'py>, rows: Matrix) -> PyResult<Output<'py>> {
        let rows = rows.as_array();
        computed(py, || dense::apply_each(&self.0, Frames::new("rows", rows)?, false))
    }
}

#[derive(FromPyObject)]
enum Layer<'py> {
    /// Its weights, taps, stride, hop and margin, and whether it is rectified.
    Convolution(Bound<'py, Dense>, Vec<isize>, usize, usize, usize, bool),
    Filter(String, Matrix<'py>),
}

impl Layer<'_> {
    fn build(self) -> PyResult<nn::Layer> {
        Ok(match self {
            Self::Convolution(dense, taps, stride, hop, margin, relu) => {
                let shape = nn::Shape { taps, stride, hop, margin };
                nn::Layer::Convolution(
                    nn::Convolution::new(dense.get().0.clone(), shape).map_err(raise)?,
                    relu,
                )
            }
            Self::Filter(simd, weights) => {
                Frames::new("weights", weights.as_array()).map_err(raise)?;
                nn::Layer::Filter(isa(&simd)?, weights.as_array().to_owned())
            }
        })
    }
}

#[pyclass(frozen)]
pub struct Network(Arc<nn::Network>);

#[pymethods]
impl Network {
    /// Each block is its layers, whether it is residual, its shortcut, and whether their sum is rectified.
    #[new]
    fn new(blocks: Vec<(Vec<Layer>, bool, Option<Layer>, bool)>, inputs: usize) -> PyResult<Self> {
        let blocks = blocks.into_iter().map(|(layers, residual, shortcut, relu)| {
            let layers = layers.into_iter().map(Layer::build).collect::<PyResult<_>>()?;
            Ok(nn::Block { layers, residual, shortcut: shortcut.map(Layer::build).transpose()?, relu })
        });
        nn::Network::new(blocks.collect::<PyResult<_>>()?, inputs).map(Arc::new).map(Self).map_err(raise)
    }

    fn apply<'py>(&self, py: Python<'py>, rows: Matrix) -> PyResult<Output<'py>> {
        let rows = rows.as_array();
        computed(py, || self.0.apply(Frames::new("rows", rows)?))
    }

    /// `apply` to the `time_delay_inputs` of `bands`.
    fn apply_to_bands<'py>(&self, py: Python<'py>, bands: Matrix) -> PyResult<Output<'py>> {
        let bands = bands.as_array();
        computed(py, || {
            let inputs = time_delay::inputs(Frames::new("bands", bands)?)?;
            self.0.apply(Frames::new("bands", inputs.view())?)
        })
    }
}

#[pyclass(frozen)]
pub struct SpeakerNetwork(speaker::SpeakerNetwork);

#[pymethods]
impl SpeakerNetwork {
    #[new]
    fn new(filter_bank: &Extractor, steps: &Network, attention: &Network, head: &Dense) -> PyResult<Self> {
        speaker::SpeakerNetwork::new(
            filter_bank.0.clone(),
            steps.0.clone(),
            attention.0.clone(),
            head.0.clone(),
        )
        .map(Self)
        .map_err(raise)
    }

    fn embed<'py>(
        &self,
        py: Python<'py>,
        samples: Vector,
        local: usize,
        spans: Vec<[usize; 2]>,
    ) -> PyResult<Output<'py>> {
        let (samples, spans) =
            (samples.as_slice()?, spans.iter().map(|&[start, end]| start..end).collect::<Vec<_>>());
        computed(py, || self.0.embed(samples, local, &spans))
    }
}

#[pyfunction]
pub fn time_delay_inputs<'py>(py: Python<'py>, bands: Matrix) -> PyResult<Output<'py>> {
    let bands = bands.as_array();
    computed(py, || time_delay::inputs(Frames::new("bands", bands)?))
}
