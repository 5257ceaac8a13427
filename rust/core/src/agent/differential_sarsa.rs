//! Differential SARSA: values relative to the average reward, for a task that goes on for ever.
//! An ending is a step like any other, to the start of the next episode.

use serde::{Deserialize, Serialize};

use super::{Agent, Step};
use crate::Result;
use crate::context::Context;
use crate::policy::Policy;
use crate::schedule::Schedule;
use crate::value::{Point, Row, Snapshot, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    alpha: Schedule,
    beta: Schedule,
    policy: Policy,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct DifferentialSarsa<V: Values> {
    settings: Settings,
    q: V,
    average_reward: f64,
    /// The step that ended the last episode, which waits for the first pair of this one.
    ending: Option<(V::Point, usize, f64)>,
}

impl<V: Values> Agent<V> for DifferentialSarsa<V> {
    type Settings = Settings;
    const PICKS_FIRST: bool = true;
    const PLAIN_PATH: bool = false;

    fn new(settings: &Settings, q: V, _: &mut Context<V>) -> Self {
        Self { settings: settings.clone(), q, average_reward: 0.0, ending: None }
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        (&self.settings.policy, self.q.row(point))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Step { point, action, reward, next, next_action, .. } = step;
        if let Some((last, last_action, last_reward)) = self.ending.take() {
            self.update((&last, last_action), last_reward, (point, action), cx);
        }
        if let Some(next) = next {
            return Ok(self.update((point, action), reward, (next, next_action), cx));
        }
        self.ending = Some((point.clone(), action, reward));
        Ok(reward - self.average_reward - self.q.value(point, action))
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.q]
    }

    fn snapshot(&self) -> Snapshot {
        let mut snapshot = self.q.snapshot();
        snapshot.weights.push(self.average_reward);
        snapshot
    }
}

impl<V: Values> DifferentialSarsa<V> {
    fn update(
        &mut self,
        (point, action): (&V::Point, usize),
        reward: f64,
        (next, next_action): (&V::Point, usize),
        cx: &Context<V>,
    ) -> f64 {
        let Self { settings: Settings { alpha, beta, .. }, q, average_reward, .. } = self;
        let error = reward - *average_reward + q.value(next, next_action) - q.value(point, action);
        *average_reward += cx.at_pair(beta, point.index(), action) * error;
        q.correct(point, action, cx.at_pair(alpha, point.index(), action) * error);
        error
    }
}
