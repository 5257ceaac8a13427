//! What the runs of a group must have in common. Their numbers may differ, as in a sweep.

use std::any::TypeId;
use std::mem::{Discriminant, discriminant};

use crate::policies::Policy;
use crate::schedules::{Decay, Schedule};
use crate::simd::has_vectors;

/// A set of actions is one word.
const MAX_ACTIONS: usize = 64;
/// A place in a table, in bytes, has 32 bits.
const MAX_PAIRS: usize = 1 << 27;
/// A run alone waits for memory if its table has more pairs than this. In a group the waits overlap.
const CACHED_PAIRS: usize = 1 << 16;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Kind {
    /// The policy that acts, and the one whose values are learned if that is another.
    pub policies: [Option<(Discriminant<Policy>, Option<Decay>)>; 2],
    pub step_sizes: [Option<Decay>; 2],
    /// Any other choice that the agent's settings make.
    pub variant: usize,
    /// Whether it cannot follow masks that an environment reports as it goes.
    pub needs_fixed_masks: bool,
    /// Whether its update, made alone, takes the same time however many actions there are.
    pub reads_no_rows: bool,

    // The rest is filled in by the learner.
    pub agent: Option<TypeId>,
    /// Whether a run alone takes the quickest path: see `Values::PLAIN`.
    pub plain: bool,
    pub picks_first: bool,
    pub may_diverge: bool,
    pub states: usize,
    pub actions: usize,
    pub masked: bool,
    pub counts_visits: bool,
    /// The addresses of the user's policy and rule.
    pub hooks: [usize; 2],
}

impl Kind {
    pub fn new(policy: &Policy, alpha: &Schedule) -> Option<Self> {
        let (policies, step_sizes) = ([Self::of_policy(policy), None], [alpha.decay(), None]);
        (*policy != Policy::FirstBest).then(|| Self { policies, step_sizes, ..Self::default() })
    }

    pub fn of_policy(policy: &Policy) -> Option<(Discriminant<Policy>, Option<Decay>)> {
        Some((discriminant(policy), policy.setting().decay()))
    }

    pub fn acts_like(&self, policy: Policy) -> bool {
        self.policies[0].is_some_and(|(own, _)| own == discriminant(&policy))
    }

    /// Whether a policy's weights can be unsound, which only a user's can.
    pub fn may_fail(&self) -> bool {
        let given = [Policy::Proportional, Policy::Custom].map(|policy| discriminant(&policy));
        self.policies.iter().flatten().any(|(policy, _)| given.contains(policy))
    }

    /// The fewest runs that are quicker as a group than one by one, if any number is. `on_model`
    /// says that a run alone would be compiled together with its environment.
    pub fn least_lanes(&self, on_model: bool) -> Option<usize> {
        let is_greedy = self.acts_like(Policy::EpsilonGreedy { epsilon: Schedule::Constant(0.0) });
        let pairs = self.states * self.actions;
        // Alone, ε-greedy finds the best of any number of actions in its table's cache.
        let (least, most_actions) = if !is_greedy {
            (6, MAX_ACTIONS)
        } else if !on_model || pairs > CACHED_PAIRS {
            (6, 16)
        } else if self.plain && self.reads_no_rows {
            (32, 6)
        } else {
            (12, 16)
        };
        let fits = self.actions <= most_actions && pairs <= MAX_PAIRS;
        (fits && has_vectors()).then_some(least)
    }
}
