//! Weights on features that the user's own function updates.

mod layout;

use serde::{Deserialize, Serialize};

use super::parts::{Control, LastStep, cut_short};
use super::rule::Growth;
use super::{Agent, Shape, Step};
use crate::context::Context;
use crate::custom::{Cells, FeatureStep, Sight};
use crate::policies::Policy;
use crate::values::{Encoded, Point, Recent, Row, Snapshot, Values};
use crate::{Error, Result, rare, require};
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
    /// It only stands for the store that other agents have.
    masks: V,
    growth: Growth,
    last: Option<Box<LastStep<V::Point, Cells>>>,
    /// Whether the last step has left an episode unfinished.
    #[serde(default)]
    under_way: bool,
    /// The values at the two ends of a step.
    #[serde(skip)]
    recent: Recent,
    /// Whether the best actions in `recent` are those of its first slot.
    #[serde(skip)]
    scanned: bool,
    #[serde(skip)]
    spreads: [Spread; 2],
    /// The values after an ending.
    #[serde(skip)]
    zeros: Vec<f64>,
}

const HERE: usize = 0;
const NEXT: usize = 1;

impl<V: Values, const PICKS_FIRST: bool> UserRule<V, PICKS_FIRST> {
    /// Has a slot hold the values at a point.
    #[inline(always)]
    fn read(&mut self, slot: usize, point: &Encoded) {
        if !self.recent.holds(slot, point) {
            self.scanned &= slot != HERE;
            self.layout.weigh::<false>(&self.cells, point, (&mut self.recent, slot));
        }
    }

    #[inline(always)]
    fn scan(&mut self, slot: usize, point: &Encoded) {
        self.scanned = slot == HERE;
        self.layout.weigh::<true>(&self.cells, point, (&mut self.recent, slot));
    }

    /// Checks the values that the rule has left at a point, from which the next choice is made.
    #[inline(always)]
    fn check(&mut self, point: &Encoded, reward: f64) -> Result<()> {
        self.scan(HERE, point);
        for (action, &value) in self.recent.values(HERE).iter().enumerate() {
            if value.abs() <= self.growth.limit || point.allowed.get(action) == Some(&false) {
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
            under_way: false,
            recent: Recent::default(),
            scanned: false,
            spreads: Default::default(),
            zeros: Vec::new(),
        }
    }

    fn leave(&mut self, point: &V::Point, _: Option<usize>, cx: &mut Context<V>) -> Result<()> {
        let was_under_way = std::mem::take(&mut self.under_way);
        let Some(last) = self.last.take() else {
            let memory = self.layout.memory();
            return cut_short(self, was_under_way, (|own| &own.cells, memory), point, cx);
        };
        self.cells = last.before.clone();
        self.recent.invalidate();
        last.truncate((&last.point, point), cx, |step, cx| self.learn(step, cx))
    }

    #[inline(always)]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        let point = point.encoded();
        let is_here = self.recent.holds(HERE, point);
        // A rule that picks first is asked about the next point, and must keep the row of this one.
        let slot = if PICKS_FIRST && !is_here { NEXT } else { HERE };
        if !(is_here && self.scanned) {
            self.scan(slot, point);
        }
        (&self.control.policy, self.recent.row(slot, point))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        if cx.hooks.keeps_last_step {
            rare();
            self.last = LastStep::of(&step, cx, || (step.point.clone(), self.cells.clone()));
        }
        self.under_way = !step.ends;
        let Step { action, reward, .. } = step;
        let (point, next) = (step.point.encoded(), step.next.map(Point::encoded));
        self.read(HERE, point);
        match next {
            Some(next) => self.read(NEXT, next),
            None => self.zeros.resize(cx.actions, 0.0),
        }
        let Self { control, layout, cells, recent, spreads: [one, other], zeros, .. } = self;
        // The last step has spread this point, as its next.
        let is_other = other.point == Some(point.identity());
        let (here, there) = if is_other { (other, one) } else { (one, other) };
        let (x, active) = layout.features(Some(point), here);
        let (next_x, next_active) = layout.features(next, there);
        let (values, state) = (recent.values(HERE), point.index());
        let alpha = control.step_size(step.point, action, cx) * point.gain();
        let told = FeatureStep {
            here: Sight {
                state,
                action,
                x: x.into(),
                active: active.into(),
                values: values.into(),
            },
            next: Sight {
                state: next.map_or(state, Point::index),
                action: step.next_action,
                x: next_x.into(),
                active: next_active.into(),
                values: if next.is_some() { recent.values(NEXT) } else { zeros }.into(),
            },
            width: layout.width(),
            memory: layout.memory(),
            terminated: next.is_none().into(),
            truncated: (step.ends && next.is_some()).into(),
            time: cx.clock.steps,
            reward,
            alpha,
            gamma: control.gamma,
        };
        let missing = || Error::Invalid("no rule was given".to_owned());
        let hook = cx.hooks.feature_rule.as_ref().ok_or_else(missing)?;
        let (before, updated) = (values[action], hook.update(cells, &told, &mut cx.learning_rng));
        recent.invalidate();
        let mut error = updated?;
        if step.needs_error && error.is_nan() {
            self.read(HERE, point);
            error =
                if before.is_finite() { self.recent.values(HERE)[action] - before } else { 0.0 };
        }
        self.check(next.unwrap_or(point), reward)?;
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.masks]
    }

    fn snapshot(&self) -> Snapshot {
        let weights = self.layout.slots().map(|slot| self.cells.get(slot)).collect();
        Snapshot::new(weights, Vec::new()).with("memory", self.cells.tail(self.layout.memory()))
    }
}
