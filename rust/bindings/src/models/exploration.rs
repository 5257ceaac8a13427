//! Exploring a model an array at a time.

use numpy::{PyArray1, PyReadonlyArray1 as Flat};
use pyo3::prelude::*;
use tdzero_core::models::exploration::{self, Batch};

use super::model::PyModel;
use super::sources;
use crate::call::raise;

#[pyclass(module = "tdzero._core.models")]
pub struct Exploration(exploration::Exploration);

#[pymethods]
impl Exploration {
    /// Starts from these rows of `width` integers, end to end.
    #[new]
    fn new(width: usize, origins: Flat<i64>, averages_rewards: bool) -> PyResult<Self> {
        Ok(Self(exploration::Exploration::new(width, origins.as_slice()?, averages_rewards)))
    }

    fn __len__(&self) -> usize {
        self.0.numbering.count()
    }

    /// The numbers of up to `most` states from the queue.
    fn take<'py>(&mut self, py: Python<'py>, most: usize) -> Bound<'py, PyArray1<u32>> {
        PyArray1::from_vec(py, self.0.numbering.take(most))
    }

    /// The rows that have these numbers, end to end.
    fn rows<'py>(&self, numbers: Flat<'py, u32>) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let rows = self.0.numbering.rows(numbers.as_slice()?).map_err(raise)?;
        Ok(PyArray1::from_vec(numbers.py(), rows))
    }

    fn add(
        &mut self,
        state: Flat<u32>,
        action: Flat<u32>,
        outcomes: (Flat<f64>, Flat<i64>, Flat<f64>, Flat<bool>),
    ) -> PyResult<()> {
        let batch = Batch {
            state: state.as_slice()?,
            action: action.as_slice()?,
            probability: outcomes.0.as_slice()?,
            next: outcomes.1.as_slice()?,
            reward: outcomes.2.as_slice()?,
            terminated: outcomes.3.as_slice()?,
        };
        self.0.add(batch).map_err(raise)
    }

    /// The model in which each numbered state has its place. It leaves the exploration empty.
    fn build(
        &mut self,
        states: &Bound<PyAny>,
        actions: &Bound<PyAny>,
        start: Option<Flat<f64>>,
        places: Flat<u32>,
    ) -> PyResult<PyModel> {
        let (found, places) = (std::mem::take(&mut self.0), places.as_slice()?);
        sources::build(states, actions, start, |frame, job| found.build(frame, places, job))
    }
}
