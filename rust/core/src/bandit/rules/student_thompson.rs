//! Thompson sampling for Gaussian rewards of unknown spread.
//!
//! The prior on an arm's mean is flat. That on its variance is worth one observation, of the variance
//! of all arms' rewards together: so the scale of the rewards does not matter, and an arm whose first
//! rewards happen to be equal is not written off. The mean's posterior is then Student's t.

use super::{Belief, Draws, Lanes, Manner, Pull, Rule, Sight, Summary, Time, untried_first};
use crate::bandit::gamma;
use crate::bandit::table::Table;

#[derive(Clone)]
pub struct StudentThompson;

impl Rule for StudentThompson {
    /// Each arm's summary.
    type State<F: Lanes> = Table<F, 4>;
    type Moment = ();

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> Table<F, 4> {
        Table::filled(arms, [zero; 4])
    }

    #[inline(always)]
    fn moment(&self, _: Time) {}

    #[inline(always)]
    fn manner(&self, (): ()) -> Manner {
        Manner::Drawn
    }

    #[inline(always)]
    fn survey<F: Lanes>(&self, state: &Table<F, 4>, sight: &mut Sight<F>) {
        let zero = sight.pooled.all(0.0);
        let (mut total, mut sum, mut spread) = (zero, zero, zero);
        for &[count, mean, ..] in &state.rows {
            (total, sum) = (total + count, sum + count * mean);
        }
        let share = zero.all(1.0) / total.larger(zero.all(1.0));
        for &[count, mean, squares, _] in &state.rows {
            spread = spread + squares + count * (mean - sum * share) * (mean - sum * share);
        }
        sight.pooled = spread * share;
    }

    #[inline(always)]
    fn belief<F: Lanes>(
        &self,
        state: &Table<F, 4>,
        (): (),
        sight: &mut Sight<F>,
        arm: usize,
    ) -> Belief<F> {
        let [count, mean, squares, _] = state.rows[arm];
        // With fewer than two degrees of freedom the posterior would have no mean.
        let [shape, spread] = gamma::prepare(count.larger(count.all(2.0)) * 0.5);
        let scale = (squares + sight.pooled) / (count.larger(count.all(1e-100)) * 2.0);
        [untried_first(count, mean), scale, shape, spread]
    }

    #[inline(always)]
    fn score<F: Lanes>(&self, [mean, scale, shape, spread]: Belief<F>, draws: &mut Draws<F>) -> F {
        mean + draws.normal() * (scale.root() / gamma::draw([shape, spread], draws).root())
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut Table<F, 4>, pull: Pull<F>, _: &mut Sight<F>) {
        let summary = Summary::of(state.get(pull.arm));
        state.set(pull.arm, summary.with(pull.reward, pull.reward).row());
    }

    #[inline(always)]
    fn recall<F: Lanes>(&self, state: &mut Table<F, 4>, arm: usize, summary: Summary<F>) {
        state.rows[arm] = summary.row();
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &Table<F, 4>, _: &mut Sight<F>, arm: usize) -> F {
        state.rows[arm][1]
    }
}
