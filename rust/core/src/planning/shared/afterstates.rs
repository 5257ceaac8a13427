//! A plain process for the solvers that read a graph, with each distribution still stored once.
//!
//! An afterstate, or post-decision state, is a next x with the row that y has yet to be drawn from.
//! They are numbered after the true states. A pair leads to its afterstate, whose one pair pays
//! nothing and draws y. Every step becomes two, which changes no undiscounted value or policy.

use super::{FEW_OUTCOMES, Moves, Shared, candidates};
use crate::job::Job;
use crate::models::shocks::NOWHERE;
use crate::models::{Names, Pacer};
use crate::planning::process::{Process, ProcessBuilder};
use crate::planning::task::{Method, Solution, Task};
use crate::{Result, memory, require};

/// An afterstate takes about as much work as so many outcomes, besides its own.
const AFTERSTATE_COST: usize = 2;

/// A plain process this many times the size of one policy's is worth several smaller solves.
const POLICIES: usize = 4;

/// Solves a shared process at γ = 1, by a solver of plain ones.
///
/// With `arrivals`, the only reward is that prize, for ending in one of those states. Afterstates
/// then pay it, so that it still comes with the ending.
pub fn solve(
    process: &Process,
    arrivals: Option<(&[bool], f64)>,
    task: Task,
    solver: impl Fn(&Process, Task) -> Result<Solution>,
) -> Result<Solution> {
    if let Some(most) = room_for_candidates(process, task)?
        && let Some(solution) = candidates::solve(process, arrivals, most, task, &solver)?
    {
        return Ok(solution);
    }
    let (states, mut plain) = (process.states(), paying(process, arrivals, task.job)?);
    memory::ensure(plain.working_bytes(), "solving this model", "use a smaller one")?;
    if plain.states() == states {
        return solver(&plain, task);
    }
    let scale = if task.settings.average { double_rewards(&mut plain) } else { 1.0 };
    let init = task.init.map(|init| {
        let mut values: Vec<f64> = init.iter().map(|value| scale * value).collect();
        for afterstate in states..plain.states() {
            values.push(plain.value(plain.pairs(afterstate).start, 1.0, &values[..states]));
        }
        values
    });
    let names = NamedAfter { names: task.names, plain: &plain, states };
    let task = Task { init: init.as_deref(), names: &names, ..task };
    let cut = |rows: &[f64]| -> Vec<f64> {
        rows.chunks(plain.states()).flat_map(|row| &row[..states]).map(|x| x / scale).collect()
    };
    let lift = |mut solution: Solution| {
        solution.values = cut(&solution.values);
        solution.history.values = cut(&solution.history.values);
        solution.choices.truncate(states);
        solution
    };
    task.lifted(|task| solver(&plain, task), lift)
}

/// The size of the plain process, if it is better to solve with only some of its pairs.
fn room_for_candidates(process: &Process, task: Task) -> Result<Option<usize>> {
    let (settings, outcomes) = (task.settings, process.outcome_count());
    let of_policy = outcomes / process.reward.len().div_ceil(process.states()).max(1);
    // A named method runs on the whole process, unless that is dear to list.
    let may_split = settings.method == Method::Auto || outcomes > FEW_OUTCOMES;
    let applies = may_split && !settings.average && !settings.history;
    if !applies || outcomes < POLICIES * of_policy {
        return Ok(None);
    }
    let shared = process.shared().expect("only a shared process has afterstates");
    let size = outcomes.min(Afterstates::find(process, shared, task.job)?.outcomes);
    Ok((size >= POLICIES * of_policy).then_some(size))
}

/// Makes the gain of half a step that of a whole one. Returns the factor on relative values.
pub fn double_rewards(plain: &mut Process) -> f64 {
    plain.reward.to_mut().iter_mut().for_each(|reward| *reward *= 2.0);
    plain.traits.cancelled *= 2.0;
    2.0
}

/// The same pairs in the same order. It has afterstates only where they make it smaller.
pub fn plain(process: &Process, job: &Job) -> Result<Process<'static>> {
    paying(process, None, job)
}

fn paying(
    process: &Process,
    arrivals: Option<(&[bool], f64)>,
    job: &Job,
) -> Result<Process<'static>> {
    let shared = process.shared().expect("only a shared process has afterstates");
    if process.outcome_count() > FEW_OUTCOMES || !matches!(*shared.moves, Moves::Sure(_)) {
        let found = Afterstates::find(process, shared, job)?;
        if found.outcomes + AFTERSTATE_COST * found.list.len() < process.outcome_count() {
            return found.process(process, shared, arrivals, job);
        }
    }
    let mut builder = ProcessBuilder::new(process, process.outcome_count())?;
    let mut pacer = Pacer::new(job);
    for state in 0..process.states() {
        for pair in process.pairs(state) {
            pacer.count(builder.copy_pair(process, pair, Some))?;
        }
        builder.end_state();
    }
    let mut plain = builder.finish();
    if let Moves::Mixed { .. } = *shared.moves {
        let lengths = (0..plain.reward.len()).map(|pair| plain.row(pair).0.len());
        plain.traits.longest += lengths.max().unwrap_or(0);
    }
    Ok(plain)
}

struct Afterstates {
    /// The row and the x of each.
    list: Vec<(u32, u32)>,
    /// The afterstate of each move, and where each state's moves start.
    of_move: Vec<u32>,
    first_move: Vec<usize>,
    outcomes: usize,
}

impl Afterstates {
    fn find(process: &Process, shared: &Shared, job: &Job) -> Result<Self> {
        let (shocks, mut pacer) = (&*shared.shocks, Pacer::new(job));
        let (mut list, mut of_move, mut outcomes) = (Vec::new(), Vec::new(), 0);
        let mut first_move = vec![0; process.states()];
        // By x: the latest row that a move there came with, and their afterstate.
        let mut latest = vec![(NOWHERE, 0); shocks.xs];
        for state in shocks.order.iter().map(|&state| state as usize) {
            let row = shocks.rows[state];
            first_move[state] = of_move.len();
            for choice in 0..process.pairs(state).len() {
                shared.each_move(state, choice, |x, _| {
                    if latest[x as usize].0 != row {
                        latest[x as usize] = (row, list.len() as u32);
                        outcomes += shocks.row(row).0.len();
                        list.push((row, x));
                    }
                    of_move.push(latest[x as usize].1);
                });
            }
            pacer.count(of_move.len() - first_move[state])?;
        }
        require!(process.states() + list.len() <= i32::MAX as usize, "this model is too large");
        Ok(Self { outcomes: outcomes + of_move.len(), list, of_move, first_move })
    }

    fn process(
        self,
        source: &Process,
        shared: &Shared,
        arrivals: Option<(&[bool], f64)>,
        job: &Job,
    ) -> Result<Process<'static>> {
        let (shocks, states) = (&*shared.shocks, source.states());
        let (mut builder, mut pacer) =
            (ProcessBuilder::new(source, self.outcomes)?, Pacer::new(job));
        for (state, &first) in self.first_move.iter().enumerate() {
            let mut at = first;
            for (choice, pair) in source.pairs(state).enumerate() {
                shared.each_move(state, choice, |_, share| {
                    builder.row.push((states as u32 + self.of_move[at], share));
                    at += 1;
                });
                builder.end_pair(if arrivals.is_some() { 0.0 } else { source.reward[pair] }, 0.0);
            }
            builder.end_state();
            pacer.count(at - first)?;
        }
        let (goals, prize) = arrivals.unwrap_or_default();
        for (row, x) in self.list {
            let (mut ending, mut arriving) = (0.0, 0.0);
            for (to, probability) in shocks.arrivals(row, x) {
                if shocks.is_terminal(to) {
                    ending += probability;
                    arriving += if goals.get(to) == Some(&true) { probability } else { 0.0 };
                } else {
                    builder.row.push((to as u32, probability));
                }
            }
            pacer.count(builder.row.len())?;
            builder.end_pair(prize * arriving, ending);
            builder.end_state();
        }
        Ok(builder.finish())
    }
}

/// Calls an afterstate by a state that it leads to.
struct NamedAfter<'a> {
    names: &'a dyn Names,
    plain: &'a Process<'a>,
    states: usize,
}

impl Names for NamedAfter<'_> {
    fn state(&self, state: usize) -> String {
        let next = || self.plain.row(self.plain.pairs(state).start).0.first().copied();
        self.names.state(if state < self.states { state } else { next().unwrap_or(0) as usize })
    }

    fn action(&self, action: usize) -> String {
        self.names.action(action)
    }
}
