//! Undiscounted values, over the policies that surely end.
//!
//! Sets of states that pay nothing are merged, dead ends are set aside, the rest is bracketed, and
//! ties are then broken in favour of ending soon.

use super::bracket::{self, STEPS_GUESSED};
use super::dead_ends::{self, DeadEnds};
use super::process::{Process, largest};
use super::quotient::Quotient;
use super::subset::Subset;
use super::sweep::Bellman;
use super::task::{RELATIVE_TOLERANCE, Settings, Solution, Task, unless_invalid};
use super::{graph, refinement, ties};
use crate::Result;

/// The backups that may go into bounding the values of a search that ran out of iterations.
const ITERATIONS_FOR_A_BOUND: u64 = 1000;

/// A state that cannot end has an infinite value, or NaN if its rewards have no such limit.
pub fn solve(process: &Process, task: Task) -> Result<Solution> {
    let quotient = Quotient::new(process, task.job)?;
    let merged = quotient.as_ref().map_or(process, |quotient| &quotient.process);
    let (mut toward_end, can_end) = graph::toward_end(merged, task.job)?;
    let mut solution = if can_end {
        solve_ending(merged, &toward_end, task)?
    } else {
        let DeadEnds { safe, values } = dead_ends::find(merged, task)?;
        let rest = Subset::new(merged, &safe, task.job)?;
        let ending = graph::toward_end(&rest.process, task.job)?.0;
        let mut solution = solve_ending(&rest.process, &ending, task)?;
        rest.lift(&solution.choices, &mut toward_end);
        for row in solution.rows_mut() {
            values.iter().for_each(|&(state, value)| row[state] = value);
        }
        Solution { choices: toward_end, ..solution }
    };
    if let Some(quotient) = &quotient {
        solution = quotient.lift(process, solution, task.job)?;
    }
    if solution.unfinished {
        solution.bound =
            solution.bound.min(distance_from_optimum(process, &solution.values, task)?);
        return Ok(solution);
    }
    let is_end = |state| quotient.as_ref().is_some_and(|quotient| quotient.is_end(state));
    ties::end_soonest(process, is_end, &mut solution, task)?;
    Ok(solution)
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
    // Poor values can suggest a policy that takes too long to evaluate, so a failure is not final.
    let warm = task.init.map(|init| {
        unless_invalid(bracket::solve(process, &warm_start(process, init, ending, task)?, task))
    });
    let first = match warm.transpose()?.flatten() {
        Some(first) => first,
        None => bracket::solve(process, ending, Task { init: None, ..task })?,
    };
    // The bracket is about as wide as its margin for each step of an episode.
    let margin = RELATIVE_TOLERANCE * largest(&first.values) / STEPS_GUESSED;
    let steps = (first.bound / margin).clamp(1.0, STEPS_GUESSED);
    let steps = if steps.is_nan() { 1.0 } else { steps };
    let Some(mut refined) = refinement::refine(process, &first, steps, task, bracket::correct)?
    else {
        return Ok(first);
    };
    refined.bound = widened(first.bound, &refined.values, &first.values);
    if refined.choices != first.choices {
        let shortfall = bracket::shortfall(process, &refined.values, &refined.choices, task)?;
        refined.bound = refined.bound.max(shortfall);
    }
    Ok(Solution { history: first.history, ..refined })
}
