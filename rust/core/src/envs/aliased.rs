//! State aliasing: a finite model of which several states look the same to the agent.

use std::sync::Arc;

use super::{Env, Outcome, State};
use crate::Result;
use crate::random::Rng;

pub struct Aliased {
    pub env: Box<dyn Env>,
    /// What the agent sees in each state of `env`.
    pub observations: Arc<[usize]>,
}

impl Env for Aliased {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        let state = self.env.reset(rng)?;
        Ok(State { index: self.observations[state.index], ..state })
    }

    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        let mut outcome = self.env.step(action, rng)?;
        outcome.next.index = self.observations[outcome.next.index];
        Ok(outcome)
    }

    fn time_limit(&self) -> Option<u64> {
        self.env.time_limit()
    }

    fn save(&self) -> Vec<u8> {
        self.env.save()
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.env.load(saved)
    }
}
