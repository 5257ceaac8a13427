//! Dyna-Q: after each step of Q-learning, more of them on steps drawn from a learned model.
//! Dyna-Q+ adds a bonus for the time since a pair was last tried.

use serde::{Deserialize, Serialize};

use super::parts::{ArrivalMasks, Control, ModelSampler, SampledStep};
use super::{Agent, Shape, Step};
use crate::context::Context;
use crate::policies::Policy;
use crate::values::{Argmax, Point, Row, Snapshot, Values, larger};
use crate::{Result, with_length};

/// Planning steps are drawn so many at a time, so that no draw waits for an update.
const BATCH: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    control: Control,
    planning_steps: usize,
    kappa: f64,
    memory: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DynaQ<V> {
    settings: Settings,
    /// A bare table, since planning jumps about too much for a cached argmax to pay. An ending leads to
    /// a last row of zeros.
    q: Vec<f64>,
    actions: usize,
    /// Only its masks are used.
    #[serde(rename = "limits")]
    masks: V,
    #[serde(rename = "recall")]
    sampler: ModelSampler,
    /// The step at which each pair was last tried.
    last_tried: Vec<u64>,
    #[serde(default)]
    arrivals: ArrivalMasks,
    /// Each state's argmax at its last visit.
    #[serde(skip)]
    argmaxes: Vec<Argmax>,
    #[serde(skip)]
    drawn: [SampledStep; BATCH],
}

impl<V: Values> Agent<V> for DynaQ<V> {
    type Settings = Settings;
    const IS_PLAIN: Option<fn(&Settings) -> bool> = Some(|settings| settings.control.is_plain());
    const STABLE_ON_TABLES: bool = true;
    const TAKES_FEATURES: bool = false;

    fn bytes(_: &Settings, shape: &Shape) -> f64 {
        shape.model_bytes()
    }

    fn new(settings: &Settings, masks: V, cx: &mut Context<V>) -> Self {
        let (mut q, actions) = (masks.snapshot().weights, cx.actions);
        let (sampler, last_tried) = (ModelSampler::new(masks.rows(), actions), vec![0; q.len()]);
        q.resize(q.len() + actions, 0.0);
        Self {
            settings: settings.clone(),
            q,
            actions,
            argmaxes: Vec::new(),
            masks,
            sampler,
            last_tried,
            arrivals: ArrivalMasks::default(),
            drawn: Default::default(),
        }
    }

    #[inline(always)]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        let values = &self.q[point.index() * self.actions..][..self.actions];
        if self.argmaxes.is_empty() {
            crate::rare();
            self.argmaxes.resize(self.masks.rows(), Argmax::default());
        }
        let argmax = &mut self.argmaxes[point.index()];
        argmax.confirm(values, self.masks.allowed(point));
        (&self.settings.control.policy, Row::new(values, self.masks.allowed(point), argmax))
    }

    #[inline(always)]
    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings, q, masks, sampler, last_tried, arrivals, drawn, .. } = self;
        let Settings { control: Control { alpha, gamma, .. }, planning_steps, kappa, memory } =
            *settings;
        let (state, q) = (step.point.index(), &mut q[..]);
        if kappa > 0.0 && !sampler.has_seen(state) {
            masks.row(step.point).allowed_actions().for_each(|action| sampler.offer(state, action));
        }
        let successor = step.next.map(|next| arrivals.record(next, masks)).transpose()?;
        sampler.record(&step, successor, memory);
        let pair = state * cx.actions + step.action;
        last_tried[pair] = cx.clock.steps;
        let next = successor.unwrap_or(masks.rows());
        let restricts = !masks.allowed(step.point).is_empty();
        Ok(with_length!(cx.actions, actions => {
            let mut update = {
                #[inline(always)]
                |pair: usize, reward: f64, next: usize, cx: &Context<V>| {
                    // The row of zeros that follows an ending has no mask.
                    let future = if restricts && next != masks.rows() {
                        highest_allowed(q, actions, next, masks, arrivals)
                    } else {
                        highest(&q[next * actions..(next + 1) * actions])
                    };
                    let error = reward + gamma * future - q[pair];
                    q[pair] += cx.at_pair(&alpha, pair / actions, pair % actions) * error;
                    error
                }
            };
            let (error, mut left) = (update(pair, step.reward, next, cx), planning_steps);
            while left > 0 {
                let batch = &mut drawn[..left.min(BATCH)];
                left -= batch.len();
                sampler.draw(&mut cx.learning_rng, batch);
                if kappa > 0.0 {
                    for SampledStep { reward, pair, .. } in &mut *batch {
                        *reward += kappa * ((cx.clock.steps - last_tried[*pair as usize]) as f64).sqrt();
                    }
                }
                for &SampledStep { reward, pair, next } in &*batch {
                    update(pair as usize, reward, next as usize, cx);
                }
            }
            error
        }))
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.masks]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        let pairs = rows * self.actions;
        self.q.truncate(self.last_tried.len());
        self.q.resize(pairs, value);
        self.q.resize(pairs + self.actions, 0.0);
        self.last_tried.resize(pairs, 0);
        self.argmaxes.clear();
        self.masks.grow(rows, value);
        self.sampler.grow(rows);
        self.arrivals.grow(rows);
    }

    fn snapshot(&self) -> Snapshot {
        self.masks.snapshot_of(self.q[..self.last_tried.len()].to_vec())
    }
}

#[inline(always)]
fn highest_allowed<V: Values>(
    q: &[f64],
    actions: usize,
    next: usize,
    masks: &V,
    arrivals: &ArrivalMasks,
) -> f64 {
    let point = Point::of_row(next);
    let recorded = if V::PLAIN { None } else { arrivals.get(next) };
    let (state, mask) = recorded.unwrap_or_else(|| (next, masks.allowed(&point)));
    Argmax::of(&q[state * actions..(state + 1) * actions], mask).top
}

#[inline(always)]
fn highest(values: &[f64]) -> f64 {
    // One chain: of two, the compiler makes a vector and then a branch on which lane is larger.
    values[1..].iter().copied().fold(values[0], larger)
}
