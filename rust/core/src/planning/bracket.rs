//! Proving undiscounted values, in a process that can end from every state.
//!
//! A residual proves nothing here, so the value is bracketed. If every pair's backup falls strictly
//! short of `upper`, no ending policy earns more than `upper`, and every loop loses. If one
//! policy's backup strictly exceeds `lower`, that policy ends, and earns at least `lower`. The two
//! come from solving again with a small margin added to every reward, and taken from it.

use super::graph::{self, NONE};
use super::history::History;
use super::process::{Process, largest};
use super::quotient::Quotient;
use super::refinement::advantages;
use super::search::{PATIENCE, Search, Stage, ill_conditioned};
use super::sweep::Residual;
use super::task::{Method, Solution, Task};
use crate::{Error, Result, require};

/// The first margin is the tolerance over this guess at the length of an episode.
pub const STEPS_GUESSED: f64 = 4096.0;
/// The least margin, in units of a backup's rounding.
const LEAST_MARGIN: f64 = 4.0;
/// A loop whose rewards cancel to within this many roundings counts as paying nothing.
const CANCELLED: f64 = 4096.0;
/// Values that have shrunk by this factor carry too much old rounding to show a loop.
const MAX_SHRINKAGE: f64 = 1024.0;
const MAX_RESHAPINGS: u32 = 8;
/// The share by which an expected number of steps may exceed the least.
const STEPS_TOLERANCE: f64 = 1e-6;

/// The choices `ending` must end from every state, and no loop may pay nothing at every step.
pub fn solve(process: &Process, ending: &[u32], task: Task) -> Result<Solution> {
    Bracket::new(process, task, Shaping::default()).solve(ending)
}

/// `solve` for rewards that are advantages, which are zero all along a loop whose rewards cancel.
pub fn correct(process: &Process, ending: &[u32], task: Task) -> Result<Solution> {
    let shaping = Shaping { times: 1, ..Shaping::default() };
    Bracket::new(process, task.auxiliary(), shaping).solve(ending)
}

/// The most by which choices that end can earn less than `values`.
pub fn shortfall(process: &Process, values: &[f64], choices: &[u32], task: Task) -> Result<f64> {
    let mut bracket = Bracket::new(process, task.auxiliary(), Shaping::default());
    bracket.search.choices.copy_from_slice(choices);
    let margin = least_margin(process, largest(values).max(bracket.unit));
    Ok(bracket.below(values, margin)? * (1.0 + 4.0 * f64::EPSILON))
}

/// For a process whose every step costs 1 or more: nearly the best choices, with no proof.
pub fn fewest_steps(process: &Process, task: Task) -> Result<Solution> {
    let mut bracket = Bracket::new(process, task, Shaping::default());
    let ending = graph::toward_end(process, task.job)?.0;
    bracket.search.start_from(&ending, STEPS_TOLERANCE / 8.0 / largest(&process.reward))?;
    // Greedy choices end, as long as the residual is less than the cost of a step.
    let looped = bracket.converge(0.0, false, |residual, rounding| {
        let margin = STEPS_TOLERANCE.max(LEAST_MARGIN * rounding);
        (residual.largest() + rounding <= margin && margin < 1.0, margin)
    })?;
    if looped.is_some() { Err(ill_conditioned()) } else { Ok(bracket.search.finish(0.0)) }
}

/// Potential-based reward shaping so far, which makes a loop that cancels pay 0 at every step.
#[derive(Clone, Copy, Default)]
struct Shaping {
    times: u32,
    /// The size of the values that were taken out, and the error of doing so.
    size: f64,
    error: f64,
}

fn solve_merged(process: &Process, task: Task, shaping: Shaping) -> Result<Solution> {
    let quotient = Quotient::new(process, false, task.job)?;
    let merged = quotient.as_ref().map_or(process, |quotient| &quotient.process);
    let ending = graph::toward_end(merged, task.job)?.0;
    let solution = Bracket::new(merged, task, shaping).solve(&ending)?;
    match &quotient {
        Some(quotient) => quotient.lift(process, solution, task.job),
        None => Ok(solution),
    }
}

fn least_margin(process: &Process, size: f64) -> f64 {
    LEAST_MARGIN * process.rounding(size, size)
}

struct Bracket<'a> {
    process: &'a Process<'a>,
    search: Search<'a>,
    task: Task<'a>,
    shaping: Shaping,
    has_choices: bool,
    /// A size for values that are all zero: that of those taken out, or else the smallest reward.
    unit: f64,
    /// The search's, up to the point where margins begin to move its values.
    history: History,
}

/// How the search for a bracket ended.
enum Outcome {
    /// With values, and their bound.
    Proved(Vec<f64>, f64),
    /// With values, the pairs of loops that do not lose, and the size of a reward that is noise.
    Looped(Vec<f64>, Vec<bool>, f64),
}

impl<'a> Bracket<'a> {
    fn new(process: &'a Process<'a>, task: Task<'a>, shaping: Shaping) -> Self {
        let sizes = process.reward.iter().map(|reward| reward.abs()).filter(|&size| size > 0.0);
        let unit = if shaping.size > 0.0 { Some(shaping.size) } else { sizes.reduce(f64::min) };
        let unit = unit.unwrap_or(1.0).max(1e-280);
        let (search, has_choices) = (Search::new(process, task), process.has_choices());
        Self { process, search, task, shaping, has_choices, unit, history: History::default() }
    }

    fn solve(mut self, ending: &[u32]) -> Result<Solution> {
        let outcome = self.prove(ending);
        self.stop_recording();
        let history = std::mem::take(&mut self.history);
        let solution = match outcome {
            Ok(Outcome::Proved(values, bound)) => Solution { values, ..self.search.finish(bound) },
            Ok(Outcome::Looped(values, pairs, noise)) => self.reshape(values, &pairs, noise)?,
            Err(Error::Invalid(_)) if self.task.settings.is_spent(self.search.rounds) => {
                Solution { unfinished: true, ..self.search.finish(f64::INFINITY) }
            }
            Err(error) => {
                self.search.history = Some(history);
                return Err(error);
            }
        };
        Ok(Solution { history, ..solution })
    }

    fn stop_recording(&mut self) {
        if let Some(history) = self.search.history.take() {
            self.history = history;
        }
    }

    fn prove(&mut self, ending: &[u32]) -> Result<Outcome> {
        let (settings, process, unit) = (self.task.settings, self.process, self.unit);
        let least = |size: f64| least_margin(process, size.max(unit));
        let wanted = |size: f64| settings.tolerance(process, size.max(unit), 0.0);
        let (mut steps, mut restart) = (STEPS_GUESSED, true);
        loop {
            // Values start at an ending policy's and only rise, so a greedy policy that does not
            // end has found a loop that does not lose.
            if restart && (self.has_choices || settings.method == Method::Auto) {
                self.search.start_from(ending, 0.0)?;
            }
            let margin_at = |size: f64| (wanted(size) / steps).max(least(size));
            let mut looped = self.converge(0.0, false, |residual, _| {
                let margin = margin_at(residual.before);
                (residual.largest() <= margin / 2.0, margin)
            })?;
            self.stop_recording();
            let values = self.search.values.clone();
            let size = largest(&values);
            let (margin, tightest) = (margin_at(size), margin_at(size) <= least(size));
            if looped.is_none() {
                looped = self.converge(margin, false, |residual, rounding| {
                    (residual.high + rounding < margin, margin)
                })?;
            }
            restart = looped.is_some();
            if let Some(pairs) = looped {
                if tightest {
                    let noise = CANCELLED * least(size) / LEAST_MARGIN;
                    return Ok(Outcome::Looped(values, pairs, noise));
                }
                steps = f64::INFINITY;
                continue;
            }
            let width = self.excess(&values, 1.0).max(self.below(&values, margin)?);
            let bound = width * (1.0 + 4.0 * f64::EPSILON) + self.shaping.error;
            let reachable = if tightest { bound } else { 0.0 };
            if bound <= settings.tolerance(process, size.max(unit), reachable) {
                return Ok(Outcome::Proved(values, bound));
            }
            if tightest {
                return Err(settings.unprovable(2.0 * bound));
            }
            steps = 4.0 * (bound / margin).max(steps);
            self.search.values = values;
        }
    }

    /// How far below `values` lies a lower bound on what the search's choices earn.
    fn below(&mut self, values: &[f64], margin: f64) -> Result<f64> {
        self.search.values.copy_from_slice(values);
        self.converge(-margin, true, |residual, rounding| {
            (residual.low - rounding > -margin, margin)
        })?;
        Ok(self.excess(values, -1.0))
    }

    /// How far the search's values lie above these, or below them for a negative `sign`.
    fn excess(&self, values: &[f64], sign: f64) -> f64 {
        // A margin also reaches states that have no pairs, which nothing reads.
        let live = (0..values.len()).filter(|&state| !self.process.pairs(state).is_empty());
        live.fold(0.0, |most, state| (sign * (self.search.values[state] - values[state])).max(most))
    }

    /// Searches until `verdict`, which also gives the margin, is content with a residual and its
    /// rounding. Stops early at a greedy policy that does not end, with the pairs of its loops.
    fn converge(
        &mut self,
        reward_shift: f64,
        fixed: bool,
        verdict: impl Fn(&Residual, f64) -> (bool, f64),
    ) -> Result<Option<Vec<bool>>> {
        (self.search.bellman.reward_shift, self.search.bellman.fixed) = (reward_shift, fixed);
        let (mut waited, mut unchecked) = (0, true);
        // The latest choices that are known to end, and the largest value since the last restart.
        let (mut ending, mut peak, mut earlier_peak) = (None, 0f64, f64::INFINITY);
        loop {
            let residual = self.search.back_up()?;
            let is_first = peak == 0.0;
            peak = peak.max(residual.before);
            let rounding = self.search.rounding(&residual);
            let (done, margin) = verdict(&residual, rounding);
            if done {
                return Ok(None);
            }
            unchecked |= residual.switched > 0;
            let plain = matches!(self.search.stage, Stage::Backups | Stage::Sweeps);
            let due = !plain
                || (is_first && ending.is_some())
                || self.search.rounds.is_power_of_two()
                || self.search.rounds.is_multiple_of(64);
            if self.has_choices && !fixed && due && std::mem::take(&mut unchecked) {
                let loops = self.loops()?;
                let has_shrunk = peak > MAX_SHRINKAGE * residual.before && peak < earlier_peak;
                if loops.is_none() {
                    ending = Some(self.search.choices.clone());
                } else if let Some(ending) = ending.as_ref().filter(|_| has_shrunk) {
                    // Rounding may have lifted the values above the optimum, where a loop that
                    // loses looks best. Those of a policy that ends lie below it.
                    self.search.start_from(ending, 0.0)?;
                    (earlier_peak, peak, unchecked) = (peak, 0.0, true);
                    continue;
                } else {
                    return Ok(loops);
                }
            }
            waited += u32::from(residual.largest() <= 2.0 * rounding);
            if waited > PATIENCE {
                return Err(ill_conditioned());
            }
            self.search.advance(&residual, margin / 2.0)?;
        }
    }

    fn loops(&mut self) -> Result<Option<Vec<bool>>> {
        if self.search.surely_ends()? {
            return Ok(None);
        }
        let (process, job) = (self.process, self.task.job);
        let chosen = |state, pair| process.chosen(state, self.search.choices[state]) == Some(pair);
        if !graph::distances_under(process, &self.search.choices, job)?.contains(&NONE) {
            return Ok(None);
        }
        Ok(Some(graph::end_components(process, chosen, job)?.inside))
    }

    /// Deals with loops that do not lose. One that gains is an error. Otherwise their rewards
    /// cancel, and become zero once `values` is moved into them: then they can be merged.
    fn reshape(self, values: Vec<f64>, looping: &[bool], noise: f64) -> Result<Solution> {
        let Self { process, task, shaping, .. } = self;
        let mut shaped = process.clone();
        let states = 0..process.states();
        let pairs = || states.clone().flat_map(|s| process.pairs(s).map(move |pair| (s, pair)));
        shaped.reward = advantages(process, 1.0, &values, task.job)?.into();
        let (mut moved, never_loses) =
            (0f64, pairs().all(|(_, pair)| !looping[pair] || process.reward[pair] >= 0.0));
        let may_gain = pairs().any(|(_, pair)| looping[pair] && process.reward[pair] > 0.0);
        for (state, pair) in pairs().filter(|&(_, pair)| looping[pair]) {
            require!(
                (shaped.reward[pair] <= noise || !may_gain) && !(never_loses && shaping.times == 0),
                "at gamma=1 the optimum is unbounded: state {} lies on a loop with {}; lower \
                 gamma, or use horizon= or average=True",
                task.names.state(state),
                if task.settings.minimize { "negative cost" } else { "positive reward" }
            );
            moved = moved.max(shaped.reward[pair].abs());
        }
        if moved > noise || shaping.times == MAX_RESHAPINGS {
            return Err(ill_conditioned());
        }
        let size = largest(&values).max(self.unit);
        moved = moved.max(least_margin(process, size));
        let tight = |_, pair: usize| shaped.reward[pair].abs() <= moved;
        let inside = graph::end_components(process, tight, task.job)?.inside;
        let rewards = shaped.reward.to_mut().iter_mut().zip(inside);
        rewards.filter(|&(_, inside)| inside).for_each(|(reward, _)| *reward = 0.0);
        // The new rewards are differences of terms as large as the values.
        shaped.reward_terms += process.traits.longest + 2;
        shaped.traits.cancelled += 2.0 * size;
        let shaping = Shaping { times: shaping.times + 1, size, error: shaping.error + moved };
        let mut solution = solve_merged(&shaped, task.afresh(), shaping)?;
        solution.values.iter_mut().zip(values).for_each(|(value, taken)| *value += taken);
        solution.iterations += self.search.rounds;
        Ok(solution)
    }
}
