//! A fixed number of steps, by backward induction. Its only error is rounding.

use super::process::Process;
use super::sweep::Bellman;
use super::task::{Solution, Task};
use crate::{Error, Result, memory, require};

/// `fixed` is a row of choices to follow at every step, or a row for each step.
pub fn solve(
    process: &Process,
    steps: usize,
    fixed: Option<&[u32]>,
    task: Task,
) -> Result<Solution> {
    let (states, settings) = (process.states(), task.settings);
    let bytes = 12.0 * states as f64 * (steps as f64 + 1.0);
    memory::ensure(bytes, "the values of every step", "lower horizon")?;
    require!(
        fixed.is_none_or(|fixed| [states, steps * states].contains(&fixed.len()))
            && task.last.is_none_or(|last| last.len() == states),
        "the policy and the final values must match the model and the horizon"
    );
    let (mut values, mut choices) = (vec![0.0; (steps + 1) * states], vec![0; steps * states]);
    let sign = if settings.minimize { -1.0 } else { 1.0 };
    for (value, last) in values[steps * states..].iter_mut().zip(task.last.unwrap_or_default()) {
        *value = sign * last;
    }
    let bellman =
        Bellman { process, gamma: settings.gamma, reward_shift: 0.0, fixed: fixed.is_some() };
    let (mut error, mut bound, mut done) = (0.0, 0f64, 0);
    let outcome = choices.chunks_mut(states).enumerate().rev().try_for_each(|(step, choices)| {
        if let Some(fixed) = fixed {
            choices.copy_from_slice(&fixed[step * states % fixed.len()..][..states]);
        }
        let (now, later) = values[step * states..].split_at_mut(states);
        let residual = bellman.back_up(&later[..states], now, choices, task.job)?;
        error = settings.gamma * error + process.rounding(residual.before, residual.after());
        (bound, done) = (bound.max(error), done + 1);
        task.job.tick(1)
    });
    let all = Solution { values, choices, bound, iterations: done, ..Solution::default() };
    solved_steps(all, outcome, task)
}

/// The last steps, one for each of the solution's iterations. Only a stopped job leaves any out.
pub fn solved_steps(mut all: Solution, outcome: Result<()>, task: Task) -> Result<Solution> {
    match outcome {
        Err(Error::Stopped) if all.iterations > 0 => {
            let states = all.values.len() - all.choices.len();
            let unsolved = all.choices.len() - all.iterations as usize * states;
            all.values.drain(..unsolved);
            all.choices.drain(..unsolved);
            Ok(Solution { unfinished: true, ..all })
        }
        Err(error) => Err(error),
        Ok(()) if task.settings.tol.is_some_and(|tol| all.bound > tol) => {
            Err(task.settings.unprovable(all.bound))
        }
        Ok(()) => Ok(all),
    }
}
