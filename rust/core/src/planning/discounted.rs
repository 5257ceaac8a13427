//! Discounted values. If one backup changes every value by between `low` and `high`, all later
//! backups together change it by between `γ / (1 − γ)` times those.

use super::process::Process;
use super::refinement;
use super::search::{PATIENCE, Search};
use super::sweep::Bellman;
use super::task::{RELATIVE_TOLERANCE, Solution, Task};
use crate::Result;

pub fn solve(process: &Process, task: Task) -> Result<Solution> {
    let (first, gamma) = (search(process, task)?, task.settings.gamma);
    let (steps, correct) = (1.0 / (1.0 - gamma), |p: &Process, _: &[u32], t: Task| search(p, t));
    let Some(mut refined) = refinement::refine(process, &first, steps, task, correct)? else {
        return Ok(first);
    };
    let (residual, rounding) = Bellman::check(process, gamma, &mut refined, task.job)?;
    refined.bound = steps * (residual.largest() + rounding) * (1.0 + 4.0 * f64::EPSILON);
    Ok(Solution { history: first.history, ..refined })
}

fn search(process: &Process, task: Task) -> Result<Solution> {
    let settings = task.settings;
    let reach = settings.gamma / (1.0 - settings.gamma);
    let mut search = Search::new(process, task);
    let mut waited = 0;
    loop {
        let residual = search.back_up()?;
        let (mut low, mut high) = (residual.low, residual.high);
        if process.traits.can_end {
            // An ending is a state whose value never changes.
            (low, high) = (low.min(0.0), high.max(0.0));
        }
        let (shift, spread) = (reach * (low + high) / 2.0, reach * (high - low) / 2.0);
        let size = (residual.most + shift).max(-residual.least - shift);
        let floor = |rounding: f64| {
            (1.0 + reach) * rounding + 4.0 * f64::EPSILON * (size + shift.abs() + spread)
        };
        let rounding = search.rounding(&residual);
        let bound = spread + floor(rounding);
        let reachable = 3.0 * floor(process.rounding(size, size));
        // Aiming at the smallest value, where rounding allows, saves refining afterwards.
        let smallest = (residual.least + shift).max(-residual.most - shift);
        let aims = settings.tol.or(settings.enough).is_none()
            && RELATIVE_TOLERANCE * smallest >= reachable;
        let scale = if aims { smallest } else { size };
        let tolerance = settings.tolerance(process, (scale - spread).max(0.0), reachable);
        let shifted = |values: &mut [f64]| {
            for (state, value) in values.iter_mut().enumerate() {
                *value += if process.pairs(state).is_empty() { 0.0 } else { shift };
            }
        };
        if bound <= tolerance || settings.is_spent(search.rounds) {
            std::mem::swap(&mut search.values, &mut search.backed);
            shifted(&mut search.values);
            return Ok(Solution { unfinished: bound > tolerance, ..search.finish(bound) });
        }
        let stalled = high - low <= 2.0 * rounding;
        waited += u32::from(stalled);
        let hopeless = floor(rounding) > tolerance && spread <= 0.01 * scale;
        // Values that have been far too large will round less once they settle.
        let settled = residual.before <= 1.1 * size;
        if (hopeless && settled) || waited > PATIENCE {
            return Err(settings.unprovable(reachable.max(if hopeless { 0.0 } else { bound })));
        }
        if stalled && !settled && !process.traits.can_end {
            // Sweeps ignore an offset that all the values share, however much it adds to rounding.
            std::mem::swap(&mut search.values, &mut search.backed);
            shifted(&mut search.values);
            continue;
        }
        let room = settings.tolerance(process, scale, reachable) - floor(rounding);
        search.advance(&residual, (room / reach).max(rounding / 4.0))?;
    }
}
