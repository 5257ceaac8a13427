//! The objectives whose best policy is random. Their "actions" are a table of probabilities.

use numpy::{PyArray1, PyReadonlyArray1 as Flat};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tdzero_core::job::Job;
use tdzero_core::planning::constrained::{self, Constraint};
use tdzero_core::planning::{Settings, Task, soft};

use super::{Mdp, fields_of, solved};
use crate::call::from_spec;
use crate::models::sources::Labels;

#[pyfunction]
pub fn solve_soft<'py>(
    mdp: &Bound<'py, PyAny>,
    tau: f64,
    settings: &Bound<PyAny>,
    init: Option<Flat<f64>>,
    threads: usize,
    progress: Py<PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, Mdp { model }, names) = (mdp.py(), mdp.extract()?, mdp.extract::<Labels>()?);
    let (model, settings) = (&*model.get().model, from_spec::<Settings>(settings)?);
    let init = init.as_ref().map(Flat::as_slice).transpose()?;
    let solve =
        |job: &Job| soft::solve(model, tau, Task { init, ..Task::new(settings, &names, job) });
    solved(py, threads, &progress, solve, |(solution, probabilities)| {
        let fields = fields_of(py, solution, settings)?;
        fields.set_item("actions", PyArray1::from_vec(py, probabilities))?;
        Ok(fields)
    })
}

/// Each constraint is the model with its cost as the reward, and its budget.
#[pyfunction]
pub fn solve_constrained<'py>(
    mdp: &Bound<'py, PyAny>,
    constraints: Vec<(Mdp, f64)>,
    settings: &Bound<PyAny>,
    init: Option<Flat<f64>>,
    threads: usize,
    progress: Py<PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, Mdp { model }, names) = (mdp.py(), mdp.extract()?, mdp.extract::<Labels>()?);
    let (model, settings) = (&*model.get().model, from_spec::<Settings>(settings)?);
    let init = init.as_ref().map(Flat::as_slice).transpose()?;
    let constraints: Vec<_> = (constraints.iter())
        .map(|(cost, budget)| Constraint { cost: &cost.model.get().model, budget: *budget })
        .collect();
    let solve = |job: &Job| {
        constrained::solve(model, &constraints, Task { init, ..Task::new(settings, &names, job) })
    };
    solved(py, threads, &progress, solve, |found| {
        let fields = fields_of(py, found.solution, settings)?;
        fields.set_item("actions", PyArray1::from_vec(py, found.probabilities))?;
        fields.set_item("costs", PyArray1::from_vec(py, found.costs))?;
        fields.set_item("prices", PyArray1::from_vec(py, found.prices))?;
        Ok(fields)
    })
}
