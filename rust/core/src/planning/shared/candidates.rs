//! Solving at γ = 1 with only the pairs that may be best, where afterstates would save nothing.
//!
//! A plain process holds a few pairs of each state. Those that its values show to be better, or
//! cannot show to be worse, join them until there are none. Its exact values then solve Bellman's
//! equation for the whole, and every pair left out falls strictly short, so they are the optimum.

use super::FEW_OUTCOMES;
use crate::Result;
use crate::planning::process::{Process, largest};
use crate::planning::subset::Subset;
use crate::planning::sweep::{Bellman, first_best};
use crate::planning::task::{Settings, Solution, Task, unless_invalid};

/// The first pairs are the best for so many steps, at a discount that favours an early reward.
const FIRST_STEPS: usize = 20;
const FIRST_DISCOUNT: f64 = 0.99;
const MAX_ROUNDS: usize = 30;

/// `None` if that takes more than `most` outcomes, or fails for any other reason.
///
/// `arrivals` are the goals and their prize, if that is the only reward.
pub fn solve(
    process: &Process,
    arrivals: Option<(&[bool], f64)>,
    most: usize,
    task: Task,
    solver: &impl Fn(&Process, Task) -> Result<Solution>,
) -> Result<Option<Solution>> {
    let mut candidates = Candidates::new(process, arrivals, task)?;
    // A state that is sure of the best prize is not looked into, which costs a second bound.
    let factor = if arrivals.is_some() { 2.0 } else { 1.0 };
    let settings = Settings { tol: task.settings.tol.map(|tol| tol / factor), ..task.settings };
    let (mut iterations, mut latest) = (0, None);
    for _ in 0..MAX_ROUNDS {
        if candidates.outcomes() > most {
            break;
        }
        // If it is stopped, the values of a whole round are worth more than those of a part of one.
        let so_far = task.so_far.filter(|_| latest.is_none());
        let solved = unless_invalid(candidates.solve(Task { settings, so_far, ..task }, solver));
        let solved =
            solved.inspect_err(|_| latest.take().into_iter().for_each(|it| task.keep(|| it)))?;
        let Some(solution) = solved.filter(|solution| !solution.unfinished) else { break };
        iterations += solution.iterations;
        match candidates.extend(&solution, task) {
            Ok(true) => latest = Some(Solution { iterations, ..solution }),
            outcome => {
                let whole = Solution { bound: factor * solution.bound, iterations, ..solution };
                return task.keep_unless(outcome.map(drop), whole).map(Some);
            }
        }
    }
    Ok(None)
}

struct Candidates<'a> {
    process: &'a Process<'a>,
    arrivals: Option<(&'a [bool], f64)>,
    /// By pair.
    kept: Vec<bool>,
}

impl<'a> Candidates<'a> {
    fn new(
        process: &'a Process<'a>,
        arrivals: Option<(&'a [bool], f64)>,
        task: Task,
    ) -> Result<Self> {
        let (states, (goals, prize)) = (process.states(), arrivals.unwrap_or_default());
        let (mut values, mut backed) = (vec![0.0; states], vec![0.0; states]);
        let mut choices = vec![0; states];
        let bellman = Bellman { process, gamma: FIRST_DISCOUNT, reward_shift: 0.0, fixed: false };
        for _ in 0..FIRST_STEPS {
            values.iter_mut().zip(goals).filter(|it| *it.1).for_each(|(value, _)| *value = prize);
            bellman.back_up(&values, &mut backed, &mut choices, task.job)?;
            std::mem::swap(&mut values, &mut backed);
        }
        let mut kept = vec![false; process.reward.len()];
        for (state, &choice) in choices.iter().enumerate() {
            let pairs = process.pairs(state);
            // Without its ways out, a set that pays nothing would count as an end.
            if arrivals.is_none() && process.reward[pairs.clone()].contains(&0.0) {
                kept[pairs].fill(true);
            } else if let Some(pair) = process.chosen(state, choice) {
                kept[pair] = true;
            }
        }
        Ok(Self { process, arrivals, kept })
    }

    fn solve(
        &self,
        task: Task,
        solver: &impl Fn(&Process, Task) -> Result<Solution>,
    ) -> Result<Solution> {
        let subset = Subset::new(self.process, &self.kept, task.job)?;
        let lift = |mut solution: Solution| {
            subset.lift(&solution.choices.clone(), &mut solution.choices);
            solution
        };
        task.lifted(|task| solver(&subset.process, task), lift)
    }

    /// About how many the kept pairs have.
    fn outcomes(&self) -> usize {
        let share = self.kept.iter().filter(|&&kept| kept).count() as f64 / self.kept.len() as f64;
        (share * self.process.outcome_count() as f64) as usize
    }

    /// Adds each state's best pair where that is better. If none is, adds all that may be as good,
    /// and every pair of a state that cannot end. Says whether any was new.
    fn extend(&mut self, solution: &Solution, task: Task) -> Result<bool> {
        let (process, arrivals) = (self.process, self.arrivals);
        let finite_or = |other: f64| -> Vec<f64> {
            solution.values.iter().map(|&x| if x.is_finite() { x } else { other }).collect()
        };
        let size = largest(&finite_or(0.0));
        let margin = 2.0 * solution.bound + process.rounding(size, size);
        let values = finite_or(f64::NEG_INFINITY);
        let mut q = vec![0.0; self.kept.len()];
        process.all_values(1.0, &values, &mut q, task.job)?;
        // Which of the sure ways arrives soonest is not worth listing them all for.
        let sure = |prize: f64| {
            if process.outcome_count() > FEW_OUTCOMES { prize.max(0.0) } else { f64::INFINITY }
        };
        let is_open = |&state: &usize| {
            let is_settled =
                |(goals, prize): (&[bool], f64)| goals[state] || values[state] >= sure(prize);
            !process.pairs(state).is_empty() && !arrivals.is_some_and(is_settled)
        };
        let (open, mut is_extended) = ((0..values.len()).filter(is_open), false);
        for state in open.clone() {
            let pairs = process.pairs(state);
            let (best, choice) = first_best(&q[pairs.clone()]);
            if best > values[state] + margin {
                is_extended |=
                    !std::mem::replace(&mut self.kept[pairs.start + choice as usize], true);
            }
        }
        if is_extended {
            return Ok(true);
        }
        task.job.tick(0)?;
        for state in open {
            for pair in process.pairs(state).filter(|&pair| q[pair] >= values[state] - margin) {
                is_extended |= !std::mem::replace(&mut self.kept[pair], true);
            }
        }
        Ok(is_extended)
    }
}
