//! A policy whose distribution is given by a network.

use rand_distr::{Distribution, StandardNormal};
use serde::{Deserialize, Serialize};

use crate::network::{Activation, Network, Pass, weight_count};
use crate::random::{Rng, uniform};
use crate::{Result, require};

/// ln √(2π).
pub(super) const LOG_ROOT_TAU: f32 = 0.918_938_5;
/// A probability whose logarithm is below this counts as 0.
pub(super) const MIN_LOG_PROBABILITY: f32 = -60.0;

/// The kind of distribution.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Head {
    /// The outputs are means. The standard deviations do not depend on the observation.
    Gaussian { dimensions: usize },
    /// The outputs are logits, and an action is its index.
    Categorical { actions: usize },
}

impl Head {
    pub fn outputs(self) -> usize {
        let (Self::Gaussian { dimensions: outputs } | Self::Categorical { actions: outputs }) =
            self;
        outputs
    }

    /// The numbers in an action.
    pub fn action_width(self) -> usize {
        self.deviations().max(1)
    }

    pub(super) fn deviations(self) -> usize {
        if let Self::Gaussian { dimensions } = self { dimensions } else { 0 }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Actor {
    pub(super) network: Network,
    pub(super) log_std: Vec<f32>,
    head: Head,
}

impl Actor {
    pub fn new(sizes: &[usize], head: Head, weights: &[f32], log_std: &[f32]) -> Result<Self> {
        let layered = sizes.len() >= 2 && !sizes.contains(&0);
        require!(
            layered
                && sizes.last() == Some(&head.outputs())
                && weights.len() == weight_count(sizes),
            "{} weights do not fit a policy with the layers {sizes:?}",
            weights.len()
        );
        let (wanted, given) = (head.deviations(), log_std.len());
        require!(given == wanted, "the policy needs {wanted} standard deviations, not {given}");
        let network = Network::new(sizes, weights, Activation::Tanh);
        Ok(Self { network, log_std: log_std.to_vec(), head })
    }

    pub fn sizes(&self) -> &[usize] {
        self.network.sizes()
    }

    pub fn head(&self) -> Head {
        self.head
    }

    pub fn log_std(&self) -> &[f32] {
        &self.log_std
    }

    pub fn weights(&self) -> Vec<f32> {
        self.network.weights.to_vec()
    }

    /// A row of means or logits for each row of `observations`.
    pub fn outputs<'a>(&self, observations: &[f32], pass: &'a mut Pass) -> &'a [f32] {
        self.network.forward(observations, pass)
    }

    /// Draws an action for one row of outputs, and returns its log probability.
    ///
    /// Here and below, an empty `allowed` allows every action.
    pub fn sample(
        &self,
        outputs: &[f32],
        allowed: &[bool],
        rng: &mut Rng,
        action: &mut [f32],
    ) -> f32 {
        if let Head::Gaussian { .. } = self.head {
            let mut log_probability = 0.0;
            for ((action, mean), &log_std) in action.iter_mut().zip(outputs).zip(&self.log_std) {
                let (std, noise): (f32, f32) = (log_std.exp(), StandardNormal.sample(rng));
                *action = mean + std * noise;
                log_probability += log_density((*action - mean) / std, log_std);
            }
            return log_probability;
        }
        let log_total = log_sum_exp(outputs, allowed);
        let (mut left, mut chosen) = (uniform(rng), None);
        for (index, logit) in options(outputs, allowed) {
            let probability = probability(logit - log_total);
            // Rounding may leave a little over, which goes to the last possible action.
            if probability > 0.0 || chosen.is_none() {
                chosen = Some(index);
            }
            left -= f64::from(probability);
            if left < 0.0 {
                break;
            }
        }
        let chosen = chosen.unwrap_or(0);
        action[0] = chosen as f32;
        outputs[chosen] - log_total
    }

    /// The mean action, or the first of the likeliest.
    pub fn mode(&self, outputs: &[f32], allowed: &[bool], action: &mut [f32]) {
        if let Head::Gaussian { .. } = self.head {
            return action.copy_from_slice(outputs);
        }
        let best = options(outputs, allowed).reduce(|best, x| if x.1 > best.1 { x } else { best });
        action[0] = best.map_or(0.0, |(index, _)| index as f32);
    }
}

/// Of a normal number that is `z` standard deviations from its mean.
fn log_density(z: f32, log_std: f32) -> f32 {
    -0.5 * z * z - log_std - LOG_ROOT_TAU
}

fn log_sum_exp(logits: &[f32], allowed: &[bool]) -> f32 {
    let top = highest(logits, allowed);
    top + options(logits, allowed).map(|(_, logit)| probability(logit - top)).sum::<f32>().ln()
}

fn highest(logits: &[f32], allowed: &[bool]) -> f32 {
    options(logits, allowed).fold(f32::NEG_INFINITY, |top, (_, logit)| top.max(logit))
}

fn probability(logarithm: f32) -> f32 {
    if logarithm < MIN_LOG_PROBABILITY { 0.0 } else { logarithm.exp() }
}

/// The index and logit of each allowed action.
fn options(logits: &[f32], allowed: &[bool]) -> impl Iterator<Item = (usize, f32)> {
    logits.iter().copied().enumerate().filter(|&(index, _)| allowed.get(index) != Some(&false))
}
