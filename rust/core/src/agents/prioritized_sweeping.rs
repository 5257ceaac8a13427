//! Prioritised sweeping: expected updates on a learned model, largest error first.

use serde::{Deserialize, Serialize};

use super::parts::Sweeper;
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::policies::Policy;
use crate::values::{Row, Snapshot, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    gamma: f64,
    policy: Policy,
    planning_steps: u64,
    threshold: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PrioritizedSweeping<V> {
    settings: Settings,
    q: V,
    sweeper: Sweeper,
}

impl<V: Values> Agent<V> for PrioritizedSweeping<V> {
    type Settings = Settings;
    const STABLE_ON_TABLES: bool = true;
    const TAKES_FEATURES: bool = false;

    fn bytes(_: &Settings, shape: &Shape) -> f64 {
        shape.model_bytes()
    }

    fn slowest_step(settings: &Settings, shape: &Shape) -> f64 {
        settings.planning_steps as f64 * shape.backup_seconds()
    }

    fn new(settings: &Settings, q: V, cx: &mut Context<V>) -> Self {
        let sweeper = Sweeper::new(settings.gamma, settings.threshold, 1, [q.rows(), cx.actions]);
        Self { settings: settings.clone(), q, sweeper }
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        (&self.settings.policy, self.q.row(point))
    }

    fn learn(&mut self, step: Step<V::Point>, _: &mut Context<V>) -> Result<f64> {
        let Self { settings, q, sweeper } = self;
        let (pair, _, error) = sweeper.record(&step, q)?;
        sweeper.review(pair, q);
        sweeper.sweep(settings.planning_steps, q);
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.q]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        self.q.grow(rows, value);
        self.sweeper.grow(rows);
    }

    fn snapshot(&self) -> Snapshot {
        self.q.snapshot()
    }
}
