//! One run's place in a finite model.

use std::sync::Arc;

use super::{Ending, Env, Outcome, Sampler, SharedEnv, State};
use crate::random::Rng;
use crate::{Result, files, require};

/// The tables of more states than this do not stay in a core's own cache.
const CACHED_STATES: usize = 1 << 15;

pub struct Finite {
    sampler: Arc<Sampler>,
    state: usize,
    time_limit: Option<u64>,
    /// Whether to tell the agent what each state allows, which a table knows from the start.
    reports_allowed: bool,
}

impl Finite {
    pub fn start(
        sampler: Arc<Sampler>,
        time_limit: Option<u64>,
        reports_allowed: bool,
    ) -> Box<dyn Env> {
        let reports_allowed = reports_allowed && !sampler.allowed().is_empty();
        let finite = Self { sampler, state: 0, time_limit, reports_allowed };
        if finite.sampler.states > CACHED_STATES {
            Box::new(PrefetchingEnv(finite))
        } else {
            Box::new(finite)
        }
    }

    #[inline(always)]
    fn seen(&self) -> State<'_> {
        let (actions, allowed) = (self.sampler.actions, self.sampler.allowed());
        let allowed =
            if self.reports_allowed { &allowed[self.state * actions..][..actions] } else { &[] };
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
        files::to_bytes(&self.state)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.state = files::from_bytes(saved)?;
        require!(self.state < self.sampler.states, "the saved run is from another model");
        Ok(())
    }

    fn as_finite(&mut self) -> Option<&mut Finite> {
        Some(self)
    }

    fn shared(&self) -> Option<&dyn SharedEnv> {
        (!self.reports_allowed).then_some(&*self.sampler)
    }

    fn skip_to(&mut self, state: usize, _: u64) {
        self.state = state;
    }
}

/// A model so large that a step waits for memory. It reads ahead, so that its own wait and the
/// agent's overlap, and has no use for a loop of its own.
struct PrefetchingEnv(Finite);

impl Env for PrefetchingEnv {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        self.0.reset(rng)
    }

    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        let Outcome { reward, ending, .. } = self.0.step(action, rng)?;
        self.0.sampler.fetch(self.0.state, rng);
        Ok(Outcome { next: self.0.seen(), reward, ending })
    }

    fn time_limit(&self) -> Option<u64> {
        self.0.time_limit
    }

    fn save(&self) -> Vec<u8> {
        self.0.save()
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.0.load(saved)
    }

    fn shared(&self) -> Option<&dyn SharedEnv> {
        self.0.shared()
    }

    fn skip_to(&mut self, state: usize, steps_made: u64) {
        self.0.skip_to(state, steps_made);
    }
}
