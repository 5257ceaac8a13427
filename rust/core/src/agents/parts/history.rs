//! The steps of an episode that still wait for their returns.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::agents::Step;
use crate::context::Context;
use crate::schedules::{Clock, Schedule};
use crate::values::{Point, Values};

/// About what `History::compute_returns` takes for each waiting step.
pub const RETURN_SECONDS: f64 = 1e-8;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Visit<P> {
    pub point: P,
    pub action: usize,
    reward: f64,
    /// The state's return is `ratio * action_return + offset`, which corrects for an action that
    /// another policy picked.
    pub ratio: f64,
    pub offset: f64,
    pub action_return: f64,
    pub state_return: f64,
    /// The return with no correction.
    pub plain_return: f64,
    /// The product of the ratios from this step on, and from the next.
    pub ratios: f64,
    pub later_ratios: f64,
    /// Which visit to its value this was, or 0 if that was not noted.
    #[serde(default)]
    number: u64,
}

impl<P> Visit<P> {
    /// Keeps the visit count for the step size, as more visits may be made before the update.
    #[inline(always)]
    pub fn note_number<V: Values>(&mut self, cx: &Context<V>, count: impl FnOnce() -> u64) {
        if cx.counts_visits() {
            self.number = count();
        }
    }

    /// A setting for this visit's update. `count` stands in where no number was noted.
    #[inline(always)]
    pub fn setting<V: Values>(
        &self,
        setting: &Schedule,
        cx: &Context<V>,
        count: impl FnOnce() -> u64,
    ) -> f64 {
        cx.now(setting, || if self.number > 0 { self.number } else { count() })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History<P> {
    visits: VecDeque<Visit<P>>,
    /// Points whose memory can be used again.
    #[serde(skip)]
    spare: Vec<P>,
}

impl<P: Point> History<P> {
    pub fn len(&self) -> usize {
        self.visits.len()
    }

    #[inline(always)]
    pub fn push(&mut self, step: &Step<P>) -> &mut Visit<P> {
        let mut point = self.spare.pop().unwrap_or_default();
        point.copy_from(step.point);
        let (action, reward, last) = (step.action, step.reward, self.len());
        self.visits.push_back(Visit { point, action, reward, ratio: 1.0, ..Visit::default() });
        &mut self.visits[last]
    }

    /// Works out every step's return, given the value of what follows the last.
    #[inline(always)]
    pub fn compute_returns(&mut self, gamma: f64, future: f64) {
        self.visits.iter_mut().rev().fold(future, |future, visit| {
            visit.action_return = visit.reward + gamma * future;
            visit.action_return
        });
    }

    /// The same, where the steps have ratios and offsets.
    pub fn compute_weighted_returns(&mut self, gamma: f64, mut future: f64) {
        let (mut plain, mut ratios) = (future, 1.0);
        for visit in self.visits.iter_mut().rev() {
            visit.action_return = visit.reward + gamma * future;
            future = visit.ratio * visit.action_return + visit.offset;
            plain = visit.reward + gamma * plain;
            (visit.state_return, visit.plain_return, visit.later_ratios) = (future, plain, ratios);
            ratios = if visit.ratio == 0.0 { 0.0 } else { ratios * visit.ratio };
            visit.ratios = ratios;
        }
    }

    /// The oldest steps, which are then forgotten.
    #[inline(always)]
    pub fn release(&mut self, count: usize, mut learn: impl FnMut(&Visit<P>)) {
        for _ in 0..count {
            let Some(visit) = self.visits.pop_front() else { return };
            learn(&visit);
            if std::mem::needs_drop::<P>() {
                self.spare.push(visit.point);
            }
        }
    }

    pub fn clear(&mut self) {
        self.release(self.len(), |_| {});
    }
}

/// Which visits of an episode count, and how many have counted so far for each value.
#[derive(Clone, Serialize, Deserialize)]
pub struct UpdateCounts {
    first_visit: bool,
    /// Empty unless the step size depends on them.
    updates: Vec<u64>,
    #[serde(skip)]
    seen: FxHashSet<usize>,
}

impl UpdateCounts {
    pub fn new(first_visit: bool, alpha: &Schedule, values: usize) -> Self {
        let updates = vec![0; if alpha.counts_visits() { values } else { 0 }];
        Self { first_visit, updates, seen: FxHashSet::default() }
    }

    /// Goes from so many states to so many.
    pub fn grow(&mut self, from: usize, to: usize) {
        self.updates.resize(self.updates.len() / from * to, 0);
    }

    pub fn start_episode(&mut self) {
        self.seen.clear();
    }

    /// The step size for a visit to a value, unless the visit does not count.
    #[inline(always)]
    pub fn step_size(&mut self, value: usize, alpha: &Schedule, clock: &Clock) -> Option<f64> {
        let counts = !self.first_visit || self.seen.insert(value);
        counts.then(|| {
            alpha.at(clock, || {
                self.updates[value] += 1;
                self.updates[value]
            })
        })
    }
}
