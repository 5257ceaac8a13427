//! State that Python threads take turns at, even when a call goes back into Python midway.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

pub struct Exclusive<T> {
    value: Mutex<T>,
    /// The thread whose turn it is, or 0.
    holder: AtomicUsize,
}

pub struct Turn<'a, T> {
    guard: MutexGuard<'a, T>,
    holder: &'a AtomicUsize,
}

impl<T> Deref for Turn<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Turn<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        self.holder.store(0, Relaxed);
    }
}

impl<T> Exclusive<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), holder: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn lock(&self, py: Python) -> PyResult<Turn<'_, T>> {
        thread_local!(static MARK: u8 = const { 0 });
        let thread = MARK.with(|mark| std::ptr::from_ref(mark).addr());
        let locked = match self.value.try_lock() {
            Ok(guard) => Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => Err(poisoned),
            Err(TryLockError::WouldBlock) if self.holder.load(Relaxed) == thread => {
                let cause = "a rule or policy cannot use the learner or policy that is calling it";
                return Err(PyRuntimeError::new_err(cause));
            }
            Err(TryLockError::WouldBlock) => self.value.lock_py_attached(py),
        };
        self.holder.store(thread, Relaxed);
        Ok(Turn { guard: locked.unwrap_or_else(PoisonError::into_inner), holder: &self.holder })
    }
}
