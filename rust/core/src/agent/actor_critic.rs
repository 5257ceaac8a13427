//! Actor-critic: the critic's error moves its own values and the actor's preferences, along traces.

use serde::{Deserialize, Serialize};

use super::parts::{SOFTMAX, state_setting};
use super::{Agent, Step};
use crate::Result;
use crate::context::Context;
use crate::policy::Policy;
use crate::schedule::Schedule;
use crate::value::{Point, Row, Snapshot, Traced, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    alpha: Schedule,
    critic_alpha: Schedule,
    gamma: f64,
    lam: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ActorCritic<V> {
    settings: Settings,
    preferences: Traced,
    critic: Traced,
    /// Knows which actions are allowed.
    limits: V,
}

impl<V: Values> Agent<V> for ActorCritic<V> {
    type Settings = Settings;
    const PLAIN_PATH: bool = false;

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        let preferences = Traced::copy_of(&values, cx.actions);
        let critic = Traced::new(&values, 1, |_, _| 0.0);
        Self { settings: settings.clone(), preferences, critic, limits: values }
    }

    fn begin(&mut self) {
        self.preferences.fade(0.0);
        self.critic.fade(0.0);
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        (&SOFTMAX, self.preferences.row(point, self.limits.allowed(point)))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self {
            settings: Settings { alpha, critic_alpha, gamma, lam },
            preferences,
            critic,
            limits,
        } = self;
        let (point, state) = (step.point, step.point.index());
        let future = step.next.map_or(0.0, |next| critic.value(next, 0));
        let error = step.reward + *gamma * future - critic.value(point, 0);
        // A Dutch trace, which a state that is visited again and again cannot pile up.
        let critic_alpha = state_setting(critic_alpha, state, cx);
        critic.mark(point, 0, critic_alpha * (1.0 - critic.eligibility(point, 0)));
        let alpha = state_setting(alpha, state, cx);
        let chances =
            SOFTMAX.probabilities(preferences.row(point, limits.allowed(point)), state, cx)?;
        for (action, chance) in chances.iter().enumerate() {
            preferences.mark(point, action, alpha * (f64::from(action == step.action) - chance));
        }
        for weights in [critic, preferences] {
            weights.reinforce(error);
            weights.fade(*gamma * *lam);
        }
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.limits]
    }

    fn snapshot(&self) -> Snapshot {
        self.limits.snapshot_of([self.preferences.weights(), self.critic.weights()].concat())
    }
}
