//! The soft Bellman equation, `v = τ · log Σ exp(q / τ)`.
//!
//! Its backup contracts by γ, as the plain one does, so one residual proves a bound. Its derivative
//! is γ times the chain of the softmax policy, so Newton's method is policy iteration.

use super::chain::Chain;
use super::linear::LinearSolver;
use super::policy::TabularPolicy;
use super::process::{Process, largest};
use super::stopping::briefly;
use super::sweep::{Residual, first_best};
use super::task::{Method, RELATIVE_TOLERANCE, Settings, Solution, Task};
use crate::job::Job;
use crate::models::Model;
use crate::{Error, Result, memory, require};

/// The rounds to wait for residuals that are already mere rounding to get any smaller.
const PATIENCE: u32 = 10;
/// An action that is less likely than this is left out of Newton's step.
const NEGLIGIBLE_PROBABILITY: f64 = 1e-17;
/// A value that is smaller than this share of the largest counts as zero.
const LEAST_SCALE: f64 = 1e-40;

/// What one backup finds in a state.
#[derive(Clone, Copy, Default)]
struct Backed {
    value: f64,
    /// The size of the terms of that value.
    scale: f64,
    likeliest: u32,
    switched: bool,
}

struct Search<'a> {
    model: &'a Model,
    process: Process<'a>,
    tau: f64,
    solution: Solution,
    /// By pair: its probability after the last backup.
    shares: Vec<f64>,
    backed: Vec<Backed>,
    /// (states, actions).
    table: Vec<f64>,
}

/// The soft values, and the softmax policy as a (states, actions) table. If the job is stopped, the
/// values so far.
pub fn solve(model: &Model, tau: f64, task: Task) -> Result<(Solution, Vec<f64>)> {
    let (settings, states) = (task.settings, model.states());
    let sign = if settings.minimize { -1.0 } else { 1.0 };
    let mut process = Process::of(model);
    let bytes = process.working_bytes() + 8.0 * states as f64 * model.actions() as f64;
    memory::ensure(bytes, "solving this model", "use a smaller one")?;
    require!(task.init.is_none_or(|init| init.len() == states), "init must match the model");
    if settings.minimize {
        process.reward = process.reward.iter().map(|reward| -reward).collect();
    }
    let is_live = |state: usize| !process.pairs(state).is_empty();
    let first = |state| task.init.filter(|_| is_live(state)).map_or(0.0, |v| sign * v[state]);
    let mut search = Search {
        model,
        tau,
        solution: Solution { values: (0..states).map(first).collect(), ..Solution::default() },
        shares: vec![0.0; process.reward.len()],
        backed: vec![Backed::default(); states],
        table: vec![0.0; states * model.actions()],
        process,
    };
    match converge(&mut search, task) {
        Err(Error::Stopped) => settle_stopped(&mut search, task),
        outcome => outcome?,
    }
    let Search { mut solution, shares, mut table, .. } = search;
    solution.rows_mut().flatten().for_each(|value| *value = sign * *value + 0.0);
    tabulate(model, &shares, 0.0, &mut table);
    Ok((solution, table))
}

/// One more backup gives the policy and the bound. With no time for it, the policy is greedy.
fn settle_stopped(search: &mut Search, task: Task) {
    let settings = Settings { tol: Some(f64::INFINITY), ..task.settings };
    if briefly(task.job.threads(), |job| converge(search, Task { settings, job, ..task })).is_none()
    {
        search.solution.bound = f64::INFINITY;
        for (state, backed) in search.backed.iter().enumerate() {
            for (choice, share) in (0..).zip(&mut search.shares[search.process.pairs(state)]) {
                *share = f64::from(choice == backed.likeliest);
            }
        }
    }
    search.solution.unfinished = true;
}

fn converge(search: &mut Search, task: Task) -> Result<()> {
    let (model, process, tau) = (search.model, &search.process, search.tau);
    let Search { solution, shares, backed, table, .. } = search;
    let (settings, job, states) = (task.settings, task.job, model.states());
    let (gamma, is_live) = (settings.gamma, |state: &usize| !process.pairs(*state).is_empty());
    let choices = (0..states).map(|state| process.pairs(state).len()).max().unwrap_or(1) as f64;
    let noise = f64::EPSILON * (2.0 * process.traits.longest as f64 + choices + 6.0);
    let accuracy = (RELATIVE_TOLERANCE * (1.0 - gamma) / 2.0).max(2.0 * noise);
    let mut uses_newton = !matches!(settings.method, Method::Auto | Method::ValueIteration);
    // The share of its residual that a linear solve may leave.
    let mut slack = if settings.method == Method::PolicyIteration { 0.0 } else { 0.01 };
    let (mut linear, mut waited) = (LinearSolver::default(), 0);
    let (mut earlier_span, mut least_change) = (f64::INFINITY, f64::INFINITY);
    loop {
        let values = &mut solution.values;
        back_up(process, (gamma, tau), values, shares, backed, job)?;
        solution.iterations += 1;
        job.tick(1)?;
        let mut residual = Residual::NONE;
        values.iter().zip(&*backed).for_each(|(&v, new)| residual.note(v, new.value, new.switched));
        if settings.history {
            solution.history.push(values, residual.largest(), residual.switched)?;
        }
        // Weighted by the policy, action values fall short of the backup by τ times its entropy.
        let rounding = process.rounding(residual.before, residual.after() + tau * choices.ln())
            + 8.0 * f64::EPSILON * tau * (choices - 1.0);
        let bound_from = |change: f64| (change + rounding) / (1.0 - gamma) * (1.0 + 1e-15);
        solution.bound = bound_from(residual.largest());

        // Changes that are negligible at their own scale would only disturb smaller values.
        let negligible = if settings.tol.is_some() { 0.0 } else { accuracy };
        let change = |(value, new): (&f64, &Backed)| {
            let scale = new.scale.max(LEAST_SCALE * residual.after());
            if (new.value - value).abs() > negligible * scale { new.value - value } else { 0.0 }
        };
        let changes: Vec<f64> = values.iter().zip(&*backed).map(change).collect();
        let size = largest(&changes);
        waited += u32::from(size >= least_change && size <= 2.0 * rounding);
        least_change = least_change.min(size);
        let has_stalled = size == 0.0 || waited > PATIENCE;
        if settings.tol.map_or(has_stalled, |tol| solution.bound <= tol) {
            return Ok(());
        }
        if has_stalled {
            return Err(settings.unprovable(bound_from(2.0 * rounding)));
        }
        if solution.iterations >= settings.max_iterations {
            solution.unfinished = true;
            return Ok(());
        }

        // Plain backups are the cheapest way for as long as each halves the span of the changes.
        let (mut low, mut high) = (residual.low, residual.high);
        if process.traits.can_end {
            (low, high) = (low.min(0.0), high.max(0.0));
        }
        uses_newton |= settings.method == Method::Auto && 2.0 * (high - low) >= earlier_span;
        earlier_span = high - low;
        if uses_newton {
            tabulate(model, shares, NEGLIGIBLE_PROBABILITY, table);
            let mixed =
                TabularPolicy::Probabilities(table).process(model, false, task.names, job)?;
            let mut chain = Chain::default();
            chain.follow(&mixed, &vec![0; states], job)?;
            linear.forget();
            let step = linear.solve(&chain, gamma, &changes, slack * size, job)?;
            (0..states).filter(is_live).for_each(|state| values[state] += step[state]);
            slack *= 0.2;
        } else {
            // A change that all the values share would go on, shrinking by γ at each backup.
            let is_shared = high - low <= 0.5 * low.abs().min(high.abs());
            let shift = if is_shared { gamma / (1.0 - gamma) * (low + high) / 2.0 } else { 0.0 };
            values.iter_mut().zip(&*backed).for_each(|(value, new)| *value = new.value + shift);
        }
    }
}

/// Backs `values` up, and writes each pair's probability to `shares`.
fn back_up(
    process: &Process,
    (gamma, tau): (f64, f64),
    values: &[f64],
    mut shares: &mut [f64],
    backed: &mut [Backed],
    job: &Job,
) -> Result<()> {
    process.all_values(gamma, values, shares, job)?;
    let count = (values.len() * (1 << 14) / shares.len()).max(1);
    let parts = (0..).step_by(count).zip(backed.chunks_mut(count)).map(|(first, backed)| {
        let pairs = process.pairs(first).start..process.pairs(first + backed.len() - 1).end;
        (first, backed, shares.split_off_mut(..pairs.len()).expect("the pairs add up"))
    });
    job.for_each(parts, |(first, backed, mut rest)| {
        for (state, backed) in (first..).zip(backed) {
            let pairs = process.pairs(state);
            let row = rest.split_off_mut(..pairs.len()).expect("the pairs add up");
            if row.is_empty() {
                continue;
            }
            let ((best, likeliest), mut others) = (first_best(row), 0.0);
            for (choice, q) in (0..).zip(&mut *row) {
                *q = ((*q - best) / tau).exp();
                others += if choice == likeliest { 0.0 } else { *q };
            }
            let (excess, normaliser) = (tau * f64::ln_1p(others), 1.0 / (1.0 + others));
            let mut scale = excess + (best + excess).abs();
            for (share, reward) in row.iter_mut().zip(&process.reward[pairs]) {
                *share *= normaliser;
                scale += *share * reward.abs();
            }
            let switched = likeliest != backed.likeliest;
            *backed = Backed { value: best + excess, scale, likeliest, switched };
        }
        job.tick(0)
    })
}

/// Writes each pair's probability into a (states, actions) table, or 0 if it is below `least`.
fn tabulate(model: &Model, shares: &[f64], least: f64, table: &mut [f64]) {
    for (state, row) in table.chunks_mut(model.actions()).enumerate() {
        for (&action, &share) in model.actions_of(state).iter().zip(&shares[model.pairs(state)]) {
            row[action as usize] = if share >= least { share } else { 0.0 };
        }
    }
}
