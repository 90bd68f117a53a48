//! Summaries. These keep the GIL, since they end sooner than another thread could wake.

use pyo3::prelude::*;
use spkengine_core::summary;

use crate::call::{Matrix, Output, Vector, isa, output, raise};

#[pyfunction]
pub fn peak_and_mean(simd: &str, samples: Vector) -> PyResult<(f32, f64)> {
    Ok(summary::peak_and_mean(isa(simd)?, samples.as_slice()?))
}

#[pyfunction]
pub fn top_moments<'py>(py: Python<'py>, scores: Matrix<f64>, count: usize) -> PyResult<Output<'py>> {
    Ok(output(py, summary::top_moments(scores.as_array(), count).map_err(raise)?))
}
