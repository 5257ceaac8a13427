//! Rules that learn a preference for each arm, and choose by its softmax.

use std::f64::consts::LOG2_E;

use serde::Deserialize;

use super::{Belief, Lanes, Manner, Pull, Rule, Sight, Time, setting_after};
use crate::bandit::manner::{highest, soften};
use crate::bandit::summary::toward;
use crate::schedule::Schedule;

/// The preference of an arm that is not on offer.
const WITHDRAWN: f64 = -1e300;

#[derive(Clone, Debug, Deserialize)]
pub enum Preferences {
    /// Gradient ascent on the expected reward. The baseline is the mean of all rewards, or else 0.
    Gradient { alpha: Schedule, baseline: bool },
    /// Exponential weights on rewards divided by their chance, mixed with a uniform choice.
    Exp3 { exploration: f64 },
}

impl Preferences {
    #[inline(always)]
    fn mix(&self) -> f64 {
        if let Self::Exp3 { exploration } = *self { exploration } else { 0.0 }
    }
}

impl Rule for Preferences {
    /// The baseline, and then each arm's preference.
    type State<F: Lanes> = Vec<F>;
    type Moment = ();

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> Vec<F> {
        vec![zero; 1 + arms]
    }

    #[inline(always)]
    fn moment(&self, _: Time) {}

    #[inline(always)]
    fn manner(&self, (): ()) -> Manner {
        Manner::Soft { scale: LOG2_E, mix: self.mix() }
    }

    #[inline(always)]
    fn belief<F: Lanes>(&self, state: &Vec<F>, (): (), _: &mut Sight<F>, arm: usize) -> Belief<F> {
        [state[1 + arm]; 4]
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut Vec<F>, pull: Pull<F>, sight: &mut Sight<F>) {
        let (zero, one) = (pull.reward.all(0.0), pull.reward.all(1.0));
        let (mean, preferences) = state.split_first_mut().expect("it has a baseline");
        let softmax = &mut sight.row;
        softmax.clear();
        softmax.extend_from_slice(preferences);
        soften(softmax, LOG2_E, 0.0);
        match *self {
            Self::Gradient { ref alpha, baseline } => {
                if baseline {
                    *mean = toward(*mean, pull.reward, one.all(1.0 / (pull.earlier + 1) as f64));
                }
                let step = (pull.reward - *mean) * setting_after(alpha, pull.earlier);
                let mut number = zero;
                for (preference, &chance) in preferences.iter_mut().zip(softmax.iter()) {
                    let pulled = F::either(number.equals(pull.arm.number), one, zero);
                    (*preference, number) = (*preference + step * (pulled - chance), number + 1.0);
                }
            }
            Self::Exp3 { exploration } => {
                let offered = preferences.iter().filter(|held| held.lanes()[0] > WITHDRAWN);
                let floor = exploration / offered.count() as f64;
                for lane in 0..F::COUNT {
                    let arm = pull.arm.index(lane);
                    let now = softmax[arm].lanes()[lane] * (1.0 - exploration) + floor;
                    let chance = pull.chance.map_or(now, |given| given.lanes()[lane]);
                    let gain = floor * pull.reward.lanes()[lane] / chance;
                    preferences[arm].lanes_mut()[lane] += gain.min(1e100);
                }
            }
        }
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &Vec<F>, _: &mut Sight<F>, arm: usize) -> F {
        state[1 + arm]
    }

    fn carried<'a>(&self, state: &'a mut Vec<f64>, arms: usize) -> &'a mut [f64] {
        &mut state[..=arms]
    }

    /// Preferences only mean something beside each other, so a newcomer starts level with the best.
    fn offer(&self, state: &mut Vec<f64>, arm: usize, offered: bool) {
        state[1 + arm] = if offered { highest(&state[1..]) } else { WITHDRAWN };
    }
}
