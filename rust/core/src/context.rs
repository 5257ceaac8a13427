//! What an agent and its policy may consult besides their values.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use crate::custom::Hooks;
use crate::random::{Rng, Role, stream};
use crate::schedules::{Clock, Schedule};
use crate::ucb_cache::UcbCache;
use crate::values::Values;

/// `V` is the agent's store. With `Values::PLAIN`, schedules and visit counts compile away.
#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Context<V> {
    pub clock: Clock,
    pub policy_rng: Rng,
    pub learning_rng: Rng,
    pub actions: usize,
    /// How often each state-action pair was taken, or empty where nothing asks.
    pub visits: Vec<u64>,
    #[serde(skip)]
    pub ucb_cache: UcbCache,
    /// Room for one row of probabilities, and more up to a whole number of vectors.
    #[serde(skip)]
    pub scratch: Vec<f64>,
    #[serde(skip)]
    pub hooks: Hooks,
    /// The most steps to make between two checks for Ctrl-C.
    #[serde(skip)]
    pub max_poll_interval: u64,
    #[serde(skip)]
    store: PhantomData<V>,
}

impl<V: Values> Context<V> {
    /// Counts visits to `counted_states` states, which may be none.
    pub fn new(seed: u64, run: u64, actions: usize, counted_states: usize) -> Self {
        Self {
            clock: Clock::default(),
            policy_rng: stream(seed, run, Role::Policy),
            learning_rng: stream(seed, run, Role::Learning),
            actions,
            visits: vec![0; counted_states * actions],
            ucb_cache: UcbCache::default(),
            scratch: Vec::new(),
            hooks: Hooks::default(),
            max_poll_interval: 1,
            store: PhantomData,
        }
    }

    #[inline(always)]
    pub fn counts_visits(&self) -> bool {
        !V::PLAIN && !self.visits.is_empty()
    }

    #[inline(always)]
    pub fn count_visit(&mut self, state: usize, action: usize) {
        if self.counts_visits() {
            let pair = state * self.actions + action;
            self.visits[pair] += 1;
            self.ucb_cache.record_visit(state, pair, self.visits[pair]);
        }
    }

    /// Makes room for the visits to `states` states in all.
    pub fn grow(&mut self, states: usize) {
        if !self.visits.is_empty() {
            self.visits.resize(states * self.actions, 0);
            self.ucb_cache.invalidate();
        }
    }

    pub fn visits_in(&self, state: usize) -> &[u64] {
        &self.visits[state * self.actions..][..self.actions]
    }

    /// A setting for an update to a pair, whose visit has already been counted.
    #[inline(always)]
    pub fn at_pair(&self, setting: &Schedule, state: usize, action: usize) -> f64 {
        self.now(setting, move || self.visits_in(state)[action].max(1))
    }

    /// A setting for a choice in a state, whose visit has yet to be counted.
    #[inline(always)]
    pub fn at_state(&self, setting: &Schedule, state: usize) -> f64 {
        self.now(setting, move || self.visits_in(state).iter().sum::<u64>() + 1)
    }

    #[inline(always)]
    pub fn now(&self, setting: &Schedule, visits: impl FnOnce() -> u64) -> f64 {
        if V::PLAIN { setting.start() } else { setting.at(&self.clock, visits) }
    }
}
