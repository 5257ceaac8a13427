//! The settings of an agent that acts on the values it learns.

use serde::{Deserialize, Serialize};

use super::{Backup, Single, Update};
use crate::Result;
use crate::agents::Step;
use crate::context::Context;
use crate::group::Kind;
use crate::policies::Policy;
use crate::schedules::Schedule;
use crate::values::{Point, Row, Values};

/// How an actor picks from its preferences.
pub const SOFTMAX: Policy = Policy::Softmax { tau: Schedule::Constant(1.0) };

#[derive(Clone, Serialize, Deserialize)]
pub struct Control {
    pub alpha: Schedule,
    pub gamma: f64,
    pub policy: Policy,
}

impl Control {
    pub fn is_plain(&self) -> bool {
        self.alpha.is_constant() && self.policy.is_plain()
    }

    #[inline(always)]
    pub fn step_size<V: Values>(&self, point: &V::Point, action: usize, cx: &Context<V>) -> f64 {
        cx.at_pair(&self.alpha, point.index(), action)
    }

    pub fn kind(&self) -> Option<Kind> {
        Some(Kind { reads_no_rows: true, ..Kind::new(&self.policy, &self.alpha)? })
    }

    /// Makes a one-step update in one run, and returns its error.
    #[inline(always)]
    pub fn learn<U: Update, V: Values>(
        &self,
        q: &mut V,
        step: Step<V::Point>,
        cx: &mut Context<V>,
    ) -> Result<f64> {
        let next_mean = match step.next {
            Some(next) if U::AVERAGES => {
                expected_value(&self.policy, q.row(next), next.index(), cx)?
            }
            _ => 0.0,
        };
        let (gamma, alpha) = (self.gamma, self.step_size(step.point, step.action, cx));
        Ok(U::apply(&mut Single(q, &step), Backup { reward: step.reward, gamma, alpha, next_mean }))
    }
}

/// A setting for an update to a state, whose visit has already been counted.
#[inline(always)]
pub fn state_setting<V: Values>(setting: &Schedule, state: usize, cx: &Context<V>) -> f64 {
    setting.at(&cx.clock, || cx.visits_in(state).iter().sum())
}

/// The mean of a state's values under a policy on them.
#[inline(always)]
pub fn expected_value<V: Values>(
    policy: &Policy,
    row: Row,
    state: usize,
    cx: &mut Context<V>,
) -> Result<f64> {
    let values = row.values();
    if let Policy::EpsilonGreedy { epsilon } = policy {
        let add = |(sum, count), action: usize| (sum + values[action], count + 1);
        let (sum, count) = row.allowed_actions().fold((0.0, 0u32), add);
        let epsilon = cx.at_state(epsilon, state);
        return Ok((1.0 - epsilon) * row.argmax.top + epsilon / f64::from(count) * sum);
    }
    let probabilities = row.with_copy(|row| policy.probabilities(row, state, cx))?;
    Ok(probabilities.iter().zip(values).map(|(probability, value)| probability * value).sum())
}
