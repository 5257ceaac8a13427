//! Thompson sampling for Gaussian rewards of known spread, from a flat prior.
//!
//! After every arm has been tried once, an arm's posterior is `N(average, σ² / n)`.

use super::estimates::{Averaging, Estimates};
use super::{Draws, Lanes, Pull, Rule};
use crate::bandit::ranking::per_arm;
use crate::bandit::table::Table;

pub struct GaussianThompson {
    /// The standard deviation of each arm's rewards.
    pub sigma: Vec<f64>,
}

const AVERAGES: &Averaging = &Averaging { alpha: None, init: Vec::new() };

pub struct State<F> {
    estimates: Estimates<F>,
    /// `√(1 / n)`.
    spreads: Table<F, 1>,
    deviations: Vec<F>,
}

impl Rule for GaussianThompson {
    type State<F: Lanes> = State<F>;
    type Moment = ();

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> State<F> {
        let (estimates, spreads) = (AVERAGES.start(zero, arms), Table::filled(arms, [zero]));
        State { estimates, spreads, deviations: vec![zero; arms] }
    }

    fn moment(&self, _: u64) {}

    #[inline(always)]
    fn choose<F: Lanes>(&self, state: &mut State<F>, (): (), draws: &mut Draws<F>) -> F {
        let State { estimates, spreads, deviations } = state;
        for (arm, deviation) in deviations.iter_mut().enumerate() {
            *deviation = draws.normal() * spreads.rows[arm][0] * self.sigma[arm];
        }
        estimates.best_with_bonus(draws, per_arm!(|arm| deviations[arm]))
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut State<F>, pull: Pull<F>, _: &mut Draws<F>) {
        let (_, share) = AVERAGES.update(&mut state.estimates, pull);
        state.spreads.set(pull.arm, [share.root()]);
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &State<F>, arm: usize) -> F {
        state.estimates.value(arm)
    }
}
