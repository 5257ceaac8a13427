//! Keeping the values of a solve that is stopped, as by Ctrl-C.
//!
//! The innermost search leaves its values in [`Task::so_far`]. A solver that hands on a process with
//! other states or pairs gives it a place of its own, and translates what is left there.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::task::{Settings, Solution, Task};
use crate::job::Job;
use crate::{Error, Result};

/// The time that a stopped solve may go on for, to prove a bound.
const GRACE: Duration = Duration::from_millis(70);

impl Task<'_> {
    /// If the job has been stopped, keeps these values, unless a search further in has kept its own.
    pub(super) fn keep(self, solution: impl FnOnce() -> Solution) {
        if let Some(so_far) = self.so_far.filter(|_| self.job.is_stopped()) {
            so_far.get_or_init(|| Solution {
                bound: f64::INFINITY,
                unfinished: true,
                ..solution()
            });
        }
    }

    /// The solution, which is kept instead if the work on it has failed.
    pub(super) fn keep_unless(self, outcome: Result<()>, solution: Solution) -> Result<Solution> {
        if let Err(error) = outcome {
            self.keep(|| solution);
            return Err(error);
        }
        Ok(solution)
    }

    /// The outcome of `solve`, and the values that it kept if it failed.
    pub(super) fn with_kept(
        self,
        solve: impl FnOnce(Task) -> Result<Solution>,
    ) -> (Result<Solution>, Option<Solution>) {
        let so_far = OnceLock::new();
        let outcome = solve(Task { so_far: Some(&so_far), ..self });
        let kept = so_far.into_inner().filter(|_| outcome.is_err());
        (outcome, kept)
    }

    /// Solves another process. `lift` translates its solution, or the values that it kept.
    pub(super) fn lifted(
        self,
        solve: impl FnOnce(Task) -> Result<Solution>,
        lift: impl FnOnce(Solution) -> Solution,
    ) -> Result<Solution> {
        match self.with_kept(solve) {
            (outcome, Some(kept)) => {
                self.keep(|| lift(kept));
                outcome
            }
            (outcome, None) => outcome.map(lift),
        }
    }
}

/// Gives kept values the bound that one more backup by `solve` proves, if there is time for it.
pub(super) fn bounded(
    kept: Solution,
    task: Task,
    solve: impl FnOnce(Task) -> Result<Solution> + Send,
) -> Solution {
    if task.settings.is_episodic() {
        // A residual proves nothing here.
        return Solution { bound: if task.goals.is_some() { 1.0 } else { kept.bound }, ..kept };
    }
    let settings = Settings { tol: Some(f64::INFINITY), history: false, ..task.settings };
    let init = Some(&kept.values[..]);
    match briefly(task.job.threads(), |job| solve(Task { settings, init, job, ..task })) {
        Some(Solution { values, choices, bound, gain, .. }) => {
            Solution { values, choices, bound, gain, iterations: kept.iterations + 1, ..kept }
        }
        None => Solution { gain: settings.average.then(|| kept.gain.unwrap_or(0.0)), ..kept },
    }
}

/// Does `work` in a job of its own. `None` if it fails, or would delay Ctrl-C for too long.
pub(super) fn briefly<T: Send>(
    threads: usize,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> Option<T> {
    let began = Instant::now();
    let poll = |_| if began.elapsed() < GRACE { Ok(()) } else { Err(Error::Stopped) };
    Job::run(threads, &poll, work).ok()?.ok()
}
