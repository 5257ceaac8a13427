//! The steps of an episode that still wait for their returns.

use rustc_hash::FxHashSet;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use crate::agents::Step;
use crate::context::Context;
use crate::schedules::Schedule;
use crate::values::{Point, Values};

/// About what `History::compute_returns` takes for each waiting step.
pub const RETURN_SECONDS: f64 = 1e-8;

/// So many released steps may stay in front of those that wait, so that these seldom move.
const SLACK: usize = 64;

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

#[derive(Clone, Default, Deserialize)]
pub struct History<P> {
    visits: Vec<Visit<P>>,
    /// How many of the first have been released.
    #[serde(skip)]
    released: usize,
    /// Points whose memory can be used again.
    #[serde(skip)]
    spare: Vec<P>,
}

impl<P: Serialize> Serialize for History<P> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_struct("History", 1)?;
        fields.serialize_field("visits", &self.visits[self.released..])?;
        fields.end()
    }
}

impl<P: Point> History<P> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.visits.len() - self.released
    }

    #[inline(always)]
    pub fn push(&mut self, step: &Step<P>) -> &mut Visit<P> {
        let spare = if std::mem::needs_drop::<P>() { self.spare.pop() } else { None };
        let mut point = spare.unwrap_or_default();
        point.copy_from(step.point);
        let (action, reward, last) = (step.action, step.reward, self.visits.len());
        self.visits.push(Visit { point, action, reward, ratio: 1.0, ..Visit::default() });
        &mut self.visits[last]
    }

    /// Works out every step's return, given the value of what follows the last.
    #[inline(always)]
    pub fn compute_returns(&mut self, gamma: f64, future: f64) {
        self.visits[self.released..].iter_mut().rev().fold(future, |future, visit| {
            visit.action_return = visit.reward + gamma * future;
            visit.action_return
        });
    }

    /// The same, where the steps have ratios and offsets.
    pub fn compute_weighted_returns(&mut self, gamma: f64, mut future: f64) {
        let (mut plain, mut ratios) = (future, 1.0);
        for visit in self.visits[self.released..].iter_mut().rev() {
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
        for visit in &mut self.visits[self.released..][..count] {
            learn(visit);
            if std::mem::needs_drop::<P>() {
                self.spare.push(std::mem::take(&mut visit.point));
            }
        }
        self.released += count;
        if self.released >= SLACK {
            self.move_up();
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.release(self.len(), |_| {});
    }

    #[inline(never)]
    fn move_up(&mut self) {
        // With many steps waiting, this moves at most eight for each that was released.
        if 8 * self.released >= self.len() {
            self.visits.drain(..std::mem::take(&mut self.released));
        }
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
    pub fn step_size<V: Values>(
        &mut self,
        value: usize,
        alpha: &Schedule,
        cx: &Context<V>,
    ) -> Option<f64> {
        let counts = !self.first_visit || self.seen.insert(value);
        counts.then(|| {
            cx.now(alpha, || {
                self.updates[value] += 1;
                self.updates[value]
            })
        })
    }
}
