//! Merging each set of states among which one can move for ever at no reward (an end component).
//!
//! Its states share one value, that of its best way out. A set with no way out is an end.

use super::graph::{self, Components, NONE};
use super::process::{Process, ProcessBuilder};
use super::task::Solution;
use crate::Result;
use crate::job::Job;
use crate::models::Pacer;

/// The merged process keeps every state's number: one member holds all the ways out of its set,
/// and the others have no pairs.
pub struct Quotient {
    pub process: Process<'static>,
    components: Components,
    /// For each pair of `process`, the state and the choice that it came from.
    origins: Vec<(u32, u32)>,
}

impl Quotient {
    /// `None` if there is nothing to merge. If one `may_stay` for ever, every set is an end.
    pub fn new(source: &Process, may_stay: bool, job: &Job) -> Result<Option<Self>> {
        let components = graph::end_components(source, |_, pair| source.reward[pair] == 0.0, job)?;
        if !components.inside.contains(&true) {
            return Ok(None);
        }
        let (states, home) = (source.states(), |state| components.home(state));
        let mut origins = Vec::new();
        let mut leaves = vec![false; states];
        for state in (0..states).filter(|&state| !may_stay || components.of[state] == NONE) {
            let pairs = source.pairs(state).enumerate();
            for (choice, _) in pairs.filter(|&(_, pair)| !components.inside[pair]) {
                origins.push((state as u32, choice as u32));
                leaves[home(state)] = true;
            }
        }
        origins.sort_by_key(|&(state, _)| home(state as usize));
        let (mut builder, mut pacer) =
            (ProcessBuilder::new(source, source.outcome_count())?, Pacer::new(job));
        let mut waiting =
            origins.iter().map(|&(state, choice)| (state as usize, choice)).peekable();
        for merged in 0..states {
            while let Some((state, choice)) = waiting.next_if(|&(state, _)| home(state) == merged) {
                let pair = source.pairs(state).start + choice as usize;
                let target = |to| leaves[home(to)].then(|| home(to));
                pacer.count(builder.copy_pair(source, pair, target))?;
            }
            builder.end_state();
        }
        Ok(Some(Self { process: builder.finish(), components, origins }))
    }

    /// Whether a state of the source is terminal, or in a set that has no way out.
    pub fn is_end(&self, state: usize) -> bool {
        self.process.pairs(self.components.home(state)).is_empty()
    }

    /// Spreads a solution over the members, which all head for the one with the chosen way out.
    pub fn lift(&self, source: &Process, merged: Solution, job: &Job) -> Result<Solution> {
        let (mut solution, inside) = (self.spread(merged, NONE), &self.components.inside);
        let choices = &mut solution.choices;
        let distances = graph::distances(source, inside, |state| choices[state] != NONE, job)?;
        for (state, choice) in choices.iter_mut().enumerate().filter(|(_, c)| **c == NONE) {
            *choice = graph::approach(source, inside, &distances, state);
        }
        Ok(solution)
    }

    /// `lift` without its search of the graph: all the other members get the choice `others`.
    pub fn spread(&self, mut merged: Solution, others: u32) -> Solution {
        let states = self.process.states();
        let mut choices = vec![others; states];
        for pair in (0..states).filter_map(|s| self.process.chosen(s, merged.choices[s])) {
            let (state, choice) = self.origins[pair];
            choices[state as usize] = choice;
        }
        for row in merged.rows_mut() {
            (0..states).for_each(|state| row[state] = row[self.components.home(state)]);
        }
        Solution { choices, ..merged }
    }
}
