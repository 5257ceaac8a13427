//! Solving a problem whose state is hidden.

use std::time::Instant;

use numpy::{PyArray1, PyReadonlyArray1 as Flat};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tdzero_core::planning::pomdp::{Guesses, Limits, Pomdp, Search, SparseRows};
use tdzero_core::planning::{Settings, Task};

use super::Mdp;
use crate::call::{from_spec, guarded, long_call, raise};
use crate::models::sources::Labels;

/// Where each row starts, its columns and its entries.
type Rows<'py> = (Flat<'py, usize>, Flat<'py, u32>, Flat<'py, f64>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Problem<'py> {
    transitions: Rows<'py>,
    seen: Rows<'py>,
    observations: usize,
    reward_error: f64,
    /// The same model with its state in view, and how to solve that.
    observed: Bound<'py, PyAny>,
    settings: Bound<'py, PyAny>,
}

fn sparse_rows<'a>((starts, columns, entries): &'a Rows) -> PyResult<SparseRows<'a>> {
    let (starts, columns) = (starts.as_slice()?, columns.as_slice()?);
    Ok(SparseRows { starts, columns, entries: entries.as_slice()? })
}

/// The plan by field. Whatever stopped the search early is its "error".
#[pyfunction]
pub fn solve_pomdp<'py>(
    py: Python<'py>,
    problem: Problem,
    tol: Option<f64>,
    seconds: f64,
    threads: usize,
    progress: Py<PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let limits = Limits { tol, seconds, began: Instant::now() };
    let (Mdp { model }, names) =
        (problem.observed.extract()?, problem.observed.extract::<Labels>()?);
    let (model, settings) = (&*model.get().model, from_spec::<Settings>(&problem.settings)?);
    let pomdp = Pomdp {
        transitions: sparse_rows(&problem.transitions)?,
        seen: sparse_rows(&problem.seen)?,
        rewards: model.expected_rewards(),
        reward_error: problem.reward_error,
        start: model.start(),
        actions: model.actions(),
        observations: problem.observations,
        gamma: settings.gamma,
    };
    let mut search = long_call(py, threads, None, |job| {
        Search::new(pomdp, &Guesses::of(model, Task::new(settings, &names, job))?, limits, job)
    })?
    .map_err(raise)?;
    let outcome = long_call(py, threads, Some(&progress), |job| search.run(job));
    let plan = py.detach(|| guarded(|| search.into_plan()))?;
    let fields = PyDict::new(py);
    if let Err(error) = outcome.and_then(|ended| ended.map_err(raise)) {
        fields.set_item("error", error)?;
    }
    fields.set_item("bounds", (plan.lower, plan.upper))?;
    fields.set_item("converged", plan.converged)?;
    fields.set_item("backups", plan.backups)?;
    let [blocks, counts, actions] = [plan.policy.blocks, plan.policy.counts, plan.policy.actions]
        .map(|list| PyArray1::from_vec(py, list));
    let values = PyArray1::from_vec(py, plan.policy.values);
    fields.set_item("policy", (blocks, counts, actions, values))?;
    Ok(fields)
}
