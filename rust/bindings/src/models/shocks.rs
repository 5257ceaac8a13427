//! Models with shared shocks, from NumPy arrays and back.

use numpy::{
    PyArray1, PyArrayMethods, PyReadonlyArray1 as Flat, PyReadonlyArray3, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tdzero_core::models::shocks::{self, Arrays, Shocks};

use super::model::PyModel;
use super::sources::{Parts, as_matrix, build};

/// The arguments of `MDP.from_shocks`, flat but for `moves`, and the sizes of Q.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Given<'py> {
    rewards: Flat<'py, f64>,
    q: Parts<'py>,
    q_shape: (usize, usize),
    moves: PyReadonlyArray3<'py, i64>,
    rows: Flat<'py, i64>,
    terminal: Flat<'py, bool>,
}

#[pyfunction]
pub fn from_shocks(
    states: &Bound<PyAny>,
    actions: &Bound<PyAny>,
    start: Option<Flat<f64>>,
    given: Given,
) -> PyResult<PyModel> {
    let arrays = Arrays {
        ys: given.q_shape.1,
        rewards: given.rewards.as_slice()?,
        q: as_matrix(&given.q)?,
        q_rows: given.q_shape.0,
        moves: given.moves.as_slice()?,
        moves_shape: std::array::from_fn(|axis| given.moves.shape()[axis]),
        rows: given.rows.as_slice()?,
        terminal: given.terminal.as_slice()?,
    };
    build(states, actions, start, |frame, job| shocks::build(frame, arrays, job))
}

/// Q as compressed rows, `moves` and `rows`.
pub fn arrays<'py>(py: Python<'py>, shocks: &Shocks) -> PyResult<Bound<'py, PyDict>> {
    let arrays = PyDict::new(py);
    let starts = shocks.starts.iter().map(|&start| start as i64);
    arrays.set_item("starts", PyArray1::from_iter(py, starts))?;
    arrays.set_item("next", PyArray1::from_slice(py, &shocks.next))?;
    arrays.set_item("probability", PyArray1::from_slice(py, &shocks.probability))?;
    arrays
        .set_item("moves", PyArray1::from_slice(py, &shocks.moves).reshape(shocks.moves_shape)?)?;
    arrays.set_item(
        "rows",
        PyArray1::from_slice(py, &shocks.rows).reshape([shocks.xs, shocks.ys])?,
    )?;
    Ok(arrays)
}
