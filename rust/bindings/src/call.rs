//! What every call into the engine shares: descriptions in, errors out, Ctrl-C and progress.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use tdzero_core::job::{self, Job};
use tdzero_core::{Error, memory, simd};

pyo3::import_exception!(tdzero.errors, DivergenceError);
pyo3::import_exception!(tdzero.errors, EpisodeTooLongError);

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(available_threads, module)?)?;
    module.add_function(wrap_pyfunction!(ensure_memory, module)?)?;
    module.add_function(wrap_pyfunction!(simd_level, module)?)
}

/// The Python exception for an engine error. An exception from Python comes back as it was.
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::Memory(message) => PyMemoryError::new_err(message),
        Error::Diverged => DivergenceError::new_err(error.to_string()),
        Error::Endless => EpisodeTooLongError::new_err(error.to_string()),
        Error::External(cause) => match cause.downcast::<PyErr>() {
            Ok(exception) => *exception,
            Err(other) => PyRuntimeError::new_err(other.to_string()),
        },
        other => PyRuntimeError::new_err(other.to_string()),
    }
}

/// Carries a Python exception through the engine.
pub fn carry(exception: PyErr) -> Error {
    Error::External(Box::new(exception))
}

/// Reads the plain data that a Python object's `_spec()` returns.
pub fn from_spec<T: DeserializeOwned>(spec: &Bound<PyAny>) -> PyResult<T> {
    Ok(pythonize::depythonize(spec)?)
}

/// Runs `work` without the GIL. Meanwhile this thread checks for Ctrl-C and tells `progress` how
/// much has been done.
pub fn long_call<T: Send>(
    py: Python,
    threads: usize,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Job) -> T + Send,
) -> PyResult<T> {
    py.detach(|| attached_call(threads, progress, work))
}

/// The same, but keeping the GIL: for work on one thread that calls Python at every step.
pub fn attached_call<T: Send>(
    threads: usize,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Job) -> T + Send,
) -> PyResult<T> {
    let report = |py: Python, done: u64| {
        py.check_signals()?;
        progress.map_or(Ok(()), |progress| progress.call1(py, (done,)).map(drop))
    };
    let poll = |done| Python::attach(|py| report(py, done)).map_err(carry);
    Job::run(threads, &poll, work).map_err(raise)
}

#[pyfunction]
fn available_threads() -> usize {
    job::available_threads()
}

#[pyfunction]
fn ensure_memory(size: f64, what: &str, fix: &str) -> PyResult<()> {
    memory::ensure(size, what, fix).map_err(raise)
}

#[pyfunction]
fn simd_level() -> &'static str {
    simd::name(simd::level())
}
