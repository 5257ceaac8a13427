//! The update of proximal policy optimisation (Schulman et al., 2017).
//!
//! The actor and the critic share no weights, and each has its own Adam and gradient clipping. Once
//! the advantages are known they are independent, and may train on two threads.

mod actor;
mod block;
mod descent;
mod loss;
mod rollout;

pub use super::Poll;
pub use actor::{Actor, Head};
pub use rollout::{Rollout, Transition};

use serde::{Deserialize, Serialize};

use super::init::orthogonal_weights;
use super::{Activation, Adam, Network, Pass, weight_count};
use crate::random::Rng;
use crate::{Result, require};
use descent::{Descent, MAX_LOG_STD, MAX_ROWS, rows_at_once};
use loss::{PolicyLoss, ValueLoss, moments};

/// The first policy hardly depends on the observation.
const ACTOR_GAIN: f32 = 0.01;

#[derive(Clone, Copy, Deserialize)]
pub struct Settings {
    pub epochs: usize,
    pub minibatches: usize,
    pub gamma: f64,
    pub lam: f64,
    pub clip: f64,
    /// The weight of the entropy.
    pub entropy: f64,
    pub learning_rate: f64,
    pub max_grad_norm: f64,
}

/// Means over the steps of every minibatch of an update.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Statistics {
    pub policy_loss: f64,
    pub value_loss: f64,
    pub entropy: f64,
    pub approx_kl: f64,
    pub clip_fraction: f64,
    /// The share of the returns' variance that the critic explained before the update, or NaN if
    /// they were all equal.
    pub explained_variance: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Model {
    actor: Actor,
    critic: Network,
    actor_adam: Adam,
    critic_adam: Adam,
    #[serde(skip)]
    passes: [Pass; 2],
}

impl Model {
    pub fn new(
        inputs: usize,
        hidden: &[usize],
        head: Head,
        log_std: f64,
        rng: &mut Rng,
        poll: Poll,
    ) -> Result<Self> {
        let sizes = [&[inputs], hidden, &[head.outputs()]].concat();
        let weights = orthogonal_weights(&sizes, ACTOR_GAIN, rng, poll)?;
        let actor = Actor::new(&sizes, head, &weights, &vec![log_std as f32; head.deviations()])?;
        Self::from_weights(actor, &orthogonal_weights(&critic_sizes(&sizes), 1.0, rng, poll)?)
    }

    /// The critic has the actor's hidden layers.
    pub fn from_weights(actor: Actor, critic: &[f32]) -> Result<Self> {
        let sizes = critic_sizes(actor.sizes());
        let (wanted, given) = (weight_count(&sizes), critic.len());
        require!(given == wanted, "the critic needs {wanted} weights, not {given}");
        Ok(Self {
            actor_adam: Adam::new(actor.network.weights.len() + actor.log_std.len()),
            critic_adam: Adam::new(wanted),
            actor,
            critic: Network::new(&sizes, critic, Activation::Tanh),
            passes: Default::default(),
        })
    }

    /// The memory of a model, a rollout of so many steps, and an update.
    pub fn bytes(inputs: usize, hidden: &[usize], head: Head, samples: usize) -> f64 {
        let sizes = [&[inputs], hidden, &[head.outputs()]].concat();
        let sizes = Vec::from_iter(sizes.iter().map(|&size| size as f64));
        let weights: f64 = sizes.windows(2).map(|pair| (pair[0] + 1.0) * pair[1]).sum();
        let passes = 16.0 * MAX_ROWS.min(samples) as f64 * sizes.iter().sum::<f64>();
        // A growing vector may hold twice what it needs.
        let step = 2.0 * (8.0 * sizes[0] + 4.0 * head.outputs() as f64 + 28.0) + 32.0;
        64.0 * weights + passes + samples as f64 * step
    }

    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    pub fn raise_log_std(&mut self, axis: usize, least: f32) {
        self.actor.log_std[axis] = self.actor.log_std[axis].max(least.min(MAX_LOG_STD));
    }

    pub fn critic_weights(&self) -> Vec<f32> {
        self.critic.weights.to_vec()
    }

    /// Learns from a rollout. After an error, the model and `rng` are as they were.
    ///
    /// `parallel` changes no bit. It needs a thread of a [`crate::job::Job`]'s pool.
    pub fn update(
        &mut self,
        rollout: &Rollout,
        settings: &Settings,
        rng: &mut Rng,
        parallel: bool,
        poll: Poll,
    ) -> Result<Statistics> {
        if rollout.is_empty() {
            return Ok(Statistics::default());
        }
        let passes = std::mem::take(&mut self.passes);
        let mut next = Self { passes, ..self.clone() };
        let statistics = next.learn(rollout, settings, rng, parallel, poll)?;
        *self = next;
        Ok(statistics)
    }

    fn learn(
        &mut self,
        rollout: &Rollout,
        settings: &Settings,
        rng: &mut Rng,
        parallel: bool,
        poll: Poll,
    ) -> Result<Statistics> {
        let values = self.all_values(&rollout.observations, poll)?;
        let last_values = self.all_values(&rollout.last_observations, poll)?;
        let advantages = rollout.advantages([&values, &last_values], settings.gamma, settings.lam);
        let returns = Vec::from_iter(values.iter().zip(&advantages).map(|(v, a)| v + a));

        let Self { actor, critic, actor_adam, critic_adam, passes: [actor_pass, critic_pass] } =
            self;
        let train_actor = || {
            let mut loss = PolicyLoss::new(rollout, &advantages, actor.head(), settings);
            let Actor { network, log_std, .. } = actor;
            Descent { network, log_std, adam: actor_adam, pass: actor_pass, loss: &mut loss }
                .run(rollout, settings, rng.clone(), poll)
                .map(|rng| (loss.totals, rng))
        };
        let train_critic = || {
            let (network, mut loss) = (critic, ValueLoss::new(&returns));
            Descent {
                network,
                log_std: &mut [],
                adam: critic_adam,
                pass: critic_pass,
                loss: &mut loss,
            }
            .run(rollout, settings, rng.clone(), poll)
            .map(|_| loss.total)
        };
        let ((totals, shuffled), value_loss) = both(parallel, train_actor, train_critic)?;
        *rng = shuffled;

        let count = rollout.len() as f64 * settings.epochs as f64;
        let [unexplained, variance] = [advantages, returns].map(|x| moments(x.into_iter()).1);
        Ok(Statistics {
            policy_loss: totals.policy_loss / count,
            value_loss: value_loss / count,
            entropy: totals.entropy / count,
            approx_kl: totals.approx_kl / count,
            clip_fraction: totals.clip_fraction / count,
            explained_variance: if variance > 0.0 {
                1.0 - unexplained / variance
            } else {
                f64::NAN
            },
        })
    }

    fn all_values(&mut self, observations: &[f32], poll: Poll) -> Result<Vec<f32>> {
        let inputs = self.critic.sizes()[0];
        let mut values = Vec::with_capacity(observations.len() / inputs);
        for rows in observations.chunks(rows_at_once(&self.critic) * inputs) {
            poll()?;
            values.extend_from_slice(self.critic.forward(rows, &mut self.passes[1]));
        }
        Ok(values)
    }
}

fn critic_sizes(actor_sizes: &[usize]) -> Vec<usize> {
    [&actor_sizes[..actor_sizes.len() - 1], &[1]].concat()
}

fn both<A: Send, B: Send>(
    parallel: bool,
    first: impl FnOnce() -> Result<A> + Send,
    second: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    // Outside a pool, rayon would use the global one, which hangs after `fork`.
    if parallel && rayon::current_thread_index().is_some() {
        let (first, second) = rayon::join(first, second);
        return Ok((first?, second?));
    }
    Ok((first()?, second()?))
}
