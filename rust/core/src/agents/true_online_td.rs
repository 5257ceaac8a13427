//! True online TD(λ): Dutch traces, which match the λ-return exactly at every step.

use serde::{Deserialize, Serialize};

use super::parts::{PolicyValues, PredictionSettings};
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
    lam: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TrueOnlineTd<V> {
    task: PolicyValues<V>,
    alpha: Schedule,
    lam: f64,
    /// The present state's estimates before the last update.
    former: Vec<f64>,
}

impl<V: Values> Agent<V> for TrueOnlineTd<V> {
    type Settings = Settings;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        settings.task.bytes(shape)
    }

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        let task = PolicyValues::new(&settings.task, values, cx);
        Self { former: vec![0.0; task.columns], task, alpha: settings.alpha, lam: settings.lam }
    }

    fn begin(&mut self) {
        self.task.values.fade(0.0);
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.task.choice(point)
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { task, alpha, lam, former } = self;
        let seen = task.weigh(&step, cx)?;
        let alpha = task.step_size(alpha, (step.point, step.action), cx) * seen.weight;
        let (target, before) = (step.reward + task.gamma * seen.future, former[seen.column]);
        if let Some(next) = step.next {
            former
                .iter_mut()
                .enumerate()
                .for_each(|(i, value)| *value = task.values.value(next, i));
        }
        task.values.fade(task.gamma * *lam * seen.ratio);
        Ok(task.values.follow_online((step.point, seen.column), alpha, target, before))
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
