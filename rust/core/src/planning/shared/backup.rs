//! Backups that take each expectation once.

use super::expectation::Expected;
use super::{Moves, Shared};
use crate::job::Job;
use crate::models::Model;
use crate::models::shocks::{NOWHERE, Shocks};
use crate::planning::process::{Process, dot};
use crate::planning::sweep::{Bellman, Residual, greater};
use crate::simd::{self, LANES, Select, Simd, SimdBase, f64x8, prefetch};
use crate::{Result, dispatch};

/// The rewards of the next state that are asked for in advance. The processor finds the rest.
const PREFETCHED: usize = 16 * LANES;

impl Shared {
    /// As [`Bellman::back_up`].
    pub fn back_up(
        &self,
        bellman: Bellman,
        values: &[f64],
        backed: &mut [f64],
        choices: &mut [u32],
        job: &Job,
    ) -> Result<Residual> {
        let Bellman { process, gamma, reward_shift, fixed } = bellman;
        let (shocks, mut residual) = (&*self.shocks, Residual::NONE);
        let mut best = Vec::new();
        if fixed || !matches!(*self.moves, Moves::Model) {
            let policy = self.following(process.first_pairs(), choices, None);
            policy.apply(gamma, values, job, |state, moved| {
                let pair = process.chosen(state, choices[state]);
                backed[state] = pair.map_or(0.0, |pair| process.reward[pair] + moved);
            })?;
        } else {
            best.resize(values.len(), (0.0, 0));
            self.sweep(gamma, values, &mut best, job, |states, expected, best| {
                dispatch!(simd::level(), simd => choose(simd, process, shocks, states, expected, best));
            })?;
        }
        for (state, (backed, choice)) in backed.iter_mut().zip(choices).enumerate() {
            let found = best.get(shocks.places[state] as usize);
            let (value, chosen) = found.copied().unwrap_or((*backed, *choice));
            if process.pairs(state).is_empty() {
                *backed = 0.0;
            } else {
                *backed = value + reward_shift;
                residual.note(values[state], *backed, chosen != *choice);
                *choice = chosen;
            }
        }
        Ok(residual)
    }

    /// For a policy: gives `take` each state in turn, with its `γ · P · values`.
    #[inline(always)]
    pub fn apply(
        &self,
        gamma: f64,
        values: &[f64],
        job: &Job,
        mut take: impl FnMut(usize, f64),
    ) -> Result<()> {
        let moved = self.moved(gamma, values, job)?;
        for (state, &place) in self.shocks.places.iter().enumerate() {
            take(state, moved[place as usize]);
        }
        Ok(())
    }

    fn moved(&self, gamma: f64, values: &[f64], job: &Job) -> Result<Vec<f64>> {
        let mut moved = vec![0.0; values.len()];
        self.sweep(gamma, values, &mut moved, job, |states, expected, out| {
            let states = states.iter().map(|&state| state as usize).zip(out);
            match (&*self.moves, expected) {
                (Moves::Model, _) => unreachable!("a policy has one pair in a state"),
                (Moves::Sure(to), Expected::All(all)) => {
                    states.for_each(|(state, out)| {
                        *out = *all.get(to[state] as usize).unwrap_or(&0.0)
                    });
                }
                (Moves::Sure(to), _) => {
                    let live = states.filter(|&(state, _)| to[state] != NOWHERE);
                    live.for_each(|(state, out)| *out = expected.at(to[state]));
                }
                (Moves::Mixed { starts, to, probability }, _) => {
                    for (state, out) in states {
                        let span = starts[state]..starts[state + 1];
                        let (to, probability) = (&to[span.clone()], &probability[span]);
                        *out = match expected {
                            Expected::All(all) => dot(to, probability, all, true),
                            _ => to.iter().zip(probability).map(|(&x, p)| p * expected.at(x)).sum(),
                        };
                    }
                }
            }
        })?;
        Ok(moved)
    }

    /// As [`Process::all_values`].
    pub fn all_values(
        &self,
        process: &Process,
        gamma: f64,
        values: &[f64],
        mut out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        if !matches!(*self.moves, Moves::Model) {
            return self.apply(gamma, values, job, |state, moved| {
                process.pairs(state).for_each(|pair| out[pair] = process.reward[pair] + moved);
            });
        }
        let rows = (0..process.states()).map(|state| {
            out.split_off_mut(..process.pairs(state).len()).expect("the lengths add up")
        });
        self.write_values(process, (gamma, values), rows, job, |choice, _| choice)
    }

    /// Writes each pair's value in its state's row, at `column(choice, action)`.
    fn write_values<'a>(
        &self,
        process: &Process,
        (gamma, values): (f64, &[f64]),
        rows: impl Iterator<Item = &'a mut [f64]>,
        job: &Job,
        column: impl Fn(usize, usize) -> usize + Sync,
    ) -> Result<()> {
        let shocks = &*self.shocks;
        let mut ordered: Vec<&mut [f64]> =
            shocks.order.iter().map(|_| Default::default()).collect();
        rows.zip(&shocks.places).for_each(|(row, &place)| ordered[place as usize] = row);
        self.sweep(gamma, values, &mut ordered, job, |states, expected, rows| {
            for (state, row) in states.iter().map(|&state| state as usize).zip(rows) {
                let (rewards, moves) = (&process.reward[process.pairs(state)], shocks.moves(state));
                let pairs = rewards.iter().zip(shocks.actions(state, rewards.len()));
                for (choice, (reward, &action)) in pairs.enumerate() {
                    let action = action as usize;
                    row[column(choice, action)] = reward + expected.at(moves[action]);
                }
            }
        })
    }
}

/// Writes `reward + γ · P · values` into a (states, actions) table, for the allowed pairs.
pub fn action_values(
    model: &Model,
    values: &[f64],
    gamma: f64,
    table: &mut [f64],
    job: &Job,
) -> Result<()> {
    let (process, rows) = (Process::of(model), table.chunks_mut(model.actions()));
    let shared = process.shared().expect("the model has shocks");
    shared.write_values(&process, (gamma, values), rows, job, |_, action| action)
}

/// The value and the first best choice of each of these states.
#[inline(always)]
fn choose<S: Simd>(
    simd: S,
    process: &Process,
    shocks: &Shocks,
    states: &[u32],
    expected: Expected,
    best: &mut [(f64, u32)],
) {
    let all_rewards = &*process.reward;
    for (at, (&state, best)) in states.iter().zip(best).enumerate() {
        if let Some(&later) = states.get(at + 1) {
            for reward in
                all_rewards[process.pairs(later as usize)].iter().take(PREFETCHED).step_by(LANES)
            {
                prefetch(Some(reward));
            }
        }
        let state = state as usize;
        let (rewards, first) = (&all_rewards[process.pairs(state)], shocks.first_move[state]);
        if let Expected::All(all) = expected
            && first != NOWHERE
            && rewards.len() >= LANES
        {
            *best = first_best_sum(simd, rewards, &all[first as usize..][..rewards.len()]);
            continue;
        }
        let (moves, actions) = (shocks.moves(state), shocks.actions(state, rewards.len()));
        let (mut most, mut leader) = (f64::NEG_INFINITY, 0);
        for (choice, (reward, &action)) in (0..).zip(rewards.iter().zip(actions)) {
            let value = reward + expected.at(moves[action as usize]);
            leader = std::hint::select_unpredictable(value > most, choice, leader);
            most = greater(value, most);
        }
        *best = (most, leader);
    }
}

/// The largest `a + b` and its first place, among a vector's worth or more.
#[inline(always)]
fn first_best_sum<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> (f64, u32) {
    let lanes = f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let (mut most, mut leaders, mut places) = (f64x8::splat(simd, f64::NEG_INFINITY), lanes, lanes);
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        let sums = f64x8::load_array_ref(simd, a) + f64x8::load_array_ref(simd, b);
        leaders = sums.simd_gt(most).select(places, leaders);
        (most, places) = (sums.max(most), places + LANES as f64);
    }
    // The last vector overlaps the one before.
    let last = a.len() - LANES;
    let sums = f64x8::from_slice(simd, &a[last..]) + f64x8::from_slice(simd, &b[last..]);
    leaders = sums.simd_gt(most).select(lanes + last as f64, leaders);
    most = sums.max(most);
    let best = most.reduce_max();
    let leader = most.simd_eq(best).select(leaders, f64x8::splat(simd, last as f64 + 7.0));
    (best, leader.reduce_min() as u32)
}
