//! Plays a Gaussian policy and learns nothing: the agent of a rollout with continuous actions.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::parts::{Gaussian, GaussianSettings};
use super::{Agent, Shape, Step};
use crate::Result;
use crate::context::Context;
use crate::values::{Snapshot, Values};

#[derive(Deserialize)]
pub struct Settings {
    policy: GaussianSettings,
    samples: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct FixedGaussian<V> {
    policy: Gaussian,
    /// Whether it draws its actions, rather than take the mean.
    samples: bool,
    #[serde(skip)]
    store: PhantomData<V>,
}

impl<V: Values> Agent<V> for FixedGaussian<V> {
    type Settings = Settings;
    const CONTINUOUS: bool = true;

    fn bytes(_: &Settings, shape: &Shape) -> f64 {
        shape.traced_bytes(shape.actions)
    }

    fn new(settings: &Settings, values: V, _: &mut Context<V>) -> Self {
        let policy = Gaussian::new(&settings.policy, &values);
        Self { policy, samples: settings.samples, store: PhantomData }
    }

    fn draw(&mut self, point: &V::Point, cx: &mut Context<V>, action: &mut [f64]) {
        self.policy.draw(point, self.samples.then_some(&mut cx.policy_rng), action);
    }

    fn learn(&mut self, _: Step<V::Point>, _: &mut Context<V>) -> Result<f64> {
        Ok(0.0)
    }

    fn stores(&mut self) -> impl IntoIterator<Item = &mut V> {
        None
    }

    fn grow(&mut self, rows: usize, _: f64) {
        self.policy.grow(rows);
    }

    fn snapshot(&self) -> Snapshot {
        self.policy.snapshot()
    }
}
