//! Action elimination: backups that skip the pairs that cannot be best, with the same result.
//!
//! If no value has risen by more than `d` since a pair was last valued, the pair has risen by at
//! most `γ · d`. When that leaves it short of its state's present choice, its row need not be read.

use std::hint::select_unpredictable;
use std::sync::Mutex;

use super::chain::Chain;
use super::process::Process;
use super::sweep::{Bellman, Residual, greater};
use crate::Result;
use crate::job::Job;

/// The states whose candidates are listed at once, in a list that stays in the nearest cache.
const BLOCK: usize = 256;

pub struct UpperBounds {
    /// By pair: its last computed value, less the `rise` at that time.
    marks: Vec<f64>,
    /// Grows in each backup by the most that the computed value of any pair can have grown.
    rise: f64,
    /// The values that the last backup read.
    seen: Vec<f64>,
}

impl UpperBounds {
    /// `None` where rows are so short, or choices so few, that skipping would save nothing.
    pub fn new(process: &Process) -> Option<Self> {
        let (pairs, states) = (process.reward.len(), process.states());
        let is_worth_it = process.outcome_count() >= 4 * pairs && pairs >= 2 * states;
        (is_worth_it && !process.is_shared()).then(|| Self {
            marks: process.reward.to_vec(),
            rise: 0.0,
            seen: vec![0.0; states],
        })
    }

    /// As [`Bellman::back_up`], for choices that are not fixed and a γ that never changes. Rows
    /// that `chain` holds are read there, where they lie side by side.
    pub fn back_up(
        &mut self,
        bellman: Bellman,
        chain: &Chain,
        values: &[f64],
        backed: &mut [f64],
        choices: &mut [u32],
        job: &Job,
    ) -> Result<Residual> {
        let process = bellman.process;
        self.observe(bellman, values);
        let (share, rise, total) = (process.share(), self.rise, Mutex::new(Residual::NONE));
        let mut marks = &mut self.marks[..];
        let parts = backed.chunks_mut(share).zip(choices.chunks_mut(share)).enumerate();
        let parts = parts.map(|(part, (backed, choices))| {
            let first = part * share;
            let pairs = process.pairs(first + backed.len() - 1).end - process.pairs(first).start;
            (first, backed, choices, marks.split_off_mut(..pairs).expect("the lengths add up"))
        });
        job.for_each(parts, |(first, backed, choices, marks)| {
            let origin = process.pairs(first).start;
            let mut part =
                Part { bellman, chain, values, rise, origin, marks, candidates: Vec::new() };
            let mut residual = Residual::NONE;
            let blocks = backed.chunks_mut(BLOCK).zip(choices.chunks_mut(BLOCK));
            for (first, (backed, choices)) in (first..).step_by(BLOCK).zip(blocks) {
                residual.merge(part.back_up(first, backed, choices));
            }
            total.lock().expect("no lock holder panics").merge(residual);
            job.tick(0)
        })?;
        Ok(total.into_inner().expect("no lock holder panics"))
    }

    fn observe(&mut self, Bellman { process, gamma, .. }: Bellman, values: &[f64]) {
        // An ending is a state whose value never changes.
        let mut most = [if process.traits.can_end { 0.0 } else { f64::NEG_INFINITY }; 4];
        let mut sizes = [0.0; 4];
        let mut note = |lane: usize, new: f64, old: f64| {
            most[lane] = greater(new - old, most[lane]);
            sizes[lane] = greater(new.abs() + old.abs(), sizes[lane]);
        };
        let ((new, new_tail), (old, old_tail)) =
            (values.as_chunks::<4>(), self.seen.as_chunks::<4>());
        new.iter().zip(old).for_each(|(new, old)| (0..4).for_each(|at| note(at, new[at], old[at])));
        new_tail.iter().zip(old_tail).for_each(|(&new, &old)| note(0, new, old));
        // Covers the rounding of both backups, of the marks and of this sum. The rounding that
        // comes with a large reward is allowed for where marks are compared.
        let size = self.rise.abs() + 2.0 * sizes.into_iter().fold(0.0, greater);
        let most = most.into_iter().fold(f64::NEG_INFINITY, greater);
        self.rise += gamma * most + 4.0 * process.rounding(size, size);
        self.seen.copy_from_slice(values);
    }
}

/// One thread's run of states, whose pairs start at `origin`.
struct Part<'a> {
    bellman: Bellman<'a>,
    chain: &'a Chain,
    values: &'a [f64],
    rise: f64,
    origin: usize,
    marks: &'a mut [f64],
    /// The place of a state in its block, and one of its choices.
    candidates: Vec<(u32, u32)>,
}

impl Part<'_> {
    /// Separate loops without branches on values let the reads of many rows overlap.
    fn back_up(&mut self, first: usize, backed: &mut [f64], choices: &mut [u32]) -> Residual {
        let Self { bellman, chain, values, rise, origin, .. } = *self;
        let Bellman { process, gamma, reward_shift, .. } = bellman;
        let mut earlier = [0; BLOCK];
        earlier[..choices.len()].copy_from_slice(choices);
        for ((state, best), &choice) in (first..).zip(&mut *backed).zip(&earlier) {
            *best = match chain.value(state, choice, gamma, values) {
                Some(value) => value,
                None => process
                    .chosen(state, choice)
                    .map_or(0.0, |pair| process.value(pair, gamma, values)),
            };
        }

        let pairs = process.pairs(first + backed.len() - 1).end - process.pairs(first).start;
        self.candidates.resize(pairs, (0, 0));
        let (listed, all_marks, mut count) = (&mut self.candidates[..], &mut *self.marks, 0);
        for (place, (&best, &choice)) in backed.iter().zip(&earlier).enumerate() {
            let pairs = process.pairs(first + place);
            let marks = &mut all_marks[pairs.start - origin..pairs.end - origin];
            let bar = best - rise - 8.0 * f64::EPSILON * best.abs();
            for (candidate, &mark) in (0..).zip(&*marks) {
                listed[count] = (place as u32, candidate);
                count += usize::from((mark >= bar) & (candidate != choice));
            }
            if let Some(mark) = marks.get_mut(choice as usize) {
                *mark = best - rise;
            }
        }

        let candidates = &self.candidates[..count];
        let pair_of = |place: u32, candidate: u32| {
            process.pairs(first + place as usize).start + candidate as usize
        };
        process.fetch(candidates.iter().map(|&(place, candidate)| pair_of(place, candidate)));
        for &(place, candidate) in candidates {
            let (best, choice) = (&mut backed[place as usize], &mut choices[place as usize]);
            let pair = pair_of(place, candidate);
            let value = process.value(pair, gamma, values);
            self.marks[pair - origin] = value - rise;
            let leads = (value > *best) | ((value == *best) & (candidate < *choice));
            *choice = select_unpredictable(leads, candidate, *choice);
            *best = greater(value, *best);
        }

        let mut residual = Residual::NONE;
        for (place, best) in backed.iter_mut().enumerate() {
            if !process.pairs(first + place).is_empty() {
                *best += reward_shift;
                residual.note(values[first + place], *best, choices[place] != earlier[place]);
            }
        }
        residual
    }
}
