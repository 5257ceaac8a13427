//! Keeping every transition.

use serde::{Deserialize, Serialize};

use crate::env::{Ending, Outcome, State};
use crate::learner::Player;
use crate::{Result, memory};

/// A finite state is kept as its index, and a continuous one as its coordinates.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Log {
    pub states: Vec<f64>,
    pub actions: Vec<u32>,
    pub rewards: Vec<f64>,
    pub next_states: Vec<f64>,
    pub terminated: Vec<bool>,
    pub truncated: Vec<bool>,
    here: Vec<f64>,
}

impl Log {
    pub fn bytes_per_step(dimensions: usize) -> f64 {
        14.0 + 16.0 * dimensions.max(1) as f64
    }

    /// Fails, before the vectors next double, if there is no room for them to.
    pub fn check_room(&self, steps: u64) -> Result<()> {
        let needed = self.actions.len() as f64 + steps as f64;
        if needed <= self.actions.capacity() as f64 {
            return Ok(());
        }
        let bytes = 2.0 * needed * Self::bytes_per_step(self.here.len());
        memory::ensure(
            bytes,
            "recording more transitions",
            "make fewer steps or leave record=False",
        )
    }

    fn arrive(&mut self, state: State) {
        self.here.clear();
        if state.point.is_empty() {
            self.here.push(state.index as f64);
        }
        self.here.extend_from_slice(state.point);
    }
}

/// A player that writes down what it hears.
pub struct Recording<'a> {
    pub player: &'a mut dyn Player,
    pub log: &'a mut Log,
}

impl Player for Recording<'_> {
    fn begin(&mut self, state: State) {
        self.log.arrive(state);
        self.player.begin(state);
    }

    fn act(&mut self) -> Result<usize> {
        self.player.act()
    }

    fn observe(&mut self, action: usize, &outcome: &Outcome) -> Result<()> {
        let log = &mut *self.log;
        log.states.extend_from_slice(&log.here);
        log.arrive(outcome.next);
        log.next_states.extend_from_slice(&log.here);
        log.actions.push(action as u32);
        log.rewards.push(outcome.reward);
        log.terminated.push(outcome.ending == Ending::Terminated);
        log.truncated.push(outcome.ending == Ending::Truncated);
        self.player.observe(action, &outcome)
    }
}
