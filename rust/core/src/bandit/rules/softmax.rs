//! Each arm with probability proportional to `exp(value / τ)`.

use std::f64::consts::LOG2_E;

use super::estimates::{Averaging, Estimates};
use super::{Belief, Lanes, Manner, Pull, Rule, Sight, Summary, Time, setting_after};
use crate::schedule::Schedule;

#[derive(Clone)]
pub struct Softmax {
    pub tau: Schedule,
    pub averaging: Averaging,
}

impl Rule for Softmax {
    type State<F: Lanes> = Estimates<F>;
    /// What turns a difference of values into a power of two.
    type Moment = f64;

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> Estimates<F> {
        self.averaging.start(zero, arms)
    }

    #[inline(always)]
    fn moment(&self, time: Time) -> f64 {
        // Finite at τ = 0, where the best arms weigh 1 and the others nothing.
        LOG2_E / setting_after(&self.tau, time.pulls).max(f64::MIN_POSITIVE)
    }

    #[inline(always)]
    fn manner(&self, scale: f64) -> Manner {
        Manner::Soft { scale, mix: 0.0 }
    }

    #[inline(always)]
    fn belief<F: Lanes>(
        &self,
        state: &Estimates<F>,
        _: f64,
        _: &mut Sight<F>,
        arm: usize,
    ) -> Belief<F> {
        [state.value(arm); 4]
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut Estimates<F>, pull: Pull<F>, _: &mut Sight<F>) {
        self.averaging.update(state, pull);
    }

    #[inline(always)]
    fn recall<F: Lanes>(&self, state: &mut Estimates<F>, arm: usize, summary: Summary<F>) {
        self.averaging.recall(state, arm, summary);
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &Estimates<F>, _: &mut Sight<F>, arm: usize) -> F {
        state.value(arm)
    }

    fn carried<'a>(&self, state: &'a mut Estimates<f64>, arms: usize) -> &'a mut [f64] {
        self.averaging.carried(state, arms)
    }
}
