//! The size of a task's rewards, where only playing can show it.

use serde::{Deserialize, Serialize};

/// How many times over a reward counts if the episode goes on, since it may come again and again.
#[derive(Clone, Copy, Deserialize)]
pub struct Repeats {
    /// The first reward may be a small lure, or a small toll, on the way to a far larger one.
    first: f64,
    gain: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RewardScale {
    /// 0 until there is a reward.
    unit: f64,
    /// What the first reward counts for once it is known to be avoidable, if it was a cost.
    toll: f64,
    has_free_steps: bool,
}

impl RewardScale {
    #[inline]
    pub fn unit(&self) -> f64 {
        if self.unit > 0.0 { self.unit } else { 1.0 }
    }

    /// Later costs do not count: a large penalty is no reason to explore more.
    #[inline]
    pub fn observe(&mut self, reward: f64, goes_on: bool, repeats: Repeats) {
        let Repeats { first, gain } =
            if goes_on { repeats } else { Repeats { first: 1.0, gain: 1.0 } };
        if self.unit == 0.0 {
            (self.unit, self.toll) = (f64::max(-reward, first * reward), -first * reward);
        }
        // Where every step costs, values of 0 are optimistic already.
        self.has_free_steps |= reward == 0.0;
        self.unit =
            self.unit.max(gain * reward).max(if self.has_free_steps { self.toll } else { 0.0 });
    }
}
