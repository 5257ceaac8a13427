//! Discounted values. If one backup changes every value by between `low` and `high`, all later
//! backups together change it by between `γ / (1 − γ)` times those.

use super::ordered::Ordered;
use super::part::LARGE;
use super::process::{Process, largest};
use super::refinement;
use super::search::{PATIENCE, Search, Stage};
use super::sweep::Bellman;
use super::task::{RELATIVE_TOLERANCE, Settings, Solution, Task, unless_invalid};
use crate::Result;

/// A pass over the components aims at a residual that rests on a guess at the values' size.
const MAX_PASSES: u32 = 3;
/// A start that is this many times as large as the answer only adds rounding.
const USELESS_START: f64 = 1e6;

pub fn solve(process: &Process, task: Task) -> Result<Solution> {
    let (first, gamma) = (search(process, task)?, task.settings.gamma);
    let (steps, correct) = (1.0 / (1.0 - gamma), |p: &Process, _: &[u32], t: Task| search(p, t));
    refinement::refine(process, first, steps, task, correct, |refined, _| {
        let (residual, rounding) = Bellman::check(process, gamma, refined, task.job)?;
        refined.bound = steps * (residual.largest() + rounding) * (1.0 + 4.0 * f64::EPSILON);
        Ok(())
    })
}

fn search(process: &Process, task: Task) -> Result<Solution> {
    let settings = task.settings;
    let reach = settings.gamma / (1.0 - settings.gamma);
    let mut search = Search::new(process, task);
    let (mut waited, mut passes, mut start) = (0, 0, task.init.map_or(0.0, largest));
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
        if start > USELESS_START * (size + spread) {
            start = 0.0;
            search.values.fill(0.0);
            continue;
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
        let target = (room / reach).max(rounding / 4.0);
        if search.stage == Stage::Undecided
            && settings.may_reorder(process)
            && passes < MAX_PASSES
            && !stalled
        {
            passes += 1;
            if let Some(solved) = in_order(process, &search.values, target, task)? {
                search.values = solved.values;
                search.rounds =
                    (search.rounds + solved.iterations).min(settings.max_iterations - 1);
                continue;
            }
            passes = MAX_PASSES;
        }
        search.advance(&residual, target)?;
    }
}

/// Values whose residual is about `target`, found a component at a time. They are not proved.
fn in_order(process: &Process, init: &[f64], target: f64, task: Task) -> Result<Option<Solution>> {
    let ordered = Ordered::new(process, task.job)?;
    if ordered.is_pointless() {
        return Ok(None);
    }
    let task = Task { settings: Settings { tol: None, ..task.settings }, init: Some(init), ..task };
    unless_invalid(ordered.solve(task, |part, task| converge(part, target, task)))
}

fn converge(process: &Process, target: f64, task: Task) -> Result<Solution> {
    let (mut search, mut waited) = (Search::new(process, task), 0);
    if process.states() >= LARGE && process.traits.can_end {
        // Plain sweeps were slow on the whole. Only a closed part is likely to differ.
        search.stage = Stage::Undecided;
    }
    loop {
        let residual = search.back_up()?;
        let (size, rounding) = (search.measure(&residual), search.rounding(&residual));
        waited += u32::from(size <= 2.0 * rounding);
        if size <= target / 2.0 || waited > 2 {
            if !process.traits.can_end {
                let shift = (residual.low + residual.high) / 2.0 / (1.0 - task.settings.gamma);
                search.values.iter_mut().for_each(|value| *value += shift);
            }
            return Ok(search.finish(0.0));
        }
        search.advance(&residual, target / 2.0)?;
    }
}
