//! Actor-critic with continuous actions: the critic's error moves a Gaussian policy, along traces.

use serde::{Deserialize, Serialize};

use super::parts::{Gaussian, GaussianSettings, RunningRms, state_setting};
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::schedules::Schedule;
use crate::values::{Point, Snapshot, Traced, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    policy: GaussianSettings,
    alpha: Schedule,
    std_alpha: Schedule,
    critic_alpha: Schedule,
    gamma: f64,
    lam: f64,
    normalize: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct GaussianActorCritic<V> {
    settings: Settings,
    actor: Gaussian,
    critic: Traced,
    errors: RunningRms,
    #[serde(skip)]
    action: Vec<f64>,
    #[serde(skip)]
    store: std::marker::PhantomData<V>,
}

impl<V: Values> Agent<V> for GaussianActorCritic<V> {
    type Settings = Settings;
    const CONTINUOUS: bool = true;

    fn bytes(_: &Settings, shape: &Shape) -> f64 {
        shape.traced_bytes(shape.actions) + shape.traced_bytes(1)
    }

    fn new(settings: &Settings, values: V, _: &mut Context<V>) -> Self {
        Self {
            settings: settings.clone(),
            actor: Gaussian::new(&settings.policy, &values),
            critic: Traced::new(&values, 1, |_, _| 0.0),
            errors: RunningRms::default(),
            action: Vec::new(),
            store: std::marker::PhantomData,
        }
    }

    fn begin(&mut self) {
        self.actor.weights.fade(0.0);
        self.critic.fade(0.0);
    }

    fn draw(&mut self, point: &V::Point, cx: &mut Context<V>, action: &mut [f64]) {
        self.actor.draw(point, Some(&mut cx.policy_rng), action);
    }

    fn note_action(&mut self, action: &[f64]) {
        action.clone_into(&mut self.action);
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings, actor, critic, errors, action, .. } = self;
        let point = step.point;
        let step_size = |alpha| state_setting(alpha, point.index(), cx);
        let future = step.next.map_or(0.0, |next| critic.value(next, 0));
        let error = step.reward + settings.gamma * future - critic.value(point, 0);
        let advantage = if settings.normalize { errors.normalize(error) } else { error };

        // A Dutch trace, which a state that is visited again and again cannot pile up.
        let room = 1.0 - critic.eligibility(point, 0);
        critic.mark(point, 0, step_size(&settings.critic_alpha) * room);
        let alphas = [&settings.alpha, &settings.std_alpha].map(step_size);
        let (weights, steps) = actor.steps(point, action, alphas);
        weights.mark_all(point, steps);
        for (weights, change) in [(critic, error), (weights, advantage)] {
            weights.reinforce(change);
            weights.fade(settings.gamma * settings.lam);
        }
        if settings.normalize {
            actor.regularize(point, alphas);
        }
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        None
    }

    fn grow(&mut self, rows: usize, _: f64) {
        self.actor.grow(rows);
        self.critic.grow(rows, |_| 0.0);
    }

    fn snapshot(&self) -> Snapshot {
        self.actor.snapshot().with("critic", self.critic.weights())
    }
}
