//! Lets any learner have bonuses: it is told of the task's reward with them added. A second learner
//! sees the same steps without them, and so learns the values of the task alone.

use std::io::Write;

use super::{Batched, Learner};
use crate::bonus::{Action, Bonuses, Counter};
use crate::envs::{Finite, Outcome, State};
use crate::files::{Source, read_nested, write_nested};
use crate::play::{LoopState, Player, play};
use crate::schedules::Clock;
use crate::values::Snapshot;
use crate::{Result, files, require};

#[repr(align(128))]
pub struct Rewarded {
    learner: Box<dyn Learner>,
    /// Absent for a policy gradient, and where the bonuses pay nothing.
    task: Option<Box<dyn Learner>>,
    bonuses: Bonuses,
}

impl Rewarded {
    pub fn around(
        learner: Box<dyn Learner>,
        task: Option<Box<dyn Learner>>,
        bonuses: Bonuses,
    ) -> Box<dyn Learner> {
        Box::new(Self { learner, task, bonuses })
    }

    /// Teaches the task's learner a step, and returns the step with its bonus.
    #[inline(always)]
    fn rewarded<'a>(&mut self, action: usize, outcome: Outcome<'a>) -> Result<Outcome<'a>> {
        let taken = Action { index: action, point: &[] };
        let reward = self.bonuses.add_to(taken, &outcome)?;
        if let Some(task) = self.task.as_deref_mut() {
            task.refresh();
            task.follow(action)?;
            task.observe(action, &outcome)?;
        }
        Ok(Outcome { reward, ..outcome })
    }
}

impl Player for Rewarded {
    fn begin(&mut self, state: State) {
        self.bonuses.begin(state);
        self.learner.begin(state);
        self.task.iter_mut().for_each(|task| task.begin(state));
    }

    fn act(&mut self) -> Result<usize> {
        self.learner.act()
    }

    fn observe(&mut self, action: usize, &outcome: &Outcome) -> Result<()> {
        let outcome = self.rewarded(action, outcome)?;
        self.learner.observe(action, &outcome)
    }

    fn act_continuous(&mut self, action: &mut [f64]) -> Result<()> {
        self.learner.act_continuous(action)
    }

    fn observe_continuous(&mut self, action: &[f64], outcome: &Outcome) -> Result<f64> {
        let reward = self.bonuses.add_to(Action { index: 0, point: action }, outcome)?;
        let error = self.learner.observe_continuous(action, &Outcome { reward, ..*outcome })?;
        Ok(error * self.bonuses.unit())
    }
}

impl Learner for Rewarded {
    /// The copies share what the bonuses have learned.
    fn select(&mut self, copy: usize) -> State<'_> {
        let state = self.learner.select(copy);
        self.bonuses.begin(state);
        state
    }

    fn batched(&mut self) -> Option<&mut dyn Batched> {
        self.learner.batched()
    }

    fn update_mask(&mut self, state: State) {
        self.learner.update_mask(state);
        self.task.iter_mut().for_each(|task| task.update_mask(state));
    }

    fn leave(&mut self) -> Result<()> {
        self.task.iter_mut().try_for_each(|task| task.leave())?;
        self.learner.leave()
    }

    fn observe_then(
        &mut self,
        action: usize,
        outcome: Outcome,
        next_action: Option<usize>,
    ) -> Result<f64> {
        let outcome = self.rewarded(action, outcome)?;
        Ok(self.learner.observe_then(action, outcome, next_action)? * self.bonuses.unit())
    }

    fn probabilities(&mut self, state: Option<State>) -> Result<&[f64]> {
        self.learner.probabilities(state)
    }

    fn log_probability(&mut self, action: usize) -> Result<f64> {
        self.learner.log_probability(action)
    }

    fn grow(&mut self, rows: usize, values: &[f64]) {
        self.learner.grow(rows, values);
        self.task.iter_mut().for_each(|task| task.grow(rows, &values[1..]));
        self.bonuses.grow(rows);
    }

    fn max_poll_interval(&self) -> u64 {
        self.learner.max_poll_interval()
    }

    fn clock(&self) -> Clock {
        self.learner.clock()
    }

    fn snapshot(&self) -> Snapshot {
        match &self.task {
            Some(task) => task.snapshot(),
            None => self.learner.snapshot().with("reward_unit", vec![self.bonuses.unit()]),
        }
    }

    fn exploring_snapshot(&self) -> Snapshot {
        let mut snapshot = self.learner.snapshot();
        snapshot.weights.iter_mut().for_each(|weight| *weight *= self.bonuses.unit());
        snapshot
    }

    fn bonuses(&self) -> Option<&Bonuses> {
        Some(&self.bonuses)
    }

    fn duplicate(&self) -> Box<dyn Learner> {
        let task = self.task.as_ref().map(|task| task.duplicate());
        Box::new(Self { learner: self.learner.duplicate(), task, bonuses: self.bonuses.clone() })
    }

    fn write(&self, mut out: &mut dyn Write) -> Result<()> {
        let parts = 2 + u32::from(self.task.is_some());
        rmp::encode::write_array_len(&mut out, parts).map_err(files::unwritten)?;
        write_nested(out, &|out| self.learner.write(out))?;
        write_nested(out, &|out| self.bonuses.write(out))?;
        self.task.iter().try_for_each(|task| write_nested(out, &|out| task.write(out)))
    }

    fn read(&mut self, mut source: &mut dyn Source) -> Result<()> {
        let parts = rmp::decode::read_array_len(&mut source).map_err(files::damaged)?;
        require!(matches!(parts, 2 | 3), "{}: its bonus is incomplete", files::DAMAGED);
        read_nested(source, |source| self.learner.read(source))?;
        read_nested(source, |source| self.bonuses.read(source))?;
        match &mut self.task {
            Some(task) if parts == 3 => read_nested(source, |source| task.read(source))?,
            // Format 1 kept one set of values, which the task's then start from.
            Some(task) => task.load(&self.learner.save())?,
            None => {}
        }
        Ok(())
    }

    fn play_finite(
        &mut self,
        env: &mut Finite,
        loop_state: &mut LoopState,
        until: Clock,
    ) -> Result<()> {
        let Self { learner, task: Some(task), bonuses } = self else {
            return play(env, self, loop_state, until);
        };
        let Some(mut counter) = Counter::take_from(bonuses) else {
            return play(env, self, loop_state, until);
        };
        let plain = learner.as_plain_q().zip(task.as_plain_q());
        let played = plain.and_then(|both| counter.play_plain(both, env, loop_state, until));
        let played = played
            .unwrap_or_else(|| counter.play(&mut **learner, &mut **task, env, loop_state, until));
        counter.give_back(bonuses, learner.clock());
        played
    }
}
