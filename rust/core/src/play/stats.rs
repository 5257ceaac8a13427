//! A run's totals so far. A curve is the differences between such totals.

use serde::{Deserialize, Serialize};

use crate::envs::Ending;
use crate::schedules::Clock;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct EpisodeStats {
    pub steps: u64,
    pub episodes: u64,
    pub terminations: u64,
    /// The steps of the episodes that have ended.
    pub ended_steps: u64,
    /// Their rewards, as a sum and its rounding error, so that a difference gives back even one
    /// small return among many large ones.
    pub ended_reward: [f64; 2],
    pub open_reward: f64,
    /// What bonuses have added to the rewards. The loop leaves it to `Run::advance`.
    pub bonus: f64,
}

/// What a curve can show for a window.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    /// How many episodes ended: a count, not a mean.
    Episodes,
    Returns,
    Lengths,
    Terminated,
    RewardRate,
    Bonus,
}

impl EpisodeStats {
    pub fn clock(&self) -> Clock {
        Clock { steps: self.steps, episodes: self.episodes }
    }

    /// The steps of the episode under way.
    #[inline(always)]
    pub fn age(&self) -> u64 {
        self.steps - self.ended_steps
    }

    #[inline(always)]
    pub fn count_step(&mut self, reward: f64) {
        self.steps += 1;
        self.open_reward += reward;
    }

    #[inline(always)]
    pub fn count_episode(&mut self, ending: Ending) {
        let ([before, error], added) = (self.ended_reward, self.open_reward);
        // Knuth's two-sum.
        let sum = before + added;
        let taken = sum - before;
        self.ended_reward = [sum, error + ((before - (sum - taken)) + (added - taken))];
        self.open_reward = 0.0;
        self.ended_steps = self.steps;
        self.episodes += 1;
        self.terminations += u64::from(ending == Ending::Terminated);
    }

    /// The mean since earlier totals, which is NaN where there is nothing to average.
    pub fn mean_since(&self, earlier: &Self, measure: Measure) -> f64 {
        let episodes = (self.episodes - earlier.episodes) as f64;
        let [sum, error] = [0, 1].map(|i| self.ended_reward[i] - earlier.ended_reward[i]);
        match measure {
            Measure::Episodes => episodes,
            Measure::Returns => (sum + error) / episodes,
            Measure::Lengths => (self.ended_steps - earlier.ended_steps) as f64 / episodes,
            Measure::Terminated => (self.terminations - earlier.terminations) as f64 / episodes,
            Measure::Bonus => (self.bonus - earlier.bonus) / (self.steps - earlier.steps) as f64,
            Measure::RewardRate => {
                let reward = sum + error + (self.open_reward - earlier.open_reward);
                reward / (self.steps - earlier.steps) as f64
            }
        }
    }
}
