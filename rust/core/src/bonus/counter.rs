//! A lone count of finite states with a constant weight. Dispatching on the kind of bonus at each
//! step would cost more than the count itself, so the loop moves it out of `Bonuses` while it runs.

use std::mem::take;

use super::{Bonuses, Count, Memory, Term, View};
use crate::schedules::{Clock, Schedule};

#[derive(Default)]
pub struct Counter {
    pub beta: f64,
    pub count: Count,
    pub visits: Vec<u64>,
    pub paid: f64,
}

impl Counter {
    pub fn take_from(Bonuses { spec, live, .. }: &mut Bonuses) -> Option<Self> {
        match (&spec.terms[..], &mut live.memories[..]) {
            (
                &[Term { beta: Schedule::Constant(beta), view: View::Finite { .. }, .. }],
                [Memory::Count(count)],
            ) if spec.repeats.is_none() => Some(Self {
                beta,
                count: take(count),
                visits: take(&mut live.visits),
                paid: live.paid,
            }),
            _ => None,
        }
    }

    pub fn give_back(self, Bonuses { live, .. }: &mut Bonuses, clock: Clock) {
        (live.here, live.clock) = (self.count.here, clock);
        (live.visits, live.paid) = (self.visits, self.paid);
        live.memories[0] = Memory::Count(self.count);
    }
}
