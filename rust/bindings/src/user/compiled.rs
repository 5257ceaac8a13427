//! Functions that Numba has compiled. Calling them by address is fifty times quicker than calling
//! Python, and needs no GIL.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pyo3::exceptions::{PyKeyboardInterrupt, PyTypeError};
use pyo3::prelude::*;
use tdzero_core::Result;

use crate::call::carry;

/// The arguments of one kind of compiled call: a `repr(C)` struct whose fields are all one word
/// wide. The Python function of the same name lists the same fields for `entry_point`.
pub trait Call {
    const NAME: &str;
}

/// A `CheckedFunction` of `tdzero._jit`, which names the call that it was compiled for.
pub struct Compiled<C> {
    function: unsafe extern "C" fn(*mut C, usize) -> i64,
    /// The address of the values of `params=`.
    params: usize,
    /// Owns those and the machine code, and compares its outcomes with the plain function's.
    owner: Py<PyAny>,
    /// The step from which the next comparison is due, in whichever run gets there first.
    next_check: AtomicU64,
}

impl<C: Call> FromPyObject<'_, '_> for Compiled<C> {
    type Error = PyErr;

    fn extract(compiled: Borrowed<PyAny>) -> PyResult<Self> {
        let address: usize = compiled.getattr("address")?.extract()?;
        if address == 0 || compiled.getattr("signature")?.ne(C::NAME)? {
            return Err(PyTypeError::new_err(format!("not a compiled {:?} function", C::NAME)));
        }
        Ok(Self {
            // SAFETY: every entry point has this signature, and this one names `C` as its call.
            function: unsafe { std::mem::transmute_copy(&address) },
            params: compiled.getattr("params")?.extract()?,
            owner: compiled.to_owned().unbind(),
            next_check: AtomicU64::new(0),
        })
    }
}

/// What a call was given, what the compiled function made of it, and what the plain one did.
pub type Trial<'py> = [Bound<'py, PyAny>; 3];

impl<C> Compiled<C> {
    /// What the function returns, or 0 if it raises.
    ///
    /// # Safety
    /// The pointers in `call` must be valid for all that the function reads and writes there.
    #[inline(always)]
    pub unsafe fn call(&self, call: &mut C) -> i64 {
        // SAFETY: the caller's promise, and `owner` keeps the code and the params alive.
        unsafe { (self.function)(call, self.params) }
    }

    #[inline(always)]
    pub fn check_is_due(&self, step: u64) -> bool {
        step >= self.next_check.load(Relaxed)
    }

    /// Fails if the two functions differ. `trial` runs both on copies, so that a check changes
    /// nothing. It gives `None` if the compiled one fails, which the real call will report.
    #[cold]
    #[inline(never)]
    pub fn check(
        &self,
        step: u64,
        trial: impl FnOnce(Python<'_>) -> PyResult<Option<Trial<'_>>>,
    ) -> Result<()> {
        let compare = |py: Python| {
            if let Some([given, compiled, plain]) = trial(py)? {
                let next =
                    self.owner.call_method1(py, "compare", (step, given, compiled, plain))?;
                self.next_check.fetch_max(next.extract(py)?, Relaxed);
            }
            Ok::<_, PyErr>(())
        };
        let uninterrupted = |py: Python| match compare(py) {
            // Put Ctrl-C off until the next poll, where the run can stop between two steps.
            Err(error) if error.is_instance_of::<PyKeyboardInterrupt>(py) => {
                // SAFETY: this only sets a flag, and may be called from any thread.
                unsafe { pyo3::ffi::PyErr_SetInterrupt() };
                Ok(())
            }
            other => other,
        };
        Python::attach(uninterrupted).map_err(carry)
    }
}
