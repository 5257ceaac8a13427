//! A Python function that picks the actions of a rollout.

use std::sync::Arc;

use numpy::PyArray1;
use pyo3::prelude::*;
use tdzero_core::env::{Outcome, State};
use tdzero_core::learner::{Learner, Player};
use tdzero_core::schedule::Clock;
use tdzero_core::value::Snapshot;
use tdzero_core::{Error, Result};

use crate::call::carry;

/// Calls `pick(index or point, allowed)`, which returns a valid action's index.
#[derive(Clone)]
pub struct Callable {
    pick: Arc<Py<PyAny>>,
    index: usize,
    point: Vec<f64>,
    allowed: Vec<bool>,
}

impl Callable {
    pub fn new(pick: Arc<Py<PyAny>>) -> Self {
        Self { pick, index: 0, point: Vec::new(), allowed: Vec::new() }
    }
}

impl Player for Callable {
    fn begin(&mut self, state: State) {
        self.index = state.index;
        state.point.clone_into(&mut self.point);
        state.allowed.clone_into(&mut self.allowed);
    }

    fn act(&mut self) -> Result<usize> {
        let call = |py: Python| {
            let action = if self.point.is_empty() {
                self.pick.call1(py, (self.index, &self.allowed))?
            } else {
                self.pick.call1(py, (PyArray1::from_slice(py, &self.point), &self.allowed))?
            };
            action.extract(py)
        };
        Python::attach(call).map_err(carry)
    }

    fn observe(&mut self, _: usize, outcome: Outcome) -> Result<f64> {
        self.begin(outcome.next);
        Ok(0.0)
    }
}

/// It has no values, and a rollout is never resumed.
impl Learner for Callable {
    fn look_again(&mut self, state: State) {
        self.begin(state);
    }

    fn observe_then(&mut self, action: usize, outcome: Outcome, _: Option<usize>) -> Result<f64> {
        self.observe(action, outcome)
    }

    fn probabilities(&mut self, _: Option<State>) -> Result<&[f64]> {
        Err(Error::Invalid("a function does not tell its probabilities".to_owned()))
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

    fn save(&self) -> Vec<u8> {
        Vec::new()
    }

    fn load(&mut self, _: &[u8]) -> Result<()> {
        Ok(())
    }
}
