//! A process whose pairs share their rows, as those of a model with [`Shocks`] do.
//!
//! Backups take each expectation once, and never list a pair's outcomes. Whatever needs the graph
//! of the process gets a plain one from [`afterstates`].

pub mod afterstates;
mod backup;
mod candidates;
mod expectation;
mod policy;
mod rough;
mod schedule;

use std::sync::Arc;

use crate::models::shocks::{NOWHERE, Shocks};
pub use backup::action_values;
pub use policy::PolicyBuilder;
pub use rough::RoughProduct;
use schedule::Schedule;

/// So many outcomes cost little to list.
const FEW_OUTCOMES: usize = 1 << 22;

#[derive(Clone)]
pub struct Shared {
    pub shocks: Arc<Shocks>,
    moves: Arc<Moves>,
    schedule: Arc<Schedule>,
}

/// The next x of each pair.
pub enum Moves {
    /// The model's own pairs.
    Model,
    /// A policy's one pair in each state, or `NOWHERE` in a state that has none.
    Sure(Vec<u32>),
    /// A random policy's, as compressed rows with the probability of each move.
    Mixed { starts: Vec<usize>, to: Vec<u32>, probability: Vec<f64> },
}

impl Moves {
    /// How many a policy makes from a state.
    fn count(&self, state: usize) -> usize {
        match self {
            Self::Model => unreachable!("only a process knows which of a model's pairs it has"),
            Self::Sure(to) => usize::from(to[state] != NOWHERE),
            Self::Mixed { starts, .. } => starts[state + 1] - starts[state],
        }
    }
}

impl Shared {
    /// The model's pairs, in the states that have any in `first_pair`.
    pub fn of_model(shocks: &Arc<Shocks>, first_pair: &[usize]) -> Self {
        let schedule = Schedule::new(shocks, |state| first_pair[state + 1] - first_pair[state]);
        Self { shocks: shocks.clone(), moves: Moves::Model.into(), schedule: schedule.into() }
    }

    pub fn of_policy(shocks: &Arc<Shocks>, moves: Moves) -> Self {
        let schedule = Schedule::new(shocks, |state| moves.count(state));
        Self { shocks: shocks.clone(), moves: moves.into(), schedule: schedule.into() }
    }

    /// The policy that makes these choices. An `earlier` one of this process lends its schedule.
    pub fn following(&self, first_pair: &[usize], choices: &[u32], earlier: Option<Self>) -> Self {
        if !matches!(*self.moves, Moves::Model) {
            return self.clone();
        }
        let chosen = |(state, &choice): (usize, &u32)| match first_pair[state..=state + 1] {
            [first, end] if first < end => self.shocks.move_of(state, choice as usize),
            _ => NOWHERE,
        };
        let moves = Moves::Sure(choices.iter().enumerate().map(chosen).collect());
        match earlier {
            Some(earlier) => Self { moves: moves.into(), ..earlier },
            None => Self::of_policy(&self.shocks, moves),
        }
    }

    /// For a policy: the first pair of each state, and one more.
    pub fn first_pairs(&self) -> Vec<usize> {
        let mut total = 0;
        let ends = (0..self.shocks.rows.len()).map(|state| {
            total += self.moves.count(state).min(1);
            total
        });
        std::iter::once(0).chain(ends).collect()
    }

    /// Whether a policy moves on from every state.
    pub fn is_everywhere(&self) -> bool {
        self.schedule.is_everywhere
    }

    /// What a plain process would list, or more where random moves coincide.
    pub fn outcome_count(&self) -> usize {
        self.schedule.outcome_count
    }

    /// Visits each next x of a state's pair, with its probability.
    #[inline]
    pub fn each_move(&self, state: usize, choice: usize, mut visit: impl FnMut(u32, f64)) {
        match &*self.moves {
            Moves::Model => visit(self.shocks.move_of(state, choice), 1.0),
            Moves::Sure(to) => visit(to[state], 1.0),
            Moves::Mixed { starts, to, probability } => {
                (starts[state]..starts[state + 1]).for_each(|at| visit(to[at], probability[at]));
            }
        }
    }

    /// What follows a state's move to `x`: the next state unless it ends, and the probability.
    pub fn outcomes(&self, state: usize, x: u32) -> impl Iterator<Item = (Option<usize>, f64)> {
        let shocks = &*self.shocks;
        let arrivals = shocks.arrivals(shocks.rows[state], x);
        arrivals.map(|(to, probability)| ((!shocks.is_terminal(to)).then_some(to), probability))
    }

    pub fn ending(&self, pair: (usize, usize)) -> f64 {
        self.mean(pair, |to| f64::from(to.is_none()))
    }

    /// `P · values` for one pair, added up as a backup would.
    pub fn expectation(&self, pair: (usize, usize), values: &[f64]) -> f64 {
        self.mean(pair, |to| to.map_or(0.0, |to| values[to]))
    }

    fn mean(&self, (state, choice): (usize, usize), value: impl Fn(Option<usize>) -> f64) -> f64 {
        let mut sum = 0.0;
        self.each_move(state, choice, |x, share| {
            sum += share * self.outcomes(state, x).fold(0.0, |sum, (to, p)| sum + p * value(to));
        });
        sum
    }
}
