//! Giving every outcome of a pair its mean reward, so that those with one next state become one.

use super::probabilities::{SINGLE_ROUNDING, is_typed, normaliser};
use super::{LARGEST_REWARD, Outcome};

/// A sum that keeps its own rounding error, so that a solver's bound need allow for no more than
/// that of one term.
#[derive(Clone, Copy, Default)]
struct ExactSum {
    sum: f64,
    error: f64,
}

impl ExactSum {
    fn plus(self, term: f64) -> Self {
        let sum = self.sum + term;
        let added = sum - self.sum;
        Self { sum, error: self.error + ((self.sum - (sum - added)) + (term - added)) }
    }

    fn plus_product(self, a: f64, b: f64) -> Self {
        let Self { sum, error } = self.plus(a * b);
        Self { sum, error: error + a.mul_add(b, -(a * b)) }
    }

    fn value(self) -> f64 {
        self.sum + self.error
    }
}

fn mass(outcomes: &[Outcome]) -> f64 {
    outcomes.iter().fold(ExactSum::default(), |sum, it| sum.plus(it.probability)).value()
}

/// Outcomes with any fault are left as they are, for the builder to name it.
pub(super) fn average_rewards(outcomes: &mut Vec<Outcome>) {
    outcomes.retain(|outcome| !(-SINGLE_ROUNDING..=0.0).contains(&outcome.probability));
    let (total, terms) = (mass(outcomes), outcomes.len());
    let entries = outcomes.iter().map(|outcome| outcome.probability);
    if !outcomes.iter().all(|it| it.probability > 0.0 && it.reward.abs() <= LARGEST_REWARD)
        || (normaliser(total, terms).is_none() && !is_typed(total, terms, entries))
    {
        return;
    }
    let weigh = |sum: ExactSum, it: &Outcome| sum.plus_product(it.probability, it.reward);
    let mean = outcomes.iter().fold(ExactSum::default(), weigh).value() / total;
    let reward = mean.clamp(-LARGEST_REWARD, LARGEST_REWARD);
    let key = |outcome: &Outcome| (outcome.terminated, outcome.next);
    outcomes.sort_by_key(key);
    let (mut kept, mut first) = (0, 0);
    while let Some(&leader) = outcomes.get(first) {
        let count = outcomes[first..].iter().take_while(|it| key(it) == key(&leader)).count();
        let probability = mass(&outcomes[first..first + count]) / total;
        outcomes[kept] = Outcome { probability, reward, ..leader };
        (kept, first) = (kept + 1, first + count);
    }
    outcomes.truncate(kept);
}
