//! The way into the core and back.

use std::panic::{AssertUnwindSafe, catch_unwind};

use numpy::ndarray::{Array, Dimension};
use numpy::{Element, IntoPyArray, PyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use spkengine_core::{Error, Isa, Result, parallel};

pyo3::import_exception!(spkengine.errors, ArgumentError);
pyo3::import_exception!(spkengine.errors, SpkEngineError);

pub type Vector<'py, T = f32> = PyReadonlyArray1<'py, T>;
pub type Matrix<'py, T = f32> = PyReadonlyArray2<'py, T>;
/// A new NumPy array.
pub type Output<'py> = Bound<'py, PyAny>;

pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Argument(message) => ArgumentError::new_err(message),
        Error::Interrupted(reason) => reason
            .downcast()
            .map_or_else(|other| SpkEngineError::new_err(other.to_string()), |signal| *signal),
    }
}

pub fn isa(name: &str) -> PyResult<Isa> {
    Isa::named(name).map_err(raise)
}

/// Runs `work` without the GIL, and with Ctrl-C let through.
pub fn released<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    // Nothing that `work` borrows is mutable, so a panic leaves no state half changed.
    match py.detach(|| parallel::interruptible(|| catch_unwind(AssertUnwindSafe(work)))) {
        Ok(result) => result.map_err(raise),
        Err(_) => Err(SpkEngineError::new_err(
            "a kernel failed, which is a bug in spkengine; the cause is on standard error",
        )),
    }
}

/// Hands `array` to NumPy without a copy.
pub fn output<T: Element, D: Dimension>(py: Python<'_>, array: Array<T, D>) -> Output<'_> {
    let array: Bound<PyArray<T, D>> = array.into_pyarray(py);
    array.into_any()
}

/// [`released`], for work that makes one array.
pub fn computed<T: Element, D: Dimension>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<Array<T, D>> + Send,
) -> PyResult<Output<'_>> {
    Ok(output(py, released(py, work)?))
}
