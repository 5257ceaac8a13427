//! A continuous action as Python gets it.

use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use tdzero_core::envs::ActionBox;

use crate::call::from_spec;

/// A Python `ActionBox`.
pub struct PyActionBox {
    pub bounds: ActionBox,
    pub object: Py<PyAny>,
}

impl FromPyObject<'_, '_> for PyActionBox {
    type Error = PyErr;

    fn extract(given: Borrowed<PyAny>) -> PyResult<Self> {
        let bounds = from_spec(&given.call_method0("_spec")?)?;
        Ok(Self { bounds, object: given.to_owned().unbind() })
    }
}

/// A new array, since whoever gets it may keep it or change it.
pub fn action_array<'py>(
    py: Python<'py>,
    bounds: &ActionBox,
    action: &[f64],
) -> PyResult<Bound<'py, PyAny>> {
    if !bounds.single {
        return shaped(PyArray1::from_slice(py, action), &bounds.shape);
    }
    shaped(
        PyArray1::from_slice(py, &Vec::from_iter(action.iter().map(|&x| x as f32))),
        &bounds.shape,
    )
}

fn shaped<'py, T: Element>(
    flat: Bound<'py, PyArray1<T>>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    Ok(if shape.len() == 1 { flat.into_any() } else { flat.reshape(shape)?.into_any() })
}
