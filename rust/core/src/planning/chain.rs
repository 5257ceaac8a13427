//! The transitions of one choice in each state, packed for sweeping many times.

use std::borrow::Cow;
use std::sync::Mutex;

use super::process::{Process, SHARE, Stored, dot};
use super::shared::{Shared, afterstates};
use super::sweep::{Residual, greater, lesser};
use crate::job::Job;
use crate::models::Traits;
use crate::{Result, require};

/// Compressed rows, whose diagonal is kept apart in `stay` and is zero among the entries.
#[derive(Default)]
pub struct Chain {
    /// Each state has room for its longest row, so that a new choice moves no other row.
    starts: Vec<usize>,
    lengths: Vec<u32>,
    /// The sum of `lengths`.
    entries: usize,
    /// The choices that the rows were copied from.
    followed: Vec<u32>,
    next: Vec<u32>,
    probability: Vec<f64>,
    pub(super) stay: Vec<f64>,
    pub(super) reward: Vec<f64>,
    distinct: bool,
    /// In place of the rows, for a shared process. Its loops are not kept apart.
    shared: Option<Shared>,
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
        let lengths = starts.windows(2).map(|row| (row[1] - row[0]) as u32).collect();
        let entries = next.len();
        Ok(Self { starts, lengths, entries, next, probability, stay, ..Self::default() })
    }

    fn make_room(&mut self, process: &Process) {
        let (states, mut total) = (process.states(), 0);
        let ends = (0..states).map(|state| {
            total += process.longest_row(state);
            total
        });
        *self = Self {
            starts: std::iter::once(0).chain(ends).collect(),
            lengths: vec![0; states],
            entries: total,
            followed: vec![u32::MAX; states],
            next: vec![0; total],
            probability: vec![0.0; total],
            stay: vec![0.0; states],
            reward: vec![0.0; states],
            distinct: process.distinct,
            shared: None,
        };
    }

    /// Becomes the chain of these choices. The process must be the same in every call.
    pub(super) fn follow(&mut self, process: &Process, choices: &[u32], job: &Job) -> Result<()> {
        if let Some(shared) = process.shared() {
            let policy = shared.following(process.first_pairs(), choices, self.shared.take());
            let chosen = choices.iter().enumerate().map(|(s, &choice)| process.chosen(s, choice));
            self.reward.clear();
            self.reward.extend(chosen.map(|pair| pair.map_or(0.0, |pair| process.reward[pair])));
            self.stay.resize(choices.len(), 0.0);
            (self.entries, self.shared) = (policy.outcome_count(), Some(policy));
            return Ok(());
        }
        if self.followed.is_empty() {
            self.make_room(process);
        }
        let (share, starts, followed) = (self.share(), &self.starts, &self.followed);
        let (mut next, mut probability) = (&mut self.next[..], &mut self.probability[..]);
        let parts = self.stay.chunks_mut(share).zip(self.reward.chunks_mut(share));
        let parts = parts.zip(self.lengths.chunks_mut(share)).enumerate();
        let parts = parts.map(|(part, ((stay, reward), lengths))| {
            let first = part * share;
            let length = starts[first + stay.len()] - starts[first];
            let entries = next.split_off_mut(..length).zip(probability.split_off_mut(..length));
            (first, stay, reward, lengths, entries.expect("the lengths add up"))
        });
        job.for_each(parts, |(first, stays, rewards, lengths, (next, probability))| {
            let changed = |&place: &usize| choices[first + place] != followed[first + place];
            let chosen =
                |place| Some((place, process.chosen(first + place, choices[first + place])?));
            let changes: Vec<_> = (0..stays.len()).filter(changed).filter_map(chosen).collect();
            process.fetch(changes.iter().map(|&(_, pair)| pair));
            for (place, pair) in changes {
                let state = first + place;
                let (from, probabilities) = process.row(pair);
                let at = starts[state] - starts[first];
                let copied = &mut probability[at..at + from.len()];
                next[at..at + from.len()].copy_from_slice(from);
                copied.copy_from_slice(probabilities);
                stays[place] = take_stay(state, from, copied);
                (rewards[place], lengths[place]) = (process.reward[pair], from.len() as u32);
            }
            job.tick(0)
        })?;
        self.followed.copy_from_slice(choices);
        self.entries = self.lengths.iter().map(|&length| length as usize).sum();
        Ok(())
    }

    pub(super) fn shared(&self) -> Option<&Shared> {
        self.shared.as_ref()
    }

    /// A shared chain with its rows listed. Any more states than this one has are afterstates.
    pub(super) fn listed(&self, job: &Job) -> Result<Self> {
        let shared = self.shared.clone().expect("any other chain has its rows");
        let first_pair = shared.first_pairs();
        let rewards = vec![0.0; first_pair[self.states()]];
        let process = Process::sharing(shared, first_pair, rewards, Traits::default());
        let (plain, mut chain) = (afterstates::plain(&process, job)?, Self::default());
        chain.follow(&plain, &vec![0; plain.states()], job)?;
        Ok(chain)
    }

    pub fn states(&self) -> usize {
        self.stay.len()
    }

    /// The cost of a sweep, in multiplications.
    pub(super) fn size(&self) -> usize {
        self.entries + 2 * self.states()
    }

    fn share(&self) -> usize {
        (SHARE * self.states() / self.size().max(1)).max(1)
    }

    #[inline(always)]
    pub(super) fn row(&self, state: usize) -> (&[u32], &[f64]) {
        let span = self.starts[state]..self.starts[state] + self.lengths[state] as usize;
        (&self.next[span.clone()], &self.probability[span])
    }

    #[inline(always)]
    fn moved<T: Stored>(&self, state: usize, values: &[T]) -> f64 {
        let (next, probability) = self.row(state);
        dot(next, probability, values, self.distinct)
    }

    /// The value of a choice, to the bit as the process gives it, if its row is here unaltered.
    #[inline(always)]
    pub(super) fn value(
        &self,
        state: usize,
        choice: u32,
        gamma: f64,
        values: &[f64],
    ) -> Option<f64> {
        if self.followed.get(state) != Some(&choice) || self.stay[state] != 0.0 {
            return None;
        }
        Some(self.reward[state] + gamma * self.moved(state, values))
    }

    /// Sets `out[state] = finish(state, (P · values)[state])`, on threads.
    pub(super) fn apply<T: Stored>(
        &self,
        values: &[T],
        out: &mut [T],
        job: &Job,
        finish: impl Fn(usize, f64) -> f64 + Sync,
    ) -> Result<Residual> {
        if let Some(shared) = &self.shared {
            let widened = || values.iter().map(|&value| value.into()).collect::<Vec<f64>>().into();
            let doubles = T::as_doubles(values).map_or_else(widened, Cow::from);
            let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
            shared.apply(1.0, &doubles, job, |state, moved| {
                let (new, old) = (finish(state, moved), doubles[state]);
                out[state] = T::of(new);
                (low, high) = (lesser(low, new - old), greater(high, new - old));
            })?;
            return Ok(Residual { low, high, ..Residual::NONE });
        }
        let (share, total) = (self.share(), Mutex::new(Residual::NONE));
        job.for_each(out.chunks_mut(share).enumerate(), |(part, out)| {
            let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
            // Plain slices stay in registers, where fields would be read again after every write.
            let states = part * share..part * share + out.len();
            let (probability, distinct) = (&self.probability[..], self.distinct);
            let next = &self.next[..probability.len()];
            let rows = self.starts[states.clone()].iter().zip(&self.lengths[states.clone()]);
            let own = self.stay[states.clone()].iter().zip(&values[states.clone()]);
            for ((state, out), ((&first, &length), (stay, &old))) in
                states.zip(out).zip(rows.zip(own))
            {
                let (span, old) = (first..first + length as usize, old.into());
                let moved = dot(&next[span.clone()], &probability[span], values, distinct);
                let new = finish(state, moved + stay * old);
                (*out, low, high) = (T::of(new), lesser(low, new - old), greater(high, new - old));
            }
            let residual = Residual { low, high, ..Residual::NONE };
            total.lock().expect("no lock holder panics").merge(residual);
            job.tick(0)
        })?;
        Ok(total.into_inner().expect("no lock holder panics"))
    }

    /// One Gauss–Seidel sweep on `x = rhs + γ · P · x`. Returns the largest change.
    pub(super) fn relax(
        &self,
        gamma: f64,
        rhs: impl Fn(usize) -> f64,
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
                let new = scale * rhs(state) + (scale * gamma) * self.moved(state, x);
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
    // Most rows have no loop, which a scan in vectors shows.
    if !next.iter().fold(false, |found, &to| found | (to == state as u32)) {
        return 0.0;
    }
    let loops = next.iter().zip(probability).filter(|&(&to, _)| to as usize == state);
    loops.fold(0.0, |sum, (_, p)| sum + std::mem::take(p))
}
