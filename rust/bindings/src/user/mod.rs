//! Calling the user's functions, in Python or compiled by Numba.
//!
//! A compiled function only reports that it failed. Its plain twin is then called with the same
//! arguments and random numbers, and raises the real error with a real traceback.

mod compiled;
mod hooks;
mod simulator;
mod stream;

pub use hooks::UserHooks;
pub use simulator::{Functions as SimulatorFunctions, Simulator};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(stream::stream_functions, module)?)
}

/// For a compiled function whose plain twin did not fail.
fn failed_only_compiled(what: &str) -> PyErr {
    PyRuntimeError::new_err(format!(
        "{what} failed when compiled but not in plain Python: look for an integer overflow, a \
         division by zero, or a global that has changed since it was compiled"
    ))
}
