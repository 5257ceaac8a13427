//! A trained policy with its scaling, which answers Python and plays rollouts.

use std::io::Write;
use std::sync::Arc;

use serde::Deserialize;

use super::inputs::{Batch, Inputs, Observation};
use super::scaling::Scaling;
use crate::envs::{ActionBox, Outcome, State};
use crate::files::Source;
use crate::learner::Learner;
use crate::network::Pass;
use crate::network::ppo::{Actor, Head};
use crate::play::Player;
use crate::random::{Rng, Role, stream};
use crate::schedules::Clock;
use crate::values::Snapshot;
use crate::{Result, require};

#[derive(Clone, Deserialize)]
pub enum Actions {
    Finite(usize),
    Continuous(ActionBox),
}

impl Actions {
    pub fn head(&self) -> Head {
        match self {
            &Self::Finite(actions) => Head::Categorical { actions },
            Self::Continuous(bounds) => Head::Gaussian { dimensions: bounds.size() },
        }
    }

    /// The network works with actions whose bounds are ±1.
    #[inline]
    pub fn to_action(&self, sample: &[f32], action: &mut [f64]) {
        action.iter_mut().zip(sample).for_each(|(action, &unit)| *action = unit.into());
        if let Self::Continuous(bounds) = self {
            bounds.from_unit(action);
        }
    }
}

#[derive(Deserialize)]
pub struct PolicySpec {
    sizes: Vec<usize>,
    actions: Actions,
    weights: Vec<f64>,
    log_std: Vec<f64>,
    scaling: Scaling,
}

pub fn singles(doubles: &[f64]) -> Vec<f32> {
    doubles.iter().map(|&x| x as f32).collect()
}

impl PolicySpec {
    pub(super) fn actor(self) -> Result<(Actor, Scaling)> {
        let (weights, log_std) = (singles(&self.weights), singles(&self.log_std));
        let actor = Actor::new(&self.sizes, self.actions.head(), &weights, &log_std)?;
        let Scaling { means, factors } = &self.scaling;
        let fits = means.len() == factors.len() && [0, self.sizes[0]].contains(&means.len());
        require!(fits, "the scaling does not fit the network's inputs");
        Ok((actor, self.scaling))
    }
}

pub struct Policy {
    pub actor: Actor,
    pub actions: Actions,
    scaling: Scaling,
}

/// What a policy needs to answer, kept from call to call.
#[derive(Clone, Default)]
pub struct Scratch {
    batch: Batch,
    pass: Pass,
}

impl Policy {
    pub fn new(spec: PolicySpec) -> Result<Self> {
        let actions = spec.actions.clone();
        let (actor, scaling) = spec.actor()?;
        Ok(Self { actor, actions, scaling })
    }

    /// The means or logits for each row of unscaled inputs.
    pub fn outputs<'a>(&self, rows: &[f64], scratch: &'a mut Scratch) -> &'a [f32] {
        let (inputs, size) = (&mut scratch.batch.inputs, self.actor.sizes()[0]);
        inputs.resize(rows.len(), 0.0);
        for (row, out) in rows.chunks(size).zip(inputs.chunks_mut(size)) {
            self.scaling.apply(row, out);
        }
        self.actor.outputs(inputs, &mut scratch.pass)
    }

    /// A learner that learns nothing. Unless it `samples`, it takes the mean or likeliest action.
    pub fn player(
        self: &Arc<Self>,
        inputs: &Inputs,
        samples: bool,
        seed: u64,
        run: u64,
    ) -> Box<dyn Learner> {
        Box::new(Playing {
            policy: self.clone(),
            inputs: inputs.clone(),
            here: inputs.blank(),
            rng: samples.then(|| stream(seed, run, Role::Policy)),
            sample: vec![0.0; self.actor.head().action_width()],
            scratch: Scratch::default(),
        })
    }
}

#[derive(Clone)]
struct Playing {
    policy: Arc<Policy>,
    inputs: Inputs,
    here: Observation,
    rng: Option<Rng>,
    sample: Vec<f32>,
    scratch: Scratch,
}

impl Playing {
    fn pick(&mut self) -> Result<()> {
        let (Policy { actor, scaling, .. }, Scratch { batch, pass }) =
            (&*self.policy, &mut self.scratch);
        batch.inputs.clear();
        self.inputs.push(&self.here.row, scaling, batch)?;
        let (outputs, allowed) = (actor.outputs(&batch.inputs, pass), &self.here.allowed);
        match &mut self.rng {
            Some(rng) => _ = actor.sample(outputs, allowed, rng, &mut self.sample),
            None => actor.mode(outputs, allowed, &mut self.sample),
        }
        Ok(())
    }
}

impl Player for Playing {
    fn begin(&mut self, state: State) {
        self.here.set(state);
    }

    fn act(&mut self) -> Result<usize> {
        self.pick().map(|()| self.sample[0] as usize)
    }

    fn observe(&mut self, _: usize, outcome: &Outcome) -> Result<()> {
        self.here.set(outcome.next);
        Ok(())
    }

    fn act_continuous(&mut self, action: &mut [f64]) -> Result<()> {
        self.pick().map(|()| self.policy.actions.to_action(&self.sample, action))
    }

    fn observe_continuous(&mut self, _: &[f64], outcome: &Outcome) -> Result<f64> {
        self.observe(0, outcome).map(|()| 0.0)
    }
}

/// A rollout is never read or resumed.
impl Learner for Playing {
    fn clock(&self) -> Clock {
        Clock::default()
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot::default()
    }

    fn duplicate(&self) -> Box<dyn Learner> {
        Box::new(self.clone())
    }

    fn write(&self, _: &mut dyn Write) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, _: &mut dyn Source) -> Result<()> {
        Ok(())
    }
}
