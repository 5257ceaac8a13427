//! The `Schedule` of every lane.

use super::{Contexts, block_of, column_of, store};
use crate::dispatch_vectors;
use crate::elementary::powers;
use crate::envs::{Column, WIDTH};
use crate::schedules::{Decay, Schedule, Unit};

#[repr(C, align(64))]
pub struct Setting {
    /// The values as they were last worked out.
    pub now: Column<f64>,
    /// Unless they are constant: how they fall, and the three numbers of each.
    decay: Option<(Decay, Box<[Column<f64>; 3]>)>,
}

impl Setting {
    /// The schedules have the same `decay`.
    pub fn new(schedules: impl Iterator<Item = Schedule> + Clone) -> Self {
        let term = |i: usize| column_of(schedules.clone().map(|schedule| schedule.terms()[i]));
        let decay = schedules.clone().next().and_then(|first| first.decay());
        Self { now: term(0), decay: decay.map(|decay| (decay, Box::new([0, 1, 2].map(term)))) }
    }

    /// For updates to the pairs whose visits were counted last.
    #[inline(always)]
    pub fn at_latest(&mut self, cx: &Contexts) {
        match &self.decay {
            Some((decay, _)) if decay.unit().is_none() => {
                self.work_out(&cx.visits().latest, 0.0, cx)
            }
            _ => self.at(cx, |_| ()),
        }
    }

    /// For updates to pairs, whose visits have already been counted.
    #[inline(always)]
    pub fn at_pairs(&mut self, states: &Column<usize>, actions: &Column<usize>, cx: &Contexts) {
        self.at(cx, |counts| cx.visits().of_pairs((states, actions), counts));
    }

    /// For choices in states, whose visits have yet to be counted.
    #[inline(always)]
    pub fn at_states(&mut self, states: &Column<usize>, cx: &Contexts) {
        self.at(cx, |counts| cx.visits().of_states(states, 1, counts));
    }

    /// Brings `now` up to date. `visits` writes each lane's count, and is called only if that matters.
    #[inline(always)]
    pub fn at(&mut self, cx: &Contexts, visits: impl FnOnce(&mut Column<f64>)) {
        match self.decay.as_ref().map(|(decay, _)| decay.unit()) {
            None => {}
            Some(Some(Unit::Steps)) => self.work_out(&cx.first_steps, cx.elapsed as f64, cx),
            Some(Some(Unit::Episodes)) => self.work_out(&cx.episodes, 0.0, cx),
            Some(None) => {
                let mut counts = [1.0; WIDTH];
                visits(&mut counts);
                self.work_out(&counts, 0.0, cx);
            }
        }
    }

    #[inline(never)]
    #[expect(clippy::redundant_closure, reason = "only a closure can be marked to be inlined")]
    fn work_out(&mut self, counts: &Column<f64>, added: f64, cx: &Contexts) {
        let Self { now, decay: Some((decay, terms)) } = self else { return };
        let [start, end, pace] = &**terms;
        dispatch_vectors!(|simd| for block in cx.lanes.blocks() {
            let terms = [
                block_of(simd, start, block),
                block_of(simd, end, block),
                block_of(simd, pace, block),
            ];
            let count = block_of(simd, counts, block) + added;
            store(
                decay.after(
                    count,
                    terms,
                    #[inline(always)]
                    |x, y| powers(x, y),
                ),
                now,
                block,
            );
        });
    }
}
