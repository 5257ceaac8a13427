//! A Python function that picks the actions of a rollout.

use std::io::Write;

use std::sync::Arc;

use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyInt;
use tdzero_core::envs::{Outcome, State};
use tdzero_core::files::Source;
use tdzero_core::learner::Learner;
use tdzero_core::play::Player;
use tdzero_core::schedules::Clock;
use tdzero_core::values::Snapshot;
use tdzero_core::{Error, Result};

use crate::call::carry;

/// Calls `pick(index or point, allowed, step of the episode)`, which returns a valid action's index,
/// or the coordinates of a continuous one.
#[derive(Clone)]
pub struct Callable {
    pick: Arc<Py<PyAny>>,
    index: usize,
    point: Vec<f64>,
    allowed: Vec<bool>,
    step: u64,
}

impl Callable {
    pub fn new(pick: Arc<Py<PyAny>>) -> Self {
        Self { pick, index: 0, point: Vec::new(), allowed: Vec::new(), step: 0 }
    }

    fn arrive(&mut self, state: State) {
        self.index = state.index;
        state.point.clone_into(&mut self.point);
        state.allowed.clone_into(&mut self.allowed);
    }

    fn ask<T: for<'a, 'py> FromPyObject<'a, 'py, Error = PyErr>>(&self) -> Result<T> {
        let state = State { index: self.index, point: &self.point, allowed: &self.allowed };
        Python::attach(|py| {
            self.pick.call1(py, (index_or_point(py, state), state.allowed, self.step))?.extract(py)
        })
        .map_err(carry)
    }
}

pub fn index_or_point<'py>(py: Python<'py>, state: State) -> Bound<'py, PyAny> {
    match state.point {
        [] => PyInt::new(py, state.index).into_any(),
        point => PyArray1::from_slice(py, point).into_any(),
    }
}

impl Player for Callable {
    fn begin(&mut self, state: State) {
        self.step = 0;
        self.arrive(state);
    }

    fn act(&mut self) -> Result<usize> {
        self.ask()
    }

    fn observe(&mut self, _: usize, &outcome: &Outcome) -> Result<()> {
        self.step += 1;
        self.arrive(outcome.next);
        Ok(())
    }

    fn act_continuous(&mut self, action: &mut [f64]) -> Result<()> {
        action.copy_from_slice(&self.ask::<Vec<f64>>()?);
        Ok(())
    }

    fn observe_continuous(&mut self, _: &[f64], outcome: &Outcome) -> Result<f64> {
        self.observe(0, outcome).map(|()| 0.0)
    }
}

/// It has no values, and a rollout is never resumed.
impl Learner for Callable {
    fn update_mask(&mut self, state: State) {
        self.arrive(state);
    }

    fn observe_then(&mut self, action: usize, outcome: Outcome, _: Option<usize>) -> Result<f64> {
        self.observe(action, &outcome).map(|()| 0.0)
    }

    fn probabilities(&mut self, _: Option<State>) -> Result<&[f64]> {
        Err(Error::Invalid("a function does not tell its probabilities".to_owned()))
    }

    fn log_probability(&mut self, action: usize) -> Result<f64> {
        Ok(self.probabilities(None)?[action].ln())
    }

    fn clock(&self) -> Clock {
        Clock::default()
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot::default()
    }

    fn duplicate(&self) -> Box<dyn Learner> {
        Box::new(self.clone())
    }

    fn write(&self, _: &mut dyn Write) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, _: &mut dyn Source) -> Result<()> {
        Ok(())
    }
}
