//! Bellman backups over every state.

use std::ops::Range;
use std::sync::Mutex;

use super::process::{Process, dot};
use super::task::Solution;
use crate::Result;
use crate::job::Job;

/// What one sweep did to the states that have pairs.
#[derive(Clone, Copy, Debug)]
pub struct Residual {
    /// The least and the greatest change of a value.
    pub low: f64,
    pub high: f64,
    /// The largest size of a value before the sweep.
    pub before: f64,
    /// The least and the greatest value after it.
    pub least: f64,
    pub most: f64,
    /// The states whose choice changed.
    pub switched: usize,
}

impl Residual {
    pub const NONE: Self = Self {
        low: f64::INFINITY,
        high: f64::NEG_INFINITY,
        before: 0.0,
        least: f64::INFINITY,
        most: f64::NEG_INFINITY,
        switched: 0,
    };

    #[inline(always)]
    pub fn note(&mut self, old: f64, new: f64, switched: bool) {
        let (change, before, switched) = (new - old, old.abs(), usize::from(switched));
        self.merge(Self { low: change, high: change, before, least: new, most: new, switched });
    }

    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        *self = Self {
            low: lesser(self.low, other.low),
            high: greater(self.high, other.high),
            before: greater(self.before, other.before),
            least: lesser(self.least, other.least),
            most: greater(self.most, other.most),
            switched: self.switched + other.switched,
        };
    }

    pub fn after(&self) -> f64 {
        self.most.max(-self.least).max(0.0)
    }

    pub fn largest(&self) -> f64 {
        self.high.max(-self.low).max(0.0)
    }

    pub fn span(&self) -> f64 {
        (self.high - self.low).max(0.0)
    }
}

// One instruction each, which `f64::min` and `f64::max` are not.
#[inline(always)]
pub fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[inline(always)]
pub fn greater(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
pub fn first_best(values: &[f64]) -> (f64, u32) {
    (0..).zip(values).fold((f64::NEG_INFINITY, 0), |(best, leader), (choice, &value)| {
        (greater(value, best), std::hint::select_unpredictable(value > best, choice, leader))
    })
}

/// The operator `v ↦ max (reward + reward_shift + γ · P · v)`.
#[derive(Clone, Copy)]
pub struct Bellman<'a> {
    pub process: &'a Process<'a>,
    pub gamma: f64,
    pub reward_shift: f64,
    /// Whether the choices stay as they are.
    pub fixed: bool,
}

impl Bellman<'_> {
    /// Makes a solution's choices greedy. Returns its residual, and the rounding of that.
    pub fn check(
        process: &Process,
        gamma: f64,
        solution: &mut Solution,
        job: &Job,
    ) -> Result<(Residual, f64)> {
        let bellman = Bellman { process, gamma, reward_shift: 0.0, fixed: false };
        let mut backed = vec![0.0; process.states()];
        let residual =
            bellman.back_up(&solution.values, &mut backed, &mut solution.choices, job)?;
        solution.iterations += 1;
        Ok((residual, process.rounding(residual.before, residual.after())))
    }

    /// Backs `values` up into `backed`, and makes the first best choice in each state.
    pub fn back_up(
        self,
        values: &[f64],
        backed: &mut [f64],
        choices: &mut [u32],
        job: &Job,
    ) -> Result<Residual> {
        if let Some(shared) = self.process.shared() {
            return shared.back_up(self, values, backed, choices, job);
        }
        let (share, total) = (self.process.share(), Mutex::new(Residual::NONE));
        let parts = backed.chunks_mut(share).zip(choices.chunks_mut(share)).enumerate();
        job.for_each(parts, |(part, (backed, choices))| {
            let first = part * share;
            let residual = self.back_up_part(first, values, backed, choices);
            total.lock().expect("no lock holder panics").merge(residual);
            job.tick(0)
        })?;
        Ok(total.into_inner().expect("no lock holder panics"))
    }

    #[inline(never)]
    fn back_up_part(
        self,
        first: usize,
        values: &[f64],
        backed: &mut [f64],
        choices: &mut [u32],
    ) -> Residual {
        let (process, mut residual) = (self.process, Residual::NONE);
        let all = process.pairs(first).start..process.pairs(first + backed.len() - 1).end;
        let mut q = Vec::new();
        if !self.fixed {
            q.resize(all.len(), 0.0);
            process.values(all.clone(), self.gamma, values, &mut q);
        }
        for ((state, backed), choice) in (first..).zip(backed).zip(choices) {
            let pairs = process.pairs(state);
            if pairs.is_empty() {
                *backed = 0.0;
                continue;
            }
            let (best, chosen) = if self.fixed {
                (process.value(pairs.start + *choice as usize, self.gamma, values), *choice)
            } else {
                first_best(&q[pairs.start - all.start..pairs.end - all.start])
            };
            *backed = best + self.reward_shift;
            residual.note(values[state], *backed, chosen != *choice);
            *choice = chosen;
        }
        residual
    }

    /// A sweep each way in which every state sees the newest values, and its own loop in full. It
    /// propagates a value along a whole path at once. A shared process goes without, since each
    /// new value would call for new expectations.
    pub fn sweep_in_place(self, values: &mut [f64], job: &Job) -> Result<()> {
        if self.process.is_shared() {
            return Ok(());
        }
        let (states, share) = (values.len(), self.process.share());
        let mut until_tick = share;
        for state in (0..states).rev().chain(0..states) {
            self.settle(state, self.process.pairs(state), values);
            until_tick -= 1;
            if until_tick == 0 {
                until_tick = share;
                job.tick(0)?;
            }
        }
        Ok(())
    }

    /// Backs one state up in place, by the best of these `pairs`. Returns the size of the change,
    /// and that pair.
    #[inline(always)]
    pub fn settle(self, state: usize, pairs: Range<usize>, values: &mut [f64]) -> (f64, usize) {
        let (mut best, mut leader) = (f64::NEG_INFINITY, pairs.start);
        for pair in pairs {
            let (next, probability) = self.process.row(pair);
            let gained = self.process.reward[pair] + self.reward_shift;
            let loops = match *next {
                [a] => a as usize == state,
                [a, b] => (a as usize == state) | (b as usize == state),
                [a, b, c] => (a as usize == state) | (b as usize == state) | (c as usize == state),
                _ => true,
            };
            let value = if loops {
                // Its own loop counts in full.
                let (mut stay, mut moved) = (0.0, 0.0);
                for (&to, &p) in next.iter().zip(probability) {
                    if to as usize == state {
                        stay += p;
                    } else {
                        moved += p * values[to as usize];
                    }
                }
                let (gained, leaves) = (gained + self.gamma * moved, 1.0 - self.gamma * stay);
                match leaves > 1e-12 {
                    true if stay == 0.0 => gained,
                    true => gained / leaves,
                    false => continue,
                }
            } else {
                gained + self.gamma * dot(next, probability, values, false)
            };
            leader = std::hint::select_unpredictable(value > best, pair, leader);
            best = greater(value, best);
        }
        if best.is_finite() {
            ((std::mem::replace(&mut values[state], best) - best).abs(), leader)
        } else {
            (0.0, leader)
        }
    }
}
