//! The hidden problem, and Bayes' rule on it.

use std::mem::take;

use super::upper::MAX_COMPONENTS;

/// States in order, each with a positive weight.
pub type Belief = Vec<(u32, f64)>;

/// A matrix as compressed rows, whose entries are positive.
#[derive(Clone, Copy)]
pub struct SparseRows<'a> {
    pub starts: &'a [usize],
    pub columns: &'a [u32],
    pub entries: &'a [f64],
}

impl<'a> SparseRows<'a> {
    #[inline(always)]
    fn row(self, row: usize) -> impl Iterator<Item = (usize, f64)> + 'a {
        let span = self.starts[row]..self.starts[row + 1];
        let columns = self.columns[span.clone()].iter().map(|&column| column as usize);
        columns.zip(self.entries[span].iter().copied())
    }
}

#[derive(Clone, Copy)]
pub struct Pomdp<'a> {
    /// (states × actions, states).
    pub transitions: SparseRows<'a>,
    /// (actions × states, observations), by the state that is reached.
    pub seen: SparseRows<'a>,
    /// (states, actions).
    pub rewards: &'a [f64],
    /// The most by which one of them differs from the mean of the rewards that were given.
    pub reward_error: f64,
    pub start: &'a [f64],
    pub actions: usize,
    pub observations: usize,
    pub gamma: f64,
}

/// An observation, and the probability of each next state together with it.
pub struct Successor {
    pub observation: u32,
    pub belief: Belief,
}

/// Room to work in. Every use leaves it as it was.
pub struct Scratch {
    /// A zero for each state.
    pub by_state: Vec<f64>,
    by_observation: Vec<Belief>,
}

impl<'a> Pomdp<'a> {
    pub fn states(&self) -> usize {
        self.start.len()
    }

    pub(super) fn scratch(&self) -> Scratch {
        let by_observation = vec![Vec::new(); self.observations];
        Scratch { by_state: vec![0.0; self.states()], by_observation }
    }

    pub(super) fn first_belief(&self) -> Belief {
        (0..).zip(self.start.iter().copied()).filter(|&(_, p)| p > 0.0).collect()
    }

    #[inline(always)]
    pub(super) fn next(&self, state: usize, action: usize) -> impl Iterator<Item = (usize, f64)> {
        self.transitions.row(state * self.actions + action)
    }

    #[inline(always)]
    pub(super) fn emits(&self, action: usize, next: usize) -> impl Iterator<Item = (usize, f64)> {
        self.seen.row(action * self.states() + next)
    }

    pub(super) fn reward(&self, belief: &[(u32, f64)], action: usize) -> f64 {
        belief.iter().map(|&(s, p)| p * self.rewards[s as usize * self.actions + action]).sum()
    }

    /// `reward + γ · P · values` of one pair.
    pub(super) fn backup(&self, state: usize, action: usize, values: &[f64]) -> f64 {
        let later: f64 = self.next(state, action).map(|(next, p)| p * values[next]).sum();
        self.rewards[state * self.actions + action] + self.gamma * later
    }

    /// The largest size of any policy's value.
    pub(super) fn scale(&self) -> f64 {
        self.rewards.iter().fold(0.0, |most: f64, r| most.max(r.abs())) / (1.0 - self.gamma)
    }

    /// The most by which rounding changes one backup, for beliefs on at most `support` states.
    ///
    /// A backup is a few nested sums, over states, observations and the points of an interpolation.
    /// Their weights are positive and total 1, so a sum of n terms errs by n ε of the scale at most.
    /// The factor covers the nesting, and rows whose sums miss 1 by as much.
    pub(super) fn rounding(&self, support: usize) -> f64 {
        let longest = self.transitions.starts.windows(2).map(|row| row[1] - row[0]).max();
        let terms = support + longest.unwrap_or(0) + self.observations + MAX_COMPONENTS + 8;
        let underflow = if self.scale() > 0.0 { f64::MIN_POSITIVE } else { 0.0 };
        8.0 * terms as f64 * f64::EPSILON * self.scale() + self.reward_error + underflow
    }

    /// What can follow an action, in the order of the observations.
    pub(super) fn successors(
        &self,
        belief: &[(u32, f64)],
        action: usize,
        scratch: &mut Scratch,
    ) -> Vec<Successor> {
        let Scratch { by_state, by_observation } = scratch;
        let (mut reached, mut observed) = (Vec::with_capacity(2 * belief.len()), Vec::new());
        for &(state, weight) in belief {
            for (next, p) in self.next(state as usize, action) {
                if by_state[next] == 0.0 {
                    reached.push(next as u32);
                }
                by_state[next] += weight * p;
            }
        }
        reached.sort_unstable();
        for next in reached {
            let weight = take(&mut by_state[next as usize]);
            for (observation, p) in self.emits(action, next as usize) {
                if weight * p > 0.0 {
                    if by_observation[observation].is_empty() {
                        observed.push(observation as u32);
                    }
                    by_observation[observation].push((next, weight * p));
                }
            }
        }
        observed.sort_unstable();
        let successor = |observation: u32| Successor {
            observation,
            belief: by_observation[observation as usize].drain(..).collect(),
        };
        observed.into_iter().map(successor).collect()
    }
}

pub fn mass(belief: &[(u32, f64)]) -> f64 {
    belief.iter().map(|&(_, p)| p).sum()
}
