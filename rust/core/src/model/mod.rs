//! A finite Markov decision process, stored by allowed state-action pair.

use std::ops::Range;

/// One way in which an action can turn out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    pub probability: f64,
    pub next: usize,
    pub reward: f64,
    pub terminated: bool,
}

/// A state without pairs is terminal: only an outcome that terminates leads to it, and no episode
/// starts there. Every pair has an outcome, and all probabilities are positive.
#[derive(Debug)]
pub struct Model {
    actions: usize,
    first_pair: Vec<usize>,
    pair_action: Vec<u32>,
    first_outcome: Vec<usize>,
    outcomes: Vec<Outcome>,
    start: Vec<f64>,
}

impl Model {
    pub fn states(&self) -> usize {
        self.start.len()
    }

    pub fn actions(&self) -> usize {
        self.actions
    }

    /// The probability that an episode starts in each state.
    pub fn start(&self) -> &[f64] {
        &self.start
    }

    /// The allowed pairs of a state, in the order of their actions.
    pub fn pairs(&self, state: usize) -> Range<usize> {
        self.first_pair[state]..self.first_pair[state + 1]
    }

    pub fn action(&self, pair: usize) -> usize {
        self.pair_action[pair] as usize
    }

    pub fn outcomes(&self, pair: usize) -> impl ExactSizeIterator<Item = Outcome> + '_ {
        self.outcomes[self.first_outcome[pair]..self.first_outcome[pair + 1]].iter().copied()
    }
}
