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
    /// A column of preferences for each action, and a last one for the critic.
    weights: Traced,
    /// The point of the last choice, which left its odds in the context.
    #[serde(skip)]
    weighed: Option<u64>,
    #[serde(skip)]
    amounts: Vec<f64>,
    /// Knows which actions are allowed.
    limits: V,
}

impl<V: Values> Agent<V> for ActorCritic<V> {
    type Settings = Settings;
    const PLAIN_PATH: bool = false;

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        let (start, actions) = (values.snapshot().weights, cx.actions);
        let first = |row: usize, column: usize| {
            if column < actions { start[row * actions + column] } else { 0.0 }
        };
        let weights = Traced::new(&values, actions + 1, first);
        Self {
            settings: settings.clone(),
            weights,
            weighed: None,
            amounts: Vec::new(),
            limits: values,
        }
    }

    fn begin(&mut self) {
        self.weights.fade(0.0);
        self.weighed = None;
    }

    #[inline(always)]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.weighed = Some(point.identity());
        (&SOFTMAX, self.weights.row(point, self.weights.columns() - 1, self.limits.allowed(point)))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings, weights, weighed, amounts, limits } = self;
        let (point, state, critic) = (step.point, step.point.index(), cx.actions);
        let future = step.next.map_or(0.0, |next| weights.value(next, critic));
        let error = step.reward + settings.gamma * future - weights.value(point, critic);
        // A pick leaves odds of which the top is 1. A question leaves chances, which round otherwise.
        let are_odds = cx.scratch.iter().fold(false, |found, &odds| found | (odds == 1.0));
        if weighed.take() != Some(point.identity()) || !are_odds {
            SOFTMAX.weigh(weights.row(point, cx.actions, limits.allowed(point)), state, cx)?;
        }
        let (odds, alpha) = (&cx.scratch[..cx.actions], state_setting(&settings.alpha, state, cx));
        let share = -alpha / odds.iter().sum::<f64>();
        amounts.clear();
        amounts.extend(odds.iter().map(|odds| share * odds));
        amounts[step.action] += alpha;
        // A Dutch trace, which a state that is visited again and again cannot pile up.
        let room = 1.0 - weights.eligibility(point, critic);
        amounts.push(state_setting(&settings.critic_alpha, state, cx) * room);
        if settings.lam == 0.0 {
            for (column, amount) in amounts.iter().enumerate() {
                weights.correct(point, column, error * amount);
            }
        } else {
            weights.mark_all(point.terms(), amounts);
            weights.reinforce(error);
            weights.fade(settings.gamma * settings.lam);
        }
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        // The allowed actions may be about to change.
        self.weighed = None;
        [&mut self.limits]
    }

    fn snapshot(&self) -> Snapshot {
        self.limits.snapshot_of(self.weights.weights())
    }
}
