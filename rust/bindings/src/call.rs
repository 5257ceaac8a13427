//! What every call into the engine shares: descriptions in, errors out, Ctrl-C and progress.

use std::panic::{self, AssertUnwindSafe};

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use tdzero_core::job::{self, Job};
use tdzero_core::{Error, memory, simd};

pyo3::import_exception!(tdzero.errors, DivergenceError);
pyo3::import_exception!(tdzero.errors, EpisodeTooLongError);

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        // A panic's message goes into an exception, so it need not be printed too.
        panic::set_hook(Box::new(|_| ()));
    }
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

/// Makes an ordinary exception of a panic in `work`, at no cost otherwise.
///
/// The engine trusts its own state, so an altered index in a loaded one fails a bounds check at
/// some later step. Every call that reads such state goes through here.
#[inline(always)]
pub fn guarded<T>(work: impl FnOnce() -> T) -> PyResult<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).map_err(|cause| {
        let text = cause.downcast_ref::<String>().map(String::as_str);
        let text = text.or(cause.downcast_ref::<&str>().copied()).unwrap_or("no cause given");
        PyRuntimeError::new_err(format!(
            "the engine's state is inconsistent ({text}): either it was loaded from data that \
             had been altered, or this is a bug in tdzero"
        ))
    })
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
    guarded(|| Job::run(threads, &poll, work))?.map_err(raise)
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
