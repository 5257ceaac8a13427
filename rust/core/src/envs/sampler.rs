//! A finite model, laid out for drawing from.

mod group;

use rand_core::Rng as _;

use super::alias::{self, Arrival, Builder, Column, Sure};
use crate::models::{Model, Outcome};
use crate::random::Rng;
use crate::simd::prefetch;
use crate::{Result, memory};

/// A slot is a state-action pair, whether allowed or not.
pub struct Sampler {
    pub states: usize,
    pub actions: usize,
    /// Each slot's outcome if every pair has only one, and otherwise empty.
    sure: Box<[Sure]>,
    /// Otherwise, the alias table of each slot.
    columns: Box<[Column]>,
    /// The rewards by column where a pair's outcomes may differ in them, and otherwise by slot.
    column_rewards: Box<[[f64; 2]]>,
    slot_rewards: Box<[f64]>,
    spans: Spans,
    start: Box<[Column]>,
    /// Empty where every state that can be acted in allows every action.
    allowed: Box<[bool]>,
}

/// Where each slot's columns are.
enum Spans {
    /// The same number for each. All first columns come first, so that most of an address can be
    /// worked out before the slot is known.
    Even { width: usize, slots: usize },
    /// Between these offsets, where padding to one width would waste too much.
    Ragged(Box<[usize]>),
}

impl Spans {
    /// A slot's first column, the distance to each next one, and how many there are.
    #[inline(always)]
    fn of(&self, slot: usize) -> (usize, usize, usize) {
        match self {
            Self::Even { width, slots } => (slot, *slots, *width),
            Self::Ragged(offsets) => (offsets[slot], 1, offsets[slot + 1] - offsets[slot]),
        }
    }
}

/// Each allowed pair, after its slot.
fn slots(model: &Model) -> impl Iterator<Item = (usize, usize)> {
    let slot =
        move |state: usize, pair: usize| (state * model.actions() + model.action(pair), pair);
    (0..model.states()).flat_map(move |state| model.pairs(state).map(move |pair| slot(state, pair)))
}

/// A slice that is written in place, since a copy would double the peak of memory.
fn filled<T: Clone + Default>(length: usize, write: impl FnOnce(&mut [T])) -> Box<[T]> {
    let mut slice = vec![T::default(); length].into_boxed_slice();
    write(&mut slice);
    slice
}

impl Sampler {
    pub fn new(model: &Model) -> Result<Self> {
        let (states, actions) = (model.states(), model.actions());
        let width = |pair: usize| model.outcomes(pair).len();
        let widths = slots(model).map(|(_, pair)| width(pair));
        let (widest, outcomes) = widths.fold((1, 0), |(most, sum), n| (n.max(most), sum + n));
        let size = states * actions;
        let even = size.saturating_mul(widest) <= 2 * outcomes + 1024;
        let (sure, length) = match widest {
            1 => (size, 0),
            _ => (0, if even { size * widest } else { outcomes }),
        };
        let (by_column, by_slot) = match sure {
            0 if model.reward.is_empty() => (0, size),
            _ => (length, 0),
        };
        let bytes = 16.0 * (sure + length + by_column + 5 * states) as f64
            + (8 * by_slot + if even { size } else { 9 * size }) as f64;
        memory::ensure(bytes, "sampling this model", "use fewer states or actions")?;

        let spans = if even || widest == 1 {
            Spans::Even { width: widest, slots: size }
        } else {
            Spans::Ragged(filled(size + 1, |offsets| {
                slots(model).for_each(|(slot, pair)| offsets[slot + 1] = width(pair));
                (0..size).for_each(|slot| offsets[slot + 1] += offsets[slot]);
            }))
        };
        let mut column_rewards = Box::default();
        let columns = filled(length, |columns| {
            column_rewards = filled(by_column, |rewards| {
                let mut builder = Builder::default();
                for (slot, pair) in slots(model).take_while(|_| length > 0) {
                    let (first, stride, width) = spans.of(slot);
                    let table = builder.build(width, model.outcomes(pair));
                    for (place, &(column, paid)) in (first..).step_by(stride).zip(table) {
                        columns[place] = column;
                        if let Some(reward) = rewards.get_mut(place) {
                            *reward = paid;
                        }
                    }
                }
            });
        });
        let sure = filled(sure, |to| {
            for (slot, pair) in slots(model).take_while(|_| sure > 0) {
                let reward = model.expected_rewards()[pair];
                model.outcomes(pair).for_each(|outcome| to[slot] = Sure::new(&outcome, reward));
            }
        });
        let has_masks = (0..states).any(|state| ![0, actions].contains(&model.pairs(state).len()));
        let mark = |flags: &mut [bool]| slots(model).for_each(|(slot, _)| flags[slot] = true);
        Ok(Self {
            states,
            actions,
            sure,
            slot_rewards: filled(by_slot, |paid| {
                let slots = slots(model).take_while(|_| by_slot > 0);
                slots.for_each(|(slot, pair)| paid[slot] = model.expected_rewards()[pair]);
            }),
            column_rewards,
            columns,
            spans,
            start: start_columns(model),
            allowed: if has_masks { filled(size, mark) } else { Box::default() },
        })
    }

    /// One row a state, or empty where nothing is masked.
    #[inline(always)]
    pub fn allowed(&self) -> &[bool] {
        &self.allowed
    }

    #[inline(always)]
    pub(super) fn first_state(&self, rng: &mut Rng) -> usize {
        let (column, fraction) = alias::split(rng.next_u64(), self.start.len());
        self.start[column].draw(fraction).0.state()
    }

    #[inline(always)]
    pub(super) fn draw(&self, state: usize, action: usize, rng: &mut Rng) -> (Arrival, f64) {
        let slot = state * self.actions + action;
        if let Some(sure) = self.sure.get(slot) {
            return sure.get();
        }
        let (first, stride, width) = self.spans.of(slot);
        let (column, fraction) = alias::split(rng.next_u64(), width);
        let place = first + column * stride;
        let (arrival, aliased) = self.columns[place].draw(fraction);
        match self.column_rewards.get(place) {
            Some(rewards) => (arrival, rewards[usize::from(aliased)]),
            None => (arrival, self.slot_rewards[slot]),
        }
    }

    /// Starts what the next draw from a state will read on its way from memory, if it has few
    /// actions.
    pub(super) fn fetch(&self, state: usize, rng: &Rng) {
        for slot in [state * self.actions, (state + 1) * self.actions - 1] {
            let (first, stride, width) = self.spans.of(slot);
            let place = first + alias::split(rng.clone().next_u64(), width).0 * stride;
            prefetch(self.sure.get(slot));
            prefetch(self.columns.get(place));
            prefetch(self.column_rewards.get(place));
            prefetch(self.slot_rewards.get(slot));
        }
    }
}

fn start_columns(model: &Model) -> Box<[Column]> {
    let starts = model.start().iter().enumerate().filter(|&(_, &probability)| probability > 0.0);
    let outcome =
        |(next, &probability)| Outcome { probability, next, reward: 0.0, terminated: false };
    Builder::default()
        .build(starts.clone().count(), starts.map(outcome))
        .iter()
        .map(|&(column, _)| column)
        .collect()
}
