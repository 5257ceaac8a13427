//! Each arm with probability proportional to `exp(value / τ)`.

use std::f64::consts::LOG2_E;

use super::estimates::{Averaging, Estimates};
use super::{Draws, Lanes, Pull, Rule, setting_after};
use crate::schedule::Schedule;

pub struct Softmax {
    pub tau: Schedule,
    pub averaging: Averaging,
}

pub struct State<F> {
    estimates: Estimates<F>,
    running_weights: Vec<F>,
}

impl Rule for Softmax {
    type State<F: Lanes> = State<F>;
    /// What turns a difference of values into a power of two.
    type Moment = f64;

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> State<F> {
        State { estimates: self.averaging.start(zero, arms), running_weights: vec![zero; arms] }
    }

    #[inline(always)]
    fn moment(&self, pulls: u64) -> f64 {
        // Finite at τ = 0, where the best arms weigh 1 and the others nothing.
        LOG2_E / setting_after(&self.tau, pulls).max(f64::MIN_POSITIVE)
    }

    #[inline(always)]
    fn choose<F: Lanes>(&self, state: &mut State<F>, scale: f64, draws: &mut Draws<F>) -> F {
        let State { estimates, running_weights } = state;
        let mut top = estimates.value(0);
        for arm in 1..estimates.arms() {
            top = top.larger(estimates.value(arm));
        }
        let mut total = top.all(0.0);
        for (arm, running) in running_weights.iter_mut().enumerate() {
            total = total + ((estimates.value(arm) - top) * scale).power_of_two();
            *running = total;
        }
        let (mark, mut passed) = (draws.uniform() * total, top.all(0.0));
        for &running in &running_weights[..estimates.arms() - 1] {
            passed = passed + F::either(running.above(mark), top.all(0.0), top.all(1.0));
        }
        passed
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut State<F>, pull: Pull<F>, _: &mut Draws<F>) {
        self.averaging.update(&mut state.estimates, pull);
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &State<F>, arm: usize) -> F {
        state.estimates.value(arm)
    }
}
