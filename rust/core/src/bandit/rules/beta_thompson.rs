//! Thompson sampling for rewards in [0, 1], from the uniform prior Beta(1, 1).

use super::{Belief, Draws, Lanes, Manner, Pull, Rule, Sight, Summary, Time};
use crate::bandit::gamma;
use crate::bandit::table::Table;

#[derive(Clone)]
pub struct BetaThompson;

#[inline(always)]
fn posterior<F: Lanes>(wins: F, losses: F) -> Belief<F> {
    let (wins, losses) = (gamma::prepare(wins), gamma::prepare(losses));
    [wins[0], wins[1], losses[0], losses[1]]
}

impl Rule for BetaThompson {
    /// The two shapes of each arm's posterior, prepared for gamma draws.
    type State<F: Lanes> = Table<F, 4>;
    type Moment = ();

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> Table<F, 4> {
        Table::filled(arms, posterior(zero + 1.0, zero + 1.0))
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
        state: &Table<F, 4>,
        (): (),
        _: &mut Sight<F>,
        arm: usize,
    ) -> Belief<F> {
        state.rows[arm]
    }

    /// A Beta draw is X / (X + Y) for gamma draws X and Y, which ranks as X / Y does.
    #[inline(always)]
    fn score<F: Lanes>(&self, belief: Belief<F>, draws: &mut Draws<F>) -> F {
        gamma::draw([belief[0], belief[1]], draws) / gamma::draw([belief[2], belief[3]], draws)
    }

    /// A reward between 0 and 1 is a win with that probability.
    #[inline(always)]
    fn credit<F: Lanes>(&self, reward: F, luck: impl FnOnce() -> F) -> F {
        F::either(reward.above(luck()), reward.all(1.0), reward.all(0.0))
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut Table<F, 4>, pull: Pull<F>, _: &mut Sight<F>) {
        let [wins, _, losses, _] = state.get(pull.arm);
        state.set(pull.arm, posterior(wins + pull.reward, losses + 1.0 - pull.reward));
    }

    #[inline(always)]
    fn recall<F: Lanes>(&self, state: &mut Table<F, 4>, arm: usize, summary: Summary<F>) {
        let Summary { count, credit, .. } = summary;
        let wins = credit.smaller(count).larger(count.all(0.0));
        state.rows[arm] = posterior(wins + 1.0, count - wins + 1.0);
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &Table<F, 4>, _: &mut Sight<F>, arm: usize) -> F {
        let [wins, _, losses, _] = state.rows[arm];
        wins / (wins + losses)
    }
}
