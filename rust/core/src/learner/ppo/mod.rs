//! PPO as a learner: it acts in several copies of the environment, keeps their steps, and hands
//! them to the update in `network::ppo`.

mod drift;
mod inputs;
mod policy;
mod scaling;
mod spec;
mod steps;

pub use inputs::Inputs;
pub use policy::{Actions, Policy, PolicySpec, Scratch};
pub use spec::{Blueprint, Spec};

use std::io::Write;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Batched, Learner, poll_interval};
use crate::Result;
use crate::envs::{Ending, Outcome, State};
use crate::files::{self, Source};
use crate::job::Job;
use crate::network::Pass;
use crate::network::ppo::{Model, Rollout};
use crate::play::Player;
use crate::random::Rng;
use crate::schedules::Clock;
use crate::values::Snapshot;
use drift::Drift;
use inputs::{Batch, Observation};
use scaling::{Moments, ReturnScale, Scaling};
use steps::{Step, Steps};

#[derive(Clone)]
#[repr(align(128))]
struct Ppo {
    blueprint: Arc<Blueprint>,
    live: Live,
    /// The copy that calls are about.
    selected: usize,
    batch: Batch,
    pass: Pass,
}

/// The part that changes.
#[derive(Clone, Serialize, Deserialize)]
struct Live {
    model: Model,
    /// The scaling of observations and the unit of rewards that the model was last updated with.
    scaling: Scaling,
    unit: f64,
    observations: Moments,
    returns: ReturnScale,
    drift: Drift,
    copies: Vec<CopyState>,
    steps: Steps,
    clock: Clock,
    policy_rng: Rng,
    learning_rng: Rng,
    /// Whether any state has masked an action.
    masked: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct CopyState {
    here: Observation,
    stage: Stage,
    sample: Vec<f32>,
    log_probability: f32,
    /// The episode's rewards so far, each discounted by its age.
    reward_sum: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    NoEpisode,
    NeedsAction,
    HasAction,
}

impl Ppo {
    /// The selected copy's action. Asking again gives the same, until that step has been observed.
    #[inline]
    fn sample(&mut self) -> Result<&[f32]> {
        if self.live.copies[self.selected].stage == Stage::NeedsAction {
            self.sample_all()?;
        }
        Ok(&self.live.copies[self.selected].sample)
    }

    /// One pass of the network serves every copy that needs an action.
    fn sample_all(&mut self) -> Result<()> {
        let Live { model, scaling, copies, policy_rng, .. } = &mut self.live;
        let (actor, needs_action) =
            (model.actor(), |copy: &CopyState| copy.stage == Stage::NeedsAction);
        self.batch.inputs.clear();
        for copy in copies.iter().filter(|copy| needs_action(copy)) {
            self.blueprint.inputs.push(&copy.here.row, scaling, &mut self.batch)?;
        }
        let rows = actor.outputs(&self.batch.inputs, &mut self.pass).chunks(actor.head().outputs());
        for (copy, outputs) in copies.iter_mut().filter(|copy| needs_action(copy)).zip(rows) {
            copy.log_probability =
                actor.sample(outputs, &copy.here.allowed, policy_rng, &mut copy.sample);
            copy.stage = Stage::HasAction;
        }
        Ok(())
    }

    #[inline]
    fn keep(&mut self, &Outcome { next, reward, ending }: &Outcome) {
        let Live { observations, returns, copies, steps, clock, masked, .. } = &mut self.live;
        let copy = &mut copies[self.selected];
        let step = Step::new(self.selected, copy.log_probability, reward, ending);
        steps.depart(&copy.here, &copy.sample, step);
        observations.add(&copy.here.row);
        *masked = *masked || copy.here.allowed.contains(&false);
        copy.reward_sum = self.blueprint.spec.gamma * copy.reward_sum + reward;
        returns.add(reward, copy.reward_sum);
        if ending != Ending::Terminated {
            copy.here.set(next);
        }
        steps.arrive(&copy.here);
        copy.stage =
            if ending == Ending::Continues { Stage::NeedsAction } else { Stage::NoEpisode };
        clock.steps += 1;
        clock.episodes += u64::from(ending != Ending::Continues);
    }
}

impl Player for Ppo {
    fn begin(&mut self, state: State) {
        let copy = &mut self.live.copies[self.selected];
        copy.here.set(state);
        (copy.stage, copy.reward_sum) = (Stage::NeedsAction, 0.0);
    }

    fn act(&mut self) -> Result<usize> {
        Ok(self.sample()?[0] as usize)
    }

    fn observe(&mut self, _: usize, outcome: &Outcome) -> Result<()> {
        self.keep(outcome);
        Ok(())
    }

    fn act_continuous(&mut self, action: &mut [f64]) -> Result<()> {
        self.sample()?;
        let sample = &self.live.copies[self.selected].sample;
        self.blueprint.spec.actions.to_action(sample, action);
        Ok(())
    }

    fn observe_continuous(&mut self, _: &[f64], outcome: &Outcome) -> Result<f64> {
        self.keep(outcome);
        Ok(0.0)
    }
}

impl Batched for Ppo {
    fn initialise(&mut self, job: &Job) -> Result<()> {
        if let Some(model) = self.blueprint.drawn_model(&mut self.live.learning_rng, job)? {
            self.live.model = model;
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.live.steps.count() >= self.blueprint.spec.steps_per_update()
    }

    fn update(&mut self, job: &Job, parallel: bool) -> Result<()> {
        let (Blueprint { spec, inputs, .. }, live) = (&*self.blueprint, &mut self.live);
        let (scaling, unit) = (live.observations.scaling(), live.returns.unit());
        let head = spec.actions.head();
        let mut rollout = Rollout::new(spec.copies, inputs.size, head);
        let encoding = (inputs, &scaling, &mut self.batch);
        live.steps.fill(&mut rollout, encoding, (unit, head.outputs()), job)?;
        let (settings, rng) = (spec.settings(&live.clock), &mut live.learning_rng);
        let log_std = live.model.actor().log_std().to_vec();
        live.model.update(&rollout, &settings, rng, parallel, &|| job.tick(0))?;
        if let Actions::Continuous(bounds) = &spec.actions {
            live.drift.widen(&mut live.model, bounds, (live.steps.samples(), &log_std));
        }
        (live.scaling, live.unit) = (scaling, unit);
        live.steps.clear();
        Ok(())
    }
}

impl Learner for Ppo {
    fn select(&mut self, copy: usize) -> State<'_> {
        self.selected = copy;
        let Observation { row, allowed } = &self.live.copies[copy].here;
        State { allowed, ..self.blueprint.inputs.state(row) }
    }

    fn batched(&mut self) -> Option<&mut dyn Batched> {
        Some(self)
    }

    fn leave(&mut self) -> Result<()> {
        self.live.steps.truncate(self.selected);
        self.live.copies[self.selected].stage = Stage::NoEpisode;
        Ok(())
    }

    fn max_poll_interval(&self) -> u64 {
        poll_interval::max_poll_interval(self.blueprint.slowest_step())
    }

    fn clock(&self) -> Clock {
        self.live.clock
    }

    fn snapshot(&self) -> Snapshot {
        let Live { model, scaling, unit, observations, returns, masked, .. } = &self.live;
        let doubles = |singles: &[f32]| singles.iter().copied().map(f64::from).collect();
        let actor = model.actor();
        Snapshot::new(doubles(&actor.weights()), Vec::new())
            .with("masked", vec![f64::from(*masked)])
            .with("critic", doubles(&model.critic_weights()))
            .with("log_std", doubles(actor.log_std()))
            .with("means", scaling.means.clone())
            .with("factors", scaling.factors.clone())
            .with("unit", vec![*unit])
            .with("observations", observations.to_flat())
            .with("returns", returns.to_flat())
    }

    fn duplicate(&self) -> Box<dyn Learner> {
        Box::new(self.clone())
    }

    fn write(&self, out: &mut dyn Write) -> Result<()> {
        files::write(out, &self.live)
    }

    fn read(&mut self, source: &mut dyn Source) -> Result<()> {
        files::restore(&mut self.live, source)
    }
}
