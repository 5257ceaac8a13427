//! Rules as Python describes them.

use serde::Deserialize;

use super::estimates::Averaging;
use super::linear::{Exploring, Linear};
use super::preferences::Preferences;
use super::{
    Rule, beta_thompson, custom, epsilon_greedy, gaussian_thompson, kl_ucb, softmax,
    student_thompson, ucb,
};
use crate::policy::Policy;
use crate::schedule::Schedule;
use crate::{Error, Result};

/// A list with a number for each arm is repeated if it is too short.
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
    StudentThompson,
    KlUcb {
        c: f64,
    },
    Preferences(Preferences),
    Linear {
        features: usize,
        ridge: f64,
        exploring: Exploring,
    },
}

/// Work that is compiled once for each rule.
pub trait WithRule {
    type Output;
    fn with<R: Rule>(self, rule: &R) -> Self::Output;
}

impl RuleSpec {
    pub fn apply<W: WithRule>(&self, work: W) -> Result<W::Output> {
        Ok(match *self {
            Self::Policy { ref policy, alpha, ref init } => {
                let averaging = Averaging { alpha, init: init.clone() };
                match *policy {
                    Policy::EpsilonGreedy { epsilon } => {
                        work.with(&epsilon_greedy::EpsilonGreedy { epsilon, averaging })
                    }
                    Policy::Softmax { tau } => work.with(&softmax::Softmax { tau, averaging }),
                    Policy::Ucb { c } => work.with(&ucb::Ucb { c, averaging }),
                    Policy::Custom => work.with(&custom::Custom { averaging }),
                    _ => {
                        let refusal =
                            "a bandit takes td.Greedy, EpsilonGreedy, Softmax, UCB or CustomPolicy";
                        return Err(Error::Invalid(refusal.to_owned()));
                    }
                }
            }
            Self::BetaThompson => work.with(&beta_thompson::BetaThompson),
            Self::GaussianThompson { ref sigma } => {
                work.with(&gaussian_thompson::GaussianThompson { sigma: sigma.clone() })
            }
            Self::StudentThompson => work.with(&student_thompson::StudentThompson),
            Self::KlUcb { c } => work.with(&kl_ucb::KlUcb { c }),
            Self::Preferences(ref rule) => work.with(rule),
            Self::Linear { features, ridge, exploring } => {
                work.with(&Linear { features, ridge, exploring })
            }
        })
    }

    /// The features and the ridge of a linear rule.
    #[inline(always)]
    pub fn regression(&self) -> Option<(usize, f64)> {
        match *self {
            Self::Linear { features, ridge, .. } => Some((features, ridge)),
            _ => None,
        }
    }

    /// Whether a choice needs the user's function.
    #[inline(always)]
    pub fn is_custom(&self) -> bool {
        matches!(self, Self::Policy { policy: Policy::Custom, .. })
    }

    /// Whether the order of the rewards matters.
    pub fn is_sequential(&self) -> bool {
        matches!(self, Self::Policy { alpha: Some(_), .. } | Self::Preferences(_))
    }

    /// About how many numbers a choice reads for each arm.
    pub fn effort(&self) -> usize {
        match *self {
            Self::Linear { features, .. } => crate::bandit::ridge::size(features),
            Self::KlUcb { .. } => 16,
            _ => 1,
        }
    }
}
