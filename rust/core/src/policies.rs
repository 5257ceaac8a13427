//! Rules that pick an action from a row of values.

use std::f64::consts::LOG2_E;

use rand_core::Rng as _;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::lanes::{Lanes, exp2};
use crate::random::{Rng, below, uniform};
use crate::schedules::Schedule;
use crate::simd::{self, LANES, Simd, SimdBase, f64x8, mask64x8, u64x8};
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
            &Self::Softmax { tau: Schedule::Constant(tau) } if tau >= f64::MIN_POSITIVE => {
                let (scale, weights) = (LOG2_E / tau, &mut cx.scratch);
                weigh_softmax(row.values(), row.flags(), (row.argmax.top, scale), weights);
                Ok(sample(&weights[..row.actions], &mut cx.policy_rng))
            }
            Self::Ucb { c } => Ok(row.with_copy(|row| pick_by_bound(row, *c, state, cx))),
            _ => row.with_copy(|row| self.pick_otherwise(row, state, cx)),
        }
    }

    #[inline(never)]
    fn pick_otherwise(
        &self,
        row: Row,
        state: usize,
        cx: &mut Context<impl Values>,
    ) -> Result<usize> {
        match *self {
            Self::FirstBest => Ok(row.argmax.best.first as usize),
            Self::Proportional if row.allows_all() => Ok(sample(row.values(), &mut cx.policy_rng)),
            _ => {
                self.weigh(row, state, cx)?;
                Ok(sample(&cx.scratch[..row.actions], &mut cx.policy_rng))
            }
        }
    }

    /// The probability that `pick` gives each action.
    pub fn probabilities<'a>(
        &self,
        row: Row,
        state: usize,
        cx: &'a mut Context<impl Values>,
    ) -> Result<&'a [f64]> {
        self.weigh(row, state, cx)?;
        Ok(normalized(&mut cx.scratch[..row.actions]))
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
    #[inline(never)]
    pub fn weigh(&self, row: Row, state: usize, cx: &mut Context<impl Values>) -> Result<()> {
        cx.scratch.resize(row.actions.next_multiple_of(LANES), 0.0);
        match self {
            Self::EpsilonGreedy { epsilon } => {
                weigh_epsilon_greedy(row, cx.at_state(epsilon, state), &mut cx.scratch);
            }
            Self::Softmax { tau } => match (LOG2_E / cx.at_state(tau, state), &mut cx.scratch) {
                (f64::INFINITY, weights) => weigh_epsilon_greedy(row, 0.0, weights),
                (scale, weights) => {
                    weigh_softmax(row.values(), row.flags(), (row.argmax.top, scale), weights);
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

/// The probabilities of a softmax at a temperature of 1, up to a factor that makes the highest 1.
#[inline(always)]
pub fn odds<'a>(row: Row, scratch: &'a mut Vec<f64>) -> &'a [f64] {
    weigh_softmax(row.values(), row.flags(), (row.argmax.top, LOG2_E), scratch);
    &scratch[..row.actions]
}

#[inline(never)]
fn normalized(weights: &mut [f64]) -> &[f64] {
    with_length!(weights.len(), length => {
        let total: f64 = weights[..length].iter().sum();
        weights[..length].iter_mut().for_each(|weight| *weight /= total);
    });
    weights
}

/// Counts the running sums that a draw reaches, which needs no unpredictable branch. The draw stays
/// below the last of them, and never stops at a weight of 0.
#[inline(never)]
fn sample(weights: &[f64], rng: &mut Rng) -> usize {
    with_length!(weights.len(), length => {
        let (weights, mut running) = (&weights[..length], 0.0);
        let total: f64 = weights.iter().sum();
        let mark = smaller(total * uniform(rng), f64::from_bits(total.to_bits().wrapping_sub(1)));
        weights[..length - 1].iter().fold(0, |passed, weight| {
            running += weight;
            passed + usize::from(running <= mark)
        })
    })
}

/// Whether ε-greedy explores. The draw's high bits are made a number from 1 up to 2, which is compared
/// with 1 + ε. Such numbers are in the order of their bits.
#[inline(always)]
fn explores(bits: u64, epsilon: f64) -> bool {
    (bits >> 12) ^ 1.5f64.to_bits() < (1.0 + epsilon).to_bits()
}

/// `explores` in every lane.
#[inline(always)]
pub fn explorers<S: Simd>(bits: u64x8<S>, epsilon: f64x8<S>) -> mask64x8<S> {
    (epsilon + 1.0).above(f64x8::of_bits((bits >> 12) ^ 1.5f64.to_bits()))
}

/// One draw decides both whether to explore and, by its lowest bits, most ties.
#[inline(always)]
pub fn epsilon_greedy(row: Row, epsilon: f64, rng: &mut Rng) -> usize {
    let bits = rng.next_u64();
    let explores = explores(bits, epsilon);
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

/// Up to eight values, with minus infinity for those that are masked or missing.
#[inline(always)]
fn block_of<S: Simd>(simd: S, values: &[f64], allowed: &[bool]) -> f64x8<S> {
    if allowed.is_empty() {
        return with_length!(values.len(), length => f64x8::from_fn(simd, #[inline(always)] |lane| {
            if lane < length { values[lane] } else { f64::NEG_INFINITY }
        }));
    }
    f64x8::from_fn(
        simd,
        #[inline(always)]
        |lane| values.get(lane).map_or(f64::NEG_INFINITY, |&value| masked(value, allowed[lane])),
    )
}

/// Subtracts the top value first, so that nothing overflows.
#[inline(never)]
fn weigh_softmax(values: &[f64], allowed: &[bool], (top, scale): (f64, f64), out: &mut Vec<f64>) {
    out.resize(values.len().next_multiple_of(LANES), 0.0);
    let blocks = out.as_chunks_mut::<LANES>().0;
    dispatch!(simd::level(), simd => for (block, weights) in blocks.iter_mut().enumerate() {
        let allowed = allowed.get(block * LANES..).unwrap_or_default();
        *weights = exp2((block_of(simd, &values[block * LANES..], allowed) - top) * scale).to_array();
    });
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
