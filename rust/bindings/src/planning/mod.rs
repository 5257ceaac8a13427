//! Solvers: `tdzero._core.planning`.

mod pomdp;
mod randomised;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1 as Flat, PyReadwriteArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tdzero_core::context::Context;
use tdzero_core::job::Job;
use tdzero_core::planning::{
    self, Chain, History, LinearSolver, Settings, Solution, TabularPolicy, Task,
};
use tdzero_core::policies::Policy;
use tdzero_core::values::{Argmax, Row, Table};
use tdzero_core::{Error, Result, require};

use crate::call::{from_spec, long_call, raise};
use crate::models::PyModel;
use crate::models::sources::Labels;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(solve, module)?)?;
    module.add_function(wrap_pyfunction!(pomdp::solve_pomdp, module)?)?;
    module.add_function(wrap_pyfunction!(randomised::solve_soft, module)?)?;
    module.add_function(wrap_pyfunction!(randomised::solve_constrained, module)?)?;
    module.add_function(wrap_pyfunction!(start_values, module)?)?;
    module.add_function(wrap_pyfunction!(best_gain, module)?)?;
    module.add_function(wrap_pyfunction!(action_values, module)?)?;
    module.add_function(wrap_pyfunction!(chain_rows, module)?)?;
    module.add_function(wrap_pyfunction!(chain_classes, module)?)?;
    module.add_function(wrap_pyfunction!(solve_linear, module)?)?;
    module.add_function(wrap_pyfunction!(rule_probabilities, module)?)
}

#[derive(FromPyObject)]
struct Mdp<'py> {
    #[pyo3(attribute("_model"))]
    model: Bound<'py, PyModel>,
}

/// Actions, probabilities, or the word "uniform".
#[derive(FromPyObject)]
enum PolicyArgument<'py> {
    Actions(Flat<'py, u32>),
    Probabilities(Flat<'py, f64>),
    Uniform(#[expect(dead_code, reason = "only its type matters")] String),
}

impl PolicyArgument<'_> {
    fn policy(&self) -> PyResult<TabularPolicy<'_>> {
        Ok(match self {
            Self::Actions(actions) => TabularPolicy::Actions(actions.as_slice()?),
            Self::Probabilities(probabilities) => {
                TabularPolicy::Probabilities(probabilities.as_slice()?)
            }
            Self::Uniform(_) => TabularPolicy::Uniform,
        })
    }
}

/// The optimal solution by field, or that of a `policy`.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "Python passes them by position")]
fn solve<'py>(
    mdp: &Bound<'py, PyAny>,
    policy: Option<PolicyArgument>,
    settings: &Bound<PyAny>,
    last: Option<Flat<f64>>,
    init: Option<Flat<f64>>,
    goals: Option<Flat<bool>>,
    threads: usize,
    progress: Py<PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, Mdp { model }, names) = (mdp.py(), mdp.extract()?, mdp.extract::<Labels>()?);
    let (model, settings) = (&*model.get().model, from_spec::<Settings>(settings)?);
    let policy = policy.as_ref().map(PolicyArgument::policy).transpose()?;
    let last = last.as_ref().map(Flat::as_slice).transpose()?;
    let init = init.as_ref().map(Flat::as_slice).transpose()?;
    let goals = goals.as_ref().map(Flat::as_slice).transpose()?;
    let solve = |job: &Job| {
        let task = Task { last, init, goals, ..Task::new(settings, &names, job) };
        match policy {
            None => planning::solve(model, task),
            Some(policy) => planning::evaluate(model, policy, task),
        }
    };
    solved(py, threads, &progress, solve, |found| fields_of(py, found, settings))
}

/// The `fields` of what `solve` finds. Whatever stopped it is the field "error", which stands alone
/// if there were no values yet.
fn solved<'py, T: Send>(
    py: Python<'py>,
    threads: usize,
    progress: &Py<PyAny>,
    solve: impl FnOnce(&Job) -> Result<T> + Send,
    fields: impl FnOnce(T) -> PyResult<Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyDict>> {
    let mut found = Err(Error::Stopped);
    let Err(error) = long_call(py, threads, Some(progress), |job| found = solve(job)) else {
        return fields(found.map_err(raise)?);
    };
    let so_far = found.map_or_else(|_| Ok(PyDict::new(py)), fields)?;
    so_far.set_item("error", error)?;
    Ok(so_far)
}

fn fields_of(py: Python, found: Solution, settings: Settings) -> PyResult<Bound<PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("values", PyArray1::from_vec(py, found.values))?;
    fields.set_item("actions", PyArray1::from_vec(py, found.choices))?;
    fields.set_item("bound", found.bound)?;
    fields.set_item("gain", found.gain)?;
    fields.set_item("iterations", found.iterations)?;
    if !found.gains.is_empty() {
        fields.set_item("gains", PyArray1::from_vec(py, found.gains))?;
    }
    if found.unfinished {
        fields.set_item("unfinished", settings.out_of_iterations())?;
    }
    if settings.history {
        let History { values, residuals, switches } = found.history;
        let [values, residuals] = [values, residuals].map(|list| PyArray1::from_vec(py, list));
        fields.set_item("history", (values, residuals, PyArray1::from_vec(py, switches)))?;
    }
    Ok(fields)
}

/// Each policy's value from the start and its bound, or `None` where there is no such value.
#[pyfunction]
fn start_values(
    mdp: &Bound<PyAny>,
    policies: Vec<PolicyArgument>,
    settings: &Bound<PyAny>,
    threads: usize,
) -> PyResult<Vec<Option<(f64, f64)>>> {
    let (py, Mdp { model }, names) = (mdp.py(), mdp.extract()?, mdp.extract::<Labels>()?);
    let (model, settings) = (&*model.get().model, from_spec::<Settings>(settings)?);
    let tables = policies.iter().map(PolicyArgument::policy).collect::<PyResult<Vec<_>>>()?;
    let mut values = vec![None; tables.len()];
    long_call(py, threads, None, |job| {
        job.for_each(tables.into_iter().zip(&mut values), |(policy, value)| {
            *value = planning::start_value(model, policy, Task::new(settings, &names, job))?;
            Ok(())
        })
    })?
    .map_err(raise)?;
    Ok(values)
}

/// The best long-run reward of a step and its bound, if each episode that ends starts again.
#[pyfunction]
fn best_gain(mdp: &Bound<PyAny>, settings: &Bound<PyAny>, threads: usize) -> PyResult<(f64, f64)> {
    let (py, Mdp { model }, names) = (mdp.py(), mdp.extract()?, mdp.extract::<Labels>()?);
    let (model, settings) = (&*model.get().model, from_spec::<Settings>(settings)?);
    long_call(py, threads, None, |job| {
        planning::best_gain(model, Task::new(settings, &names, job))
    })?
    .map_err(raise)
}

/// Fills in the allowed pairs of a flat (states, actions) table. With `goals`, only arrivals pay.
#[pyfunction]
#[pyo3(signature = (model, values, gamma, table, threads, goals=None))]
fn action_values(
    model: &Bound<PyModel>,
    values: Flat<f64>,
    gamma: f64,
    mut table: PyReadwriteArray1<f64>,
    threads: usize,
    goals: Option<Flat<bool>>,
) -> PyResult<()> {
    let (py, model) = (model.py(), &*model.get().model);
    let goals = goals.as_ref().map(Flat::as_slice).transpose()?;
    let (values, table) = (values.as_slice()?, table.as_slice_mut()?);
    long_call(py, threads, None, |job| {
        let fits = values.len() == model.states() && table.len() == values.len() * model.actions();
        require!(fits, "the values do not match the model");
        let arrivals = goals.map(|goals| planning::arrivals(model, goals, job)).transpose()?;
        planning::action_values(arrivals.as_ref().unwrap_or(model), values, gamma, table, job)
    })?
    .map_err(raise)
}

/// The compressed rows of a policy's chain, then each state's reward and probability of ending.
#[pyfunction]
fn chain_rows<'py>(
    mdp: &Bound<'py, PyAny>,
    policy: PolicyArgument,
) -> PyResult<Bound<'py, PyTuple>> {
    let (py, Mdp { model }, names) = (mdp.py(), mdp.extract()?, mdp.extract::<Labels>()?);
    let (model, policy) = (&*model.get().model, policy.policy()?);
    let rows = long_call(py, 1, None, |job| policy.rows(model, &names, job))?.map_err(raise)?;
    let [probability, reward, ending] =
        [rows.probability, rows.reward, rows.ending].map(|list| PyArray1::from_vec(py, list));
    let (next, starts) = (PyArray1::from_vec(py, rows.next), PyArray1::from_vec(py, rows.starts));
    (probability, next, starts, reward, ending).into_pyobject(py)
}

/// For each state of a chain, one member of its class, or 2³² − 1 if it is never reached.
#[pyfunction]
fn chain_classes<'py>(
    starts: Flat<i64>,
    columns: Flat<u32>,
    start: Flat<'py, f64>,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let (py, starts, columns) = (start.py(), starts.as_slice()?, columns.as_slice()?);
    let start = start.as_slice()?;
    let classes = long_call(py, 1, None, |job| planning::classes(starts, columns, start, job))?;
    Ok(PyArray1::from_vec(py, classes.map_err(raise)?))
}

/// The `x` of `x = rhs + γ · M · x`, for compressed rows `M` or their transpose that lose mass.
#[pyfunction]
fn solve_linear<'py>(
    starts: Flat<usize>,
    columns: Flat<u32>,
    entries: Flat<f64>,
    gamma: f64,
    rhs: Flat<'py, f64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let chain =
        Chain::new(starts.to_vec()?, columns.to_vec()?, entries.to_vec()?).map_err(raise)?;
    let (py, rhs) = (rhs.py(), rhs.as_slice()?);
    let x =
        long_call(py, 1, None, |job| LinearSolver::default().solve(&chain, gamma, rhs, 0.0, job))?;
    Ok(PyArray1::from_vec(py, x.map_err(raise)?))
}

/// Replaces each row of values by the probabilities that a rule without schedules gives it.
#[pyfunction]
fn rule_probabilities(
    rule: &Bound<PyAny>,
    mut table: PyReadwriteArray1<f64>,
    allowed: Flat<bool>,
    actions: usize,
) -> PyResult<()> {
    let (policy, mut cx) = (from_spec::<Policy>(rule)?, Context::<Table>::new(0, 0, 0, 0));
    let (table, allowed) = (table.as_slice_mut()?, allowed.as_slice()?);
    if actions == 0 || table.len() != allowed.len() || table.len() % actions != 0 {
        return Err(raise(Error::Invalid("the values do not match the model".into())));
    }
    (cx.actions, cx.visits) = (actions, vec![0; actions]);
    let rows = table.chunks_mut(actions).zip(allowed.chunks(actions));
    rows.filter(|(_, allowed)| allowed.contains(&true))
        .try_for_each(|(values, allowed)| -> Result<()> {
            let argmax = Argmax::of(values, allowed);
            let probabilities =
                policy.probabilities(Row::new(values, allowed, &argmax), 0, &mut cx)?;
            values.copy_from_slice(probabilities);
            Ok(())
        })
        .map_err(raise)
}
