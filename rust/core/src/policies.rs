//! Rules that pick an action from a row of values.

use std::f64::consts::LOG2_E;

use rand_core::Rng as _;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::lanes::exp2;
use crate::random::{Rng, below, uniform};
use crate::schedules::Schedule;
use crate::simd::{self, LANES, Simd, SimdBase, f64x8};
use crate::values::{Argmax, Row, Values, larger, masked, smaller};
use crate::{Error, Result, custom, dispatch, require, with_length};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(u8)]
pub enum Policy {
    EpsilonGreedy {
        epsilon: Schedule,
    },
    Softmax {
        tau: Schedule,
    },
    Ucb {
        c: f64,
    },
    /// The first of the best actions: greedy, and repeatable.
    FirstBest,
    /// The row holds the probabilities themselves, up to a factor: a given policy.
    Proportional,
    /// The user's function, which is in the context's hooks.
    Custom,
}

impl Policy {
    /// Whether a plain run may use it: see `Values::PLAIN`.
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::EpsilonGreedy { epsilon } if epsilon.is_constant())
    }

    /// Its ε, τ or weight, if it has one.
    pub fn setting(&self) -> Schedule {
        match *self {
            Self::EpsilonGreedy { epsilon: setting } | Self::Softmax { tau: setting } => setting,
            Self::Ucb { c } => Schedule::Constant(c),
            Self::FirstBest | Self::Proportional | Self::Custom => Schedule::Constant(0.0),
        }
    }

    /// `state` is where visits are counted.
    #[inline(always)]
    pub fn pick<V: Values>(&self, row: Row, state: usize, cx: &mut Context<V>) -> Result<usize> {
        match self {
            Self::EpsilonGreedy { epsilon } => {
                let epsilon = cx.at_state(epsilon, state);
                Ok(epsilon_greedy(row, epsilon, &mut cx.policy_rng))
            }
            _ if V::PLAIN => unreachable!("a plain run is ε-greedy"),
            Self::FirstBest => Ok(row.argmax.best.first as usize),
            Self::Ucb { c } => Ok(row.with_copy(|row| pick_by_bound(row, *c, state, cx))),
            Self::Proportional if row.allows_all() => Ok(sample(row.values(), &mut cx.policy_rng)),
            _ => row.with_copy(|row| self.pick_by_weight(row, state, cx)),
        }
    }

    #[inline(never)]
    fn pick_by_weight(
        &self,
        row: Row,
        state: usize,
        cx: &mut Context<impl Values>,
    ) -> Result<usize> {
        self.weigh(row, state, cx)?;
        Ok(sample(&cx.scratch[..row.actions], &mut cx.policy_rng))
    }

    /// The probability that `pick` gives each action.
    pub fn probabilities<'a>(
        &self,
        row: Row,
        state: usize,
        cx: &'a mut Context<impl Values>,
    ) -> Result<&'a [f64]> {
        self.weigh(row, state, cx)?;
        with_length!(row.actions, actions => {
            let weights = &mut cx.scratch[..actions];
            let total: f64 = weights.iter().sum();
            weights.iter_mut().for_each(|weight| *weight /= total);
            Ok(weights)
        })
    }

    /// The logarithm of an action's probability, which under a softmax may be too small for a float.
    pub fn log_probability(
        &self,
        row: Row,
        (state, action): (usize, usize),
        cx: &mut Context<impl Values>,
    ) -> Result<f64> {
        let tau = if let Self::Softmax { tau } = self { cx.at_state(tau, state) } else { 0.0 };
        let probabilities = self.probabilities(row, state, cx)?;
        if tau == 0.0 || !row.allows(action) {
            return Ok(probabilities[action].ln());
        }
        let likeliest = probabilities.iter().copied().fold(0.0, larger);
        Ok(likeliest.ln() + (row.values()[action] - row.argmax.top) / tau)
    }

    /// Leaves a weight for each action at the start of `cx.scratch`.
    #[inline(always)]
    pub fn weigh(&self, row: Row, state: usize, cx: &mut Context<impl Values>) -> Result<()> {
        // Rebuilt field by field: a copy would load in wide words what was just stored in narrow ones.
        let row = row.with_copy(|row| row);
        cx.scratch.resize(row.actions.next_multiple_of(LANES), 0.0);
        match self {
            Self::EpsilonGreedy { epsilon } => {
                weigh_epsilon_greedy(row, cx.at_state(epsilon, state), &mut cx.scratch);
            }
            Self::Softmax { tau } => match (LOG2_E / cx.at_state(tau, state), &mut cx.scratch) {
                (f64::INFINITY, weights) => weigh_epsilon_greedy(row, 0.0, weights),
                (scale, weights) => {
                    dispatch!(simd::level(), simd => weigh_softmax(simd, row, scale, weights))
                }
            },
            Self::Ucb { c } => {
                let top = upper_bounds(row, *c, state, cx).top;
                cx.scratch.iter_mut().for_each(|bound| *bound = f64::from(u8::from(*bound == top)));
            }
            Self::Custom => {
                let hook = cx.hooks.policy.as_deref().ok_or_else(|| {
                    Error::Invalid("a CustomPolicy cannot be used here".to_owned())
                })?;
                let counts = cx.visits.get(state * row.actions..(state + 1) * row.actions);
                cx.scratch.fill(0.0);
                let (counts, weights) = (counts.unwrap_or_default(), &mut cx.scratch);
                custom::weigh_allowed(hook, row, counts, cx.clock.steps, weights)?;
            }
            Self::Proportional => {
                cx.scratch.fill(0.0);
                row.allowed_actions().for_each(|action| cx.scratch[action] = row.values()[action]);
                require!(
                    cx.scratch.iter().any(|&weight| weight > 0.0),
                    "the policy takes only actions that the state at position {state} does not allow: give it an allowed one"
                );
            }
            Self::FirstBest => {
                cx.scratch.fill(0.0);
                cx.scratch[row.argmax.best.first as usize] = 1.0;
            }
        }
        Ok(())
    }
}

/// Counts the running sums that a draw reaches, which needs no unpredictable branch. The draw stays
/// below the last of them, and never stops at a weight of 0.
#[inline(always)]
fn sample(weights: &[f64], rng: &mut Rng) -> usize {
    with_length!(weights.len(), length => {
        let (weights, mut running) = (&weights[..length], 0.0);
        let total: f64 = weights.iter().sum();
        let mark = smaller(total * uniform(rng), total.next_down());
        weights[..length - 1].iter().fold(0, |passed, weight| {
            running += weight;
            passed + usize::from(running <= mark)
        })
    })
}

/// ε-greedy explores when its draw, read as a signed number, is below this.
#[inline(always)]
pub fn exploring_below(epsilon: f64) -> i64 {
    ((epsilon - 0.5) * (1u128 << 64) as f64) as i64
}

/// One draw decides both whether to explore and, by its lowest bits, most ties.
#[inline(always)]
fn epsilon_greedy(row: Row, epsilon: f64, rng: &mut Rng) -> usize {
    let bits = rng.next_u64();
    let explores = (bits as i64) < exploring_below(epsilon);
    if !explores && let Some(best_action) = row.argmax.best.pick(bits) {
        return best_action;
    }
    if row.allows_all() && (explores || row.argmax.best.count as usize == row.actions) {
        below(rng, row.actions)
    } else {
        let draw = uniform(rng);
        row.with_copy(|row| pick_from_subset(row, explores, draw))
    }
}

#[inline(never)]
fn pick_from_subset(row: Row, explores: bool, draw: f64) -> usize {
    let choice = if explores {
        row.allowed_actions().nth((draw * row.allowed_actions().count() as f64) as usize)
    } else if row.argmax.best.count == 1 {
        None
    } else {
        row.best_actions().nth((draw * f64::from(row.argmax.best.count)) as usize)
    };
    choice.unwrap_or(row.argmax.best.first as usize)
}

fn weigh_epsilon_greedy(row: Row, epsilon: f64, weights: &mut [f64]) {
    let exploring = epsilon / row.allowed_actions().count() as f64;
    let greedy = (1.0 - epsilon) / f64::from(row.argmax.best.count);
    weights.fill(0.0);
    for (action, (weight, &value)) in weights.iter_mut().zip(row.values()).enumerate() {
        let share = exploring + greedy * f64::from(u8::from(value == row.argmax.top));
        *weight = larger(masked(share, row.allows(action)), 0.0);
    }
}

/// Eight values from a row, with minus infinity for those that are masked or past its end.
#[inline(always)]
fn block_of<S: Simd>(simd: S, row: Row, block: usize) -> f64x8<S> {
    let values = row.values();
    f64x8::from_fn(simd, |lane| match block * LANES + lane {
        action if action >= values.len() => f64::NEG_INFINITY,
        action if row.allows_all() => values[action],
        action => masked(values[action], row.allows(action)),
    })
}

/// Subtracts the top value first, so that nothing overflows.
#[inline(always)]
fn weigh_softmax<S: Simd>(simd: S, row: Row, scale: f64, weights: &mut [f64]) {
    for (block, weights) in weights.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        *weights = exp2((block_of(simd, row, block) - row.argmax.top) * scale).to_array();
    }
}

#[inline(never)]
fn pick_by_bound(row: Row, c: f64, state: usize, cx: &mut Context<impl Values>) -> usize {
    cx.scratch.resize(row.actions.next_multiple_of(LANES), 0.0);
    let argmax = upper_bounds(row, c, state, cx);
    epsilon_greedy(Row::new(&cx.scratch[..row.actions], &[], &argmax), 0.0, &mut cx.policy_rng)
}

/// Leaves each action's bound in `cx.scratch`. That of an action never taken is infinite.
#[inline(always)]
fn upper_bounds(row: Row, c: f64, state: usize, cx: &mut Context<impl Values>) -> Argmax {
    let (reach, widths) = cx.ucb_cache.of(state, row.actions, &cx.visits);
    let mut argmax = Argmax::default();
    with_length!(row.actions, actions => {
        let (values, bounds) = (&row.values()[..actions], &mut cx.scratch[..actions]);
        for (action, &width) in widths[..actions].iter().enumerate() {
            let bound = if width > 0.0 { values[action] + width * (c * reach) } else { f64::INFINITY };
            bounds[action] = if row.allows(action) { bound } else { f64::NEG_INFINITY };
        }
        argmax.rescan_inline(bounds, &[]);
    });
    argmax
}
