//! A decision process as the solvers read it: a model's own arrays, or rows derived from them.

use std::borrow::Cow;
use std::ops::Range;

use super::shared::Shared;
use crate::job::Job;
use crate::models::{Model, Traits, locate};
use crate::simd::{self, LANES};
use crate::{Result, dispatch, memory};

/// The outcomes that one task of a sweep reads.
pub const SHARE: usize = 1 << 16;

/// Laid out like a [`Model`]. No outcome continues into a state that has no pairs.
///
/// A [`Shared`] one lists no outcomes, so `row`, `fetch`, `longest_row` and `values` are not for it.
#[derive(Clone)]
pub struct Process<'a> {
    first_pair: Cow<'a, [usize]>,
    first_outcome: Cow<'a, [usize]>,
    continuing: Cow<'a, [u32]>,
    next: Cow<'a, [u32]>,
    probability: Cow<'a, [f64]>,
    pub reward: Cow<'a, [f64]>,
    pub traits: Traits,
    /// How many terms were added up to make a reward.
    pub reward_terms: usize,
    /// Whether no pair lists a next state twice.
    pub distinct: bool,
    shared: Option<Shared>,
}

impl<'a> Process<'a> {
    pub fn of(model: &'a Model) -> Self {
        let by_pair = model.reward.is_empty();
        Self {
            first_pair: Cow::from(&model.first_pair),
            first_outcome: Cow::from(&model.first_outcome),
            continuing: Cow::from(&model.pair_continuing),
            next: Cow::from(&model.next),
            probability: Cow::from(&model.probability),
            reward: Cow::from(model.expected_rewards()),
            traits: model.traits,
            reward_terms: if by_pair { 0 } else { model.traits.longest },
            distinct: !model.has_repeats,
            shared: model.shocks.as_ref().map(|shocks| Shared::of_model(shocks, &model.first_pair)),
        }
    }

    /// With exact rewards, until the caller says otherwise.
    pub fn sharing(
        shared: Shared,
        first_pair: Vec<usize>,
        reward: Vec<f64>,
        traits: Traits,
    ) -> Process<'static> {
        Process {
            first_pair: first_pair.into(),
            first_outcome: Cow::default(),
            continuing: Cow::default(),
            next: Cow::default(),
            probability: Cow::default(),
            reward: reward.into(),
            traits,
            reward_terms: 0,
            distinct: true,
            shared: Some(shared),
        }
    }

    /// From arrays laid out as a model's, with rewards and rows as exact as those of `like`.
    pub fn from_parts(
        first_pair: Vec<usize>,
        first_outcome: Vec<usize>,
        continuing: Vec<u32>,
        next: Vec<u32>,
        probability: Vec<f64>,
        reward: Vec<f64>,
        like: &Process,
    ) -> Process<'static> {
        Process {
            first_pair: first_pair.into(),
            first_outcome: first_outcome.into(),
            continuing: continuing.into(),
            next: next.into(),
            probability: probability.into(),
            reward: reward.into(),
            traits: like.traits,
            reward_terms: like.reward_terms,
            distinct: like.distinct,
            shared: None,
        }
    }

    /// Whether pairs share their rows, so that walking each would cost the expanded size.
    pub fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    pub fn shared(&self) -> Option<&Shared> {
        self.shared.as_ref()
    }

    /// By state, and one more.
    pub fn first_pairs(&self) -> &[usize] {
        &self.first_pair
    }

    /// The same transitions, with rewards that count as exact.
    pub fn with_rewards(&self, reward: Vec<f64>) -> Process<'_> {
        Process {
            first_pair: Cow::from(&*self.first_pair),
            first_outcome: Cow::from(&*self.first_outcome),
            continuing: Cow::from(&*self.continuing),
            next: Cow::from(&*self.next),
            probability: Cow::from(&*self.probability),
            reward: reward.into(),
            traits: Traits { cancelled: 0.0, ..self.traits },
            reward_terms: 0,
            distinct: self.distinct,
            shared: self.shared.clone(),
        }
    }

    /// The same, except that every pair of these states ends at once, and pays `prize`.
    pub fn ending_in(&self, ends: &[bool], prize: f64) -> Process<'_> {
        let (mut reward, mut continuing) = (self.reward.to_vec(), self.continuing.to_vec());
        let mut traits = self.traits;
        for state in (0..ends.len()).filter(|&state| ends[state]) {
            reward[self.pairs(state)].fill(prize);
            continuing[self.pairs(state)].fill(0);
            traits.can_end = true;
        }
        let (continuing, reward_terms) = (continuing.into(), self.reward_terms);
        Process { continuing, traits, reward_terms, ..self.with_rewards(reward) }
    }

    pub fn states(&self) -> usize {
        self.first_pair.len() - 1
    }

    pub fn outcome_count(&self) -> usize {
        self.shared.as_ref().map_or(self.next.len(), Shared::outcome_count)
    }

    #[inline(always)]
    pub fn pairs(&self, state: usize) -> Range<usize> {
        self.first_pair[state]..self.first_pair[state + 1]
    }

    /// The pair that a state's choice stands for, unless the state has none.
    #[inline(always)]
    pub fn chosen(&self, state: usize, choice: u32) -> Option<usize> {
        self.pairs(state).nth(choice as usize)
    }

    pub fn has_choices(&self) -> bool {
        (0..self.states()).any(|state| self.pairs(state).len() > 1)
    }

    /// The next states and probabilities of the outcomes that do not end.
    #[inline(always)]
    pub fn row(&self, pair: usize) -> (&[u32], &[f64]) {
        let first = self.first_outcome[pair];
        let span = first..first + self.continuing[pair] as usize;
        (&self.next[span.clone()], &self.probability[span])
    }

    /// Prefetches the rows of these pairs. A loop this short has many reads under
    /// way at once, where one that also used the rows would wait for each in turn.
    #[inline(always)]
    pub fn fetch(&self, pairs: impl Iterator<Item = usize>) {
        let (firsts, next, probability) = (&*self.first_outcome, &*self.next, &*self.probability);
        let read = |pair: usize| {
            // Every pair has an outcome.
            let (first, last) = (firsts[pair], firsts[pair + 1] - 1);
            u64::from(next[first]) ^ probability[first].to_bits() ^ probability[last].to_bits()
        };
        std::hint::black_box(pairs.fold(0, |sum, pair| sum ^ read(pair)));
    }

    /// The most outcomes that do not end, among a state's pairs.
    pub fn longest_row(&self, state: usize) -> usize {
        self.continuing[self.pairs(state)].iter().fold(0, |most, &length| length.max(most)) as usize
    }

    /// The probability that a pair ends the episode.
    pub fn ending(&self, pair: usize) -> f64 {
        if let Some(shared) = &self.shared {
            return if self.traits.can_end {
                shared.ending(locate(&self.first_pair, pair))
            } else {
                0.0
            };
        }
        let first = self.first_outcome[pair] + self.continuing[pair] as usize;
        self.probability[first..self.first_outcome[pair + 1]].iter().fold(0.0, |sum, p| sum + p)
    }

    #[inline(always)]
    pub fn value(&self, pair: usize, gamma: f64, values: &[f64]) -> f64 {
        if gamma == 0.0 {
            return self.reward[pair];
        }
        if self.shared.is_some() {
            return self.reward[pair] + gamma * self.shared_expectation(pair, values);
        }
        let (next, probability) = self.row(pair);
        self.reward[pair] + gamma * dot(next, probability, values, self.distinct)
    }

    #[cold]
    #[inline(never)]
    fn shared_expectation(&self, pair: usize, values: &[f64]) -> f64 {
        let shared = self.shared.as_ref().expect("the caller has checked");
        shared.expectation(locate(&self.first_pair, pair), values)
    }

    /// `value` for a run of pairs, in a loop short enough to keep all that it needs in registers.
    #[inline(never)]
    pub fn values(&self, pairs: Range<usize>, gamma: f64, values: &[f64], out: &mut [f64]) {
        out.copy_from_slice(&self.reward[pairs.clone()]);
        if gamma == 0.0 {
            return;
        }
        let (probability, distinct) = (&*self.probability, self.distinct);
        let next = &self.next[..probability.len()];
        let rows = self.first_outcome[pairs.clone()].iter().zip(&self.continuing[pairs]);
        for (out, (&first, &length)) in out.iter_mut().zip(rows) {
            let span = first..first + length as usize;
            *out += gamma * dot(&next[span.clone()], &probability[span], values, distinct);
        }
    }

    /// `value` for every pair, on threads.
    pub fn all_values(&self, gamma: f64, values: &[f64], out: &mut [f64], job: &Job) -> Result<()> {
        if let Some(shared) = &self.shared {
            return shared.all_values(self, gamma, values, out, job);
        }
        let share = (SHARE * out.len() / self.outcome_count().max(1)).max(1);
        job.for_each(out.chunks_mut(share).enumerate(), |(part, out)| {
            self.values(part * share..part * share + out.len(), gamma, values, out);
            job.tick(0)
        })
    }

    /// The states that one task of a sweep takes.
    pub fn share(&self) -> usize {
        (SHARE * self.states() / (self.outcome_count() + self.states())).max(1)
    }

    /// An upper limit on what a search holds, factors aside.
    pub fn working_bytes(&self) -> f64 {
        let longest = (self.states() * self.traits.longest).min(self.next.len());
        170.0 * self.states() as f64 + 12.0 * longest as f64 + 16.0 * self.reward.len() as f64
    }

    /// The most by which a computed backup, or its residual, differs from the exact one of a model
    /// whose rows sum to exactly 1. `before` and `after` are the largest sizes of the values.
    ///
    /// A row of n terms sums to 1 within 1.5 n ε, and adding it up costs 0.5 n ε. A pair that is
    /// not the best may have a larger reward, and error, but falls short by more than that adds.
    pub fn rounding(&self, before: f64, after: f64) -> f64 {
        let reward = before + after + self.traits.cancelled;
        let sums = self.traits.longest as f64 * before + self.reward_terms as f64 * reward;
        let underflow = if reward > 0.0 { f64::MIN_POSITIVE } else { 0.0 };
        f64::EPSILON * (2.0 * sums + 3.0 * (before + after)) + underflow
    }
}

/// What a vector of values is stored in. Sums are always taken in double precision.
pub trait Stored: Copy + Into<f64> + Send + Sync {
    /// The share of a residual below which sweeps in this type make no headway.
    const RESOLUTION: f64;
    fn of(value: f64) -> Self;
    fn as_doubles(values: &[Self]) -> Option<&[f64]>;
}

impl Stored for f64 {
    const RESOLUTION: f64 = 0.0;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn as_doubles(values: &[Self]) -> Option<&[f64]> {
        Some(values)
    }
}

impl Stored for f32 {
    const RESOLUTION: f64 = 1e-5;
    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
    #[inline(always)]
    fn as_doubles(_: &[Self]) -> Option<&[f64]> {
        None
    }
}

/// `Σ probability · values[next]`, where `next` is sorted, and has no repeats if `distinct`.
#[inline(always)]
pub fn dot<T: Stored>(next: &[u32], probability: &[f64], values: &[T], distinct: bool) -> f64 {
    let term = |to: u32, p: f64| p * values[to as usize].into();
    match (next, probability, T::as_doubles(values)) {
        (&[a], &[p], _) => term(a, p),
        (&[a, b], &[p, q], _) => term(a, p) + term(b, q),
        (&[a, b, c], &[p, q, r], _) => term(a, p) + term(b, q) + term(c, r),
        (&[first, .., last], _, Some(values))
            if next.len() >= 2 * LANES && distinct && (last - first) as usize + 1 == next.len() =>
        {
            inner(probability, &values[first as usize..=last as usize])
        }
        _ => {
            let (places, rest) = next.as_chunks::<4>();
            let (probabilities, tail) = probability.as_chunks::<4>();
            let mut sum = rest.iter().zip(tail).fold(0.0, |sum, (&to, &p)| sum + term(to, p));
            for (&[a, b, c, d], &[p, q, r, s]) in places.iter().zip(probabilities) {
                sum += (term(a, p) + term(b, q)) + (term(c, r) + term(d, s));
            }
            sum
        }
    }
}

/// The largest magnitude, or NaN if there is one.
pub fn largest(values: &[f64]) -> f64 {
    dispatch!(simd::level(), _simd => {
        // Magnitudes order as their bits do, with NaN last.
        let mut most = 0;
        for value in values {
            most = most.max(value.abs().to_bits() as i64);
        }
        f64::from_bits(most as u64)
    })
}

/// The inner product, in lanes that the compiler can make vectors of.
#[inline(never)]
pub fn inner(a: &[f64], b: &[f64]) -> f64 {
    dispatch!(simd::level(), simd => inner_in_lanes(a, b))
}

#[inline(always)]
fn inner_in_lanes(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_tail), (b, b_tail)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let tail: f64 = a_tail.iter().zip(b_tail).map(|(a, b)| a * b).sum();
    let [a, b, c, d, e, f, g, h] = sums;
    ((a + e) + (c + g)) + ((b + f) + (d + h)) + tail
}

/// Makes a process pair by pair and state by state.
pub struct ProcessBuilder {
    process: Process<'static>,
    /// The outcomes of the pair in hand that continue, in any order and with any repeats.
    pub row: Vec<(u32, f64)>,
    keys: Vec<u64>,
    spare: Vec<(u32, f64)>,
}

impl ProcessBuilder {
    /// Starts a process with rewards as exact as those of `source`, and at most so many outcomes.
    pub fn new(source: &Process, outcomes: usize) -> Result<Self> {
        let bytes = 2.0 * (12.0 * outcomes as f64 + 40.0 * source.states() as f64);
        memory::ensure(bytes, "a copy of these transitions", "use a smaller model")?;
        let process = Process {
            first_pair: vec![0].into(),
            first_outcome: vec![0].into(),
            continuing: Vec::new().into(),
            next: Vec::with_capacity(outcomes).into(),
            probability: Vec::with_capacity(outcomes).into(),
            reward: Vec::new().into(),
            traits: Traits { can_end: false, ..source.traits },
            reward_terms: source.reward_terms,
            distinct: true,
            shared: None,
        };
        Ok(Self { process, row: Vec::new(), keys: Vec::new(), spare: Vec::new() })
    }

    /// Adds a pair of `source`, whose outcomes go to `target(next)` or else end. Returns their number.
    pub fn copy_pair(
        &mut self,
        source: &Process,
        pair: usize,
        target: impl Fn(usize) -> Option<usize>,
    ) -> usize {
        if let Some(shared) = &source.shared {
            let (state, choice) = locate(&source.first_pair, pair);
            let (mut ending, mut count) = (0.0, 0);
            shared.each_move(state, choice, |x, share| {
                // A sum for each move: one over all their outcomes would round more than is allowed for.
                let mut lost = 0.0;
                for (to, p) in shared.outcomes(state, x) {
                    count += 1;
                    match to.and_then(&target) {
                        Some(to) => self.row.push((to as u32, share * p)),
                        None => lost += p,
                    }
                }
                ending += share * lost;
            });
            self.end_pair(source.reward[pair], ending);
            return count;
        }
        let ((next, probability), mut ending) = (source.row(pair), source.ending(pair));
        for (&to, &p) in next.iter().zip(probability) {
            match target(to as usize) {
                Some(to) => self.row.push((to as u32, p)),
                None => ending += p,
            }
        }
        self.end_pair(source.reward[pair], ending);
        next.len()
    }

    pub fn end_pair(&mut self, reward: f64, ending: f64) {
        let Self { process, row, keys, spare } = self;
        if !(16..1 << 32).contains(&(row.len() as u64)) || row.is_sorted_by_key(|&(next, _)| next) {
            row.sort_by_key(|&(next, _)| next);
        } else {
            // The same order, but sooner: whole words are sorted with no branch on their values.
            keys.clear();
            keys.extend(row.iter().zip(0..).map(|(&(next, _), at)| u64::from(next) << 32 | at));
            keys.sort_unstable();
            spare.clear();
            spare.extend(keys.iter().map(|&key| row[key as u32 as usize]));
            std::mem::swap(row, spare);
        }
        row.dedup_by(|later, kept| {
            kept.1 += if later.0 == kept.0 { later.1 } else { 0.0 };
            later.0 == kept.0
        });
        process.continuing.to_mut().push(row.len() as u32);
        if ending > 0.0 {
            process.traits.can_end = true;
            row.push((0, ending));
        }
        process.next.to_mut().extend(row.iter().map(|&(next, _)| next));
        process.probability.to_mut().extend(row.drain(..).map(|(_, probability)| probability));
        process.first_outcome.to_mut().push(process.next.len());
        process.reward.to_mut().push(reward);
    }

    pub fn end_state(&mut self) {
        self.process.first_pair.to_mut().push(self.process.reward.len());
    }

    pub fn finish(self) -> Process<'static> {
        self.process
    }
}
