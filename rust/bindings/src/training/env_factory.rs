//! The environments of a set of runs.

mod copies;
mod mapped;
mod switching;

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyList;
use tdzero_core::envs::{ActionBox, Aliased, DynamicsSpec, Env, Finite, Sampler, ShockSampler};

use super::gymnasium::{Gymnasium, Methods, Spaces};
use crate::call::{from_spec, raise};
use crate::models::PyModel;
use crate::user::{Simulator, SimulatorFunctions};
use mapped::Mapped;
use switching::{Switch, Switching};

#[pyclass(frozen, module = "tdzero._core.training")]
pub struct EnvFactory(Kind);

enum Kind {
    Finite {
        sampler: Arc<Sampler>,
        time_limit: Option<u64>,
    },
    /// A model that masks no action, and what the agent sees in each of its states.
    Aliased {
        sampler: Arc<Sampler>,
        observations: Arc<[usize]>,
        time_limit: Option<u64>,
    },
    Shocks {
        sampler: Arc<ShockSampler>,
        time_limit: Option<u64>,
    },
    Dynamics {
        spec: DynamicsSpec,
        bounds: Option<Arc<ActionBox>>,
        time_limit: Option<u64>,
    },
    Simulator(Arc<SimulatorFunctions>),
    /// The bound methods of each run's own copy.
    Gymnasium {
        spaces: Spaces,
        methods: Vec<Arc<Methods>>,
        present: Option<Arc<Py<PyList>>>,
    },
    /// Another environment, seen through a Python function.
    Mapped {
        inner: Py<EnvFactory>,
        function: Arc<Py<PyAny>>,
    },
    /// A factory for each copy that one run steps in Python.
    Copies {
        factories: Vec<Py<EnvFactory>>,
        step_all: Option<copies::StepAll>,
    },
    /// A factory for each run, all stepped in Python.
    PerRun {
        factories: Vec<Py<EnvFactory>>,
        switch: Arc<Switch>,
        labels: Vec<Arc<Py<PyAny>>>,
    },
}

#[pymethods]
impl EnvFactory {
    #[staticmethod]
    fn finite(py: Python, model: &PyModel, time_limit: Option<u64>) -> PyResult<Self> {
        if let Some(sampler) = py.detach(|| ShockSampler::new(&model.model)).map_err(raise)? {
            return Ok(Self(Kind::Shocks { sampler, time_limit }));
        }
        let sampler = model.sampler(py)?;
        Ok(Self(Kind::Finite { sampler, time_limit }))
    }

    #[staticmethod]
    fn aliased(
        py: Python,
        model: &PyModel,
        observations: Vec<usize>,
        time_limit: Option<u64>,
    ) -> PyResult<Self> {
        let (sampler, observations) = (model.sampler(py)?, observations.into());
        Ok(Self(Kind::Aliased { sampler, observations, time_limit }))
    }

    #[staticmethod]
    #[pyo3(signature = (spec, time_limit, action_box=None))]
    fn dynamics(
        spec: &Bound<PyAny>,
        time_limit: Option<u64>,
        action_box: Option<&Bound<PyAny>>,
    ) -> PyResult<Self> {
        let bounds = action_box.map(from_spec).transpose()?;
        Ok(Self(Kind::Dynamics { spec: from_spec(spec)?, bounds, time_limit }))
    }

    #[staticmethod]
    fn simulator(functions: SimulatorFunctions) -> Self {
        Self(Kind::Simulator(Arc::new(functions)))
    }

    /// With `present`, each observation is left unread in that list's one entry.
    #[staticmethod]
    #[pyo3(signature = (spaces, methods, present=None))]
    fn gymnasium(
        spaces: &Bound<PyAny>,
        methods: Vec<Methods>,
        present: Option<Py<PyList>>,
    ) -> PyResult<Self> {
        let (methods, present) =
            (methods.into_iter().map(Arc::new).collect(), present.map(Arc::new));
        Ok(Self(Kind::Gymnasium { spaces: from_spec(spaces)?, methods, present }))
    }

    /// `function(index or point)` gives a state's new index, or its new point as a list.
    #[staticmethod]
    fn mapped(inner: Py<EnvFactory>, function: Py<PyAny>) -> Self {
        Self(Kind::Mapped { inner, function: Arc::new(function) })
    }

    /// `step_all` is a vector environment's: a function that takes every copy's action, and whether
    /// a copy spends the step after an ending on its reset.
    #[staticmethod]
    fn copies(factories: Vec<Py<EnvFactory>>, step_all: Option<(Py<PyAny>, bool)>) -> Self {
        let step_all = step_all.map(|(step, resets_later)| (Arc::new(step), resets_later));
        Self(Kind::Copies { factories, step_all })
    }

    /// `on_switch(position)` is called before a run is stepped, unless it was the last to be. Runs
    /// that number their own states each have `labels`: a function from an index to its state.
    #[staticmethod]
    #[pyo3(signature = (factories, on_switch, labels=Vec::new()))]
    fn per_run(
        factories: Vec<Py<EnvFactory>>,
        on_switch: Py<PyAny>,
        labels: Vec<Py<PyAny>>,
    ) -> Self {
        let labels = labels.into_iter().map(Arc::new).collect();
        Self(Kind::PerRun { factories, switch: Arc::new(Switch::new(on_switch)), labels })
    }

    /// The `labels` of the first run, if it has any.
    #[getter]
    fn labels(&self) -> Option<&Py<PyAny>> {
        let Kind::PerRun { labels, .. } = &self.0 else { return None };
        labels.first().map(|labels| &**labels)
    }
}

impl EnvFactory {
    /// The environment of the run at this position. `informed` says that its learner already
    /// knows `allowed`.
    pub fn start(&self, py: Python, position: usize, informed: bool) -> Box<dyn Env> {
        match &self.0 {
            Kind::Finite { sampler, time_limit } => {
                Finite::start(sampler.clone(), *time_limit, !informed)
            }
            Kind::Aliased { sampler, observations, time_limit } => {
                let env = Finite::start(sampler.clone(), *time_limit, false);
                Box::new(Aliased { env, observations: observations.clone() })
            }
            Kind::Shocks { sampler, time_limit } => sampler.clone().start(*time_limit, !informed),
            Kind::Dynamics { spec, bounds, time_limit } => spec.start(*time_limit, bounds.clone()),
            Kind::Simulator(functions) => Box::new(Simulator::new(functions.clone())),
            Kind::Gymnasium { spaces, methods, present } => {
                Box::new(Gymnasium::new(spaces.clone(), methods[position].clone(), present.clone()))
            }
            Kind::Mapped { inner, function } => {
                Box::new(Mapped::new(inner.get().start(py, position, false), function.clone()))
            }
            Kind::Copies { factories, .. } => factories[0].get().start(py, 0, informed),
            Kind::PerRun { factories, switch, labels } => {
                let env = factories[position].bind(py).get().start(py, 0, informed);
                let labels = labels.get(position).cloned();
                Box::new(Switching { env, position, switch: switch.clone(), labels })
            }
        }
    }

    /// What each state allows, where that is known in advance and masks something.
    pub fn allowed(&self) -> &[bool] {
        match &self.0 {
            Kind::Finite { sampler, .. } => sampler.allowed(),
            Kind::Shocks { sampler, .. } => sampler.allowed(),
            _ => &[],
        }
    }

    pub fn calls_python(&self) -> bool {
        match &self.0 {
            Kind::Gymnasium { .. }
            | Kind::Mapped { .. }
            | Kind::Copies { .. }
            | Kind::PerRun { .. } => true,
            Kind::Simulator(functions) => functions.calls_python(),
            Kind::Finite { .. }
            | Kind::Aliased { .. }
            | Kind::Shocks { .. }
            | Kind::Dynamics { .. } => false,
        }
    }
}
