//! Monte Carlo prediction: when an episode stops, each estimate moves toward the return that
//! followed it. Off the policy, returns are weighted by importance sampling.

use serde::{Deserialize, Serialize};

use super::parts::{History, PolicyValues, PredictionSettings, UpdateCounts};
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::policies::Policy;
use crate::schedules::Schedule;
use crate::values::{Point, Row, Snapshot, Values};

#[derive(Deserialize)]
pub struct Settings {
    task: PredictionSettings,
    alpha: Schedule,
    first_visit: bool,
    weighted: bool,
    horizon: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct MonteCarloPrediction<V: Values> {
    task: PolicyValues<V>,
    alpha: Schedule,
    horizon: usize,
    history: History<V::Point>,
    #[serde(rename = "tallies")]
    update_counts: UpdateCounts,
    /// The mean weight of each estimate's returns, or empty for ordinary importance sampling.
    mean_weights: Vec<f64>,
}

impl<V: Values> Agent<V> for MonteCarloPrediction<V> {
    type Settings = Settings;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        settings.task.bytes(shape) + shape.history_bytes(settings.horizon) + 16.0 * shape.pairs()
    }

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        let Settings { alpha, first_visit, weighted, horizon, .. } = *settings;
        let task = PolicyValues::new(&settings.task, values, cx);
        let size = task.masks.rows() * task.columns;
        let update_counts = UpdateCounts::new(first_visit, &alpha, size);
        let mean_weights = vec![1.0; if weighted { size } else { 0 }];
        Self { task, alpha, horizon, history: History::default(), update_counts, mean_weights }
    }

    fn begin(&mut self) {
        self.history.clear();
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.task.choice(point)
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { task, horizon, history, .. } = self;
        let seen = task.weigh(&step, cx)?;
        history.push(&step).ratio = seen.ratio;
        if step.ends || history.len() == *horizon {
            self.learn_returns(seen.future, cx);
        }
        Ok(seen.error)
    }

    fn leave(&mut self, point: &V::Point, _: Option<usize>, cx: &mut Context<V>) -> Result<()> {
        if self.history.len() > 0 {
            let future = self.task.state_value(point, cx)?;
            self.learn_returns(future, cx);
        }
        Ok(())
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.task.masks]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        self.update_counts.grow(self.task.masks.rows(), rows);
        self.task.grow(rows, value);
        if !self.mean_weights.is_empty() {
            self.mean_weights.resize(rows * self.task.columns, 1.0);
        }
    }

    fn snapshot(&self) -> Snapshot {
        self.task.snapshot()
    }
}

impl<V: Values> MonteCarloPrediction<V> {
    /// Learns from every waiting step, given the value of what follows the last.
    fn learn_returns(&mut self, future: f64, cx: &Context<V>) {
        let Self { task, alpha, history, update_counts, mean_weights, .. } = self;
        history.compute_weighted_returns(task.gamma, future);
        update_counts.start_episode();
        history.release(history.len(), |visit| {
            let (point, column) = (&visit.point, task.column(visit.action));
            let slot = point.index() * task.columns + column;
            let Some(alpha) = update_counts.step_size(slot, alpha, cx) else { return };
            let weight = if task.of_actions { visit.later_ratios } else { visit.ratios };
            let value = task.values.value(point, column);
            let change = match mean_weights.get_mut(slot) {
                Some(mean) => {
                    *mean = (1.0 - alpha) * *mean + alpha * weight;
                    if *mean == 0.0 {
                        0.0
                    } else {
                        alpha * weight / *mean * (visit.plain_return - value)
                    }
                }
                None => alpha * (weight * visit.plain_return - value),
            };
            task.values.correct(point, column, change);
        });
    }
}
