//! A learned model: what has followed each state and action, and how often.

use std::hint::select_unpredictable as select;

use serde::{Deserialize, Serialize};

use super::ArrivalMasks;
use crate::values::Values;

/// Stands for the next state after an ending.
const END: u32 = u32::MAX;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Successor {
    /// As `ArrivalMasks` numbers it.
    next: u32,
    /// The mean reward on the way there.
    pub reward: f64,
    pub count: f64,
}

impl Successor {
    pub fn next(&self) -> Option<usize> {
        (self.next != END).then_some(self.next as usize)
    }

    #[inline(always)]
    pub fn target<V: Values>(&self, gamma: f64, masks: &ArrivalMasks, q: &mut V) -> f64 {
        match self.next() {
            Some(next) => self.reward + gamma * masks.max(next, q),
            None => self.reward,
        }
    }
}

/// The successors of one pair. Most pairs of most problems have one, which is kept inline.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Experience {
    pub first: Successor,
    others: Vec<Successor>,
    pub total: f64,
}

impl Experience {
    /// What is assumed of an action never tried: that it stays put, for no reward.
    pub fn untried(state: usize) -> Self {
        Self { first: Successor { next: state as u32, ..Successor::default() }, ..Self::default() }
    }

    /// Counts a step, and returns whether its next state is new to the pair. Older steps fade so
    /// that the total stays within `memory`.
    #[inline]
    pub fn record(&mut self, next: Option<usize>, reward: f64, memory: f64) -> bool {
        let next = next.map_or(END, |next| next as u32);
        if self.total >= memory {
            let kept = (memory - 1.0) / self.total;
            self.successors_mut().for_each(|successor| successor.count *= kept);
            self.total = memory - 1.0;
        }
        let fresh = Successor { next, reward, count: 1.0 };
        self.total += 1.0;
        if self.total == 1.0 {
            self.first = fresh;
            return true;
        }
        let mut successor = &mut self.first;
        for other in &mut self.others {
            successor = select(other.next == next, other, successor);
        }
        if successor.next == next {
            successor.count += 1.0;
            // Most rewards never vary, and then nothing waits for the division.
            if reward != successor.reward {
                successor.reward += (reward - successor.reward) / successor.count;
            }
            return false;
        }
        self.others.push(fresh);
        true
    }

    /// In the order in which they were first seen.
    pub fn successors(&self) -> impl Iterator<Item = &Successor> {
        std::iter::once(&self.first).chain(&self.others)
    }

    /// The mean of the successors' targets.
    #[inline]
    pub fn expected_target<V: Values>(&self, gamma: f64, masks: &ArrivalMasks, q: &mut V) -> f64 {
        let first = self.first.target(gamma, masks, q);
        let rest =
            self.others.iter().map(|other| other.count * (other.target(gamma, masks, q) - first));
        first + rest.sum::<f64>() / self.total
    }

    /// Moves the successors that are numbered after the states, as those go `from` so many `to` more.
    pub fn renumber(&mut self, from: usize, to: usize) {
        for successor in self.successors_mut() {
            if successor.next().is_some_and(|next| next >= from) {
                successor.next += (to - from) as u32;
            }
        }
    }

    fn successors_mut(&mut self) -> impl Iterator<Item = &mut Successor> {
        std::iter::once(&mut self.first).chain(&mut self.others)
    }
}
