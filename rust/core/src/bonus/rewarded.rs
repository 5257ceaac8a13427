//! Lets any learner have bonuses: it is told of the task's reward with them added.

use serde_bytes::ByteBuf;

use super::{Action, Bonuses, Counted, Counter};
use crate::env::{Finite, Outcome, State};
use crate::learner::{Learner, Player};
use crate::run::{Course, play};
use crate::schedule::Clock;
use crate::value::Snapshot;
use crate::{Result, saving};

#[repr(align(128))]
pub struct Rewarded {
    learner: Box<dyn Learner>,
    bonuses: Bonuses,
}

impl Rewarded {
    pub fn around(learner: Box<dyn Learner>, bonuses: Bonuses) -> Box<dyn Learner> {
        Box::new(Self { learner, bonuses })
    }

    #[inline(always)]
    fn rewarded<'a>(&mut self, action: usize, outcome: Outcome<'a>) -> Result<Outcome<'a>> {
        let action = Action { index: action, point: &[] };
        let bonus = self.bonuses.pay(action, outcome.next, outcome.ending)?;
        Ok(Outcome { reward: outcome.reward + bonus, ..outcome })
    }
}

impl Player for Rewarded {
    fn begin(&mut self, state: State) {
        self.bonuses.begin(state);
        self.learner.begin(state);
    }

    fn act(&mut self) -> Result<usize> {
        self.learner.act()
    }

    fn observe(&mut self, action: usize, &outcome: &Outcome) -> Result<()> {
        let outcome = self.rewarded(action, outcome)?;
        self.learner.observe(action, &outcome)
    }
}

impl Learner for Rewarded {
    fn look_again(&mut self, state: State) {
        self.learner.look_again(state);
    }

    fn observe_then(
        &mut self,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        let outcome = self.rewarded(action, outcome)?;
        self.learner.observe_then(action, outcome, next_action)
    }

    fn probabilities(&mut self, state: Option<State>) -> Result<&[f64]> {
        self.learner.probabilities(state)
    }

    fn log_probability(&mut self, action: usize) -> Result<f64> {
        self.learner.log_probability(action)
    }

    fn longest_lap(&self) -> u64 {
        self.learner.longest_lap()
    }

    fn clock(&self) -> Clock {
        self.learner.clock()
    }

    fn snapshot(&self) -> Snapshot {
        self.learner.snapshot()
    }

    fn bonuses(&self) -> Option<&Bonuses> {
        Some(&self.bonuses)
    }

    fn duplicate(&self) -> Box<dyn Learner> {
        Self::around(self.learner.duplicate(), self.bonuses.clone())
    }

    fn save(&self) -> Vec<u8> {
        saving::to_bytes(&[self.learner.save(), self.bonuses.save()].map(ByteBuf::from))
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        let [learner, bonuses]: [ByteBuf; 2] = saving::from_bytes(saved)?;
        self.learner.load(&learner)?;
        self.bonuses.load(&bonuses)
    }

    fn play_finite(&mut self, env: &mut Finite, course: &mut Course, until: Clock) -> Result<()> {
        let Some(counter) = Counter::take_from(&mut self.bonuses) else {
            return play(env, self, course, until);
        };
        let (counter, played) = match self.learner.as_counted() {
            Some(counted) => counted.play_counting(counter, env, course, until),
            None => self.learner.play_counting(counter, env, course, until),
        };
        counter.give_back(&mut self.bonuses, self.learner.clock());
        played
    }
}
