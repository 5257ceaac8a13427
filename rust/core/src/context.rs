//! What an agent and its policy may consult besides their values.

use serde::{Deserialize, Serialize};

use crate::random::{Rng, Role, stream};
use crate::schedule::{Clock, Schedule};

#[derive(Clone, Serialize, Deserialize)]
pub struct Context {
    pub clock: Clock,
    pub policy_rng: Rng,
    pub learning_rng: Rng,
    pub actions: usize,
    /// How often each state-action pair was taken, or empty where nothing asks.
    pub visits: Vec<u64>,
    /// Room for one row of probabilities.
    #[serde(skip)]
    pub scratch: Vec<f64>,
}

impl Context {
    /// Counts visits to `counted_states` states, which may be none.
    pub fn new(seed: u64, run: u64, actions: usize, counted_states: usize) -> Self {
        Self {
            clock: Clock::default(),
            policy_rng: stream(seed, run, Role::Policy),
            learning_rng: stream(seed, run, Role::Learning),
            actions,
            visits: vec![0; counted_states * actions],
            scratch: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn count_visit(&mut self, state: usize, action: usize) {
        if !self.visits.is_empty() {
            self.visits[state * self.actions + action] += 1;
        }
    }

    pub fn visits_in(&self, state: usize) -> &[u64] {
        &self.visits[state * self.actions..][..self.actions]
    }

    /// A setting for an update to a pair, whose visit has already been counted.
    #[inline(always)]
    pub fn at_pair(&self, setting: &Schedule, state: usize, action: usize) -> f64 {
        setting.at(&self.clock, || self.visits_in(state)[action].max(1))
    }

    /// A setting for a choice in a state, whose visit has yet to be counted.
    #[inline(always)]
    pub fn at_state(&self, setting: &Schedule, state: usize) -> f64 {
        setting.at(&self.clock, || self.visits_in(state).iter().sum::<u64>() + 1)
    }
}
