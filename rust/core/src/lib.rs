//! The engine of tdzero. It knows nothing of Python: descriptions come in, arrays go out.
//!
//! A module uses only those below it. From the top: `training`, `learner`, `play`, `bonus`,
//! `agents`, `group`, `network`, `policies`, `context`, `values`, `features`, `envs`, `models`.

pub mod agents;
pub mod bandits;
pub mod bonus;
pub mod context;
pub mod custom;
mod divergence;
mod elementary;
pub mod envs;
pub mod error;
pub mod features;
pub mod files;
pub mod group;
pub mod job;
mod lanes;
pub mod learner;
pub mod memory;
pub mod models;
pub mod network;
pub mod planning;
pub mod play;
pub mod policies;
pub mod random;
pub mod schedules;
pub mod simd;
pub mod training;
pub mod ucb_cache;
pub mod values;
pub mod window;
mod words;

pub use error::{Error, Result};

/// Marks a path that is seldom taken, so that the usual one is laid out in a straight line.
#[cold]
#[inline(always)]
fn rare() {}

/// Settings that make a property test repeatable.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
