//! A compiled simulator, stepping a group of runs in one call.

use tdzero_core::envs::{Moves, SharedEnv, WIDTH};
use tdzero_core::random::Rng;

use super::{Compiled, Functions, Move, Place, RESET};

/// A group keeps what a state allows as the bits of one word.
const MAX_FLAGS: usize = u64::BITS as usize;

impl Functions {
    pub(super) fn steps_groups(&self) -> bool {
        let is_listed = self.dimensions == 0 && self.action_box.is_none();
        self.compiled.is_some() && is_listed && self.flags <= MAX_FLAGS
    }

    /// Whether a move passes its comparison with the plain functions, if one is due.
    #[inline]
    fn agrees(&self, code: &Compiled<Move>, at: (usize, u64), action: i64, rng: &Rng) -> bool {
        let place = || Place { index: at.0 as i64, point: Vec::new(), steps: at.1 };
        !code.check_is_due(at.1) || self.check(code, &place(), (action, &[]), rng).is_ok()
    }
}

fn bits(flags: &[bool]) -> u64 {
    flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag))
}

impl SharedEnv for Functions {
    fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn reports_allowed(&self) -> bool {
        self.flags > 0
    }

    fn reset(&self, lane: usize, moves: &mut Moves) -> bool {
        let Some(compiled) = &self.compiled else { return false };
        let (mut index, allowed) = (0, &mut [false; MAX_FLAGS][..self.flags]);
        let rng = &mut moves.rngs[lane];
        let moved = self.agrees(compiled, (0, moves.time), RESET, rng)
            && compiled.move_one((RESET, &mut []), (&mut index, &mut []), allowed, rng).is_some();
        if moved {
            (moves.states[lane], moves.allowed[lane]) = (index as usize, bits(allowed));
        }
        moved
    }

    fn step(&self, moves: &mut Moves) -> bool {
        let Some(compiled) = &self.compiled else { return false };
        let agrees = |lane: usize| {
            let (at, action) = ((moves.states[lane], moves.time), moves.actions[lane] as i64);
            self.agrees(compiled, at, action, &moves.rngs[lane])
        };
        if compiled.check_is_due(moves.time) && !(0..moves.count).all(agrees) {
            return false;
        }
        if self.flags == 0 {
            return compiled.move_all(moves, &mut []);
        }
        // An ending writes no flags, and its lane is left allowing everything.
        let allowed = &mut [true; WIDTH * MAX_FLAGS][..moves.count * self.flags];
        let moved = compiled.move_all(moves, allowed);
        for (mask, flags) in moves.allowed.iter_mut().zip(allowed.chunks(self.flags)) {
            *mask = bits(flags);
        }
        moved
    }
}
