//! A policy to evaluate, and the Markov reward process that following it makes.

use std::sync::Arc;

use super::process::{Process, ProcessBuilder};
use super::shared::{PolicyBuilder, afterstates};
use crate::job::Job;
use crate::models::shocks::Shocks;
use crate::models::{Model, Names, Pacer, is_typed, normaliser};
use crate::{Error, Result, memory, require};

/// The most afterstates that get a bit each, to say whether they have been reached.
const MAX_MARKS: usize = 1 << 30;

/// What a policy does in terminal states is never read.
#[derive(Clone, Copy)]
pub enum TabularPolicy<'a> {
    /// Each allowed action equally often.
    Uniform,
    /// An action for each state, or a row of them for each step of a horizon.
    Actions(&'a [u32]),
    /// A (states, actions) table of probabilities.
    Probabilities(&'a [f64]),
}

/// The transitions under a policy that continue, as compressed rows, and the rest by state.
///
/// A policy in a model with shared shocks may have more rows, for its [`afterstates`].
#[derive(Default)]
pub struct Rows {
    pub starts: Vec<i64>,
    pub next: Vec<u32>,
    pub probability: Vec<f64>,
    pub reward: Vec<f64>,
    pub ending: Vec<f64>,
}

impl TabularPolicy<'_> {
    pub fn rows(self, model: &Model, names: &dyn Names, job: &Job) -> Result<Rows> {
        let mut process = self.process(model, false, names, job)?;
        if process.is_shared() {
            process = afterstates::plain(&process, job)?;
        }
        let mut rows = Rows { starts: vec![0], ..Rows::default() };
        for state in 0..process.states() {
            if state % 1024 == 0 {
                job.tick(0)?;
            }
            let pair = process.chosen(state, 0);
            if let Some((next, probability)) = pair.map(|pair| process.row(pair)) {
                rows.next.extend(next);
                rows.probability.extend(probability);
            }
            rows.starts.push(rows.next.len() as i64);
            rows.reward.push(pair.map_or(0.0, |pair| process.reward[pair]));
            rows.ending.push(pair.map_or(1.0, |pair| process.ending(pair)));
        }
        Ok(rows)
    }

    /// One pair for each state, or with `from_start` for each that the policy can reach.
    pub(super) fn process(
        self,
        model: &Model,
        from_start: bool,
        names: &dyn Names,
        job: &Job,
    ) -> Result<Process<'static>> {
        let states = model.states();
        let size = match self {
            Self::Uniform => return self.mixed(model, None, model.outcome_count(), names, job),
            Self::Actions(actions) => {
                require!(actions.len() == states, "policy must have an action for each state");
                (states * model.traits.longest).min(model.outcome_count())
            }
            Self::Probabilities(table) => {
                require!(table.len() == states * model.actions(), "policy has the wrong shape");
                model.outcome_count()
            }
        };
        let reached = from_start.then(|| self.reached(model, names, job)).transpose()?;
        self.mixed(model, reached.as_deref(), size, names, job)
    }

    fn mixed(
        self,
        model: &Model,
        wanted: Option<&[bool]>,
        size: usize,
        names: &dyn Names,
        job: &Job,
    ) -> Result<Process<'static>> {
        if let Some(shocks) = &model.shocks {
            return self.shared(model, shocks, wanted, names, job);
        }
        let source = Process::of(model);
        let (mut builder, mut pacer) = (ProcessBuilder::new(&source, size)?, Pacer::new(job));
        let (mut shares, mut mixing) = (Vec::new(), Mixing::default());
        for state in 0..model.states() {
            if !model.pairs(state).is_empty() && wanted.is_none_or(|wanted| wanted[state]) {
                self.shares(model, state, names, &mut shares)?;
                let mut ending = 0.0;
                for &(pair, share) in &shares {
                    let (next, probability) = source.row(pair);
                    builder
                        .row
                        .extend(next.iter().zip(probability).map(|(&to, p)| (to, share * p)));
                    ending += share * source.ending(pair);
                }
                pacer.count(builder.row.len())?;
                builder.end_pair(mixing.reward(model, &shares), ending);
            }
            builder.end_state();
        }
        let mut process = builder.finish();
        if mixing.most > 1 {
            let lengths = (0..process.reward.len()).map(|pair| process.row(pair).0.len());
            process.traits.longest += lengths.max().unwrap_or(0);
        }
        Ok(mixing.allow_for(process))
    }

    fn shared(
        self,
        model: &Model,
        shocks: &Arc<Shocks>,
        wanted: Option<&[bool]>,
        names: &dyn Names,
        job: &Job,
    ) -> Result<Process<'static>> {
        let moves = if let Self::Actions(_) = self { model.states() } else { model.pair_count() };
        let bytes = 12.0 * moves as f64 + 40.0 * model.states() as f64;
        memory::ensure(bytes, "this policy's transitions", "use a smaller model")?;
        let (mut builder, mut pacer) = (PolicyBuilder::new(shocks, model.traits), Pacer::new(job));
        let (mut shares, mut mixing) = (Vec::new(), Mixing::default());
        let cost = if model.traits.can_end { model.traits.longest } else { 1 };
        for state in 0..model.states() {
            let pairs = model.pairs(state);
            if !pairs.is_empty() && wanted.is_none_or(|wanted| wanted[state]) {
                self.shares(model, state, names, &mut shares)?;
                let choices = shares.iter().map(|&(pair, share)| (pair - pairs.start, share));
                builder.mix(choices, mixing.reward(model, &shares));
                pacer.count(cost * shares.len())?;
            }
            builder.end_state();
        }
        Ok(mixing.allow_for(builder.finish()))
    }

    pub(super) fn reached(self, model: &Model, names: &dyn Names, job: &Job) -> Result<Vec<bool>> {
        let mut reached: Vec<bool> =
            model.start().iter().map(|&probability| probability > 0.0).collect();
        let mut waiting: Vec<usize> = (0..reached.len()).filter(|&state| reached[state]).collect();
        let (mut shares, mut pacer) = (Vec::new(), Pacer::new(job));
        let mut unreached =
            (0..reached.len()).filter(|&s| !reached[s] && !model.pairs(s).is_empty()).count();
        let afterstates = model.shocks.as_ref().map_or(0, |it| it.xs * (it.starts.len() - 1));
        let mut marks = vec![0u64; afterstates.min(MAX_MARKS).div_ceil(64)];
        while let Some(state) = waiting.pop().filter(|_| unreached > 0) {
            self.shares(model, state, names, &mut shares)?;
            let mut arrive = |next: usize| {
                if !std::mem::replace(&mut reached[next], true) {
                    waiting.push(next);
                    unreached -= 1;
                }
            };
            for &(pair, _) in &shares {
                pacer.count(model.traits.longest)?;
                let Some(shocks) = &model.shocks else {
                    model.continuing(pair).0.iter().for_each(|&next| arrive(next as usize));
                    continue;
                };
                let (row, x) =
                    (shocks.rows[state], shocks.move_of(state, pair - model.pairs(state).start));
                let place = row as usize * shocks.xs + x as usize;
                let (word, bit) = (marks.get_mut(place / 64), 1 << (place % 64));
                if word.is_none_or(|word| std::mem::replace(word, *word | bit) & bit == 0) {
                    let next = shocks.arrivals(row, x).map(|(next, _)| next);
                    next.filter(|&next| !shocks.is_terminal(next)).for_each(&mut arrive);
                }
            }
        }
        Ok(reached)
    }

    /// The pairs that a state takes, each with its probability.
    fn shares(
        self,
        model: &Model,
        state: usize,
        names: &dyn Names,
        shares: &mut Vec<(usize, f64)>,
    ) -> Result<()> {
        shares.clear();
        let pairs = model.pairs(state);
        match self {
            Self::Uniform => shares.extend(pairs.clone().map(|at| (at, 1.0 / pairs.len() as f64))),
            Self::Actions(all) => {
                shares.push((pair(model, state, all[state] as usize, names)?, 1.0))
            }
            Self::Probabilities(table) => {
                let row = &table[state * model.actions()..][..model.actions()];
                for (action, &probability) in row.iter().enumerate().filter(|&(_, &p)| p != 0.0) {
                    require!(
                        probability > 0.0,
                        "the policy gives action {} in state {} the probability {probability}",
                        names.action(action),
                        names.state(state)
                    );
                    shares.push((pair(model, state, action, names)?, probability));
                }
                let total = shares.iter().fold(0.0, |sum, (_, probability)| sum + probability);
                require!(
                    normaliser(total, shares.len()).is_some()
                        || is_typed(total, shares.len(), row.iter().copied()),
                    "the policy's probabilities in state {} sum to {total}, not 1",
                    names.state(state)
                );
                shares.iter_mut().for_each(|(_, probability)| *probability /= total);
            }
        }
        Ok(())
    }
}

/// What mixing pairs adds to the rounding of a process.
#[derive(Default)]
struct Mixing {
    /// The most pairs of one state.
    most: usize,
    cancelled: f64,
}

impl Mixing {
    fn reward(&mut self, model: &Model, shares: &[(usize, f64)]) -> f64 {
        let terms = shares.iter().map(|&(pair, share)| share * model.expected_rewards()[pair]);
        let (reward, size) = terms.fold((0.0, 0.0), |(sum, size), x| (sum + x, size + x.abs()));
        self.most = self.most.max(shares.len());
        self.cancelled = self.cancelled.max(size - f64::abs(reward));
        reward
    }

    fn allow_for(self, mut process: Process<'static>) -> Process<'static> {
        if self.most > 1 {
            process.traits.longest += 2 * self.most;
            process.traits.cancelled += self.cancelled;
            process.reward_terms += 2 * self.most;
        }
        process
    }
}

/// Which of its pairs each state takes, for one or more rows of actions.
pub fn choices(model: &Model, actions: &[u32], names: &dyn Names) -> Result<Vec<u32>> {
    let choice = |(state, &action): (usize, &u32)| match model.pairs(state) {
        pairs if pairs.is_empty() => Ok(0),
        pairs => Ok((pair(model, state, action as usize, names)? - pairs.start) as u32),
    };
    (0..model.states()).cycle().zip(actions).map(choice).collect()
}

fn pair(model: &Model, state: usize, action: usize, names: &dyn Names) -> Result<usize> {
    model.pair(state, action).ok_or_else(|| {
        let (action, state) = (names.action(action), names.state(state));
        Error::Invalid(format!(
            "the policy takes action {action}, which state {state} does not allow"
        ))
    })
}
