//! n-step SARSA: the target is `n` rewards, and then the value of the pair that they lead to.

use serde::{Deserialize, Serialize};

use super::parts::{Control, History, RETURN_SECONDS, expected_value};
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::policies::Policy;
use crate::values::{Point, Row, Snapshot, Values};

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
    const IS_PLAIN: Option<fn(&Settings) -> bool> = Some(|settings| settings.control.is_plain());
    const PICKS_FIRST: bool = true;
    const MULTI_STEP: bool = true;
    const STABLE_ON_TABLES: bool = true;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        shape.history_bytes(settings.n)
    }

    fn slowest_step(settings: &Settings, _: &Shape) -> f64 {
        settings.n as f64 * RETURN_SECONDS
    }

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
        history.push(&step).note_number(cx, || cx.visits_in(step.point.index())[step.action]);
        if step.ends {
            self.learn_all(future, cx);
        } else if history.len() == *n {
            self.learn_returns(1, future, cx);
        }
        Ok(error)
    }

    fn leave(
        &mut self,
        point: &V::Point,
        picked: Option<usize>,
        cx: &mut Context<V>,
    ) -> Result<()> {
        if self.history.len() > 0 {
            let policy = &self.settings.control.policy;
            let future = match picked {
                Some(action) => self.q.value(point, action),
                None => expected_value(policy, self.q.row(point), point.index(), cx)?,
            };
            self.learn_all(future, cx);
        }
        Ok(())
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.q]
    }

    fn snapshot(&self) -> Snapshot {
        self.q.snapshot()
    }
}

impl<V: Values> NStepSarsa<V> {
    #[inline(never)]
    fn learn_all(&mut self, future: f64, cx: &Context<V>) {
        self.learn_returns(self.history.len(), future, cx);
    }

    /// Updates the oldest waiting steps, given the value of what follows the newest.
    #[inline(always)]
    fn learn_returns(&mut self, count: usize, future: f64, cx: &Context<V>) {
        let Self { settings: Settings { control, .. }, q, history } = self;
        history.compute_returns(control.gamma, future);
        history.release(
            count,
            #[inline(always)]
            |visit| {
                let (point, action) = (&visit.point, visit.action);
                let alpha =
                    visit.setting(&control.alpha, cx, || cx.visits_in(point.index())[action]);
                let error = visit.action_return - q.value(point, action);
                q.correct(point, action, alpha * error);
            },
        );
    }
}
