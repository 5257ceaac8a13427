//! A learner is an agent with its encoding, clock and random streams: all of a run but the
//! environment.

mod binned;
mod blueprint;
mod count_loop;
mod driver;
pub mod growing;
mod init;
mod network;
mod online;
mod poll_interval;
pub mod ppo;
mod replay;
mod rewarded;

pub use blueprint::{Blueprint, Spec};
pub use driver::{Driver, PlainQLearner};
pub use init::Init;
pub use online::OnlineLearner;
pub use poll_interval::PollInterval;
pub use replay::{Replayer, States, Transitions};

use std::any::Any;
use std::io::{Cursor, Write};

use crate::Result;
use crate::bonus::Bonuses;
use crate::envs::{Finite, Outcome, State};
use crate::files::{self, Source};
use crate::group::{Group, Kind};
use crate::job::Job;
use crate::play::{LoopState, Player, play};
use crate::schedules::Clock;
use crate::values::{Row, Snapshot};

/// Joins learners of one `Kind`, given whether their environment reports masks.
pub type Grouper = for<'a> fn(Vec<&'a mut dyn Learner>, &Kind, bool) -> Group<'a>;

const NO_OWN_LOOP: &str = "only the engine's own loop drives it";

/// A learner that keeps its steps, and learns from many at once.
pub trait Batched {
    /// Draws its first weights, which is too slow to do without a job. It must come before any step.
    fn initialise(&mut self, job: &Job) -> Result<()>;

    fn is_full(&self) -> bool;

    /// After an error it is as it was. With `parallel` it may use a second thread of the job.
    fn update(&mut self, job: &Job, parallel: bool) -> Result<()>;
}

pub trait Learner: Player + Send + Sync + Any {
    /// Where it acts in several copies of an environment, makes the calls that follow be about one
    /// of them. Returns that copy's present state.
    fn select(&mut self, _copy: usize) -> State<'_> {
        unreachable!("it acts in one environment")
    }

    fn batched(&mut self) -> Option<&mut dyn Batched> {
        None
    }

    /// Takes the present state afresh, with other allowed actions, in the same episode.
    fn update_mask(&mut self, _state: State) {
        unreachable!("{NO_OWN_LOOP}")
    }

    /// Leaves the episode, if one is under way, as a time limit would. `begin` must follow.
    fn leave(&mut self) -> Result<()> {
        Ok(())
    }

    /// `observe`, where the action to follow may have been chosen by someone else. Returns the
    /// prediction error.
    fn observe_then(
        &mut self,
        _action: usize,
        _outcome: Outcome,
        _next_action: Option<usize>,
    ) -> Result<f64> {
        unreachable!("{NO_OWN_LOOP}")
    }

    /// Comes before `observe` where another policy has picked the action. Returns and traces are
    /// cut unless the learner's own policy picks the same, so that it learns that policy's values.
    fn follow(&mut self, _action: usize) -> Result<()> {
        Ok(())
    }

    /// The probability of each action in a state, which is by default the present one.
    fn probabilities(&mut self, _state: Option<State>) -> Result<&[f64]> {
        unreachable!("{NO_OWN_LOOP}")
    }

    /// The logarithm of one of those in the present state, right even where the probability rounds to 0.
    fn log_probability(&mut self, _action: usize) -> Result<f64> {
        unreachable!("{NO_OWN_LOOP}")
    }

    /// The row and the temperature, if a softmax picks the action in the present state.
    fn softmax(&mut self) -> Option<(Row<'_>, f64)> {
        None
    }

    fn clock(&self) -> Clock;

    fn snapshot(&self) -> Snapshot;

    /// The values that it acts on, which a bonus makes differ from those of `snapshot`.
    fn exploring_snapshot(&self) -> Snapshot {
        self.snapshot()
    }

    fn bonuses(&self) -> Option<&Bonuses> {
        None
    }

    /// Adds states to its table, up to `rows` in all. They start at the first of `values`, and at
    /// the second in the table of the task alone that a bonus brings.
    fn grow(&mut self, _rows: usize, _values: &[f64]) {
        unreachable!("only a table grows")
    }

    /// The most steps to make between two checks for Ctrl-C.
    fn max_poll_interval(&self) -> u64 {
        poll_interval::MAX_POLL_INTERVAL
    }

    fn duplicate(&self) -> Box<dyn Learner>;

    /// Writes what changes as it learns, for `read` on a fresh learner of the same description.
    fn write(&self, out: &mut dyn Write) -> Result<()>;

    fn read(&mut self, source: &mut dyn Source) -> Result<()>;

    /// Runs the loop on a finite model. An implementation may compile it for the two together.
    fn play_finite(
        &mut self,
        env: &mut Finite,
        loop_state: &mut LoopState,
        until: Clock,
    ) -> Result<()> {
        play(env, self, loop_state, until)
    }

    /// Equal for learners that can be in one group, if this one can be in any.
    fn kind(&mut self) -> Option<Kind> {
        None
    }

    fn grouper(&self) -> Grouper {
        unreachable!("only a learner with a kind is grouped")
    }

    /// Brings its caches up to date, which must come between being in a group and playing alone.
    fn refresh(&mut self) {}

    /// Itself, if it is the learner that has that loop compiled with a count bonus too.
    fn as_plain_q(&mut self) -> Option<&mut PlainQLearner> {
        None
    }
}

impl dyn Learner {
    pub fn save(&self) -> Vec<u8> {
        files::collect(|out| self.write(out))
    }

    pub fn load(&mut self, saved: &[u8]) -> Result<()> {
        self.read(&mut Cursor::new(saved))
    }
}
