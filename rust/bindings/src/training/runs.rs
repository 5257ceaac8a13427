//! A set of runs: starting, advancing, copying and reading them.

use numpy::{IntoPyArray, PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Deserialize;
use tdzero_core::envs::{Ending, Env};
use tdzero_core::job::Job;
use tdzero_core::play::Measure;
use tdzero_core::schedules::Unit;
use tdzero_core::training::{Curve, Run, RunState, TransitionLog, finish_all};
use tdzero_core::values::Snapshot;
use tdzero_core::{Result, files, memory, random};

use super::env_factory::EnvFactory;
use super::fixed_action::ActionPicker;
use super::learner_factory::LearnerFactory;
use crate::call::{attached_call, from_spec, guarded, long_call, raise};
use crate::file::{read_from, write_to};

/// What a run needs besides its values, its curve and its log.
const RUN_OVERHEAD_BYTES: f64 = 2000.0;
/// A thread makes runs of about this much memory between two looks for Ctrl-C.
const BYTES_BUILT_AT_ONCE: f64 = 5e5;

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
    /// The coordinates of a continuous action, and otherwise 0.
    #[serde(default)]
    action_size: usize,
}

#[pyclass(module = "tdzero._core.training")]
pub struct Runs {
    runs: Vec<Run>,
    learner_bytes: f64,
    logged_step_bytes: f64,
    informed: bool,
    copies: Option<usize>,
    new_values: Vec<f64>,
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
            logged_step_bytes: TransitionLog::bytes_per_step(plan.dimensions, plan.action_size),
            informed: start.informed,
            copies: start.copies,
            new_values: start.new_values.clone(),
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
        made.runs = made.build(py, factory, plan.runs, threads, |position, env, job| {
            let run = plan.first_run + position as u64;
            let state = RunState::new(seed, run, Curve::new(plan.unit, plan.points), plan.record);
            let mut run = Run { env, learner: start.learner(seed, run), state };
            run.initialise(job).map(|()| run)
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
            log.as_ref().map_or(0, |_| length),
        )?;
        let copy = |position: usize, env, _: &Job| self.runs[chosen[position]].duplicate(env);
        Ok(Self {
            runs: self.build(py, factory, chosen.len(), threads, copy)?,
            culprit: None,
            picker: self.picker.clone(),
            new_values: self.new_values.clone(),
            ..*self
        })
    }

    /// Exchanges its runs from position `first` on with all of `other`'s.
    fn swap(&mut self, first: usize, other: &mut Self) {
        self.runs[first..][..other.runs.len()].swap_with_slice(&mut other.runs);
    }

    /// Has its fresh runs go on from the chosen ones of `old`, which had another environment.
    ///
    /// An episode goes on if `closed` is given and does not flag its state. Any other is truncated.
    /// `rows` is the number of states, if tables must grow to it.
    fn take_over(
        &mut self,
        py: Python,
        old: &Self,
        chosen: Vec<usize>,
        closed: Option<Vec<bool>>,
        rows: Option<usize>,
        threads: usize,
    ) -> PyResult<()> {
        let threads = if self.calls_python { 1 } else { threads };
        long_call(py, threads, None, |job| {
            job.for_each(self.runs.iter_mut().zip(chosen), |(run, position)| {
                let old = &old.runs[position];
                let saved = rows.map_or_else(
                    || old.learner.save(),
                    |rows| {
                        let mut grown = old.learner.duplicate();
                        grown.grow(rows, &self.new_values);
                        grown.save()
                    },
                );
                run.learner.load(&saved)?;
                take_place(run, old, closed.as_deref())?;
                job.tick(0)
            })
        })?
        .map_err(raise)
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
        for (run, goal) in runs.iter_mut().zip(goals) {
            run.state.goal.1 = goal;
            settle(&mut run.state);
        }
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
        let log = log.columns();
        let bytes = 2.0 * log.actions.length() as f64 * self.logged_step_bytes;
        memory::ensure(bytes, "a copy of the transitions", "free some memory").map_err(raise)?;
        let columns = PyDict::new(py);
        columns.set_item("states", log.states.joined().into_pyarray(py))?;
        if log.continuous_actions.length() > 0 {
            columns.set_item("actions", log.continuous_actions.joined().into_pyarray(py))?;
        } else {
            columns.set_item("actions", log.actions.joined().into_pyarray(py))?;
        }
        columns.set_item("rewards", log.rewards.joined().into_pyarray(py))?;
        columns.set_item("next_states", log.next_states.joined().into_pyarray(py))?;
        columns.set_item("terminated", log.terminated.joined().into_pyarray(py))?;
        columns.set_item("truncated", log.truncated.joined().into_pyarray(py))?;
        if log.allowed.length() > 0 {
            columns.set_item("allowed", log.allowed.joined().into_pyarray(py))?;
            columns.set_item("next_allowed", log.next_allowed.joined().into_pyarray(py))?;
        }
        if let Some(rounds) = &self.runs[position].state.rounds {
            columns.set_item("episodes", PyArray1::from_slice(py, &rounds.recorded))?;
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
        read_from(file, |source| self.runs[position].read(source))?;
        settle(&mut self.runs[position].state);
        Ok(())
    }
}

/// Readies a run that has stopped for being kept and copied.
fn settle(state: &mut RunState) {
    if state.remaining() == 0 {
        state.curve.shrink_to_fit();
    }
    state.log.iter_mut().for_each(TransitionLog::share);
}

/// Gives a run the counts and records of `old`, and its place in the episode if it can go on.
fn take_place(run: &mut Run, old: &Run, closed: Option<&[bool]>) -> Result<()> {
    run.state = old.state.clone();
    let place = old.env.save();
    let goes_on = match closed {
        None => false,
        Some([]) => true,
        Some(_) if run.env.as_copies().is_some() => false,
        // Only a finite model has such flags, and its place is the number of a state.
        Some(closed) => !closed[files::from_bytes::<usize>(&place)?],
    };
    let RunState { loop_state, curve, log, rounds, .. } = &mut run.state;
    if goes_on {
        run.env.load(&place)?;
    } else if rounds.is_some() {
        run.leave_rounds()?;
    } else if loop_state.stats.age() > 0 {
        run.learner.leave()?;
        loop_state.stats.count_episode(Ending::Truncated);
        curve.note(&loop_state.stats);
        log.iter_mut().for_each(TransitionLog::truncate_episode);
    }
    Ok(())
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
        let curve = (marks + 1) as f64 * Curve::BYTES_PER_POINT;
        let log = 2.0 * recorded_steps as f64 * self.logged_step_bytes;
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
        make: impl Fn(usize, Box<dyn Env>, &Job) -> Result<Run> + Sync,
    ) -> PyResult<Vec<Run>> {
        let mut envs = Vec::from_iter((0..count).map(|position| {
            let env = factory.start_for(py, position, self.informed, self.copies);
            Some(match &self.picker {
                Some(picker) => picker.around(env),
                None => env,
            })
        }));
        let mut slots = Vec::from_iter((0..count).map(|_| None));
        let size = (BYTES_BUILT_AT_ONCE / (self.learner_bytes + RUN_OVERHEAD_BYTES)) as usize + 1;
        let groups = (0..).step_by(size).zip(envs.chunks_mut(size).zip(slots.chunks_mut(size)));
        let threads = if count <= size { 1 } else { threads };
        long_call(py, threads, None, |job| {
            job.for_each(groups, |(first, (envs, slots))| {
                for ((position, env), slot) in (first..).zip(envs).zip(slots) {
                    *slot = env.take().map(|env| make(position, env, job)).transpose()?;
                }
                job.tick(0)
            })
        })?
        .map_err(raise)?;
        // Unlike `flatten`, this reuses the memory of the slots.
        Ok(slots.into_iter().map_while(|slot| slot).collect())
    }
}
