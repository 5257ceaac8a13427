//! A finite Markov decision process, stored by allowed state-action pair.

use std::ops::{Deref, Range};
use std::sync::Arc;

/// The limit on a reward's size, which leaves room to add and square rewards.
pub const LARGEST_REWARD: f64 = 1e100;

mod averaging;
mod builder;
pub mod exploration;
pub mod listing;
pub mod matrix;
pub mod numbering;
mod pacer;
mod probabilities;
pub mod rewards;
pub mod shocks;

pub use builder::{Builder, Frame, Names};
pub(crate) use pacer::Pacer;
pub(crate) use probabilities::{is_typed, normaliser};
use shocks::Shocks;

/// One way in which an action can turn out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    pub probability: f64,
    pub next: usize,
    pub reward: f64,
    pub terminated: bool,
}

/// Rewards, and the [`Transitions`] that it may share with other models.
#[derive(Debug, PartialEq)]
pub struct Model {
    transitions: Arc<Transitions>,
    pair_reward: Vec<f64>,
    /// By outcome; empty where the pair alone always decides the reward.
    pub(crate) reward: Vec<f64>,
    pub(crate) traits: Traits,
}

impl Deref for Model {
    type Target = Transitions;

    fn deref(&self) -> &Transitions {
        &self.transitions
    }
}

/// A state without pairs is terminal: only an outcome that terminates leads to it, and no episode
/// starts there. Every pair has an outcome, and all probabilities are positive.
///
/// A pair's outcomes sum to 1 within rounding. Those that continue come first, in
/// the order of their next states, so that a solver sweeps two plain slices and tests no flag.
#[derive(Debug, Default, PartialEq)]
pub struct Transitions {
    actions: usize,
    start: Vec<f64>,
    /// By state, and one more.
    pub(crate) first_pair: Vec<usize>,
    /// By pair, and one more.
    pub(crate) first_outcome: Vec<usize>,
    pair_action: Vec<u32>,
    pub(crate) pair_continuing: Vec<u32>,
    pub(crate) next: Vec<u32>,
    pub(crate) probability: Vec<f64>,
    /// Whether a pair may list a next state twice, for the sake of two rewards.
    pub(crate) has_repeats: bool,
    /// Where pairs share their rows. The lists by pair and by outcome above are then empty.
    pub shocks: Option<Arc<Shocks>>,
}

/// What a solver would otherwise read every outcome to learn.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Traits {
    /// The most outcomes of one pair.
    pub longest: usize,
    /// The most by which a pair's mean absolute reward exceeds the size of its mean reward.
    pub cancelled: f64,
    /// Whether any outcome terminates.
    pub can_end: bool,
}

impl Model {
    pub fn states(&self) -> usize {
        self.start.len()
    }

    pub fn actions(&self) -> usize {
        self.actions
    }

    pub fn pair_count(&self) -> usize {
        self.pair_reward.len()
    }

    pub fn outcome_count(&self) -> usize {
        self.shocks.as_ref().map_or(self.next.len(), |shocks| shocks.outcome_count)
    }

    /// The most by which rounding has moved a pair's mean reward, where its terms cancel.
    pub fn reward_error(&self) -> f64 {
        2.0 * f64::EPSILON * self.traits.longest as f64 * self.traits.cancelled
    }

    /// The probability that an episode starts in each state.
    pub fn start(&self) -> &[f64] {
        &self.start
    }

    /// The allowed pairs of a state, in the order of their actions.
    #[inline]
    pub fn pairs(&self, state: usize) -> Range<usize> {
        self.first_pair[state]..self.first_pair[state + 1]
    }

    /// The actions of those pairs.
    #[inline]
    pub fn actions_of(&self, state: usize) -> &[u32] {
        match &self.shocks {
            Some(shocks) => shocks.actions(state, self.pairs(state).len()),
            None => &self.pair_action[self.pairs(state)],
        }
    }

    /// The pair of a state and an action, if the state allows it.
    pub fn pair(&self, state: usize, action: usize) -> Option<usize> {
        let (actions, action) = (self.actions_of(state), u32::try_from(action).ok()?);
        // Most states allow a range of actions.
        let guess = action.checked_sub(*actions.first()?)? as usize;
        let is_right = actions.get(guess) == Some(&action);
        let choice = if is_right { guess } else { actions.binary_search(&action).ok()? };
        Some(self.first_pair[state] + choice)
    }

    #[inline]
    pub fn action(&self, pair: usize) -> usize {
        let searched = || {
            let (state, choice) = locate(&self.first_pair, pair);
            self.actions_of(state)[choice]
        };
        self.pair_action.get(pair).copied().unwrap_or_else(searched) as usize
    }

    /// The expected reward of every pair.
    pub fn expected_rewards(&self) -> &[f64] {
        &self.pair_reward
    }

    /// The next states and probabilities of the outcomes that do not terminate, without shocks.
    #[inline]
    pub fn continuing(&self, pair: usize) -> (&[u32], &[f64]) {
        let first = self.first_outcome[pair];
        let span = first..first + self.pair_continuing[pair] as usize;
        (&self.next[span.clone()], &self.probability[span])
    }

    pub fn outcomes(&self, pair: usize) -> impl ExactSizeIterator<Item = Outcome> + '_ {
        let (terminal, base, (next, probability), rewards, continuing) = match &self.shocks {
            Some(shocks) => {
                let (state, choice) = locate(&self.first_pair, pair);
                let base = shocks.move_of(state, choice) as usize * shocks.ys;
                (&shocks.terminal[..], base, shocks.row(shocks.rows[state]), &[][..], usize::MAX)
            }
            None => {
                let span = self.first_outcome[pair]..self.first_outcome[pair + 1];
                let row = (&self.next[span.clone()], &self.probability[span.clone()]);
                let rewards = self.reward.get(span).unwrap_or_default();
                (&[][..], 0, row, rewards, self.pair_continuing[pair] as usize)
            }
        };
        next.iter().zip(probability).enumerate().map(move |(at, (&to, &probability))| Outcome {
            probability,
            next: base + to as usize,
            reward: *rewards.get(at).unwrap_or(&self.pair_reward[pair]),
            terminated: at >= continuing || terminal.get(base + to as usize) == Some(&true),
        })
    }

    /// The memory that the model holds.
    pub fn bytes(&self) -> usize {
        if let Some(shocks) = &self.shocks {
            return 16 * self.states() + 8 * self.pair_count() + shocks.bytes();
        }
        footprint(self.states(), self.pair_count(), self.outcome_count()) as usize
            + size_of_val(&self.reward[..])
    }
}

/// The state of a pair, and which of that state's pairs it is.
pub(crate) fn locate(first_pair: &[usize], pair: usize) -> (usize, usize) {
    let state = first_pair.partition_point(|&first| first <= pair) - 1;
    (state, pair - first_pair[state])
}

/// The bytes of a model whose rewards go by pair.
fn footprint(states: usize, pairs: usize, outcomes: usize) -> f64 {
    16.0 * states as f64 + 24.0 * pairs as f64 + 12.0 * outcomes as f64
}
