//! The `Context` of every lane.

use super::visits::Visits;
use super::{Kind, LaneSet, column_of};
use crate::Error;
use crate::custom::Hooks;
use crate::envs::{Column, WIDTH};
use crate::random::Rng;
use crate::schedules::Clock;
use crate::ucb_cache::UcbCache;

/// What a run's learner lends to a group, besides its agent.
pub struct Lane<'a> {
    pub clock: &'a mut Clock,
    pub policy_rng: &'a mut Rng,
    pub learning_rng: &'a mut Rng,
    /// Absent where nothing asks for visits.
    pub visits: Option<(&'a mut [u64], &'a mut UcbCache)>,
    pub hooks: &'a Hooks,
    pub state: &'a mut usize,
    pub picked: &'a mut Option<usize>,
    pub alarm: &'a mut f64,
}

#[repr(C, align(64))]
pub struct Contexts<'a> {
    /// The steps that each run had made when the group was formed, and that all have made since.
    pub first_steps: Column<f64>,
    pub episodes: Column<f64>,
    pub policy_rngs: Column<Rng>,
    pub learning_rngs: Column<Rng>,
    /// The prediction errors of the last step.
    pub errors: Column<f64>,
    /// Those in use, which are the first `count`.
    pub lanes: LaneSet,
    pub count: usize,
    pub elapsed: u64,
    pub visits: Option<Visits<'a>>,
    pub hooks: &'a Hooks,
    /// The lanes whose updates have failed.
    pub failures: Vec<(usize, Error)>,
}

impl<'a> Contexts<'a> {
    pub(super) fn new(lanes: &mut [Lane<'a>], kind: &Kind) -> Self {
        let visits = lanes.iter_mut().filter_map(|lane| lane.visits.take());
        Self {
            visits: kind.counts_visits.then(|| Visits::new(visits, kind)),
            lanes: LaneSet::first(lanes.len()),
            count: lanes.len(),
            first_steps: column_of(lanes.iter().map(|lane| lane.clock.steps as f64)),
            elapsed: 0,
            episodes: column_of(lanes.iter().map(|lane| lane.clock.episodes as f64)),
            policy_rngs: column_of(lanes.iter().map(|lane| lane.policy_rng.clone())),
            learning_rngs: column_of(lanes.iter().map(|lane| lane.learning_rng.clone())),
            hooks: lanes[0].hooks,
            errors: [0.0; WIDTH],
            failures: Vec::new(),
        }
    }

    /// The steps that a lane's run has finished.
    #[inline(always)]
    pub fn steps(&self, lane: usize) -> u64 {
        self.first_steps[lane] as i64 as u64 + self.elapsed
    }

    #[inline(always)]
    pub fn visits(&self) -> &Visits<'a> {
        self.visits.as_ref().expect("visits are counted where a setting asks for them")
    }

    pub(super) fn give_back(&self, index: usize, lane: &mut Lane) {
        *lane.clock = Clock { steps: self.steps(index), episodes: self.episodes[index] as u64 };
        lane.policy_rng.clone_from(&self.policy_rngs[index]);
        lane.learning_rng.clone_from(&self.learning_rngs[index]);
    }
}
