//! What each state of a table allows.

use std::sync::Arc;

use crate::with_length;

/// A table's masks, borrowed apart from its values. Its fields are described there.
pub struct Masks<'a> {
    pub(super) allowed: &'a mut Arc<[bool]>,
    pub(super) seen: &'a mut Vec<u8>,
    pub(super) states: usize,
    pub(super) actions: usize,
}

/// `==`, without the call into the C library that would take longer than a short mask does.
#[inline(always)]
pub fn same_mask(first: &[bool], second: &[bool]) -> bool {
    first.len() == second.len()
        && with_length!(first.len(), length => first[..length] == second[..length])
}

impl Masks<'_> {
    pub fn actions(&self) -> usize {
        self.actions
    }

    /// Long masks are not compared, unless they are the very same.
    pub fn is_known_to_equal(&self, other: &Self) -> bool {
        const SHORT: usize = 1 << 12;
        Arc::ptr_eq(self.allowed, other.allowed)
            || (self.allowed.len() <= SHORT && self.allowed == other.allowed)
    }

    /// A bit for each allowed action, of which there are at most 64.
    #[inline(always)]
    pub fn bits(&self, state: usize) -> u64 {
        let ahead = self.allowed.get(state * self.actions..).and_then(<[bool]>::first_chunk::<8>);
        if let (Some(flags), ..=8) = (ahead, self.actions) {
            // The product gathers the lowest bit of each byte into the top byte.
            let bits = u64::from_le_bytes(flags.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080);
            return bits >> 56 & ((1 << self.actions) - 1);
        }
        match self.allowed.get(state * self.actions..(state + 1) * self.actions) {
            Some(row) => row.iter().rev().fold(0, |bits, &allowed| 2 * bits + u64::from(allowed)),
            None => u64::MAX >> (64 - self.actions),
        }
    }

    /// Takes the mask that a state has shown, and returns whether it differs from the last.
    #[inline(always)]
    pub(super) fn adopt(&mut self, state: usize, allowed: &[bool]) -> bool {
        if self.allowed.is_empty() {
            *self.allowed = vec![true; self.states * self.actions].into();
            *self.seen = vec![0; self.states];
        }
        let row = state * self.actions..(state + 1) * self.actions;
        let changed = !same_mask(&self.allowed[row.clone()], allowed);
        if let Some(seen) = self.seen.get_mut(state) {
            *seen = (*seen + u8::from(changed)).clamp(1, 2);
        }
        if changed {
            Arc::make_mut(self.allowed)[row].copy_from_slice(allowed);
        }
        changed
    }

    #[inline(always)]
    pub fn adopt_bits(&mut self, state: usize, bits: u64) {
        if self.seen.get(state).is_none_or(|&seen| seen == 0) || self.bits(state) != bits {
            let allowed: [bool; 64] = std::array::from_fn(|action| bits >> action & 1 == 1);
            self.adopt(state, &allowed[..self.actions]);
        }
    }
}
