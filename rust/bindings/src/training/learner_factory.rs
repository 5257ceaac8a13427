//! What the learners of a set of runs start from.

use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use tdzero_core::learner::growing::{self, Growing};
use tdzero_core::learner::{Blueprint, Init, Learner, Spec};
use tdzero_core::memory;
use tdzero_core::schedules::Unit;
use tdzero_core::training::{Curve, Run, RunState};
use tdzero_core::values::Encoder;

use super::callable::Callable;
use super::env_factory::EnvFactory;
use super::features::PyFeatures;
use super::fixed_action::ActionPicker;
use crate::call::{from_spec, raise};
use crate::user::UserHooks;

#[pyclass(module = "tdzero._core.training")]
pub struct LearnerFactory {
    kind: Kind,
    /// The memory that one learner needs.
    pub bytes: f64,
    /// Whether a learner knows from the start which actions its environment allows.
    pub informed: bool,
    calls_python: bool,
    pub picker: Option<ActionPicker>,
    /// What `Learner::grow` takes to add states to a table.
    pub new_values: Vec<f64>,
    bytes_per_row: f64,
    growth: Option<Arc<growing::Spec>>,
}

enum Kind {
    Agent(Arc<Blueprint>),
    Callable(Arc<Py<PyAny>>),
}

#[derive(FromPyObject)]
enum GivenInit<'py> {
    Weights(PyReadonlyArray1<'py, f64>),
    Constant(f64),
}

#[pymethods]
impl LearnerFactory {
    /// `features` come with the coordinates of the finite states. Arrays are flat. With a bonus,
    /// `task` starts the learner of the task's own values.
    #[staticmethod]
    #[pyo3(signature = (spec, factory, features, init, hooks, task=None))]
    fn agent(
        spec: &Bound<PyAny>,
        factory: Option<&EnvFactory>,
        features: Option<(Bound<PyFeatures>, PyReadonlyArray1<f64>)>,
        init: GivenInit,
        hooks: UserHooks,
        task: Option<&Self>,
    ) -> PyResult<Self> {
        let (py, mut spec) = (spec.py(), from_spec::<Spec>(spec)?);
        let plain_features = features.as_ref().is_some_and(|(own, _)| own.get().calls_python());
        let encoder = features.map(|(features, coordinates)| Encoder {
            features: features.get().0.clone(),
            coordinates: coordinates.as_array().iter().copied().collect(),
        });
        let bytes = spec.bytes(encoder.as_ref()) + task.map_or(0.0, |task| task.bytes);
        let bytes_per_row = bytes_per_row(&mut spec) + task.map_or(0.0, |task| task.bytes_per_row);
        let mut new_values = vec![if let GivenInit::Constant(value) = init { value } else { 0.0 }];
        new_values.extend(task.map(|task| task.new_values[0]));
        let informed = encoder.is_none();
        let fix = "use fewer states, features or actions";
        memory::ensure(3.0 * bytes, "the values", fix).map_err(raise)?;
        let init = match init {
            GivenInit::Weights(weights) => Init::Given(weights.as_array().to_vec()),
            GivenInit::Constant(weight) => Init::Constant(weight),
        };
        let allowed = factory.map_or(&[][..], EnvFactory::allowed).to_vec();
        let mut blueprint =
            py.detach(|| Blueprint::new(spec, encoder, init, allowed)).map_err(raise)?;
        let calls_python = plain_features || hooks.calls_python();
        blueprint.hooks = hooks.into_hooks(py)?;
        if let Some(Self { kind: Kind::Agent(task), .. }) = task {
            blueprint.task = Some(task.clone());
        }
        Ok(Self {
            kind: Kind::Agent(Arc::new(blueprint)),
            bytes,
            informed,
            calls_python,
            picker: None,
            new_values,
            bytes_per_row,
            growth: None,
        })
    }

    /// Whether the core has chosen the fast path.
    #[getter]
    fn is_plain(&self) -> bool {
        matches!(&self.kind, Kind::Agent(blueprint) if blueprint.is_plain())
    }

    /// How many of so many runs on one thread the core would play as a group.
    fn group_size(&self, py: Python, factory: &EnvFactory, runs: usize) -> usize {
        let (env, learner) = (factory.start(py, 0, self.informed), self.learner(0, 0));
        let state = RunState::new(0, 0, Curve::new(Unit::Steps, 1), false);
        Run { env, learner, state }.group_size(runs, 1)
    }

    /// Has each state allow only the action that `pick` gives, as for `callable`.
    fn fix_actions(&mut self, pick: Py<PyAny>, actions: usize) {
        (self.picker, self.calls_python) = (Some(ActionPicker(Arc::new(pick), actions)), true);
    }

    /// Has its table grow as states appear. They start at `value`, or else at a constant `init`.
    fn grow(&mut self, spec: &Bound<PyAny>, value: Option<f64>) -> PyResult<()> {
        let mut spec: growing::Spec = from_spec(spec)?;
        spec.values = self.new_values.iter().map(|&init| value.unwrap_or(init)).collect();
        spec.bytes_per_row = self.bytes_per_row;
        self.growth = Some(Arc::new(spec));
        Ok(())
    }

    #[staticmethod]
    fn callable(pick: Py<PyAny>) -> Self {
        Self {
            kind: Kind::Callable(Arc::new(pick)),
            bytes: 0.0,
            informed: false,
            calls_python: true,
            picker: None,
            new_values: Vec::new(),
            bytes_per_row: 0.0,
            growth: None,
        }
    }
}

impl LearnerFactory {
    pub fn learner(&self, seed: u64, run: u64) -> Box<dyn Learner> {
        match &self.kind {
            Kind::Agent(blueprint) => match &self.growth {
                Some(growth) => Growing::around(blueprint.start(seed, run), growth),
                None => blueprint.start(seed, run),
            },
            Kind::Callable(pick) => Box::new(Callable::new(pick.clone())),
        }
    }

    pub fn calls_python(&self) -> bool {
        self.calls_python
    }
}

/// The memory that one more state adds to a table, with its counts if it has a bonus.
fn bytes_per_row(spec: &mut Spec) -> f64 {
    let before = spec.bytes(None);
    spec.shape.rows += 1;
    let added = spec.bytes(None) - before;
    spec.shape.rows -= 1;
    added + spec.bonus.as_ref().map_or(0.0, |_| 16.0 * (2 + spec.shape.actions) as f64)
}
