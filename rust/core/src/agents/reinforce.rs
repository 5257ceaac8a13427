//! REINFORCE: when an episode stops, each action grows likelier in proportion to its return.

use serde::{Deserialize, Serialize};

use super::parts::{History, RunningRms, SOFTMAX};
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::policies::{Policy, odds};
use crate::schedules::Schedule;
use crate::values::{Point, Row, Snapshot, Traced, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    alpha: Schedule,
    critic_alpha: Schedule,
    gamma: f64,
    baseline: bool,
    horizon: usize,
    #[serde(default)]
    normalize: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Reinforce<V: Values> {
    settings: Settings,
    preferences: V,
    /// The baseline, which also stands in for the rest of an episode that is cut short.
    critic: Traced,
    history: History<V::Point>,
    #[serde(default)]
    advantages: RunningRms,
}

impl<V: Values> Agent<V> for Reinforce<V> {
    type Settings = Settings;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        shape.history_bytes(settings.horizon) + shape.traced_bytes(1)
    }

    fn new(settings: &Settings, values: V, _: &mut Context<V>) -> Self {
        let critic = Traced::new(&values, 1, |_, _| 0.0);
        Self {
            settings: settings.clone(),
            preferences: values,
            critic,
            history: History::default(),
            advantages: RunningRms::default(),
        }
    }

    fn begin(&mut self) {
        self.history.clear();
    }

    #[inline(always)]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        (&SOFTMAX, self.preferences.row(point))
    }

    #[inline(always)]
    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings, critic, history, .. } = self;
        let future = step.next.map_or(0.0, |next| critic.value(next, 0));
        let error = step.reward + settings.gamma * future - critic.value(step.point, 0);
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
        [&mut self.preferences]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        self.preferences.grow(rows, value);
        self.critic.grow(rows, |_| 0.0);
    }

    fn snapshot(&self) -> Snapshot {
        self.preferences.snapshot().with("critic", self.critic.weights())
    }
}

impl<V: Values> Reinforce<V> {
    /// Learns from every waiting step, given the value of what follows the last.
    #[inline(never)]
    fn learn_returns(&mut self, future: f64, cx: &mut Context<V>) {
        let Self { settings, preferences, critic, history, advantages } = self;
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
            let change = step_size(&settings.alpha) * advantage;
            let row = preferences.row(point);
            // A user's loop may have masked the action since, and then it has no gradient.
            if row.allows(visit.action) {
                let odds = odds(row, &mut cx.scratch);
                let total: f64 = odds.iter().sum();
                preferences.correct_row(point, odds.len(), |action| {
                    change * (f64::from(action == visit.action) - odds[action] / total)
                });
            }
        });
    }
}
