//! The shared process that following a policy makes.

use std::sync::Arc;

use super::{Moves, Shared};
use crate::models::Traits;
use crate::models::shocks::{NOWHERE, Shocks};
use crate::planning::process::Process;

/// Takes the states in order.
pub struct PolicyBuilder<'a> {
    shocks: &'a Arc<Shocks>,
    starts: Vec<usize>,
    to: Vec<u32>,
    probability: Vec<f64>,
    reward: Vec<f64>,
    traits: Traits,
    moves: Vec<(u32, f64)>,
}

impl<'a> PolicyBuilder<'a> {
    pub fn new(shocks: &'a Arc<Shocks>, traits: Traits) -> Self {
        let (to, probability, reward, moves) = Default::default();
        let traits = Traits { can_end: false, ..traits };
        Self { shocks, starts: vec![0], to, probability, reward, traits, moves }
    }

    /// Gives the state in hand its one pair, from the choices that it makes and their shares.
    pub fn mix(&mut self, choices: impl Iterator<Item = (usize, f64)>, reward: f64) {
        let (shocks, state) = (self.shocks, self.starts.len() - 1);
        self.moves.clear();
        self.moves.extend(choices.map(|(choice, share)| (shocks.move_of(state, choice), share)));
        self.moves.sort_by_key(|&(x, _)| x);
        for same in self.moves.chunk_by(|a, b| a.0 == b.0) {
            let x = same[0].0;
            self.to.push(x);
            self.probability.push(same.iter().map(|&(_, share)| share).sum());
            self.traits.can_end = self.traits.can_end || shocks.can_end(shocks.rows[state], x);
        }
        self.reward.push(reward);
    }

    pub fn end_state(&mut self) {
        self.starts.push(self.to.len());
    }

    pub fn finish(self) -> Process<'static> {
        let Self { shocks, starts, to, probability, reward, traits, .. } = self;
        let moves = if to.len() == reward.len() {
            let only = |span: &[usize]| if span[0] < span[1] { to[span[0]] } else { NOWHERE };
            Moves::Sure(starts.windows(2).map(only).collect())
        } else {
            Moves::Mixed { starts, to, probability }
        };
        let shared = Shared::of_policy(shocks, moves);
        let first_pair = shared.first_pairs();
        Process::sharing(shared, first_pair, reward, traits)
    }
}
