//! Thompson sampling for rewards in [0, 1], from the uniform prior Beta(1, 1).

use super::{Draws, Lanes, Pull, Rule};
use crate::bandit::gamma;
use crate::bandit::ranking::{best, per_arm};
use crate::bandit::table::Table;

pub struct BetaThompson;

pub struct State<F> {
    /// The two shapes of each arm's posterior, prepared for gamma draws.
    wins: Table<F, 2>,
    losses: Table<F, 2>,
    odds: Vec<F>,
}

impl Rule for BetaThompson {
    type State<F: Lanes> = State<F>;
    type Moment = ();

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> State<F> {
        let prior = gamma::prepare(zero.all(1.0));
        let (wins, losses) = (Table::filled(arms, prior), Table::filled(arms, prior));
        State { wins, losses, odds: vec![zero; arms] }
    }

    fn moment(&self, _: u64) {}

    #[inline(always)]
    fn choose<F: Lanes>(&self, state: &mut State<F>, (): (), draws: &mut Draws<F>) -> F {
        let State { wins, losses, odds } = state;
        // A Beta draw is X / (X + Y) for gamma draws X and Y, which ranks as X / Y does.
        for ((odds, &wins), &losses) in odds.iter_mut().zip(&wins.rows).zip(&losses.rows) {
            *odds = gamma::draw(wins, draws) / gamma::draw(losses, draws);
        }
        best(odds.len(), draws, per_arm!(|arm| odds[arm]))
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut State<F>, pull: Pull<F>, draws: &mut Draws<F>) {
        // A reward between 0 and 1 is a win with that probability.
        let won = pull.reward.above(draws.uniform());
        let ([wins, _], [losses, _]) = (state.wins.get(pull.arm), state.losses.get(pull.arm));
        state.wins.set(pull.arm, gamma::prepare(F::either(won, wins + 1.0, wins)));
        state.losses.set(pull.arm, gamma::prepare(F::either(won, losses, losses + 1.0)));
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &State<F>, arm: usize) -> F {
        let (wins, losses) = (state.wins.rows[arm][0], state.losses.rows[arm][0]);
        wins / (wins + losses)
    }
}
