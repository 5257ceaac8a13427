//! DQN: Q-learning with a network, on batches drawn from a replay, toward a target network.

mod replay;
mod target_cache;

use std::hint::select_unpredictable;

use serde::{Deserialize, Serialize};

use super::parts::RunningRms;
use super::{Agent, Shape, Step};
use crate::context::Context;
use crate::network::{
    Adam, Group, NetworkValues, Pass, QNetwork, Seen, flushed, outputs_of, weight_count,
};
use crate::policies::Policy;
use crate::schedules::Schedule;
use crate::values::{Row, Snapshot, Values};
use crate::{Error, Result, dispatch, simd};
use replay::{End, Replay};
use target_cache::TargetCache;

const EPSILON: f64 = 1e-8;
/// An error past this many units is about to overflow float32.
const MAX_ERROR: f64 = 1e30;
/// Gradients are measured in a unit of at least this share of the network's scale, which keeps
/// them within float32 where `init` dwarfs the rewards.
const MIN_UNIT: f64 = 1e-9;

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    hidden: Vec<usize>,
    learning_rate: Schedule,
    gamma: f64,
    policy: Policy,
    batch_size: usize,
    buffer_size: usize,
    warmup: u64,
    train_every: u64,
    target_every: u64,
    double: bool,
    /// The share of the way that the reported network moves to the learning one at each update.
    averaging: f64,
    /// Whether the last layer learns in units of the rewards' size.
    #[serde(default)]
    normalize: bool,
}

impl Settings {
    /// The inputs, each hidden layer, and the outputs.
    pub fn layers(&self, shape: &Shape) -> Vec<usize> {
        [&[shape.rows], &self.hidden[..], &[shape.actions]].concat()
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dqn {
    settings: Settings,
    q: NetworkValues,
    target: QNetwork,
    /// In float64, where a small share of a small change is not rounded away.
    pub average: Vec<f64>,
    updates: u64,
    adam: Adam,
    replay: Replay,
    /// The size of the rewards that are not 0.
    #[serde(default)]
    rewards: RunningRms,
    /// The value that a random network's outputs are spread around, until rewards give that a unit.
    #[serde(default)]
    pub random_around: Option<f64>,
    #[serde(skip)]
    batch: Batch,
}

/// Room for one update.
#[derive(Clone, Default)]
struct Batch {
    slots: Vec<usize>,
    /// Where the codes of the points that go through a network start, in the replay.
    starts: Vec<usize>,
    /// The goal of each transition, and which of the batch's values is to move toward it.
    goals: Vec<(f64, usize)>,
    /// One serves both networks and both points, and so stays in the cache.
    pass: Pass,
    targets: TargetCache,
    gradient: Vec<f32>,
}

impl Dqn {
    /// The unit of the values. The first one that is known also scales a random network's outputs.
    fn unit(&mut self, actions: usize) -> f64 {
        let Some(unit) = self.rewards.get() else { return 1.0 };
        if let Some(level) = self.random_around.take() {
            let (sizes, last) =
                (self.target.network.sizes().to_vec(), self.target.network.last_layer());
            let spread = |weights: &mut [f64]| {
                let (matrix, biases) = weights.split_at_mut(weights.len() - actions);
                matrix[last..].iter_mut().for_each(|weight| *weight *= unit);
                biases.iter_mut().for_each(|bias| *bias = level + unit * (*bias - level));
            };
            spread(&mut self.average);
            self.batch.targets.forget_all();
            for network in [self.q.network_mut(), &mut self.target] {
                let mut weights = network.weights();
                spread(&mut weights);
                *network = QNetwork::new(&sizes, &weights);
            }
        }
        unit
    }

    /// Draws a batch, and works out its goals.
    fn draw(&mut self, cx: &mut Context<NetworkValues>) {
        let Self { settings, q, target, replay, batch, .. } = self;
        let Batch { slots, starts, goals, pass, targets, .. } = batch;
        let actions = cx.actions;
        replay.draw(settings.batch_size, &mut cx.learning_rng, slots);
        let missing = targets.missing(slots, replay.count(), actions);
        replay.locate(missing, End::Next, starts);
        targets.fill(outputs_of(&target.network, q.one_hot, replay.rows(), starts, pass), actions);
        let online = settings.double.then(|| {
            replay.locate(slots, End::Next, starts);
            outputs_of(&q.network().network, q.one_hot, replay.rows(), starts, pass)
        });
        let discount = settings.gamma * target.scale();
        goals.clear();
        goals.extend(slots.iter().enumerate().map(|(i, &slot)| {
            let (transition, futures) = (replay.get(slot), targets.row(slot, actions));
            let judged = online.map_or(futures, |online| &online[i * actions..]);
            let best = futures[first_best(judged, transition.next_allowed)];
            let future =
                f32::from_bits(select_unpredictable(transition.goes_on, best.to_bits(), 0));
            (transition.reward + discount * f64::from(future), i * actions + transition.action)
        }));
    }

    /// One step of Adam on half the mean squared error of a batch.
    fn update(&mut self, cx: &mut Context<NetworkValues>) -> Result<()> {
        let unit = self.unit(cx.actions);
        self.q.network_mut().rescale(unit);
        self.draw(cx);
        let Self { settings, q, adam, replay, batch, .. } = self;
        let Batch { slots, starts, goals, pass, gradient, .. } = batch;
        let (network, scale) = (&q.network().network, q.network().scale());
        replay.locate(slots, End::Here, starts);
        outputs_of(network, q.one_hot, replay.rows(), starts, pass);
        let (values, gradients) = pass.output_gradients();
        gradients.fill(0.0);
        let (per_unit, mut sound) = (1.0 / unit.max(MIN_UNIT * scale), true);
        for &(goal, taken) in &*goals {
            let error = (scale * f64::from(values[taken]) - goal) * per_unit;
            sound &= error.abs() < MAX_ERROR;
            gradients[taken] = flushed(error as f32);
        }
        if !sound {
            return Err(Error::Diverged);
        }

        network.backward(pass);
        gradient.resize(network.weights.len(), 0.0);
        pass.add_gradient(gradient, 1.0 / slots.len() as f32);
        let learning_rate = cx.at_pair(&settings.learning_rate, 0, 0);
        // Adam sees the network whose outputs, and so whose last layer, are divided by the unit.
        let last = network.last_layer();
        let (hidden, last) = q.network_mut().network.weights.split_at_mut(last);
        let groups = [
            Group { weights: hidden, scale: scale * per_unit, learning_rate },
            Group { weights: last, scale: 1.0, learning_rate: learning_rate * unit / scale },
        ];
        adam.step(groups, gradient, EPSILON);
        Ok(())
    }

    /// Over the first updates it remembers only the latest tenth, so that it forgets the start.
    fn update_average(&mut self) {
        self.updates += 1;
        let share = self.settings.averaging.max(10.0 / (9 + self.updates) as f64);
        let (q, last) = (self.q.network(), self.target.network.last_layer());
        for (part, scale) in [(0..last, 1.0), (last..self.average.len(), q.scale())] {
            let pairs = self.average[part.clone()].iter_mut().zip(&q.network.weights[part]);
            dispatch!(simd::level(), _simd => for (mean, &weight) in pairs {
                *mean = (1.0 - share) * *mean + share * scale * f64::from(weight);
            });
        }
    }
}

/// The first of the allowed actions that have the highest value.
fn first_best(values: &[f32], allowed: &[bool]) -> usize {
    let mut best = (0, i32::MIN);
    for (action, (&value, &allowed)) in values.iter().zip(allowed).enumerate() {
        // A whole number in the order of the values, since a choice between floats would branch.
        let bits = (value + 0.0).to_bits() as i32;
        let rank = bits ^ (bits >> 31 & i32::MAX);
        best = select_unpredictable(allowed & (rank > best.1), (action, rank), best);
    }
    best.0
}

impl Agent<NetworkValues> for Dqn {
    type Settings = Settings;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        let layers = settings.layers(shape);
        let state = if shape.active_features.is_some() { shape.rows } else { 1 };
        // A growing vector may hold twice what it needs.
        let replay =
            2.0 * settings.buffer_size as f64 * (8 * (3 + 2 * state) + 5 * shape.actions) as f64;
        let batch = 16.0 * settings.batch_size as f64 * layers.iter().sum::<usize>() as f64;
        replay + batch + 48.0 * weight_count(&layers) as f64
    }

    fn slowest_step(settings: &Settings, shape: &Shape) -> f64 {
        1e-9 * weight_count(&settings.layers(shape)) as f64 * (settings.batch_size + 8) as f64
    }

    fn new(settings: &Settings, q: NetworkValues, cx: &mut Context<NetworkValues>) -> Self {
        let target = q.network().clone();
        let width = if q.one_hot { 1 } else { target.network.sizes()[0] };
        Self {
            settings: settings.clone(),
            average: target.weights(),
            updates: 0,
            adam: Adam::new(target.network.weights.len()),
            replay: Replay::new(settings.buffer_size, width, cx.actions),
            rewards: RunningRms::default(),
            random_around: None,
            batch: Batch::default(),
            q,
            target,
        }
    }

    fn choice<'a>(&'a mut self, point: &'a Seen) -> (&'a Policy, Row<'a>) {
        (&self.settings.policy, self.q.row(point))
    }

    fn learn(&mut self, step: Step<Seen>, cx: &mut Context<NetworkValues>) -> Result<f64> {
        let value = self.q.value(step.point, step.action);
        let future = step.next.map_or(0.0, |next| self.q.max(next));
        self.batch.targets.forget(self.replay.add(&step));
        if self.settings.normalize && step.reward != 0.0 {
            self.rewards.add(step.reward);
        }
        let (steps, Settings { warmup, train_every, target_every, gamma, .. }) =
            (cx.clock.steps + 1, &self.settings);
        let (error, syncs) = (step.reward + gamma * future - value, steps % target_every == 0);
        if steps >= *warmup && steps % train_every == 0 {
            self.update(cx)?;
            self.update_average();
        }
        if syncs {
            self.target.clone_from(self.q.network());
            self.batch.targets.forget_all();
        }
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut NetworkValues> {
        [&mut self.q]
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.average.clone(), Vec::new())
    }
}
