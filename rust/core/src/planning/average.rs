//! Long-run average reward. Whatever the values, the best gain from every state lies between the
//! least and the greatest change that one backup makes.

use super::components::Successors;
use super::graph::{self, NONE};
use super::part::{LARGE, Part};
use super::process::Process;
use super::search::{PATIENCE, Search, Stage};
use super::shared::afterstates;
use super::sweep::Bellman;
use super::task::{Method, Solution, Task};
use super::{multichain, refinement};
use crate::{Error, Result, require};

/// The round by which a model that is still unsolved is checked for parts that do not communicate.
const CHECK: u64 = 30;
/// A guess at how many steps' rewards a relative value holds.
const STEPS: f64 = 4096.0;

pub fn solve(process: &Process, task: Task) -> Result<Solution> {
    refuse_endings(process, task)?;
    search(process, false, task)
}

/// `solve` for a process that is one end component.
pub fn solve_communicating(process: &Process, task: Task) -> Result<Solution> {
    search(process, true, task)
}

fn search(process: &Process, communicates: bool, task: Task) -> Result<Solution> {
    let mut search = Search::new(process, task);
    // Listing shared rows is dear, and gains that differ would keep the span from shrinking.
    let shrinking = if task.settings.method == Method::Auto { 0.1 } else { 0.99 };
    let mut earlier_span = f64::INFINITY;
    let is_slow = |search: &Search, span: f64| match search.stage {
        _ if process.is_shared() => {
            search.rounds % CHECK == 1
                && span >= shrinking * std::mem::replace(&mut earlier_span, span)
        }
        Stage::Undecided | Stage::Solves => search.rounds >= 2,
        _ => search.rounds >= CHECK,
    };
    if let Some(first) = converge(&mut search, task, is_slow)? {
        return refined(process, first, task);
    }
    if process.is_shared() {
        drop(search);
        return by_afterstates(process, task);
    }
    if !communicates {
        let components = graph::end_components(process, |_, _| true, task.job)?;
        if components.are_several() {
            let mut solution = multichain::solve(process, &components, task)?;
            solution.iterations += search.rounds;
            return Ok(Solution { history: search.history.take().unwrap_or_default(), ..solution });
        }
    }
    if !task.settings.may_reorder(process) || process.states() < LARGE {
        // Going on starts by repeating the last backup.
        let repeated = search.rounds as usize;
        search.rounds -= 1;
        let mut solution = finish(&mut search, task)?;
        solution.history.remove(repeated);
        return Ok(solution);
    }
    let part = renumbered(process, search.busiest_state()?, task)?;
    let (init, rounds) = (part.lower(&search.values), search.rounds);
    drop(search);
    let solve = |task: Task| finish(&mut Search::new(&part.process, task), task);
    Task { init: Some(&init), ..task }.lifted(solve, |solved| {
        let mut whole = Solution::zeros(process.states());
        part.lift(&solved, &mut whole);
        let (values, choices) = (whole.values, whole.choices);
        Solution { values, choices, iterations: rounds + solved.iterations, ..solved }
    })
}

fn by_afterstates(process: &Process, task: Task) -> Result<Solution> {
    let solver = |plain: &Process, task: Task| search(plain, false, task);
    let mut solution = afterstates::solve(process, None, task, solver)?;
    if solution.gains.len() > process.states() {
        solution.gains.truncate(process.states());
        // The bias had a mean of 0 over states and afterstates, which are half a gain lower.
        solution.values.iter_mut().zip(&solution.gains).for_each(|(bias, g)| *bias -= g / 4.0);
    }
    Ok(solution)
}

/// The process with its states in the order of their distance to `origin`.
fn renumbered(process: &Process, origin: usize, task: Task) -> Result<Part> {
    let (states, job) = (process.states(), task.job);
    let is_live = |&state: &u32| !process.pairs(state as usize).is_empty();
    let (mut members, mut places): (Vec<u32>, _) =
        ((0..states as u32).filter(is_live).collect(), vec![NONE; states]);
    Successors::new(process, job)?.put_nearest_first(
        &mut members,
        &[origin as u32],
        &mut places,
        job,
    )?;
    Part::new(process, members, |_| 0.0, &mut places, job)
}

fn finish(search: &mut Search, task: Task) -> Result<Solution> {
    let first = converge(search, task, |_, _| false)?.expect("nothing else stops it");
    refined(search.bellman.process, first, task)
}

fn refined(process: &Process, first: Solution, task: Task) -> Result<Solution> {
    let correct = |process: &Process, _: &[u32], task: Task| {
        let mut search = Search::new(process, task);
        if let Some(correction) = converge(&mut search, task, |search, _| search.rounds >= CHECK)? {
            return Ok(correction);
        }
        let may_differ = process.is_shared()
            || graph::end_components(process, |_, _| true, task.job)?.are_several();
        require!(!may_differ, "at this scale the gains may differ");
        Ok(converge(&mut search, task, |_, _| false)?.expect("nothing else stops it"))
    };
    refinement::refine(process, first, STEPS, task, correct, |refined, _| {
        let (residual, rounding) = Bellman::check(process, 1.0, refined, task.job)?;
        let gain = refined.gain.expect("an average solution has a gain");
        let width = (residual.high - gain).max(gain - residual.low);
        refined.bound = (width + rounding) * (1.0 + 4.0 * f64::EPSILON);
        Ok(())
    })
}

/// Searches for one gain that holds for all states, unless `stops`, given the span, comes first.
fn converge(
    search: &mut Search,
    task: Task,
    mut stops: impl FnMut(&Search, f64) -> bool,
) -> Result<Option<Solution>> {
    let (process, settings, mut waited) = (search.bellman.process, task.settings, 0);
    loop {
        let residual = search.back_up()?;
        let rounding = search.rounding(&residual);
        let (gain, bound) =
            ((residual.low + residual.high) / 2.0, residual.span() / 2.0 + rounding);
        let rewards = (0..process.states()).filter_map(|s| process.chosen(s, search.choices[s]));
        let size = rewards.fold(0.0, |size, pair| process.reward[pair].abs().max(size));
        let tolerance = settings.tolerance(process, size, 3.0 * rounding);
        if bound <= tolerance || settings.is_spent(search.rounds) {
            let unfinished = bound > tolerance;
            return Ok(Some(Solution { gain: Some(gain), unfinished, ..search.finish(bound) }));
        }
        if stops(search, residual.span()) {
            return Ok(None);
        }
        waited += u32::from(bound <= 3.0 * rounding);
        if waited > PATIENCE && search.rounds > 2 * CHECK {
            return Err(settings.unprovable(bound.max(3.0 * rounding)));
        }
        search.advance(&residual, (tolerance - rounding).max(rounding / 4.0))?;
    }
}

fn refuse_endings(process: &Process, task: Task) -> Result<()> {
    let ends = |&state: &usize| process.pairs(state).any(|pair| process.ending(pair) > 0.0);
    match (0..process.states()).take_while(|_| process.traits.can_end).find(ends) {
        None => Ok(()),
        Some(state) => Err(Error::Invalid(format!(
            "average=True needs a task that never ends, but an episode can end from state {}: \
             use gamma=1, or let that outcome lead back to the start",
            task.names.state(state)
        ))),
    }
}
