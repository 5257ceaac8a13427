//! The part of the state that is never in doubt, such as a robot's own position.
//!
//! States are split into blocks so that after the first step every belief lies within one, and so
//! that an action and an observation lead from a block to just one block. Vectors and points then
//! belong to a block, and are only as long as it is.

use std::mem::{swap, take};

use rustc_hash::FxHashMap;

use super::model::Pomdp;
use crate::Result;
use crate::job::Job;

pub struct Blocks {
    /// Each state's block.
    pub block: Vec<u32>,
    /// Each state's position among its block's members.
    pub place: Vec<u32>,
    pub members: Vec<Vec<u32>>,
}

impl Blocks {
    /// The finest such split, by congruence closure.
    pub fn of(pomdp: &Pomdp, job: &Job) -> Result<Self> {
        let states = pomdp.states();
        // The start is one more node, which is never merged.
        let mut classes = Classes {
            parent: (0..=states as u32).collect(),
            leads_to: vec![FxHashMap::default(); states + 1],
            count: states,
        };
        let starts = pomdp.first_belief().into_iter().map(|(state, _)| (states, state as usize));
        for (node, state) in starts.chain((0..states).zip(0..)) {
            if classes.count == 1 {
                break;
            }
            job.tick(0)?;
            for action in 0..pomdp.actions {
                for (next, _) in pomdp.next(state, action) {
                    for (observation, _) in pomdp.emits(action, next) {
                        classes.link(node as u32, (action as u32, observation as u32), next as u32);
                    }
                }
            }
        }
        let mut blocks = Self { block: Vec::new(), place: Vec::new(), members: Vec::new() };
        let mut numbers = vec![None; states];
        for state in 0..states as u32 {
            let block = *numbers[classes.find(state)].get_or_insert_with(|| {
                blocks.members.push(Vec::new());
                blocks.members.len() - 1
            });
            blocks.block.push(block as u32);
            blocks.place.push(blocks.members[block].len() as u32);
            blocks.members[block].push(state);
        }
        Ok(blocks)
    }

    /// The block of a belief that is known to lie within one.
    #[inline(always)]
    pub fn holding(&self, belief: &[(u32, f64)]) -> usize {
        self.block[belief[0].0 as usize] as usize
    }

    pub fn is_within_one(&self, belief: &[(u32, f64)]) -> bool {
        belief.iter().all(|&(state, _)| self.block[state as usize] as usize == self.holding(belief))
    }
}

/// A union–find forest. Each root has a state that each action and observation can lead it to.
struct Classes {
    parent: Vec<u32>,
    leads_to: Vec<FxHashMap<(u32, u32), u32>>,
    count: usize,
}

impl Classes {
    fn find(&mut self, mut node: u32) -> usize {
        while self.parent[node as usize] != node {
            self.parent[node as usize] = self.parent[self.parent[node as usize] as usize];
            node = self.parent[node as usize];
        }
        node as usize
    }

    fn link(&mut self, from: u32, step: (u32, u32), to: u32) {
        let from = self.find(from);
        let mut alike = Some((*self.leads_to[from].entry(step).or_insert(to), to));
        let mut waiting = Vec::new();
        while let Some((one, other)) = alike.take().or_else(|| waiting.pop()) {
            let (mut kept, mut merged) = (self.find(one), self.find(other));
            if kept == merged {
                continue;
            }
            if self.leads_to[kept].len() < self.leads_to[merged].len() {
                swap(&mut kept, &mut merged);
            }
            (self.parent[merged], self.count) = (kept as u32, self.count - 1);
            for (step, to) in take(&mut self.leads_to[merged]) {
                waiting.push((*self.leads_to[kept].entry(step).or_insert(to), to));
            }
        }
    }
}
