//! Models from NumPy arrays.

use numpy::PyReadonlyArray1 as Flat;
use pyo3::prelude::*;
use tdzero_core::job::Job;
use tdzero_core::models::listing::Listing;
use tdzero_core::models::matrix::{self, Matrix, Rewards};
use tdzero_core::models::{Frame, Model, Names, rewards};

use super::model::PyModel;
use crate::call::{long_call, raise};

/// Python sequences of labels.
#[derive(FromPyObject)]
pub struct Labels {
    states: Py<PyAny>,
    actions: Py<PyAny>,
}

impl Names for Labels {
    fn state(&self, state: usize) -> String {
        label(&self.states, state)
    }

    fn action(&self, action: usize) -> String {
        label(&self.actions, action)
    }
}

fn label(labels: &Py<PyAny>, position: usize) -> String {
    Python::attach(|py| {
        let shown = labels.bind(py).get_item(position).and_then(|label| label.repr());
        shown.map_or_else(|_| format!("number {position}"), |text| text.to_string())
    })
}

/// Runs `source` without the GIL, on a frame whose messages use the labels.
pub fn build(
    states: &Bound<PyAny>,
    actions: &Bound<PyAny>,
    start: Option<Flat<f64>>,
    source: impl FnOnce(Frame, &Job) -> tdzero_core::Result<Model> + Send,
) -> PyResult<PyModel> {
    let names = Labels { states: states.clone().unbind(), actions: actions.clone().unbind() };
    let start = start.as_ref().map(Flat::as_slice).transpose()?;
    let frame = Frame { states: states.len()?, actions: actions.len()?, start, names: &names };
    Ok(long_call(states.py(), 1, None, |job| source(frame, job))?.map_err(raise)?.into())
}

/// The values of a matrix and, if it is sparse, where its rows start and their columns.
pub(super) type Parts<'py> = (Flat<'py, f64>, Option<(Flat<'py, i64>, Flat<'py, i32>)>);

pub(super) fn as_matrix<'a>((values, layout): &'a Parts) -> PyResult<Matrix<'a>> {
    let values = values.as_slice()?;
    Ok(match layout {
        None => Matrix::Dense(values),
        Some((starts, columns)) => {
            Matrix::Sparse { starts: starts.as_slice()?, columns: columns.as_slice()?, values }
        }
    })
}

fn as_rewards<'a>(parts: &'a Parts, pairs: usize) -> PyResult<Rewards<'a>> {
    Ok(match as_matrix(parts)? {
        Matrix::Dense(values) if values.len() == pairs => Rewards::ByPair(values),
        matrix => Rewards::ByTransition(matrix),
    })
}

#[pyfunction]
pub fn with_rewards(
    states: &Bound<PyAny>,
    actions: &Bound<PyAny>,
    model: &PyModel,
    rewards: Parts,
) -> PyResult<PyModel> {
    let model = &*model.model;
    let given = as_rewards(&rewards, model.states() * model.actions())?;
    build(states, actions, None, |frame, job| rewards::replace(model, given, frame.names, job))
}

#[pyfunction]
pub fn from_matrix(
    states: &Bound<PyAny>,
    actions: &Bound<PyAny>,
    start: Option<Flat<f64>>,
    transitions: Parts,
    rewards: Parts,
    terminal: Flat<bool>,
    allowed: Option<Flat<bool>>,
) -> PyResult<PyModel> {
    let transitions = as_matrix(&transitions)?;
    let rewards = as_rewards(&rewards, states.len()?.saturating_mul(actions.len()?))?;
    let terminal = terminal.as_slice()?;
    let allowed = allowed.as_ref().map(Flat::as_slice).transpose()?;
    build(states, actions, start, |frame, job| {
        matrix::build(frame, transitions, rewards, terminal, allowed, job)
    })
}

/// The fields of a [`Listing`], in order.
type Lists<'py> = (
    Flat<'py, u32>,
    Flat<'py, u32>,
    Flat<'py, u32>,
    Flat<'py, f64>,
    Flat<'py, u32>,
    Flat<'py, f64>,
    Flat<'py, bool>,
);

#[pyfunction]
pub fn from_listing(
    states: &Bound<PyAny>,
    actions: &Bound<PyAny>,
    start: Option<Flat<f64>>,
    lists: Lists,
) -> PyResult<PyModel> {
    let (state, action, count, probability, next, reward, terminated) = &lists;
    let listing = Listing {
        state: state.as_slice()?.into(),
        action: action.as_slice()?.into(),
        count: count.as_slice()?.into(),
        probability: probability.as_slice()?.into(),
        next: next.as_slice()?.into(),
        reward: reward.as_slice()?.into(),
        terminated: terminated.as_slice()?.into(),
    };
    build(states, actions, start, |frame, job| listing.build(frame, job))
}
