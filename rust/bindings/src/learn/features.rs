//! Features of points in NumPy arrays.

use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tdzero_core::features::{Features, Form};

use crate::call::{from_spec, long_call, raise};

#[pyclass(frozen, name = "Features", module = "tdzero._core.learn")]
pub struct PyFeatures(pub Arc<Features>);

type Indices<'py> = Bound<'py, PyArray1<u32>>;

#[pymethods]
impl PyFeatures {
    #[new]
    fn new(spec: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Arc::new(Features::new(from_spec(spec)?))))
    }

    /// Writes the features of the points to `out`. Both are flat. With no `threads` it keeps the
    /// GIL, which is quicker for a few points.
    fn fill(
        &self,
        points: PyReadonlyArray1<f64>,
        mut out: PyReadwriteArray1<f64>,
        threads: Option<usize>,
    ) -> PyResult<()> {
        let (py, features) = (points.py(), &self.0);
        let (points, out) = (points.as_slice()?, out.as_slice_mut()?);
        if points.len() * features.count != out.len() * features.dimensions {
            return Err(PyValueError::new_err("out does not have one row for each point"));
        }
        match threads {
            None => features.fill(points, out),
            Some(threads) => {
                long_call(py, threads, None, |job| features.fill_batch(job, points, out))?
            }
        }
        .map_err(raise)
    }

    /// The binary features that are on at each point: their indices, and where each point's begin.
    fn active<'py>(
        &self,
        points: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<(Indices<'py>, Bound<'py, PyArray1<usize>>)> {
        let Form::Sparse(sparse) = &self.0.form else {
            return Err(PyTypeError::new_err("these features are dense"));
        };
        let (mut active, mut offsets) = (Vec::new(), vec![0]);
        for point in points.as_slice()?.chunks_exact(self.0.dimensions) {
            sparse.activate(point, &mut active);
            offsets.push(active.len());
        }
        Ok((PyArray1::from_vec(points.py(), active), PyArray1::from_vec(points.py(), offsets)))
    }
}
