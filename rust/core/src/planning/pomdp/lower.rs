//! The lower bound: the best of a set of α-vectors.
//!
//! Each vector is at most the value of taking its action and then earning its successors, and is
//! kept only along with them. So acting as the best vector does, at every step, earns the bound.

use super::blocks::Blocks;
use super::model::Pomdp;
use crate::{dispatch, simd};

/// The vectors that one pass over a belief scores.
const WIDTH: usize = 16;

pub struct AlphaVector {
    action: u32,
    block: u32,
    /// By place in the block. Empty once nothing needs it.
    values: Vec<f64>,
    successors: Vec<u32>,
    /// A later vector that is nowhere worse, and so stands in for this one.
    dominated_by: Option<u32>,
}

/// The best vector found for a belief.
#[derive(Clone, Copy)]
pub struct Best {
    pub value: f64,
    pub vector: u32,
    /// Vectors before this one have been tried.
    tried: u32,
}

impl Best {
    pub const NONE: Self = Self { value: f64::NEG_INFINITY, vector: 0, tried: 0 };
}

/// The vectors of one block that are tried for its beliefs.
#[derive(Default)]
struct Pool {
    /// In ascending order.
    vectors: Vec<u32>,
    /// For each group of vectors, their values at each place.
    columns: Vec<[f64; WIDTH]>,
}

impl Pool {
    fn push(&mut self, id: u32, values: &[f64]) {
        let (group, lane) = (self.vectors.len() / WIDTH, self.vectors.len() % WIDTH);
        self.columns.resize((group + 1) * values.len(), [f64::NEG_INFINITY; WIDTH]);
        let columns = &mut self.columns[group * values.len()..];
        columns.iter_mut().zip(values).for_each(|(column, &value)| column[lane] = value);
        self.vectors.push(id);
    }
}

/// A policy: the vectors of each block in turn.
#[derive(Default)]
pub struct AlphaVectors {
    /// Each state's block.
    pub blocks: Vec<u32>,
    /// How many vectors each block has.
    pub counts: Vec<u32>,
    pub actions: Vec<u32>,
    /// Each vector's values at its block's states, in their order.
    pub values: Vec<f64>,
}

pub struct LowerBound {
    /// First come those that repeat one action for ever, which are one another's successors.
    vectors: Vec<AlphaVector>,
    blind: u32,
    pools: Vec<Pool>,
    /// The best vector for each state, if that is known for sure.
    pub corners: Vec<Best>,
}

impl LowerBound {
    /// `guesses` are about the values of repeating each action, as (actions, states).
    pub fn new(pomdp: &Pomdp, blocks: &Blocks, guesses: &[f64], rounding: f64) -> Self {
        let mut bound = Self {
            vectors: Vec::new(),
            blind: (pomdp.actions * blocks.members.len()) as u32,
            pools: blocks.members.iter().map(|_| Pool::default()).collect(),
            corners: vec![Best::NONE; pomdp.states()],
        };
        for (action, guess) in (0..).zip(guesses.chunks(pomdp.states())) {
            let excess = |state| guess[state] - pomdp.backup(state, action as usize, guess);
            let excess = (0..guess.len()).map(excess).fold(0.0, f64::max);
            let shift = (excess + 2.0 * rounding) / (1.0 - pomdp.gamma);
            for (block, members) in (0..).zip(&blocks.members) {
                let values = members.iter().map(|&state| guess[state as usize] - shift).collect();
                let successors = Vec::new();
                let vector = AlphaVector { action, block, values, successors, dominated_by: None };
                bound.add(vector, None, blocks);
            }
        }
        bound
    }

    /// The number of vectors ever made.
    pub fn made(&self) -> usize {
        self.vectors.len()
    }

    /// Tries the vectors that have come since `best` was found.
    pub fn improve(&self, best: &mut Best, belief: &[(u32, f64)], blocks: &Blocks) {
        let block = blocks.holding(belief);
        let (pool, size) = (&self.pools[block], blocks.members[block].len());
        let first = pool.vectors.partition_point(|&id| id < best.tried);
        best.tried = self.vectors.len() as u32;
        if first == pool.vectors.len() {
            return;
        }
        let groups = pool.columns.chunks_exact(size).zip(pool.vectors.chunks(WIDTH));
        dispatch!(simd::level(), simd => {
            for (columns, ids) in groups.skip(first / WIDTH) {
                let mut sums = [0.0; WIDTH];
                for &(state, p) in belief {
                    let column = &columns[blocks.place[state as usize] as usize];
                    for lane in 0..WIDTH {
                        sums[lane] += p * column[lane];
                    }
                }
                for (value, &vector) in std::hint::black_box(sums).into_iter().zip(ids) {
                    if value > best.value {
                        (best.value, best.vector) = (value, vector);
                    }
                }
            }
        });
    }

    /// The vector of taking an action in a block, and then following the vector that `chosen` gives
    /// each observation. It is in their order, and may leave some out.
    pub fn back_up(
        &self,
        (pomdp, blocks): (&Pomdp, &Blocks),
        (block, action): (usize, usize),
        chosen: impl Iterator<Item = (u32, u32)>,
        rounding: f64,
        later: &mut [f64],
    ) -> AlphaVector {
        let mut followed = vec![None; pomdp.observations];
        chosen.for_each(|(z, id)| followed[z as usize] = Some(self.current(id)));
        let members = blocks.members[block].iter().map(|&state| state as usize);
        let mut reached = Vec::new();
        for (next, _) in members.clone().flat_map(|state| pomdp.next(state, action)) {
            if std::mem::replace(&mut later[next], 1.0) == 0.0 {
                reached.push(next);
            }
        }
        for &next in &reached {
            let value = |(observation, p): (usize, f64)| {
                let fallback = || self.current(self.corners[next].vector);
                let id = *followed[observation].get_or_insert_with(fallback);
                p * self.vectors[id as usize].values[blocks.place[next] as usize]
            };
            later[next] = pomdp.emits(action, next).map(value).sum();
        }
        let values = members.map(|state| pomdp.backup(state, action, later) - rounding).collect();
        reached.into_iter().for_each(|next| later[next] = 0.0);
        let (action, block) = (action as u32, block as u32);
        let successors = followed.into_iter().flatten().collect();
        AlphaVector { action, block, values, successors, dominated_by: None }
    }

    /// Adds a vector that is better, at some belief, than the one that it `replaces` there.
    pub fn add(&mut self, vector: AlphaVector, replaces: Option<u32>, blocks: &Blocks) -> u32 {
        let id = self.vectors.len() as u32;
        if let Some(old) = replaces.map(|old| self.current(old)) {
            let old = &mut self.vectors[old as usize];
            if old.values.iter().zip(&vector.values).all(|(old, new)| old <= new) {
                old.dominated_by = Some(id);
            }
        }
        for (&state, &value) in blocks.members[vector.block as usize].iter().zip(&vector.values) {
            if value > self.corners[state as usize].value {
                self.corners[state as usize] = Best { value, vector: id, tried: 0 };
            }
        }
        self.pools[vector.block as usize].push(id, &vector.values);
        self.vectors.push(vector);
        id
    }

    fn current(&self, mut id: u32) -> u32 {
        while let Some(later) = self.vectors[id as usize].dominated_by {
            id = later;
        }
        id
    }

    /// From now on tries only the `useful` vectors, and forgets all that neither they nor those
    /// that are `held` lead to. Returns the number to try.
    pub fn prune(
        &mut self,
        useful: impl Iterator<Item = u32>,
        held: impl Iterator<Item = u32>,
    ) -> usize {
        for id in (0..self.vectors.len()).rev() {
            self.vectors[id].dominated_by = self.vectors[id].dominated_by.map(|x| self.current(x));
        }
        let mut useful: Vec<u32> = useful.chain(0..self.blind).map(|x| self.current(x)).collect();
        useful.sort_unstable();
        useful.dedup();
        self.pools.iter_mut().for_each(|pool| *pool = Pool::default());
        for &id in &useful {
            let vector = &self.vectors[id as usize];
            self.pools[vector.block as usize].push(id, &vector.values);
        }
        let needed = self.closure(held);
        for (vector, _) in self.vectors.iter_mut().zip(needed).filter(|&(_, needed)| !needed) {
            (vector.values, vector.successors) = (Vec::new(), Vec::new());
        }
        useful.len()
    }

    /// Which vectors these, and all that are in use, lead to.
    fn closure(&self, held: impl Iterator<Item = u32>) -> Vec<bool> {
        let pooled = self.pools.iter().flat_map(|pool| pool.vectors.iter().copied());
        let corners = self.corners.iter().map(|best| best.vector);
        let (mut needed, mut waiting) = (vec![false; self.vectors.len()], Vec::new());
        for id in held.chain(pooled).chain(corners) {
            waiting.push(id);
            while let Some(id) = waiting.pop().map(|id| self.current(id) as usize) {
                if !std::mem::replace(&mut needed[id], true) {
                    waiting.extend(&self.vectors[id].successors);
                }
            }
        }
        needed
    }

    /// The policy that earns at least the vectors that are `held`.
    pub fn policy(&self, held: impl Iterator<Item = u32>, blocks: &Blocks) -> AlphaVectors {
        let needed = self.vectors.iter().zip(self.closure(held)).filter(|&(_, needed)| needed);
        let mut needed: Vec<_> = needed.map(|(vector, _)| vector).collect();
        needed.sort_by_key(|vector| vector.block);
        let (blocks, counts) = (blocks.block.clone(), vec![0; blocks.members.len()]);
        let mut policy = AlphaVectors { blocks, counts, ..AlphaVectors::default() };
        policy.values.reserve_exact(needed.iter().map(|vector| vector.values.len()).sum());
        for vector in needed {
            policy.counts[vector.block as usize] += 1;
            policy.actions.push(vector.action);
            policy.values.extend(&vector.values);
        }
        policy
    }
}
