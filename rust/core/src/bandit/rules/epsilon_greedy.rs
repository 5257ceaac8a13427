//! The arm of the highest value, but with probability ε any arm.

use super::estimates::{Averaging, Estimates};
use super::{Draws, Lanes, Pull, Rule, setting_after};
use crate::bandit::ranking::{Ranking, per_arm};
use crate::schedule::Schedule;

pub struct EpsilonGreedy {
    pub epsilon: Schedule,
    pub averaging: Averaging,
}

pub struct State<F> {
    estimates: Estimates<F>,
    /// Kept between pulls: the lead seldom changes, so most pulls look at no other arm.
    ranking: Ranking<F>,
}

impl Rule for EpsilonGreedy {
    type State<F: Lanes> = State<F>;
    /// ε and its reciprocal.
    type Moment = (f64, f64);

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> State<F> {
        let estimates = self.averaging.start(zero, arms);
        let ranking = Ranking::of(arms, &per_arm!(|arm| estimates.value(arm)));
        State { estimates, ranking }
    }

    #[inline(always)]
    fn moment(&self, pulls: u64) -> (f64, f64) {
        let epsilon = setting_after(&self.epsilon, pulls);
        (epsilon, 1.0 / epsilon.max(f64::MIN_POSITIVE))
    }

    #[inline(always)]
    fn choose<F: Lanes>(&self, state: &mut State<F>, now: (f64, f64), draws: &mut Draws<F>) -> F {
        let ((epsilon, reciprocal), arms) = (now, state.estimates.arms());
        let luck = draws.uniform();
        let mut greedy = state.ranking.leader;
        if state.ranking.is_contested() {
            let value = per_arm!(|arm| state.estimates.value(arm));
            state.ranking = Ranking::of(arms, &value);
            greedy = state.ranking.winner(arms, &value, draws);
        }
        // A draw below ε is uniform there, so it also says which arm to explore.
        let arms = f64::from(arms as u32);
        let any = (luck * reciprocal * arms).smaller(luck.all(arms - 1.0)).whole();
        F::either(luck.all(epsilon).above(luck), any, greedy)
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut State<F>, pull: Pull<F>, _: &mut Draws<F>) {
        let (value, _) = self.averaging.update(&mut state.estimates, pull);
        state.ranking.revise(pull.arm.number, value);
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &State<F>, arm: usize) -> F {
        state.estimates.value(arm)
    }
}
