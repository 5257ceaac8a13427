//! One run's place in a model with shared shocks, whose rows are drawn from where they lie.

use std::sync::Arc;

use rand_core::Rng as _;

use super::{Ending, Env, Outcome, State};
use crate::models::Model;
use crate::models::shocks::Shocks;
use crate::random::Rng;
use crate::{Error, Result, files, memory, require};

/// What all the runs of a model share.
pub struct ShockSampler {
    model: Arc<Model>,
    shocks: Arc<Shocks>,
    /// The running total of each row of Q, and of the start.
    cumulative: Vec<f64>,
    start: Vec<f64>,
    /// Empty where every state that can be acted in allows every action.
    allowed: Vec<bool>,
}

impl ShockSampler {
    /// `None` for a model that has no shocks.
    pub fn new(model: &Arc<Model>) -> Result<Option<Arc<Self>>> {
        let Some(shocks) = model.shocks.clone() else { return Ok(None) };
        let (states, actions) = (model.states(), model.actions());
        let has_masks = (0..states).any(|state| ![0, actions].contains(&model.pairs(state).len()));
        let flags = if has_masks { states * actions } else { 0 };
        let bytes = 8 * (states + shocks.probability.len()) + flags;
        memory::ensure(bytes as f64, "sampling this model", "use fewer states or actions")?;
        let mut allowed = vec![false; flags];
        for (state, row) in allowed.chunks_mut(actions).enumerate() {
            model.actions_of(state).iter().for_each(|&action| row[action as usize] = true);
        }
        let rows = shocks.starts.windows(2).map(|span| &shocks.probability[span[0]..span[1]]);
        let cumulative = rows.flat_map(running_total).collect();
        let start = running_total(model.start()).collect();
        Ok(Some(Arc::new(Self { model: model.clone(), shocks, cumulative, start, allowed })))
    }

    /// One row a state, or empty where nothing is masked.
    pub fn allowed(&self) -> &[bool] {
        &self.allowed
    }

    /// `reports_allowed` says whether to tell the agent what each state allows.
    pub fn start(self: Arc<Self>, time_limit: Option<u64>, reports_allowed: bool) -> Box<dyn Env> {
        Box::new(ShockEnv { sampler: self, state: 0, time_limit, reports_allowed })
    }
}

fn running_total(probabilities: &[f64]) -> impl Iterator<Item = f64> {
    probabilities.iter().scan(0.0, |total, probability| {
        *total += probability;
        Some(*total)
    })
}

/// The place of an entry, which is never one that has no probability.
#[inline]
fn draw(cumulative: &[f64], rng: &mut Rng) -> usize {
    let fraction = ((rng.next_u64() >> 11) + 1) as f64 / (1u64 << 53) as f64;
    let point = fraction * cumulative[cumulative.len() - 1];
    cumulative.partition_point(|&total| total < point)
}

#[repr(align(128))]
struct ShockEnv {
    sampler: Arc<ShockSampler>,
    state: usize,
    time_limit: Option<u64>,
    reports_allowed: bool,
}

impl ShockEnv {
    fn seen(&self) -> State<'_> {
        let actions = self.sampler.model.actions();
        let row = self.sampler.allowed.get(self.state * actions..(self.state + 1) * actions);
        let allowed = row.filter(|_| self.reports_allowed).unwrap_or_default();
        State { index: self.state, point: &[], allowed }
    }
}

impl Env for ShockEnv {
    fn reset(&mut self, rng: &mut Rng) -> Result<State<'_>> {
        self.state = draw(&self.sampler.start, rng);
        Ok(self.seen())
    }

    fn step(&mut self, action: usize, rng: &mut Rng) -> Result<Outcome<'_>> {
        let ShockSampler { model, shocks, cumulative, .. } = &*self.sampler;
        let refusal = || Error::Invalid("the state does not allow this action".into());
        let pair = model.pair(self.state, action).ok_or_else(refusal)?;
        let (x, row) = (shocks.moves(self.state)[action], shocks.rows[self.state] as usize);
        let (first, end) = (shocks.starts[row], shocks.starts[row + 1]);
        let y = shocks.next[first + draw(&cumulative[first..end], rng)];
        self.state = x as usize * shocks.ys + y as usize;
        let ending = Ending::new(shocks.is_terminal(self.state), false);
        Ok(Outcome { next: self.seen(), reward: model.expected_rewards()[pair], ending })
    }

    fn time_limit(&self) -> Option<u64> {
        self.time_limit
    }

    fn save(&self) -> Vec<u8> {
        files::to_bytes(&self.state)
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.state = files::from_bytes(saved)?;
        require!(self.state < self.sampler.model.states(), "the saved run is from another model");
        Ok(())
    }
}
