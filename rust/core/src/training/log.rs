//! Keeping every transition.

use std::borrow::Cow;
use std::sync::Arc;

use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};

use crate::envs::{Ending, Outcome, State};
use crate::files::exact;
use crate::play::Player;
use crate::{Result, memory};

/// A part with fewer steps is copied, since sharing it would cost more memory than it saves.
const MIN_SHARED_STEPS: usize = 1024;

/// A chain of parts, newest first. Copies of a run share all but the newest, so that resuming
/// costs the same however much was recorded before.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct TransitionLog(Box<Part>);

/// A finite state is kept as its index, and a continuous one as its coordinates.
#[derive(Clone, Default, Deserialize)]
struct Part {
    #[serde(deserialize_with = "exact")]
    states: Vec<f64>,
    #[serde(deserialize_with = "exact")]
    actions: Vec<u32>,
    /// The coordinates of continuous actions, whose entries in `actions` are 0.
    #[serde(default, deserialize_with = "exact")]
    continuous_actions: Vec<f64>,
    #[serde(deserialize_with = "exact")]
    rewards: Vec<f64>,
    #[serde(deserialize_with = "exact")]
    next_states: Vec<f64>,
    #[serde(deserialize_with = "exact")]
    terminated: Vec<bool>,
    #[serde(deserialize_with = "exact")]
    truncated: Vec<bool>,
    /// A flag for each action at each step, or empty while the environment has reported none.
    #[serde(default)]
    allowed: Vec<bool>,
    #[serde(default)]
    next_allowed: Vec<bool>,
    here: Vec<f64>,
    #[serde(default)]
    allowed_here: Vec<bool>,
    #[serde(skip)]
    earlier: Option<Arc<Part>>,
}

impl Drop for Part {
    /// In a loop, since a long chain would overflow the stack.
    fn drop(&mut self) {
        while let Some(mut earlier) = self.earlier.take().and_then(Arc::into_inner) {
            self.earlier = earlier.earlier.take();
        }
    }
}

/// The whole log, which is saved under these names and loads as one part.
#[derive(Serialize)]
pub struct Columns<'a> {
    pub states: Column<'a, f64>,
    pub actions: Column<'a, u32>,
    pub continuous_actions: Column<'a, f64>,
    pub rewards: Column<'a, f64>,
    pub next_states: Column<'a, f64>,
    pub terminated: Column<'a, bool>,
    pub truncated: Column<'a, bool>,
    pub allowed: Column<'a, bool>,
    pub next_allowed: Column<'a, bool>,
    here: &'a [f64],
    allowed_here: &'a [bool],
}

/// A column in pieces, oldest first.
pub struct Column<'a, T: Clone>(Vec<Cow<'a, [T]>>);

impl<'a, T: Clone> Column<'a, T> {
    fn of(parts: &[&'a Part], piece: fn(&Part) -> &[T]) -> Self {
        Self(parts.iter().map(|&part| piece(part).into()).collect())
    }

    pub fn length(&self) -> usize {
        self.0.iter().map(|piece| piece.len()).sum()
    }

    pub fn joined(&self) -> Vec<T> {
        self.0.concat()
    }
}

impl<'a> Column<'a, bool> {
    /// A part in which no state had a mask allows everything.
    fn of_masks(parts: &[&'a Part], piece: fn(&Part) -> &[bool]) -> Self {
        let widths = parts.iter().filter_map(|part| piece(part).len().checked_div(part.steps()));
        let width = widths.max().unwrap_or(0);
        let filled = |&part: &&'a Part| match piece(part) {
            [] => vec![true; part.steps() * width].into(),
            masks => masks.into(),
        };
        Self(parts.iter().map(filled).collect())
    }
}

impl<T: Clone + Serialize> Serialize for Column<'_, T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut list = out.serialize_seq(Some(self.length()))?;
        self.0.iter().flat_map(|piece| &**piece).try_for_each(|x| list.serialize_element(x))?;
        list.end()
    }
}

impl Serialize for TransitionLog {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.columns().serialize(out)
    }
}

impl TransitionLog {
    pub fn bytes_per_step(dimensions: usize, action_size: usize) -> f64 {
        14.0 + 16.0 * dimensions.max(1) as f64 + 8.0 * action_size as f64
    }

    /// Fails, before the vectors next double, if there is no room for them to.
    pub fn check_room(&self, steps: u64, action_size: usize) -> Result<()> {
        let part = &self.0;
        let needed = part.steps() as f64 + steps as f64;
        if needed <= part.actions.capacity() as f64 {
            return Ok(());
        }
        let masks = 2.0 * part.mask_width() as f64;
        let bytes = 2.0 * needed * (Self::bytes_per_step(part.here.len(), action_size) + masks);
        memory::ensure(
            bytes,
            "recording more transitions",
            "make fewer steps or leave record=False",
        )
    }

    pub fn columns(&self) -> Columns<'_> {
        let newest_first = std::iter::successors(Some(&*self.0), |part| part.earlier.as_deref());
        let mut parts = Vec::from_iter(newest_first);
        parts.reverse();
        Columns {
            states: Column::of(&parts, |part| &part.states),
            actions: Column::of(&parts, |part| &part.actions),
            continuous_actions: Column::of(&parts, |part| &part.continuous_actions),
            rewards: Column::of(&parts, |part| &part.rewards),
            next_states: Column::of(&parts, |part| &part.next_states),
            terminated: Column::of(&parts, |part| &part.terminated),
            truncated: Column::of(&parts, |part| &part.truncated),
            allowed: Column::of_masks(&parts, |part| &part.allowed),
            next_allowed: Column::of_masks(&parts, |part| &part.next_allowed),
            here: &self.0.here,
            allowed_here: &self.0.allowed_here,
        }
    }

    /// Lets later copies share what has been recorded so far.
    pub fn share(&mut self) {
        if self.0.steps() >= MIN_SHARED_STEPS {
            let mut full = std::mem::take(&mut *self.0);
            full.shrink_to_fit();
            self.0.here.clone_from(&full.here);
            self.0.allowed_here.clone_from(&full.allowed_here);
            self.0.earlier = Some(Arc::new(full));
        }
    }

    /// Makes the next step start from `state`, where the episodes of several copies take turns.
    pub fn move_to(&mut self, state: State) {
        self.0.arrive(state);
    }

    /// Marks the last step as the one at which its episode was cut off.
    pub fn truncate_episode(&mut self) {
        let part = &mut *self.0;
        let flags = match &mut part.earlier {
            Some(earlier) if part.truncated.is_empty() => &mut Arc::make_mut(earlier).truncated,
            _ => &mut part.truncated,
        };
        if let Some(last) = flags.last_mut() {
            *last = true;
        }
    }
}

impl Part {
    fn steps(&self) -> usize {
        self.actions.len()
    }

    fn shrink_to_fit(&mut self) {
        let Self { states, rewards, next_states, terminated, truncated, .. } = self;
        [states, rewards, next_states].into_iter().for_each(Vec::shrink_to_fit);
        let flags = [terminated, truncated, &mut self.allowed, &mut self.next_allowed];
        flags.into_iter().for_each(Vec::shrink_to_fit);
        self.actions.shrink_to_fit();
        self.continuous_actions.shrink_to_fit();
    }

    fn arrive(&mut self, state: State) {
        self.here.clear();
        if state.point.is_empty() {
            self.here.push(state.index as f64);
        }
        self.here.extend_from_slice(state.point);
        state.allowed.clone_into(&mut self.allowed_here);
    }

    #[inline(always)]
    fn push(&mut self, action: usize, outcome: &Outcome) {
        self.states.extend_from_slice(&self.here);
        if !(self.allowed.is_empty()
            && self.allowed_here.is_empty()
            && outcome.next.allowed.is_empty())
        {
            self.push_masks(outcome.next);
        }
        self.arrive(outcome.next);
        self.next_states.extend_from_slice(&self.here);
        self.actions.push(action as u32);
        self.rewards.push(outcome.reward);
        self.terminated.push(outcome.ending == Ending::Terminated);
        self.truncated.push(outcome.ending == Ending::Truncated);
    }

    fn mask_width(&self) -> usize {
        self.allowed.len().checked_div(self.actions.len()).unwrap_or(0).max(self.allowed_here.len())
    }

    /// Appends the masks of a step that leads to `next`. A state without one allows everything.
    fn push_masks(&mut self, next: State) {
        let (steps, width) = (self.actions.len(), self.mask_width().max(next.allowed.len()));
        for (column, mask) in
            [(&mut self.allowed, &self.allowed_here[..]), (&mut self.next_allowed, next.allowed)]
        {
            column.resize(steps * width, true);
            column.extend_from_slice(mask);
            column.resize((steps + 1) * width, true);
        }
    }
}

/// A player that records each transition.
pub struct Recording<'a> {
    pub player: &'a mut dyn Player,
    pub log: &'a mut TransitionLog,
}

impl Player for Recording<'_> {
    fn begin(&mut self, state: State) {
        self.log.0.arrive(state);
        self.player.begin(state);
    }

    fn act(&mut self) -> Result<usize> {
        self.player.act()
    }

    fn observe(&mut self, action: usize, outcome: &Outcome) -> Result<()> {
        self.log.0.push(action, outcome);
        self.player.observe(action, outcome)
    }

    fn act_continuous(&mut self, action: &mut [f64]) -> Result<()> {
        self.player.act_continuous(action)
    }

    fn observe_continuous(&mut self, action: &[f64], outcome: &Outcome) -> Result<f64> {
        self.log.0.push(0, outcome);
        self.log.0.continuous_actions.extend_from_slice(action);
        self.player.observe_continuous(action, outcome)
    }
}
