//! The arm of the highest `value + c · √(ln t / n)`, after every arm has been tried once.

use super::estimates::{Averaging, Estimates};
use super::{Draws, Lanes, Pull, Rule};
use crate::bandit::ranking::per_arm;
use crate::bandit::table::Table;

pub struct Ucb {
    pub c: f64,
    pub averaging: Averaging,
}

pub struct State<F> {
    estimates: Estimates<F>,
    /// `√(1 / n)`.
    spreads: Table<F, 1>,
}

impl Rule for Ucb {
    type State<F: Lanes> = State<F>;
    /// `c · √(ln t)`.
    type Moment = f64;

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> State<F> {
        State { estimates: self.averaging.start(zero, arms), spreads: Table::filled(arms, [zero]) }
    }

    #[inline(always)]
    fn moment(&self, pulls: u64) -> f64 {
        self.c * libm::log(pulls.max(1) as f64).sqrt()
    }

    #[inline(always)]
    fn choose<F: Lanes>(&self, state: &mut State<F>, weight: f64, draws: &mut Draws<F>) -> F {
        let spreads = &state.spreads.rows[..state.estimates.arms()];
        state.estimates.best_with_bonus(draws, per_arm!(|arm| spreads[arm][0] * weight))
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut State<F>, pull: Pull<F>, _: &mut Draws<F>) {
        let (_, share) = self.averaging.update(&mut state.estimates, pull);
        state.spreads.set(pull.arm, [share.root()]);
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &State<F>, arm: usize) -> F {
        state.estimates.value(arm)
    }
}
