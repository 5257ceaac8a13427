//! The algorithms. Each is one file that serves tables and features, and one line of `agents!`.

mod fixed;
mod q_learning;

use serde::Deserialize;

use crate::Result;
use crate::context::Context;
use crate::learner::{Driver, Learner};
use crate::policy::Policy;
use crate::value::{Part, Point, Row, Snapshot, Values};

/// One transition, as an agent learns from it.
pub struct Step<'a, P> {
    pub point: &'a P,
    pub action: usize,
    pub reward: f64,
    /// Absent if the task is over, and present after a mere time limit.
    pub next: Option<&'a P>,
    /// The action picked at `next`, for an agent that picks first.
    pub next_action: usize,
    /// Whether the episode stops here, for either reason.
    pub ends: bool,
}

pub trait Agent<V: Values>: Part {
    /// What the Python class's `_spec()` describes. Step sizes arrive already scaled.
    type Settings;

    /// Whether the next action is needed, and so picked, before the update.
    const PICKS_FIRST: bool = false;

    /// Whether every update is an average of rewards and values. On a table such an agent cannot
    /// diverge, and is spared the check.
    const STABLE_ON_TABLES: bool = false;

    fn new(settings: &Self::Settings, values: V, cx: &mut Context<V>) -> Self;

    /// The policy that picks the action at a point, and the row that it picks from.
    fn choice<'a>(&'a mut self, point: &'a V::Point) -> (&'a Policy, Row<'a>);

    /// Returns the prediction error.
    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64>;

    /// Every store that the agent reads rows from.
    fn stores(&mut self) -> impl IntoIterator<Item = &mut V>;

    /// What `result.q` shows.
    fn snapshot(&self) -> Snapshot;
}

macro_rules! agents {
    ($($name:ident in $file:ident,)+) => {
        #[derive(Deserialize)]
        pub enum Spec {
            $($name($file::Settings),)+
        }

        impl Spec {
            /// `scale` is the size of the largest starting value.
            pub fn start<V: Values>(
                &self,
                values: V,
                encoder: <V::Point as Point>::Encoder,
                mut cx: Context<V>,
                scale: f64,
            ) -> Box<dyn Learner> {
                match self {
                    $(Self::$name(settings) => {
                        let agent: $file::$name<V> = Agent::new(settings, values, &mut cx);
                        Box::new(Driver::<V, _>::new(agent, encoder, cx, scale))
                    })+
                }
            }
        }
    };
}

agents! {
    Fixed in fixed,
    QLearning in q_learning,
}
