//! Rules that pick an action from a row of values.

use std::f64::consts::LOG2_E;

use rand_core::Rng as _;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::random::{Rng, below, uniform};
use crate::schedule::Schedule;
use crate::simd::{self, LANES, Simd, SimdBase, exp2, f64x8};
use crate::value::{Lead, Row, Values};
use crate::{Error, Result, custom, dispatch};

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
    /// `state` is where visits are counted.
    #[inline(always)]
    pub fn pick<V: Values>(&self, row: Row, state: usize, cx: &mut Context<V>) -> Result<usize> {
        match self {
            Self::EpsilonGreedy { epsilon } => {
                let epsilon = cx.at_state(epsilon, state);
                Ok(epsilon_greedy(row, epsilon, &mut cx.policy_rng))
            }
            _ if V::PLAIN => unreachable!("a plain run is ε-greedy"),
            Self::FirstBest => Ok(row.lead.leaders.first as usize),
            _ => row.aside(|row| self.pick_by_weight(row, state, cx)),
        }
    }

    #[inline(never)]
    fn pick_by_weight(
        &self,
        row: Row,
        state: usize,
        cx: &mut Context<impl Values>,
    ) -> Result<usize> {
        let mut left = self.weigh(row, state, cx)? * uniform(&mut cx.policy_rng);
        // Counts the running sums that the draw passes, which needs no unpredictable branch.
        let (mut passed, mut last_possible) = (0, 0);
        for (action, &weight) in cx.scratch.iter().enumerate() {
            left -= weight;
            passed += usize::from(left >= 0.0);
            last_possible = if weight > 0.0 { action } else { last_possible };
        }
        Ok(passed.min(last_possible))
    }

    /// The chance that `pick` gives each action.
    pub fn probabilities<'a>(
        &self,
        row: Row,
        state: usize,
        cx: &'a mut Context<impl Values>,
    ) -> Result<&'a [f64]> {
        let total = self.weigh(row, state, cx)?;
        cx.scratch.iter_mut().for_each(|weight| *weight /= total);
        Ok(&cx.scratch)
    }

    /// Leaves a weight for each action in `cx.scratch`, and returns their sum.
    fn weigh(&self, row: Row, state: usize, cx: &mut Context<impl Values>) -> Result<f64> {
        let mut weights = std::mem::take(&mut cx.scratch);
        weights.clear();
        weights.resize(row.actions.next_multiple_of(LANES), 0.0);
        match self {
            Self::EpsilonGreedy { epsilon } => {
                weigh_epsilon_greedy(row, cx.at_state(epsilon, state), &mut weights);
            }
            Self::Softmax { tau } => match LOG2_E / cx.at_state(tau, state) {
                f64::INFINITY => weigh_epsilon_greedy(row, 0.0, &mut weights),
                scale => {
                    dispatch!(simd::level(), simd => weigh_softmax(simd, row, scale, &mut weights))
                }
            },
            Self::Ucb { c } => weigh_ucb(row, *c, cx.visits_in(state), &mut weights),
            Self::Custom => {
                let hook = cx.hooks.policy.as_deref().ok_or_else(|| {
                    Error::Invalid("a CustomPolicy cannot be used here".to_owned())
                })?;
                let counts = if cx.visits.is_empty() { &[] } else { cx.visits_in(state) };
                custom::weigh_allowed(hook, row, counts, cx.clock.steps, &mut weights)?;
            }
            Self::Proportional => {
                row.allowed_actions().for_each(|action| weights[action] = row.values()[action]);
            }
            Self::FirstBest => weights[row.lead.leaders.first as usize] = 1.0,
        }
        weights.truncate(row.actions);
        cx.scratch = weights;
        Ok(cx.scratch.iter().sum())
    }
}

/// One draw decides both whether to explore and, by its lowest bits, most ties.
#[inline(always)]
fn epsilon_greedy(row: Row, epsilon: f64, rng: &mut Rng) -> usize {
    let bits = rng.next_u64();
    let explores = (bits as i64) < ((epsilon - 0.5) * (1u128 << 64) as f64) as i64;
    if !explores && let Some(leader) = row.lead.leaders.pick(bits) {
        return leader;
    }
    if row.allows_all() && (explores || row.lead.leaders.count as usize == row.actions) {
        below(rng, row.actions)
    } else {
        let draw = uniform(rng);
        row.aside(|row| pick_from_subset(row, explores, draw))
    }
}

#[inline(never)]
fn pick_from_subset(row: Row, explores: bool, draw: f64) -> usize {
    let choice = if explores {
        row.allowed_actions().nth((draw * row.allowed_actions().count() as f64) as usize)
    } else if row.lead.leaders.count == 1 {
        None
    } else {
        row.leaders().nth((draw * f64::from(row.lead.leaders.count)) as usize)
    };
    choice.unwrap_or(row.lead.leaders.first as usize)
}

fn weigh_epsilon_greedy(row: Row, epsilon: f64, weights: &mut [f64]) {
    let exploring = epsilon / row.allowed_actions().count() as f64;
    let leading = (1.0 - epsilon) / f64::from(row.lead.leaders.count);
    for action in row.allowed_actions() {
        let leads = row.values()[action] == row.lead.top;
        weights[action] = exploring + leading * f64::from(u8::from(leads));
    }
}

/// Subtracts the top value first, so that nothing overflows.
#[inline(always)]
fn weigh_softmax<S: Simd>(simd: S, row: Row, scale: f64, weights: &mut [f64]) {
    let values = row.values();
    for (block, weights) in weights.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let value = |lane| match block * LANES + lane {
            action if action < values.len() && row.allows(action) => values[action],
            _ => f64::NEG_INFINITY,
        };
        *weights = exp2((f64x8::from_fn(simd, value) - row.lead.top) * scale).to_array();
    }
}

/// Shares the weight among the highest scores. An action never taken scores infinity.
fn weigh_ucb(row: Row, c: f64, visits: &[u64], weights: &mut [f64]) {
    let log_total = libm::log(visits.iter().sum::<u64>() as f64);
    let scores = &mut weights[..row.actions];
    for (action, (score, &visits)) in scores.iter_mut().zip(visits).enumerate() {
        *score = match visits {
            _ if !row.allows(action) => f64::NEG_INFINITY,
            0 => f64::INFINITY,
            _ => row.values()[action] + c * (log_total / visits as f64).sqrt(),
        };
    }
    let top = Lead::of(scores, &[]).top;
    scores.iter_mut().for_each(|score| *score = f64::from(u8::from(*score == top)));
}
