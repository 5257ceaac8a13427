//! The one way to make a [`Model`]: every source of transitions passes these checks.

use std::iter::repeat_n;
use std::sync::Arc;

use super::LARGEST_REWARD;
use super::probabilities::{SINGLE_ROUNDING, is_typed, normaliser, start_distribution, total};
use super::{Model, Outcome, Pacer, Traits, Transitions, footprint};
use crate::job::Job;
use crate::{Result, memory, require};

const MAX_LABELS: usize = i32::MAX as usize;
const SHRINK: &str = "use fewer states, actions or outcomes";

/// The user's names for states and actions, for messages.
pub trait Names: Sync {
    fn state(&self, state: usize) -> String;
    fn action(&self, action: usize) -> String;
}

/// What a model has besides its transitions.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub states: usize,
    pub actions: usize,
    /// `None` starts uniformly over the states that are not terminal.
    pub start: Option<&'a [f64]>,
    pub names: &'a dyn Names,
}

/// Takes the allowed pairs in order, by state and then by action.
pub struct Builder<'a> {
    model: Transitions,
    pair_reward: Vec<f64>,
    reward: Vec<f64>,
    traits: Traits,
    frame: Frame<'a>,
    terminal: &'a [bool],
    has_terminal: bool,
    pacer: Pacer<'a>,
    last: Option<(usize, usize)>,
}

impl<'a> Builder<'a> {
    /// Makes room for so many `pairs` and `outcomes`. Reaching a `terminal` state terminates.
    pub fn new(
        frame: Frame<'a>,
        terminal: &'a [bool],
        pairs: usize,
        outcomes: usize,
        job: &'a Job<'a>,
    ) -> Result<Self> {
        let Frame { states, actions, .. } = frame;
        require!(
            [states, actions].iter().all(|count| (1..=MAX_LABELS).contains(count)),
            "a model needs between 1 and {MAX_LABELS} states, and likewise actions"
        );
        require!(terminal.len() == states, "terminal must have one entry for each state");
        memory::ensure(footprint(states, pairs, outcomes), "this model", SHRINK)?;
        let mut model = Transitions {
            actions,
            start: start_distribution(frame, terminal)?,
            first_pair: Vec::with_capacity(states + 1),
            first_outcome: Vec::with_capacity(pairs + 1),
            pair_action: Vec::with_capacity(pairs),
            pair_continuing: Vec::with_capacity(pairs),
            next: Vec::with_capacity(outcomes),
            probability: Vec::with_capacity(outcomes),
            ..Transitions::default()
        };
        model.first_outcome.push(0);
        Ok(Self {
            model,
            pair_reward: Vec::with_capacity(pairs),
            reward: Vec::new(),
            traits: Traits::default(),
            frame,
            terminal,
            has_terminal: terminal.contains(&true),
            pacer: Pacer::new(job),
            last: None,
        })
    }

    /// Checks and adds one pair, and leaves `outcomes` empty for the next.
    pub fn push(&mut self, state: usize, action: usize, outcomes: &mut Vec<Outcome>) -> Result<()> {
        self.admit(state, action, outcomes.len())?;
        let names = self.frame.names;
        let place = || format!("state {}, action {}", names.state(state), names.action(action));
        self.clean(outcomes, place)?;
        let listed = outcomes.len();
        merge(outcomes);
        let total = total(outcomes, |outcome| outcome.probability);
        require!(
            !outcomes.is_empty(),
            "{} has no outcome: its probabilities sum to 0, not 1; give it one, or make the \
             state terminal, or do not allow the action there",
            place()
        );
        let entries = outcomes.iter().map(|outcome| outcome.probability);
        let typed = || is_typed(total, listed, entries).then_some(total);
        let Some(scale) = normaliser(total, outcomes.len()).or_else(typed) else {
            let message = format!("the probabilities of {} sum to {total}, not 1", place());
            return Err(crate::Error::Invalid(message));
        };
        if scale != 1.0 {
            outcomes.iter_mut().for_each(|outcome| outcome.probability /= scale);
        }
        self.store(state, action, outcomes)?;
        outcomes.clear();
        Ok(())
    }

    /// Adds a pair with one reward straight from a matrix's row, if `push` would change nothing in
    /// it, and says whether it did. Without `columns` the row has every state.
    pub fn push_unchanged(
        &mut self,
        (state, action): (usize, usize),
        (columns, probabilities): (Option<&[i32]>, &[f64]),
        reward: f64,
    ) -> Result<bool> {
        let (model, states) = (&mut self.model, self.frame.states as u32);
        let fits = probabilities.len() <= model.next.capacity() - model.next.len();
        if !(fits
            && self.reward.is_empty()
            && probabilities.first().is_some_and(|&first| first > 0.0))
        {
            return Ok(false);
        }
        // The copy is what gets checked, since another thread may change the original.
        let first = model.next.len();
        model.probability.extend_from_slice(probabilities);
        match columns {
            Some(columns) => model.next.extend(columns.iter().map(|&column| column as u32)),
            None => model.next.extend(0..states),
        }
        let (next, probabilities) = (&model.next[first..], &model.probability[first..]);
        let rises = || next.iter().zip(&next[1..]).fold(true, |rises, (a, b)| rises & (a < b));
        let is_clean = probabilities.iter().fold(true, |positive, &p| positive & (p > 0.0))
            && (columns.is_none() || rises())
            && next[next.len() - 1] < states
            && !(self.has_terminal && next.iter().any(|&to| self.terminal[to as usize]))
            && reward.abs() <= LARGEST_REWARD
            && normaliser(total(probabilities, |&p| p), probabilities.len()) == Some(1.0);
        if is_clean {
            let count = next.len();
            self.admit(state, action, count)?;
            self.end_pair(state, action, count, reward + 0.0);
        } else {
            model.next.truncate(first);
            model.probability.truncate(first);
        }
        Ok(is_clean)
    }

    pub fn finish(self) -> Result<Model> {
        let Self { mut model, pair_reward, mut reward, traits, frame, terminal, .. } = self;
        model.first_pair.resize(frame.states + 1, pair_reward.len());
        for (state, &ends) in terminal.iter().enumerate() {
            require!(
                ends || model.first_pair[state] < model.first_pair[state + 1],
                "state {} allows no action: allow one, or list the state in terminal",
                frame.names.state(state)
            );
        }
        model.next.shrink_to_fit();
        model.probability.shrink_to_fit();
        reward.shrink_to_fit();
        model.has_repeats = !reward.is_empty();
        Ok(Model { transitions: Arc::new(model), pair_reward, reward, traits })
    }

    #[inline]
    fn admit(&mut self, state: usize, action: usize, outcomes: usize) -> Result<()> {
        require!(
            self.terminal.get(state) == Some(&false)
                && action < self.frame.actions
                && self.last < Some((state, action)),
            "pairs must be distinct, in order and in range, and not of a terminal state"
        );
        self.last = Some((state, action));
        self.pacer.count(outcomes)
    }

    /// Drops what cannot happen, checks the rest, and marks arrivals at terminal states.
    fn clean(&self, outcomes: &mut Vec<Outcome>, place: impl Fn() -> String) -> Result<()> {
        // `1 - p - q` can round to just under zero.
        outcomes.retain(|outcome| !(-SINGLE_ROUNDING..=0.0).contains(&outcome.probability));
        for outcome in outcomes {
            let Outcome { probability, next, reward, .. } = *outcome;
            require!(
                next < self.frame.states,
                "{} leads to a state outside the model's {} states",
                place(),
                self.frame.states
            );
            require!(
                probability > 0.0 && probability.is_finite(),
                "{} leads to state {} with probability {probability}, which is not in [0, 1]",
                place(),
                self.frame.names.state(next)
            );
            require!(
                reward.abs() <= LARGEST_REWARD,
                "the reward of {} is {reward:e}, but must be finite and within ±1e100{}",
                place(),
                if reward.is_infinite() { "; to rule an action out, do not allow it" } else { "" }
            );
            outcome.terminated |= self.terminal[next];
            // Adding zero turns −0 into 0, so that equal rewards sort together.
            outcome.reward += 0.0;
        }
        Ok(())
    }

    fn store(&mut self, state: usize, action: usize, outcomes: &[Outcome]) -> Result<()> {
        let model = &mut self.model;
        let first = outcomes[0].reward;
        let varies = outcomes.iter().any(|outcome| outcome.reward != first);
        if varies && self.reward.is_empty() {
            memory::ensure(8.0 * model.next.capacity() as f64, "this model's rewards", SHRINK)?;
            self.reward.reserve_exact(model.next.capacity());
            for (&reward, span) in self.pair_reward.iter().zip(model.first_outcome.windows(2)) {
                self.reward.extend(repeat_n(reward, span[1] - span[0]));
            }
        }
        if varies || !self.reward.is_empty() {
            self.reward.extend(outcomes.iter().map(|outcome| outcome.reward));
        }
        let continuing = outcomes.partition_point(|outcome| !outcome.terminated);
        require!(continuing <= u32::MAX as usize, "an action has too many outcomes");
        let weighted = outcomes.iter().map(|outcome| outcome.probability * outcome.reward);
        let mean = if varies { weighted.clone().sum() } else { first };
        let traits = &mut self.traits;
        traits.can_end |= continuing < outcomes.len();
        if varies {
            let cancelled = weighted.map(f64::abs).sum::<f64>() - mean.abs();
            traits.cancelled = traits.cancelled.max(cancelled);
        }
        model.next.extend(outcomes.iter().map(|outcome| outcome.next as u32));
        model.probability.extend(outcomes.iter().map(|outcome| outcome.probability));
        self.end_pair(state, action, continuing, mean);
        Ok(())
    }

    /// Makes a pair of the outcomes that were stored since the last.
    #[inline]
    fn end_pair(&mut self, state: usize, action: usize, continuing: usize, reward: f64) {
        let model = &mut self.model;
        let count = model.next.len() - model.first_outcome[self.pair_reward.len()];
        self.traits.longest = self.traits.longest.max(count);
        model.first_pair.resize(state + 1, model.pair_action.len());
        model.pair_action.push(action as u32);
        model.pair_continuing.push(continuing as u32);
        self.pair_reward.push(reward);
        model.first_outcome.push(model.next.len());
    }
}

/// Sorts outcomes, and adds up those whose next state, reward and ending all match.
fn merge(outcomes: &mut Vec<Outcome>) {
    let key = |outcome: &Outcome| (outcome.terminated, outcome.next);
    if outcomes.is_sorted_by(|a, b| key(a) < key(b)) {
        return;
    }
    // Outcomes that count down, as stock does with demand, are the worst case of a short sort.
    if outcomes.is_sorted_by(|a, b| key(a) > key(b)) {
        return outcomes.reverse();
    }
    outcomes.sort_by(|a, b| key(a).cmp(&key(b)).then(a.reward.total_cmp(&b.reward)));
    outcomes.dedup_by(|later, kept| {
        let same = key(later) == key(kept) && later.reward == kept.reward;
        if same {
            kept.probability += later.probability;
        }
        same
    });
}
