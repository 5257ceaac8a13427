//! The algorithms. Each is one file that serves tables and features, and one line of `agents!`.

mod actor_critic;
mod differential_sarsa;
mod double_q_learning;
pub mod dqn;
mod dyna_q;
mod expected_sarsa;
mod feature_rule;
mod fixed;
mod fixed_gaussian;
mod gaussian_actor_critic;
mod gaussian_reinforce;
mod lstd;
mod monte_carlo;
mod monte_carlo_prediction;
mod n_step_sarsa;
mod n_step_td;
mod parts;
mod prioritized_sweeping;
mod q_learning;
mod r_max;
mod reinforce;
mod rule;
mod sarsa;
mod sarsa_lambda;
mod shape;
mod td_lambda;
mod tdc;
mod true_online_sarsa;
mod true_online_td;

pub use q_learning::QLearning;
pub use shape::Shape;

use serde::Deserialize;

use crate::Result;
use crate::context::Context;
use crate::files::Part;
use crate::group::{GroupAgent, Kind};
use crate::policies::Policy;
use crate::values::{Masks, Row, Snapshot, Table, Values};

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
    /// Whether anyone will read the prediction error, for an agent that has no use for it itself.
    pub needs_error: bool,
}

pub trait Agent<V: Values>: Part {
    /// What the Python class's `_spec()` describes. Step sizes arrive already scaled.
    type Settings;

    /// Whether the next action is needed, and so picked, before the update.
    const PICKS_FIRST: bool = false;

    /// Whether the driver need not check it for divergence on a table. That is so where every
    /// update is an average of rewards and values.
    const STABLE_ON_TABLES: bool = false;

    /// Whether it checks for divergence itself, since its errors need not be in the reward's units.
    const DETECTS_DIVERGENCE: bool = false;

    /// Whether a target depends on the actions after the next, through returns or traces.
    const MULTI_STEP: bool = false;

    /// For an agent that is compiled for plain runs too (see `Values::PLAIN`), the test of whether
    /// its settings allow one.
    const IS_PLAIN: Option<fn(&Self::Settings) -> bool> = None;

    /// Whether runs on tables can be played as a group, through `kind` and `group`.
    const GROUPS: bool = false;

    /// Whether it is compiled for features. If not, the Python class refuses them.
    const TAKES_FEATURES: bool = true;

    /// Whether it is compiled for tables.
    const TAKES_TABLES: bool = true;

    /// Whether its actions are continuous. It then has `draw` and `note_action` for `choice`.
    const CONTINUOUS: bool = false;

    /// The most memory that it will need besides its first store.
    fn bytes(_settings: &Self::Settings, _shape: &Shape) -> f64 {
        0.0
    }

    /// About the most seconds that a step takes, if one can take far longer than those before it.
    fn slowest_step(_settings: &Self::Settings, _shape: &Shape) -> f64 {
        0.0
    }

    fn new(settings: &Self::Settings, values: V, cx: &mut Context<V>) -> Self;

    /// An episode begins. The last one may have been abandoned without an ending.
    #[inline(always)]
    fn begin(&mut self) {}

    /// A user's loop or another policy leaves the episode at `point`, where `picked` is the next
    /// action if there is one yet. Steps that wait for their returns bootstrap there, as at a time
    /// limit.
    fn leave(
        &mut self,
        _point: &V::Point,
        _picked: Option<usize>,
        _cx: &mut Context<V>,
    ) -> Result<()> {
        Ok(())
    }

    /// The policy that picks the action at a point, and the row that it picks from.
    fn choice<'a>(&'a mut self, _point: &'a V::Point) -> (&'a Policy, Row<'a>) {
        unreachable!("its actions are continuous")
    }

    /// Picks a continuous action at a point.
    fn draw(&mut self, _point: &V::Point, _cx: &mut Context<V>, _action: &mut [f64]) {}

    /// Told the continuous action of the step that `learn` is about to get.
    fn note_action(&mut self, _action: &[f64]) {}

    /// Returns the prediction error.
    fn learn(&mut self, step: Step<V::Point>, cx: &mut Context<V>) -> Result<f64>;

    /// Every store that the agent reads rows from.
    fn stores(&mut self) -> impl IntoIterator<Item = &mut V>;

    /// Adds states to a table, up to `rows` in all, as if they had been there from the start with
    /// `value`. An agent that keeps more by state than its `stores` extends that too.
    fn grow(&mut self, rows: usize, value: f64) {
        self.stores().into_iter().for_each(|store| store.grow(rows, value));
    }

    /// What `result.q` shows.
    fn snapshot(&self) -> Snapshot;

    /// What the agents of a group must have in common, if its settings let it join one.
    fn kind(&self) -> Option<Kind> {
        None
    }

    /// Joins agents of one kind. The masks of all their stores are added to `masks`, in order.
    fn group<'a>(
        _agents: Vec<&'a mut Self>,
        _masks: &mut Vec<Masks<'a>>,
    ) -> Box<dyn GroupAgent + 'a> {
        unreachable!("only an agent with a kind is grouped")
    }
}

/// What is known of an agent before any run of it is made.
pub struct Profile {
    pub is_plain: bool,
    pub bytes: f64,
    pub slowest_step: f64,
}

impl Profile {
    pub fn of<V: Values, A: Agent<V>>(settings: &A::Settings, shape: &Shape) -> Self {
        Self {
            is_plain: A::IS_PLAIN.is_some_and(|is_plain| is_plain(settings)),
            bytes: A::bytes(settings, shape),
            slowest_step: A::slowest_step(settings, shape),
        }
    }
}

/// A function that is generic over agents, for `Spec::visit` to call with the one described.
pub trait Visitor<V: Values> {
    type Output;

    fn visit<A: Agent<V>>(self, settings: &A::Settings) -> Self::Output;
}

const fn serves<V: Values, A: Agent<V>>() -> bool {
    let takes_store = if V::TABULAR { A::TAKES_TABLES } else { A::TAKES_FEATURES };
    (A::IS_PLAIN.is_some() || !V::PLAIN) && takes_store
}

macro_rules! agents {
    ($($name:ident in $file:ident,)+) => {
        #[derive(Deserialize)]
        pub enum Spec {
            $($name($file::Settings),)+
        }

        impl Spec {
            pub fn profile(&self, shape: &Shape) -> Profile {
                match self {
                    $(Self::$name(settings) => Profile::of::<Table, $file::$name<Table>>(settings, shape),)+
                }
            }

            pub fn visit<V: Values, F: Visitor<V>>(&self, visitor: F) -> F::Output {
                match self {
                    $(Self::$name(settings) => if const { !serves::<V, $file::$name<V>>() } {
                        unreachable!("the agent is not compiled for this store")
                    } else {
                        visitor.visit::<$file::$name<V>>(settings)
                    })+
                }
            }
        }
    };
}

agents! {
    Fixed in fixed,
    OnPolicyRule in rule,
    QLearning in q_learning,
    ActorCritic in actor_critic,
    DifferentialSarsa in differential_sarsa,
    DoubleQLearning in double_q_learning,
    DynaQ in dyna_q,
    ExpectedSarsa in expected_sarsa,
    Lstd in lstd,
    MonteCarlo in monte_carlo,
    MonteCarloPrediction in monte_carlo_prediction,
    NStepSarsa in n_step_sarsa,
    NStepTd in n_step_td,
    PrioritizedSweeping in prioritized_sweeping,
    RMax in r_max,
    Reinforce in reinforce,
    Sarsa in sarsa,
    SarsaLambda in sarsa_lambda,
    TdLambda in td_lambda,
    Tdc in tdc,
    TrueOnlineSarsa in true_online_sarsa,
    TrueOnlineTd in true_online_td,
    Rule in rule,
    FeatureRule in feature_rule,
    OnPolicyFeatureRule in feature_rule,
    FixedGaussian in fixed_gaussian,
    GaussianActorCritic in gaussian_actor_critic,
    GaussianReinforce in gaussian_reinforce,
}
