//! Sharing out the short tasks of a batch, with the calling thread among the workers.
//!
//! Waking a thread takes as long as encoding a thousand points. A job on a pool waits for that three
//! times, where here the caller starts at once.

use std::sync::Mutex;
use std::thread;

use crate::Result;
use crate::job::Job;

/// About half a millisecond.
const YIELDS: usize = 2000;

/// As `Job::for_each`, for a job that was started with one thread. It polls between tasks.
pub fn for_each<T>(
    (job, threads): (&Job, usize),
    tasks: impl Iterator<Item = T> + Send,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let tasks = Mutex::new(tasks);
    let next = || tasks.lock().expect("no lock holder panics").next();
    on_threads(threads, &|| {
        let attempt = |task| work(task).and_then(|()| job.tick(1));
        std::iter::from_fn(next).try_for_each(attempt).unwrap_or_else(|error| job.fail(error));
    });
    job.tick(0)
}

/// Each new thread starts half of the rest. One that cannot start leaves its tasks to the others.
fn on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    if threads <= 1 {
        return work();
    }
    thread::scope(|scope| {
        let other = thread::Builder::new().spawn_scoped(scope, || on_threads(threads / 2, work));
        on_threads(threads.div_ceil(2), work);
        // It is about to finish, and the end of the scope would sleep until it has.
        let is_running = |_: &usize| other.as_ref().is_ok_and(|other| !other.is_finished());
        (0..YIELDS).take_while(is_running).for_each(|_| thread::yield_now());
    });
}
