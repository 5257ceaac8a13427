//! The expected discounted visits that a deterministic policy pays to each state.

use crate::models::Model;
use crate::planning::chain::Chain;
use crate::planning::linear::LinearSolver;
use crate::planning::policy::{Rows, TabularPolicy};
use crate::planning::task::Task;
use crate::{Result, memory};

/// The `d` of `d = start + γ · d · P`. A state that the policy cannot reach gets exactly 0.
pub fn occupancy(
    model: &Model,
    actions: &[u32],
    linear: &mut LinearSolver,
    task: Task,
) -> Result<Vec<f64>> {
    let rows = TabularPolicy::Actions(actions).rows(model, task.names, task.job)?;
    let (mut start, mut gamma) = (model.start().to_vec(), task.settings.gamma);
    if rows.ending.len() > start.len() {
        // A step by way of an afterstate is discounted twice, and their number varies.
        start.resize(rows.ending.len(), 0.0);
        (gamma, *linear) = (gamma.sqrt(), LinearSolver::default());
    } else if !model.traits.can_end
        && let Some(visits) = by_sweeps(&rows, &start, task)?
    {
        return Ok(visits);
    }
    memory::ensure(12.0 * rows.next.len() as f64, "a policy's visits", "use a smaller model")?;
    let chain = transposed(&rows, task)?;
    drop(rows);
    linear.forget();
    let visits = linear.solve(&chain, gamma, &start, 0.0, task.job)?;
    if start.len() > model.states() {
        *linear = LinearSolver::default();
    }
    Ok(visits[..model.states()].iter().map(|visits| visits.max(0.0)).collect())
}

/// Calls `visit` with each state, and the next states and probabilities of its row.
fn each_row(rows: &Rows, task: Task, mut visit: impl FnMut(usize, &[u32], &[f64])) -> Result<()> {
    for (state, ends) in rows.starts.windows(2).enumerate() {
        if state % 4096 == 0 {
            task.job.tick(0)?;
        }
        let span = ends[0] as usize..ends[1] as usize;
        visit(state, &rows.next[span.clone()], &rows.probability[span]);
    }
    Ok(())
}

/// Where nothing ends the total is known, and sweeps that start with it converge as fast as the
/// chain mixes. Gives up if that is slow.
fn by_sweeps(rows: &Rows, start: &[f64], task: Task) -> Result<Option<Vec<f64>>> {
    let gamma = task.settings.gamma;
    let mut visits: Vec<f64> = start.iter().map(|p| p / (1.0 - gamma)).collect();
    let (mut next_visits, mut allowed) = (start.to_vec(), 8.0 / (1.0 - gamma));
    loop {
        next_visits.copy_from_slice(start);
        each_row(rows, task, |state, next, probabilities| {
            let flow = gamma * visits[state];
            next.iter()
                .zip(probabilities)
                .for_each(|(&to, p)| next_visits[to as usize] += flow * p);
        })?;
        let change: f64 = visits.iter().zip(&next_visits).map(|(a, b)| (a - b).abs()).sum();
        std::mem::swap(&mut visits, &mut next_visits);
        if change * (1.0 - gamma) <= 8.0 * f64::EPSILON {
            return Ok(Some(visits));
        }
        allowed *= 0.7;
        if change > allowed {
            return Ok(None);
        }
    }
}

fn transposed(rows: &Rows, task: Task) -> Result<Chain> {
    let mut starts = vec![0; rows.starts.len()];
    rows.next.iter().for_each(|&to| starts[to as usize + 1] += 1);
    (1..starts.len()).for_each(|state| starts[state] += starts[state - 1]);
    let (mut sources, mut entries) = (vec![0; rows.next.len()], vec![0.0; rows.next.len()]);
    let mut places = starts.clone();
    each_row(rows, task, |state, next, probabilities| {
        for (&to, &p) in next.iter().zip(probabilities) {
            let place = &mut places[to as usize];
            (sources[*place], entries[*place]) = (state as u32, p);
            *place += 1;
        }
    })?;
    Chain::new(starts, sources, entries)
}
