//! A table that the user's own function updates.

use serde::{Deserialize, Serialize};

use super::{Agent, Step};
use crate::context::Context;
use crate::custom::{Cells, RuleStep};
use crate::policy::Policy;
use crate::schedule::Schedule;
use crate::value::{Lead, Point, Row, Snapshot, Values};
use crate::{Error, Result, require};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    alpha: Schedule,
    gamma: f64,
    policy: Policy,
    /// How many tables the rule keeps besides the values.
    memory: usize,
}

pub type Rule<V> = UserRule<V, false>;
pub type OnPolicyRule<V> = UserRule<V, true>;

/// The rule may write anywhere, so nothing is cached: each choice reads its row afresh.
#[derive(Clone, Serialize, Deserialize)]
pub struct UserRule<V, const PICKS_FIRST: bool> {
    settings: Settings,
    actions: usize,
    cells: Cells,
    /// The values of barred actions. Their cells hold -inf, so that no maximum sees them.
    parked: Vec<Option<f64>>,
    /// Only keeps track of what each state allows.
    masks: V,
    #[serde(skip)]
    row: (Vec<f64>, Vec<bool>, Lead),
}

impl<V: Values, const PICKS_FIRST: bool> UserRule<V, PICKS_FIRST> {
    /// Brings a row's cells into line with what its state allows.
    fn park(&mut self, point: &V::Point) {
        let row = self.masks.row(point);
        if row.allows_all() {
            return;
        }
        for (action, slot) in (point.index() * self.actions..).take(self.actions).enumerate() {
            if !row.allows(action) {
                self.parked[slot].get_or_insert(self.cells.get(slot));
                self.cells.set(slot, f64::NEG_INFINITY);
            } else if let Some(value) = self.parked[slot].take() {
                self.cells.set(slot, value);
            }
        }
    }
}

impl<V: Values, const PICKS_FIRST: bool> Agent<V> for UserRule<V, PICKS_FIRST> {
    type Settings = Settings;
    const PICKS_FIRST: bool = PICKS_FIRST;
    const PLAIN_PATH: bool = false;
    const TAKES_FEATURES: bool = false;

    fn new(settings: &Settings, masks: V, cx: &mut Context<V>) -> Self {
        let Snapshot { mut weights, allowed, .. } = masks.snapshot();
        let mut parked = vec![None; weights.len()];
        for slot in (0..allowed.len()).filter(|&slot| !allowed[slot]) {
            parked[slot] = Some(std::mem::replace(&mut weights[slot], f64::NEG_INFINITY));
        }
        weights.resize(parked.len() * (1 + settings.memory), 0.0);
        let (settings, actions) = (settings.clone(), cx.actions);
        Self { settings, actions, cells: weights.into(), parked, masks, row: Default::default() }
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.park(point);
        let slots = point.index() * self.actions..(point.index() + 1) * self.actions;
        let (values, allowed, lead) = &mut self.row;
        values.clear();
        values.extend(slots.clone().map(|slot| self.cells.get(slot)));
        allowed.clear();
        if !self.masks.row(point).allows_all() {
            allowed.extend(self.parked[slots].iter().map(Option::is_none));
        }
        lead.rescan(values, allowed);
        (&self.settings.policy, Row::new(values, allowed, lead))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        step.next.into_iter().chain([step.point]).for_each(|point| self.park(point));
        let (state, next_state) = (step.point.index(), step.next.unwrap_or(step.point).index());
        let Settings { alpha, gamma, memory, .. } = &self.settings;
        let told = RuleStep {
            state: state as u64,
            action: step.action as u64,
            next_state: next_state as u64,
            next_action: step.next_action as u64,
            terminated: u64::from(step.next.is_none()),
            truncated: u64::from(step.ends && step.next.is_some()),
            time: cx.clock.steps,
            shape: [1 + memory, self.parked.len() / self.actions, self.actions].map(|n| n as u64),
            reward: step.reward,
            alpha: cx.at_pair(alpha, state, step.action),
            gamma: *gamma,
        };
        let slot = state * self.actions + step.action;
        let before = self.cells.get(slot);
        let hook =
            cx.hooks.rule.as_ref().ok_or_else(|| Error::Invalid("no rule was given".to_owned()))?;
        let error = hook.update(&self.cells, &told, &mut cx.learning_rng)?;
        // These are the rows that a choice may read next.
        for row in [state, next_state] {
            for slot in row * self.actions..(row + 1) * self.actions {
                let value = self.cells.get(slot);
                require!(
                    value.is_finite() || self.parked[slot].is_some(),
                    "the rule left {value} in q[{row}, {}], when learning from state {state}",
                    slot % self.actions
                );
            }
        }
        let change = if self.parked[slot].is_some() { 0.0 } else { self.cells.get(slot) - before };
        Ok(error.unwrap_or(change))
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.masks]
    }

    fn snapshot(&self) -> Snapshot {
        let value = |(slot, parked): (usize, &Option<f64>)| parked.unwrap_or(self.cells.get(slot));
        Snapshot {
            weights: self.parked.iter().enumerate().map(value).collect(),
            ..self.masks.snapshot()
        }
    }
}
