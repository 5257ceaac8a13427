//! Learning from a log, group by group.

use std::sync::OnceLock;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tdzero_core::Error;
use tdzero_core::job::Job;
use tdzero_core::learner::{OnlineLearner, Replayer, States, Transitions};

use super::learner_factory::LearnerFactory;
use crate::call::{attached_call, long_call};

/// Enough to keep threads level, and few enough that short groups share one `Replayer`.
const TASKS_PER_THREAD: usize = 32;

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Column<'py, T> = PyReadonlyArray1<'py, T>;
type StateColumns<'py> = (Column<'py, i64>, Column<'py, f64>, Column<'py, bool>);

/// The flat columns of a checked log, which nothing else writes to.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Columns<'py> {
    states: StateColumns<'py>,
    next_states: StateColumns<'py>,
    actions: Column<'py, i64>,
    rewards: Column<'py, f64>,
    terminated: Column<'py, bool>,
    truncated: Column<'py, bool>,
    following: Column<'py, i64>,
    action_count: usize,
}

fn states<'a>((indices, points, allowed): &'a StateColumns) -> PyResult<States<'a>> {
    Ok(States {
        indices: indices.as_slice()?,
        points: points.as_slice()?,
        allowed: allowed.as_slice()?,
    })
}

/// Replays `rows`, starting afresh for each of the groups whose `sizes` divide them.
///
/// Returns a probability, its logarithm and an error for each of `rows`, and with `keep` the last
/// learner's state.
/// An exception has those numbers in `result`, with zeros for the rows not reached.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are the Python signature")]
pub fn replay<'py>(
    start: &LearnerFactory,
    columns: Columns<'py>,
    rows: Column<'py, i64>,
    sizes: Vec<usize>,
    seed: u64,
    keep: bool,
    threads: usize,
    progress: Py<PyAny>,
) -> PyResult<(Floats<'py>, Option<Vec<u8>>)> {
    let py = rows.py();
    let log = Transitions {
        states: states(&columns.states)?,
        next_states: states(&columns.next_states)?,
        actions: columns.actions.as_slice()?,
        rewards: columns.rewards.as_slice()?,
        terminated: columns.terminated.as_slice()?,
        truncated: columns.truncated.as_slice()?,
        following: columns.following.as_slice()?,
    };
    let mut rows = rows.as_slice()?;
    let mut out = vec![[0.0; 3]; rows.len()];
    let mut unclaimed = &mut out[..];
    let groups =
        sizes.iter().map_while(|&size| rows.split_off(..size).zip(unclaimed.split_off_mut(..size)));
    let (mut groups, action_count) = (Vec::from_iter(groups), columns.action_count);
    let (kept, culprit) = (OnceLock::new(), OnceLock::new());
    let share = groups.len().div_ceil(TASKS_PER_THREAD * threads.max(1)).max(1);
    let work = |job: &Job| {
        job.for_each(groups.chunks_mut(share), |groups| {
            let mut replayer = Replayer::new(action_count);
            for (rows, out) in groups {
                // One stream for all, so that a group's result does not depend on the others.
                let mut live = OnlineLearner::new(start.learner(seed, 0), action_count, Vec::new());
                if !keep {
                    live.stop_recording_masks();
                }
                replayer.feed(job, &mut live, log, rows, out).map_err(|error| {
                    if culprit.set(replayer.row).is_ok() { error } else { Error::Stopped }
                })?;
                if keep {
                    kept.get_or_init(|| live.save());
                }
            }
            replayer.report(job)
        })
    };
    let finished = if start.calls_python() {
        attached_call(1, Some(&progress), work)
    } else {
        long_call(py, threads, Some(&progress), work)
    };
    let out = PyArray1::from_vec(py, out.into_flattened());
    if let Err(exception) = finished {
        exception.value(py).setattr("result", out)?;
        exception.value(py).setattr("row", culprit.into_inner())?;
        return Err(exception);
    }
    Ok((out, kept.into_inner()))
}
