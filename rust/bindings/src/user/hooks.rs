//! A user's policy and update rule.
#![allow(unsafe_code)]

use std::array;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use numpy::ndarray::ArrayView3;
use numpy::{PyArray1, PyArray3};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tdzero_core::custom::{Cells, Hooks, PolicyHook, PolicyRows, RuleHook, RuleStep, RuleSteps};
use tdzero_core::envs::{Column, WIDTH};
use tdzero_core::random::Rng;
use tdzero_core::{Error, Result};

use super::calls::{Update, Weigh};
use super::compiled::{Compiled, Trial};
use super::failed_only_compiled;
use super::feature_rule::{UpdateWeights, UserFeatureRule};
use super::stream::Generator;
use crate::call::carry;

/// Each is a plain function that checks what the user's returns, and perhaps its compiled twin.
pub struct UserHooks {
    policy: Option<(Py<PyAny>, Option<Compiled<Weigh>>)>,
    rule: Option<(Py<PyAny>, Option<Compiled<Update>>)>,
    feature_rule: Option<(Py<PyAny>, Option<Compiled<UpdateWeights>>)>,
    hears_of_leaving: bool,
    keeps_last_step: bool,
}

impl FromPyObject<'_, '_> for UserHooks {
    type Error = PyErr;

    fn extract(hooks: Borrowed<PyAny>) -> PyResult<Self> {
        let get = |name: &str| hooks.call_method1("get", (name,));
        Ok(Self {
            policy: get("policy")?.extract()?,
            rule: get("rule")?.extract()?,
            feature_rule: get("feature_rule")?.extract()?,
            hears_of_leaving: get("hears_of_leaving")?.is_truthy()?,
            keeps_last_step: get("keeps_last_step")?.is_truthy()?,
        })
    }
}

impl UserHooks {
    /// Whether work should stay on the calling thread, with the GIL.
    pub fn calls_python(&self) -> bool {
        matches!(self.policy, Some((_, None)))
            || matches!(self.rule, Some((_, None)))
            || matches!(self.feature_rule, Some((_, None)))
    }

    pub fn into_hooks(self, py: Python) -> PyResult<Hooks> {
        let Self { hears_of_leaving, keeps_last_step, .. } = self;
        let mut hooks = Hooks { hears_of_leaving, keeps_last_step, ..Hooks::default() };
        if let Some((plain, compiled)) = self.feature_rule {
            hooks.feature_rule = Some(Arc::new(UserFeatureRule::new(plain, compiled)));
        }
        if let Some((plain, compiled)) = self.policy {
            hooks.policy = Some(Arc::new(UserPolicy { plain, compiled }));
        }
        if let Some((plain, compiled)) = self.rule {
            hooks.rule = Some(Arc::new(UserRule {
                plain,
                compiled,
                spare: Some(Generator::new(py)?).into(),
            }));
        }
        Ok(hooks)
    }
}

struct UserPolicy {
    plain: Py<PyAny>,
    compiled: Option<Compiled<Weigh>>,
}

impl UserPolicy {
    fn weigh_in_python(
        &self,
        py: Python,
        values: &[f64],
        counts: &[u64],
        step: u64,
    ) -> PyResult<Vec<f64>> {
        let counts = PyArray1::from_iter(py, counts.iter().map(|&count| count as i64));
        self.plain.call1(py, (PyArray1::from_slice(py, values), counts, step))?.extract(py)
    }
}

impl PolicyHook for UserPolicy {
    fn weigh(&self, values: &[f64], counts: &[u64], step: u64, weights: &mut [f64]) -> Result<()> {
        if let Some(compiled) = &self.compiled
            && compiled.weigh_one(values, counts, step, weights)
        {
            if !compiled.check_is_due(step) {
                return Ok(());
            }
            return compiled.check(step, |py| {
                let plain = self.weigh_in_python(py, values, counts, step)?;
                let [ours, plain] = [&*weights, &plain].map(|row| (row,).into_bound_py_any(py));
                Ok(Some([values.into_bound_py_any(py)?, ours?, plain?]))
            });
        }
        let in_python = |py: Python| {
            weights.copy_from_slice(&self.weigh_in_python(py, values, counts, step)?);
            self.compiled.as_ref().map_or(Ok(()), |_| Err(failed_only_compiled("the policy")))
        };
        Python::attach(in_python).map_err(carry)
    }

    fn is_compiled(&self) -> bool {
        self.compiled.is_some()
    }

    fn weigh_all(&self, rows: &PolicyRows, out: &mut [f64]) -> bool {
        let Some(compiled) = &self.compiled else { return false };
        if rows.steps.first().is_none_or(|&first| !compiled.check_is_due(first)) {
            return compiled.weigh_all(rows, out);
        }
        let (mut counts, mut weights) = (rows.counts.chunks(rows.actions), vec![0.0; rows.actions]);
        let lanes = (0..WIDTH).filter(|lane| rows.lanes >> lane & 1 == 1);
        lanes.zip(rows.steps).all(|(lane, &step)| {
            let values = Vec::from_iter(rows.places(lane).map(|place| rows.values[place]));
            let weighed =
                self.weigh(&values, counts.next().unwrap_or_default(), step, &mut weights);
            rows.places(lane).zip(&weights).for_each(|(place, &weight)| out[place] = weight);
            weighed.is_ok()
        })
    }
}

struct UserRule {
    plain: Py<PyAny>,
    compiled: Option<Compiled<Update>>,
    /// Taken for the length of a call, since copies of a run may be calling from other threads.
    spare: std::sync::Mutex<Option<Generator>>,
}

/// Keeps cells alive for as long as Python has a view of them.
#[pyclass(frozen, module = "tdzero._core.training")]
struct CellsOwner(Arc<[AtomicU64]>);

pub(super) fn view<'py>(
    py: Python<'py>,
    cells: &Cells,
    shape: [usize; 3],
) -> PyResult<Bound<'py, PyArray3<f64>>> {
    let owner = Bound::new(py, CellsOwner(cells.0.clone()))?;
    let cells = &owner.get().0;
    assert_eq!(shape.iter().product::<usize>(), cells.len());
    // SAFETY: an `AtomicU64` has the layout of an `f64` and may be written through `&`, the shape
    // fits, and the array holds `owner`. A copy instead would cost the whole table at every step.
    Ok(unsafe {
        let view = ArrayView3::from_shape_ptr(shape, cells.as_ptr().cast::<f64>());
        PyArray3::borrow_from_array(&view, owner.into_any())
    })
}

impl UserRule {
    fn update_in_python(
        &self,
        py: Python,
        cells: &Cells,
        step: &RuleStep,
        rng: &mut Rng,
    ) -> PyResult<Option<f64>> {
        let RuleStep { state, action, next_state, next_action, time, reward, alpha, gamma, .. } =
            *step;
        let (terminated, truncated) = (step.terminated, step.truncated);
        let told = (
            state,
            action,
            reward,
            next_state,
            next_action,
            terminated,
            truncated,
            alpha,
            gamma,
            time,
        );
        let tables = view(py, cells, step.shape)?;
        let call = |rng: &Py<PyAny>| self.plain.call1(py, (tables, told, rng));
        Generator::lend_spare(py, &self.spare, rng, call)?.extract(py)
    }

    /// What the plain rule raises, on a step at which the compiled one has failed.
    #[cold]
    fn failure(&self, cells: &Cells, step: &RuleStep, rng: &Rng) -> Error {
        let replayed =
            Python::attach(|py| self.update_in_python(py, &cells.clone(), step, &mut rng.clone()));
        carry(replayed.err().unwrap_or_else(|| failed_only_compiled("the rule")))
    }

    fn trial<'py>(
        &self,
        py: Python<'py>,
        compiled: &Compiled<Update>,
        (cells, step, rng): (&Cells, &RuleStep, &Rng),
    ) -> PyResult<Option<Trial<'py>>> {
        let outcome = |cells: &Cells, error: f64, rng: &mut Rng| {
            (view(py, cells, step.shape)?, error, rng.rand()).into_bound_py_any(py)
        };
        let (ours, mut our_rng) = (cells.clone(), rng.clone());
        let Some(error) = update_one(compiled, &ours, step, &mut our_rng) else { return Ok(None) };
        let (plain, mut plain_rng) = (cells.clone(), rng.clone());
        let plain_error = self.update_in_python(py, &plain, step, &mut plain_rng)?;
        Ok(Some([
            (step.state, step.action).into_bound_py_any(py)?,
            outcome(&ours, error, &mut our_rng)?,
            outcome(&plain, plain_error.unwrap_or(f64::NAN), &mut plain_rng)?,
        ]))
    }
}

/// The error, which is NaN if the rule gives none.
#[inline]
fn update_one(
    rule: &Compiled<Update>,
    cells: &Cells,
    step: &RuleStep,
    rng: &mut Rng,
) -> Option<f64> {
    let mut error = [0.0];
    let done =
        step.as_group(cells, |steps| rule.update(steps, 0, array::from_mut(rng), &mut error));
    (done == 1).then_some(error[0])
}

impl RuleHook for UserRule {
    fn update(&self, cells: &Cells, step: &RuleStep, rng: &mut Rng) -> Result<Option<f64>> {
        let Some(compiled) = &self.compiled else {
            return Python::attach(|py| self.update_in_python(py, cells, step, rng)).map_err(carry);
        };
        if compiled.check_is_due(step.time) {
            compiled.check(step.time, |py| self.trial(py, compiled, (cells, step, rng)))?;
        }
        let error = update_one(compiled, cells, step, rng);
        Ok(Some(error.ok_or_else(|| self.failure(cells, step, rng))?).filter(|x| !x.is_nan()))
    }

    fn is_compiled(&self) -> bool {
        self.compiled.is_some()
    }

    fn update_all(
        &self,
        (cells, steps): (&[&Cells], &RuleSteps<WIDTH>),
        rngs: &mut Column<Rng>,
        errors: &mut Column<f64>,
        failures: &mut Vec<(usize, Error)>,
    ) {
        let Some(compiled) =
            self.compiled.as_ref().filter(|rule| !rule.check_is_due(steps.time(0)))
        else {
            for (lane, cells) in cells.iter().enumerate() {
                let updated = self.update(cells, &steps.of_lane(lane), &mut rngs[lane]);
                failures.extend(updated.err().map(|error| (lane, error)));
            }
            return;
        };
        let mut lane = compiled.update(steps, 0, rngs, errors);
        while let Some(failed) = cells.get(lane) {
            failures.push((lane, self.failure(failed, &steps.of_lane(lane), &rngs[lane])));
            lane = compiled.update(steps, lane + 1, rngs, errors);
        }
    }
}

/// The row of the log that this thread is replaying.
#[pyfunction]
pub fn log_row() -> usize {
    tdzero_core::custom::log_row()
}
