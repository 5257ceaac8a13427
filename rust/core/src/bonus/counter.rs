//! A lone count of finite states with a constant weight. It is so quick that finding it among the
//! terms would cost more than paying it, so the loop takes it out for a while.

use std::mem::take;

use super::{Bonuses, Count, Memory, Term, View};
use crate::Result;
use crate::env::{Ending, Finite, Outcome, State};
use crate::learner::Player;
use crate::run::{Course, play_inline};
use crate::schedule::{Clock, Schedule};

pub struct Counter {
    beta: f64,
    count: Count,
    visits: Vec<u64>,
    paid: f64,
}

impl Counter {
    pub(super) fn take_from(Bonuses { spec, live }: &mut Bonuses) -> Option<Self> {
        match (&spec.terms[..], &mut live.memories[..]) {
            (
                &[Term { beta: Schedule::Constant(beta), view: View::Finite { .. }, .. }],
                [Memory::Count(count)],
            ) => Some(Self {
                beta,
                count: take(count),
                visits: take(&mut live.visits),
                paid: live.paid,
            }),
            _ => None,
        }
    }

    pub(super) fn give_back(self, Bonuses { live, .. }: &mut Bonuses, clock: Clock) {
        (live.here, live.clock) = (self.count.here, clock);
        (live.visits, live.paid) = (self.visits, self.paid);
        live.memories[0] = Memory::Count(self.count);
    }
}

/// A player with a loop of its own for a count bonus.
pub trait Counted {
    fn play_counting(
        &mut self,
        counter: Counter,
        env: &mut Finite,
        course: &mut Course,
        until: Clock,
    ) -> (Counter, Result<()>);
}

impl<P: Player + ?Sized> Counted for P {
    fn play_counting(
        &mut self,
        counter: Counter,
        env: &mut Finite,
        course: &mut Course,
        until: Clock,
    ) -> (Counter, Result<()>) {
        let mut counting = Counting { counter, player: self };
        let played = play_inline(env, &mut counting, course, until);
        (counting.counter, played)
    }
}

struct Counting<'a, P: ?Sized> {
    counter: Counter,
    player: &'a mut P,
}

impl<P: Player + ?Sized> Player for Counting<'_, P> {
    #[inline(always)]
    fn begin(&mut self, state: State) {
        self.counter.count.begin(state.index);
        self.player.begin(state);
    }

    #[inline(always)]
    fn act(&mut self) -> Result<usize> {
        self.player.act()
    }

    #[inline(always)]
    fn observe(&mut self, action: usize, &outcome: &Outcome) -> Result<()> {
        let Counter { beta, count, visits, paid } = &mut self.counter;
        visits[count.here] += 1;
        let next = (outcome.ending != Ending::Terminated).then_some(outcome.next.index);
        let bonus = *beta * count.pay(action, next);
        *paid += bonus;
        self.player.observe(action, &Outcome { reward: outcome.reward + bonus, ..outcome })
    }
}
