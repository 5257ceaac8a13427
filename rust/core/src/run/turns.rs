//! Sharing runs among threads.

use std::collections::VecDeque;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use super::Run;
use crate::job::Job;
use crate::learner::Pace;
use crate::{Error, Result};

/// Long enough that swapping runs costs nothing, and short enough for Ctrl-C.
const TURN: Duration = Duration::from_millis(4);

/// Takes every run to its goal in short turns, so that they stay level with each other and no
/// thread idles while two runs remain. An error fails the job, and its run is returned.
pub fn finish_all(job: &Job, runs: &mut [Run], cap: u64) -> Option<usize> {
    let waiting = Mutex::new(VecDeque::from_iter(runs.iter_mut().enumerate()));
    let queue = || waiting.lock().expect("no lock holder panics");
    let culprit = OnceLock::new();
    // Its error is the job's own, which the caller hears of.
    let _ = job.for_each(0..job.threads(), |_| {
        let mut pace = Pace::start();
        let mut held = queue().pop_front();
        while let Some((index, run)) = held {
            let before = run.books.remaining();
            if let Err(error) = take_turn(run, &mut pace, cap) {
                return Err(if culprit.set(index).is_ok() { error } else { Error::Stopped });
            }
            let remaining = run.books.remaining();
            job.tick(before - remaining)?;
            let mut queue = queue();
            queue.extend((remaining > 0).then_some((index, run)));
            held = queue.pop_front();
        }
        Ok(())
    });
    culprit.into_inner()
}

fn take_turn(run: &mut Run, pace: &mut Pace, cap: u64) -> Result<()> {
    let mut took = Duration::ZERO;
    while took < TURN {
        run.advance(pace.steps(&*run.learner), cap)?;
        if run.books.remaining() == 0 {
            pace.skip();
            break;
        }
        took += pace.lap();
    }
    Ok(())
}
