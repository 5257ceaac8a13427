//! Long-run average reward where the best gain may differ by state.
//!
//! Any policy ends up in an end component, all of whose states share one best gain. So the best
//! gain of a state is a total reward: that of moving for free, and stopping in a component for its
//! gain. The two bounds add.

use super::graph::{Components, NONE};
use super::part::{Part, masked};
use super::process::{Process, ProcessBuilder, largest};
use super::refinement::advantages;
use super::task::{Settings, Solution, Task, unless_invalid};
use super::{average, bracket, episodic};
use crate::models::Pacer;
use crate::{Error, Result};

/// The values are the policy's bias: what it earns in all beyond its gain.
pub fn solve(process: &Process, components: &Components, task: Task) -> Result<Solution> {
    let (states, settings, job) = (process.states(), task.settings, task.job);
    let mut solution = task.within_share(0.25, |task| staying(process, components, task))?;
    let stopping = stopping(process, components, &solution.gains, task)?;
    let total = Task { settings: Settings { average: false, ..settings }, ..task }.afresh();
    let best = total.within_share(0.125, |task| episodic::solve(&stopping, task))?;
    solution.iterations += best.iterations;
    solution.unfinished |= best.unfinished;

    // A component stays as a whole if one state stops in it, which costs two more bounds at most.
    let stop = |state: usize| process.pairs(state).len() as u32;
    let mut stays = vec![false; states];
    for state in (0..states).filter(|&state| components.of[state] != NONE) {
        stays[components.home(state)] |= best.choices[state] == stop(state);
    }
    let stays = |state: usize| stays[components.home(state)];
    let moving = (0..states).filter(|&state| !stays(state) && !process.pairs(state).is_empty());
    let moving: Vec<u32> = moving.map(|state| state as u32).collect();
    let (own_bound, mut shortfall) = (solution.bound, 3.0 * best.bound);
    moving
        .iter()
        .for_each(|&state| solution.choices[state as usize] = best.choices[state as usize]);

    // Of the pairs that keep the gain, those that earn the most on the way. Tiny losses of gain
    // could add up, so that policy needs a proof of its own.
    let advantages = advantages(&stopping, 1.0, &best.values, job)?;
    let width = 2.0 * (best.bound + own_bound);
    let total = total.auxiliary();
    for width in [width, f64::NEG_INFINITY].into_iter().filter(|_| !moving.is_empty()) {
        let mut kept = masked(process, |state, pair| {
            let choice = pair - process.pairs(state).start;
            let loss = -advantages[stopping.pairs(state).start + choice];
            choice == best.choices[state] as usize || loss <= width
        });
        for state in moving.iter().map(|&state| state as usize) {
            let rewards = &mut kept.reward.to_mut()[process.pairs(state)];
            rewards.iter_mut().for_each(|reward| *reward -= best.values[state]);
        }
        let outside = |state: usize| solution.values[state];
        let part = Part::new(&kept, moving.clone(), outside, &mut vec![NONE; states], job)?;
        let earned = match episodic::solve(&part.process, total) {
            Err(Error::Invalid(_)) if width >= 0.0 || solution.unfinished => continue,
            earned => earned?,
        };
        let mut tried = Solution { values: solution.values.clone(), ..Solution::zeros(states) };
        (0..states)
            .filter(|&state| stays(state))
            .for_each(|state| tried.choices[state] = stop(state));
        part.lift(&earned, &mut tried);
        if part.members().any(|state| tried.choices[state] != best.choices[state]) {
            let lost =
                unless_invalid(bracket::shortfall(&stopping, &best.values, &tried.choices, total))?;
            let allowed = settings.tolerance(process, largest(&best.values), 0.0) / 2.0;
            let Some(lost) = lost.filter(|&lost| lost <= allowed.max(shortfall)) else { continue };
            shortfall = shortfall.max(lost);
        }
        part.lift(&earned, &mut solution);
        break;
    }
    // The last term covers the mean over the start.
    let bound = own_bound + shortfall + 8.0 * f64::EPSILON * largest(&best.values);
    if !solution.unfinished && settings.tol.is_some_and(|tol| bound > tol) {
        return Err(settings.unprovable(2.0 * bound));
    }
    Ok(Solution { bound, gains: best.values, gain: Some(0.0), ..solution })
}

/// The best gain, bias and choices of staying in each end component.
fn staying(process: &Process, components: &Components, task: Task) -> Result<Solution> {
    let (states, job) = (process.states(), task.job);
    let inside = masked(process, |_, pair| components.inside[pair]);
    let mut whole = Solution { gains: vec![0.0; states], ..Solution::zeros(states) };
    let mut members: Vec<u32> =
        (0..states as u32).filter(|&s| components.of[s as usize] != NONE).collect();
    members.sort_by_key(|&state| components.of[state as usize]);
    let mut places = vec![NONE; states];
    for members in members.chunk_by(|&a, &b| components.of[a as usize] == components.of[b as usize])
    {
        let part = Part::new(&inside, members.to_vec(), |_| 0.0, &mut places, job)?;
        let mut solved = average::solve_communicating(&part.process, task.afresh())?;
        centre(&part.process, &mut solved, task)?;
        part.lift(&solved, &mut whole);
        let gain = solved.gain.expect("an average solution has a gain");
        part.members().for_each(|state| whole.gains[state] = gain);
        whole.bound = whole.bound.max(solved.bound);
        whole.iterations = whole.iterations.max(solved.iterations);
        whole.unfinished |= solved.unfinished;
    }
    Ok(whole)
}

/// Shifts relative values to a long-run mean of 0, which lets those of two components be compared.
fn centre(process: &Process, solved: &mut Solution, task: Task) -> Result<()> {
    let states = process.states();
    if states == 1 {
        solved.values[0] = 0.0;
        return Ok(());
    }
    let chosen =
        masked(process, |state, pair| process.chosen(state, solved.choices[state]) == Some(pair));
    let all = (0..states as u32).collect();
    let mut chain = Part::new(&chosen, all, |_| 0.0, &mut vec![NONE; states], task.job)?.process;
    chain.reward = solved.values.clone().into();
    if let Some(mean) = unless_invalid(average::solve(&chain, task.auxiliary()))? {
        for (state, value) in solved.values.iter_mut().enumerate() {
            *value -= mean.gains.get(state).copied().or(mean.gain).unwrap_or(0.0);
        }
    }
    Ok(())
}

/// Every pair pays nothing, and each state of an end component has one more, which ends for its gain.
fn stopping(
    process: &Process,
    components: &Components,
    gains: &[f64],
    task: Task,
) -> Result<Process<'static>> {
    let free = process.with_rewards(vec![0.0; process.reward.len()]);
    let mut builder = ProcessBuilder::new(&free, process.outcome_count() + process.states())?;
    let mut pacer = Pacer::new(task.job);
    for (state, &gain) in gains.iter().enumerate() {
        for pair in process.pairs(state) {
            pacer.count(builder.copy_pair(&free, pair, Some))?;
        }
        if components.of[state] != NONE {
            builder.end_pair(gain, 1.0);
        }
        builder.end_state();
    }
    Ok(builder.finish())
}
