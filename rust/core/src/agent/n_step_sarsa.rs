//! n-step SARSA: the target is `n` rewards, and then the value of the pair that they lead to.

use serde::{Deserialize, Serialize};

use super::parts::{Control, History};
use super::{Agent, Step};
use crate::Result;
use crate::context::Context;
use crate::policy::Policy;
use crate::value::{Row, Snapshot, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    control: Control,
    n: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct NStepSarsa<V: Values> {
    settings: Settings,
    q: V,
    history: History<V::Point>,
}

impl<V: Values> Agent<V> for NStepSarsa<V> {
    type Settings = Settings;
    const PICKS_FIRST: bool = true;
    const STABLE_ON_TABLES: bool = true;

    fn new(settings: &Settings, q: V, _: &mut Context<V>) -> Self {
        Self { settings: settings.clone(), q, history: History::default() }
    }

    fn begin(&mut self) {
        self.history.clear();
    }

    #[inline(always)]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        (&self.settings.control.policy, self.q.row(point))
    }

    #[inline(always)]
    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings: Settings { control, n }, q, history } = self;
        let future = step.next.map_or(0.0, |next| q.value(next, step.next_action));
        let error = step.reward + control.gamma * future - q.value(step.point, step.action);
        history.push(&step);
        if step.ends || history.len() == *n {
            history.look_back(control.gamma, future);
            history.release(if step.ends { history.len() } else { 1 }, |visit| {
                control.pull(q, (&visit.point, visit.action), visit.action_return, cx);
            });
        }
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.q]
    }

    fn snapshot(&self) -> Snapshot {
        self.q.snapshot()
    }
}
