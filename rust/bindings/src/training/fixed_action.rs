//! An environment whose states allow only the action that a Python function picks. That is how a
//! prediction agent follows such a function where states are too many to tabulate.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyList;
use tdzero_core::Result;
use tdzero_core::envs::{Ending, Env, Outcome, State};
use tdzero_core::random::{Rng, uniform};

use super::callable::index_or_point;
use crate::call::carry;

pub struct FixedActionEnv {
    env: Box<dyn Env>,
    picker: ActionPicker,
    /// Where the run numbers its own states, turns an index into the state that `picker` takes.
    labels: Option<Arc<Py<PyAny>>>,
    allowed: Vec<bool>,
}

/// The function, as for `Callable` except that it may return cumulative probabilities,
/// and the number of actions.
#[derive(Clone)]
pub struct ActionPicker(pub Arc<Py<PyAny>>, pub usize);

impl ActionPicker {
    pub fn around(&self, env: Box<dyn Env>) -> Box<dyn Env> {
        let labels = env.labels().and_then(|labels| labels.downcast_ref().cloned());
        Box::new(FixedActionEnv { env, picker: self.clone(), labels, allowed: Vec::new() })
    }

    fn narrow<'a>(
        &self,
        state: State<'a>,
        labels: Option<&Py<PyAny>>,
        allowed: &'a mut Vec<bool>,
        rng: &mut Rng,
    ) -> Result<State<'a>> {
        let picked = Python::attach(|py| {
            let seen = index_or_point(py, state);
            let seen = labels.map_or(Ok(seen.clone()), |labels| labels.bind(py).call1((seen,)))?;
            let answer = self.0.bind(py).call1((seen, state.allowed, 0))?;
            if !answer.is_instance_of::<PyList>() {
                return answer.extract();
            }
            let (cumulative, draw): (Vec<f64>, _) = (answer.extract()?, uniform(rng));
            Ok(cumulative.partition_point(|&total| total <= draw))
        })
        .map_err(carry)?;
        allowed.clear();
        allowed.extend((0..self.1).map(|action| action == picked));
        Ok(State { allowed, ..state })
    }
}

impl Env for FixedActionEnv {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        self.picker.narrow(self.env.reset(rng)?, self.labels.as_deref(), &mut self.allowed, rng)
    }

    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        let outcome = self.env.step(action, rng)?;
        if outcome.ending == Ending::Terminated {
            return Ok(outcome);
        }
        let next =
            self.picker.narrow(outcome.next, self.labels.as_deref(), &mut self.allowed, rng)?;
        Ok(Outcome { next, ..outcome })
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
