//! A ridge regression from context to reward for each arm, and three ways to explore with it.

use serde::Deserialize;

use super::{Belief, Draws, Lanes, Manner, Pull, Rule, Sight, Time, setting_after};
use crate::bandit::manner::Exploration;
use crate::bandit::ridge;
use crate::schedule::Schedule;

#[derive(Clone)]
pub struct Linear {
    pub features: usize,
    pub ridge: f64,
    pub exploring: Exploring,
}

/// An arm's width at a context `x` is `√(xᵀ (ridge · I + XᵀX)⁻¹ x)`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Exploring {
    /// Adds so many widths to the fitted reward.
    Ucb(f64),
    /// Adds so many widths times a normal draw: the reward under weights drawn from the posterior.
    Thompson(f64),
    EpsilonGreedy(Schedule),
}

#[derive(Clone)]
pub struct State<F> {
    /// One arm after another.
    factors: Vec<F>,
    /// Each lane's factor of the arm that it pulled.
    gathered: Vec<F>,
}

impl Linear {
    #[inline(always)]
    fn predict<F: Lanes>(&self, state: &State<F>, sight: &mut Sight<F>, arm: usize) -> (F, F) {
        let (factor, zero) =
            (&state.factors[arm * ridge::size(self.features)..], sight.pooled.all(0.0));
        zero.vectorized(
            #[inline(always)]
            || ridge::predict(factor, sight.row_with(zero)),
        )
    }
}

impl Rule for Linear {
    type State<F: Lanes> = State<F>;
    type Moment = Manner;

    #[inline(always)]
    fn start<F: Lanes>(&self, zero: F, arms: usize) -> State<F> {
        let gathered = ridge::prior(zero.all(self.ridge), self.features);
        State { factors: gathered.repeat(arms), gathered }
    }

    #[inline(always)]
    fn moment(&self, time: Time) -> Manner {
        match &self.exploring {
            Exploring::Ucb(_) => Manner::Highest,
            Exploring::Thompson(_) => Manner::Drawn,
            Exploring::EpsilonGreedy(epsilon) => {
                Manner::Greedy(Exploration::new(setting_after(epsilon, time.pulls)))
            }
        }
    }

    #[inline(always)]
    fn manner(&self, manner: Manner) -> Manner {
        manner
    }

    #[inline(always)]
    fn belief<F: Lanes>(
        &self,
        state: &State<F>,
        _: Manner,
        sight: &mut Sight<F>,
        arm: usize,
    ) -> Belief<F> {
        let (fitted, variance) = self.predict(state, sight, arm);
        [fitted, variance.root(), fitted, fitted]
    }

    #[inline(always)]
    fn score<F: Lanes>(&self, [fitted, width, ..]: Belief<F>, draws: &mut Draws<F>) -> F {
        match self.exploring {
            Exploring::Ucb(c) => fitted + width * c,
            Exploring::Thompson(sigma) => fitted + width * sigma * draws.normal(),
            Exploring::EpsilonGreedy(_) => fitted,
        }
    }

    #[inline(always)]
    fn update<F: Lanes>(&self, state: &mut State<F>, pull: Pull<F>, sight: &mut Sight<F>) {
        let (State { factors, gathered }, size) = (state, ridge::size(self.features));
        for lane in 0..F::COUNT {
            for (copy, held) in gathered.iter_mut().zip(&factors[pull.arm.index(lane) * size..]) {
                copy.lanes_mut()[lane] = held.lanes()[lane];
            }
        }
        pull.reward.vectorized(
            #[inline(always)]
            || ridge::absorb(gathered, sight.row_with(pull.reward), pull.reward.all(1.0)),
        );
        for lane in 0..F::COUNT {
            for (copy, held) in gathered.iter().zip(&mut factors[pull.arm.index(lane) * size..]) {
                held.lanes_mut()[lane] = copy.lanes()[lane];
            }
        }
    }

    #[inline(always)]
    fn value<F: Lanes>(&self, state: &State<F>, sight: &mut Sight<F>, arm: usize) -> F {
        self.predict(state, sight, arm).0
    }

    fn carried<'a>(&self, state: &'a mut State<f64>, arms: usize) -> &'a mut [f64] {
        &mut state.factors[..arms * ridge::size(self.features)]
    }
}
