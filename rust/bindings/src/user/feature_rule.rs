//! A user's rule for updating weights on features.
#![allow(unsafe_code)]

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tdzero_core::custom::{Cells, FeatureRuleHook, FeatureStep, Sight, log_row};
use tdzero_core::random::Rng;
use tdzero_core::{Error, Result};

use super::compiled::{Call, Compiled, Trial};
use super::failed_only_compiled;
use super::hooks::view;
use super::stream::Generator;
use crate::call::carry;

/// Changes the cells, and writes the error, or NaN for none.
#[repr(C)]
pub struct UpdateWeights {
    /// A `FeatureStep`.
    step: *const (),
    cells: *const AtomicU64,
    length: usize,
    row: usize,
    rng: *mut Rng,
    error: *mut f64,
}

const _: () = assert!(size_of::<FeatureStep>() == 24 * 8);

impl Call for UpdateWeights {
    const NAME: &str = "update_weights";
}

pub struct UserFeatureRule {
    plain: Py<PyAny>,
    compiled: Option<Compiled<UpdateWeights>>,
    /// Taken for the length of a call, since copies of a run may be calling from other threads.
    spare: Mutex<Option<Generator>>,
}

/// The error, which is NaN if the rule gives none. There is none if the rule fails.
#[inline(always)]
fn update_compiled(
    compiled: &Compiled<UpdateWeights>,
    cells: &Cells,
    step: &FeatureStep,
    rng: &mut Rng,
) -> Option<f64> {
    let mut error = 0.0;
    let mut call = UpdateWeights {
        step: std::ptr::from_ref(step).cast(),
        cells: cells.0.as_ptr(),
        length: cells.0.len(),
        row: log_row(),
        rng,
        error: &raw mut error,
    };
    // SAFETY: every array comes with its true length, against which the function checks each shape
    // that it gives them. It writes only to the cells, `rng` and `error`.
    (unsafe { compiled.call(&mut call) } != 0).then_some(error)
}

/// Copies of its arrays. Only the features that are on are written, so that few pages are touched.
fn sight_in_python<'py>(
    py: Python<'py>,
    sight: Sight,
    width: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let x = PyArray1::<f64>::zeros(py, sight.x.len(), false);
    for (row, given) in x.readwrite().as_slice_mut()?.chunks_mut(width).zip(sight.x.chunks(width)) {
        sight.active.iter().for_each(|&place| row[place as usize] = given[place as usize]);
    }
    let (active, values) =
        (PyArray1::from_slice(py, &sight.active), PyArray1::from_slice(py, &sight.values));
    (sight.state, sight.action, x, active, values).into_bound_py_any(py)
}

fn flat<'py>(py: Python<'py>, cells: &Cells) -> PyResult<Bound<'py, PyAny>> {
    Ok(view(py, cells, [1, 1, cells.0.len()])?.into_any())
}

impl UserFeatureRule {
    pub fn new(plain: Py<PyAny>, compiled: Option<Compiled<UpdateWeights>>) -> Self {
        Self { plain, compiled, spare: Mutex::default() }
    }

    fn update_in_python(
        &self,
        py: Python,
        cells: &Cells,
        step: &FeatureStep,
        rng: &mut Rng,
    ) -> PyResult<f64> {
        let &FeatureStep { terminated, truncated, time, reward, alpha, gamma, .. } = step;
        let [here, next] = [step.here, step.next].map(|end| sight_in_python(py, end, step.width));
        let told = (reward, terminated != 0, truncated != 0, alpha, gamma, time);
        let (cells, here, next) = (flat(py, cells)?, here?, next?);
        let call =
            |rng: &Py<PyAny>| self.plain.call1(py, (cells, step.memory, here, next, told, rng));
        let error: Option<f64> = Generator::lend_spare(py, &self.spare, rng, call)?.extract(py)?;
        Ok(error.unwrap_or(f64::NAN))
    }

    #[inline(never)]
    fn update_plainly(&self, cells: &Cells, step: &FeatureStep, rng: &mut Rng) -> Result<f64> {
        Python::attach(|py| self.update_in_python(py, cells, step, rng)).map_err(carry)
    }

    /// What the plain rule raises, on a step at which the compiled one has failed.
    #[cold]
    #[inline(never)]
    fn failure(&self, cells: &Cells, step: &FeatureStep, rng: &mut Rng) -> Error {
        let replayed = Python::attach(|py| self.update_in_python(py, &cells.clone(), step, rng));
        carry(replayed.err().unwrap_or_else(|| failed_only_compiled("the rule")))
    }

    fn trial<'py>(
        &self,
        py: Python<'py>,
        compiled: &Compiled<UpdateWeights>,
        (cells, step, rng): (&Cells, &FeatureStep, &Rng),
    ) -> PyResult<Option<Trial<'py>>> {
        let outcome = |cells: &Cells, error: f64, rng: &mut Rng| {
            (flat(py, cells)?, error, rng.rand()).into_bound_py_any(py)
        };
        let (ours, mut our_rng) = (cells.clone(), rng.clone());
        let Some(error) = update_compiled(compiled, &ours, step, &mut our_rng) else {
            return Ok(None);
        };
        let (plain, mut plain_rng) = (cells.clone(), rng.clone());
        let plain_error = self.update_in_python(py, &plain, step, &mut plain_rng)?;
        Ok(Some([
            step.memory.into_bound_py_any(py)?,
            outcome(&ours, error, &mut our_rng)?,
            outcome(&plain, plain_error, &mut plain_rng)?,
        ]))
    }
}

impl FeatureRuleHook for UserFeatureRule {
    fn update(&self, cells: &Cells, step: &FeatureStep, rng: &mut Rng) -> Result<f64> {
        let Some(compiled) = &self.compiled else { return self.update_plainly(cells, step, rng) };
        if compiled.check_is_due(step.time) {
            compiled.check(step.time, |py| self.trial(py, compiled, (cells, step, rng)))?;
        }
        let mut before = rng.clone();
        let error = update_compiled(compiled, cells, step, rng);
        error.ok_or_else(|| self.failure(cells, step, &mut before))
    }
}
