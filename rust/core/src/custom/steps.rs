//! What a rule on a table is told, for one run and for a group.

use std::array::from_ref;
use std::sync::atomic::AtomicU64;

use super::{Cells, Span};

#[derive(Clone, Copy)]
pub struct RuleStep {
    pub state: usize,
    pub action: usize,
    pub next_state: usize,
    pub next_action: usize,
    pub terminated: bool,
    pub truncated: bool,
    pub time: u64,
    /// The shape of the cells: the values, then the rule's own tables.
    pub shape: [usize; 3],
    pub reward: f64,
    pub alpha: f64,
    pub gamma: f64,
}

/// The steps of up to `N` lanes, in the columns where a group already has them. Compiled code reads
/// it in place, and only what the rule asks for.
#[repr(C)]
pub struct RuleSteps<'a, const N: usize> {
    /// Those of each lane that is in use.
    pub cells: Span<'a, Span<'a, AtomicU64>>,
    pub shape: [usize; 3],
    pub states: &'a [usize; N],
    pub actions: &'a [usize; N],
    /// These two are not read where the task is over.
    pub next_states: &'a [usize; N],
    pub next_actions: &'a [usize; N],
    pub rewards: &'a [f64; N],
    pub alphas: &'a [f64; N],
    pub gammas: &'a [f64; N],
    /// A lane's time is its entry here plus `elapsed`.
    pub first_times: &'a [f64; N],
    pub elapsed: u64,
    /// A bit for each lane.
    pub terminated: u64,
    pub truncated: u64,
}

impl<const N: usize> RuleSteps<'_, N> {
    #[inline(always)]
    pub fn time(&self, lane: usize) -> u64 {
        self.first_times[lane] as i64 as u64 + self.elapsed
    }

    pub fn of_lane(&self, lane: usize) -> RuleStep {
        let (state, terminated) = (self.states[lane], self.terminated >> lane & 1 == 1);
        RuleStep {
            state,
            action: self.actions[lane],
            next_state: if terminated { state } else { self.next_states[lane] },
            next_action: if terminated { 0 } else { self.next_actions[lane] },
            terminated,
            truncated: self.truncated >> lane & 1 == 1,
            time: self.time(lane),
            shape: self.shape,
            reward: self.rewards[lane],
            alpha: self.alphas[lane],
            gamma: self.gammas[lane],
        }
    }
}

impl RuleStep {
    /// Lends it to `work` as a group of one lane.
    #[inline(always)]
    pub fn as_group<T>(&self, cells: &Cells, work: impl FnOnce(&RuleSteps<1>) -> T) -> T {
        work(&RuleSteps {
            cells: Span::from(&[Span::from(&cells.0[..])][..]),
            shape: self.shape,
            states: from_ref(&self.state),
            actions: from_ref(&self.action),
            next_states: from_ref(&self.next_state),
            next_actions: from_ref(&self.next_action),
            rewards: from_ref(&self.reward),
            alphas: from_ref(&self.alpha),
            gammas: from_ref(&self.gamma),
            first_times: &[0.0],
            elapsed: self.time,
            terminated: self.terminated.into(),
            truncated: self.truncated.into(),
        })
    }
}
