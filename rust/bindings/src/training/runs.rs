//! A set of runs: starting, advancing, copying and reading them.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Deserialize;
use tdzero_core::envs::Env;
use tdzero_core::job::Job;
use tdzero_core::play::{EpisodeStats, Measure};
use tdzero_core::schedules::Unit;
use tdzero_core::training::{Curve, Run, RunState, TransitionLog, finish_all};
use tdzero_core::values::Snapshot;
use tdzero_core::{Result, memory, random};

use super::env_factory::EnvFactory;
use super::fixed_action::ActionPicker;
use super::learner_factory::LearnerFactory;
use crate::call::{attached_call, from_spec, guarded, long_call, raise};
use crate::file::{read_from, write_to};

/// What a run needs besides its values, its curve and its log.
const RUN_OVERHEAD_BYTES: f64 = 2000.0;

#[derive(Deserialize)]
struct Plan {
    seed: u64,
    /// Whether to draw from the seed's evaluation streams.
    evaluation: bool,
    first_run: u64,
    runs: usize,
    unit: Unit,
    points: usize,
    record: bool,
    dimensions: usize,
}

#[pyclass(module = "tdzero._core.training")]
pub struct Runs {
    runs: Vec<Run>,
    learner_bytes: f64,
    dimensions: usize,
    informed: bool,
    picker: Option<ActionPicker>,
    #[pyo3(get)]
    calls_python: bool,
    /// The position of the run whose error stopped the last `finish`.
    #[pyo3(get)]
    culprit: Option<usize>,
}

type Floats<'py> = Bound<'py, PyArray1<f64>>;

#[pymethods]
impl Runs {
    #[new]
    fn new(
        factory: &EnvFactory,
        start: &LearnerFactory,
        plan: &Bound<PyAny>,
        length: u64,
        threads: usize,
    ) -> PyResult<Self> {
        let (py, plan) = (plan.py(), from_spec::<Plan>(plan)?);
        let mut made = Self {
            runs: Vec::new(),
            learner_bytes: start.bytes,
            dimensions: plan.dimensions,
            informed: start.informed,
            picker: start.picker.clone(),
            calls_python: factory.calls_python() || start.calls_python(),
            culprit: None,
        };
        made.ensure_room(
            plan.runs,
            length.min(plan.points as u64),
            if plan.record { length } else { 0 },
        )?;
        let seed = if plan.evaluation { random::evaluation_seed(plan.seed) } else { plan.seed };
        made.runs = made.build(py, factory, plan.runs, threads, |position, env| {
            let run = plan.first_run + position as u64;
            let state = RunState::new(seed, run, Curve::new(plan.unit, plan.points), plan.record);
            Ok(Run { env, learner: start.learner(seed, run), state })
        })?;
        Ok(made)
    }

    /// Copies of the chosen runs, which go on in `factory` for about `length` more.
    fn duplicate(
        &self,
        py: Python,
        factory: &EnvFactory,
        chosen: Vec<usize>,
        length: u64,
        threads: usize,
    ) -> PyResult<Self> {
        let RunState { curve, log, loop_state, .. } = &self.runs[chosen[0]].state;
        let total = loop_state.stats.steps.saturating_add(length);
        self.ensure_room(
            chosen.len(),
            total.min(curve.points as u64),
            log.as_ref().map_or(0, |_| total),
        )?;
        let copy = |position: usize, env| self.runs[chosen[position]].duplicate(env);
        Ok(Self {
            runs: self.build(py, factory, chosen.len(), threads, copy)?,
            culprit: None,
            picker: self.picker.clone(),
            ..*self
        })
    }

    /// Gives every run a budget of so much more.
    fn allow(&mut self, unit: &Bound<PyAny>, more: u64) -> PyResult<()> {
        let unit = from_spec(unit)?;
        self.runs.iter_mut().for_each(|run| run.state.allow(unit, more));
        Ok(())
    }

    /// The unit of the budget, and how much is left of it over all runs.
    fn remaining<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, u128)> {
        let left = self.runs.iter().map(|run| u128::from(run.state.remaining())).sum();
        Ok((pythonize::pythonize(py, &self.runs[0].state.goal.0)?, left))
    }

    /// Spends the budget, but goes no further than `pause` in its unit. `cap` limits an episode's
    /// steps where the budget is in episodes.
    fn finish(
        &mut self,
        py: Python,
        cap: u64,
        threads: usize,
        progress: Py<PyAny>,
        pause: Option<u64>,
    ) -> PyResult<()> {
        let Self { runs, culprit, calls_python, .. } = self;
        let goals = Vec::from_iter(runs.iter().map(|run| run.state.goal.1));
        runs.iter_mut()
            .for_each(|run| run.state.goal.1 = run.state.goal.1.min(pause.unwrap_or(u64::MAX)));
        let work = |job: &Job| *culprit = finish_all(job, runs, cap);
        let finished = if *calls_python {
            attached_call(1, Some(&progress), work)
        } else {
            long_call(py, threads, Some(&progress), work)
        };
        runs.iter_mut().zip(goals).for_each(|(run, goal)| run.state.goal.1 = goal);
        finished
    }

    /// For each chosen run: its steps, its episodes, and whether an error stopped it mid-step.
    fn status(&self, chosen: Vec<usize>) -> Vec<(u64, u64, bool)> {
        let status = |state: &RunState| {
            (state.loop_state.stats.steps, state.loop_state.stats.episodes, state.broken)
        };
        chosen.iter().map(|&position| status(&self.runs[position].state)).collect()
    }

    /// The width of the chosen runs' windows, and how far the furthest has come.
    fn extent(&self, chosen: Vec<usize>) -> (u64, u64) {
        let state = chosen.iter().map(|&position| &self.runs[position].state);
        state.fold((1, 0), |(width, length), state| {
            let reached = state.position(state.curve.unit);
            (width.max(state.curve.width(&state.loop_state.stats)), length.max(reached))
        })
    }

    /// The chosen runs' curves, one after another.
    fn curves<'py>(
        &self,
        measure: &Bound<'py, PyAny>,
        chosen: Vec<usize>,
    ) -> PyResult<Floats<'py>> {
        let (width, length) = self.extent(chosen.clone());
        let (py, points) = (measure.py(), length.div_ceil(width) as usize);
        let measure: Measure = from_spec(measure)?;
        let bytes = 8.0 * chosen.len() as f64 * points as f64;
        memory::ensure(bytes, "these curves", "read a slice of the runs").map_err(raise)?;
        let curves = PyArray1::zeros(py, chosen.len() * points, false);
        let mut writing = curves.readwrite();
        for (&position, out) in chosen.iter().zip(writing.as_slice_mut()?.chunks_mut(points.max(1)))
        {
            let RunState { curve, loop_state, .. } = &self.runs[position].state;
            guarded(|| curve.read(&loop_state.stats, width, measure, out))?;
        }
        Ok(curves)
    }

    /// What a run has learned, by name, and its masks if any action is masked.
    fn snapshot<'py>(&self, py: Python<'py>, position: usize) -> PyResult<Bound<'py, PyAny>> {
        memory::ensure(self.learner_bytes, "a copy of the values", "free some memory")
            .map_err(raise)?;
        snapshot_arrays(py, guarded(|| self.runs[position].learner.snapshot())?)
    }

    /// The same for the values that it acts on, which hold its bonus.
    fn exploring_snapshot<'py>(&self, py: Python<'py>, run: usize) -> PyResult<Bound<'py, PyAny>> {
        snapshot_arrays(py, guarded(|| self.runs[run].learner.exploring_snapshot())?)
    }

    /// The steps that a run with a bonus has taken from each cell of its map.
    fn visits<'py>(&self, py: Python<'py>, position: usize) -> Option<Bound<'py, PyArray1<u64>>> {
        let bonuses = self.runs[position].learner.bonuses()?;
        Some(PyArray1::from_slice(py, bonuses.visits()))
    }

    /// The columns of a run's transitions, if they were recorded.
    fn log<'py>(&self, py: Python<'py>, position: usize) -> PyResult<Option<Bound<'py, PyDict>>> {
        let Some(log) = &self.runs[position].state.log else { return Ok(None) };
        let bytes = 2.0 * log.actions.len() as f64 * TransitionLog::bytes_per_step(self.dimensions);
        memory::ensure(bytes, "a copy of the transitions", "free some memory").map_err(raise)?;
        let columns = PyDict::new(py);
        columns.set_item("states", PyArray1::from_slice(py, &log.states))?;
        columns.set_item("actions", PyArray1::from_slice(py, &log.actions))?;
        columns.set_item("rewards", PyArray1::from_slice(py, &log.rewards))?;
        columns.set_item("next_states", PyArray1::from_slice(py, &log.next_states))?;
        columns.set_item("terminated", PyArray1::from_slice(py, &log.terminated))?;
        columns.set_item("truncated", PyArray1::from_slice(py, &log.truncated))?;
        if !log.allowed.is_empty() {
            columns.set_item("allowed", PyArray1::from_slice(py, &log.allowed))?;
            columns.set_item("next_allowed", PyArray1::from_slice(py, &log.next_allowed))?;
        }
        Ok(Some(columns))
    }

    fn save_learner(&self, position: usize) -> Vec<u8> {
        self.runs[position].learner.save()
    }

    fn write(&self, position: usize, file: &Bound<PyAny>) -> PyResult<()> {
        write_to(file, |out| self.runs[position].write(out))
    }

    fn read(&mut self, position: usize, file: &Bound<PyAny>) -> PyResult<()> {
        // The saved learner is made before the fresh one is dropped.
        memory::ensure(1.2 * self.learner_bytes, "loading a run", "free some memory")
            .map_err(raise)?;
        read_from(file, |source| self.runs[position].read(source))
    }
}

pub fn snapshot_arrays(py: Python, snapshot: Snapshot) -> PyResult<Bound<PyAny>> {
    let parts = PyDict::new(py);
    for (name, part) in [("values", snapshot.weights)].into_iter().chain(snapshot.parts) {
        parts.set_item(name, part.into_pyarray(py))?;
    }
    (parts, snapshot.allowed.into_pyarray(py)).into_bound_py_any(py)
}

impl Runs {
    fn ensure_room(&self, runs: usize, marks: u64, recorded_steps: u64) -> PyResult<()> {
        let curve = (marks + 1) as f64 * size_of::<EpisodeStats>() as f64;
        let log = 2.0 * recorded_steps as f64 * TransitionLog::bytes_per_step(self.dimensions);
        let bytes = runs as f64 * (self.learner_bytes + curve + log + RUN_OVERHEAD_BYTES);
        let fix = if log > 0.0 {
            "lower runs or the budget, or leave record=False"
        } else {
            "lower runs or points"
        };
        memory::ensure(bytes, &format!("{runs} runs"), fix).map_err(raise)
    }

    /// Makes each run from its position and a fresh environment, on threads where there is enough
    /// memory to fill.
    fn build(
        &self,
        py: Python,
        factory: &EnvFactory,
        count: usize,
        threads: usize,
        make: impl Fn(usize, Box<dyn Env>) -> Result<Run> + Sync,
    ) -> PyResult<Vec<Run>> {
        let envs = Vec::from_iter((0..count).map(|position| {
            let env = factory.start(py, position, self.informed);
            match &self.picker {
                Some(picker) => picker.around(env),
                None => env,
            }
        }));
        let mut slots = Vec::from_iter((0..count).map(|_| None));
        let threads = if count as f64 * self.learner_bytes < 1e6 { 1 } else { threads };
        long_call(py, threads, None, |job| {
            job.for_each(envs.into_iter().zip(&mut slots).enumerate(), |(position, (env, slot))| {
                *slot = Some(make(position, env)?);
                job.tick(0)
            })
        })?
        .map_err(raise)?;
        Ok(slots.into_iter().flatten().collect())
    }
}
