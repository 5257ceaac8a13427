//! Tells Python whenever another run's environment is about to be stepped, so that each run can
//! have its own state of generators that they all reach, such as `np.random`'s.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;
use tdzero_core::Result;
use tdzero_core::envs::{ActionBox, Env, Outcome, State};
use tdzero_core::random::Rng;

use crate::call::carry;

pub struct Switch {
    /// Called with the position of the run whose turn begins.
    callback: Py<PyAny>,
    current: AtomicUsize,
}

impl Switch {
    pub fn new(callback: Py<PyAny>) -> Self {
        Self { callback, current: AtomicUsize::new(usize::MAX) }
    }

    #[inline]
    pub fn enter(&self, position: usize) -> Result<()> {
        if self.current.load(Relaxed) != position {
            Python::attach(|py| self.callback.call1(py, (position,)).map(drop)).map_err(carry)?;
            self.current.store(position, Relaxed);
        }
        Ok(())
    }
}

pub struct Switching {
    pub env: Box<dyn Env>,
    pub position: usize,
    pub switch: Arc<Switch>,
    pub labels: Option<Arc<Py<PyAny>>>,
}

impl Env for Switching {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        self.switch.enter(self.position)?;
        self.env.reset(rng)
    }

    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        self.switch.enter(self.position)?;
        self.env.step(action, rng)
    }

    fn action_box(&self) -> Option<&ActionBox> {
        self.env.action_box()
    }

    fn step_continuous(&mut self, action: &[f64], rng: &mut Rng) -> Result<Outcome<'_>> {
        self.switch.enter(self.position)?;
        self.env.step_continuous(action, rng)
    }

    fn time_limit(&self) -> Option<u64> {
        self.env.time_limit()
    }

    fn labels(&self) -> Option<&dyn Any> {
        self.labels.as_ref().map(|labels| labels as _)
    }

    fn save(&self) -> Vec<u8> {
        self.env.save()
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.env.load(saved)
    }
}
