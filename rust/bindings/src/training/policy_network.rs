//! One of PPO's trained networks, with the scaling of its inputs.

use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyInt;
use tdzero_core::learner::ppo::{Actions, Policy, Scratch};

use crate::action_array::action_array;
use crate::call::{from_spec, raise};
use crate::reading::plain_point;

#[pyclass(module = "tdzero._core.training")]
pub struct PolicyNetwork {
    pub policy: Arc<Policy>,
    scratch: Scratch,
    point: Vec<f64>,
    mode: Vec<f32>,
    action: Vec<f64>,
}

#[pymethods]
impl PolicyNetwork {
    #[new]
    fn new(spec: &Bound<PyAny>) -> PyResult<Self> {
        let policy = Policy::new(from_spec(spec)?).map_err(raise)?;
        let (inputs, width) = (policy.actor.sizes()[0], policy.actor.head().action_width());
        Ok(Self {
            policy: Arc::new(policy),
            scratch: Scratch::default(),
            point: vec![0.0; inputs],
            mode: vec![0.0; width],
            action: vec![0.0; width],
        })
    }

    /// A row of outputs for each row of unscaled inputs. Both arrays are flat.
    fn outputs<'py>(
        &mut self,
        rows: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let (py, rows) = (rows.py(), rows.as_slice()?);
        if rows.is_empty() || rows.len() % self.point.len() != 0 {
            return Err(PyValueError::new_err("the inputs do not fit the network"));
        }
        Ok(PyArray1::from_slice(py, self.policy.outputs(rows, &mut self.scratch)))
    }

    /// The mean action or the likeliest one's index, or None unless `given` is plainly one point.
    fn mode<'py>(&mut self, given: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Self { policy, scratch, point, mode, action } = self;
        if plain_point(given, point).is_none() {
            return Ok(None);
        }
        policy.actor.mode(policy.outputs(point, scratch), &[], mode);
        let Actions::Continuous(bounds) = &policy.actions else {
            return Ok(Some(PyInt::new(given.py(), mode[0] as usize).into_any()));
        };
        policy.actions.to_action(mode, action);
        bounds.clip(action).map_err(raise)?;
        action_array(given.py(), bounds, action).map(Some)
    }
}
