//! Some of a process's states as a process of their own, given the values of the rest.

use super::components::MASKED;
use super::graph::NONE;
use super::process::Process;
use super::task::Solution;
use crate::job::Job;
use crate::models::Pacer;
use crate::{Result, memory};

/// From this many states, a part is worth numbering by its graph.
pub const LARGE: usize = 256;
/// The states whose rows are fetched from memory at once.
const AHEAD: usize = 64;

/// A step that leaves the part ends, and pays the value of the state that it leads to.
pub struct Part {
    pub process: Process<'static>,
    /// For each state of `process`, the one that it was in the source.
    members: Vec<u32>,
    /// For each pair of `process`, the choice that it was in the source.
    origins: Vec<u32>,
}

impl Part {
    /// Each of the `members` needs a pair that is not masked. `outside` gives the discounted value
    /// of any other state. `places` is scratch, and is `NONE` throughout before and after.
    pub fn new(
        source: &Process,
        members: Vec<u32>,
        outside: impl Fn(usize) -> f64,
        places: &mut [u32],
        job: &Job,
    ) -> Result<Self> {
        let pairs_of = |state: u32| {
            let pairs = (0u32..).zip(source.pairs(state as usize));
            pairs.filter(|&(_, pair)| source.reward[pair] != MASKED)
        };
        (0..).zip(&members).for_each(|(place, &state)| places[state as usize] = place);
        // A guess, since counting would read every row from memory twice.
        let share = |count: usize| {
            (count as f64 * members.len() as f64 / source.states() as f64) as usize
                + count.min(members.len())
        };
        let (pairs, outcomes) = (share(source.reward.len()), share(source.outcome_count()));
        let bytes = 12.0 * outcomes as f64 + 40.0 * pairs as f64 + 200.0 * members.len() as f64;
        memory::ensure(bytes, "a copy of these transitions", "use a smaller model")?;
        let (mut first_pair, mut first_outcome) = (vec![0], Vec::with_capacity(pairs + 1));
        let (mut continuing, mut origins) = (Vec::with_capacity(pairs), Vec::with_capacity(pairs));
        let (mut next, mut probability) =
            (Vec::with_capacity(outcomes), Vec::with_capacity(outcomes));
        let (mut rewards, mut row) = (Vec::with_capacity(pairs), Vec::new());
        let (mut can_end, mut is_summed, mut pacer) = (false, false, Pacer::new(job));
        for (place, &state) in members.iter().enumerate() {
            if place % AHEAD == 0 {
                let coming = members[place..].iter().take(AHEAD);
                source.fetch(coming.flat_map(|&state| pairs_of(state).map(|(_, pair)| pair)));
            }
            for (choice, pair) in pairs_of(state) {
                let (from, probabilities) = source.row(pair);
                let (mut ending, mut later) = (source.ending(pair), 0.0);
                row.clear();
                for (&to, &p) in from.iter().zip(probabilities) {
                    match places[to as usize] {
                        NONE => (ending, later) = (ending + p, later + p * outside(to as usize)),
                        place => row.push((place, p)),
                    }
                }
                row.sort_unstable_by_key(|&(place, _)| place);
                first_outcome.push(next.len());
                continuing.push(row.len() as u32);
                if ending > 0.0 {
                    can_end = true;
                    row.push((0, ending));
                }
                next.extend(row.iter().map(|&(place, _)| place));
                probability.extend(row.iter().map(|&(_, p)| p));
                is_summed |= later != 0.0 && source.reward[pair] != 0.0;
                rewards.push(source.reward[pair] + later);
                origins.push(choice);
                pacer.count(from.len())?;
            }
            first_pair.push(rewards.len());
        }
        first_outcome.push(next.len());
        members.iter().for_each(|&state| places[state as usize] = NONE);
        let mut process = Process::from_parts(
            first_pair,
            first_outcome,
            continuing,
            next,
            probability,
            rewards,
            source,
        );
        process.traits.can_end = can_end;
        process.reward_terms += usize::from(is_summed);
        Ok(Self { process, members, origins })
    }

    /// The members' entries of a vector by state of the source.
    pub fn lower(&self, values: &[f64]) -> Vec<f64> {
        self.members().map(|state| values[state]).collect()
    }

    pub fn members(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|&state| state as usize)
    }

    /// Writes the members' values and choices into a solution of the source.
    pub fn lift(&self, solved: &Solution, whole: &mut Solution) {
        for (place, state) in self.members().enumerate() {
            let pair = self.process.pairs(place).start + solved.choices[place] as usize;
            (whole.values[state], whole.choices[state]) =
                (solved.values[place], self.origins[pair]);
        }
    }
}

/// The process with only the pairs for which `keep(state, pair)` holds, and the rest masked.
pub fn masked<'a>(process: &'a Process, keep: impl Fn(usize, usize) -> bool) -> Process<'a> {
    let mut rewards = process.reward.to_vec();
    for state in 0..process.states() {
        process.pairs(state).filter(|&p| !keep(state, p)).for_each(|pair| rewards[pair] = MASKED);
    }
    let mut masked = process.with_rewards(rewards);
    (masked.traits, masked.reward_terms) = (process.traits, process.reward_terms);
    masked
}
