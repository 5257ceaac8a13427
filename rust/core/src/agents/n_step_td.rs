//! n-step TD. Off the policy, each step of the return is weighted by its own ratio.

use serde::{Deserialize, Serialize};

use super::parts::{History, PolicyValues, PredictionSettings, RETURN_SECONDS};
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::policies::Policy;
use crate::schedules::Schedule;
use crate::values::{Row, Snapshot, Values};

#[derive(Deserialize)]
pub struct Settings {
    task: PredictionSettings,
    alpha: Schedule,
    n: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct NStepTd<V: Values> {
    task: PolicyValues<V>,
    alpha: Schedule,
    n: usize,
    history: History<V::Point>,
}

impl<V: Values> Agent<V> for NStepTd<V> {
    type Settings = Settings;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        settings.task.bytes(shape) + shape.history_bytes(settings.n)
    }

    fn slowest_step(settings: &Settings, _: &Shape) -> f64 {
        settings.n as f64 * RETURN_SECONDS
    }

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        Self {
            task: PolicyValues::new(&settings.task, values, cx),
            alpha: settings.alpha,
            n: settings.n,
            history: History::default(),
        }
    }

    fn begin(&mut self) {
        self.history.clear();
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.task.choice(point)
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { task, n, history, .. } = self;
        let seen = task.weigh(&step, cx)?;
        let visit = history.push(&step);
        visit.note_number(cx, || task.visits((step.point, step.action), cx));
        if task.is_off_policy() {
            // The offset has mean 0 under the behaviour, and cancels most of the ratio's noise.
            visit.ratio = seen.ratio;
            visit.offset = task.state_value(step.point, cx)? - seen.ratio * seen.value;
        }
        if step.ends || history.len() == *n {
            let count = if step.ends { history.len() } else { 1 };
            self.learn_returns(count, seen.future, cx);
        }
        Ok(seen.error)
    }

    fn leave(&mut self, point: &V::Point, _: Option<usize>, cx: &mut Context<V>) -> Result<()> {
        if self.history.len() > 0 {
            let future = self.task.state_value(point, cx)?;
            self.learn_returns(self.history.len(), future, cx);
        }
        Ok(())
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.task.masks]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        self.task.grow(rows, value);
    }

    fn snapshot(&self) -> Snapshot {
        self.task.snapshot()
    }
}

impl<V: Values> NStepTd<V> {
    /// Learns from the oldest waiting steps, given the value of what follows the last.
    #[inline(always)]
    fn learn_returns(&mut self, count: usize, future: f64, cx: &Context<V>) {
        let Self { task, alpha, history, .. } = self;
        history.compute_weighted_returns(task.gamma, future);
        history.release(count, |visit| {
            let (point, column) = (&visit.point, task.column(visit.action));
            let target = if task.of_actions { visit.action_return } else { visit.state_return };
            let alpha = visit.setting(alpha, cx, || task.visits((point, visit.action), cx));
            task.values.correct(point, column, alpha * (target - task.values.value(point, column)));
        });
    }
}
