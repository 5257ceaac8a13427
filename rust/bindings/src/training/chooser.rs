//! A policy applied to rows of values that Python supplies.

use numpy::PyArray1;
use pyo3::prelude::*;
use tdzero_core::context::Context;
use tdzero_core::files;
use tdzero_core::policies::Policy;
use tdzero_core::values::{Argmax, Row, Table};

use crate::call::{from_spec, guarded, raise};
use crate::exclusive::Exclusive;
use crate::user::UserHooks;

/// Python checks the rows: `allowed` is empty or as long as `values`, and so is `visits`.
#[pyclass(frozen, module = "tdzero._core.training")]
pub struct Chooser {
    policy: Policy,
    cx: Exclusive<Context<Table>>,
}

fn sampler(cx: &mut Context<Table>, actions: usize, visits: Vec<u64>) {
    (cx.actions, cx.visits) = (actions, visits);
    cx.visits.resize(actions, 0);
    cx.ucb_cache.invalidate();
}

#[pymethods]
impl Chooser {
    #[new]
    fn new(policy: &Bound<PyAny>, hooks: UserHooks, seed: u64) -> PyResult<Self> {
        let mut cx = Context::new(seed, 0, 0, 0);
        cx.hooks = hooks.into_hooks(policy.py())?;
        Ok(Self { policy: from_spec(policy)?, cx: Exclusive::new(cx) })
    }

    /// Picks an action, which counts as a step for schedules.
    fn pick(
        &self,
        py: Python,
        values: Vec<f64>,
        allowed: Vec<bool>,
        visits: Vec<u64>,
    ) -> PyResult<usize> {
        let cx = &mut *self.cx.lock(py)?;
        sampler(cx, values.len(), visits);
        let action = guarded(|| {
            let argmax = Argmax::of(&values, &allowed);
            self.policy.pick(Row::new(&values, &allowed, &argmax), 0, cx)
        })?;
        cx.clock.steps += 1;
        action.map_err(raise)
    }

    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        values: Vec<f64>,
        allowed: Vec<bool>,
        visits: Vec<u64>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let cx = &mut *self.cx.lock(py)?;
        sampler(cx, values.len(), visits);
        guarded(|| {
            let argmax = Argmax::of(&values, &allowed);
            let row = Row::new(&values, &allowed, &argmax);
            let probabilities = self.policy.probabilities(row, 0, cx).map_err(raise)?;
            Ok(PyArray1::from_slice(py, probabilities))
        })?
    }

    fn save(&self, py: Python) -> PyResult<Vec<u8>> {
        Ok(files::to_bytes(&*self.cx.lock(py)?))
    }

    fn load(&self, py: Python, saved: &[u8]) -> PyResult<()> {
        let loaded = files::from_bytes(saved).map_err(raise)?;
        let cx = &mut *self.cx.lock(py)?;
        cx.hooks = std::mem::replace(cx, loaded).hooks;
        Ok(())
    }
}
