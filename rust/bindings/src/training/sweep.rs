//! The runs of many settings in one call. A run lives only while a thread plays its group.

use std::sync::Mutex;

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use serde::Deserialize;
use tdzero_core::job::Job;
use tdzero_core::play::{EpisodeStats, Measure};
use tdzero_core::schedules::Unit;
use tdzero_core::training::{Curve, Run, RunState, finish_each};
use tdzero_core::{Error, Result, memory};

use super::env_factory::EnvFactory;
use super::learner_factory::LearnerFactory;
use crate::call::{attached_call, from_spec, long_call, raise};

const MEASURES: [Measure; 4] =
    [Measure::Returns, Measure::Lengths, Measure::Terminated, Measure::RewardRate];

/// A group's runs finish together, so an interruption loses them all. This many steps take a few
/// seconds.
const GROUP_STEPS: u64 = 1 << 28;
/// What an episode is taken to last, for that limit.
const EPISODE_STEPS: u64 = 100;
const GROUP_BYTES: f64 = 64e6;

#[derive(Deserialize)]
struct Plan {
    seed: u64,
    unit: Unit,
    length: u64,
    /// The end of the budget, which has means of its own.
    last: u64,
    cap: u64,
    /// With so many points on its curve, each run is handed back in its saved form.
    keep: Option<usize>,
}

/// As `tdzero.sweeps.status` numbers them.
#[derive(Clone, Copy, Default)]
enum Status {
    #[default]
    Waiting,
    Finished,
    Diverged,
    Endless,
    Stalled,
}

#[derive(Clone, Default)]
struct Summary {
    status: Status,
    means: [[f64; MEASURES.len()]; 2],
    saved: Option<Vec<u8>>,
}

type Summaries<'py> =
    (Bound<'py, PyArray1<u8>>, Bound<'py, PyArray1<f64>>, Vec<Vec<u8>>, Option<PyErr>);

/// The memory that one learner needs.
#[pyfunction]
pub fn learner_bytes(start: &LearnerFactory) -> f64 {
    start.bytes
}

/// Plays blocks of runs, each given by its start, its first run and its count.
///
/// Returns each run's status and means, the finished runs if they are kept, and the exception that
/// cut the work short, if any.
#[pyfunction]
pub fn sweep<'py>(
    factory: &EnvFactory,
    blocks: Vec<(PyRef<'py, LearnerFactory>, u64, u64)>,
    plan: &Bound<'py, PyAny>,
    threads: usize,
    progress: Py<PyAny>,
) -> PyResult<Summaries<'py>> {
    let (py, plan) = (plan.py(), from_spec::<Plan>(plan)?);
    let mut tasks = Vec::new();
    for (start, first, count) in &blocks {
        for number in *first..first + count {
            let start = &**start;
            let mut env = factory.start_for(py, tasks.len(), start.informed, start.copies);
            if let Some(picker) = &start.picker {
                env = picker.around(env);
            }
            tasks.push((start, number, env));
        }
    }
    let calls_python = factory.calls_python() || tasks.iter().any(|task| task.0.calls_python());
    let threads = if calls_python { 1 } else { threads.min(tasks.len()) };
    let largest = tasks.iter().map(|task| task.0.bytes).fold(0.0, f64::max);
    memory::ensure(threads as f64 * largest, "a run on each thread", "lower threads")
        .map_err(raise)?;

    let mut summaries = vec![Summary::default(); tasks.len()];
    let steps =
        plan.length.saturating_mul(if plan.unit == Unit::Steps { 1 } else { EPISODE_STEPS });
    let most = ((GROUP_STEPS / steps.max(1)) as usize).min((GROUP_BYTES / largest) as usize).max(1);
    let count = tasks.len().min(most.saturating_mul(threads));
    let waiting = Mutex::new(tasks.into_iter().zip(&mut summaries));
    let next_run = || {
        let ((start, number, env), summary) =
            waiting.lock().expect("no lock holder panics").next()?;
        let curve = Curve::new(plan.unit, plan.keep.unwrap_or(1));
        let state = RunState::new(plan.seed, number, curve, false);
        Some((Run { env, learner: start.learner(plan.seed, number), state }, summary))
    };
    let work = |job: &Job| {
        job.for_each(0..threads, |_| {
            let (mut runs, mut summaries) = (Vec::new(), Vec::new());
            loop {
                while let Some((mut run, summary)) = next_run() {
                    let size = run.group_size(count, threads);
                    runs.push(run);
                    summaries.push(summary);
                    if runs.len() >= size {
                        break;
                    }
                }
                if runs.is_empty() {
                    return Ok(());
                }
                let played = play(job, &mut runs, &plan)?;
                summaries.drain(..).zip(played).for_each(|(summary, played)| *summary = played);
                job.tick(runs.drain(..).len() as u64)?;
            }
        })
    };
    // An error inside is the job's own, which the call returns.
    let outcome = if calls_python {
        attached_call(1, Some(&progress), work)
    } else {
        long_call(py, threads, Some(&progress), work)
    };
    drop(waiting);
    let status = Vec::from_iter(summaries.iter().map(|summary| summary.status as u8));
    let means = Vec::from_iter(summaries.iter().flat_map(|run| run.means.into_iter().flatten()));
    let saved = summaries.into_iter().filter_map(|summary| summary.saved).collect();
    Ok((status.into_pyarray(py), means.into_pyarray(py), saved, outcome.err()))
}

fn play(job: &Job, runs: &mut [Run], plan: &Plan) -> Result<Vec<Summary>> {
    runs.iter_mut().try_for_each(|run| run.initialise(job))?;
    let mut failures = Vec::new();
    let mut spend = |runs: &mut [Run], more| {
        runs.iter_mut().for_each(|run| run.state.allow(plan.unit, more));
        finish_each(job, runs, plan.cap, &mut failures)
    };
    spend(runs, plan.length - plan.last)?;
    let early = Vec::from_iter(runs.iter().map(|run| run.state.loop_state.stats));
    spend(runs, plan.last)?;
    let summary = |(position, (run, early))| {
        let status = match failures.iter().find(|failed| failed.0 == position) {
            None => return summarise(run, early, plan),
            Some((_, Error::Endless)) => Status::Endless,
            Some(_) => Status::Diverged,
        };
        Summary { status, ..Summary::default() }
    };
    Ok(runs.iter().zip(early).enumerate().map(summary).collect())
}

fn summarise(run: &Run, early: EpisodeStats, plan: &Plan) -> Summary {
    let end = run.state.loop_state.stats;
    let limited = run.env.time_limit().is_some_and(|limit| limit < plan.length);
    let stalled = !limited && has_stalled(&early, &end, run.state.age());
    let mean = |from: &EpisodeStats, measure| match measure {
        // The episodes that ended would tell nothing of the one that did not.
        Measure::Returns | Measure::Lengths | Measure::Terminated if stalled => f64::NAN,
        _ => end.mean_since(from, measure),
    };
    let means =
        [EpisodeStats::default(), early].map(|from| MEASURES.map(|measure| mean(&from, measure)));
    let status = if stalled { Status::Stalled } else { Status::Finished };
    Summary {
        status,
        means,
        saved: plan.keep.map(|_| tdzero_core::files::collect(|out| run.write(out))),
    }
}

/// Whether episodes used to end, but the last has gone on far longer than those before it.
fn has_stalled(early: &EpisodeStats, end: &EpisodeStats, age: u64) -> bool {
    let recent = if end.episodes > early.episodes { early } else { &EpisodeStats::default() };
    // Where the episode has taken up most of the run, there are few others to judge it by.
    let times = if 2 * end.age() > end.steps { 10.0 } else { 50.0 };
    age as f64 > times * end.mean_since(recent, Measure::Lengths)
}
