//! Double Q-learning: one estimate, drawn at random, names the best next action and moves; the
//! other values that action. It acts on their mean.

mod group;

use serde::{Deserialize, Serialize};

use super::parts::{Backup, Control, Estimate, Single};
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::group::{GroupAgent, Kind};
use crate::policies::Policy;
use crate::random::below;
use crate::values::{Argmax, Masks, Point, Row, Snapshot, Values};

#[inline(always)]
fn update<Q: Estimate>(moved: &mut Q, evaluator: &mut Q, step: Backup<Q::Number>) -> Q::Number {
    let Backup { reward, gamma, alpha, .. } = step;
    let error = reward + gamma * evaluator.next_at_best_of(moved) - moved.value();
    moved.correct(alpha * error);
    error
}

/// Counts an update of one estimate at a pair, and returns how many it has had.
#[inline(always)]
fn count_update(updates: &mut Vec<[u64; 2]>, visits: &[u64], pair: usize, drawn: usize) -> u64 {
    if updates.is_empty() {
        // Each estimate has had about half of any earlier visits.
        updates.extend(visits.iter().map(|visits| [visits / 2; 2]));
    }
    updates[pair][drawn] += 1;
    updates[pair][drawn]
}

pub type Settings = Control;

#[derive(Clone, Serialize, Deserialize)]
pub struct DoubleQLearning<V> {
    settings: Settings,
    estimates: [V; 2],
    /// For each pair, the updates of each estimate. Empty until a step size asks for them.
    #[serde(default)]
    updates: Vec<[u64; 2]>,
    #[serde(skip)]
    mean: Vec<f64>,
    #[serde(skip)]
    argmax: Argmax,
}

impl<V: Values> Agent<V> for DoubleQLearning<V> {
    type Settings = Settings;
    const STABLE_ON_TABLES: bool = true;
    const GROUPS: bool = true;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        let counts = if settings.alpha.counts_visits() { 16.0 * shape.pairs() } else { 0.0 };
        shape.traced_bytes(shape.actions + 1) + counts
    }

    fn new(settings: &Settings, q: V, cx: &mut Context<V>) -> Self {
        let (estimates, mean) = ([q.clone(), q], vec![0.0; cx.actions]);
        Self {
            settings: settings.clone(),
            estimates,
            updates: Vec::new(),
            mean,
            argmax: Argmax::default(),
        }
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        let Self { settings, estimates: [first, second], mean, argmax, .. } = self;
        let values = first.row(point).values().iter().zip(second.row(point).values());
        mean.resize(values.len(), 0.0);
        mean.iter_mut().zip(values).for_each(|(mean, (a, b))| *mean = 0.5 * (a + b));
        argmax.rescan(mean, first.allowed(point));
        (&settings.policy, Row::new(mean, first.allowed(point), argmax))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings, estimates: [first, second], updates, .. } = self;
        let drawn = below(&mut cx.learning_rng, 2);
        let (moved, evaluator) = if drawn == 0 { (first, second) } else { (second, first) };
        let pair = step.point.index() * cx.actions + step.action;
        let alpha = cx.now(&settings.alpha, || count_update(updates, &cx.visits, pair, drawn));
        let backup = Backup { reward: step.reward, gamma: settings.gamma, alpha, next_mean: 0.0 };
        Ok(update(&mut Single(moved, &step), &mut Single(evaluator, &step), backup))
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        &mut self.estimates
    }

    fn grow(&mut self, rows: usize, value: f64) {
        self.updates.resize(self.updates.len() / self.estimates[0].rows() * rows, [0; 2]);
        self.estimates.iter_mut().for_each(|estimate| estimate.grow(rows, value));
    }

    fn snapshot(&self) -> Snapshot {
        let [mut mean, second] = self.estimates.each_ref().map(V::snapshot);
        mean.weights.iter_mut().zip(second.weights).for_each(|(a, b)| *a = 0.5 * (*a + b));
        mean
    }

    fn kind(&self) -> Option<Kind> {
        self.settings.kind()
    }

    fn group<'a>(
        agents: Vec<&'a mut Self>,
        masks: &mut Vec<Masks<'a>>,
    ) -> Box<dyn GroupAgent + 'a> {
        Box::new(group::DoubleGroup::new(agents, masks))
    }
}
