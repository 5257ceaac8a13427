//! Actor-critic: the critic's error moves its own values and the actor's preferences, along traces.

use serde::{Deserialize, Serialize};

use super::parts::{RunningRms, SOFTMAX, state_setting};
use super::{Agent, Shape, Step};
use crate::context::Context;
use crate::policies::{Policy, odds};
use crate::schedules::Schedule;
use crate::values::{Point, Row, Snapshot, Traced, Values};
use crate::{Result, with_length};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    alpha: Schedule,
    critic_alpha: Schedule,
    gamma: f64,
    lam: f64,
    #[serde(default)]
    normalize: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ActorCritic<V> {
    settings: Settings,
    /// A column of preferences for each action, and a last one for the critic.
    weights: Traced,
    /// Where the actor's errors are normalised: their size, and the critic. That then has traces
    /// of its own, since all the columns of one `Traced` move by the same error.
    #[serde(default)]
    normalized: Option<Box<(RunningRms, Traced)>>,
    /// The point of the last choice, which left its odds in the context.
    #[serde(skip)]
    weighed: Option<u64>,
    #[serde(skip)]
    amounts: Vec<f64>,
    /// Only its masks are used.
    #[serde(rename = "limits")]
    masks: V,
}

impl<V: Values> Agent<V> for ActorCritic<V> {
    type Settings = Settings;

    fn bytes(_: &Settings, shape: &Shape) -> f64 {
        shape.traced_bytes(shape.actions + 2) + shape.traced_bytes(1)
    }

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        let (start, actions) = (values.snapshot().weights, cx.actions);
        let first = |row: usize, column: usize| {
            if column < actions { start[row * actions + column] } else { 0.0 }
        };
        let weights = Traced::new(&values, actions + 1, first);
        Self {
            settings: settings.clone(),
            weights,
            normalized: settings
                .normalize
                .then(|| Box::new((RunningRms::default(), Traced::new(&values, 1, |_, _| 0.0)))),
            weighed: None,
            amounts: Vec::new(),
            masks: values.into_masks(),
        }
    }

    fn begin(&mut self) {
        self.weights.fade(0.0);
        if let Some((_, critic)) = self.normalized.as_deref_mut() {
            critic.fade(0.0);
        }
        self.weighed = None;
    }

    #[inline(always)]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.weighed = Some(point.identity());
        (&SOFTMAX, self.weights.row(point, self.weights.columns() - 1, self.masks.allowed(point)))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings, weights, normalized, weighed, amounts, masks } = self;
        let (point, state) = (step.point, step.point.index());
        let (critic, column) = match normalized.as_deref() {
            Some((_, critic)) => (critic, 0),
            None => (&*weights, cx.actions),
        };
        let future = step.next.map_or(0.0, |next| critic.value(next, column));
        let error = step.reward + settings.gamma * future - critic.value(point, column);
        // A Dutch trace, which a state that is visited again and again cannot pile up.
        let room = 1.0 - critic.eligibility(point, column);
        let mut critic_amount = state_setting(&settings.critic_alpha, state, cx) * room;
        let mut advantage = error;
        if let Some((errors, critic)) = normalized.as_deref_mut() {
            advantage = errors.normalize(error);
            settings.update(critic, point, &[std::mem::take(&mut critic_amount)], error);
        }
        // Picking leaves odds in the scratch row, the largest being 1. `probabilities` leaves them
        // normalised, which would round differently here.
        let left = cx.scratch.get(..cx.actions).unwrap_or_default();
        let are_odds = left.iter().fold(false, |found, &odds| found | (odds == 1.0));
        if weighed.take() != Some(point.identity()) || !are_odds {
            odds(weights.row(point, cx.actions, masks.allowed(point)), &mut cx.scratch);
        }
        let alpha = state_setting(&settings.alpha, state, cx);
        amounts.resize(cx.actions + 1, 0.0);
        with_length!(cx.actions, actions => {
            let (odds, amounts) = (&cx.scratch[..actions], &mut amounts[..=actions]);
            let share = -alpha / odds.iter().sum::<f64>();
            (0..actions).for_each(|action| amounts[action] = share * odds[action]);
            amounts[actions] = critic_amount;
        });
        amounts[step.action] += alpha;
        settings.update(weights, point, amounts, advantage);
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        // The allowed actions may be about to change.
        self.weighed = None;
        [&mut self.masks]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        let actions = self.weights.columns() - 1;
        self.masks.grow(rows, value);
        self.weights.grow(rows, |column| if column < actions { value } else { 0.0 });
        if let Some((_, critic)) = self.normalized.as_deref_mut() {
            critic.grow(rows, |_| 0.0);
        }
    }

    fn snapshot(&self) -> Snapshot {
        let (weights, actions) = (self.weights.weights(), self.weights.columns() - 1);
        let rows = || weights.chunks(actions + 1);
        let critic = match self.normalized.as_deref() {
            Some((_, critic)) => critic.weights(),
            None => rows().map(|row| row[actions]).collect(),
        };
        let preferences = rows().flat_map(|row| &row[..actions]).copied().collect();
        self.masks.snapshot_of(preferences).with("critic", critic)
    }
}

impl Settings {
    /// Adds an amount to each column's trace at the point, and moves the weights by `error`.
    #[inline(always)]
    fn update(&self, weights: &mut Traced, point: &impl Point, amounts: &[f64], error: f64) {
        if self.lam == 0.0 {
            weights.correct_all(point, amounts, error);
        } else {
            weights.mark_all(point, amounts);
            weights.reinforce(error);
            weights.fade(self.gamma * self.lam);
        }
    }
}
