//! The dense layer, and the time-delay network made of such.

use std::num::NonZero;
use std::sync::Arc;

use numpy::ndarray::Axis;
use pyo3::prelude::*;
use spkengine_core::{Frames, Result, dense, time_delay};

use crate::call::{Matrix, Output, Vector, computed, isa, raise, released};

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
        computed(py, || dense::apply_each(&self.0, Frames::new("rows", rows)?))
    }
}

#[pyclass(frozen)]
pub struct TimeDelayNetwork(time_delay::Network);

#[pymethods]
impl TimeDelayNetwork {
    #[new]
    fn new(layers: Vec<Bound<Dense>>, taps: Vec<Vec<isize>>) -> PyResult<Self> {
        let layers = layers.iter().map(|layer| layer.get().0.clone()).collect();
        time_delay::Network::new(layers, taps).map(Self).map_err(raise)
    }

    fn apply<'py>(&self, py: Python<'py>, bands: Matrix) -> PyResult<Output<'py>> {
        let bands = bands.as_array();
        computed(py, || {
            let inputs = time_delay::inputs(Frames::new("bands", bands)?)?;
            self.0.apply(Frames::new("bands", inputs.view())?)
        })
    }
}

#[pyfunction]
pub fn time_delay_inputs<'py>(py: Python<'py>, bands: Matrix) -> PyResult<Output<'py>> {
    let bands = bands.as_array();
    computed(py, || time_delay::inputs(Frames::new("bands", bands)?))
}
