//! REINFORCE with continuous actions: when an episode stops, a Gaussian policy moves toward each
//! action in proportion to its return.

use serde::{Deserialize, Serialize};

use super::parts::{Gaussian, GaussianSettings, History, RunningRms};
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
    baseline: bool,
    horizon: usize,
    normalize: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct GaussianReinforce<V: Values> {
    settings: Settings,
    actor: Gaussian,
    /// The baseline, which also stands in for the rest of an episode that is cut short.
    critic: Traced,
    history: History<V::Point>,
    /// The natural gradient of each action in `history`, under the policy that drew it. Under a
    /// later one, the actions of a long episode would look like outliers, and throw the policy off.
    gradients: Vec<f64>,
    advantages: RunningRms,
    #[serde(skip)]
    action: Vec<f64>,
}

impl<V: Values> Agent<V> for GaussianReinforce<V> {
    type Settings = Settings;
    const CONTINUOUS: bool = true;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        let steps = shape.time_limit.unwrap_or(u64::MAX).min(settings.horizon as u64);
        let gradients = 8.0 * steps as f64 * shape.actions as f64;
        let weights = shape.traced_bytes(shape.actions) + shape.traced_bytes(1);
        shape.history_bytes(settings.horizon) + gradients + weights
    }

    fn new(settings: &Settings, values: V, _: &mut Context<V>) -> Self {
        Self {
            settings: settings.clone(),
            actor: Gaussian::new(&settings.policy, &values),
            critic: Traced::new(&values, 1, |_, _| 0.0),
            history: History::default(),
            gradients: Vec::new(),
            advantages: RunningRms::default(),
            action: Vec::new(),
        }
    }

    fn begin(&mut self) {
        self.history.clear();
        self.gradients.clear();
    }

    fn draw(&mut self, point: &V::Point, cx: &mut Context<V>, action: &mut [f64]) {
        self.actor.draw(point, Some(&mut cx.policy_rng), action);
    }

    fn note_action(&mut self, action: &[f64]) {
        action.clone_into(&mut self.action);
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings, actor, critic, history, gradients, action, .. } = self;
        let future = step.next.map_or(0.0, |next| critic.value(next, 0));
        let error = step.reward + settings.gamma * future - critic.value(step.point, 0);
        gradients.extend_from_slice(actor.steps(step.point, action, [1.0; 2]).1);
        history.push(&step).note_number(cx, || cx.visits_in(step.point.index()).iter().sum());
        if step.ends || history.len() == settings.horizon {
            self.learn_returns(future, cx);
        }
        Ok(error)
    }

    fn leave(&mut self, point: &V::Point, _: Option<usize>, cx: &mut Context<V>) -> Result<()> {
        if self.history.len() > 0 {
            self.learn_returns(self.critic.value(point, 0), cx);
        }
        Ok(())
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

impl<V: Values> GaussianReinforce<V> {
    /// Learns from every waiting step, given the value of what follows the last.
    fn learn_returns(&mut self, future: f64, cx: &Context<V>) {
        let Self { settings, actor, critic, history, gradients, advantages, .. } = self;
        let size = actor.size();
        let mut waiting = gradients.chunks(2 * size);
        history.compute_returns(settings.gamma, future);
        history.release(history.len(), |visit| {
            let (point, state) = (&visit.point, visit.point.index());
            let surprise = visit.action_return - critic.value(point, 0);
            let step_size = |alpha| visit.setting(alpha, cx, || cx.visits_in(state).iter().sum());
            critic.correct(point, 0, step_size(&settings.critic_alpha) * surprise);
            let mut advantage = if settings.baseline { surprise } else { visit.action_return };
            if settings.normalize {
                advantage = advantages.normalize(advantage);
            }
            let alphas = [&settings.alpha, &settings.std_alpha].map(step_size);
            let gradient = waiting.next().expect("each step has its gradient");
            for (column, slope) in gradient.iter().enumerate() {
                let alpha = alphas[usize::from(column >= size)];
                actor.weights.correct(point, column, alpha * advantage * slope);
            }
            if settings.normalize {
                actor.regularize(point, alphas);
            }
        });
        gradients.clear();
    }
}
