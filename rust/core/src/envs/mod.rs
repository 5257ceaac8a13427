//! Environments: a finite model that is sampled, or equations of motion.

mod acrobot;
mod action_box;
mod alias;
mod aliased;
mod cart_pole;
mod continuous_walk;
mod copies;
mod dynamics;
mod finite;
mod gather;
mod mountain_car;
mod pendulum;
mod runge_kutta;
mod sampler;
mod shared;
mod shocks;
mod sparse_car;
mod swimmer;
mod swing_up;

pub use crate::models::LARGEST_REWARD;
pub use action_box::ActionBox;
pub use aliased::Aliased;
pub use copies::{Copies, VectorEnv};
pub use dynamics::Spec as DynamicsSpec;
pub use finite::Finite;
pub use sampler::Sampler;
pub use shared::{Column, Moves, SharedEnv, WIDTH};
pub use shocks::ShockSampler;

use crate::Result;
use crate::random::Rng;

/// What an agent sees.
#[derive(Clone, Copy, Debug, Default)]
pub struct State<'a> {
    /// Which state it is, where they are finite.
    pub index: usize,
    /// Where it lies, or empty where states are finite.
    pub point: &'a [f64],
    /// The actions that it allows, or empty if there is nothing to add to what the agent knows.
    pub allowed: &'a [bool],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Continues,
    /// The task is over: the target is the reward alone.
    Terminated,
    /// Time ran out: the target still bootstraps.
    Truncated,
}

impl Ending {
    #[inline(always)]
    pub fn new(terminated: bool, truncated: bool) -> Self {
        match (terminated, truncated) {
            (true, _) => Self::Terminated,
            (false, true) => Self::Truncated,
            (false, false) => Self::Continues,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Outcome<'a> {
    pub next: State<'a>,
    pub reward: f64,
    pub ending: Ending,
}

pub trait Env: Send + Sync {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>>;

    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>>;

    /// Present where actions are continuous. The loop then calls `step_continuous`, never `step`.
    fn action_box(&self) -> Option<&ActionBox> {
        None
    }

    /// Takes a flat action that `ActionBox::clip` has passed.
    fn step_continuous(&mut self, _action: &[f64], _rng: &mut Rng) -> Result<Outcome<'_>> {
        unreachable!("its actions are discrete")
    }

    /// The steps after which the loop truncates an episode.
    fn time_limit(&self) -> Option<u64>;

    /// What changes as it runs, for `load` on a fresh environment of the same description.
    fn save(&self) -> Vec<u8>;

    fn load(&mut self, saved: &[u8]) -> Result<()>;

    /// Where each run numbers its states as they appear, the caller's own list of them.
    fn labels(&self) -> Option<&dyn std::any::Any> {
        None
    }

    /// Lets the loop be compiled for a finite model.
    fn as_finite(&mut self) -> Option<&mut Finite> {
        None
    }

    /// Has its run played in rounds.
    fn as_copies(&mut self) -> Option<&mut Copies> {
        None
    }

    /// Lets its run be played in a group.
    fn shared(&self) -> Option<&dyn SharedEnv> {
        None
    }

    /// Catches up with the steps that its run has made in a group.
    fn skip_to(&mut self, _state: usize, _steps_made: u64) {}
}
