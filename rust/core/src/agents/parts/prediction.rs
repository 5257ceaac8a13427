//! The values of a given policy: one column for states, or one for each action.

use serde::{Deserialize, Serialize};

use super::fixed_policy::{self, FixedPolicy};
use crate::agents::{Shape, Step};
use crate::context::Context;
use crate::policies::Policy;
use crate::schedules::Schedule;
use crate::values::{Point, Row, Snapshot, Traced, Values};
use crate::{Result, require};

#[derive(Deserialize)]
pub struct PredictionSettings {
    gamma: f64,
    policy: fixed_policy::Spec,
    behavior: Option<fixed_policy::Spec>,
    of_actions: bool,
}

impl PredictionSettings {
    /// Whether it asks for the state values of the uniform policy, as a plain run must.
    pub fn is_plain(&self) -> bool {
        self.policy.is_uniform() && self.behavior.is_none() && !self.of_actions
    }

    pub fn columns(&self, actions: usize) -> usize {
        if self.of_actions { actions } else { 1 }
    }

    /// The memory of the values, and of the policies that are tables or weights.
    pub fn bytes(&self, shape: &Shape) -> f64 {
        let stored = self.behavior.iter().chain([&self.policy]).filter(|spec| !spec.is_uniform());
        (1 + stored.count()) as f64 * shape.traced_bytes(shape.actions)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PolicyValues<V> {
    pub gamma: f64,
    pub of_actions: bool,
    pub columns: usize,
    pub values: Traced,
    /// Only its masks are used.
    #[serde(rename = "limits")]
    pub masks: V,
    pub(super) policy: FixedPolicy,
    pub(super) behavior: Option<FixedPolicy>,
}

/// What one step says about the estimate that it starts from.
pub struct TdStep {
    pub column: usize,
    pub value: f64,
    /// The estimate of the next state, which is 0 after an ending.
    pub future: f64,
    pub error: f64,
    /// How much likelier the action is under the policy than under the behaviour.
    pub ratio: f64,
    /// The ratio where it bears on this estimate: an action's value takes the action as given.
    pub weight: f64,
}

impl<V: Values> PolicyValues<V> {
    pub fn new(task: &PredictionSettings, values: V, cx: &Context<V>) -> Self {
        let columns = task.columns(cx.actions);
        let given = |spec| FixedPolicy::new(spec, &values, cx.actions);
        Self {
            gamma: task.gamma,
            of_actions: task.of_actions,
            columns,
            values: Traced::copy_of(&values, columns),
            policy: given(&task.policy),
            behavior: task.behavior.as_ref().map(given),
            masks: values.into_masks(),
        }
    }

    #[inline(always)]
    pub fn is_off_policy(&self) -> bool {
        !V::PLAIN && self.behavior.is_some()
    }

    /// A plain run learns the state values of the uniform policy.
    #[inline(always)]
    fn learns_actions(&self) -> bool {
        !V::PLAIN && self.of_actions
    }

    #[inline(always)]
    pub fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        if V::PLAIN {
            return self.policy.uniform_choice(self.masks.allowed(point));
        }
        let acting = self.behavior.as_mut().unwrap_or(&mut self.policy);
        acting.choice(point, self.masks.allowed(point))
    }

    /// The share of each column in a state's value.
    pub fn shares<'a>(&mut self, point: &V::Point, cx: &'a mut Context<V>) -> Result<&'a [f64]> {
        if !self.of_actions {
            return Ok(&[1.0]);
        }
        let (policy, row) = self.policy.choice(point, self.masks.allowed(point));
        policy.probabilities(row, point.index(), cx)
    }

    #[inline(always)]
    pub fn state_value(&mut self, point: &V::Point, cx: &mut Context<V>) -> Result<f64> {
        if self.learns_actions() {
            self.mean_value(point, cx)
        } else {
            Ok(self.values.value(point, 0))
        }
    }

    fn mean_value(&mut self, point: &V::Point, cx: &mut Context<V>) -> Result<f64> {
        let shares = self.shares(point, cx)?.iter().enumerate();
        Ok(shares.map(|(column, share)| share * self.values.value(point, column)).sum())
    }

    #[inline(always)]
    pub fn weigh(&mut self, step: &Step<V::Point>, cx: &mut Context<V>) -> Result<TdStep> {
        let column = self.column(step.action);
        let ratio =
            if self.is_off_policy() { self.ratio(step.point, step.action, cx)? } else { 1.0 };
        let future = match step.next {
            Some(next) => self.state_value(next, cx)?,
            None => 0.0,
        };
        let value = self.values.value(step.point, column);
        let error = step.reward + self.gamma * future - value;
        let weight = if self.learns_actions() { 1.0 } else { ratio };
        Ok(TdStep { column, value, future, error, ratio, weight })
    }

    #[inline(always)]
    pub fn column(&self, action: usize) -> usize {
        if self.learns_actions() { action } else { 0 }
    }

    #[inline(always)]
    pub fn step_size(&self, alpha: &Schedule, at: (&V::Point, usize), cx: &Context<V>) -> f64 {
        cx.now(alpha, || self.visits(at, cx))
    }

    /// Those of the pair for an action's value, and of the state for a state's.
    #[inline(always)]
    pub fn visits(&self, (point, action): (&V::Point, usize), cx: &Context<V>) -> u64 {
        let visits = cx.visits_in(point.index());
        if self.of_actions { visits[action] } else { visits.iter().sum() }
    }

    pub fn grow(&mut self, rows: usize, value: f64) {
        self.masks.grow(rows, value);
        self.values.grow(rows, |_| value);
    }

    pub fn snapshot(&self) -> Snapshot {
        self.masks.snapshot_of(self.values.weights())
    }

    fn ratio(&mut self, point: &V::Point, action: usize, cx: &mut Context<V>) -> Result<f64> {
        let behavior = self.behavior.as_mut().expect("only off the policy");
        let mut probability_under = |given: &mut FixedPolicy| -> Result<f64> {
            let (policy, row) = given.choice(point, self.masks.allowed(point));
            Ok(policy.probabilities(row, point.index(), cx)?[action])
        };
        let (wanted, taken) = (probability_under(&mut self.policy)?, probability_under(behavior)?);
        require!(
            taken > 0.0,
            "behavior never takes this action in this state, so it has no weight"
        );
        Ok(wanted / taken)
    }
}
