//! The dense layer, and the networks made of such.

use std::num::NonZero;
use std::sync::Arc;

use numpy::ndarray::Axis;
use pyo3::prelude::*;
use spkengine_core::nn::{self, dense, masked, speaker, time_delay};
use spkengine_core::{Frames, Result};

use crate::call::{Matrix, Output, Vector, computed, isa, raise, released};
use crate::features::Extractor;

#[pyclass(frozen)]
pub struct Dense(Arc<dense::Dense>);

#[pymethods]
impl Dense {
    #[new]
    fn new(py: Python, simd: &str, weights: Matrix, bias: Vector) -> PyResult<Self> {
        let (isa, weights, bias) = (isa(simd)?, weights.as_array(), bias.as_slice()?);
        released(py, || {
            dense::Dense::new(isa, Frames::new("weights", weights)?, bias).map(Arc::new).map(Self)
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
        let pack = |own| dense::Dense::new(isa, Frames::new("weights", own)?, &bias);
        released(py, || {
            weights.axis_chunks_iter(Axis(0), inputs.get()).map(pack).collect::<Result<_>>().map(Self)
        })
    }

    fn apply<'py>(&self, py: Python<'py>, rows: Matrix) -> PyResult<Output<'py>> {
        let rows = rows.as_array();
        computed(py, || dense::apply_each(&self.0, Frames::new("rows", rows)?, false))
    }
}

#[pyclass(frozen)]
pub struct Convolution(Arc<nn::Convolution>);

#[pymethods]
impl Convolution {
    /// `shape` is the taps, stride, hop and margin. With `rounded`, it uses whole numbers where they are quicker.
    #[new]
    fn new(
        py: Python,
        simd: &str,
        weights: Matrix,
        bias: Vector,
        shape: (Vec<isize>, usize, usize, usize),
        relu: bool,
        rounded: bool,
    ) -> PyResult<Self> {
        let (isa, weights, bias) = (isa(simd)?, weights.as_array(), bias.as_slice()?);
        let shape = nn::Shape { taps: shape.0, stride: shape.1, hop: shape.2, margin: shape.3 };
        let arithmetic = if rounded { nn::Arithmetic::available(isa)[0] } else { nn::Arithmetic::Float };
        released(py, || {
            let layer =
                nn::Convolution::new(isa, Frames::new("weights", weights)?, bias, shape, relu, arithmetic);
            layer.map(Arc::new).map(Self)
        })
    }
}

#[derive(FromPyObject)]
enum Layer<'py> {
    Convolution(Bound<'py, Convolution>),
    Filter(String, Matrix<'py>),
}

impl Layer<'_> {
    fn build(self) -> PyResult<nn::Layer> {
        Ok(match self {
            Self::Convolution(layer) => nn::Layer::Convolution(layer.get().0.clone()),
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

/// A scale and an offset, and the convolution that follows them.
type Normed<'py> = (Vector<'py>, Vector<'py>, Bound<'py, Convolution>);
/// Its bottleneck, its local convolution, and the two layers that make its mask.
type MaskedLayer<'py> = (Normed<'py>, Bound<'py, Convolution>, Bound<'py, Dense>, Bound<'py, Dense>);

fn normed((scale, offset, layer): Normed) -> PyResult<masked::Normed> {
    Ok(masked::Normed {
        scale: scale.as_slice()?.to_vec(),
        offset: offset.as_slice()?.to_vec(),
        convolution: layer.get().0.clone(),
    })
}

#[pyclass(frozen)]
pub struct MaskedBlock(masked::MaskedBlock);

#[pymethods]
impl MaskedBlock {
    #[new]
    fn new(simd: &str, layers: Vec<MaskedLayer>, transit: Normed, segment: usize) -> PyResult<Self> {
        let layers = layers.into_iter().map(|(bottleneck, local, squeeze, excite)| {
            Ok(masked::MaskedLayer {
                bottleneck: normed(bottleneck)?,
                local: local.get().0.clone(),
                squeeze: squeeze.get().0.clone(),
                excite: excite.get().0.clone(),
            })
        });
        let layers = layers.collect::<PyResult<_>>()?;
        masked::MaskedBlock::new(isa(simd)?, layers, normed(transit)?, segment).map(Self).map_err(raise)
    }

    fn apply<'py>(&self, py: Python<'py>, rows: Matrix) -> PyResult<Output<'py>> {
        let rows = rows.as_array();
        computed(py, || self.0.apply(Frames::new("rows", rows)?))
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
