//! Models as flat lists of pairs and their outcomes: what exploring finds, and what is pickled.

use std::borrow::Cow;

use super::{Builder, Frame, Model, Outcome};
use crate::job::Job;
use crate::{Result, memory, require};

/// Pairs in any order, each followed in the last four lists by its `count` outcomes. A state that
/// has no pair is terminal.
#[derive(Default)]
pub struct Listing<'a> {
    pub state: Cow<'a, [u32]>,
    pub action: Cow<'a, [u32]>,
    pub count: Cow<'a, [u32]>,
    pub probability: Cow<'a, [f64]>,
    pub next: Cow<'a, [u32]>,
    /// By outcome, or by pair.
    pub reward: Cow<'a, [f64]>,
    pub terminated: Cow<'a, [bool]>,
}

impl<'a> Listing<'a> {
    pub fn of(model: &'a Model) -> Result<Self> {
        require!(model.shocks.is_none(), "a model with shared shocks is listed by its arrays");
        memory::ensure(1.5 * model.bytes() as f64, "a copy of this model", "free some memory")?;
        let pairs = 0..model.pair_count();
        let states = (0..model.states()).flat_map(|s| model.pairs(s).map(move |_| s as u32));
        let outcomes = pairs.clone().flat_map(|pair| model.outcomes(pair));
        Ok(Self {
            state: states.collect(),
            action: Cow::from(&model.pair_action),
            count: pairs.map(|pair| model.outcomes(pair).len() as u32).collect(),
            probability: Cow::from(&model.probability),
            next: Cow::from(&model.next),
            reward: Cow::from(if model.reward.is_empty() {
                &model.pair_reward
            } else {
                &model.reward
            }),
            terminated: outcomes.map(|outcome| outcome.terminated).collect(),
        })
    }

    pub fn build(&self, frame: Frame, job: &Job) -> Result<Model> {
        let (pairs, total) = (self.state.len(), self.next.len());
        require!(
            [self.action.len(), self.count.len()] == [pairs; 2]
                && [self.probability.len(), self.terminated.len()] == [total; 2]
                && [pairs, total].contains(&self.reward.len())
                && self.count.iter().map(|&count| count as usize).sum::<usize>() == total
                && self.state.iter().all(|&state| (state as usize) < frame.states),
            "the lists of pairs and outcomes do not match"
        );
        memory::ensure(16.0 * pairs as f64 + frame.states as f64, "this model", "make it smaller")?;
        let mut terminal = vec![true; frame.states];
        let mut order = Vec::with_capacity(pairs);
        let mut first = 0;
        for pair in 0..pairs {
            terminal[self.state[pair] as usize] = false;
            order.push((pair, first));
            first += self.count[pair] as usize;
        }
        order.sort_unstable_by_key(|&(pair, _)| (self.state[pair], self.action[pair]));

        let mut builder = Builder::new(frame, &terminal, pairs, total, job)?;
        let mut outcomes = Vec::new();
        for (pair, first) in order {
            outcomes.extend((first..first + self.count[pair] as usize).map(|at| Outcome {
                probability: self.probability[at],
                next: self.next[at] as usize,
                reward: self.reward[if self.reward.len() == total { at } else { pair }],
                terminated: self.terminated[at],
            }));
            builder.push(self.state[pair] as usize, self.action[pair] as usize, &mut outcomes)?;
        }
        builder.finish()
    }
}
