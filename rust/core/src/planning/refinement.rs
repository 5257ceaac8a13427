//! Iterative refinement, which makes each value accurate at its own scale.
//!
//! A search is accurate relative to the largest value. Its error is itself the optimal value of the
//! process whose rewards are the advantages, `reward + γ · P · v − v`. Residuals that are already
//! negligible beside their own terms are left out of those, so the next search works at the scale
//! of what remains. In the end the values are exact for rewards that differ by such residuals.

use super::process::Process;
use super::sweep::first_best;
use super::task::{RELATIVE_TOLERANCE, Settings, Solution, Task};
use crate::job::Job;
use crate::{Error, Result, memory, require};

/// Smaller values count as zero, well before they would underflow.
const LEAST_SCALE: f64 = 1e-250;
/// Each correction gains about ten digits, and rewards are at most 1e100.
const MAX_CORRECTIONS: usize = 100;
/// A gain of zero has no scale to stop at.
const MAX_GAIN_CORRECTIONS: usize = 4;
/// A gain whose bound is within this share of it is left alone.
const GOOD_GAIN: f64 = 1e-7;

/// `first` if it is good enough, or else a better solution.
///
/// Residuals add up over about so many `steps`. `solve` takes a process, and choices to start from.
/// `prove` gives the better solution its bound, and is also shown the first.
pub fn refine(
    process: &Process,
    first: Solution,
    steps: f64,
    task: Task,
    solve: impl Fn(&Process, &[u32], Task) -> Result<Solution>,
    prove: impl FnOnce(&mut Solution, &Solution) -> Result<()>,
) -> Result<Solution> {
    match corrected(process, &first, steps, task, solve) {
        Ok(Some(mut refined)) => {
            let proved = prove(&mut refined, &first);
            task.keep_unless(proved, Solution { history: first.history, ..refined })
        }
        outcome => task.keep_unless(outcome.map(drop), first),
    }
}

fn corrected(
    process: &Process,
    first: &Solution,
    steps: f64,
    task: Task,
    solve: impl Fn(&Process, &[u32], Task) -> Result<Solution>,
) -> Result<Option<Solution>> {
    let settings = task.settings;
    let rounding = f64::EPSILON * (2 * process.traits.longest + 6) as f64;
    let share = (RELATIVE_TOLERANCE / steps).max(4.0 * rounding);
    let is_live = |state: usize| !process.pairs(state).is_empty();
    let is_accurate = |(state, value): (usize, &f64)| {
        first.bound <= share * steps * value.abs() || !is_live(state)
    };
    let is_good = match first.gain {
        Some(gain) => first.bound <= GOOD_GAIN * gain.abs(),
        None => first.values.iter().enumerate().all(is_accurate),
    };
    if settings.tol.is_some() || is_good || first.unfinished {
        return Ok(None);
    }
    let bytes = 8.0 * process.reward.len() as f64 + 60.0 * process.states() as f64;
    memory::ensure(process.working_bytes() + bytes, "solving this model", "give a tol")?;
    let mut sum = Solution { values: vec![0.0; process.states()], ..Solution::default() };
    add(&mut sum, first, is_live);
    for _ in 0..if settings.average { MAX_GAIN_CORRECTIONS } else { MAX_CORRECTIONS } {
        let remainder = Remainder::of(process, &sum, share, task)?;
        if remainder.worst <= share {
            return Ok(Some(sum));
        }
        let enough = (share * remainder.least_scale / 8.0).max(RELATIVE_TOLERANCE * remainder.size);
        let task = Task { settings: Settings { enough: Some(enough), ..settings }, ..task };
        match solve(&process.with_rewards(remainder.rewards), &sum.choices, task.afresh()) {
            Ok(correction) if correction.unfinished => {
                return Ok(Some(Solution { unfinished: !settings.average, ..sum }));
            }
            Ok(correction) => add(&mut sum, &correction, is_live),
            // At this scale, rounding makes loops that cancel seem to gain, and equal gains differ.
            Err(Error::Invalid(_))
                if settings.average
                    || (settings.is_episodic() && remainder.worst <= RELATIVE_TOLERANCE) =>
            {
                return Ok(Some(sum));
            }
            Err(error) => return Err(error),
        }
        if settings.is_spent(sum.iterations - 1) {
            return Ok(Some(Solution { unfinished: true, ..sum }));
        }
        settings.check_iterations(sum.iterations - 1)?;
    }
    require!(settings.average, "rounding keeps the smallest values from settling: give a tol");
    Ok(Some(sum))
}

/// Terms that cannot be told from zero are dropped, so that a value of zero comes out exactly.
fn add(sum: &mut Solution, term: &Solution, is_live: impl Fn(usize) -> bool) {
    let noise = if term.gain.is_some() { 0.0 } else { term.bound };
    for (state, (sum, value)) in sum.values.iter_mut().zip(&term.values).enumerate() {
        *sum += if value.abs() > noise && is_live(state) { *value } else { 0.0 };
    }
    sum.gain = term.gain.map(|gain| gain + sum.gain.unwrap_or(0.0));
    sum.choices.clone_from(&term.choices);
    sum.iterations += term.iterations;
}

/// The residuals of a solution, as the rewards of the process that gives its correction.
struct Remainder {
    /// The advantages, less each state's residual where that is negligible.
    rewards: Vec<f64>,
    /// The largest residual as a share of its own terms.
    worst: f64,
    /// The largest residual that is not negligible.
    size: f64,
    least_scale: f64,
}

impl Remainder {
    fn of(process: &Process, solution: &Solution, share: f64, task: Task) -> Result<Self> {
        let (gamma, gain) = (task.settings.gamma, solution.gain.unwrap_or(0.0));
        let mut rewards = advantages(process, gamma, &solution.values, task.job)?;
        let sizes: Vec<f64> = solution.values.iter().map(|value| value.abs()).collect();
        let (mut worst, mut size, mut least_scale) = (0f64, 0f64, f64::INFINITY);
        for state in (0..process.states()).filter(|&state| !process.pairs(state).is_empty()) {
            if state % 1024 == 0 {
                task.job.tick(0)?;
            }
            let pairs = process.pairs(state);
            let terms = |choice: usize| magnitude(process, pairs.start + choice, gamma, &sizes);
            let own = &mut rewards[pairs.clone()];
            // Undiscounted, a greedy policy need not end, so the present choice must be good too.
            // Every loop takes some other pair, whose penalty keeps rounding from making it gain.
            let present = task.settings.is_episodic().then(|| solution.choices[state] as usize);
            for other in (0..own.len()).filter(|&other| present.is_some_and(|kept| kept != other)) {
                own[other] -= share / 4.0 * terms(other);
            }
            let best = first_best(own).1 as usize;
            let scale = terms(best) + gain.abs();
            let mut is_negligible = |residual: f64, scale: f64| {
                let relative = residual.abs() / scale.max(LEAST_SCALE);
                worst = worst.max(relative);
                size = size.max(if relative > share / 2.0 { residual.abs() } else { 0.0 });
                if residual != 0.0 || scale > 0.0 {
                    least_scale = least_scale.min(scale.max(LEAST_SCALE));
                }
                relative <= share / 2.0
            };
            let explained = if is_negligible(own[best] - gain, scale) { own[best] } else { gain };
            let as_good = present
                .filter(|&kept| kept != best && is_negligible(own[kept], scale.max(terms(kept))));
            own.iter_mut().for_each(|advantage| *advantage -= explained);
            as_good.into_iter().for_each(|kept| own[kept] = 0.0);
        }
        Ok(Self { rewards, worst, size, least_scale })
    }
}

/// `reward + γ · P · values − value` for every pair.
pub fn advantages(process: &Process, gamma: f64, values: &[f64], job: &Job) -> Result<Vec<f64>> {
    let mut advantages = vec![0.0; process.reward.len()];
    process.all_values(gamma, values, &mut advantages, job)?;
    for (state, value) in values.iter().enumerate() {
        advantages[process.pairs(state)].iter_mut().for_each(|advantage| *advantage -= value);
    }
    Ok(advantages)
}

/// `|reward| + γ · P · sizes`: the size of the terms of a pair's value.
pub fn magnitude(process: &Process, pair: usize, gamma: f64, sizes: &[f64]) -> f64 {
    process.value(pair, gamma, sizes) - 2.0 * process.reward[pair].min(0.0)
}
