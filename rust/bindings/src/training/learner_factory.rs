//! What the learners of a set of runs start from.

use std::sync::Arc;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use tdzero_core::learner::growing::{self, Growing};
use tdzero_core::learner::{Blueprint, Init, Learner, Spec, ppo};
use tdzero_core::memory;
use tdzero_core::schedules::Unit;
use tdzero_core::training::{Curve, Run, RunState};
use tdzero_core::values::Encoder;

use super::callable::Callable;
use super::env_factory::EnvFactory;
use super::features::PyFeatures;
use super::fixed_action::ActionPicker;
use super::policy_network::PolicyNetwork;
use crate::call::{from_spec, raise};
use crate::user::UserHooks;

#[pyclass(module = "tdzero._core.training")]
pub struct LearnerFactory {
    kind: Kind,
    /// The memory that one learner needs.
    pub bytes: f64,
    /// Whether a learner knows from the start which actions its environment allows.
    pub informed: bool,
    /// How many copies of its environment a learner steps, if it is one that takes several.
    pub copies: Option<usize>,
    calls_python: bool,
    pub picker: Option<ActionPicker>,
    /// What `Learner::grow` takes to add states to a table.
    pub new_values: Vec<f64>,
    bytes_per_row: f64,
    growth: Option<Arc<growing::Spec>>,
}

enum Kind {
    Agent(Arc<Blueprint>),
    Ppo(Arc<ppo::Blueprint>),
    /// With whether it samples its actions.
    PolicyNetwork(Arc<ppo::Policy>, ppo::Inputs, bool),
    Callable(Arc<Py<PyAny>>),
}

type GivenFeatures<'py> = Option<(Bound<'py, PyFeatures>, PyReadonlyArray1<'py, f64>)>;

/// The encoder, and whether it calls Python.
fn encoder_of(features: GivenFeatures) -> (Option<Encoder>, bool) {
    let calls_python = features.as_ref().is_some_and(|(own, _)| own.get().calls_python());
    let encoder = features.map(|(features, coordinates)| Encoder {
        features: features.get().0.clone(),
        coordinates: coordinates.as_array().iter().copied().collect(),
    });
    (encoder, calls_python)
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
        features: GivenFeatures,
        init: GivenInit,
        hooks: UserHooks,
        task: Option<&Self>,
    ) -> PyResult<Self> {
        let (py, mut spec) = (spec.py(), from_spec::<Spec>(spec)?);
        let (encoder, plain_features) = encoder_of(features);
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
        let made = Self::of(Kind::Agent(Arc::new(blueprint)), calls_python);
        Ok(Self { bytes, informed, new_values, bytes_per_row, ..made })
    }

    #[staticmethod]
    fn ppo(spec: &Bound<PyAny>, features: GivenFeatures) -> PyResult<Self> {
        let (spec, (encoder, calls_python)) = (from_spec::<ppo::Spec>(spec)?, encoder_of(features));
        let (bytes, copies) = (spec.bytes(), Some(spec.copies));
        let fix = "lower envs or horizon, or give features that are fewer inputs";
        memory::ensure(bytes, "the steps of one update", fix).map_err(raise)?;
        let blueprint = ppo::Blueprint::new(spec, encoder).map_err(raise)?;
        Ok(Self { bytes, copies, ..Self::of(Kind::Ppo(Arc::new(blueprint)), calls_python) })
    }

    /// Plays a trained network in states of so many `dimensions`, or 0 for finite ones.
    #[staticmethod]
    fn policy_network(
        network: &PolicyNetwork,
        dimensions: usize,
        features: GivenFeatures,
        samples: bool,
    ) -> Self {
        let (policy, (encoder, calls_python)) = (network.policy.clone(), encoder_of(features));
        let inputs = ppo::Inputs { size: policy.actor.sizes()[0], dimensions, encoder };
        Self::of(Kind::PolicyNetwork(policy, inputs, samples), calls_python)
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
        Self::of(Kind::Callable(Arc::new(pick)), true)
    }
}

impl LearnerFactory {
    fn of(kind: Kind, calls_python: bool) -> Self {
        Self {
            kind,
            bytes: 0.0,
            informed: false,
            copies: None,
            calls_python,
            picker: None,
            new_values: Vec::new(),
            bytes_per_row: 0.0,
            growth: None,
        }
    }

    pub fn learner(&self, seed: u64, run: u64) -> Box<dyn Learner> {
        match &self.kind {
            Kind::Agent(blueprint) => match &self.growth {
                Some(growth) => {
                    let mut learner = blueprint.start(seed, run);
                    learner.refresh();
                    Growing::around(learner, growth)
                }
                None => blueprint.start(seed, run),
            },
            Kind::Ppo(blueprint) => blueprint.start(seed, run),
            Kind::PolicyNetwork(policy, inputs, samples) => {
                policy.player(inputs, *samples, seed, run)
            }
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
