//! From the description of DQN to the learner of each run.

use super::{Driver, Init};
use crate::agents::dqn::{Dqn, Settings};
use crate::agents::{Agent, Shape};
use crate::context::Context;
use crate::network::{Inputs, NetworkValues, QNetwork, rounded, uniform_weights, weight_count};
use crate::values::Encoder;
use crate::{Result, require};

pub struct DqnFactory {
    settings: Settings,
    sizes: Vec<usize>,
    /// For a constant, each run draws weights of its own and adds it to the outputs.
    init: Init,
    inputs: Inputs,
}

impl DqnFactory {
    /// Without an encoder the inputs are one-hot.
    pub fn new(
        settings: &Settings,
        shape: &Shape,
        encoder: Option<Encoder>,
        init: Init,
        allowed: Vec<bool>,
    ) -> Result<Self> {
        let sizes = settings.layers(shape);
        let size = weight_count(&sizes);
        let given = if let Init::Given(weights) = &init { weights.len() } else { size };
        require!(given == size, "init has {given} weights, not {size}");
        let one_hot = Inputs::OneHot { allowed: allowed.into(), actions: shape.actions };
        let inputs = encoder.map_or(one_hot, Inputs::Features);
        Ok(Self { settings: settings.clone(), sizes, init, inputs })
    }

    pub fn learner(&self, mut cx: Context<NetworkValues>) -> Driver<NetworkValues, Dqn> {
        let (weights, level) = match &self.init {
            Init::Given(weights) => (weights.to_vec(), None),
            Init::Constant(value) => {
                // Rounded first, so that the biases less this level are only their random part.
                let level = rounded(*value);
                let mut weights = uniform_weights(&self.sizes, &mut cx.learning_rng);
                weights.iter_mut().rev().take(cx.actions).for_each(|bias| *bias += level);
                (weights, Some(level))
            }
        };
        let scale = weights.iter().fold(1.0, |most: f64, weight| most.max(weight.abs()));
        let network = QNetwork::new(&self.sizes, &weights);
        let q = NetworkValues::new(network, matches!(self.inputs, Inputs::OneHot { .. }));
        let mut dqn = Dqn::new(&self.settings, q, &mut cx);
        (dqn.average, dqn.random_around) = (weights, level);
        Driver::new(dqn, self.inputs.clone(), cx, scale)
    }
}
