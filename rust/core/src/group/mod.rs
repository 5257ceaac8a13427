//! The learners of several runs on tables, played in stages: all pick, and then all learn.
//!
//! One run's pace is set by branches that no predictor can learn: exploring, an episode's end and a
//! change of best action. A stage has no such branch. It works on blocks of eight lanes as vectors,
//! and lists the few lanes that need more. Each run keeps its own tables, streams and bits.

mod allowed;
mod chooser;
mod columns;
mod contexts;
mod kind;
mod setting;
mod tables;
mod visits;

pub use chooser::{Chooser, Source};
pub use columns::{BLOCKS, LaneSet, block_of, column_of, flags_of, store, store_words, words_in};
pub use contexts::{Contexts, Lane};
pub use kind::Kind;
pub use setting::Setting;
pub use tables::{Cells, Layout, Located, Room, Rows, Tables};

use crate::divergence::check_error;
use crate::envs::{Column, Moves, WIDTH};
use crate::random::Rng;
use crate::simd::{Simd, SimdBase};
use crate::values::Masks;
use crate::{Error, rare};
use allowed::Allowed;

/// A group with more state-action pairs than this waits for memory, unless it asks ahead.
const FETCHED_PAIRS: usize = 1 << 18;

/// Each lane's state.
#[derive(Clone, Copy)]
pub struct States<'a> {
    pub indices: &'a Column<usize>,
    /// A bit for each allowed action, where any is masked.
    pub allowed: Option<&'a Column<u64>>,
}

/// Each lane's transition.
#[derive(Clone, Copy)]
pub struct Steps<'a> {
    pub here: States<'a>,
    pub actions: &'a Column<usize>,
    pub rewards: &'a Column<f64>,
    pub next: States<'a>,
    /// Picked at `next`, for an agent that picks first.
    pub next_actions: &'a Column<usize>,
    /// 0 or 1.
    pub terminated: &'a Column<u64>,
    pub endings: Endings,
}

#[derive(Clone, Copy, Default)]
pub struct Endings {
    pub terminated: LaneSet,
    pub truncated: LaneSet,
}

/// The agents of a group. A method returns `false`, having changed no values, if a lane's policy
/// fails. The step is then undone, and each run makes it alone, which reports the error.
pub trait GroupAgent {
    fn pick(
        &mut self,
        at: (LaneSet, States),
        cx: &mut Contexts,
        actions: &mut Column<usize>,
    ) -> bool;

    /// Starts the rows of these states on their way from memory: see `Rows::fetch`.
    fn fetch(&self, _lanes: LaneSet, _states: &Column<usize>) {}

    /// Leaves the prediction errors in `cx`.
    fn learn(&mut self, steps: &Steps, cx: &mut Contexts) -> bool;
}

/// What `Driver` is to one run.
#[repr(align(64))]
pub struct Group<'a> {
    agent: Box<dyn GroupAgent + 'a>,
    lanes: Vec<Lane<'a>>,
    cx: Contexts<'a>,
    allowed: Option<Allowed<'a>>,
    /// For an agent that picks first, the actions picked at the next state.
    picked: Option<Column<usize>>,
    /// The lanes that have yet to pick for their present state.
    unpicked: LaneSet,
    /// For an agent that may diverge, the size past which an error is suspicious.
    alarms: Option<Column<f64>>,
    may_fail: bool,
    /// Whether its tables are too large to stay in a core's own cache.
    is_large: bool,
    /// The policies' streams as the step began.
    earlier_rngs: Column<Rng>,
}

impl<'a> Group<'a> {
    pub fn new(
        agent: Box<dyn GroupAgent + 'a>,
        mut lanes: Vec<Lane<'a>>,
        masks: Vec<Masks<'a>>,
        kind: &Kind,
        masks_reported: bool,
    ) -> Self {
        assert!(
            lanes
                .iter()
                .all(|lane| *lane.state < kind.states && lane.picked.unwrap_or(0) < kind.actions)
        );
        let cx = Contexts::new(&mut lanes, kind);
        let unpicked = LaneSet::of(lanes.iter().map(|lane| lane.picked.is_none()));
        let states = Vec::from_iter(lanes.iter().map(|lane| *lane.state));
        let picked = || column_of(lanes.iter().map(|lane| lane.picked.unwrap_or(0)));
        Self {
            agent,
            allowed: Allowed::new(masks, &states, kind, masks_reported),
            picked: kind.picks_first.then(picked),
            unpicked: if kind.picks_first { unpicked } else { cx.lanes },
            alarms: kind.may_diverge.then(|| column_of(lanes.iter().map(|lane| *lane.alarm))),
            is_large: lanes.len() * kind.states * kind.actions > FETCHED_PAIRS,
            may_fail: kind.may_fail(),
            earlier_rngs: cx.policy_rngs.clone(),
            cx,
            lanes,
        }
    }

    pub fn states(&self) -> Column<usize> {
        column_of(self.lanes.iter().map(|lane| *lane.state))
    }

    /// Whether `act` or `observe` may return `false`.
    pub fn may_fail(&self) -> bool {
        self.may_fail
    }

    /// Notes what `undo_step` will need.
    #[inline(always)]
    pub fn start_step(&mut self) {
        self.cx.lanes.copy(&self.cx.policy_rngs, &mut self.earlier_rngs);
    }

    /// Starts an episode in some lanes.
    #[inline(always)]
    pub fn begin(&mut self, lanes: LaneSet, moves: &Moves) {
        self.unpicked = self.unpicked | lanes;
        if let Some(allowed) = &mut self.allowed {
            allowed.begin(lanes, &moves.states, &moves.allowed);
        }
    }

    #[inline(always)]
    pub fn act(&mut self, moves: &mut Moves) -> bool {
        if let Some(picked) = &self.picked {
            self.cx.lanes.copy(picked, &mut moves.actions);
        }
        let allowed = self.allowed.as_ref().map(|allowed| &allowed.here);
        let here = States { indices: &moves.states, allowed };
        self.unpicked.is_empty()
            || self.agent.pick((self.unpicked, here), &mut self.cx, &mut moves.actions)
    }

    #[inline(always)]
    pub fn observe<S: Simd>(&mut self, simd: S, moves: &Moves, endings: Endings) -> bool {
        let going_on = self.cx.lanes.without(endings.terminated);
        if let Some(allowed) = &mut self.allowed {
            allowed.arrive(going_on, &moves.next, &moves.allowed);
        }
        let Self { agent, cx, allowed, picked, .. } = self;
        let here =
            States { indices: &moves.states, allowed: allowed.as_ref().map(|both| &both.here) };
        let next =
            States { indices: &moves.next, allowed: allowed.as_ref().map(|both| &both.next) };
        if self.is_large {
            agent.fetch(cx.lanes, &moves.next);
        }
        if let Some(visits) = &mut cx.visits {
            visits.add((&moves.states, &moves.actions), 1);
            if self.is_large {
                visits.fetch(&moves.next);
            }
        }
        let has_picked =
            picked.as_mut().is_none_or(|picked| agent.pick((going_on, next), cx, picked));
        let steps = Steps {
            here,
            actions: &moves.actions,
            rewards: &moves.rewards,
            next,
            next_actions: picked.as_ref().unwrap_or(&[0; WIDTH]),
            terminated: &moves.terminated,
            endings,
        };
        if !(has_picked && agent.learn(&steps, cx)) {
            rare();
            cx.visits.iter_mut().for_each(|visits| visits.add((&moves.states, &moves.actions), -1));
            picked.iter_mut().for_each(|picked| *picked = moves.actions);
            return false;
        }
        cx.elapsed += 1;
        if let Some(Allowed { here, next, .. }) = allowed {
            cx.lanes.copy(next, here);
        }
        if picked.is_some() {
            self.unpicked = LaneSet::default();
        }
        if let Some(alarms) = &self.alarms {
            let calm = flags_of(
                self.cx.lanes,
                #[inline(always)]
                |block| {
                    let errors = block_of(simd, &self.cx.errors, block);
                    errors.abs().simd_le(block_of(simd, alarms, block))
                },
            );
            if calm != self.cx.lanes {
                self.check_errors(self.cx.lanes.without(calm), &moves.rewards);
            }
        }
        true
    }

    #[inline(always)]
    pub fn end_episode(&mut self, lane: usize) {
        self.cx.episodes[lane] += 1.0;
    }

    /// Gives the policies back the draws of a step that failed.
    pub fn undo_step(&mut self) {
        self.cx.policy_rngs.clone_from(&self.earlier_rngs);
    }

    /// The lanes whose updates have failed in the last step, which the others have completed.
    #[inline(always)]
    pub fn failures(&mut self) -> &mut Vec<(usize, Error)> {
        &mut self.cx.failures
    }

    /// Hands back to each run what the group kept for it.
    pub fn finish(mut self, states: &Column<usize>) {
        for (index, lane) in self.lanes.iter_mut().enumerate() {
            self.cx.give_back(index, lane);
            *lane.state = states[index];
            let picked = self.picked.as_ref().filter(|_| !self.unpicked.contains(index));
            *lane.picked = picked.map(|picked| picked[index]);
        }
    }

    #[cold]
    fn check_errors(&mut self, lanes: LaneSet, rewards: &Column<f64>) {
        let Some(alarms) = &mut self.alarms else { return };
        for lane in lanes {
            let (alarm, steps) = (&mut *self.lanes[lane].alarm, self.cx.steps(lane));
            if let Err(error) = check_error(alarm, self.cx.errors[lane], rewards[lane], steps) {
                self.cx.failures.push((lane, error));
            }
            alarms[lane] = *alarm;
        }
    }
}
