//! Exploration bonuses: `tdzero._core.bonus`.

use std::sync::Arc;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tdzero_core::bonus::{self, Action, Bonuses, Spec};
use tdzero_core::envs::{Ending, State};
use tdzero_core::memory;

use crate::call::{from_spec, guarded, long_call, raise};
use crate::models::PyModel;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAP_SIDE", bonus::MAP_SIDE)?;
    module.add_class::<Payer>()?;
    module.add_function(wrap_pyfunction!(empowerment, module)?)
}

#[pyfunction]
fn empowerment<'py>(
    py: Python<'py>,
    model: &PyModel,
    horizon: usize,
    tolerance: f64,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let mut bits = vec![0.0; model.model.states()];
    long_call(py, threads, None, |job| {
        bonus::empowerment(job, &model.model, (horizon, tolerance), &mut bits)
    })?
    .map_err(raise)?;
    Ok(bits.into_pyarray(py))
}

/// Bonuses with no learner. A state or an action is an index and a point, of which one is unused.
/// The caller checks them against the spec.
#[pyclass(module = "tdzero._core.bonus")]
struct Payer(Bonuses);

type Given<'py> = (usize, PyReadonlyArray1<'py, f64>);

fn state<'a>((index, point): &'a Given) -> PyResult<State<'a>> {
    Ok(State { index: *index, point: point.as_slice()?, allowed: &[] })
}

#[pymethods]
impl Payer {
    #[new]
    fn new(spec: &Bound<PyAny>, seed: u64) -> PyResult<Self> {
        let spec: Spec = from_spec(spec)?;
        memory::ensure(spec.bytes(), "the bonus", "give it fewer features").map_err(raise)?;
        Ok(Self(Bonuses::new(&Arc::new(spec), seed, 0)))
    }

    fn begin(&mut self, first: Given) -> PyResult<()> {
        let first = state(&first)?;
        guarded(|| self.0.begin(first))
    }

    fn pay(&mut self, action: Given, next: Given, ending: (bool, bool)) -> PyResult<f64> {
        let action = Action { index: action.0, point: action.1.as_slice()? };
        let (next, ending) = (state(&next)?, Ending::new(ending.0, ending.1));
        guarded(|| self.0.pay(action, next, ending))?.map_err(raise)
    }

    fn save(&self) -> Vec<u8> {
        tdzero_core::files::collect(|out| self.0.write(out))
    }

    fn load(&mut self, saved: &[u8]) -> PyResult<()> {
        self.0.read(&mut std::io::Cursor::new(saved)).map_err(raise)
    }
}
