//! Draws remembered steps: a seen state, an action tried there, and one of the pair's successors.

use rand_core::Rng as _;
use serde::{Deserialize, Serialize};

use super::Experience;
use super::experience::Successor;
use crate::agents::Step;
use crate::random::Rng;
use crate::values::Point;

/// So many successors are drawn from without a branch.
const FEW: usize = 3;
const WORD: f64 = (1u64 << 32) as f64;

/// A pair's first successors, ready to draw from.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct DrawTable {
    #[serde(rename = "sequels")]
    successors: [SampledStep; FEW],
    /// The largest 32-bit draw that picks each successor or an earlier one.
    cuts: [u32; FEW],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ModelSampler {
    actions: usize,
    model: Vec<Experience>,
    /// For each state acted in, where its draw tables start and how many they are.
    seen: Vec<(u32, u32)>,
    /// Where each state stands in `seen`, and each pair in `tables`.
    state_places: Vec<Option<u32>>,
    pair_places: Vec<Option<usize>>,
    /// A row for each state, which starts with the actions that may be drawn.
    #[serde(rename = "cards")]
    tables: Vec<DrawTable>,
    /// Whether any pair has more than one successor.
    branches: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct SampledStep {
    pub reward: f64,
    /// The state times the number of actions, plus the action.
    pub pair: u32,
    /// After an ending, the number of states.
    pub next: u32,
}

impl SampledStep {
    #[inline(always)]
    fn of(successor: &Successor, pair: usize, end: usize) -> Self {
        Self {
            reward: successor.reward,
            pair: pair as u32,
            next: successor.next().unwrap_or(end) as u32,
        }
    }
}

impl ModelSampler {
    pub fn new(states: usize, actions: usize) -> Self {
        let pairs = states * actions;
        Self {
            actions,
            model: Vec::from_iter((0..pairs).map(|pair| Experience::untried(pair / actions))),
            seen: Vec::new(),
            state_places: vec![None; states],
            pair_places: vec![None; pairs],
            tables: vec![DrawTable::default(); pairs],
            branches: false,
        }
    }

    /// Makes room for `states` in all.
    pub fn grow(&mut self, states: usize) {
        let (before, actions) = (self.state_places.len(), self.actions);
        self.model.iter_mut().for_each(|experience| experience.renumber(before, states));
        let steps = self.tables.iter_mut().flat_map(|table| &mut table.successors);
        for step in steps.filter(|step| step.next as usize >= before) {
            step.next += (states - before) as u32;
        }
        let added = before * actions..states * actions;
        self.model.extend(added.map(|pair| Experience::untried(pair / actions)));
        self.state_places.resize(states, None);
        self.pair_places.resize(states * actions, None);
        self.tables.resize(states * actions, DrawTable::default());
    }

    pub fn has_seen(&self, state: usize) -> bool {
        self.state_places[state].is_some()
    }

    #[inline(always)]
    pub fn record(&mut self, step: &Step<impl Point>, next: Option<usize>, memory: f64) {
        let pair = step.point.index() * self.actions + step.action;
        let is_new = self.model[pair].record(next, step.reward, memory);
        match self.pair_places[pair] {
            Some(place) if !is_new && !self.branches => {
                self.tables[place].successors[0].reward = self.model[pair].first.reward;
            }
            _ => self.offer(step.point.index(), step.action),
        }
    }

    /// Lets a pair be drawn, as the model has it now.
    pub fn offer(&mut self, state: usize, action: usize) {
        let (pair, end) = (state * self.actions + action, self.state_places.len());
        let place = *self.pair_places[pair].get_or_insert_with(|| {
            let place = *self.state_places[state].get_or_insert_with(|| {
                self.seen.push(((state * self.actions) as u32, 0));
                self.seen.len() as u32 - 1
            });
            self.seen[place as usize].1 += 1;
            state * self.actions + self.seen[place as usize].1 as usize - 1
        });
        let (table, experience) = (&mut self.tables[place], &self.model[pair]);
        table.cuts = [u32::MAX; FEW];
        let mut passed = 0.0;
        for (i, successor) in experience.successors().take(FEW + 1).enumerate() {
            if i > 0 {
                table.cuts[i - 1] = (passed / experience.total * WORD) as u32;
                self.branches = true;
            }
            if i < FEW {
                table.successors[i] = SampledStep::of(successor, pair, end);
            }
            passed += successor.count;
        }
    }

    /// Fills `drawn`, with one random word for each.
    #[inline(always)]
    pub fn draw(&self, stream: &mut Rng, drawn: &mut [SampledStep]) {
        if self.branches {
            return self.draw_among_successors(stream, drawn);
        }
        let mut rng = stream.clone();
        for memory in drawn {
            *memory = self.draw_table(rng.next_u64()).0.successors[0];
        }
        *stream = rng;
    }

    #[inline(never)]
    fn draw_among_successors(&self, stream: &mut Rng, drawn: &mut [SampledStep]) {
        let mut rng = stream.clone();
        for memory in drawn {
            let (table, draw) = self.draw_table(rng.next_u64());
            let i = usize::from(draw > table.cuts[0]) + usize::from(draw > table.cuts[1]);
            *memory = table.successors[i];
            if draw > table.cuts[FEW - 1] {
                *memory = self.draw_from_many(memory.pair as usize, draw);
            }
        }
        *stream = rng;
    }

    /// What is left of the random bits after one choice serves for the next.
    #[inline(always)]
    fn draw_table(&self, bits: u64) -> (&DrawTable, u32) {
        let split = |bits: u64, count: usize| {
            let product = u128::from(bits) * count as u128;
            ((product >> 64) as usize, product as u64)
        };
        let (place, bits) = split(bits, self.seen.len());
        let (first, tables) = self.seen[place];
        let (place, bits) = split(bits, tables as usize);
        (&self.tables[first as usize + place], (bits >> 32) as u32)
    }

    #[inline(never)]
    fn draw_from_many(&self, pair: usize, draw: u32) -> SampledStep {
        let experience = &self.model[pair];
        let (mut left, mut drawn) =
            (f64::from(draw) / WORD * experience.total, SampledStep::default());
        for successor in experience.successors() {
            (drawn, left) =
                (SampledStep::of(successor, pair, self.state_places.len()), left - successor.count);
            if left < 0.0 {
                break;
            }
        }
        drawn
    }
}
