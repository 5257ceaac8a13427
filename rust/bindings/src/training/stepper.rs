//! One environment, stepped from Python.

use pyo3::prelude::*;
use tdzero_core::envs::{Ending, Env, Outcome, State};
use tdzero_core::files;
use tdzero_core::random::{Rng, Role, stream};

use super::env_factory::EnvFactory;
use crate::call::{guarded, raise};

#[pyclass(module = "tdzero._core.training")]
pub struct Stepper {
    env: Box<dyn Env>,
    rng: Rng,
}

/// A state's index, point and allowed actions.
type Seen = (usize, Vec<f64>, Vec<bool>);

fn seen(state: State) -> Seen {
    (state.index, state.point.to_vec(), state.allowed.to_vec())
}

fn moved(outcome: Outcome) -> (Seen, f64, bool) {
    (seen(outcome.next), outcome.reward, outcome.ending == Ending::Terminated)
}

#[pymethods]
impl Stepper {
    #[new]
    fn new(py: Python, factory: &EnvFactory) -> Self {
        Self { env: factory.start(py, 0, false), rng: Rng::new(0) }
    }

    fn reset(&mut self, seed: u64) -> PyResult<Seen> {
        self.rng = stream(seed, 0, Role::Environment);
        self.env.reset(&mut self.rng).map(seen).map_err(raise)
    }

    /// Takes an action that the state allows. Returns the next state, the reward, and whether the
    /// task is over.
    fn step(&mut self, action: usize) -> PyResult<(Seen, f64, bool)> {
        guarded(|| self.env.step(action, &mut self.rng).map(moved))?.map_err(raise)
    }

    /// The same for a flat continuous action, which is clipped to its bounds.
    fn step_continuous(&mut self, mut action: Vec<f64>) -> PyResult<(Seen, f64, bool)> {
        let Self { env, rng } = self;
        let step = || {
            env.action_box().expect("its actions are continuous").clip(&mut action)?;
            env.step_continuous(&action, rng).map(moved)
        };
        guarded(step)?.map_err(raise)
    }

    fn save(&self) -> (Vec<u8>, Vec<u8>) {
        (self.env.save(), files::to_bytes(&self.rng))
    }

    fn load(&mut self, env: &[u8], rng: &[u8]) -> PyResult<()> {
        self.rng = files::from_bytes(rng).map_err(raise)?;
        self.env.load(env).map_err(raise)
    }
}
