//! Differential SARSA: values relative to the average reward, for a task that goes on for ever.
//! An ending is a step like any other, to the start of the next episode.

mod group;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::parts::{Estimate, Single};
use super::{Agent, Step};
use crate::Result;
use crate::context::Context;
use crate::group::{GroupAgent, Kind};
use crate::policies::Policy;
use crate::schedules::Schedule;
use crate::values::{Masks, Point, Row, Snapshot, Values};

/// The step sizes of the values and of the average reward.
struct Rates<F> {
    alpha: F,
    beta: F,
}

#[inline(always)]
fn update<Q: Estimate>(
    q: &mut Q,
    average_reward: &mut Q::Number,
    reward: Q::Number,
    Rates { alpha, beta }: Rates<Q::Number>,
) -> Q::Number {
    let error = reward - *average_reward + q.next_value() - q.value();
    *average_reward = *average_reward + beta * error;
    q.correct(alpha * error);
    error
}

/// Bounds the memory of episodes that a user's loop leaves and never comes back to.
const MAX_LEFT: usize = 1 << 16;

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
    /// The step that ended the last episode, which waits for the first pair of a new one.
    ending: Option<(V::Point, usize, f64)>,
    /// More of them, where episodes interleave.
    #[serde(default)]
    earlier_endings: Vec<(V::Point, usize, f64)>,
    /// Whether the last step led to the present state.
    #[serde(default)]
    continues: bool,
    /// How many episodes were left at each point, by its hash. A step from there starts no new one.
    #[serde(default)]
    left: BTreeMap<u64, u64>,
}

impl<V: Values> Agent<V> for DifferentialSarsa<V> {
    type Settings = Settings;
    const PICKS_FIRST: bool = true;
    const GROUPS: bool = true;

    fn new(settings: &Settings, q: V, _: &mut Context<V>) -> Self {
        Self {
            settings: settings.clone(),
            q,
            average_reward: 0.0,
            ending: None,
            earlier_endings: Vec::new(),
            continues: false,
            left: BTreeMap::new(),
        }
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        (&self.settings.policy, self.q.row(point))
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Step { point, action, reward, next, .. } = step;
        if !std::mem::replace(&mut self.continues, !step.ends) && !self.picks_up(point) {
            let endings = std::mem::take(&mut self.earlier_endings).into_iter();
            for (last, last_action, last_reward) in endings.chain(self.ending.take()) {
                let ending = Step {
                    point: &last,
                    action: last_action,
                    reward: last_reward,
                    next: Some(point),
                    next_action: action,
                    ..step
                };
                self.learn_from(&ending, cx);
            }
        }
        if next.is_some() {
            return Ok(self.learn_from(&step, cx));
        }
        self.earlier_endings.extend(self.ending.replace((point.clone(), action, reward)));
        Ok(reward - self.average_reward - self.q.value(point, action))
    }

    fn leave(&mut self, point: &V::Point, _: Option<usize>, _: &mut Context<V>) -> Result<()> {
        if std::mem::take(&mut self.continues) {
            if self.left.len() == MAX_LEFT {
                self.left.clear();
            }
            *self.left.entry(hash(point)).or_default() += 1;
        }
        Ok(())
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.q]
    }

    fn snapshot(&self) -> Snapshot {
        self.q.snapshot().with("average_reward", vec![self.average_reward])
    }

    fn kind(&self) -> Option<Kind> {
        let Settings { alpha, beta, policy } = &self.settings;
        let kind = Kind { step_sizes: [alpha.decay(), beta.decay()], ..Kind::new(policy, alpha)? };
        (self.left.is_empty() && self.earlier_endings.is_empty()).then_some(kind)
    }

    fn group<'a>(
        agents: Vec<&'a mut Self>,
        masks: &mut Vec<Masks<'a>>,
    ) -> Box<dyn GroupAgent + 'a> {
        Box::new(group::DifferentialGroup::new(agents, masks))
    }
}

impl<V: Values> DifferentialSarsa<V> {
    /// Whether an episode was left at the point, which then no longer counts as left.
    fn picks_up(&mut self, point: &V::Point) -> bool {
        if self.left.is_empty() {
            return false;
        }
        let key = hash(point);
        let Some(count) = self.left.remove(&key) else { return false };
        if count > 1 {
            self.left.insert(key, count - 1);
        }
        true
    }

    fn learn_from(&mut self, step: &Step<V::Point>, cx: &Context<V>) -> f64 {
        let Self { settings: Settings { alpha, beta, .. }, q, average_reward, .. } = self;
        let [alpha, beta] =
            [alpha, beta].map(|rate| cx.at_pair(rate, step.point.index(), step.action));
        update(&mut Single(q, step), average_reward, step.reward, Rates { alpha, beta })
    }
}

/// Written out, since it is saved and so must be the same in every release.
fn hash(point: &impl Point) -> u64 {
    let mix =
        |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut hash = 0;
    point.terms().for_each(|row, x| hash = mix(mix(hash, row as u64), x.to_bits()));
    hash
}
