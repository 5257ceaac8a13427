//! The values that a search passed through, for comparing methods.

use super::process::Process;
use super::sweep::Bellman;
use super::task::{Solution, Task};
use crate::{Result, memory};

/// Actions whose values differ by less than this share are tied.
const TIED: f64 = 1e-12;

/// A row for each backup.
#[derive(Default)]
pub struct History {
    /// The values that it read, a row of states at a time.
    pub values: Vec<f64>,
    /// The largest change that it made, or for an average reward the span of the changes.
    pub residuals: Vec<f64>,
    /// The states whose best action differs from the row before.
    pub switches: Vec<i64>,
}

impl History {
    /// Takes out a row, if there is one.
    pub(super) fn remove(&mut self, row: usize) {
        if row < self.residuals.len() {
            let states = self.values.len() / self.residuals.len();
            self.values.drain(row * states..(row + 1) * states);
            self.residuals.remove(row);
            self.switches.remove(row);
        }
    }

    pub(super) fn push(&mut self, values: &[f64], residual: f64, switches: usize) -> Result<()> {
        if self.values.len() + values.len() > self.values.capacity() {
            let bytes = 16.0 * (self.values.len() + values.len()) as f64;
            memory::ensure(bytes, "the history", "leave out history=True, or raise tol")?;
        }
        self.switches.push(if self.values.is_empty() { 0 } else { switches as i64 });
        self.values.extend(values);
        self.residuals.push(residual);
        Ok(())
    }
}

/// Moves `held` to the `choices` that gave `backed`, and counts the moves. An action that is behind
/// by mere rounding is still best.
pub(super) fn switch(
    Bellman { process, gamma, .. }: Bellman,
    (values, backed): (&[f64], &[f64]),
    choices: &[u32],
    held: &mut [u32],
) -> usize {
    let mut switches = 0;
    for (state, held) in
        held.iter_mut().enumerate().filter(|(state, held)| **held != choices[*state])
    {
        let pair = process.pairs(state).start + *held as usize;
        let noise = TIED * (backed[state].abs() + process.reward[pair].abs());
        if backed[state] - process.value(pair, gamma, values) > noise {
            (*held, switches) = (choices[state], switches + 1);
        }
    }
    switches
}

/// Adds the answer as the last row, since it may have been shifted or refined after the search.
pub(super) fn close(process: &Process, solution: &mut Solution, task: Task) -> Result<()> {
    let Solution { values, history, .. } = solution;
    let (states, gamma) = (values.len(), task.settings.gamma);
    let bellman = Bellman { process, gamma, reward_shift: 0.0, fixed: false };
    let (mut backed, mut choices) = (vec![0.0; states], vec![0; states]);
    let earlier = history.values.rchunks(states).next().unwrap_or(values);
    bellman.back_up(earlier, &mut backed, &mut choices, task.job)?;
    let mut held = choices.clone();
    bellman.back_up(values, &mut backed, &mut choices, task.job)?;
    let switches = switch(bellman, (values, &backed), &choices, &mut held);
    let live = (0..states).filter(|&s| !process.pairs(s).is_empty() && values[s].is_finite());
    let live = live.filter(|&state| task.goals.is_none_or(|goals| !goals[state]));
    let changes = live.map(|state| backed[state] - values[state]);
    let (low, high) =
        changes.fold((f64::INFINITY, f64::NEG_INFINITY), |(l, h), x| (l.min(x), h.max(x)));
    let residual = if task.settings.average { high - low } else { high.max(-low) };
    history.push(values, residual.max(0.0), switches)
}
