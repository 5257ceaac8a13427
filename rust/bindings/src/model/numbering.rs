//! Numbering states that are rows of integers, for exploring a model an array at a time.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tdzero_core::model::numbering;

use crate::call::raise;

#[pyclass(module = "tdzero._core.model")]
pub struct Numbering(numbering::Numbering);

#[pymethods]
impl Numbering {
    #[new]
    fn new(width: usize) -> Self {
        Self(numbering::Numbering::new(width))
    }

    fn __len__(&self) -> usize {
        self.0.count()
    }

    /// The number of each row. One that `continues`, for the first time, joins the queue.
    fn number<'py>(
        &mut self,
        rows: PyReadonlyArray1<'py, i64>,
        continues: PyReadonlyArray1<bool>,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let numbers = self.0.number(rows.as_slice()?, continues.as_slice()?).map_err(raise)?;
        Ok(PyArray1::from_vec(rows.py(), numbers))
    }

    /// The numbers of up to `most` states from the queue.
    fn take<'py>(&mut self, py: Python<'py>, most: usize) -> Bound<'py, PyArray1<u32>> {
        PyArray1::from_vec(py, self.0.take(most))
    }

    /// The rows that have these numbers, end to end.
    fn rows<'py>(
        &self,
        numbers: PyReadonlyArray1<'py, u32>,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let rows = self.0.rows(numbers.as_slice()?).map_err(raise)?;
        Ok(PyArray1::from_vec(numbers.py(), rows))
    }
}
