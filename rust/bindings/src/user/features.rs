//! A user's function of features.
#![allow(unsafe_code)]

use std::sync::{Arc, OnceLock};

use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tdzero_core::Result;
use tdzero_core::envs::State;
use tdzero_core::features::FeatureHook;
use tdzero_core::simd::LANES;

use super::compiled::{Call, Compiled};
use super::failed_only_compiled;
use crate::call::{carry, long_call, raise};

/// A plain function's features are kept for the first finite states, up to about so many numbers.
const MAX_KEPT: usize = 1 << 24;
/// So many points of a batch go between two checks for Ctrl-C.
const POINTS_PER_TICK: usize = 256;

/// Reads the state's index or point, and writes rows of features that lie `stride` apart.
#[repr(C)]
struct Encode {
    index: usize,
    point: *const f64,
    out: *mut f64,
    stride: usize,
    /// 1 if each row is to get zeros up to a whole number of vectors.
    pads: usize,
}

impl Call for Encode {
    const NAME: &str = "encode";
}

struct Function {
    /// From an index or a point to all the rows in one flat array, which it has checked.
    plain: Py<PyAny>,
    compiled: Option<Compiled<Encode>>,
    size: usize,
    rows: usize,
    /// Those of a point, or 0 for finite states.
    dimensions: usize,
    kept: Vec<OnceLock<Vec<f64>>>,
}

#[pyclass(frozen, module = "tdzero._core.training")]
pub struct FeatureFunction(Arc<Function>);

#[pymethods]
impl FeatureFunction {
    /// `compiled` was made for this `shape`, which is (rows, size), and these `dimensions`, or
    /// else for so many finite `states`.
    #[new]
    fn new(
        plain: Py<PyAny>,
        compiled: &Bound<PyAny>,
        shape: (usize, usize),
        dimensions: usize,
        states: usize,
    ) -> PyResult<Self> {
        let (compiled, (rows, size)): (Option<_>, _) = (compiled.extract()?, shape);
        let kept = if compiled.is_some() { 0 } else { states.min(MAX_KEPT / (rows * size + 8)) };
        let kept = vec![OnceLock::new(); kept];
        Ok(Self(Arc::new(Function { plain, compiled, size, rows, dimensions, kept })))
    }

    /// Writes the rows of each point to `out`. Both are flat.
    fn fill(&self, points: PyReadonlyArray1<f64>, mut out: PyReadwriteArray1<f64>) -> PyResult<()> {
        let (py, function) = (points.py(), &*self.0);
        let (points, out) = (points.as_slice()?, out.as_slice_mut()?);
        let (dimensions, width) = (function.dimensions, function.rows * function.size);
        if dimensions == 0 || points.len() * width != out.len() * dimensions {
            return Err(PyValueError::new_err("out does not have the rows of each point"));
        }
        let mut rows = points.chunks(dimensions).zip(out.chunks_mut(width)).enumerate();
        long_call(py, 1, None, |job| {
            rows.try_for_each(|(row, (point, out))| {
                function.fill(
                    &State { point, ..State::default() },
                    row as u64,
                    out,
                    function.size,
                )?;
                if row % POINTS_PER_TICK == 0 { job.tick(0) } else { Ok(()) }
            })
        })?
        .map_err(raise)
    }
}

impl FeatureFunction {
    pub fn hook(&self) -> Arc<dyn FeatureHook> {
        self.0.clone()
    }

    pub fn calls_python(&self) -> bool {
        self.0.compiled.is_none()
    }
}

impl Function {
    fn given<'py>(py: Python<'py>, state: &State) -> PyResult<Bound<'py, PyAny>> {
        match state.point {
            [] => state.index.into_bound_py_any(py),
            point => Ok(PyArray1::from_slice(py, point).into_any()),
        }
    }

    fn in_python(&self, py: Python, state: &State) -> PyResult<Vec<f64>> {
        let rows = self.plain.bind(py).call1((Self::given(py, state)?,))?;
        Ok(rows.extract::<PyReadonlyArray1<f64>>()?.as_slice()?.to_vec())
    }

    #[inline(never)]
    fn fill_plainly(&self, state: &State, out: &mut [f64], stride: usize) -> Result<()> {
        let mut write = |rows: &[f64]| {
            for (row, features) in rows.chunks(self.size).enumerate() {
                out[row * stride..][..self.size].copy_from_slice(features);
            }
        };
        let kept = self.kept.get(state.index);
        if let Some(rows) = kept.and_then(OnceLock::get) {
            write(rows);
            return Ok(());
        }
        let rows = Python::attach(|py| self.in_python(py, state)).map_err(carry)?;
        write(&rows);
        kept.map(|kept| kept.set(rows));
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn failure(&self, state: &State) -> tdzero_core::Error {
        let plain = Python::attach(|py| self.in_python(py, state));
        carry(plain.err().unwrap_or_else(|| failed_only_compiled("the function of features")))
    }

    #[cold]
    #[inline(never)]
    fn check(&self, state: &State, serial: u64, out: &[f64], stride: usize) -> Result<()> {
        let Some(compiled) = &self.compiled else { return Ok(()) };
        let ours = (0..self.rows).flat_map(|row| &out[row * stride..][..self.size]).copied();
        compiled.check(serial, |py| {
            let outcome = |rows| (PyArray1::from_vec(py, rows),).into_bound_py_any(py);
            let plain = self.in_python(py, state)?;
            Ok(Some([Self::given(py, state)?, outcome(ours.collect())?, outcome(plain)?]))
        })
    }
}

impl FeatureHook for Function {
    fn fill(&self, state: &State, serial: u64, out: &mut [f64], stride: usize) -> Result<()> {
        let Some(compiled) = &self.compiled else { return self.fill_plainly(state, out, stride) };
        let (index, point, last) = (state.index, state.point, (self.rows - 1) * stride);
        assert!(point.len() == self.dimensions && out.len() >= last + self.size);
        let pads = usize::from(out.len() - last >= self.size.next_multiple_of(LANES));
        let mut call = Encode { index, point: point.as_ptr(), out: out.as_mut_ptr(), stride, pads };
        // SAFETY: the point and the rows have the lengths that the function was compiled for, with
        // room for any padding. It checks the index itself.
        if unsafe { compiled.call(&mut call) } == 0 {
            return Err(self.failure(state));
        }
        if compiled.check_is_due(serial) { self.check(state, serial, out, stride) } else { Ok(()) }
    }
}
