//! Of the undiscounted optimal policies, the one that takes the fewest steps on average.

use super::components::MASKED;
use super::ordered::Ordered;
use super::process::{Process, largest};
use super::refinement::{advantages, magnitude};
use super::subset::Subset;
use super::task::{RELATIVE_TOLERANCE, Solution, Task, unless_invalid};
use super::{bracket, graph};
use crate::Result;

/// Shares of the values' own error within which pairs count as tied. Small losses can add up over
/// an episode, so a narrower one is tried if the quicker policy fails to earn the values.
const WIDTHS: [f64; 3] = [1.0, 1.0 / 64.0, 1.0 / 4096.0];

/// Changes the choices, and widens the bound to cover them, within the tolerance.
pub fn end_soonest(
    process: &Process,
    is_end: impl Fn(usize) -> bool,
    mut ordered: Option<Ordered>,
    solution: &mut Solution,
    task: Task,
) -> Result<()> {
    // Where every step costs the same, tied policies take equally long.
    let live = (0..process.states()).filter(|&state| !is_end(state));
    let mut rewards = live.flat_map(|state| &process.reward[process.pairs(state)]);
    let is_uniform =
        rewards.next().is_none_or(|first| *first != 0.0 && rewards.all(|r| r == first));
    if is_uniform || !process.has_choices() {
        return Ok(());
    }
    let advantages = advantages(process, 1.0, &solution.values, task.job)?;
    let finite = |value: &f64| if value.is_finite() { *value } else { 0.0 };
    let values: Vec<f64> = solution.values.iter().map(finite).collect();
    let sizes: Vec<f64> = values.iter().map(|value| value.abs()).collect();
    let tolerance =
        task.settings.tolerance(process, largest(&values), solution.bound).max(solution.bound);
    let rounding = process.rounding(largest(&values), largest(&values));
    for width in WIDTHS {
        let is_tied = |pair: usize| {
            let own = || 4.0 * RELATIVE_TOLERANCE * magnitude(process, pair, 1.0, &sizes);
            let loss = -advantages[pair] / width;
            loss <= 2.0 * solution.bound && (task.settings.tol.is_some() || loss <= own())
        };
        let tied = graph::flags(process, |state, pair| {
            let is_chosen = process.chosen(state, solution.choices[state]) == Some(pair);
            solution.values[state].is_finite() && !is_end(state) && (is_chosen || is_tied(pair))
        });
        let has_tie = |state| process.pairs(state).filter(|&pair| tied[pair]).count() > 1;
        if !(0..process.states()).any(has_tie) {
            break;
        }
        let steps =
            process.with_rewards(tied.iter().map(|&is| if is { -1.0 } else { MASKED }).collect());
        let reused = ordered.take().and_then(|ordered| ordered.over(&steps));
        let ordered = reused.map_or_else(|| Ordered::new(&steps, task.job), Ok)?;
        let quickest = ordered.solve(task.auxiliary(), bracket::fewest_steps);
        // Episodes too long for rounding to count leave the choices, which are optimal, as they are.
        let Some(mut quickest) = unless_invalid(quickest)? else { break };
        for state in (0..process.states()).filter(|&state| quickest.values[state] == 0.0) {
            quickest.choices[state] = solution.choices[state];
        }
        if quickest.choices == solution.choices {
            break;
        }
        let mut shortfall = shortfall_by_steps(&steps, &quickest, &advantages, rounding);
        if shortfall > tolerance {
            let subset = Subset::new(process, &tied, task.job)?;
            let closer = bracket::shortfall(
                &subset.process,
                &values,
                &subset.lower(&quickest.choices),
                task,
            );
            shortfall = unless_invalid(closer)?.unwrap_or(f64::INFINITY);
        }
        if shortfall <= tolerance {
            (solution.choices, solution.bound) = (quickest.choices, solution.bound.max(shortfall));
            break;
        }
    }
    Ok(())
}

/// The most that the `quickest` choices lose: their worst loss in a step, times the most steps.
///
/// If every step gains at least `progress` on the values of `steps`, which are negative until the
/// end, there can be at most `−value / progress` steps on average.
fn shortfall_by_steps(
    steps: &Process,
    quickest: &Solution,
    advantages: &[f64],
    rounding: f64,
) -> f64 {
    let (mut loss, mut progress, most) = (0f64, 1f64, largest(&quickest.values));
    for (state, &value) in quickest.values.iter().enumerate() {
        let pairs = steps.pairs(state);
        if steps.reward[pairs.clone()].iter().any(|&reward| reward != MASKED) {
            let pair = pairs.start + quickest.choices[state] as usize;
            let gained = steps.value(pair, 1.0, &quickest.values) + 1.0 - value;
            progress = progress.min(if value < 0.0 { gained } else { 0.0 });
            loss = loss.max(-advantages[pair]);
        }
    }
    progress -= 2.0 * steps.rounding(most, most);
    let shortfall = (loss + rounding) * most / progress * (1.0 + 8.0 * f64::EPSILON);
    if progress > 0.0 { shortfall } else { f64::INFINITY }
}
