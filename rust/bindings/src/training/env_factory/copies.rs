//! The copies of its environment that one run steps.

use std::sync::Arc;

use numpy::PyArray1;
use pyo3::prelude::*;
use tdzero_core::Result;
use tdzero_core::envs::{Copies, Env, VectorEnv};

use super::switching::{Switch, Switching};
use super::{EnvFactory, Kind};
use crate::call::carry;

/// A function that steps all copies, and whether each spends the step after an ending on its reset.
pub type StepAll = (Arc<Py<PyAny>>, bool);

struct Vector {
    step_all: StepAll,
    switch: Arc<Switch>,
    position: usize,
}

impl VectorEnv for Vector {
    fn step(&self, actions: &[f64]) -> Result<()> {
        self.switch.enter(self.position)?;
        let step =
            |py: Python| self.step_all.0.call1(py, (PyArray1::from_slice(py, actions),)).map(drop);
        Python::attach(step).map_err(carry)
    }

    fn resets_in_next_step(&self) -> bool {
        self.step_all.1
    }
}

impl EnvFactory {
    /// `start`, or for a learner that steps several copies, all of those.
    pub fn start_for(
        &self,
        py: Python,
        position: usize,
        informed: bool,
        copies: Option<usize>,
    ) -> Box<dyn Env> {
        match copies {
            Some(count) => Box::new(self.start_copies(py, position, count)),
            None => self.start(py, position, informed),
        }
    }

    fn start_copies(&self, py: Python, position: usize, count: usize) -> Copies {
        if let Kind::PerRun { factories, switch, .. } = &self.0
            && let Kind::Copies { factories, step_all } = &factories[position].get().0
        {
            let start = |factory: &Py<Self>| -> Box<dyn Env> {
                let env = factory.get().start(py, 0, false);
                Box::new(Switching { env, position, switch: switch.clone(), labels: None })
            };
            let vector = |step_all| -> Box<dyn VectorEnv> {
                Box::new(Vector { step_all, switch: switch.clone(), position })
            };
            let envs = factories.iter().map(start).collect();
            return Copies { envs, vector: step_all.clone().map(vector) };
        }
        Copies { envs: (0..count).map(|_| self.start(py, position, false)).collect(), vector: None }
    }
}
