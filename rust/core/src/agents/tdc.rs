//! TD with gradient correction, which stays stable off the policy with features.

use serde::{Deserialize, Serialize};

use super::parts::{PolicyValues, PredictionSettings};
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::policies::Policy;
use crate::schedules::Schedule;
use crate::values::{Row, Snapshot, Traced, Values};

#[derive(Deserialize)]
pub struct Settings {
    task: PredictionSettings,
    alpha: Schedule,
    beta: Schedule,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tdc<V> {
    task: PolicyValues<V>,
    alpha: Schedule,
    beta: Schedule,
    /// Predicts the error from the features.
    expected_error: Traced,
}

impl<V: Values> Agent<V> for Tdc<V> {
    type Settings = Settings;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        settings.task.bytes(shape) + shape.traced_bytes(settings.task.columns(shape.actions))
    }

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        let task = PolicyValues::new(&settings.task, values, cx);
        let expected_error = Traced::new(&task.masks, task.columns, |_, _| 0.0);
        Self { task, alpha: settings.alpha, beta: settings.beta, expected_error }
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.task.choice(point)
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { task, alpha, beta, expected_error } = self;
        let (point, seen) = (step.point, task.weigh(&step, cx)?);
        let [alpha, beta] =
            [alpha, beta].map(|size| task.step_size(size, (point, step.action), cx) * seen.weight);
        let expected = expected_error.value(point, seen.column);
        task.values.correct(point, seen.column, alpha * seen.error);
        if let Some(next) = step.next {
            for (column, share) in task.shares(next, cx)?.iter().enumerate() {
                task.values.correct(next, column, -alpha * task.gamma * expected * share);
            }
        }
        expected_error.correct(point, seen.column, beta * (seen.error - expected));
        Ok(seen.error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.task.masks]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        self.task.grow(rows, value);
        self.expected_error.grow(rows, |_| 0.0);
    }

    fn snapshot(&self) -> Snapshot {
        self.task.snapshot()
    }
}
