//! Undiscounted values, over the policies that surely end.
//!
//! Sets of states that pay nothing are merged, dead ends are set aside, the rest is bracketed, and
//! ties are then broken in favour of ending soon. `auto` takes one component at a time.

use super::bracket::{self, STEPS_GUESSED};
use super::dead_ends::{self, DeadEnds};
use super::ordered::Ordered;
use super::process::{Process, largest};
use super::quotient::Quotient;
use super::reach::Certain;
use super::shared::afterstates;
use super::subset::Subset;
use super::sweep::Bellman;
use super::task::{RELATIVE_TOLERANCE, Settings, Solution, Task, unless_invalid};
use super::{graph, refinement, ties};
use crate::Result;

/// The backups that may go into bounding the values of a search that ran out of iterations.
const ITERATIONS_FOR_A_BOUND: u64 = 1000;

/// A state that cannot end has an infinite value, or NaN if its rewards have no such limit.
pub fn solve(process: &Process, task: Task) -> Result<Solution> {
    if process.is_shared() {
        return afterstates::solve(process, None, task, solve);
    }
    let Unbroken { mut solution, ends, ordered } = match in_order(process, task)? {
        Some(solved) => solved,
        None => as_one(process, task)?,
    };
    let outcome = if solution.unfinished {
        let distance = distance_from_optimum(process, &solution.values, task);
        distance.map(|distance| solution.bound = solution.bound.min(distance))
    } else if task.settings.may_stay() {
        Ok(())
    } else {
        ties::end_soonest(process, |state| ends[state], ordered, &mut solution, task)
    };
    task.keep_unless(outcome, solution)
}

/// A solution whose ties are unbroken, with what breaking them needs.
struct Unbroken<'a> {
    solution: Solution,
    /// By state: whether it is terminal, or in a closed set that pays nothing.
    ends: Vec<bool>,
    ordered: Option<Ordered<'a>>,
}

/// As `as_one`, a component at a time. It leaves dead ends, and every refusal, to that.
fn in_order<'a>(process: &'a Process<'a>, task: Task) -> Result<Option<Unbroken<'a>>> {
    if !task.settings.may_reorder(process) {
        return Ok(None);
    }
    let ordered = Ordered::new(process, task.job)?;
    // The least chance of arriving has no dead ends, and its ties are left alone.
    let ends = if task.settings.may_stay() { Some(Vec::new()) } else { ordered.ends() };
    let Some(ends) = ends.filter(|_| !ordered.is_pointless()) else { return Ok(None) };
    let solved =
        unless_invalid(ordered.solve(task, |part, task| Ok(as_one(part, task)?.solution)))?;
    let is_accurate = |Solution { values, bound, .. }: &Solution| {
        let size = largest(values).max(f64::MIN_POSITIVE / RELATIVE_TOLERANCE);
        *bound <= task.settings.tolerance(process, size, *bound)
    };
    Ok(solved.filter(is_accurate).map(|solution| Unbroken {
        solution,
        ends,
        ordered: Some(ordered),
    }))
}

fn as_one(process: &Process, task: Task) -> Result<Unbroken<'static>> {
    let quotient = Quotient::new(process, task.settings.may_stay(), task.job)?;
    let solution = match &quotient {
        None => solve_merged(process, task)?,
        Some(quotient) => {
            let (solved, kept) = task.with_kept(|task| solve_merged(&quotient.process, task));
            if let Some(kept) = kept {
                task.keep(|| quotient.spread(kept, 0));
            }
            quotient.lift(process, solved?, task.job)?
        }
    };
    let is_end = |state| quotient.as_ref().is_some_and(|quotient| quotient.is_end(state));
    Ok(Unbroken { solution, ends: (0..process.states()).map(is_end).collect(), ordered: None })
}

/// Solves a process in which no loop pays nothing at every step.
fn solve_merged(merged: &Process, task: Task) -> Result<Solution> {
    let (mut toward_end, can_end) = graph::toward_end(merged, task.job)?;
    let is_reach = task.settings.is_reach;
    let certain = is_reach.then(|| Certain::find(merged, task.job)).transpose()?.flatten();
    if let Some(certain) = certain {
        let tol = task.settings.tol.map(|tol| (tol - certain.error).max(f64::MIN_POSITIVE));
        let task = Task { settings: Settings { tol, ..task.settings }, ..task };
        let rest = merged.ending_in(&certain.states, certain.prize);
        let mut solution = solve_ending(&rest, &toward_end, task)?;
        certain.lift(&mut solution);
        return Ok(solution);
    }
    if can_end {
        return solve_ending(merged, &toward_end, task);
    }
    let DeadEnds { safe, values } = dead_ends::find(merged, task)?;
    let rest = Subset::new(merged, &safe, task.job)?;
    let solve = |task: Task| match in_order(&rest.process, task)? {
        Some(solved) => Ok(solved.solution),
        None => solve_ending(&rest.process, &graph::toward_end(&rest.process, task.job)?.0, task),
    };
    task.lifted(solve, |mut solution| {
        rest.lift(&solution.choices, &mut toward_end);
        for row in solution.rows_mut() {
            values.iter().for_each(|&(state, value)| row[state] = value);
        }
        Solution { choices: toward_end, ..solution }
    })
}

/// A residual bounds nothing here, so values are compared with those of the quickest method.
fn distance_from_optimum(process: &Process, values: &[f64], task: Task) -> Result<f64> {
    let task = task.auxiliary();
    let settings = Settings { max_iterations: ITERATIONS_FOR_A_BOUND, ..task.settings };
    let Some(exact) = unless_invalid(solve(process, Task { settings, ..task }))? else {
        return Ok(f64::INFINITY);
    };
    Ok(widened(exact.bound, values, &exact.values))
}

/// A bound on `values`, from that of `others`.
fn widened(bound: f64, values: &[f64], others: &[f64]) -> f64 {
    let changes = values.iter().zip(others).map(|(one, other)| (one - other).abs());
    (bound + changes.fold(0.0, f64::max)) * (1.0 + 4.0 * f64::EPSILON)
}

/// The greedy choices for `values` where those end, and elsewhere the choices `ending`.
fn warm_start(process: &Process, values: &[f64], ending: &[u32], task: Task) -> Result<Vec<u32>> {
    let (mut backed, mut choices) = (vec![0.0; values.len()], vec![0; values.len()]);
    let bellman = Bellman { process, gamma: 1.0, reward_shift: 0.0, fixed: false };
    bellman.back_up(values, &mut backed, &mut choices, task.job)?;
    let distances = graph::distances_under(process, &choices, task.job)?;
    for state in (0..values.len()).filter(|&state| distances[state] == graph::NONE) {
        choices[state] = ending[state];
    }
    Ok(choices)
}

/// Solves a process in which the choices `ending` end from every state.
fn solve_ending(process: &Process, ending: &[u32], task: Task) -> Result<Solution> {
    let warm = task.init.map(|init| warm_start(process, init, ending, task)).transpose()?;
    let first = bracket::solve(process, warm.as_deref().unwrap_or(ending), task)?;
    // The bracket is about as wide as its margin for each step of an episode.
    let margin = RELATIVE_TOLERANCE * largest(&first.values) / STEPS_GUESSED;
    let steps = (first.bound / margin).clamp(1.0, STEPS_GUESSED);
    let steps = if steps.is_nan() { 1.0 } else { steps };
    refinement::refine(process, first, steps, task, bracket::correct, |refined, first| {
        refined.bound = widened(first.bound, &refined.values, &first.values);
        if refined.choices != first.choices {
            let shortfall = bracket::shortfall(process, &refined.values, &refined.choices, task)?;
            refined.bound = refined.bound.max(shortfall);
        }
        Ok(())
    })
}
