//! Backward sweeps: backups in place, in a narrow band of states that moves out from the ends.
//!
//! A sweep in the order of the states may propagate a reward by only one step, so a long path needs
//! many. A band lets each layer of states converge before the layers beyond it read its values.

use super::graph::{self, NONE};
use super::process::Process;
use super::sweep::{Bellman, greater};
use crate::Result;
use crate::job::Job;
use crate::models::Pacer;

/// The most layers in the band, and so the most backups of a state in one sweep.
const WIDEST: usize = 24;

/// States, grouped by the fewest steps in which they can end or be absorbed.
pub struct Layers {
    states: Vec<u32>,
    starts: Vec<usize>,
}

impl Layers {
    /// `None` if the ends are so near that the band would hold most of the model.
    pub fn new(process: &Process, job: &Job) -> Result<Option<Self>> {
        let stays = |state, pair| process.row(pair).0.iter().all(|&to| to as usize == state);
        let absorbs = |state| process.pairs(state).all(|pair| stays(state, pair));
        let distances = graph::distances(process, &vec![true; process.reward.len()], absorbs, job)?;
        let reached = || distances.iter().filter(|&&distance| distance != NONE);
        let beyond = reached().max().map_or(0, |&most| most + 1);
        if (beyond as usize) < 2 * WIDEST || reached().count() < distances.len() / 2 {
            return Ok(None);
        }
        let layers = || distances.iter().map(|&distance| distance.min(beyond) as usize);
        let mut starts = vec![0; beyond as usize + 3];
        layers().for_each(|layer| starts[layer + 2] += 1);
        (2..starts.len()).for_each(|layer| starts[layer] += starts[layer - 1]);
        let mut states = vec![0; distances.len()];
        for (state, layer) in (0..).zip(layers()) {
            states[starts[layer + 1]] = state;
            starts[layer + 1] += 1;
        }
        starts.pop();
        Ok(Some(Self { states, starts }))
    }

    /// One sweep. A layer leaves the band once its values change by no more than `target`.
    pub fn sweep(
        &self,
        bellman: Bellman,
        values: &mut [f64],
        target: f64,
        job: &Job,
    ) -> Result<()> {
        let (count, mut pacer) = (self.starts.len() - 1, Pacer::new(job));
        let cost = bellman.process.outcome_count() / values.len();
        // Most backups only follow the pair that the last full one chose, which is far cheaper.
        let (mut tail, mut head, mut chosen) = (0, 0, vec![0; values.len()]);
        while tail < count {
            head += 1;
            let band = tail..head.min(count);
            for layer in band {
                let mut change = 0.0;
                let (age, span) = (head - layer, self.starts[layer]..self.starts[layer + 1]);
                let chooses = age <= 3 || age % 3 == 0;
                for (&state, chosen) in self.states[span.clone()].iter().zip(&mut chosen[span]) {
                    let all = bellman.process.pairs(state as usize);
                    let pairs = if chooses { all } else { *chosen..all.end.min(*chosen + 1) };
                    let (moved, best) = bellman.settle(state as usize, pairs, values);
                    (change, *chosen) = (greater(moved, change), best);
                    pacer.count(cost)?;
                }
                // Only its third backup shows how a layer reacts to a change in the next one.
                let settled = age >= if chooses && change <= target { 3 } else { WIDEST };
                tail += usize::from(layer == tail && settled);
            }
        }
        Ok(())
    }
}
