//! Expected SARSA: the target takes the policy's mean of `Q(s', ·)`.

use serde::{Deserialize, Serialize};

use super::parts::{Backup, Control, ControlGroup, Estimate, Update};
use super::{Agent, Step};
use crate::Result;
use crate::context::Context;
use crate::group::{GroupAgent, Kind};
use crate::policies::Policy;
use crate::values::{Masks, Row, Snapshot, Values};

pub struct ExpectedSarsaUpdate;

impl Update for ExpectedSarsaUpdate {
    const AVERAGES: bool = true;

    #[inline(always)]
    fn apply<Q: Estimate>(q: &mut Q, step: Backup<Q::Number>) -> Q::Number {
        let Backup { reward, gamma, alpha, next_mean } = step;
        let error = reward + gamma * next_mean - q.value();
        q.correct(alpha * error);
        error
    }
}

pub type Settings = Control;

#[derive(Clone, Serialize, Deserialize)]
pub struct ExpectedSarsa<V> {
    settings: Settings,
    q: V,
}

impl<V: Values> Agent<V> for ExpectedSarsa<V> {
    type Settings = Settings;
    const IS_PLAIN: Option<fn(&Settings) -> bool> = Some(Settings::is_plain);
    const STABLE_ON_TABLES: bool = true;
    const GROUPS: bool = true;

    fn new(settings: &Settings, q: V, _: &mut Context<V>) -> Self {
        Self { settings: settings.clone(), q }
    }

    #[inline(always)]
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        (&self.settings.policy, self.q.row(point))
    }

    #[inline(always)]
    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64> {
        self.settings.learn::<ExpectedSarsaUpdate, V>(&mut self.q, step, cx)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        [&mut self.q]
    }

    fn snapshot(&self) -> Snapshot {
        self.q.snapshot()
    }

    fn kind(&self) -> Option<Kind> {
        let needs_fixed_masks = self.settings.policy == Policy::Custom;
        Some(Kind { needs_fixed_masks, reads_no_rows: false, ..self.settings.kind()? })
    }

    fn group<'a>(
        agents: Vec<&'a mut Self>,
        masks: &mut Vec<Masks<'a>>,
    ) -> Box<dyn GroupAgent + 'a> {
        let parts = agents.into_iter().map(|Self { settings, q }| (&*settings, q));
        ControlGroup::of::<ExpectedSarsaUpdate, V>(parts, masks)
    }
}
