//! Dyna-Q: after each step of Q-learning, more of them on steps drawn from a learned model.
//! Dyna-Q+ adds a bonus for the time since a pair was last tried.

use rand_core::Rng as _;
use serde::{Deserialize, Serialize};

use super::parts::{Control, Recall};
use super::{Agent, Step};
use crate::context::Context;
use crate::policy::Policy;
use crate::value::{Lead, Point, Row, Snapshot, Values, larger};
use crate::{Result, with_length};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    control: Control,
    planning_steps: u64,
    kappa: f64,
    memory: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DynaQ<V> {
    settings: Settings,
    /// A bare table, since planning jumps about too much for kept leads to pay. An ending leads to
    /// a last row of zeros.
    q: Vec<f64>,
    actions: usize,
    /// Knows which actions are allowed.
    limits: V,
    recall: Recall,
    /// The step at which each pair was last tried.
    last_tried: Vec<u64>,
    #[serde(skip)]
    lead: Lead,
}

impl<V: Values> Agent<V> for DynaQ<V> {
    type Settings = Settings;
    const STABLE_ON_TABLES: bool = true;
    const TAKES_FEATURES: bool = false;

    fn new(settings: &Settings, limits: V, cx: &mut Context<V>) -> Self {
        let (mut q, actions) = (limits.snapshot().weights, cx.actions);
        let (recall, last_tried) = (Recall::new(limits.rows(), actions), vec![0; q.len()]);
        q.resize(q.len() + actions, 0.0);
        Self {
            settings: settings.clone(),
            q,
            actions,
            limits,
            recall,
            last_tried,
            lead: Lead::default(),
        }
    }

    #[inline]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        let values = &self.q[point.index() * self.actions..][..self.actions];
        self.lead.rescan(values, self.limits.allowed(point));
        (&self.settings.control.policy, Row::new(values, self.limits.allowed(point), &self.lead))
    }

    #[inline(never)]
    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings, q, limits, recall, last_tried, .. } = self;
        let Settings { control: Control { alpha, gamma, .. }, planning_steps, kappa, memory } =
            *settings;
        let (state, q) = (step.point.index(), &mut q[..]);
        if kappa > 0.0 && !recall.has_seen(state) {
            limits.row(step.point).allowed_actions().for_each(|action| recall.offer(state, action));
        }
        recall.record(&step, memory);
        last_tried[state * cx.actions + step.action] = cx.clock.steps;
        let next = step.next.map_or(limits.rows(), Point::index);
        let restricts = !limits.allowed(step.point).is_empty();
        let mut rng = cx.learning_rng.clone();
        let error = with_length!(cx.actions, actions => {
            let mut update = {
                #[inline(always)]
                |state: usize, action: usize, reward: f64, next: usize| {
                    let row = &q[next * actions..][..actions];
                    let future = if restricts {
                        Lead::of(row, limits.allowed(&Point::of_row(next))).top
                    } else {
                        highest(row)
                    };
                    let value = &mut q[state * actions + action];
                    let error = reward + gamma * future - *value;
                    *value += cx.at_pair(&alpha, state, action) * error;
                    error
                }
            };
            let error = update(state, step.action, step.reward, next);
            for _ in 0..planning_steps {
                let mut drawn = recall.draw(rng.next_u64(), actions);
                if kappa > 0.0 {
                    let age = cx.clock.steps - last_tried[drawn.state * actions + drawn.action];
                    drawn.reward += kappa * (age as f64).sqrt();
                }
                update(drawn.state, drawn.action, drawn.reward, drawn.next);
            }
            error
        });
        cx.learning_rng = rng;
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.limits]
    }

    fn snapshot(&self) -> Snapshot {
        self.limits.snapshot_of(self.q[..self.last_tried.len()].to_vec())
    }
}

#[inline(always)]
fn highest(values: &[f64]) -> f64 {
    let mut top = values[0];
    for &value in &values[1..] {
        top = larger(top, value);
    }
    top
}
