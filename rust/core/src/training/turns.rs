//! Sharing runs among threads.

use std::collections::VecDeque;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use super::Run;
use super::group::advance_all;
use crate::job::Job;
use crate::learner::PollInterval;
use crate::{Error, Result};

/// Long enough that swapping runs costs nothing, and short enough for Ctrl-C.
const TURN: Duration = Duration::from_millis(4);

/// With more groups of runs than this to a thread, they take their turns in batches, so that
/// threads do not meet at the queue after every short run.
const BATCHES_PER_THREAD: usize = 256;

/// Takes every run to its goal in short turns, so that they stay level with each other and no
/// thread idles while two groups remain. An error fails the job, and its run is returned.
pub fn finish_all(job: &Job, runs: &mut [Run], cap: u64) -> Option<usize> {
    let (count, threads) = (runs.len(), job.threads());
    let width = runs.first_mut()?.group_size(count, threads);
    let size = width * count.div_ceil(width * BATCHES_PER_THREAD * threads);
    let waiting = Mutex::new(VecDeque::from_iter((0..).step_by(size).zip(runs.chunks_mut(size))));
    let queue = || waiting.lock().expect("no lock holder panics");
    let (culprit, parallel) = (OnceLock::new(), threads >= 2 * count);
    // Its error is the job's own, which `Job::run` returns.
    let _ = job.for_each(0..threads, |_| {
        let (mut interval, mut failures) = (PollInterval::start(), Vec::new());
        let mut held = queue().pop_front();
        while let Some((first, batch)) = held {
            let (mut unfinished, mut done, mut unreported) = (false, 0u64, Duration::ZERO);
            for (first, group) in (first..).step_by(width).zip(batch.chunks_mut(width)) {
                let before = remaining(group);
                unreported += take_turn(group, &mut interval, (job, parallel), cap, &mut failures);
                if let Some((position, error)) = failures.drain(..).min_by_key(|failed| failed.0) {
                    let is_first = culprit.set(first + position).is_ok();
                    return Err(if is_first { error } else { Error::Stopped });
                }
                unfinished |= remaining(group) > 0;
                done += (before - remaining(group)) as u64;
                if unreported >= TURN {
                    unreported = Duration::ZERO;
                    job.tick(std::mem::take(&mut done))?;
                }
            }
            job.tick(done)?;
            let mut queue = queue();
            queue.extend(unfinished.then_some((first, batch)));
            held = queue.pop_front();
        }
        Ok(())
    });
    culprit.into_inner()
}

/// Takes a group of runs to their goals on this thread. One that diverges, or whose episode does
/// not end, stops alone: it is added to `failures` with its position, and then left out.
pub fn finish_each(
    job: &Job,
    group: &mut [Run],
    cap: u64,
    failures: &mut Vec<(usize, Error)>,
) -> Result<()> {
    let mut interval = PollInterval::start();
    while unfinished(group, failures).next().is_some() {
        take_turn(group, &mut interval, (job, false), cap, failures);
        let is_grave = |(_, error): &(_, Error)| !matches!(error, Error::Diverged | Error::Endless);
        if let Some(grave) = failures.iter().position(is_grave) {
            return Err(failures.swap_remove(grave).1);
        }
        job.tick(0)?;
    }
    Ok(())
}

fn remaining(runs: &[Run]) -> u128 {
    runs.iter().map(|run| u128::from(run.state.remaining())).sum()
}

fn unfinished<'a, 'b>(
    runs: &'a mut [Run],
    failures: &'b [(usize, Error)],
) -> impl Iterator<Item = (usize, &'a mut Run)> + use<'a, 'b> {
    runs.iter_mut().enumerate().filter(|(position, run)| {
        run.state.remaining() > 0 && failures.iter().all(|failed| failed.0 != *position)
    })
}

/// Ends early at a failure. Returns how long it took. With `parallel`, an update may use a second
/// thread.
fn take_turn(
    group: &mut [Run],
    interval: &mut PollInterval,
    (job, parallel): (&Job, bool),
    cap: u64,
    failures: &mut Vec<(usize, Error)>,
) -> Duration {
    let (mut took, failed) = (Duration::ZERO, failures.len());
    while took < TURN {
        let steps = group.iter().map(|run| interval.steps(&*run.learner)).min().unwrap_or(1);
        match group {
            [run] => failures.extend(run.advance(steps, cap).err().map(|error| (0, error))),
            _ => advance_all(Vec::from_iter(unfinished(group, failures)), (steps, cap), failures),
        }
        if failures.len() == failed
            && unfinished(group, failures).any(|(_, run)| run.state.update_is_due())
        {
            for (position, run) in Vec::from_iter(unfinished(group, failures)) {
                failures.extend(run.update(job, parallel).err().map(|error| (position, error)));
            }
            return took + interval.restart();
        }
        if failures.len() > failed || unfinished(group, failures).next().is_none() {
            return took + interval.restart();
        }
        took += interval.adapt();
    }
    took
}
