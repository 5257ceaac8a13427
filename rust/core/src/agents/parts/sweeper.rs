//! Plans on a learned model, always backing up the pair whose value is furthest off.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{ArrivalMasks, Experience};
use crate::Result;
use crate::agents::Step;
use crate::values::{Point, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Sweeper {
    gamma: f64,
    /// An error no larger than this is left alone.
    threshold: f64,
    /// The tries that a pair needs before its value may change.
    least_tries: f64,
    actions: usize,
    model: Vec<Experience>,
    /// The pairs that have led to each state.
    sources: Vec<Vec<usize>>,
    /// The bits of each pair's error, which sort as it does, or 0 if it is not queued.
    priorities: Vec<u64>,
    queue: BTreeSet<(u64, usize)>,
    #[serde(default)]
    arrivals: ArrivalMasks,
}

impl Sweeper {
    pub fn new(
        gamma: f64,
        threshold: f64,
        least_tries: u64,
        [states, actions]: [usize; 2],
    ) -> Self {
        Self {
            gamma,
            threshold,
            least_tries: least_tries as f64,
            actions,
            model: vec![Experience::default(); states * actions],
            sources: vec![Vec::new(); states],
            priorities: vec![0; states * actions],
            queue: BTreeSet::new(),
            arrivals: ArrivalMasks::default(),
        }
    }

    /// Makes room for `states` in all.
    pub fn grow(&mut self, states: usize) {
        self.model.iter_mut().for_each(|pair| pair.renumber(self.sources.len(), states));
        self.model.resize(states * self.actions, Experience::default());
        self.sources.resize(states, Vec::new());
        self.priorities.resize(states * self.actions, 0);
        self.arrivals.grow(states);
    }

    /// Adds a step to the model. Returns its pair, how often that has been tried, and its error.
    pub fn record<V: Values>(
        &mut self,
        step: &Step<V::Point>,
        q: &mut V,
    ) -> Result<(usize, u64, f64)> {
        let pair = step.point.index() * self.actions + step.action;
        let successor = step.next.map(|next| self.arrivals.record(next, q)).transpose()?;
        let is_new = self.model[pair].record(successor, step.reward, f64::INFINITY);
        if is_new && let Some(next) = step.next {
            self.sources[next.index()].push(pair);
        }
        let target = step.reward + self.gamma * step.next.map_or(0.0, |next| q.max(next));
        Ok((pair, self.model[pair].total as u64, target - q.value(step.point, step.action)))
    }

    /// Queues a pair by its error.
    pub fn review<V: Values>(&mut self, pair: usize, q: &mut V) {
        if self.model[pair].total < self.least_tries {
            return;
        }
        let size = self.error(pair, q).abs();
        let priority = if size > self.threshold { size.to_bits() } else { 0 };
        let former = std::mem::replace(&mut self.priorities[pair], priority);
        if former != priority {
            self.queue.remove(&(former, pair));
            self.queue.extend((priority > 0).then_some((priority, pair)));
        }
    }

    pub fn sweep<V: Values>(&mut self, backups: u64, q: &mut V) {
        for _ in 0..backups {
            let Some((_, pair)) = self.queue.pop_last() else { return };
            self.priorities[pair] = 0;
            let (state, error) = (pair / self.actions, self.error(pair, q));
            let point = Point::of_row(state);
            let before = self.arrivals.max(state, q);
            q.correct(&point, pair % self.actions, error);
            if self.arrivals.max(state, q) != before || self.arrivals.varies(state) {
                (0..self.sources[state].len()).for_each(|i| self.review(self.sources[state][i], q));
            }
        }
    }

    fn error<V: Values>(&self, pair: usize, q: &mut V) -> f64 {
        let value = q.value(&Point::of_row(pair / self.actions), pair % self.actions);
        self.model[pair].expected_target(self.gamma, &self.arrivals, q) - value
    }
}
