//! Monte Carlo control: when an episode stops, each pair moves toward the return that followed it.

use serde::{Deserialize, Serialize};

use super::parts::{Control, History, UpdateCounts, expected_value};
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::policies::Policy;
use crate::values::{Point, Row, Snapshot, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    control: Control,
    first_visit: bool,
    horizon: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct MonteCarlo<V: Values> {
    settings: Settings,
    q: V,
    history: History<V::Point>,
    #[serde(rename = "tallies")]
    update_counts: UpdateCounts,
}

impl<V: Values> Agent<V> for MonteCarlo<V> {
    type Settings = Settings;
    const IS_PLAIN: Option<fn(&Settings) -> bool> = Some(|settings| settings.control.is_plain());
    const STABLE_ON_TABLES: bool = true;
    const MULTI_STEP: bool = true;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        shape.history_bytes(settings.horizon) + 8.0 * shape.pairs()
    }

    fn new(settings: &Settings, q: V, cx: &mut Context<V>) -> Self {
        let update_counts =
            UpdateCounts::new(settings.first_visit, &settings.control.alpha, q.rows() * cx.actions);
        Self { settings: settings.clone(), q, history: History::default(), update_counts }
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
        let Self { settings: Settings { control, horizon, .. }, q, history, .. } = self;
        let stops = step.ends || history.len() + 1 == *horizon;
        history.push(&step);
        if !(stops || step.needs_error) {
            return Ok(0.0);
        }
        let future = match step.next {
            Some(next) => expected_value(&control.policy, q.row(next), next.index(), cx)?,
            None => 0.0,
        };
        let error = step.reward + control.gamma * future - q.value(step.point, step.action);
        if stops {
            self.learn_returns(future, cx);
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
            self.learn_returns(future, cx);
        }
        Ok(())
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.q]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        self.update_counts.grow(self.q.rows(), rows);
        self.q.grow(rows, value);
    }

    fn snapshot(&self) -> Snapshot {
        self.q.snapshot()
    }
}

impl<V: Values> MonteCarlo<V> {
    /// Learns from every waiting step, given the value of what follows the last.
    #[inline(never)]
    fn learn_returns(&mut self, future: f64, cx: &Context<V>) {
        let Self { settings: Settings { control, .. }, q, history, update_counts } = self;
        history.compute_returns(control.gamma, future);
        update_counts.start_episode();
        history.release(
            history.len(),
            #[inline(always)]
            |visit| {
                let pair = visit.point.index() * cx.actions + visit.action;
                if let Some(alpha) = update_counts.step_size(pair, &control.alpha, cx) {
                    let error = visit.action_return - q.value(&visit.point, visit.action);
                    q.correct(&visit.point, visit.action, alpha * error);
                }
            },
        );
    }
}
