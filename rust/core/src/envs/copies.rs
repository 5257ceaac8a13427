//! Several copies of one environment, which one run steps in turn.

use serde_bytes::ByteBuf;

use super::{ActionBox, Env, Outcome, State};
use crate::files::{self, DAMAGED};
use crate::random::Rng;
use crate::{Result, require};

/// Moves all copies at once. Each copy's own `step` then only hands out what happened to it.
pub trait VectorEnv: Send + Sync {
    /// `actions` has a row for each copy: a continuous action, or a finite one's index.
    fn step(&self, actions: &[f64]) -> Result<()>;

    /// Whether a copy spends the step after an ending on its reset, and ignores that action.
    fn resets_in_next_step(&self) -> bool;
}

pub struct Copies {
    pub envs: Vec<Box<dyn Env>>,
    pub vector: Option<Box<dyn VectorEnv>>,
}

impl Env for Copies {
    fn reset(&mut self, _: &mut Rng) -> Result<State<'_>> {
        unreachable!("each copy is reset on its own")
    }

    fn step(&mut self, _: usize, _: &mut Rng) -> Result<Outcome<'_>> {
        unreachable!("each copy is stepped on its own")
    }

    fn action_box(&self) -> Option<&ActionBox> {
        self.envs[0].action_box()
    }

    fn time_limit(&self) -> Option<u64> {
        self.envs[0].time_limit()
    }

    fn as_copies(&mut self) -> Option<&mut Copies> {
        Some(self)
    }

    fn save(&self) -> Vec<u8> {
        files::to_bytes(&Vec::from_iter(self.envs.iter().map(|env| ByteBuf::from(env.save()))))
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        let saved: Vec<ByteBuf> = files::from_bytes(saved)?;
        require!(saved.len() == self.envs.len(), "{DAMAGED}: it has another number of copies");
        self.envs.iter_mut().zip(saved).try_for_each(|(env, saved)| env.load(&saved))
    }
}
