//! An environment whose states pass through a Python function on their way to the agent.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyList;
use tdzero_core::Result;
use tdzero_core::envs::{ActionBox, Env, Outcome, State};
use tdzero_core::random::Rng;

use crate::call::carry;
use crate::training::callable::index_or_point;

pub struct Mapped {
    env: Box<dyn Env>,
    function: Arc<Py<PyAny>>,
    point: Vec<f64>,
}

impl Mapped {
    pub fn new(env: Box<dyn Env>, function: Arc<Py<PyAny>>) -> Self {
        Self { env, function, point: Vec::new() }
    }
}

fn map<'a>(function: &Py<PyAny>, state: State<'a>, point: &'a mut Vec<f64>) -> Result<State<'a>> {
    let index = Python::attach(|py| {
        let mapped = function.bind(py).call1((index_or_point(py, state),))?;
        if !mapped.is_instance_of::<PyList>() {
            return mapped.extract();
        }
        *point = mapped.extract()?;
        Ok(0)
    });
    Ok(State { index: index.map_err(carry)?, point, ..state })
}

impl Env for Mapped {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        map(&self.function, self.env.reset(rng)?, &mut self.point)
    }

    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        let outcome = self.env.step(action, rng)?;
        Ok(Outcome { next: map(&self.function, outcome.next, &mut self.point)?, ..outcome })
    }

    fn action_box(&self) -> Option<&ActionBox> {
        self.env.action_box()
    }

    fn step_continuous(&mut self, action: &[f64], rng: &mut Rng) -> Result<Outcome<'_>> {
        let outcome = self.env.step_continuous(action, rng)?;
        Ok(Outcome { next: map(&self.function, outcome.next, &mut self.point)?, ..outcome })
    }

    fn time_limit(&self) -> Option<u64> {
        self.env.time_limit()
    }

    fn save(&self) -> Vec<u8> {
        self.env.save()
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.env.load(saved)
    }
}
