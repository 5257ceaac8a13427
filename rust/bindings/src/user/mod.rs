//! Calling the user's functions, in Python or compiled by Numba.
//!
//! A compiled function only reports that it failed. Its plain twin is then called with the same
//! arguments and random numbers, and raises the real error with a real traceback. The twin
//! is also run beside it on the first steps, and ever more rarely after, to see that they agree.

mod arrays;
mod calls;
mod compiled;
mod feature_rule;
mod features;
mod hooks;
mod simulator;
mod stream;

pub use features::FeatureFunction;
pub use hooks::UserHooks;
pub use simulator::{Functions as SimulatorFunctions, Simulator};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(arrays::array_allocator, module)?)?;
    module.add_class::<FeatureFunction>()?;
    module.add_function(wrap_pyfunction!(hooks::log_row, module)?)
}

/// For a compiled function whose plain twin did not fail.
fn failed_only_compiled(what: &str) -> PyErr {
    PyValueError::new_err(format!(
        "{what} failed when compiled but not in plain Python: look for an integer that passes 64 \
         bits, an integer to a negative power (write 2.0 ** -n), a division by zero, or a \
         tuple(...) that is not as long as a state; or leave compile=False"
    ))
}
