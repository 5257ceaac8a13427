//! The rules that choose arms. To add one, write its file and list it in [`RuleSpec`].

use serde::Deserialize;

use super::draws::Draws;
use super::lanes::Lanes;
use super::table::Arm;
use crate::policy::Policy;
use crate::schedule::{Clock, Schedule};
use crate::{Error, Result};

mod beta_thompson;
mod epsilon_greedy;
mod estimates;
mod gaussian_thompson;
mod softmax;
mod ucb;

use estimates::Averaging;

/// A rule's settings. What it has learned, in as many runs as `F` has lanes, is its `State`.
///
/// Methods that touch lanes must be `#[inline(always)]`, and so must their closures.
pub trait Rule: Sync {
    type State<F: Lanes>;
    /// What depends on the time alone, worked out once for many runs.
    type Moment: Copy;

    fn start<F: Lanes>(&self, zero: F, arms: usize) -> Self::State<F>;

    /// The moment after so many pulls.
    fn moment(&self, pulls: u64) -> Self::Moment;

    /// The number of the arm to pull.
    fn choose<F: Lanes>(
        &self,
        state: &mut Self::State<F>,
        moment: Self::Moment,
        draws: &mut Draws<F>,
    ) -> F;

    fn update<F: Lanes>(&self, state: &mut Self::State<F>, pull: Pull<F>, draws: &mut Draws<F>);

    /// What the rule takes an arm's mean reward to be.
    fn value<F: Lanes>(&self, state: &Self::State<F>, arm: usize) -> F;
}

#[derive(Clone, Copy)]
pub struct Pull<'a, F> {
    pub arm: &'a Arm<F>,
    pub reward: F,
    /// How many pulls came before this one.
    pub earlier: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub enum RuleSpec {
    /// A policy over estimates that start at `init`. Without `alpha` they are sample averages.
    Policy {
        policy: Policy,
        alpha: Option<Schedule>,
        init: Vec<f64>,
    },
    BetaThompson,
    GaussianThompson {
        sigma: Vec<f64>,
    },
}

/// Work that is compiled once for each rule.
pub trait WithRule {
    type Output;
    fn with(self, rule: &impl Rule) -> Self::Output;
}

impl RuleSpec {
    pub fn apply<W: WithRule>(&self, work: W) -> Result<W::Output> {
        Ok(match self {
            Self::Policy { policy, alpha, init } => {
                let averaging = Averaging { alpha: *alpha, init: init.clone() };
                match *policy {
                    Policy::EpsilonGreedy { epsilon } => {
                        work.with(&epsilon_greedy::EpsilonGreedy { epsilon, averaging })
                    }
                    Policy::Softmax { tau } => work.with(&softmax::Softmax { tau, averaging }),
                    Policy::Ucb { c } => work.with(&ucb::Ucb { c, averaging }),
                    _ => {
                        let refusal = "a bandit breaks ties at random, so use td.Greedy()";
                        return Err(Error::Invalid(refusal.to_owned()));
                    }
                }
            }
            Self::BetaThompson => work.with(&beta_thompson::BetaThompson),
            Self::GaussianThompson { sigma } => {
                work.with(&gaussian_thompson::GaussianThompson { sigma: sigma.clone() })
            }
        })
    }
}

/// A policy's setting after so many pulls. A bandit has one state, which every pull visits.
#[inline(always)]
fn setting_after(schedule: &Schedule, pulls: u64) -> f64 {
    setting_at(schedule, pulls, pulls + 1)
}

#[inline(always)]
fn setting_at(schedule: &Schedule, pulls: u64, visits: u64) -> f64 {
    schedule.at(&Clock { steps: pulls, episodes: 0 }, || visits)
}
