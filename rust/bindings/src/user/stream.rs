//! A run's random stream, in the form that NumPy's generator draws from. Compiled code has the
//! same three draws inlined, in `_jit/compiler/stream.py`.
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

/// # Safety
/// `state` must point to a live `Mutex<Rng>`.
#[inline(always)]
unsafe fn draw<T>(state: *mut c_void, from: fn(&mut Rng) -> T) -> T {
    // SAFETY: the caller's promise.
    from(&mut unsafe { &*state.cast::<Mutex<Rng>>() }.lock().expect("no lock holder panics"))
}

unsafe extern "C" fn next_u64(state: *mut c_void) -> u64 {
    // SAFETY: NumPy passes back the state that it was given with this function.
    unsafe { draw(state, Rng::rand) }
}

unsafe extern "C" fn next_u32(state: *mut c_void) -> u32 {
    // SAFETY: as for `next_u64`.
    unsafe { (draw(state, Rng::rand) >> 32) as u32 }
}

unsafe extern "C" fn next_double(state: *mut c_void) -> f64 {
    // SAFETY: as for `next_u64`.
    unsafe { draw(state, uniform) }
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
            next_u64,
            next_u32,
            next_double,
            next_raw: next_u64,
        };
        let capsule = PyCapsule::new_with_value(py, functions, c"BitGenerator")?.unbind();
        let lock = py.import("threading")?.call_method0("RLock")?.unbind();
        let stream = Py::new(py, Stream { rng, capsule, lock })?;
        let generator = py.import("numpy.random")?.call_method1("Generator", (&stream,))?.unbind();
        Ok(Self { stream, generator })
    }

    /// `lend`, with the spare generator if no other thread has taken it.
    pub fn lend_spare<T>(
        py: Python,
        spare: &Mutex<Option<Self>>,
        rng: &mut Rng,
        call: impl FnOnce(&Py<PyAny>) -> PyResult<T>,
    ) -> PyResult<T> {
        let spare = || spare.lock().expect("no lock holder panics");
        let taken = spare().take();
        let generator = taken.map_or_else(|| Self::new(py), Ok)?;
        let value = generator.lend(rng, call);
        let replaced = spare().replace(generator);
        drop(replaced);
        value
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
