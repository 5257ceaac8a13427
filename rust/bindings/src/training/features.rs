//! Features of points in NumPy arrays.

use std::sync::Arc;

use numpy::prelude::*;
use numpy::{PyArray1, PyArray2, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tdzero_core::features::{Features, Form};
use tdzero_core::values::Linear;

use crate::call::{from_spec, long_call, raise};
use crate::reading::{plain_number, plain_point};
use crate::user::FeatureFunction;

/// The features, and whether they call a plain Python function.
#[pyclass(frozen, name = "Features", module = "tdzero._core.training")]
pub struct PyFeatures(pub Arc<Features>, bool);

/// Up to this many, a point's features take less time than the checks that Python would make.
const FEW_FEATURES: usize = 1 << 12;

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Indices<'py> = Bound<'py, PyArray1<u32>>;

impl PyFeatures {
    pub fn calls_python(&self) -> bool {
        self.1
    }

    fn read(&self, given: &Bound<PyAny>) -> Option<Vec<f64>> {
        let mut point = vec![0.0; self.0.dimensions];
        plain_point(given, &mut point).map(|()| point)
    }
}

#[pymethods]
impl PyFeatures {
    /// `functions` has one for each that `spec` lists.
    #[new]
    #[pyo3(signature = (spec, functions=Vec::new()))]
    fn new(spec: &Bound<PyAny>, functions: Vec<Bound<FeatureFunction>>) -> PyResult<Self> {
        let hooks = Vec::from_iter(functions.iter().map(|function| function.get().hook()));
        let calls_python = functions.iter().any(|function| function.get().calls_python());
        Ok(Self(Arc::new(Features::with_hooks(from_spec(spec)?, &hooks)), calls_python))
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
                long_call(py, 1, None, |job| features.fill_batch((job, threads), points, out))?
            }
        }
        .map_err(raise)
    }

    /// Writes `features @ weights` for each point to `out`, where the features are dense. All
    /// three arrays are flat.
    fn weigh(
        &self,
        points: PyReadonlyArray1<f64>,
        weights: PyReadonlyArray1<f64>,
        mut out: PyReadwriteArray1<f64>,
        threads: usize,
    ) -> PyResult<()> {
        let (py, features) = (points.py(), &self.0);
        let (points, weights, out) = (points.as_slice()?, weights.as_slice()?, out.as_slice_mut()?);
        let columns = weights.len() / features.count;
        let fits = columns > 0 && points.len() * columns == out.len() * features.dimensions;
        if !(fits && features.is_dense()) {
            return Err(PyValueError::new_err("the features, weights and out do not fit together"));
        }
        let linear = Linear::new(features, columns, weights);
        long_call(py, 1, None, |job| linear.weigh_batch((job, threads), features, points, out))?
            .map_err(raise)
    }

    /// The features of one point that is given plainly, and otherwise nothing.
    fn of_point<'py>(&self, given: &Bound<'py, PyAny>) -> Option<Floats<'py>> {
        // In one dimension, a list of one number is a batch.
        let is_point = self.0.dimensions > 1 || plain_number(given).is_some();
        let point = self.read(given).filter(|_| is_point && self.0.count <= FEW_FEATURES)?;
        let mut row = vec![0.0; self.0.count];
        self.0.fill_finite(&point, &mut row);
        Some(PyArray1::from_slice(given.py(), &row))
    }

    /// The same, times a matrix of weights.
    fn weigh_point<'py>(
        &self,
        given: &Bound<'py, PyAny>,
        weights: &Bound<'py, PyAny>,
    ) -> Option<Floats<'py>> {
        let (features, point) = (&self.0, self.read(given)?);
        let weights = weights.cast::<PyArray2<f64>>().ok()?.try_readonly().ok()?;
        let &[rows, actions] = weights.shape() else { return None };
        let fits = rows == features.count && weights.is_c_contiguous();
        let weights = weights.as_slice().ok().filter(|_| fits)?;
        let mut values = vec![0.0; actions];
        let mut add = |row: usize, x: f64| {
            values.iter_mut().zip(&weights[row * actions..]).for_each(|(sum, w)| *sum += x * w);
        };
        if let Form::Sparse(sparse) = &features.form {
            let mut active = Vec::new();
            sparse.activate(&point, &mut active);
            active.into_iter().for_each(|row| add(row as usize, 1.0));
        } else {
            let mut row = vec![0.0; (rows <= FEW_FEATURES).then_some(rows)?];
            features.fill_finite(&point, &mut row);
            row.into_iter().enumerate().for_each(|(row, x)| add(row, x));
        }
        Some(PyArray1::from_slice(given.py(), &values))
    }

    /// For bins: writes the bin of each coordinate to `out`. Both are flat.
    fn bins(
        &self,
        points: PyReadonlyArray1<f64>,
        mut out: PyReadwriteArray1<i64>,
        threads: usize,
    ) -> PyResult<()> {
        let bins = self.0.as_bins().ok_or_else(|| PyTypeError::new_err("these are not bins"))?;
        let (py, points, out) = (points.py(), points.as_slice()?, out.as_slice_mut()?);
        long_call(py, threads, None, |job| bins.locate(job, points, out))?.map_err(raise)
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
