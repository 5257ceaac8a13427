//! One run's place in a finite model.

use super::{Ending, Env, Outcome, Sampler, State};
use crate::random::Rng;
use crate::{Result, require, saving};

#[repr(align(128))]
pub struct Finite {
    sampler: Sampler,
    state: usize,
    time_limit: Option<u64>,
    /// Whether to tell the agent what each state allows, which a table knows from the start.
    reports_allowed: bool,
}

impl Finite {
    pub fn new(sampler: Sampler, time_limit: Option<u64>, reports_allowed: bool) -> Self {
        let reports_allowed = reports_allowed && !sampler.allowed().is_empty();
        Self { sampler, state: 0, time_limit, reports_allowed }
    }

    #[inline(always)]
    fn seen(&self) -> State<'_> {
        let (actions, allowed) = (self.sampler.actions, self.sampler.allowed());
        let row = allowed.get(self.state * actions..(self.state + 1) * actions);
        let allowed = row.filter(|_| self.reports_allowed).unwrap_or_default();
        State { index: self.state, point: &[], allowed }
    }
}

impl Env for Finite {
    #[inline(always)]
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        self.state = self.sampler.first_state(rng);
        Ok(self.seen())
    }

    #[inline(always)]
    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        let (arrival, reward) = self.sampler.draw(self.state, action, rng);
        self.state = arrival.state();
        let ending = Ending::new(arrival.terminated(), false);
        Ok(Outcome { next: self.seen(), reward, ending })
    }

    fn time_limit(&self) -> Option<u64> {
        self.time_limit
    }

    fn save(&self) -> Vec<u8> {
        saving::to_bytes(&self.state)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.state = saving::from_bytes(saved)?;
        require!(self.state < self.sampler.states, "the saved run is from another model");
        Ok(())
    }

    fn as_finite(&mut self) -> Option<&mut Finite> {
        Some(self)
    }
}
