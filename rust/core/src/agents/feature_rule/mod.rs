//! Weights on features that the user's own function updates.

mod layout;

use serde::{Deserialize, Serialize};

use super::parts::{Control, LastStep};
use super::rule::Growth;
use super::{Agent, Shape, Step};
use crate::context::Context;
use crate::custom::{Cells, FeatureStep, Sight};
use crate::policies::Policy;
use crate::values::{Argmax, Point, Row, Snapshot, Values};
use crate::{Error, Result, require};
use layout::{Layout, Spread};

#[derive(Deserialize)]
pub struct Settings {
    control: Control,
    /// How many numbers the rule keeps besides the weights.
    memory: usize,
    /// The features that depend on the action.
    shared: Vec<u32>,
}

pub type FeatureRule<V> = UserRule<V, false>;
pub type OnPolicyFeatureRule<V> = UserRule<V, true>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct UserRule<V: Values, const PICKS_FIRST: bool> {
    control: Control,
    layout: Layout,
    cells: Cells,
    /// Only its masks are used.
    masks: V,
    growth: Growth,
    last: Option<Box<LastStep<V::Point, Cells>>>,
    /// The values at the two ends of a step.
    #[serde(skip)]
    rows: [Read; 2],
    #[serde(skip)]
    spreads: [Spread; 2],
    #[serde(skip)]
    argmax: Argmax,
}

#[derive(Clone, Default)]
struct Read {
    /// The point, while the weights are as they were.
    point: Option<u64>,
    values: Vec<f64>,
}

impl<V: Values, const PICKS_FIRST: bool> UserRule<V, PICKS_FIRST> {
    /// Has one of `rows` hold the values at a point.
    #[inline(always)]
    fn read(&mut self, slot: usize, point: &V::Point) {
        if self.rows[slot].point != Some(point.identity()) {
            self.weigh(slot, point);
        }
    }

    #[inline(never)]
    fn weigh(&mut self, slot: usize, point: &V::Point) {
        let Read { point: known, values } = &mut self.rows[slot];
        *known = Some(point.identity());
        values.resize(self.layout.actions, 0.0);
        self.layout.weigh(self.cells.floats(), point.terms(), values);
        for (action, _) in self.masks.allowed(point).iter().enumerate().filter(|(_, ok)| !**ok) {
            values[action] = f64::NEG_INFINITY;
        }
    }

    /// Checks the values that the rule has left at a point.
    #[inline(always)]
    fn check(&mut self, point: &V::Point, reward: f64) -> Result<()> {
        self.weigh(0, point);
        for (action, &value) in self.rows[0].values.iter().enumerate() {
            let is_masked = || self.masks.allowed(point).get(action) == Some(&false);
            if value.abs() <= self.growth.limit || is_masked() {
                continue;
            }
            if self.growth.diverges_with(value, reward) {
                return Err(Error::Diverged);
            }
            require!(value.is_finite(), "the rule left weights in q that give the value {value}");
        }
        Ok(())
    }
}

impl<V: Values, const PICKS_FIRST: bool> Agent<V> for UserRule<V, PICKS_FIRST> {
    type Settings = Settings;
    const PICKS_FIRST: bool = PICKS_FIRST;
    const DETECTS_DIVERGENCE: bool = true;
    const TAKES_TABLES: bool = false;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        let rows = if settings.shared.is_empty() { 1.0 } else { (shape.actions as f64).powi(2) };
        16.0 * (shape.pairs() + settings.memory as f64 + (1.0 + rows) * shape.rows as f64)
    }

    fn new(settings: &Settings, masks: V, cx: &mut Context<V>) -> Self {
        let layout = Layout::new(masks.rows(), cx.actions, &settings.shared);
        let mut cells = vec![0.0; layout.memory() + settings.memory];
        layout
            .slots()
            .zip(masks.snapshot().weights)
            .for_each(|(slot, weight)| cells[slot] = weight);
        Self {
            control: settings.control.clone(),
            layout,
            cells: cells.into(),
            masks,
            growth: Growth::default(),
            last: None,
            rows: Default::default(),
            spreads: Default::default(),
            argmax: Argmax::default(),
        }
    }

    fn leave(&mut self, point: &V::Point, _: Option<usize>, cx: &mut Context<V>) -> Result<()> {
        let Some(last) = self.last.take() else { return Ok(()) };
        (self.cells, self.rows) = (last.before.clone(), Default::default());
        last.truncate((&last.point, point), cx, |step, cx| self.learn(step, cx))
    }

    #[inline(always)]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        // A rule that picks first is asked about the next point, and must keep the row of this one.
        let slot = usize::from(PICKS_FIRST && self.rows[0].point != Some(point.identity()));
        self.read(slot, point);
        let (values, allowed) = (&self.rows[slot].values, self.masks.allowed(point));
        self.argmax.confirm(values, allowed);
        (&self.control.policy, Row::new(values, allowed, &self.argmax))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        self.last = LastStep::of(&step, cx, || (step.point.clone(), self.cells.clone()));
        let Step { point, action, reward, next, .. } = step;
        self.read(0, point);
        match next {
            Some(next) => self.read(1, next),
            None => self.rows[1] = Read { point: None, values: vec![0.0; cx.actions] },
        }
        let Self { control, layout, cells, rows, spreads: [here, there], .. } = self;
        let (values, state) = (&rows[0].values[..], point.index());
        let told = FeatureStep {
            here: Sight { state, action, values, ..layout.sight(Some(point), here) },
            next: Sight {
                state: next.map_or(state, Point::index),
                action: step.next_action,
                values: &rows[1].values,
                ..layout.sight(next, there)
            },
            width: layout.width(),
            memory: layout.memory(),
            terminated: next.is_none(),
            truncated: step.ends && next.is_some(),
            time: cx.clock.steps,
            reward,
            alpha: control.step_size(point, action, cx) * point.gain(),
            gamma: control.gamma,
        };
        let missing = || Error::Invalid("no rule was given".to_owned());
        let hook = cx.hooks.feature_rule.as_ref().ok_or_else(missing)?;
        let (before, updated) = (values[action], hook.update(cells, &told, &mut cx.learning_rng));
        (rows[0].point, rows[1].point) = (None, None);
        let mut error = updated?;
        if error.is_none() && step.needs_error && before.is_finite() {
            self.weigh(0, point);
            error = Some(self.rows[0].values[action] - before);
        }
        self.check(next.unwrap_or(point), reward)?;
        Ok(error.unwrap_or(0.0))
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.masks]
    }

    fn snapshot(&self) -> Snapshot {
        let cells = self.cells.floats();
        let weights = self.layout.slots().map(|slot| cells[slot]).collect();
        Snapshot::new(weights, Vec::new()).with("memory", cells[self.layout.memory()..].to_vec())
    }
}
