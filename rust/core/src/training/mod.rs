//! A run is an environment, a learner and a curve. Ctrl-C and resuming happen between the calls
//! of `Run::advance`.

mod curve;
mod group;
mod log;
mod rounds;
mod turns;

pub use curve::Curve;
pub use log::TransitionLog;
pub use turns::{finish_all, finish_each};

use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::bonus::Bonuses;
use crate::envs::{ActionBox, Env};
use crate::files::{DAMAGED, Source, read_nested, write_nested};
use crate::learner::Learner;
use crate::play::{EpisodeStats, LoopState, Player, play, play_continuous};
use crate::random::{Role, stream};
use crate::schedules::{Clock, Unit};
use crate::{Error, Result, files, require};
use log::Recording;
use rounds::Rounds;

/// A curve is not made to fit more than this in advance, so that a run which is interrupted long
/// before a huge budget still has a useful one.
const FORESEEN: u64 = 1 << 20;

/// It is aligned so that two threads never write to one cache line. The allocator keeps its parts
/// apart.
#[repr(align(128))]
pub struct Run {
    pub env: Box<dyn Env>,
    pub learner: Box<dyn Learner>,
    pub state: RunState,
}

/// Everything that a run keeps about itself.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunState {
    #[serde(rename = "course")]
    pub loop_state: LoopState,
    pub curve: Curve,
    pub log: Option<TransitionLog>,
    /// The unit of the budget, and the count at which it is spent.
    pub goal: (Unit, u64),
    /// Whether an error stopped it midway through a step, so that it cannot go on exactly.
    pub broken: bool,
    /// Present once a run with several copies of its environment has begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rounds: Option<Box<Rounds>>,
}

impl RunState {
    pub fn new(seed: u64, run: u64, curve: Curve, record: bool) -> Self {
        let loop_state = LoopState {
            env_rng: stream(seed, run, Role::Environment),
            stats: EpisodeStats::default(),
        };
        let (log, goal) = (record.then(TransitionLog::default), (curve.unit, 0));
        Self { loop_state, curve, log, goal, broken: false, rounds: None }
    }

    pub fn position(&self, unit: Unit) -> u64 {
        self.loop_state.stats.clock().read(unit)
    }

    /// How much of the budget is left. It is not spent while an update is due.
    pub fn remaining(&self) -> u64 {
        self.goal.1.saturating_sub(self.position(self.goal.0)).max(self.update_is_due().into())
    }

    fn update_is_due(&self) -> bool {
        self.rounds.as_ref().is_some_and(|rounds| rounds.update_is_due)
    }

    /// The steps of the oldest episode under way.
    pub fn age(&self) -> u64 {
        self.rounds.as_ref().map_or(self.loop_state.stats.age(), |rounds| rounds.age())
    }

    /// Sets the budget to so much more from here.
    pub fn allow(&mut self, unit: Unit, more: u64) {
        self.goal = (unit, self.position(unit).saturating_add(more));
    }

    /// Gets the curve ready for up to `steps` steps toward the goal, and returns where to pause.
    fn prepare(&mut self, steps: u64) -> Clock {
        let (unit, goal) = self.goal;
        if unit == self.curve.unit {
            self.curve.make_room(FORESEEN.min(goal));
        }
        let steps = self.loop_state.stats.steps.saturating_add(steps);
        Clock { steps, episodes: u64::MAX }.at_most(unit, goal)
    }

    /// A cap on an episode's steps holds only where the budget is in episodes.
    fn cap(&self, cap: u64) -> u64 {
        if self.goal.0 == Unit::Episodes { cap } else { u64::MAX }
    }
}

/// Where the loop must next stop: at the pause, at the curve's next mark, or at the cap.
#[inline(always)]
fn next_stop(stats: &EpisodeStats, curve: &Curve, pause: Clock, cap: u64) -> Result<Clock> {
    if stats.age() >= cap {
        return Err(Error::Endless);
    }
    let capped = stats.steps.saturating_add(cap - stats.age());
    Ok(pause.at_most(curve.unit, curve.next_mark()).at_most(Unit::Steps, capped))
}

fn play_either(
    env: &mut dyn Env,
    player: &mut dyn Player,
    loop_state: &mut LoopState,
    until: Clock,
) -> Result<()> {
    if env.action_box().is_some() {
        play_continuous(env, player, loop_state, until)
    } else {
        play(env, player, loop_state, until)
    }
}

impl Run {
    /// Makes up to `steps` steps toward the goal. Where that is a number of episodes, one that
    /// outlasts `cap` steps is an error, since it may never end.
    pub fn advance(&mut self, steps: u64, cap: u64) -> Result<()> {
        let pause = self.state.prepare(steps);
        self.advance_to(pause, cap)
    }

    fn advance_to(&mut self, pause: Clock, cap: u64) -> Result<()> {
        let Self { env, learner, state } = self;
        let cap = state.cap(cap);
        let RunState { loop_state, curve, log, broken, .. } = state;
        log.as_ref().map_or(Ok(()), |log| {
            let action_size = env.action_box().map_or(0, ActionBox::size);
            log.check_room(pause.steps.saturating_sub(loop_state.stats.steps), action_size)
        })?;
        if env.as_copies().is_some() {
            return self.play_rounds(pause, cap);
        }
        learner.refresh();
        while loop_state.stats.clock().is_before(pause) {
            let until = next_stop(&loop_state.stats, curve, pause, cap)?;
            let played = if let Some(log) = log {
                let mut recording = Recording { player: &mut **learner, log };
                play_either(&mut **env, &mut recording, loop_state, until)
            } else if let Some(finite) = env.as_finite() {
                learner.play_finite(finite, loop_state, until)
            } else {
                play_either(&mut **env, &mut **learner, loop_state, until)
            };
            loop_state.stats.bonus = learner.bonuses().map_or(0.0, Bonuses::paid);
            curve.note(&loop_state.stats);
            played.inspect_err(|_| *broken = true)?;
        }
        Ok(())
    }

    /// A copy that goes on in `env`, a fresh environment of the same description.
    pub fn duplicate(&self, mut env: Box<dyn Env>) -> Result<Self> {
        env.load(&self.env.save())?;
        Ok(Self { env, learner: self.learner.duplicate(), state: self.state.clone() })
    }

    pub fn write(&self, mut out: &mut dyn Write) -> Result<()> {
        rmp::encode::write_map_len(&mut out, 3).map_err(files::unwritten)?;
        files::write(out, &"env")?;
        files::write(out, &ByteBuf::from(self.env.save()))?;
        files::write(out, &"learner")?;
        write_nested(out, &|out| self.learner.write(out))?;
        files::write(out, &"books")?;
        files::write(out, &self.state)
    }

    pub fn read(&mut self, mut source: &mut dyn Source) -> Result<()> {
        let expect = |source: &mut dyn Source, name: &str| {
            require!(files::read::<String>(source)? == name, "{DAMAGED}: it lacks its `{name}`");
            Ok(())
        };
        rmp::decode::read_map_len(&mut source).map_err(files::damaged)?;
        expect(source, "env")?;
        self.env.load(&files::read::<ByteBuf>(source)?)?;
        expect(source, "learner")?;
        read_nested(source, |source| self.learner.read(source))?;
        expect(source, "books")?;
        let state: RunState = files::read(source)?;
        let follows = state.curve.follows(&self.state.curve, &state.loop_state.stats);
        require!(follows, "{DAMAGED}: its curve does not fit its steps");
        self.state = state;
        Ok(())
    }
}
