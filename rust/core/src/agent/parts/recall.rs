//! Draws remembered steps: a seen state, an action tried there, and one of the pair's sequels.

use serde::{Deserialize, Serialize};

use super::Experience;
use crate::agent::Step;
use crate::value::Point;

/// So many sequels are drawn from without a branch.
const FEW: usize = 3;
const WORD: f64 = (1u64 << 32) as f64;

/// A pair's first sequels, ready to draw from.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Card {
    rewards: [f64; FEW],
    nexts: [u32; FEW],
    /// The largest 32-bit draw that picks each sequel or an earlier one.
    cuts: [u32; FEW],
    action: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Recall {
    actions: usize,
    model: Vec<Experience>,
    /// The states acted in, each with the number of its cards.
    seen: Vec<(u32, u32)>,
    /// Where each state stands in `seen`, and each pair in `cards`.
    state_places: Vec<Option<u32>>,
    pair_places: Vec<Option<usize>>,
    /// A row for each state, which starts with the actions that may be drawn.
    cards: Vec<Card>,
}

pub struct Memory {
    pub state: usize,
    pub action: usize,
    pub reward: f64,
    /// After an ending, the number of states.
    pub next: usize,
}

impl Recall {
    pub fn new(states: usize, actions: usize) -> Self {
        let pairs = states * actions;
        Self {
            actions,
            model: Vec::from_iter((0..pairs).map(|pair| Experience::untried(pair / actions))),
            seen: Vec::new(),
            state_places: vec![None; states],
            pair_places: vec![None; pairs],
            cards: vec![Card::default(); pairs],
        }
    }

    pub fn has_seen(&self, state: usize) -> bool {
        self.state_places[state].is_some()
    }

    #[inline(always)]
    pub fn record(&mut self, step: &Step<impl Point>, memory: f64) {
        self.model[step.point.index() * self.actions + step.action].record(step, memory);
        self.offer(step.point.index(), step.action);
    }

    /// Lets a pair be drawn, as the model has it now.
    pub fn offer(&mut self, state: usize, action: usize) {
        let (pair, end) = (state * self.actions + action, self.state_places.len());
        let place = *self.pair_places[pair].get_or_insert_with(|| {
            let place = *self.state_places[state].get_or_insert_with(|| {
                self.seen.push((state as u32, 0));
                self.seen.len() as u32 - 1
            });
            self.seen[place as usize].1 += 1;
            state * self.actions + self.seen[place as usize].1 as usize - 1
        });
        let (card, experience) = (&mut self.cards[place], &self.model[pair]);
        (card.action, card.cuts) = (action as u32, [u32::MAX; FEW]);
        let mut passed = 0.0;
        for (i, sequel) in experience.sequels().take(FEW + 1).enumerate() {
            if i > 0 {
                card.cuts[i - 1] = (passed / experience.total * WORD) as u32;
            }
            if i < FEW {
                card.rewards[i] = sequel.reward;
                card.nexts[i] = sequel.next().unwrap_or(end) as u32;
            }
            passed += sequel.count;
        }
    }

    /// What is left of the random bits after one choice serves for the next.
    #[inline(always)]
    pub fn draw(&self, bits: u64, actions: usize) -> Memory {
        let split = |bits: u64, count: usize| {
            let product = u128::from(bits) * count as u128;
            ((product >> 64) as usize, product as u64)
        };
        let (place, bits) = split(bits, self.seen.len());
        let (state, cards) = (self.seen[place].0 as usize, self.seen[place].1 as usize);
        let (place, bits) = split(bits, cards);
        let (card, draw) = (&self.cards[state * actions + place], (bits >> 32) as u32);
        let action = card.action as usize;
        if draw > card.cuts[FEW - 1] {
            return self.draw_from_many(state, action, draw);
        }
        let i = usize::from(draw > card.cuts[0]) + usize::from(draw > card.cuts[1]);
        Memory { state, action, reward: card.rewards[i], next: card.nexts[i] as usize }
    }

    #[inline(never)]
    fn draw_from_many(&self, state: usize, action: usize, draw: u32) -> Memory {
        let experience = &self.model[state * self.actions + action];
        let mut left = f64::from(draw) / WORD * experience.total;
        let (mut reward, mut next) = (0.0, None);
        for sequel in experience.sequels() {
            (reward, next, left) = (sequel.reward, sequel.next(), left - sequel.count);
            if left < 0.0 {
                break;
            }
        }
        Memory { state, action, reward, next: next.unwrap_or(self.state_places.len()) }
    }
}
