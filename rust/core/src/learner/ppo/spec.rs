//! From the description of PPO on a problem to the learner of each run.

use std::sync::Arc;

use serde::Deserialize;

use super::inputs::{Batch, Inputs};
use super::policy::{Actions, PolicySpec, singles};
use super::scaling::{Moments, ReturnScale};
use super::steps::Steps;
use super::{CopyState, Live, Ppo, Stage};
use crate::bonus::{self, Bonuses};
use crate::job::Job;
use crate::learner::Learner;
use crate::learner::rewarded::Rewarded;
use crate::network::ppo::{Actor, Head, Model, Settings};
use crate::network::{Pass, weight_count};
use crate::random::{Rng, Role, stream};
use crate::schedules::{Clock, Schedule};
use crate::values::Encoder;
use crate::{Error, Result};

/// Roughly, the time of one product of a weight and an input.
const SECONDS_PER_PRODUCT: f64 = 3e-10;

#[derive(Deserialize)]
pub struct Spec {
    /// The policy's layers, from its inputs to its outputs.
    sizes: Vec<usize>,
    dimensions: usize,
    pub(super) actions: Actions,
    pub copies: usize,
    horizon: usize,
    epochs: usize,
    minibatches: usize,
    pub(super) gamma: f64,
    lam: f64,
    learning_rate: Schedule,
    clip: Schedule,
    entropy: Schedule,
    max_grad_norm: f64,
    log_std: f64,
    init: Option<Init>,
    bonus: Option<Arc<bonus::Spec>>,
}

/// What an earlier run has learned, as its snapshot gives it.
#[derive(Deserialize)]
struct Init {
    policy: PolicySpec,
    critic: Vec<f64>,
    unit: f64,
    observations: Vec<f64>,
    returns: Vec<f64>,
}

impl Spec {
    /// The most memory that one run's learner needs.
    pub fn bytes(&self) -> f64 {
        let (steps, head) = (self.steps_per_update() + self.copies, self.actions.head());
        Model::bytes(self.sizes[0], self.hidden(), head, steps)
            + (steps + 4 * self.copies) as f64
                * Steps::bytes_per_step(self.dimensions.max(1), head.outputs())
            + self.bonus.as_ref().map_or(0.0, |bonus| bonus.bytes())
    }

    fn hidden(&self) -> &[usize] {
        &self.sizes[1..self.sizes.len() - 1]
    }

    pub(super) fn steps_per_update(&self) -> usize {
        self.copies * self.horizon
    }

    pub(super) fn settings(&self, clock: &Clock) -> Settings {
        let Self { epochs, minibatches, gamma, lam, max_grad_norm, .. } = *self;
        let [learning_rate, clip, entropy] =
            [self.learning_rate, self.clip, self.entropy].map(|setting| setting.at(clock, || 1));
        Settings { epochs, minibatches, gamma, lam, clip, entropy, learning_rate, max_grad_norm }
    }
}

pub struct Blueprint {
    pub(super) spec: Spec,
    pub(super) inputs: Inputs,
    /// What every run starts as, but for its streams, if `init` is given.
    first: Option<Live>,
}

impl Blueprint {
    pub fn new(mut spec: Spec, encoder: Option<Encoder>) -> Result<Self> {
        let inputs = Inputs { size: spec.sizes[0], dimensions: spec.dimensions, encoder };
        let init = spec.init.take();
        let mut made = Self { spec, inputs, first: None };
        if let Some(Init { policy, critic, unit, observations, returns }) = init {
            let misfit = || Error::Invalid("init's scaling does not fit these states".to_owned());
            let (actor, scaling) = policy.actor()?;
            made.first = Some(Live {
                scaling,
                unit,
                observations: Moments::from_flat(&observations, made.inputs.scaled())
                    .ok_or_else(misfit)?,
                returns: ReturnScale::from_flat(&returns).ok_or_else(misfit)?,
                ..made.live(Model::from_weights(actor, &singles(&critic))?)
            });
        }
        Ok(made)
    }

    /// Without `init`, its weights are 0 until `Batched::initialise`.
    pub fn start(self: &Arc<Self>, seed: u64, run: u64) -> Box<dyn Learner> {
        let (spec, learning_rng) = (&self.spec, stream(seed, run, Role::Learning));
        let blank = || self.live(self.blank_model().expect("its weights fit its layers"));
        let first = self.first.clone().unwrap_or_else(blank);
        let live = Live { policy_rng: stream(seed, run, Role::Policy), learning_rng, ..first };
        let (blueprint, batch, pass) = (self.clone(), Batch::default(), Pass::default());
        let learner = Box::new(Ppo { blueprint, live, selected: 0, batch, pass });
        match &spec.bonus {
            Some(bonus) => Rewarded::around(learner, None, Bonuses::new(bonus, seed, run)),
            None => learner,
        }
    }

    fn blank_model(&self) -> Result<Model> {
        let (sizes, head) = (&self.spec.sizes, self.spec.actions.head());
        let zeros = |sizes: &[usize]| vec![0.0; weight_count(sizes)];
        let log_std =
            vec![0.0; if let Head::Gaussian { dimensions } = head { dimensions } else { 0 }];
        let actor = Actor::new(sizes, head, &zeros(sizes), &log_std)?;
        Model::from_weights(actor, &zeros(&[&sizes[..sizes.len() - 1], &[1]].concat()))
    }

    /// A model with random weights, unless `init` gives them.
    pub(super) fn drawn_model(&self, rng: &mut Rng, job: &Job) -> Result<Option<Model>> {
        let (spec, poll) = (&self.spec, || job.tick(0));
        let (inputs, head) = (self.inputs.size, spec.actions.head());
        let draw = || Model::new(inputs, spec.hidden(), head, spec.log_std, rng, &poll);
        self.first.is_none().then(draw).transpose()
    }

    fn live(&self, model: Model) -> Live {
        let observations = Moments::new(self.inputs.scaled());
        let copy = CopyState {
            here: self.inputs.blank(),
            stage: Stage::NoEpisode,
            sample: vec![0.0; self.spec.actions.head().action_width()],
            log_probability: 0.0,
            reward_sum: 0.0,
        };
        Live {
            model,
            scaling: observations.scaling(),
            unit: 1.0,
            observations,
            returns: ReturnScale::new(),
            drift: Default::default(),
            copies: vec![copy; self.spec.copies],
            steps: Steps::default(),
            clock: Clock::default(),
            policy_rng: stream(0, 0, Role::Policy),
            learning_rng: stream(0, 0, Role::Learning),
            masked: false,
        }
    }

    /// About the most seconds that a step takes, apart from the update.
    pub(super) fn slowest_step(&self) -> f64 {
        let bonus = self.spec.bonus.as_ref().map_or(0.0, |bonus| bonus.slowest_step());
        SECONDS_PER_PRODUCT * weight_count(&self.spec.sizes) as f64 + bonus
    }
}
