//! Exact solvers for finite models.
//!
//! A [`search`] improves values by whatever means suit the model, and is never trusted. Each
//! criterion proves its bound from one plain backup of the values that the search ends with.

use crate::job::Job;
use crate::models::Model;
use crate::{Error, Result, memory, require};

mod average;
mod backward;
mod bracket;
mod chain;
mod components;
pub mod constrained;
mod contraction;
mod dead_ends;
mod discounted;
mod episodic;
mod graph;
mod history;
mod horizon;
mod krylov;
mod linear;
mod lu;
mod multichain;
mod ordered;
mod ordering;
mod part;
mod policy;
pub mod pomdp;
mod process;
mod pruning;
mod quotient;
mod reach;
mod refinement;
mod restarting;
mod search;
mod shared;
pub mod soft;
mod stopping;
mod subset;
mod sweep;
mod task;
mod ties;
mod triangular;

pub use chain::Chain;
pub use graph::classes;
pub use history::History;
pub use linear::LinearSolver;
pub use policy::{Rows, TabularPolicy};
use process::Process;
pub use reach::arrivals;
pub use task::{Method, Settings, Solution, Task};

/// The optimal values, and a policy that earns them. If the job is stopped, the values so far.
pub fn solve(model: &Model, task: Task) -> Result<Solution> {
    let arrivals = task.goals.map(|goals| arrivals(model, goals, task.job)).transpose()?;
    let model = arrivals.as_ref().unwrap_or(model);
    let mut solution = run(model, Process::of(model), None, keeping_unfinished(task))?;
    for choices in solution.choices.chunks_mut(model.states()) {
        for (state, choice) in choices.iter_mut().enumerate() {
            *choice = *model.actions_of(state).get(*choice as usize).unwrap_or(&0);
        }
    }
    Ok(solution)
}

/// The values of a policy. The solution has no choices.
pub fn evaluate(model: &Model, policy: TabularPolicy, task: Task) -> Result<Solution> {
    let task = Task { settings: Settings { is_evaluation: true, ..task.settings }, ..task };
    let task = keeping_unfinished(task);
    let arrivals = task.goals.map(|goals| arrivals(model, goals, task.job)).transpose()?;
    let model = arrivals.as_ref().unwrap_or(model);
    let solution = match (policy, task.settings.horizon) {
        (TabularPolicy::Actions(actions), Some(_)) => {
            let choices = policy::choices(model, actions, task.names)?;
            run(model, Process::of(model), Some(&choices), task)?
        }
        _ => run(model, policy.process(model, false, task.names, task.job)?, None, task)?,
    };
    Ok(Solution { choices: Vec::new(), ..solution })
}

/// A policy's value from the start and its bound, or `None` if it is undiscounted and may earn or
/// pay for ever. States that the policy never reaches do not matter.
pub fn start_value(model: &Model, policy: TabularPolicy, task: Task) -> Result<Option<(f64, f64)>> {
    let process = policy.process(model, true, task.names, task.job)?;
    let solve = if task.settings.gamma < 1.0 { discounted::solve } else { episodic::solve };
    let Solution { values, bound, .. } = solve(&process, task)?;
    let mean: f64 = values.iter().zip(model.start()).map(|(v, p)| v * p).sum();
    Ok(mean.is_finite().then_some((mean, bound)))
}

/// The best long-run reward of a step and its bound, if each episode that ends starts again.
pub fn best_gain(model: &Model, task: Task) -> Result<(f64, f64)> {
    let reached = TabularPolicy::Uniform.reached(model, task.names, task.job)?;
    let task = Task { settings: Settings { average: true, ..task.settings }, ..task };
    let solution = run(model, restarting::process(model, &reached, task.job)?, None, task)?;
    Ok((solution.gain.expect("an average solution has a gain"), solution.bound))
}

/// Writes `reward + γ · P · values` into a (states, actions) table, for the allowed pairs.
pub fn action_values(
    model: &Model,
    values: &[f64],
    gamma: f64,
    table: &mut [f64],
    job: &Job,
) -> Result<()> {
    if model.shocks.is_some() {
        return shared::action_values(model, values, gamma, table, job);
    }
    let process = Process::of(model);
    let (share, width) = (process.share(), model.actions());
    job.for_each(table.chunks_mut(share * width).enumerate(), |(part, rows)| {
        for (state, row) in (part * share..).zip(rows.chunks_mut(width)) {
            for pair in model.pairs(state) {
                row[model.action(pair)] = process.value(pair, gamma, values);
            }
        }
        job.tick(0)
    })
}

fn keeping_unfinished(task: Task) -> Task {
    Task { settings: Settings { keeps_unfinished: true, ..task.settings }, ..task }
}

fn run(model: &Model, mut process: Process, fixed: Option<&[u32]>, task: Task) -> Result<Solution> {
    let Settings { horizon, minimize, .. } = task.settings;
    memory::ensure(process.working_bytes(), "solving this model", "use a smaller one")?;
    if minimize {
        process.reward = process.reward.iter().map(|reward| -reward).collect();
    }
    if task.goals.is_some() {
        // A chance of arriving is a sum of probabilities.
        process.reward_terms += model.traits.longest;
    }
    let states = process.states();
    require!(task.init.is_none_or(|init| init.len() == states), "init must match the model");
    let negated: Option<Vec<f64>> =
        task.init.filter(|_| minimize).map(|init| init.iter().map(|value| -value).collect());
    let task = Task { init: negated.as_deref().or(task.init), ..task };
    let attempt = |task: Task| match (task.goals, horizon) {
        (Some(goals), _) => reach::solve(&process, goals, fixed, task),
        (None, Some(steps)) => horizon::solve(&process, steps, fixed, task),
        _ if task.settings.average => average::solve(&process, task),
        _ if task.settings.gamma < 1.0 => discounted::solve(&process, task),
        _ => {
            let solution = episodic::solve(&process, task)?;
            refuse_endless(model, &solution.values, task).map(|()| solution)
        }
    };
    let (outcome, kept) = task.with_kept(|task| match attempt(task) {
        // A poor start can leave too much rounding, or suggest a policy that all but never ends.
        Err(Error::Invalid(_)) if task.init.is_some() => attempt(Task { init: None, ..task }),
        attempted => attempted,
    });
    let mut solution = kept.map_or(outcome, |kept| Ok(stopping::bounded(kept, task, attempt)))?;
    if !solution.gains.is_empty() {
        solution.gain = Some(mean(&solution.gains, model.start()));
    }
    if task.settings.history && horizon.is_none() {
        history::close(&process, &mut solution, task)
            .or_else(|error| if task.job.is_stopped() { Ok(()) } else { Err(error) })?;
    }
    if minimize {
        solution.rows_mut().flatten().for_each(|x| *x = 0.0 - *x);
        solution.gains.iter_mut().chain(&mut solution.gain).for_each(|x| *x = 0.0 - *x);
    }
    Ok(solution)
}

/// By Kahan's summation, whose error does not grow with the number of terms.
fn mean(values: &[f64], weights: &[f64]) -> f64 {
    let add = |(sum, lost): (f64, f64), term: f64| {
        let next = sum + (term - lost);
        (next, (next - sum) - (term - lost))
    };
    let terms = values.iter().zip(weights).map(|(value, weight)| value * weight);
    terms.fold((0.0, 0.0), add).0 / weights.iter().copied().fold((0.0, 0.0), add).0
}

/// Refuses undiscounted values that have no limit, or a task in which nothing ever ends.
fn refuse_endless(model: &Model, values: &[f64], task: Task) -> Result<()> {
    let undefined = values.iter().position(|value| value.is_nan());
    let never_ends = !model.traits.can_end && values.iter().all(|value| value.is_infinite());
    let Some(state) = undefined.or(never_ends.then_some(0)) else { return Ok(()) };
    let Settings { is_evaluation, minimize, .. } = task.settings;
    let who = if is_evaluation { "the policy never ends" } else { "no policy ends" };
    let why = match (never_ends, is_evaluation, minimize) {
        (true, ..) => "or from any other",
        (_, true, _) => "and its endless rewards cancel or differ in sign",
        (.., true) => "and it lies on a loop with negative cost or none",
        _ => "and it lies on a loop with positive reward or none",
    };
    Err(Error::Invalid(format!(
        "at gamma=1 an episode must be able to end, but {who} from state {}, {why}: lower gamma, \
         or use horizon= or average=True",
        task.names.state(state)
    )))
}
