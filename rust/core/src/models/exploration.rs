//! The pairs that exploring by arrays has found, until they become a model.

use super::Pacer;
use super::averaging::average_rewards;
use super::numbering::Numbering;
use super::{Builder, Frame, Model, Outcome};
use crate::job::Job;
use crate::{Result, memory, require};

/// The outcomes in a chunk: enough that the allocator gives a freed one back to the system, so
/// that the model can grow into the memory that the chunks leave.
const CHUNK: usize = 1 << 21;
const TERMINATED: u32 = 1 << 31;

/// Some pairs. The last four lists hold the first outcome of every pair, then the second, and so on.
pub struct Batch<'a> {
    pub state: &'a [u32],
    pub action: &'a [u32],
    pub probability: &'a [f64],
    /// A row of integers for each outcome.
    pub next: &'a [i64],
    pub reward: &'a [f64],
    pub terminated: &'a [bool],
}

#[derive(Default)]
pub struct Exploration {
    pub numbering: Numbering,
    pairs: Vec<Pair>,
    chunks: Vec<Chunk>,
    outcomes: usize,
    averages_rewards: bool,
}

struct Pair {
    state: u32,
    action: u32,
    chunk: u32,
    first: u32,
    end: u32,
}

struct Chunk {
    outcomes: Vec<Packed>,
    /// The pairs that have yet to enter the model.
    pairs: usize,
}

#[repr(Rust, packed(4))]
struct Packed {
    probability: f64,
    reward: f64,
    /// The number of the next state, and the bit [`TERMINATED`].
    next: u32,
}

impl Exploration {
    pub fn new(width: usize, origins: &[i64], averages_rewards: bool) -> Self {
        let mut numbering = Numbering::new(width);
        for row in origins.chunks_exact(numbering.width()) {
            numbering.number(row, true);
        }
        Self { numbering, averages_rewards, ..Self::default() }
    }

    /// Keeps the outcomes that can happen, and queues the new states in which they continue.
    pub fn add(&mut self, batch: Batch) -> Result<()> {
        let (pairs, total) = (batch.state.len(), batch.probability.len());
        let width = self.numbering.width();
        require!(
            batch.action.len() == pairs
                && [batch.reward.len(), batch.terminated.len()] == [total; 2]
                && batch.next.len() == total * width
                && batch.state.iter().all(|&state| (state as usize) < self.numbering.count()),
            "the lists of pairs and outcomes do not match"
        );
        require!(self.numbering.count() + total < TERMINATED as usize, "there are too many states");
        let mut found = Vec::new();
        for (pair, (&state, &action)) in batch.state.iter().zip(batch.action).enumerate() {
            let chunk = self.chunk_with_room(total / pairs)?;
            let Chunk { outcomes, pairs: held } = &mut self.chunks[chunk];
            let first = outcomes.len();
            for at in (pair..total).step_by(pairs).filter(|&at| batch.probability[at] != 0.0) {
                let terminated = batch.terminated[at];
                let next = self.numbering.number(&batch.next[at * width..][..width], !terminated);
                let (probability, reward) = (batch.probability[at], batch.reward[at]);
                found.push(Outcome { probability, next: next as usize, reward, terminated });
            }
            if self.averages_rewards {
                average_rewards(&mut found);
            }
            outcomes.extend(found.drain(..).map(
                |Outcome { probability, next, reward, terminated }| Packed {
                    probability,
                    reward,
                    next: next as u32 | if terminated { TERMINATED } else { 0 },
                },
            ));
            *held += 1;
            self.outcomes += outcomes.len() - first;
            let [chunk, first, end] = [chunk, first, outcomes.len()].map(|at| at as u32);
            self.pairs.push(Pair { state, action, chunk, first, end });
        }
        Ok(())
    }

    fn chunk_with_room(&mut self, room: usize) -> Result<usize> {
        if self.chunks.last().is_none_or(|chunk| chunk.outcomes.len() + room > CHUNK) {
            // The model may be complete before any chunk can go.
            let bytes = 20.0 * (self.outcomes + CHUNK) as f64 + 60.0 * self.pairs.len() as f64;
            let what = format!("exploring beyond {} states", self.numbering.count());
            memory::ensure(bytes, &what, "use a smaller model")?;
            self.chunks.push(Chunk { outcomes: Vec::with_capacity(CHUNK), pairs: 0 });
        }
        Ok(self.chunks.len() - 1)
    }

    /// The model in which the state numbered `n` is at `places[n]`.
    pub fn build(self, frame: Frame, places: &[u32], job: &Job) -> Result<Model> {
        let Self { numbering, mut pairs, mut chunks, outcomes: total, .. } = self;
        require!(
            places.len() == numbering.count()
                && places.iter().all(|&place| (place as usize) < frame.states),
            "the places do not match the states"
        );
        drop(numbering);
        // Sorted by counting, which can stop for Ctrl-C.
        let (mut ends, mut pacer) = (vec![0; frame.states], Pacer::new(job));
        for pair in &mut pairs {
            pair.state = places[pair.state as usize];
            ends[pair.state as usize] += 1;
            pacer.count(1)?;
        }
        let terminal = Vec::from_iter(ends.iter().map(|&count| count == 0));
        ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        let mut order = vec![0; pairs.len()];
        for (position, pair) in pairs.iter().enumerate() {
            order[ends[pair.state as usize]] = position;
            ends[pair.state as usize] += 1;
            pacer.count(1)?;
        }
        for own in order.chunk_by_mut(|&a, &b| pairs[a].state == pairs[b].state) {
            own.sort_unstable_by_key(|&position| pairs[position].action);
            pacer.count(own.len())?;
        }
        let mut builder = Builder::new(frame, &terminal, pairs.len(), total, job)?;
        let mut outcomes = Vec::new();
        for pair in order.into_iter().map(|position| &pairs[position]) {
            let chunk = &mut chunks[pair.chunk as usize];
            let packed = &chunk.outcomes[pair.first as usize..pair.end as usize];
            outcomes.extend(packed.iter().map(|&Packed { probability, reward, next }| Outcome {
                probability,
                next: places[(next & !TERMINATED) as usize] as usize,
                reward,
                terminated: next & TERMINATED != 0,
            }));
            builder.push(pair.state as usize, pair.action as usize, &mut outcomes)?;
            chunk.pairs -= 1;
            if chunk.pairs == 0 {
                chunk.outcomes = Vec::new();
            }
        }
        builder.finish()
    }
}
