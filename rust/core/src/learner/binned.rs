//! Lets a learner with a table take points: it is told which bin each one is in.

use std::io::Write;

use super::Learner;
use crate::Result;
use crate::envs::{Outcome, State};
use crate::files::Source;
use crate::play::Player;
use crate::schedules::Clock;
use crate::values::{Encoder, Snapshot};

#[repr(align(128))]
pub struct Binned {
    learner: Box<dyn Learner>,
    bins: Encoder,
}

impl Binned {
    pub fn around(learner: Box<dyn Learner>, bins: &Encoder) -> Box<dyn Learner> {
        Box::new(Self { learner, bins: bins.clone() })
    }

    fn binned<'a>(&self, state: State<'a>) -> State<'a> {
        let Encoder { features, coordinates } = &self.bins;
        let bins = features.as_bins().expect("a blueprint wraps only bins");
        let index = bins.cell(features.locate(state, coordinates));
        State { index, point: &[], ..state }
    }
}

impl Player for Binned {
    fn begin(&mut self, state: State) {
        self.learner.begin(self.binned(state));
    }

    fn act(&mut self) -> Result<usize> {
        self.learner.act()
    }

    fn observe(&mut self, action: usize, &outcome: &Outcome) -> Result<()> {
        self.learner.observe(action, &Outcome { next: self.binned(outcome.next), ..outcome })
    }

    fn act_continuous(&mut self, action: &mut [f64]) -> Result<()> {
        self.learner.act_continuous(action)
    }

    fn observe_continuous(&mut self, action: &[f64], outcome: &Outcome) -> Result<f64> {
        let next = self.binned(outcome.next);
        self.learner.observe_continuous(action, &Outcome { next, ..*outcome })
    }
}

impl Learner for Binned {
    fn update_mask(&mut self, state: State) {
        self.learner.update_mask(self.binned(state));
    }

    fn leave(&mut self) -> Result<()> {
        self.learner.leave()
    }

    fn observe_then(
        &mut self,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        self.learner.observe_then(
            action,
            Outcome { next: self.binned(outcome.next), ..outcome },
            next_action,
        )
    }

    fn follow(&mut self, action: usize) -> Result<()> {
        self.learner.follow(action)
    }

    fn probabilities(&mut self, state: Option<State>) -> Result<&[f64]> {
        self.learner.probabilities(state.map(|state| self.binned(state)))
    }

    fn log_probability(&mut self, action: usize) -> Result<f64> {
        self.learner.log_probability(action)
    }

    fn max_poll_interval(&self) -> u64 {
        self.learner.max_poll_interval()
    }

    fn clock(&self) -> Clock {
        self.learner.clock()
    }

    fn snapshot(&self) -> Snapshot {
        self.learner.snapshot()
    }

    fn duplicate(&self) -> Box<dyn Learner> {
        Self::around(self.learner.duplicate(), &self.bins)
    }

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        self.learner.write(out)
    }

    fn read(&mut self, source: &mut dyn Source) -> Result<()> {
        self.learner.read(source)
    }
}
