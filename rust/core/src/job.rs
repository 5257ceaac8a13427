//! Long calls: their threads, their progress and their interruption.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Told the work done so far, always on the calling thread. An error stops the job.
pub type Poll<'a> = &'a (dyn Fn(u64) -> Result<()> + Sync);

pub struct Job<'a> {
    threads: usize,
    done: AtomicU64,
    stopped: AtomicBool,
    failure: Mutex<Option<Error>>,
    poll: Poll<'a>,
    caller: ThreadId,
    polled: Mutex<Instant>,
}

impl<'a> Job<'a> {
    /// Runs `work` while the calling thread polls.
    ///
    /// With one thread `work` runs on the caller, outside any pool, so it must share work out
    /// through [`Job::for_each`] and never through rayon itself: the global pool hangs after `fork`.
    pub fn run<T: Send>(
        threads: usize,
        poll: Poll<'a>,
        work: impl FnOnce(&Job) -> T + Send,
    ) -> Result<T> {
        let job = Job {
            threads: threads.max(1),
            done: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
            failure: Mutex::new(None),
            poll,
            caller: thread::current().id(),
            polled: Mutex::new(Instant::now()),
        };
        let value = if job.threads == 1 { work(&job) } else { job.run_on_pool(work)? };
        job.failure.into_inner().expect("no lock holder panics").map_or(Ok(value), Err)
    }

    fn run_on_pool<T: Send>(&self, work: impl FnOnce(&Job) -> T + Send) -> Result<T> {
        let pool = Pool::take(self.threads)?;
        let (sender, receiver) = mpsc::channel();
        let value = pool.threads.in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(work(self))));
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Err(mpsc::RecvTimeoutError::Timeout) => self.poll(),
                    finished => return finished,
                }
            }
        });
        pool.put_back();
        Ok(value.expect("the scope passes on a worker's panic"))
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Counts `work` as done, and fails once the job has been stopped. Call it every few
    /// milliseconds, from any thread.
    pub fn tick(&self, work: u64) -> Result<()> {
        self.done.fetch_add(work, Relaxed);
        if self.threads == 1 && thread::current().id() == self.caller {
            let mut polled = self.polled.lock().expect("no lock holder panics");
            if polled.elapsed() >= POLL_INTERVAL {
                self.poll();
                *polled = Instant::now();
            }
        }
        if self.is_stopped() { Err(Error::Stopped) } else { Ok(()) }
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Stops every thread at its next tick. [`Job::run`] returns the first error given here.
    pub fn fail(&self, error: Error) {
        if !matches!(error, Error::Stopped) {
            self.failure.lock().expect("no lock holder panics").get_or_insert(error);
        }
        self.stopped.store(true, Relaxed);
    }

    /// Does `work` on every item, spread over the job's threads. The first error fails the job.
    pub fn for_each<T: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let attempt = |item| work(item).map_err(|error| self.fail(error));
        let outcome = if self.threads == 1 {
            items.into_iter().try_for_each(attempt)
        } else {
            Vec::from_iter(items).into_par_iter().with_max_len(1).try_for_each(attempt)
        };
        outcome.map_err(|()| Error::Stopped)
    }

    fn poll(&self) {
        if !self.stopped.load(Relaxed)
            && let Err(error) = (self.poll)(self.done.load(Relaxed))
        {
            self.fail(error);
        }
    }
}

/// The cores that this process may use.
pub fn available_threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// A private pool. A job takes the spare one for itself, so concurrent calls never queue.
struct Pool {
    threads: ThreadPool,
    process: u32,
}

// Only ever tried, never waited for: a fork may have copied it locked.
static SPARE_POOL: Mutex<Option<Pool>> = Mutex::new(None);

impl Pool {
    fn take(threads: usize) -> Result<Self> {
        let process = std::process::id();
        match SPARE_POOL.try_lock().ok().and_then(|mut spare| spare.take()) {
            // Its threads stayed in the parent process, so even dropping it could hang.
            Some(pool) if pool.process != process => std::mem::forget(pool),
            Some(pool) if pool.threads.current_num_threads() == threads => return Ok(pool),
            _ => {}
        }
        let built = ThreadPoolBuilder::new().num_threads(threads).build();
        let refusal = |error| Error::Memory(format!("cannot start {threads} threads: {error}"));
        Ok(Self { threads: built.map_err(refusal)?, process })
    }

    fn put_back(self) {
        if let Ok(mut spare) = SPARE_POOL.try_lock()
            && spare.is_none()
        {
            *spare = Some(self);
        }
    }
}
