//! A process with only some of another's pairs.

use super::process::{Process, ProcessBuilder};
use crate::Result;
use crate::job::Job;
use crate::models::Pacer;

/// States keep their numbers. Arriving at one that is left without pairs is an ending.
pub struct Subset {
    pub process: Process<'static>,
    /// For each pair of `process`, the choice that it was in the source.
    origins: Vec<u32>,
}

impl Subset {
    pub fn new(source: &Process, kept: &[bool], job: &Job) -> Result<Self> {
        let states = 0..source.states();
        let goes_on: Vec<bool> =
            states.clone().map(|s| kept[source.pairs(s)].contains(&true)).collect();
        let rows = states.clone().flat_map(|state| {
            let pairs = source.pairs(state).filter(|&pair| kept[pair]);
            pairs.map(move |pair| match source.shared() {
                Some(shared) => shared.shocks.row(shared.shocks.rows[state]).0.len() + 1,
                None => source.row(pair).0.len() + 1,
            })
        });
        let (mut builder, mut pacer) = (ProcessBuilder::new(source, rows.sum())?, Pacer::new(job));
        let mut origins = Vec::new();
        for state in states {
            for (choice, pair) in (0..).zip(source.pairs(state)).filter(|&(_, pair)| kept[pair]) {
                pacer.count(builder.copy_pair(source, pair, |to| goes_on[to].then_some(to)))?;
                origins.push(choice);
            }
            builder.end_state();
        }
        Ok(Self { process: builder.finish(), origins })
    }

    /// Writes choices among the kept pairs as the source's. A state that has none is left alone.
    pub fn lift(&self, choices: &[u32], lifted: &mut [u32]) {
        for (state, (&choice, lifted)) in choices.iter().zip(lifted).enumerate() {
            if let Some(pair) = self.process.chosen(state, choice) {
                *lifted = self.origins[pair];
            }
        }
    }

    /// The reverse of `lift`, for choices whose pairs were kept.
    pub fn lower(&self, choices: &[u32]) -> Vec<u32> {
        let lower = |(state, choice): (usize, &u32)| {
            self.origins[self.process.pairs(state)].binary_search(choice).unwrap_or(0) as u32
        };
        choices.iter().enumerate().map(lower).collect()
    }
}
