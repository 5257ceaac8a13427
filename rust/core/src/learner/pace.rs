//! How many steps to make between two looks at the clock, so that Ctrl-C is heard soon.

use std::time::{Duration, Instant};

use super::{Learner, Player};
use crate::Result;
use crate::bonus::Bonuses;
use crate::env::{Finite, Outcome, State};
use crate::run::Course;
use crate::schedule::Clock;
use crate::value::Snapshot;

/// So many of the quickest steps make a look at the clock free.
pub const LONGEST_LAP: u64 = 1 << 16;
const SHORT: Duration = Duration::from_millis(1);
const LONG: Duration = Duration::from_millis(8);
/// What a lap may last if each of its steps turns out to be of the slowest kind.
const WORST_SECONDS: f64 = 0.05;

/// A step may take nanoseconds or seconds, so the length of a lap is found by trying.
pub struct Pace {
    steps: u64,
    lapped: Instant,
}

impl Pace {
    pub fn start() -> Self {
        Self { steps: 1, lapped: Instant::now() }
    }

    pub fn steps(&self, learner: &dyn Learner) -> u64 {
        self.steps.min(learner.longest_lap())
    }

    /// Ends a lap that was cut short, and so says nothing of the pace.
    pub fn skip(&mut self) {
        self.lapped = Instant::now();
    }

    /// Ends a lap, and returns how long it took.
    pub fn lap(&mut self) -> Duration {
        let now = Instant::now();
        let took = now - std::mem::replace(&mut self.lapped, now);
        if took < SHORT {
            self.steps = LONGEST_LAP.min(2 * self.steps);
        } else if took > LONG {
            self.steps = self.steps.div_ceil(4);
        }
        took
    }
}

/// A learner whose steps can turn slow without warning, as when a warm-up ends, so that the laps
/// before say nothing of the next.
#[repr(align(128))]
pub struct Uneven {
    learner: Box<dyn Learner>,
    longest_lap: u64,
}

impl Uneven {
    pub fn around(learner: Box<dyn Learner>, slowest_step: f64) -> Box<dyn Learner> {
        match (WORST_SECONDS / slowest_step) as u64 {
            LONGEST_LAP.. => learner,
            steps => Box::new(Self { learner, longest_lap: steps.max(1) }),
        }
    }
}

impl Player for Uneven {
    fn begin(&mut self, state: State) {
        self.learner.begin(state);
    }

    fn act(&mut self) -> Result<usize> {
        self.learner.act()
    }

    fn observe(&mut self, action: usize, outcome: &Outcome) -> Result<f64> {
        self.learner.observe(action, outcome)
    }
}

impl Learner for Uneven {
    fn longest_lap(&self) -> u64 {
        self.longest_lap
    }

    fn look_again(&mut self, state: State) {
        self.learner.look_again(state);
    }

    fn observe_then(
        &mut self,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        self.learner.observe_then(action, outcome, next_action)
    }

    fn probabilities(&mut self, state: Option<State>) -> Result<&[f64]> {
        self.learner.probabilities(state)
    }

    fn log_probability(&mut self, action: usize) -> Result<f64> {
        self.learner.log_probability(action)
    }

    fn clock(&self) -> Clock {
        self.learner.clock()
    }

    fn snapshot(&self) -> Snapshot {
        self.learner.snapshot()
    }

    fn bonuses(&self) -> Option<&Bonuses> {
        self.learner.bonuses()
    }

    fn duplicate(&self) -> Box<dyn Learner> {
        Box::new(Self { learner: self.learner.duplicate(), ..*self })
    }

    fn save(&self) -> Vec<u8> {
        self.learner.save()
    }

    fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.learner.load(saved)
    }

    fn play_finite(&mut self, env: &mut Finite, course: &mut Course, until: Clock) -> Result<()> {
        self.learner.play_finite(env, course, until)
    }
}
