//! Sharing runs among threads.

use std::collections::VecDeque;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::Run;
use crate::job::Job;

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
        // A step may take nanoseconds or seconds, so each thread finds the length of a turn.
        let mut steps = 1u64;
        let mut held = queue().pop_front();
        while let Some((index, run)) = held {
            let (began, before) = (Instant::now(), run.books.remaining());
            if let Err(error) = run.advance(steps, cap) {
                return Err(if culprit.set(index).is_ok() { error } else { crate::Error::Stopped });
            }
            let remaining = run.books.remaining();
            match began.elapsed() {
                took if took < TURN && remaining > 0 => steps = steps.saturating_mul(2),
                took if took > 4 * TURN => steps = steps.div_ceil(4),
                _ => {}
            }
            job.tick(before - remaining)?;
            let mut queue = queue();
            queue.extend((remaining > 0).then_some((index, run)));
            held = queue.pop_front();
        }
        Ok(())
    });
    culprit.into_inner()
}
