//! Thompson sampling for Gaussian rewards of known spread, from a flat prior.
//!
//! After every arm has been tried once, an arm's posterior is `N(average, σ² / n)`.

use super::{Belief, Draws, Lanes, Manner, Pull, Rule, Sight, Summary, Time, untried_first};
use crate::bandit::summary::toward;
use crate::bandit::table::Table;

#[derive(Clone)]
pub struct GaussianThompson {
    /// The standard deviation of each arm's rewards.
    pub sigma: Vec<f64>,
}

#[derive(Clone)]
pub struct State<F> {
    /// Each arm's average, its count `n`, and `√(1 / n)`.
    table: Table<F, 3>,
    sigma: Vec<f64>,
}

impl Rule for GaussianThompson {
    type State<F: Lanes> = State<F>;
    type Moment = ();

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> State<F> {
        let sigma = self.sigma.iter().copied().cycle().take(arms).collect();
        State { table: Table::filled(arms, [zero; 3]), sigma }
    }

    #[inline(always)]
    fn moment(&self, _: Time) {}

    #[inline(always)]
    fn manner(&self, (): ()) -> Manner {
        Manner::Drawn
    }

    #[inline(always)]
    fn belief<F: Lanes>(
        &self,
        state: &State<F>,
        (): (),
        _: &mut Sight<F>,
        arm: usize,
    ) -> Belief<F> {
        let [average, count, spread] = state.table.rows[arm];
        [average, spread * state.sigma[arm], count, count]
    }

    #[inline(always)]
    fn score<F: Lanes>(&self, [average, spread, count, _]: Belief<F>, draws: &mut Draws<F>) -> F {
        untried_first(count, average + draws.normal() * spread)
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut State<F>, pull: Pull<F>, _: &mut Sight<F>) {
        let [average, count, _] = state.table.get(pull.arm);
        let share = count.all(1.0) / (count + 1.0);
        state.table.set(pull.arm, [toward(average, pull.reward, share), count + 1.0, share.root()]);
    }

    #[inline(always)]
    fn recall<F: Lanes>(&self, state: &mut State<F>, arm: usize, summary: Summary<F>) {
        let Summary { count, mean, .. } = summary;
        state.table.rows[arm] = [mean, count, (count.all(1.0) / count).root()];
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &State<F>, _: &mut Sight<F>, arm: usize) -> F {
        state.table.rows[arm][0]
    }
}
