//! True online SARSA(λ): Dutch traces, which match the λ-return exactly at every step.

use serde::{Deserialize, Serialize};

use super::parts::Control;
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::policies::Policy;
use crate::values::{Row, Snapshot, Traced, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    control: Control,
    lam: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TrueOnlineSarsa<V> {
    settings: Settings,
    q: Traced,
    /// Only its masks are used.
    #[serde(rename = "limits")]
    masks: V,
    /// The present pair's value before the last update.
    former: f64,
}

impl<V: Values> Agent<V> for TrueOnlineSarsa<V> {
    type Settings = Settings;
    const PICKS_FIRST: bool = true;
    const MULTI_STEP: bool = true;

    fn bytes(_: &Settings, shape: &Shape) -> f64 {
        shape.traced_bytes(shape.actions)
    }

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        let traced = Traced::copy_of(&values, cx.actions);
        Self { settings: settings.clone(), q: traced, masks: values.into_masks(), former: 0.0 }
    }

    fn begin(&mut self) {
        self.q.fade(0.0);
    }

    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        (
            &self.settings.control.policy,
            self.q.row(point, self.q.columns(), self.masks.allowed(point)),
        )
    }

    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings: Settings { control, lam }, q, former, .. } = self;
        let Step { point, action, reward, next, next_action, .. } = step;
        let future = next.map_or(0.0, |next| q.value(next, next_action));
        let (target, alpha) =
            (reward + control.gamma * future, control.step_size(point, action, cx));
        let error = q.follow_online((point, action), alpha, target, *former);
        q.fade(control.gamma * *lam);
        *former = future;
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.masks]
    }

    fn grow(&mut self, rows: usize, value: f64) {
        self.masks.grow(rows, value);
        self.q.grow(rows, |_| value);
    }

    fn snapshot(&self) -> Snapshot {
        self.masks.snapshot_of(self.q.weights())
    }
}
