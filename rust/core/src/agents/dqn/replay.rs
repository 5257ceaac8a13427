//! The latest transitions, to learn from again.

use serde::{Deserialize, Serialize};

use crate::agents::Step;
use crate::network::Seen;
use crate::random::{Rng, below};
use crate::simd::prefetch;

/// A ring that grows to its capacity, so that a short run needs little memory.
#[derive(Clone, Serialize, Deserialize)]
pub struct Replay {
    capacity: usize,
    actions: usize,
    /// The length of a point's code.
    width: usize,
    added: u64,
    /// A row for each transition: its action, reward, 1 if it goes on, and its two points' codes.
    rows: Vec<f64>,
    /// A row for each transition: what its next point allows.
    allowed: Vec<bool>,
}

pub struct Transition<'a> {
    pub action: usize,
    pub reward: f64,
    pub goes_on: bool,
    pub next_allowed: &'a [bool],
}

/// One of a transition's two points. After an ending, the next repeats the first.
#[derive(Clone, Copy)]
pub enum End {
    Here = 0,
    Next = 1,
}

const HEAD: usize = 3;

impl Replay {
    pub fn new(capacity: usize, width: usize, actions: usize) -> Self {
        Self { capacity, actions, width, added: 0, rows: Vec::new(), allowed: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.added.min(self.capacity as u64) as usize
    }

    /// Returns the slot that it went into.
    pub fn add(&mut self, step: &Step<Seen>) -> usize {
        let (slot, length) = ((self.added % self.capacity as u64) as usize, HEAD + 2 * self.width);
        self.added += 1;
        self.rows.resize(self.count() * length, 0.0);
        self.allowed.resize(self.count() * self.actions, true);
        let (next, row) = (step.next.unwrap_or(step.point), &mut self.rows[slot * length..]);
        let goes_on = f64::from(u8::from(step.next.is_some()));
        row[..HEAD].copy_from_slice(&[step.action as f64, step.reward, goes_on]);
        row[HEAD..][..self.width].copy_from_slice(&step.point.code);
        row[HEAD + self.width..length].copy_from_slice(&next.code);
        let allowed = &mut self.allowed[slot * self.actions..][..self.actions];
        match &next.allowed[..] {
            [] => allowed.fill(true),
            flags => allowed.copy_from_slice(flags),
        }
        slot
    }

    /// Lists `count` slots at random, and asks for their rows to be brought into the cache.
    pub fn draw(&self, count: usize, rng: &mut Rng, slots: &mut Vec<usize>) {
        let (kept, length) = (self.count(), HEAD + 2 * self.width);
        slots.clear();
        slots.extend((0..count).map(|_| below(rng, kept)));
        for slot in slots.iter().copied() {
            prefetch(self.rows.get(slot * length));
            prefetch(self.rows.get((slot + 1) * length - 1));
            prefetch(self.allowed.get(slot * self.actions));
        }
    }

    pub fn rows(&self) -> &[f64] {
        &self.rows
    }

    /// Lists where in `rows` the code of a point of each slot starts.
    pub fn locate(&self, slots: &[usize], end: End, starts: &mut Vec<usize>) {
        let (length, offset) = (HEAD + 2 * self.width, HEAD + end as usize * self.width);
        starts.clear();
        starts.extend(slots.iter().map(|slot| slot * length + offset));
    }

    #[inline(always)]
    pub fn get(&self, slot: usize) -> Transition<'_> {
        let head = &self.rows[slot * (HEAD + 2 * self.width)..][..HEAD];
        Transition {
            action: head[0] as u32 as usize,
            reward: head[1],
            goes_on: head[2] != 0.0,
            next_allowed: &self.allowed[slot * self.actions..][..self.actions],
        }
    }
}
