//! The best policy whose expected discounted costs, from the start, stay within budgets.
//!
//! The linear program over occupancies is solved by generating its columns (Dantzig–Wolfe). The best
//! [`Mixture`] of the policies found so far puts a price on each cost. Solving the model with costs
//! charged at those prices gives the next policy, and proves how much any policy could still gain.
//! Budgets are taken on one at a time: each cost is lowered until it meets its own.
//!
//! The policy aims a margin below each budget, so that it can be proved to meet it. Where budgets
//! leave no room for that, the bound is for budgets raised to what the policy spends.

mod mixture;
mod occupancy;

use mixture::{Column, Mixture};
use occupancy::occupancy;

use super::linear::LinearSolver;
use super::policy::TabularPolicy;
use super::process::{Process, largest};
use super::task::{RELATIVE_TOLERANCE, Settings, Solution, Task, unless_invalid};
use super::{discounted, mean};
use crate::models::Model;
use crate::{Result, memory, require};

/// A budget that is missed by this share of its cost's size counts as met.
const FEASIBLE: f64 = 1e-9;
/// With shared shocks, the most outcomes of a policy that are worth listing in every round.
const MAX_LISTED: usize = 100_000;
/// The rounds to wait for either bound to improve.
const PATIENCE: usize = 50;

pub struct Constraint<'a> {
    /// The model with this cost as its reward.
    pub cost: &'a Model,
    pub budget: f64,
}

pub struct Constrained {
    /// The values of the policy. Its bound also covers the optimum at the start.
    pub solution: Solution,
    /// A (states, actions) table.
    pub probabilities: Vec<f64>,
    /// What the policy spends of each budget.
    pub costs: Vec<f64>,
    /// What a further unit of each budget would gain.
    pub prices: Vec<f64>,
    /// 0 for a budget that it is proved to meet, and otherwise at least what it may overspend.
    excesses: Vec<f64>,
}

impl Constrained {
    fn is_within_budgets(&self) -> bool {
        self.excesses.iter().all(|&excess| excess == 0.0)
    }
}

/// Prices, and the bound from below that they prove on the objective of any policy within budget.
#[derive(Default)]
struct Dual {
    prices: Vec<f64>,
    bound: f64,
    /// Whether iterations ran out before that was as high as it gets.
    unfinished: bool,
}

/// Everything is a cost to be lowered: those of the constraints, and last minus the reward.
struct Search<'a> {
    model: &'a Model,
    /// Each with the sign that makes its rewards costs.
    signals: Vec<(&'a Model, f64)>,
    budgets: Vec<f64>,
    task: Task<'a>,
    /// The values of the last solve, which start the next.
    values: Option<Vec<f64>>,
    linear: LinearSolver,
    iterations: u64,
}

pub fn solve(model: &Model, constraints: &[Constraint], task: Task) -> Result<Constrained> {
    let (settings, count) = (task.settings, constraints.len());
    let fits = |cost: &Model| cost.pair_count() == model.pair_count();
    require!(constraints.iter().all(|c| fits(c.cost)), "a cost does not match the model");
    let by_state = 8.0 * model.actions() as f64 + 40.0 * (count + 1) as f64;
    let bytes = 2.0 * Process::of(model).working_bytes() + by_state * model.states() as f64;
    memory::ensure(bytes, "solving this model", "use a smaller one")?;
    let sign = if settings.minimize { 1.0 } else { -1.0 };
    let mut search = Search {
        model,
        signals: constraints.iter().map(|c| (c.cost, 1.0)).chain([(model, sign)]).collect(),
        budgets: constraints.iter().map(|c| c.budget).collect(),
        task,
        values: task.init.map(|init| init.iter().map(|value| -sign * value).collect()),
        linear: LinearSolver::default(),
        iterations: 0,
    };
    let rounding = 16.0 * f64::EPSILON * (model.traits.longest + 8) as f64 / (1.0 - settings.gamma);
    let mut margins: Vec<f64> =
        constraints.iter().map(|c| rounding.min(FEASIBLE / 4.0) * c.budget.abs()).collect();
    let Some(first) = search.attempt(&margins)? else {
        return Ok(search.attempt(&vec![0.0; count])?.expect("no margin is in the way"));
    };
    if first.is_within_budgets() || first.solution.unfinished {
        return Ok(first);
    }
    margins.iter_mut().zip(&first.excesses).for_each(|(m, excess)| *m = 2.0 * *m + 4.0 * excess);
    let second = unless_invalid(search.attempt(&margins))?.flatten();
    Ok(second.filter(|it| it.is_within_budgets() && !it.solution.unfinished).unwrap_or(first))
}

impl Search<'_> {
    /// `None` if the margins below some budgets may be what keeps another from being met.
    fn attempt(&mut self, margins: &[f64]) -> Result<Option<Constrained>> {
        let count = margins.len();
        let mut mixture = Mixture::new(self.best_policy(count, &vec![0.0; count], None)?.0);
        for index in 0..count {
            if !self.meet_budget(index, margins, &mut mixture)? {
                return Ok(None);
            }
        }
        let dual = self.lower(count, &mut mixture, f64::NEG_INFINITY)?;
        self.finish(&mixture, dual).map(Some)
    }

    fn meet_budget(
        &mut self,
        index: usize,
        margins: &[f64],
        mixture: &mut Mixture,
    ) -> Result<bool> {
        let (budget, size) = (self.budgets[index], mixture.size(index));
        let aim = budget - margins[index];
        self.lower(index, mixture, aim)?;
        let least = mixture.total(index);
        if least > budget && margins[..index].iter().any(|&margin| margin > 0.0) {
            return Ok(false);
        }
        let traded = mixture.prices.iter().enumerate().map(|(at, price)| price * mixture.size(at));
        let slack = FEASIBLE * (mixture.size(index) + traded.sum::<f64>()) + 1e-14 * size;
        require!(
            least <= budget + slack,
            "no policy meets constraints[{index}]: its budget is {budget}, but the least that can \
             be met{} is {}",
            if index == 0 { "" } else { " along with the budgets before it" },
            rounded_up(least)
        );
        mixture.constrain(aim.max(least));
        Ok(true)
    }

    /// Lowers a cost, within the budgets before it, to its least or until it is low `enough`.
    fn lower(&mut self, objective: usize, mixture: &mut Mixture, enough: f64) -> Result<Dual> {
        let tol = self.task.settings.tol.filter(|_| objective == self.budgets.len());
        let mut dual = Dual { bound: f64::NEG_INFINITY, ..Dual::default() };
        let (mut is_careful, mut waited, mut least_gap) = (false, 0, f64::INFINITY);
        loop {
            let (total, size) = (mixture.total(objective), mixture.size(objective));
            let gap = total - dual.bound;
            waited = if gap < least_gap { 0 } else { waited + 1 };
            least_gap = least_gap.min(gap);
            let is_close = gap <= tol.unwrap_or(RELATIVE_TOLERANCE * size) / 2.0;
            if total <= enough || is_close || waited > PATIENCE * (objective + 1) {
                return Ok(dual);
            }
            if objective < self.budgets.len() {
                self.task.settings.check_iterations(self.iterations)?;
            } else if self.iterations >= self.task.settings.max_iterations && gap.is_finite() {
                return Ok(Dual { unfinished: true, ..dual });
            }
            let mut prices = mixture.prices.clone();
            if !is_careful && objective > 1 {
                // With several budgets the mixture's prices swing widely, and the best steady them.
                prices.iter_mut().zip(&dual.prices).for_each(|(p, best)| *p = (*p + best) / 2.0);
            }
            let accuracy =
                if is_careful { tol.map(|tol| tol / 8.0) } else { Some(gap.min(size) / 100.0) };
            let (column, bound) = self.best_policy(objective, &prices, accuracy)?;
            if bound > dual.bound {
                dual = Dual { prices, bound, unfinished: false };
            }
            let is_useful = mixture.offer(column);
            if is_careful && !is_useful {
                return Ok(dual);
            }
            is_careful = !is_useful;
        }
    }

    /// The policy that lowers one cost plus others at their prices, and the bound that this proves.
    fn best_policy(
        &mut self,
        objective: usize,
        prices: &[f64],
        accuracy: Option<f64>,
    ) -> Result<(Column, f64)> {
        let (model, settings) = (self.model, self.task.settings);
        let (mut rewards, mut rounding) = (vec![0.0; model.pair_count()], 0.0);
        let charged = self.signals.iter().zip(prices).chain([(&self.signals[objective], &1.0)]);
        for (&(signal, sign), price) in charged.filter(|&(_, &price)| price > 0.0) {
            let costs = signal.expected_rewards();
            rewards.iter_mut().zip(costs).for_each(|(reward, cost)| *reward -= sign * price * cost);
            let terms = (2 * Process::of(signal).reward_terms + prices.len() + 2) as f64;
            rounding += f64::EPSILON * terms * price * (largest(costs) + signal.traits.cancelled);
        }
        let source = Process::of(model);
        let process = source.with_rewards(rewards);
        let max_iterations = self.task.auxiliary().settings.max_iterations;
        let settings = Settings { max_iterations, ..settings };
        let task = Task { settings, init: self.values.as_deref(), ..self.task };
        let found = solve_within(&process, accuracy, task)?;
        self.iterations += found.iterations;

        let spent = prices.iter().zip(&self.budgets).map(|(price, budget)| price * budget);
        let (value, error) = self.start_value(&found);
        let error = error
            + rounding / (1.0 - settings.gamma)
            + f64::EPSILON * (prices.len() + 2) as f64 * spent.clone().map(f64::abs).sum::<f64>();
        let bound = -value - spent.sum::<f64>() - error;
        let column = self.column(&found.choices)?;
        self.values = Some(found.values);
        Ok((column, bound))
    }

    fn column(&mut self, choices: &[u32]) -> Result<Column> {
        let model = self.model;
        let action = |(state, &choice)| model.actions_of(state).get(choice as usize).copied();
        let actions: Vec<u32> = (0..).zip(choices).map(|at| action(at).unwrap_or(0)).collect();
        if Process::of(model).is_shared() && model.states() * model.traits.longest > MAX_LISTED {
            return self.evaluated_column(actions);
        }
        let visits = occupancy(model, &actions, &mut self.linear, self.task)?;
        let (totals, sizes) = (self.signals.iter())
            .map(|&(signal, sign)| {
                let pairs =
                    (0..).zip(choices).map(|(s, &choice)| model.pairs(s).nth(choice as usize));
                let costs = pairs.map(|pair| pair.map_or(0.0, |at| signal.expected_rewards()[at]));
                let terms = costs.zip(&visits).map(|(cost, visits)| sign * cost * visits);
                terms.fold((0.0, 0.0), |(total, size), term| (total + term, size + term.abs()))
            })
            .unzip();
        Ok(Column { actions, totals, sizes })
    }

    /// The same from a solve for each total, which lists no rows.
    fn evaluated_column(&self, actions: Vec<u32>) -> Result<Column> {
        let (task, mut totals, mut sizes) = (self.task.auxiliary(), Vec::new(), Vec::new());
        let total = |p: &Process| solve_within(p, None, task).map(|v| self.start_value(&v).0);
        for &(signal, sign) in &self.signals {
            let process =
                TabularPolicy::Actions(&actions).process(signal, false, task.names, task.job)?;
            let (costs, sum) = (&process.reward, total(&process)?);
            let cancels = costs.iter().any(|&c| c < 0.0) && costs.iter().any(|&c| c > 0.0);
            let magnitudes = || process.with_rewards(costs.iter().map(|c| c.abs()).collect());
            sizes.push(if cancels { total(&magnitudes())? } else { sum.abs() });
            totals.push(sign * sum);
        }
        Ok(Column { actions, totals, sizes })
    }

    /// The mean value at the start, and a bound on its error.
    fn start_value(&self, solution: &Solution) -> (f64, f64) {
        let (start, values) = (self.model.start(), &solution.values);
        let size: f64 = start.iter().zip(values).map(|(p, value)| p * value.abs()).sum();
        (mean(values, start), solution.bound + 8.0 * f64::EPSILON * size)
    }

    /// The stationary policy that visits each pair as often as the mixture does, with its proof.
    fn finish(&mut self, mixture: &Mixture, dual: Dual) -> Result<Constrained> {
        let (model, task, width) = (self.model, self.task, self.model.actions());
        let mut probabilities = vec![0.0; model.states() * width];
        let mut heaviest = (&[][..], 0.0);
        for (column, weight) in mixture.parts() {
            let visits = occupancy(model, &column.actions, &mut self.linear, task)?;
            let rows = probabilities.chunks_mut(width).zip(&column.actions).zip(visits);
            rows.for_each(|((row, &action), visits)| row[action as usize] += weight * visits);
            heaviest = if weight > heaviest.1 { (&column.actions, weight) } else { heaviest };
        }
        for (state, (row, &action)) in probabilities.chunks_mut(width).zip(heaviest.0).enumerate() {
            match row.iter().sum::<f64>() {
                _ if model.pairs(state).is_empty() => row.fill(0.0),
                0.0 => row[action as usize] = 1.0,
                visits => row.iter_mut().for_each(|share| *share /= visits),
            }
        }
        let evaluate = |signal: &Model, only_reached, tol| {
            let policy = TabularPolicy::Probabilities(&probabilities);
            let process = policy.process(signal, only_reached, task.names, task.job)?;
            solve_within(&process, tol, task.auxiliary())
        };
        let (mut costs, mut excesses, mut overspent) = (Vec::new(), Vec::new(), 0.0);
        let share = task.settings.tol.map(|tol| tol / (4 * self.signals.len()) as f64);
        for (index, (&budget, price)) in self.budgets.iter().zip(&dual.prices).enumerate() {
            let (size, room) = (mixture.size(index), budget - mixture.total(index));
            let blur = 2.0 * f64::EPSILON * mixture.unit(index);
            let tol = if room > 16.0 * f64::EPSILON * size {
                Some((room / 2.0).min(FEASIBLE * size))
            } else {
                share.map(|share| (share / price.max(1.0)).min(RELATIVE_TOLERANCE * size))
            };
            let (cost, error) = self.start_value(&evaluate(self.signals[index].0, true, tol)?);
            require!(
                cost - error <= budget + 1e3 * (FEASIBLE * size.max(budget.abs()) + blur),
                "rounding keeps the policy from meeting constraints[{index}]: raise its budget"
            );
            let excess = (cost - budget + error).max(0.0);
            excesses.push(if excess > 0.0 { excess + blur } else { 0.0 });
            overspent += price * excess;
            // The sum over visits is the more accurate, though it has no proof of its own.
            costs.push(mixture.total(index).max(cost - error).min(cost + error) + 0.0);
        }
        let solution = evaluate(model, false, share)?;
        let (value, error) = self.start_value(&solution);
        let regret = self.signals[costs.len()].1 * value - dual.bound;
        // The caller takes the mean over the start by a plain sum.
        let terms = model.start().iter().filter(|&&p| p > 0.0).count() as f64;
        let size: f64 = model.start().iter().zip(&solution.values).map(|(p, v)| p * v.abs()).sum();
        let summing = f64::EPSILON * (terms + 8.0) * size;
        let (bound, unfinished) = ((regret + overspent).max(error) + summing, dual.unfinished);
        if !unfinished && task.settings.tol.is_some_and(|tol| bound > tol) {
            return Err(task.settings.unprovable(2.0 * bound));
        }
        let solution = Solution { bound, unfinished, iterations: self.iterations, ..solution };
        Ok(Constrained { solution, probabilities, costs, prices: dual.prices, excesses })
    }
}

/// Within `tol` if that can be proved, and otherwise to the default accuracy.
fn solve_within(process: &Process, tol: Option<f64>, task: Task) -> Result<Solution> {
    let attempt = |tol, init| {
        let settings = Settings { tol, history: false, ..task.settings };
        discounted::solve(process, Task { settings, init, ..task })
    };
    // Values of exactly 0 have no scale to be accurate to, unless the search starts from them.
    for tol in tol.filter(|&tol| tol > 0.0).map(Some).into_iter().chain(task.init.map(|_| None)) {
        if let Some(found) = unless_invalid(attempt(tol, task.init))? {
            return Ok(found);
        }
    }
    attempt(None, None)
}

/// To seven digits, so that it can be given as a budget.
fn rounded_up(number: f64) -> f64 {
    let nearest = |number: f64| format!("{number:.6e}").parse().unwrap_or(number);
    let unit = 10f64.powf(number.abs().log10().floor() - 6.0);
    let is_enough = nearest(number) >= number - FEASIBLE / 2.0 * number.abs();
    nearest(if is_enough { number } else { number + unit })
}
