//! The masks that states had on arrival, for a learned model.
//!
//! Where a state's mask varies, its value depends on the mask. So a model counts each further mask
//! of a state as a successor of its own, numbered after the states and the ending.

use serde::{Deserialize, Serialize};

use crate::values::{Argmax, Point, Values};
use crate::{Result, require};

/// A step reads all of a pair's successors, so their number must be bounded.
const MAX_MASKS: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ArrivalMasks {
    /// Each distinct mask of each state, with that state.
    masks: Vec<(usize, Vec<bool>)>,
    /// Where each state's own are in `masks`. The first has the state's number as a successor.
    by_state: Vec<Vec<usize>>,
}

impl ArrivalMasks {
    /// The successor number of a state, with the mask that it has now.
    #[inline(always)]
    pub fn record<V: Values>(&mut self, next: &V::Point, q: &V) -> Result<usize> {
        if V::PLAIN || !q.has_shown_mask(next) {
            return Ok(next.index());
        }
        self.number(next.index(), q.allowed(next), q.rows())
    }

    #[inline(never)]
    fn number(&mut self, state: usize, mask: &[bool], states: usize) -> Result<usize> {
        self.by_state.resize(states, Vec::new());
        let own = &mut self.by_state[state];
        let found = own.iter().position(|&place| self.masks[place].1 == mask).unwrap_or(own.len());
        if found == own.len() {
            require!(
                found < MAX_MASKS,
                "one state has shown more than {MAX_MASKS} different sets of allowed actions, too \
                 many to learn a model of: put what decides them in the state, or use QLearning"
            );
            own.push(self.masks.len());
            self.masks.push((state, mask.to_vec()));
        }
        Ok(if found == 0 { state } else { states + 1 + own[found] })
    }

    /// The state and the mask of a successor, unless no mask is recorded for it.
    #[inline(always)]
    pub fn get(&self, successor: usize) -> Option<(usize, &[bool])> {
        if self.masks.is_empty() {
            return None;
        }
        let place = match successor.checked_sub(self.by_state.len() + 1) {
            Some(place) => place,
            None => *self.by_state.get(successor)?.first()?,
        };
        let (state, mask) = &self.masks[place];
        Some((*state, mask))
    }

    /// Makes room for `states` in all. The model must renumber its successors to match.
    pub fn grow(&mut self, states: usize) {
        if !self.by_state.is_empty() {
            self.by_state.resize(states, Vec::new());
        }
    }

    pub fn varies(&self, state: usize) -> bool {
        self.by_state.get(state).is_some_and(|own| own.len() > 1)
    }

    /// The highest value that a successor allows.
    #[inline(always)]
    pub fn max<V: Values>(&self, successor: usize, q: &mut V) -> f64 {
        match self.get(successor) {
            Some((state, mask)) => Argmax::of(q.row(&Point::of_row(state)).values(), mask).top,
            None => q.max(&Point::of_row(successor)),
        }
    }
}
