//! The learners of several runs on tables, played in stages: all pick, and then all learn.
//!
//! One run's pace is set by branches that no predictor can learn: exploring, an episode's end and a
//! change of best action. A stage has no such branch. It works on blocks of eight lanes as vectors,
//! and lists the few lanes that need more. Each run keeps its own tables, streams and bits.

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

    /// Leaves the prediction errors in `cx`.
    fn learn(&mut self, steps: &Steps, cx: &mut Contexts) -> bool;
}

/// What `Driver` is to one run.
#[repr(align(64))]
pub struct Group<'a> {
    agent: Box<dyn GroupAgent + 'a>,
    lanes: Vec<Lane<'a>>,
    cx: Contexts<'a>,
    /// Those of every table, lane by lane.
    masks: Vec<Masks<'a>>,
    /// Whether the environment tells what each state allows.
    masks_reported: bool,
    /// What the present and the next state allow, where any action is masked.
    allowed: Option<[Column<u64>; 2]>,
    /// For an agent that picks first, the actions picked at the next state.
    picked: Option<Column<usize>>,
    /// The lanes that have yet to pick for their present state.
    unpicked: LaneSet,
    /// For an agent that may diverge, the size past which an error is suspicious.
    alarms: Option<Column<f64>>,
    may_fail: bool,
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
        let allowed = (masks_reported || masks[0].are_present()).then(|| {
            let firsts = masks.iter().step_by(masks.len() / lanes.len());
            [column_of(firsts.zip(&lanes).map(|(masks, lane)| masks.bits(*lane.state))); 2]
        });
        let picked = || column_of(lanes.iter().map(|lane| lane.picked.unwrap_or(0)));
        Self {
            agent,
            masks,
            masks_reported,
            allowed,
            picked: kind.picks_first.then(picked),
            unpicked: if kind.picks_first { unpicked } else { cx.lanes },
            alarms: kind.may_diverge.then(|| column_of(lanes.iter().map(|lane| *lane.alarm))),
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
        if self.allowed.is_some() {
            self.read_masks(lanes, &moves.states, &moves.allowed, 0);
        }
    }

    #[inline(always)]
    pub fn act(&mut self, moves: &mut Moves) -> bool {
        if let Some(picked) = &self.picked {
            self.cx.lanes.copy(picked, &mut moves.actions);
        }
        let allowed = self.allowed.as_ref().map(|[here, _]| here);
        let here = States { indices: &moves.states, allowed };
        self.unpicked.is_empty()
            || self.agent.pick((self.unpicked, here), &mut self.cx, &mut moves.actions)
    }

    #[inline(always)]
    pub fn observe<S: Simd>(&mut self, simd: S, moves: &Moves, endings: Endings) -> bool {
        let going_on = self.cx.lanes.without(endings.terminated);
        if self.allowed.is_some() {
            self.read_masks(going_on, &moves.next, &moves.allowed, 1);
        }
        let Self { agent, cx, allowed, picked, .. } = self;
        let here =
            States { indices: &moves.states, allowed: allowed.as_ref().map(|both| &both[0]) };
        let next = States { indices: &moves.next, allowed: allowed.as_ref().map(|both| &both[1]) };
        if let Some(visits) = &mut cx.visits {
            visits.add((&moves.states, &moves.actions), 1);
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
        if let Some([here, next]) = allowed {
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

    #[inline(never)]
    fn read_masks(
        &mut self,
        lanes: LaneSet,
        states: &Column<usize>,
        reported: &Column<u64>,
        side: usize,
    ) {
        let Some(allowed) = &mut self.allowed else { return };
        let (allowed, tables) = (&mut allowed[side], self.masks.len() / self.lanes.len());
        for lane in lanes {
            allowed[lane] = if self.masks_reported {
                let own = &mut self.masks[lane * tables..][..tables];
                own.iter_mut().for_each(|masks| masks.adopt_bits(states[lane], reported[lane]));
                reported[lane]
            } else {
                self.masks[lane * tables].bits(states[lane])
            };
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
