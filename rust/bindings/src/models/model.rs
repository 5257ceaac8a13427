//! A model as a Python object.

use std::sync::{Arc, OnceLock};

use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tdzero_core::envs::Sampler;
use tdzero_core::memory;
use tdzero_core::models::listing::Listing;
use tdzero_core::models::{Model, matrix};

use super::shocks;
use crate::call::{long_call, raise};

/// The checked transitions of an `MDP`. Rust holds the only copy.
#[pyclass(name = "Model", module = "tdzero._core.models", frozen)]
pub struct PyModel {
    pub model: Arc<Model>,
    sampler: OnceLock<Arc<Sampler>>,
}

impl PyModel {
    /// Laid out when first needed, and kept. Threads that race each make one, so that none waits
    /// on a lock that a fork may have copied.
    pub fn sampler(&self, py: Python) -> PyResult<Arc<Sampler>> {
        if let Some(kept) = self.sampler.get() {
            return Ok(kept.clone());
        }
        let made = py.detach(|| Sampler::new(&self.model)).map_err(raise)?;
        Ok(self.sampler.get_or_init(|| made.into()).clone())
    }
}

impl From<Model> for PyModel {
    fn from(model: Model) -> Self {
        Self { model: Arc::new(model), sampler: OnceLock::new() }
    }
}

#[pymethods]
impl PyModel {
    #[getter]
    fn outcome_count(&self) -> usize {
        self.model.outcome_count()
    }

    #[getter]
    fn reward_error(&self) -> f64 {
        self.model.reward_error()
    }

    #[getter]
    fn nbytes(&self) -> usize {
        self.model.bytes()
    }

    /// The numbers of x and y, in a model with shared shocks.
    #[getter]
    fn shock_shape(&self) -> Option<(usize, usize)> {
        self.model.shocks.as_ref().map(|shocks| (shocks.xs, shocks.ys))
    }

    /// What such a model has besides its rewards.
    fn shock_arrays<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        self.model.shocks.as_ref().map(|shocks| shocks::arrays(py, shocks)).transpose()
    }

    fn start<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.model.start())
    }

    fn terminal<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<bool>> {
        let states = 0..self.model.states();
        PyArray1::from_iter(py, states.map(|state| self.model.pairs(state).is_empty()))
    }

    fn allowed<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<bool>>> {
        self.by_pair(py, false, |_| true)
    }

    fn expected_rewards<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.by_pair(py, f64::NAN, |pair| self.model.expected_rewards()[pair])
    }

    /// The values of `P`, their columns, and where each row starts.
    fn matrix<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let rows = long_call(py, 1, None, |job| matrix::compressed(&self.model, job))?;
        let (values, columns, starts) = rows.map_err(raise)?;
        let layout = (PyArray1::from_vec(py, columns), PyArray1::from_vec(py, starts));
        (PyArray1::from_vec(py, values), layout.0, layout.1).into_pyobject(py)
    }

    /// Empty unless the state allows the action.
    fn outcomes(&self, state: usize, action: usize) -> Vec<(f64, usize, f64, bool)> {
        let pair = (state < self.model.states()).then(|| self.model.pair(state, action)).flatten();
        let outcomes = pair.into_iter().flat_map(|pair| self.model.outcomes(pair));
        outcomes.map(|it| (it.probability, it.next, it.reward, it.terminated)).collect()
    }

    /// The numbers of states and actions, the start, and the lists that `from_listing` takes.
    fn listing<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let model = &*self.model;
        let listing = Listing::of(model).map_err(raise)?;
        let lists = (
            PyArray1::from_slice(py, &listing.state),
            PyArray1::from_slice(py, &listing.action),
            PyArray1::from_slice(py, &listing.count),
            PyArray1::from_slice(py, &listing.probability),
            PyArray1::from_slice(py, &listing.next),
            PyArray1::from_slice(py, &listing.reward),
            PyArray1::from_slice(py, &listing.terminated),
        );
        (model.states(), model.actions(), self.start(py), lists).into_pyobject(py)
    }
}

impl PyModel {
    /// A (states, actions) array that holds `absent` where an action is not allowed.
    fn by_pair<'py, T: numpy::Element + Copy>(
        &self,
        py: Python<'py>,
        absent: T,
        value: impl Fn(usize) -> T,
    ) -> PyResult<Bound<'py, PyArray2<T>>> {
        let (states, actions) = (self.model.states(), self.model.actions());
        let bytes = size_of::<T>() as f64 * states as f64 * actions as f64;
        memory::ensure(bytes, "an array of every state and action", "read one state at a time")
            .map_err(raise)?;
        let mut table = vec![absent; states * actions];
        for (state, row) in table.chunks_mut(actions).enumerate() {
            for (pair, &action) in self.model.pairs(state).zip(self.model.actions_of(state)) {
                row[action as usize] = value(pair);
            }
        }
        PyArray1::from_vec(py, table).reshape([states, actions])
    }
}
