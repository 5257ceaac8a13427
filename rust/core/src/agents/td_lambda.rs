//! TD(λ) with accumulating traces, of which TD(0) is the case with none.

use serde::{Deserialize, Serialize};

use super::expected_sarsa::ExpectedSarsaUpdate;
use super::parts::{Controls, PolicyValues, PredictionGroup, PredictionSettings};
use super::sarsa::SarsaUpdate;
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::group::{GroupAgent, Kind};
use crate::policies::Policy;
use crate::schedules::Schedule;
use crate::values::{Masks, Row, Snapshot, Values};

#[derive(Deserialize)]
pub struct Settings {
    task: PredictionSettings,
    alpha: Schedule,
    lam: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TdLambda<V> {
    task: PolicyValues<V>,
    alpha: Schedule,
    lam: f64,
}

impl<V: Values> Agent<V> for TdLambda<V> {
    type Settings = Settings;
    const IS_PLAIN: Option<fn(&Settings) -> bool> =
        Some(|settings| settings.task.is_plain() && settings.alpha.is_constant());
    const GROUPS: bool = true;

    fn bytes(settings: &Settings, shape: &Shape) -> f64 {
        settings.task.bytes(shape)
    }

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        Self {
            task: PolicyValues::new(&settings.task, values, cx),
            alpha: settings.alpha,
            lam: settings.lam,
        }
    }

    fn begin(&mut self) {
        self.task.values.fade(0.0);
    }

    #[inline(always)]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.task.choice(point)
    }

    #[inline(always)]
    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { task, alpha, lam } = self;
        let seen = task.weigh(&step, cx)?;
        let alpha = task.step_size(alpha, (step.point, step.action), cx) * seen.weight;
        if *lam == 0.0 {
            task.values.correct(step.point, seen.column, alpha * seen.error);
        } else {
            task.values.fade(task.gamma * *lam * seen.ratio);
            task.values.mark(step.point, seen.column, alpha);
            task.values.reinforce(seen.error);
        }
        Ok(seen.error)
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

    fn kind(&self) -> Option<Kind> {
        self.task.kind(&self.alpha).filter(|_| self.lam == 0.0)
    }

    fn group<'a>(
        agents: Vec<&'a mut Self>,
        masks: &mut Vec<Masks<'a>>,
    ) -> Box<dyn GroupAgent + 'a> {
        let parts = agents.into_iter().map(|Self { task, alpha, .. }| (task, *alpha));
        let updates = [Controls::apply::<SarsaUpdate>, Controls::apply::<ExpectedSarsaUpdate>];
        Box::new(PredictionGroup::new(parts, masks, updates))
    }
}
