//! Scoring: galleries, and the best path.

use std::sync::Arc;

use pyo3::prelude::*;
use spkengine_core::kmeans::{self, Codebook};
use spkengine_core::{Frames, Result, gmm, vectors, viterbi};

use crate::call::{Matrix, Output, Vector, computed, isa, output, released};
use crate::models::Gmm;

#[pyclass(frozen)]
pub struct GmmGallery(Vec<Arc<gmm::Gmm>>);

#[pymethods]
impl GmmGallery {
    #[new]
    fn new(gmms: Vec<Bound<Gmm>>) -> Self {
        Self(gmms.iter().map(|gmm| gmm.get().0.clone()).collect())
    }

    fn score<'py>(&self, py: Python<'py>, frames: Matrix) -> PyResult<Output<'py>> {
        let frames = frames.as_array();
        computed(py, || gmm::score(&self.0, Frames::new("frames", frames)?))
    }

    fn log_likelihood<'py>(&self, py: Python<'py>, frames: Matrix) -> PyResult<Output<'py>> {
        let frames = frames.as_array();
        computed(py, || gmm::log_likelihoods(&self.0, Frames::new("frames", frames)?))
    }
}

#[pyclass(frozen)]
pub struct CodebookGallery(Vec<Codebook>);

#[pymethods]
impl CodebookGallery {
    /// Takes the codebooks stacked, since borrowing thousands of views of one array takes quadratic time.
    #[new]
    fn new(py: Python, simd: &str, stacked: Matrix, sizes: Vec<usize>) -> PyResult<Self> {
        let (isa, mut rest) = (isa(simd)?, stacked.as_array());
        let pack = |size| {
            let own;
            (own, rest) = rest.split_at(numpy::ndarray::Axis(0), size);
            Codebook::new(isa, Frames::new("codebooks", own)?)
        };
        released(py, || sizes.into_iter().map(pack).collect::<Result<_>>().map(Self))
    }

    fn score<'py>(&self, py: Python<'py>, frames: Matrix) -> PyResult<Output<'py>> {
        let frames = frames.as_array();
        computed(py, || kmeans::score(&self.0, Frames::new("frames", frames)?))
    }
}

#[pyfunction]
pub fn quantize<'py>(py: Python<'py>, rows: Matrix) -> PyResult<(Output<'py>, Output<'py>)> {
    let rows = rows.as_array();
    let (bytes, scales) = released(py, || Frames::new("vectors", rows).map(vectors::quantize))?;
    Ok((output(py, bytes), output(py, scales)))
}

fn parts<'a>(arrays: &'a [(Matrix<i8>, Vector)]) -> PyResult<Vec<vectors::Part<'a>>> {
    arrays.iter().map(|(bytes, scales)| Ok((bytes.as_array(), scales.as_slice()?))).collect()
}

#[pyfunction]
pub fn score_vectors<'py>(
    py: Python<'py>,
    simd: &str,
    gallery: Vec<(Matrix<i8>, Vector)>,
    probes: Matrix,
) -> PyResult<Output<'py>> {
    let (isa, parts, probes) = (isa(simd)?, parts(&gallery)?, probes.as_array());
    computed(py, || vectors::score(isa, &parts, Frames::new("probes", probes)?))
}

#[pyfunction]
pub fn search_vectors<'py>(
    py: Python<'py>,
    simd: &str,
    gallery: Vec<(Matrix<i8>, Vector)>,
    offsets: Vector,
    probes: Matrix,
    count: usize,
) -> PyResult<(Output<'py>, Output<'py>)> {
    let (isa, parts, offsets, probes) =
        (isa(simd)?, parts(&gallery)?, offsets.as_slice()?, probes.as_array());
    let (places, scores) =
        released(py, || vectors::search(isa, &parts, offsets, Frames::new("probes", probes)?, count))?;
    Ok((output(py, places), output(py, scores)))
}

#[pyfunction]
pub fn best_path<'py>(py: Python<'py>, scores: Matrix, switch_cost: f64) -> PyResult<Output<'py>> {
    let scores = scores.as_array();
    computed(py, || {
        viterbi::best_path(Frames::new("scores", scores)?, switch_cost).map(numpy::ndarray::Array1::from)
    })
}
