//! From the description of an agent on a problem to the learner of each run.

use std::sync::Arc;

use serde::Deserialize;

use super::binned::Binned;
use super::network::DqnFactory;
use super::rewarded::Rewarded;
use super::{Driver, Init, Learner, poll_interval};
use crate::agents::dqn::{self, Dqn};
use crate::agents::{self, Agent, Profile, Shape, Visitor};
use crate::bonus::{self, Bonuses};
use crate::context::Context;
use crate::custom::Hooks;
use crate::random::task_seed;
use crate::values::{Encoder, Linear, Point, Table, Values};
use crate::{Result, require};

#[derive(Deserialize)]
pub struct Spec {
    /// Absent where `network` describes the agent.
    pub agent: Option<agents::Spec>,
    pub network: Option<dqn::Settings>,
    pub bonus: Option<Arc<bonus::Spec>>,
    pub shape: Shape,
    pub counts_visits: bool,
    /// Whether what each state allows is known from the start, and never changes.
    pub fixed_masks: bool,
}

pub struct Blueprint {
    spec: Spec,
    store: Store,
    profile: Profile,
    /// The size of the largest starting value.
    scale: f64,
    pub hooks: Hooks,
    /// With a bonus, the learner of the values of the task alone.
    pub task: Option<Arc<Self>>,
}

enum Store {
    /// Each run fills its own, since a copy to clone from could be as slow to make as a short run.
    Table {
        init: Init,
        allowed: Arc<[bool]>,
        bins: Option<Encoder>,
    },
    Linear(Box<Linear>, Encoder),
    Network(DqnFactory),
}

impl Spec {
    /// The most memory that one run's learner needs.
    pub fn bytes(&self, encoder: Option<&Encoder>) -> f64 {
        let Shape { rows, actions, .. } = self.shape;
        let visits = if self.counts_visits { rows as f64 * (2 * actions + 3) as f64 } else { 0.0 };
        let store = match encoder {
            Some(encoder) if encoder.features.as_bins().is_none() => Linear::bytes(rows, actions),
            _ => <Table>::bytes(rows, actions),
        };
        let bonus = self.bonus.as_ref().map_or(0.0, |bonus| bonus.bytes());
        store + 8.0 * visits + self.profile().bytes + bonus
    }

    fn profile(&self) -> Profile {
        match &self.network {
            Some(settings) => Profile::of::<_, Dqn>(settings, &self.shape),
            None => self.agent().profile(&self.shape),
        }
    }

    fn agent(&self) -> &agents::Spec {
        self.agent.as_ref().expect("only a network has no other agent")
    }
}

/// Makes the agent that it visits, inside a `Driver`.
struct Build<V: Values> {
    values: V,
    encoder: <V::Point as Point>::Encoder,
    cx: Context<V>,
    scale: f64,
}

impl<V: Values> Visitor<V> for Build<V> {
    type Output = Box<dyn Learner>;

    fn visit<A: Agent<V>>(mut self, settings: &A::Settings) -> Self::Output {
        if !A::GROUPS {
            self.values.refresh();
        }
        let agent = A::new(settings, self.values, &mut self.cx);
        Box::new(Driver::new(agent, self.encoder, self.cx, self.scale))
    }
}

impl Blueprint {
    /// `allowed` has a row for each state of a table, or is empty.
    pub fn new(
        spec: Spec,
        encoder: Option<Encoder>,
        init: Init,
        allowed: Vec<bool>,
    ) -> Result<Self> {
        let rows = encoder.as_ref().map_or(spec.shape.rows, |encoder| encoder.features.count);
        require!(rows == spec.shape.rows, "there are {rows} features, not {}", spec.shape.rows);
        let (store, scale) = match &spec.network {
            Some(settings) => (
                Store::Network(DqnFactory::new(settings, &spec.shape, encoder, init, allowed)?),
                0.0,
            ),
            None => Self::store(&spec, encoder, init, allowed)?,
        };
        Ok(Self {
            profile: spec.profile(),
            spec,
            store,
            scale,
            hooks: Hooks::default(),
            task: None,
        })
    }

    /// The first values of a table or of features, and the size of the largest.
    fn store(
        spec: &Spec,
        encoder: Option<Encoder>,
        init: Init,
        allowed: Vec<bool>,
    ) -> Result<(Store, f64)> {
        let size = spec.shape.rows * spec.shape.actions;
        let weights = match &init {
            Init::Constant(weight) => std::slice::from_ref(weight),
            Init::Given(weights) => {
                require!(weights.len() == size, "init has {} values, not {size}", weights.len());
                weights
            }
        };
        let scale = weights.iter().fold(0.0, |most: f64, weight| most.max(weight.abs()));
        let store = match encoder {
            Some(encoder) if encoder.features.as_bins().is_none() => Store::Linear(
                Linear::new(&encoder.features, spec.shape.actions, &init.weights(size)).into(),
                encoder,
            ),
            Some(bins) => Store::Table { init, allowed: Arc::default(), bins: Some(bins) },
            None => Store::Table { init, allowed: allowed.into(), bins: None },
        };
        Ok((store, scale))
    }

    /// A learner that may join a group still needs `refresh` before it plays alone.
    pub fn start(&self, seed: u64, run: u64) -> Box<dyn Learner> {
        let mut learner = self.start_agent(seed, run);
        match &self.spec.bonus {
            Some(bonus) => {
                let mut task = self.task.as_ref().map(|task| task.start(task_seed(seed), run));
                task.iter_mut().chain([&mut learner]).for_each(|learner| learner.refresh());
                Rewarded::around(learner, task, Bonuses::new(bonus, seed, run))
            }
            None => learner,
        }
    }

    /// Whether its runs take the fast path: see `Values::PLAIN`.
    pub fn is_plain(&self) -> bool {
        let is_table = matches!(self.store, Store::Table { bins: None, .. });
        is_table && self.profile.is_plain && self.spec.fixed_masks
    }

    fn start_agent(&self, seed: u64, run: u64) -> Box<dyn Learner> {
        match &self.store {
            Store::Table { init, allowed, bins: None } if self.is_plain() => {
                self.start_on(self.table::<true>(init, allowed), &(), seed, run)
            }
            Store::Table { init, allowed, bins } => {
                let mut learner = self.start_on(self.table::<false>(init, allowed), &(), seed, run);
                let Some(bins) = bins else { return learner };
                learner.refresh();
                Binned::around(learner, bins)
            }
            Store::Linear(linear, encoder) => self.start_on((**linear).clone(), encoder, seed, run),
            Store::Network(start) => Box::new(start.learner(self.context(seed, run))),
        }
    }

    fn table<const PLAIN: bool>(&self, init: &Init, allowed: &Arc<[bool]>) -> Table<PLAIN> {
        let Shape { rows: states, actions, .. } = self.spec.shape;
        match *init {
            Init::Constant(value) if allowed.is_empty() => Table::level(states, actions, value),
            _ => Table::new(init.weights(states * actions), allowed.clone(), actions),
        }
    }

    fn start_on<V: Values>(
        &self,
        values: V,
        encoder: &<V::Point as Point>::Encoder,
        seed: u64,
        run: u64,
    ) -> Box<dyn Learner> {
        let (encoder, cx) = (encoder.clone(), self.context(seed, run));
        self.spec.agent().visit(Build { values, encoder, cx, scale: self.scale })
    }

    fn context<V: Values>(&self, seed: u64, run: u64) -> Context<V> {
        let Spec { shape, counts_visits, bonus, .. } = &self.spec;
        let slowest_step = self.profile.slowest_step
            + self.task.as_ref().map_or(0.0, |task| task.profile.slowest_step)
            + bonus.as_ref().map_or(0.0, |bonus| bonus.slowest_step());
        let mut cx =
            Context::new(seed, run, shape.actions, if *counts_visits { shape.rows } else { 0 });
        (cx.hooks, cx.max_poll_interval) =
            (self.hooks.clone(), poll_interval::max_poll_interval(slowest_step));
        cx
    }
}
