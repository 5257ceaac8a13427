//! A model with other rewards, which shares the transitions of the first.

use super::matrix::Rewards;
use super::{LARGEST_REWARD, Model, Names, Pacer, Traits};
use crate::job::Job;
use crate::{Error, Result, memory, require};

impl Model {
    /// With a reward for each pair, which the caller has checked.
    pub fn with_rewards(&self, by_pair: Vec<f64>) -> Self {
        assert_eq!(by_pair.len(), self.pair_count());
        let (transitions, traits) = (self.transitions.clone(), self.traits);
        let traits = Traits { cancelled: 0.0, ..traits };
        Self { transitions, pair_reward: by_pair, reward: Vec::new(), traits }
    }
}

/// The rewards of pairs that are not allowed are never read.
pub fn replace(model: &Model, rewards: Rewards, names: &dyn Names, job: &Job) -> Result<Model> {
    let (states, actions) = (model.states(), model.actions());
    require!(rewards.fit(states, actions), "R is not well formed, or does not match the model");
    require!(
        model.shocks.is_none() || matches!(rewards, Rewards::ByPair(_)),
        "a model with shared shocks takes R by pair: give the mean over the next states"
    );
    let count = if let Rewards::ByTransition(_) = rewards { model.outcome_count() } else { 0 };
    let bytes = 8.0 * (model.pair_count() + count) as f64;
    memory::ensure(bytes, "these rewards", "use a smaller model")?;
    let mut by_pair = Vec::with_capacity(model.pair_count());
    let mut by_outcome = Vec::with_capacity(count);
    let (mut cancelled, mut pacer) = (0f64, Pacer::new(job));
    for state in 0..states {
        for (pair, &action) in model.pairs(state).zip(model.actions_of(state)) {
            let row = state * actions + action as usize;
            let checked = |reward: f64| match reward.abs() <= LARGEST_REWARD {
                true => Ok(reward + 0.0),
                false => Err(refusal(reward, state, action as usize, names)),
            };
            match rewards {
                Rewards::ByPair(table) => by_pair.push(checked(table[row])?),
                Rewards::ByTransition(matrix) => {
                    let (mut mean, mut size) = (0.0, 0.0);
                    for outcome in model.outcomes(pair) {
                        let reward = checked(matrix.entry(row, outcome.next, states))?;
                        mean += outcome.probability * reward;
                        size += outcome.probability * reward.abs();
                        by_outcome.push(reward);
                        pacer.count(0)?;
                    }
                    cancelled = cancelled.max(size - f64::abs(mean));
                    by_pair.push(mean);
                }
            }
        }
        pacer.count(model.pairs(state).len())?;
    }
    let changed = model.with_rewards(by_pair);
    Ok(Model { reward: by_outcome, traits: Traits { cancelled, ..changed.traits }, ..changed })
}

#[cold]
fn refusal(reward: f64, state: usize, action: usize, names: &dyn Names) -> Error {
    let fix = "; to rule an action out, make a new model, as this keeps the allowed pairs";
    Error::Invalid(format!(
        "the reward of state {}, action {} is {reward:e}, but must be finite and within ±1e100{}",
        names.state(state),
        names.action(action),
        if reward.is_infinite() { fix } else { "" }
    ))
}
