//! SARSA(λ), and Watkins's Q(λ): each error moves every pair in proportion to its trace.

use serde::{Deserialize, Serialize};

use super::parts::Control;
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::policies::Policy;
use crate::values::{Point, Row, Snapshot, Traced, Values};

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    control: Control,
    lam: f64,
    replacing: bool,
    /// Whether the target takes the best next action, and any other cuts the traces.
    watkins: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SarsaLambda<V> {
    settings: Settings,
    q: Traced,
    /// Only its masks are used.
    #[serde(rename = "limits")]
    masks: V,
    /// The point of the last choice, if the weights have not moved since.
    #[serde(skip)]
    chosen_at: Option<u64>,
}

impl<V: Values> Agent<V> for SarsaLambda<V> {
    type Settings = Settings;
    const PICKS_FIRST: bool = true;
    const MULTI_STEP: bool = true;

    fn bytes(_: &Settings, shape: &Shape) -> f64 {
        shape.traced_bytes(shape.actions)
    }

    fn new(settings: &Settings, values: V, cx: &mut Context<V>) -> Self {
        let q = Traced::copy_of(&values, cx.actions);
        Self { settings: settings.clone(), q, masks: values.into_masks(), chosen_at: None }
    }

    fn begin(&mut self) {
        self.q.fade(0.0);
        self.chosen_at = None;
    }

    #[inline(always)]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        self.chosen_at = Some(point.identity());
        (
            &self.settings.control.policy,
            self.q.row(point, self.q.columns(), self.masks.allowed(point)),
        )
    }

    #[inline(always)]
    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        let Self { settings: Settings { control, lam, replacing, watkins }, q, masks, chosen_at } =
            self;
        let Step { point, action, reward, next, next_action, .. } = step;
        let (followed, future) = next.map_or((0.0, 0.0), |next| {
            if *chosen_at != Some(next.identity()) {
                q.row(next, cx.actions, masks.allowed(next));
            }
            let (followed, top) = q.last_read(next_action);
            (followed, if *watkins { top } else { followed })
        });
        let error = reward + control.gamma * future - q.value(point, action);
        let alpha = control.step_size(point, action, cx);
        if *replacing {
            q.replace(point, action, alpha);
        } else {
            q.mark(point, action, alpha);
        }
        q.reinforce(error);
        *chosen_at = None;
        q.fade(if followed == future { control.gamma * *lam } else { 0.0 });
        Ok(error)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        // The allowed actions may be about to change.
        self.chosen_at = None;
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
