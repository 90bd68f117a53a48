//! `spkengine._native`: converts arrays, releases the GIL, calls the core and maps its errors.
//! `spkengine.kernels` is its one importer, and hands it C-contiguous arrays of the right type.

mod call;
mod features;
mod galleries;
mod models;
mod networks;
mod summary;

use pyo3::prelude::*;
use spkengine_core::{Error, Isa, parallel};

use call::{isa, raise, released};

#[pyfunction]
fn instruction_sets() -> Vec<&'static str> {
    Isa::available().into_iter().map(Isa::name).collect()
}

#[pyfunction]
fn threads() -> usize {
    parallel::threads()
}

#[pyfunction]
fn set_threads(count: usize) -> PyResult<()> {
    parallel::set_threads(count).map_err(raise)
}

#[pyfunction]
fn work_alone() {
    parallel::work_alone();
}

#[pyfunction]
fn multiply_adds(py: Python, simd: &str, rounds: usize) -> PyResult<usize> {
    let isa = isa(simd)?;
    released(py, || Ok(spkengine_core::multiply_adds(isa, rounds)))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::features::{Extractor, Framing, NoiseAnalyser, deltas, remove_local_mean, running_max};
    #[pymodule_export]
    use super::galleries::{CodebookGallery, GmmGallery, best_path, quantize, score_vectors, search_vectors};
    #[pymodule_export]
    use super::models::{Gmm, fit_gmm, kmeans, lbg};
    #[pymodule_export]
    use super::networks::{
        Convolution, Dense, DenseStack, MaskedBlock, Network, SpeakerNetwork, time_delay_inputs,
    };
    #[pymodule_export]
    use super::summary::{peak_and_mean, top_moments};
    use super::*;
    #[pymodule_export]
    use super::{instruction_sets, multiply_adds, set_threads, threads, work_alone};

    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        parallel::on_poll(|| match Python::try_attach(|py| py.check_signals()) {
            Some(Err(signal)) => Err(Error::Interrupted(Box::new(signal))),
            _ => Ok(()),
        });
        Ok(())
    }
}
