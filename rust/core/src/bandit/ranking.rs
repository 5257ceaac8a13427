//! The arm of the highest score, with ties broken uniformly at random.

use super::draws::Draws;
use super::lanes::{Lanes, set_lanes};
use crate::random;

#[derive(Clone, Copy)]
pub struct Ranking<F> {
    /// The first arm of the highest score.
    pub leader: F,
    pub top: F,
    /// No other arm scores more than this.
    pub rival: F,
}

impl<F: Lanes> Ranking<F> {
    #[inline(always)]
    pub fn of(arms: usize, score: &impl Fn(usize) -> F) -> Self {
        let mut top = score(0);
        let mut rival = top.all(f64::NEG_INFINITY);
        let (mut leader, mut number) = (top.all(0.0), top.all(0.0));
        for arm in 1..arms {
            let score = score(arm);
            number = number + 1.0;
            leader = F::either(score.above(top), number, leader);
            rival = rival.larger(score.smaller(top));
            top = top.larger(score);
        }
        Self { leader, top, rival }
    }

    /// Whether another arm may have caught up with the leader, in any lane.
    #[inline(always)]
    pub fn is_contested(&self) -> bool {
        F::any(self.rival.at_least(self.top))
    }

    /// Takes in one changed score. The leader still leads unless the ranking is now contested.
    #[inline(always)]
    pub fn revise(&mut self, arm: F, score: F) {
        let leads = arm.equals(self.leader);
        self.top = F::either(leads, score, self.top);
        self.rival = F::either(leads, self.rival, self.rival.larger(score));
    }

    /// The leader of a fresh ranking, or a draw among the arms that tie with it.
    #[inline(always)]
    pub fn winner(&self, arms: usize, score: &impl Fn(usize) -> F, draws: &mut Draws<F>) -> F {
        if !self.is_contested() {
            return self.leader;
        }
        let zero = self.top.all(0.0);
        let mut ties = zero;
        for arm in 0..arms {
            ties = F::either(score(arm).equals(self.top), ties + 1.0, ties);
        }
        let mut skipped = zero;
        for lane in set_lanes::<F>(ties.above(zero.all(1.0))) {
            let among = ties.lanes()[lane] as usize;
            skipped.lanes_mut()[lane] = random::below(draws.private(lane), among) as f64;
        }
        // The winner's number is that of the arms before it.
        let (mut seen, mut winner) = (zero, zero);
        for arm in 0..arms {
            seen = F::either(score(arm).equals(self.top), seen + 1.0, seen);
            winner = F::either(seen.above(skipped), winner, winner + 1.0);
        }
        winner
    }
}

#[inline(always)]
pub fn best<F: Lanes>(arms: usize, draws: &mut Draws<F>, score: impl Fn(usize) -> F) -> F {
    Ranking::of(arms, &score).winner(arms, &score, draws)
}

/// A closure from an arm to its score, inlined so that it gets its caller's instruction set.
macro_rules! per_arm {
    (|$arm:ident| $score:expr) => {
        std::convert::identity(
            #[inline(always)]
            |$arm: usize| $score,
        )
    };
}
pub(crate) use per_arm;
