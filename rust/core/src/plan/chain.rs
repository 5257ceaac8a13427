//! The transitions of one choice in each state, packed for sweeping many times.

use std::sync::Mutex;

use super::process::{Process, SHARE, dot};
use super::sweep::{Residual, greater, lesser};
use crate::job::Job;
use crate::{Result, require};

/// Compressed rows, whose diagonal is kept apart in `stay` and is zero among the entries.
#[derive(Default)]
pub struct Chain {
    starts: Vec<usize>,
    next: Vec<u32>,
    probability: Vec<f64>,
    pub(super) stay: Vec<f64>,
    pub(super) reward: Vec<f64>,
    distinct: bool,
}

impl Chain {
    /// From compressed rows whose columns are in order.
    pub fn new(starts: Vec<usize>, next: Vec<u32>, mut probability: Vec<f64>) -> Result<Self> {
        let states = starts.len().saturating_sub(1);
        require!(
            starts.is_sorted()
                && starts.last() == Some(&next.len())
                && probability.len() == next.len()
                && next.iter().all(|&to| (to as usize) < states)
                && starts.windows(2).all(|row| next[row[0]..row[1]].is_sorted()),
            "the matrix is not well formed"
        );
        let stay = (0..states).map(|state| {
            let span = starts[state]..starts[state + 1];
            take_stay(state, &next[span.clone()], &mut probability[span])
        });
        let stay = stay.collect();
        Ok(Self { starts, next, probability, stay, reward: Vec::new(), distinct: false })
    }

    /// Becomes the chain of these choices.
    pub(super) fn follow(&mut self, process: &Process, choices: &[u32], job: &Job) -> Result<()> {
        let states = choices.len();
        self.starts.resize(states + 1, 0);
        self.stay.resize(states, 0.0);
        self.reward.resize(states, 0.0);
        self.distinct = process.distinct;
        let mut total = 0;
        for ((state, &choice), end) in choices.iter().enumerate().zip(&mut self.starts[1..]) {
            total += process.chosen(state, choice).map_or(0, |pair| process.row(pair).0.len());
            *end = total;
        }
        self.next.resize(total, 0);
        self.probability.resize(total, 0.0);

        let (share, starts) = (self.share(), &self.starts);
        let (mut next, mut probability) = (&mut self.next[..], &mut self.probability[..]);
        let parts = self.stay.chunks_mut(share).zip(self.reward.chunks_mut(share)).enumerate();
        let parts = parts.map(|(part, (stay, reward))| {
            let first = part * share;
            let length = starts[first + stay.len()] - starts[first];
            let entries = next.split_off_mut(..length).zip(probability.split_off_mut(..length));
            (first, stay, reward, entries.expect("the lengths add up"))
        });
        job.for_each(parts, |(first, stays, rewards, (next, probability))| {
            for ((state, stay), reward) in (first..).zip(stays).zip(rewards) {
                let Some(pair) = process.chosen(state, choices[state]) else { continue };
                let (from, chances) = process.row(pair);
                let at = starts[state] - starts[first];
                let copies = next[at..].iter_mut().zip(&mut probability[at..]);
                (*stay, *reward) = (0.0, process.reward[pair]);
                for ((to, p), (&from, &chance)) in copies.zip(from.iter().zip(chances)) {
                    let stays = from as usize == state;
                    (*to, *p) = (from, if stays { 0.0 } else { chance });
                    if stays {
                        *stay += chance;
                    }
                }
            }
            job.tick(0)
        })
    }

    pub fn states(&self) -> usize {
        self.stay.len()
    }

    /// The cost of a sweep, in multiplications.
    pub(super) fn size(&self) -> usize {
        self.next.len() + 2 * self.states()
    }

    fn share(&self) -> usize {
        (SHARE * self.states() / self.size().max(1)).max(1)
    }

    #[inline(always)]
    pub(super) fn row(&self, state: usize) -> (&[u32], &[f64]) {
        let span = self.starts[state]..self.starts[state + 1];
        (&self.next[span.clone()], &self.probability[span])
    }

    #[inline(always)]
    fn moved(&self, state: usize, values: &[f64]) -> f64 {
        let (next, probability) = self.row(state);
        dot(next, probability, values, self.distinct)
    }

    /// Sets `out[state] = finish(state, (P · values)[state])`, on threads.
    pub(super) fn apply(
        &self,
        values: &[f64],
        out: &mut [f64],
        job: &Job,
        finish: impl Fn(usize, f64) -> f64 + Sync,
    ) -> Result<Residual> {
        let (share, total) = (self.share(), Mutex::new(Residual::NONE));
        job.for_each(out.chunks_mut(share).enumerate(), |(part, out)| {
            let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
            for (state, out) in (part * share..).zip(out) {
                let old = values[state];
                *out = finish(state, self.moved(state, values) + self.stay[state] * old);
                (low, high) = (lesser(low, *out - old), greater(high, *out - old));
            }
            let residual = Residual { low, high, ..Residual::NONE };
            total.lock().expect("no lock holder panics").merge(residual);
            job.tick(0)
        })?;
        Ok(total.into_inner().expect("no lock holder panics"))
    }

    /// One Gauss–Seidel sweep on `x = side + γ · P · x`. Returns the largest change.
    pub(super) fn relax(
        &self,
        gamma: f64,
        side: impl Fn(usize) -> f64,
        x: &mut [f64],
        backward: bool,
        job: &Job,
    ) -> Result<f64> {
        let (states, share, mut largest) = (self.states(), self.share(), 0.0);
        for first in (0..states).step_by(share) {
            for place in first..states.min(first + share) {
                let state = if backward { states - 1 - place } else { place };
                // Scaled first, to keep the division out of the wait for the state before.
                let scale = 1.0 / (1.0 - gamma * self.stay[state]);
                let new = scale * side(state) + (scale * gamma) * self.moved(state, x);
                largest = greater(largest, (new - x[state]).abs());
                x[state] = new;
            }
            job.tick(0)?;
        }
        Ok(largest)
    }

    /// The share of the probability of moving that goes to a later state, in a sample of rows.
    pub(super) fn onward_share(&self) -> f64 {
        let (mut onward, mut all) = (0.0, f64::MIN_POSITIVE);
        for state in (0..self.states()).step_by((self.states() / 1000) | 1) {
            let (next, probability) = self.row(state);
            for (&to, p) in next.iter().zip(probability) {
                onward += if to as usize > state { *p } else { 0.0 };
                all += p;
            }
        }
        onward / all
    }
}

fn take_stay(state: usize, next: &[u32], probability: &mut [f64]) -> f64 {
    let loops = next.iter().zip(probability).filter(|&(&to, _)| to as usize == state);
    loops.fold(0.0, |sum, (_, p)| sum + std::mem::take(p))
}
