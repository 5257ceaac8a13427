//! A table that the user's own function updates.

mod group;

use serde::{Deserialize, Serialize};

use super::parts::{LastStep, cut_short};
use super::{Agent, Shape, Step};
use crate::context::Context;
use crate::custom::{Cells, RuleStep};
use crate::group::{GroupAgent, Kind};
use crate::policies::Policy;
use crate::schedules::Schedule;
use crate::values::{Argmax, Masks, Point, Row, Snapshot, Values};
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
    /// The values of masked actions. Their cells hold -inf, so that no maximum sees them.
    parked: Vec<Option<f64>>,
    /// Only keeps track of what each state allows.
    masks: V,
    #[serde(default)]
    growth: Growth,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last: Option<Box<LastStep<usize, Tables>>>,
    /// Whether the last step has left an episode unfinished.
    #[serde(default)]
    under_way: bool,
    #[serde(skip)]
    row: (Vec<f64>, Vec<bool>, Argmax),
}

/// The cells and the parked values.
type Tables = (Cells, Vec<Option<f64>>);

/// A rule's values need not be in the reward's units, so no size shows that they have diverged.
/// Doubling again and again does.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Growth {
    /// The size past which the values have doubled once more.
    pub limit: f64,
    pub doublings: u32,
}

impl Growth {
    /// More than values that grow by a constant at every step would see in any run.
    const MAX_DOUBLINGS: u32 = 48;
    /// Values up to this many times a reward need no other explanation.
    const HORIZON: f64 = 1e3;
    /// Values that have grown past this and then overflow have diverged too.
    const HUGE: f64 = 1e100;

    /// Notes a value that is past the limit, or not finite, and returns whether that is divergence.
    #[cold]
    pub fn diverges_with(&mut self, value: f64, reward: f64) -> bool {
        if !value.is_finite() {
            return self.doublings > 1 && self.limit > Self::HUGE;
        }
        let explained = (Self::HORIZON * reward.abs()).max(1.0);
        self.doublings += u32::from(value.abs() > explained);
        self.limit = explained.max(2.0 * value.abs()).min(f64::MAX);
        self.doublings > Self::MAX_DOUBLINGS
    }

    /// Looks at the two rows of a step, which are those that a choice may read next.
    #[inline(always)]
    fn check(&mut self, cells: &Cells, parked: &[Option<f64>], step: &RuleStep) -> Result<()> {
        let (state, actions) = (step.state, step.shape[2]);
        for row in [state, step.next_state] {
            for (action, parked) in parked[row * actions..][..actions].iter().enumerate() {
                let value = cells.get(row * actions + action);
                if value.abs() <= self.limit || parked.is_some() {
                    continue;
                }
                if self.diverges_with(value, step.reward) {
                    return Err(Error::Diverged);
                }
                require!(
                    value.is_finite(),
                    "the rule left {value} in q[{row}, {action}], when learning from state {state}"
                );
            }
        }
        Ok(())
    }
}

impl<V: Values, const PICKS_FIRST: bool> UserRule<V, PICKS_FIRST> {
    #[inline(always)]
    fn shape(&self) -> [usize; 3] {
        [1 + self.settings.memory, self.masks.rows(), self.actions]
    }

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
    /// `Growth` checks it instead.
    const STABLE_ON_TABLES: bool = true;
    const TAKES_FEATURES: bool = false;
    const GROUPS: bool = true;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        8.0 * (3 + 2 * settings.memory) as f64 * shape.pairs()
    }

    fn new(settings: &Settings, masks: V, cx: &mut Context<V>) -> Self {
        let Snapshot { mut weights, allowed, .. } = masks.snapshot();
        let limit = weights.iter().fold(0.0, |most: f64, weight| most.max(weight.abs()));
        let (mut parked, growth) = (vec![None; weights.len()], Growth { limit, doublings: 0 });
        for slot in (0..allowed.len()).filter(|&slot| !allowed[slot]) {
            parked[slot] = Some(std::mem::replace(&mut weights[slot], f64::NEG_INFINITY));
        }
        weights.resize(parked.len() * (1 + settings.memory), 0.0);
        let (settings, actions) = (settings.clone(), cx.actions);
        Self {
            settings,
            actions,
            cells: weights.into(),
            parked,
            masks,
            growth,
            last: None,
            under_way: false,
            row: Default::default(),
        }
    }

    fn leave(&mut self, point: &V::Point, _: Option<usize>, cx: &mut Context<V>) -> Result<()> {
        let was_under_way = std::mem::take(&mut self.under_way);
        let Some(last) = self.last.take() else {
            let memory = self.parked.len();
            return cut_short(self, was_under_way, (|own| &own.cells, memory), point, cx);
        };
        // The tables may have grown since.
        let (cells, parked) = &last.before;
        let (old, new) = (parked.len(), self.parked.len());
        for slot in 0..cells.0.len() {
            self.cells.set(slot / old * new + slot % old, cells.get(slot));
        }
        self.parked[..old].copy_from_slice(parked);
        let here = V::Point::of_row(last.point);
        last.truncate((&here, point), cx, |step, cx| self.learn(step, cx))
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.park(point);
        let slots = point.index() * self.actions..(point.index() + 1) * self.actions;
        let (values, allowed, argmax) = &mut self.row;
        values.clear();
        values.extend(slots.clone().map(|slot| self.cells.get(slot)));
        allowed.clear();
        if !self.masks.row(point).allows_all() {
            allowed.extend(self.parked[slots].iter().map(Option::is_none));
        }
        argmax.rescan(values, allowed);
        (&self.settings.policy, Row::new(values, allowed, argmax))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let tables = || (step.point.index(), (self.cells.clone(), self.parked.clone()));
        (self.last, self.under_way) = (LastStep::of(&step, cx, tables), !step.ends);
        step.next.into_iter().chain([step.point]).for_each(|point| self.park(point));
        let (state, next_state) = (step.point.index(), step.next.unwrap_or(step.point).index());
        let told = RuleStep {
            state,
            action: step.action,
            next_state,
            next_action: step.next_action,
            terminated: step.next.is_none(),
            truncated: step.ends && step.next.is_some(),
            time: cx.clock.steps,
            reward: step.reward,
            alpha: cx.at_pair(&self.settings.alpha, state, step.action),
            gamma: self.settings.gamma,
            shape: self.shape(),
        };
        let slot = state * self.actions + step.action;
        let before = self.cells.get(slot);
        let hook =
            cx.hooks.rule.as_ref().ok_or_else(|| Error::Invalid("no rule was given".to_owned()))?;
        let error = hook.update(&self.cells, &told, &mut cx.learning_rng)?;
        self.growth.check(&self.cells, &self.parked, &told)?;
        let change = if self.parked[slot].is_some() { 0.0 } else { self.cells.get(slot) - before };
        Ok(error.unwrap_or(change))
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.masks]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        let (old, new) = (self.parked.len(), rows * self.actions);
        let mut cells = Vec::with_capacity(new * (1 + self.settings.memory));
        for table in 0..=self.settings.memory {
            cells.extend((table * old..(table + 1) * old).map(|slot| self.cells.get(slot)));
            cells.resize((table + 1) * new, if table == 0 { value } else { 0.0 });
        }
        self.cells = cells.into();
        self.parked.resize(new, None);
        self.masks.grow(rows, value);
        self.growth.limit = self.growth.limit.max(value.abs());
    }

    fn snapshot(&self) -> Snapshot {
        let value = |(slot, parked): (usize, &Option<f64>)| parked.unwrap_or(self.cells.get(slot));
        let weights = self.parked.iter().enumerate().map(value).collect();
        let memory = self.cells.tail(self.parked.len());
        self.masks.snapshot_of(weights).with("memory", memory)
    }

    fn kind(&self) -> Option<Kind> {
        let Settings { alpha, policy, memory, .. } = &self.settings;
        Some(Kind { variant: *memory, needs_fixed_masks: true, ..Kind::new(policy, alpha)? })
    }

    fn group<'a>(
        agents: Vec<&'a mut Self>,
        masks: &mut Vec<Masks<'a>>,
    ) -> Box<dyn GroupAgent + 'a> {
        Box::new(group::RuleGroup::new(agents, masks))
    }
}
