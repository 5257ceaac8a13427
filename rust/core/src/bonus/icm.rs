//! The surprise of a forward model, in features that are learned to tell which action was taken.

use serde::{Deserialize, Serialize};

use super::forward::{Forward, dot};
use super::{Action, Actions, View};
use crate::envs::State;
use crate::network::{Network, Pass, narrow};
use crate::random::Rng;

/// Inputs whose squared length passes this take a smaller step, so that any number are stable.
const USUAL_SQUARE: f64 = 20.0;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    size: usize,
    hidden: usize,
    rate: f64,
    learning_rate: f64,
    forward_weight: f64,
}

impl Settings {
    /// The memory of the encoder, the inverse model and the forward model.
    pub fn bytes(&self, inputs: f64, actions: f64) -> f64 {
        let (size, hidden) = (self.size as f64, self.hidden as f64);
        let networks = (inputs + 3.0) * size + (2.0 * size + actions + 3.0) * hidden;
        8.0 * (networks + actions * size * (size + 1.0) + 6.0 * inputs)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Icm {
    settings: Settings,
    encoder: Network,
    inverse: Network,
    forward: Forward,
    /// The vectors before and after a step.
    pair: Vec<f64>,
    #[serde(skip)]
    passes: [Pass; 2],
    #[serde(skip)]
    features: Vec<f64>,
    #[serde(skip)]
    gradients: Vec<f64>,
}

impl Icm {
    pub fn new(inputs: usize, actions: Actions, settings: Settings, rng: &mut Rng) -> Self {
        let Settings { size, hidden, rate, .. } = settings;
        Self {
            settings,
            encoder: Network::random(&[inputs, size], rng),
            inverse: Network::random(
                &[2 * size, hidden, actions.count.max(actions.dimensions)],
                rng,
            ),
            forward: Forward::new(size, actions, rate),
            pair: vec![0.0; 2 * inputs],
            passes: Default::default(),
            features: Vec::new(),
            gradients: Vec::new(),
        }
    }

    pub fn begin(&mut self, view: &View, state: State, rng: &mut Rng) {
        view.fill(state, &mut self.pair[..view.size()], rng);
    }

    pub fn pay(&mut self, view: &View, action: Action, state: State, rng: &mut Rng) -> f64 {
        let Self { encoder, inverse, forward, pair, passes, features, gradients, .. } = self;
        let [encoding, guessing] = passes;
        let Settings { size, learning_rate, forward_weight, .. } = self.settings;
        view.fill(state, &mut pair[view.size()..], rng);
        widen(encoder.forward(pair, encoding), features);
        let surprise = forward.surprise(&features[..size], action, &features[size..]);

        widen(inverse.forward(features, guessing), gradients);
        into_gradients(gradients, action);
        narrow(gradients, guessing.output_gradients().1);
        inverse.backward(guessing);
        widen(inverse.input_gradients(guessing), gradients);
        let (from, to) = gradients.split_at_mut(size);
        forward.add_slopes(action.index, forward_weight, from, to);
        narrow(gradients, encoding.output_gradients().1);
        encoder.backward(encoding);

        encoder.descend(encoding, learning_rate / (dot(pair, pair) / USUAL_SQUARE).max(1.0));
        inverse.descend(guessing, learning_rate);
        forward.correct();
        pair.copy_within(view.size().., 0);
        surprise
    }
}

fn widen(from: &[f32], to: &mut Vec<f64>) {
    to.clear();
    to.extend(from.iter().map(|&x| f64::from(x)));
}

/// Turns the inverse model's outputs into the gradient of its loss: the cross-entropy, or for a
/// continuous action half the mean squared error.
fn into_gradients(outputs: &mut [f64], action: Action) {
    if action.point.is_empty() {
        let top = outputs.iter().copied().fold(f64::MIN, f64::max);
        outputs.iter_mut().for_each(|output| *output = libm::exp(*output - top));
        let total: f64 = outputs.iter().sum();
        outputs.iter_mut().for_each(|output| *output /= total);
        outputs[action.index] -= 1.0;
    }
    for (output, taken) in outputs.iter_mut().zip(action.point) {
        *output = (*output - taken) / action.point.len() as f64;
    }
}
