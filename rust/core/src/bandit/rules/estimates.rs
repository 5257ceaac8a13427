//! Running estimates of each arm's mean reward.

use super::{Pull, setting_at};
use crate::bandit::draws::Draws;
use crate::bandit::lanes::Lanes;
use crate::bandit::ranking::{Ranking, best, per_arm};
use crate::bandit::table::Table;
use crate::schedule::Schedule;

/// How estimates start and move: from 0 without `init`, and as sample averages without `alpha`.
pub struct Averaging {
    pub alpha: Option<Schedule>,
    pub init: Vec<f64>,
}

pub struct Estimates<F> {
    /// Each arm's value and its count of pulls.
    table: Table<F, 2>,
    all_tried: bool,
}

impl Averaging {
    #[inline(always)]
    pub fn start<F: Lanes>(&self, zero: F, arms: usize) -> Estimates<F> {
        let mut table = Table::filled(arms, [zero; 2]);
        for (row, &value) in table.rows.iter_mut().zip(&self.init) {
            row[0] = zero.all(value);
        }
        Estimates { table, all_tried: false }
    }

    /// Moves the pulled arm's value toward the reward. Returns it, and one over the arm's count.
    #[inline(always)]
    pub fn update<F: Lanes>(&self, estimates: &mut Estimates<F>, pull: Pull<F>) -> (F, F) {
        let [value, count] = estimates.table.get(pull.arm);
        let (one, count) = (value.all(1.0), count + 1.0);
        let share = one / count;
        let step = match &self.alpha {
            None => share,
            Some(alpha) if alpha.counts_visits() => {
                let mut steps = count;
                for step in steps.lanes_mut() {
                    *step = setting_at(alpha, pull.earlier, *step as u64);
                }
                steps
            }
            Some(alpha) => one.all(setting_at(alpha, pull.earlier, 1)),
        };
        // A full step forgets the start value, however large, without rounding.
        let value = F::either(step.equals(one), pull.reward, value + (pull.reward - value) * step);
        estimates.table.set(pull.arm, [value, count]);
        (value, share)
    }
}

impl<F: Lanes> Estimates<F> {
    #[inline(always)]
    pub fn arms(&self) -> usize {
        self.table.rows.len()
    }

    #[inline(always)]
    pub fn value(&self, arm: usize) -> F {
        self.table.rows[arm][0]
    }

    /// An arm never pulled while there is one, and then the arm of the highest `value + bonus`.
    #[inline(always)]
    pub fn best_with_bonus(&mut self, draws: &mut Draws<F>, bonus: impl Fn(usize) -> F) -> F {
        let rows = self.table.rows.as_slice();
        let score = per_arm!(|arm| rows[arm][0] + bonus(arm));
        if self.all_tried {
            return best(rows.len(), draws, score);
        }
        let (zero, endless) = (rows[0][0].all(0.0), rows[0][0].all(f64::INFINITY));
        let score = per_arm!(|arm| F::either(rows[arm][1].equals(zero), endless, score(arm)));
        let ranking = Ranking::of(rows.len(), &score);
        self.all_tried = !F::any(ranking.top.equals(endless));
        ranking.winner(rows.len(), &score, draws)
    }
}
