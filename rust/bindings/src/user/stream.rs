//! A run's random stream, in the form that NumPy's and Numba's generators draw from.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tdzero_core::random::{Rng, uniform};

/// NumPy's `bitgen_t`. The state is an address, so that a capsule can hold it.
#[repr(C)]
struct BitGenerator {
    state: usize,
    next_u64: unsafe extern "C" fn(*mut c_void) -> u64,
    next_u32: unsafe extern "C" fn(*mut c_void) -> u32,
    next_double: unsafe extern "C" fn(*mut c_void) -> f64,
    next_raw: unsafe extern "C" fn(*mut c_void) -> u64,
}

/// Draws from a `Mutex<Rng>` if `SHARED`, and otherwise from an `Rng`.
///
/// # Safety
/// `state` must point to a live one of those, which nothing else is using if it is an `Rng`.
#[inline(always)]
unsafe fn draw<const SHARED: bool, T>(state: *mut c_void, from: fn(&mut Rng) -> T) -> T {
    // SAFETY: the caller's promise.
    unsafe {
        if SHARED {
            from(&mut (*state.cast::<Mutex<Rng>>()).lock().expect("no lock holder panics"))
        } else {
            from(&mut *state.cast::<Rng>())
        }
    }
}

unsafe extern "C" fn next_u64<const SHARED: bool>(state: *mut c_void) -> u64 {
    // SAFETY: NumPy and the bridge pass back the state that they were given with this function.
    unsafe { draw::<SHARED, _>(state, Rng::rand) }
}

unsafe extern "C" fn next_u32<const SHARED: bool>(state: *mut c_void) -> u32 {
    // SAFETY: as for `next_u64`.
    unsafe { (draw::<SHARED, _>(state, Rng::rand) >> 32) as u32 }
}

unsafe extern "C" fn next_double<const SHARED: bool>(state: *mut c_void) -> f64 {
    // SAFETY: as for `next_u64`.
    unsafe { draw::<SHARED, _>(state, uniform) }
}

/// The addresses through which compiled code draws 64 bits, 32 bits and a float from an `Rng`.
#[pyfunction]
pub fn stream_functions() -> [usize; 3] {
    [
        next_u64::<false> as *const (),
        next_u32::<false> as *const (),
        next_double::<false> as *const (),
    ]
    .map(|function| function.addr())
}

/// What a `numpy.random.Generator` is built on. The generator keeps it alive, so one that the
/// user's code holds on to is harmless.
#[pyclass(frozen, module = "tdzero._core.training")]
struct Stream {
    rng: Box<Mutex<Rng>>,
    #[pyo3(get)]
    capsule: Py<PyCapsule>,
    #[pyo3(get)]
    lock: Py<PyAny>,
}

/// A real NumPy generator, which draws from whichever stream it is lent.
pub struct Generator {
    stream: Py<Stream>,
    generator: Py<PyAny>,
}

impl Generator {
    pub fn new(py: Python) -> PyResult<Self> {
        let rng = Box::new(Mutex::new(Rng::new(0)));
        let functions = BitGenerator {
            state: std::ptr::from_ref(&*rng).expose_provenance(),
            next_u64: next_u64::<true>,
            next_u32: next_u32::<true>,
            next_double: next_double::<true>,
            next_raw: next_u64::<true>,
        };
        let capsule = PyCapsule::new_with_value(py, functions, c"BitGenerator")?.unbind();
        let lock = py.import("threading")?.call_method0("RLock")?.unbind();
        let stream = Py::new(py, Stream { rng, capsule, lock })?;
        let generator = py.import("numpy.random")?.call_method1("Generator", (&stream,))?.unbind();
        Ok(Self { stream, generator })
    }

    /// Lets `call` draw from `rng` through the generator.
    pub fn lend<T>(&self, rng: &mut Rng, call: impl FnOnce(&Py<PyAny>) -> T) -> T {
        let mut swap = || {
            std::mem::swap(rng, &mut self.stream.get().rng.lock().expect("no lock holder panics"))
        };
        swap();
        let value = call(&self.generator);
        swap();
        value
    }
}
