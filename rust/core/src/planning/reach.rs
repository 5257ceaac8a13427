//! The chance of arriving at a goal, as a total reward: an arrival pays 1, and ends.

use super::graph::{self, NONE};
use super::process::Process;
use super::shared::afterstates;
use super::task::{Settings, Solution, Task};
use super::{episodic, horizon};
use crate::job::Job;
use crate::models::{Model, Pacer};
use crate::{Error, Result, require};

/// The model whose reward is a pair's chance of arriving at a goal just as the episode ends.
pub fn arrivals(model: &Model, goals: &[bool], job: &Job) -> Result<Model> {
    require!(goals.len() == model.states(), "reach must match the model");
    let (mut rewards, mut pacer) = (vec![0.0; model.pair_count()], Pacer::new(job));
    for (pair, reward) in rewards.iter_mut().enumerate().filter(|_| model.traits.can_end) {
        let outcomes = model.outcomes(pair);
        pacer.count(outcomes.len())?;
        let arriving = outcomes.filter(|outcome| outcome.terminated && goals[outcome.next]);
        *reward = arriving.fold(0.0, |sum, outcome| sum + outcome.probability);
    }
    Ok(model.with_rewards(rewards))
}

/// For a process of `arrivals`, whose rewards and values are negated if the least chance is wanted.
pub fn solve(
    process: &Process,
    goals: &[bool],
    fixed: Option<&[u32]>,
    task: Task,
) -> Result<Solution> {
    let prize: f64 = if task.settings.minimize { -1.0 } else { 1.0 };
    let solve = |task: Task| match task.settings.horizon {
        Some(steps) => within(process, goals, steps, fixed, task),
        None => ever(process, goals, prize, task).map_err(|error| match error {
            // A chance has no discount to lower.
            Error::Invalid(why) => Error::Invalid(why.replace("lower gamma", "give a horizon")),
            other => other,
        }),
    };
    task.lifted(solve, |mut solution| {
        let Solution { values, history, .. } = &mut solution;
        for row in values.chunks_mut(goals.len()).chain(history.values.chunks_mut(goals.len())) {
            for (value, &is_goal) in row.iter_mut().zip(goals) {
                *value = if is_goal { prize } else { value.clamp(prize.min(0.0), prize.max(0.0)) };
            }
        }
        solution.bound = solution.bound.min(1.0);
        solution
    })
}

fn ever(process: &Process, goals: &[bool], prize: f64, task: Task) -> Result<Solution> {
    if process.is_shared() {
        let solver = |plain: &Process, task: Task| ever(plain, goals, prize, task);
        return afterstates::solve(process, Some((goals, prize)), task, solver);
    }
    let task = Task { settings: Settings { is_reach: true, ..task.settings }, ..task };
    episodic::solve(&process.ending_in(goals, prize), task)
}

/// Backward induction a step at a time, with the goals' values put back after each.
fn within(
    process: &Process,
    goals: &[bool],
    steps: usize,
    fixed: Option<&[u32]>,
    task: Task,
) -> Result<Solution> {
    let (states, sign) = (goals.len(), if task.settings.minimize { -1.0 } else { 1.0 });
    let bytes = 12.0 * states as f64 * (steps as f64 + 1.0);
    crate::memory::ensure(bytes, "the values of every step", "lower horizon")?;
    require!(
        fixed.is_none_or(|fixed| [states, steps * states].contains(&fixed.len())),
        "the policy must match the model and the horizon"
    );
    let (mut values, mut choices) = (vec![0.0; (steps + 1) * states], vec![0; steps * states]);
    let (settings, mut bound, mut done) = (Settings { tol: None, ..task.settings }, 0.0, 0);
    let outcome = (0..steps).rev().try_for_each(|step| {
        let (now, later) = values[step * states..].split_at_mut(states);
        let chance = |(&is_goal, value): (&bool, &f64)| if is_goal { 1.0 } else { sign * value };
        let last: Vec<f64> = goals.iter().zip(&*later).map(chance).collect();
        let row = fixed.map(|fixed| &fixed[step * states % fixed.len()..][..states]);
        let one = horizon::solve(process, 1, row, Task { settings, last: Some(&last), ..task })?;
        now.copy_from_slice(&one.values[..states]);
        choices[step * states..][..states].copy_from_slice(&one.choices);
        (bound, done) = ((bound + one.bound) * (1.0 + f64::EPSILON), done + 1);
        Ok(())
    });
    let all = Solution { values, choices, bound, iterations: done, ..Solution::default() };
    horizon::solved_steps(all, outcome, task)
}

/// The states that can make sure of the best prize, which the graph shows however long it takes.
pub struct Certain {
    pub states: Vec<bool>,
    pub prize: f64,
    /// The most by which the prize that they get differs from that one.
    pub error: f64,
    choices: Vec<u32>,
}

impl Certain {
    /// For a process in which every policy ends, and only endings pay. `None` if there are none.
    pub fn find(process: &Process, job: &Job) -> Result<Option<Self>> {
        let prize_of = |pair: usize| {
            let ending = process.ending(pair);
            (ending > 0.0).then(|| process.reward[pair] / ending)
        };
        let Some(prize) = (0..process.reward.len()).filter_map(prize_of).reduce(f64::max) else {
            return Ok(None);
        };
        let slack = process.rounding(prize.abs(), prize.abs());
        let best =
            graph::flags(process, |_, pair| prize_of(pair).is_none_or(|p| p >= prize - slack));
        let usable = graph::sustainable(process, best, job)?;
        if !usable.contains(&true) {
            return Ok(None);
        }
        let distances = graph::distances(process, &usable, |_| false, job)?;
        let all = 0..process.states();
        let choices =
            all.map(|state| graph::approach(process, &usable, &distances, state)).collect();
        let states = distances.iter().map(|&distance| distance != NONE).collect();
        Ok(Some(Self { states, prize, error: 2.0 * slack, choices }))
    }

    /// Completes a solution of the process in which these states end at once.
    pub fn lift(&self, solution: &mut Solution) {
        for state in (0..self.states.len()).filter(|&state| self.states[state]) {
            (solution.values[state], solution.choices[state]) = (self.prize, self.choices[state]);
        }
        solution.bound += self.error;
    }
}
