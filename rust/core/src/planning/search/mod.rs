//! Improving values, a round at a time: back them up, then follow the greedy policy further.
//!
//! `auto` starts with plain sweeps, which are the cheapest way to solve a model that mixes fast.
//! Once they converge slowly it moves to backward sweeps and then sweeps in place, which suit
//! a model that drifts toward an end, and at last to linear solves, which suit slow mixing. It
//! goes straight to those while the policy has so few cycles that they cost only a few sweeps.

mod relative;
mod sweeps;

use super::backward::Layers;
use super::chain::Chain;
use super::history::{self, History};
use super::linear::LinearSolver;
use super::process::{Process, largest};
use super::pruning::UpperBounds;
use super::sweep::{Bellman, Residual};
use super::task::{Method, Solution, Task};
use super::triangular::Triangular;
use crate::{Error, Result};
use relative::Drift;

/// The rounds to wait for a residual that is already mere rounding to get any smaller.
pub const PATIENCE: u32 = 30;
/// The least number of `accelerated_rounds`.
const FEW_ROUNDS: u64 = 8;
/// Up to this many states, a linear solve is the cheapest round of all.
const FEW_STATES: usize = 24;
/// From this many states, sweeps work in single precision, so that their values stay in cache.
const MANY_STATES: usize = 1 << 15;
/// The weight of a new value in an average-reward sweep. Below 1, periodic chains converge.
const DAMPING: f64 = 0.7;
/// The discount that makes the singular system of relative values solvable.
const NEARLY_ONE: f64 = 1.0 - 1e-10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Backups,
    Sweeps,
    /// Plain sweeps have proved slow, and the next round picks another way.
    Undecided,
    Backward,
    InPlace,
    Relative,
    Solves,
}

pub struct Search<'a> {
    pub bellman: Bellman<'a>,
    pub values: Vec<f64>,
    /// The backup of `values`, between `back_up` and `advance`.
    pub backed: Vec<f64>,
    pub choices: Vec<u32>,
    pub rounds: u64,
    pub stage: Stage,
    /// Gains a row at each backup, for as long as it is here.
    pub history: Option<History>,
    /// How many average-reward solves are followed by a sweep in place. It propagates values over
    /// a few hundred states, but only the plain rounds after these are sure to converge.
    accelerated_rounds: u64,
    task: Task<'a>,
    stage_rounds: u64,
    chain: Chain,
    /// Whether the choices have changed since `chain` followed them.
    stale: bool,
    linear: LinearSolver,
    /// The chain's factors if they are cheap, once that has been tried.
    triangular: Option<Option<Triangular>>,
    /// Whether solves were chosen only because those were cheap.
    is_shortcut: bool,
    drift: Drift,
    /// For the history: each state's best choice, which a tie does not move.
    held: Vec<u32>,
    upper_bounds: Option<UpperBounds>,
    layers: Option<Layers>,
    /// The size of the residual before the last backward sweep, or round of sweeps in place.
    earlier_residual: f64,
    sweeps_left: usize,
    /// The share of its residual that a linear solve may leave.
    slack: f64,
    least_residual: f64,
}

impl<'a> Search<'a> {
    pub fn new(process: &'a Process<'a>, task: Task<'a>) -> Self {
        let (states, method) = (process.states(), task.settings.method);
        let mut values = vec![0.0; states];
        for (state, &value) in task.init.unwrap_or_default().iter().enumerate() {
            values[state] = if process.pairs(state).is_empty() { 0.0 } else { value };
        }
        let mut linear = LinearSolver::default();
        linear.direct = method == Method::Direct;
        Self {
            bellman: Bellman {
                process,
                gamma: task.settings.gamma,
                reward_shift: 0.0,
                fixed: false,
            },
            values,
            backed: vec![0.0; states],
            choices: vec![0; states],
            rounds: 0,
            history: task.settings.history.then(History::default),
            stage: match method {
                Method::ValueIteration => Stage::Backups,
                Method::Auto if process.is_shared() && task.settings.gamma < 1.0 => Stage::Solves,
                Method::Auto if states <= FEW_STATES => Stage::Solves,
                Method::Auto | Method::ModifiedPolicyIteration => Stage::Sweeps,
                Method::PolicyIteration | Method::Direct => Stage::Solves,
            },
            accelerated_rounds: FEW_ROUNDS + states as u64 / 32,
            task,
            stage_rounds: 0,
            chain: Chain::default(),
            stale: true,
            linear,
            triangular: None,
            is_shortcut: false,
            drift: Drift::default(),
            held: Vec::new(),
            upper_bounds: UpperBounds::new(process),
            layers: None,
            earlier_residual: f64::INFINITY,
            sweeps_left: 0,
            slack: match method == Method::Auto && task.settings.gamma < 1.0 {
                true if process.is_shared() => 0.1,
                true => 0.02,
                false => 0.0,
            },
            least_residual: f64::INFINITY,
        }
    }

    /// Fills `backed` and `choices` from `values`.
    pub fn back_up(&mut self) -> Result<Residual> {
        let job = self.task.job;
        self.task.settings.check_iterations(self.rounds)?;
        // Checked here, since the comparisons of a sweep would pass over a NaN.
        let size = largest(&self.values);
        if !size.is_finite() {
            return Err(ill_conditioned());
        }
        let Self { bellman, chain, values, backed, choices, .. } = self;
        let residual = match &mut self.upper_bounds {
            // Backing up zeros needs only the rewards.
            _ if size == 0.0 => {
                Bellman { gamma: 0.0, ..*bellman }.back_up(values, backed, choices, job)?
            }
            Some(upper_bounds) if !bellman.fixed => {
                upper_bounds.back_up(*bellman, chain, values, backed, choices, job)?
            }
            _ => bellman.back_up(values, backed, choices, job)?,
        };
        if let Some(history) = &mut self.history {
            let size =
                if self.task.settings.average { residual.span() } else { residual.largest() };
            self.held.resize(self.values.len(), 0);
            let read = (&self.values[..], &self.backed[..]);
            let switches = history::switch(self.bellman, read, &self.choices, &mut self.held);
            let Bellman { process, gamma, .. } = self.bellman;
            let has_swept = self.rounds > 0 && self.stage == Stage::Sweeps;
            if has_swept && gamma < 1.0 && !process.traits.can_end {
                // Sweeps leave out the change that all states share, which the answer adds back.
                let shift = (residual.low + residual.high) / 2.0 / (1.0 - gamma);
                let shifted = |(state, value): (usize, &f64)| {
                    if process.pairs(state).is_empty() { 0.0 } else { value + shift }
                };
                let row: Vec<f64> = self.values.iter().enumerate().map(shifted).collect();
                history.push(&row, residual.span() / 2.0, switches)?;
            } else {
                history.push(&self.values, size, switches)?;
            }
        }
        self.stale |= residual.switched > 0;
        self.rounds += 1;
        job.tick(1)?;
        Ok(residual)
    }

    /// Hands over the values, which ends the search.
    pub fn finish(&mut self, bound: f64) -> Solution {
        let (values, choices) =
            (std::mem::take(&mut self.values), std::mem::take(&mut self.choices));
        let history = self.history.take().unwrap_or_default();
        Solution { values, choices, bound, iterations: self.rounds, history, ..Solution::default() }
    }

    /// The most that rounding can have added to a residual.
    pub fn rounding(&self, residual: &Residual) -> f64 {
        let after = residual.after() + self.bellman.reward_shift.abs();
        self.bellman.process.rounding(residual.before, after)
    }

    /// Moves `values` toward having a residual within `target`.
    pub fn advance(&mut self, residual: &Residual, target: f64) -> Result<()> {
        if self.stage == Stage::Undecided || (self.is_shortcut && !self.has_cheap_factors()?) {
            self.pick_stage()?;
        }
        self.stage_rounds += 1;
        match self.stage {
            Stage::Backups => self.accept_backup(),
            // The search for loops at γ = 1 relies on values that never overshoot.
            Stage::Sweeps
                if self.values.len() >= MANY_STATES && !self.task.settings.is_episodic() =>
            {
                self.sweep::<f32>(residual, target)?;
            }
            Stage::Sweeps => self.sweep::<f64>(residual, target)?,
            Stage::Backward => self.sweep_backward(residual, target)?,
            Stage::InPlace => self.sweep_in_place(residual, target)?,
            Stage::Relative => self.sweep_relative(residual, target)?,
            Stage::Solves | Stage::Undecided => self.solve(residual, target)?,
        }
        if self.task.settings.average {
            self.centre();
        }
        Ok(())
    }

    /// Makes `values` those of `choices`, within a residual of `share` of the largest reward.
    pub fn start_from(&mut self, choices: &[u32], share: f64) -> Result<()> {
        self.choices.copy_from_slice(choices);
        self.stale = true;
        self.follow()?;
        if self.has_cheap_factors()? && self.stage == Stage::Sweeps {
            self.pick_stage()?;
        }
        self.backed.copy_from_slice(&self.chain.reward);
        self.values = self.solve_for_backed(share * largest(&self.backed))?;
        Ok(())
    }

    /// Whether the factors for the next solve show that the choices end. They may end regardless.
    pub fn surely_ends(&mut self) -> Result<bool> {
        if !(self.is_shortcut && self.has_cheap_factors()?) {
            return Ok(false);
        }
        let process = self.bellman.process;
        let can_end = |state| {
            process.chosen(state, self.choices[state]).is_none_or(|p| process.ending(p) > 0.0)
        };
        let can_end: Vec<bool> = (0..process.states()).map(can_end).collect();
        let mut factors = self.triangular.iter().flatten();
        Ok(factors.any(|factors| factors.surely_ends(&self.chain, &can_end)))
    }

    fn has_cheap_factors(&mut self) -> Result<bool> {
        self.follow()?;
        let is_auto = self.task.settings.method == Method::Auto;
        let is_worth_trying = self.values.len() > FEW_STATES && !self.bellman.process.is_shared();
        if self.triangular.is_none() && is_auto && is_worth_trying {
            self.triangular = Some(Triangular::new(&self.chain, self.discount(), self.task.job)?);
        }
        Ok(matches!(self.triangular, Some(Some(_))))
    }

    /// The γ of linear solves.
    fn discount(&self) -> f64 {
        if self.task.settings.average { NEARLY_ONE } else { self.bellman.gamma }
    }

    /// The values of the chain if `backed` held its rewards, within a residual of `target`.
    fn solve_for_backed(&mut self, target: f64) -> Result<Vec<f64>> {
        let (gamma, job) = (self.discount(), self.task.job);
        match &self.triangular {
            Some(Some(factors)) => factors.solve(&self.chain, &self.backed, job),
            _ => self.linear.solve(&self.chain, gamma, &self.backed, target, job),
        }
    }

    fn enter(&mut self, stage: Stage) {
        (self.stage, self.stage_rounds) = (stage, 0);
    }

    fn follow(&mut self) -> Result<()> {
        if std::mem::take(&mut self.stale) {
            self.chain.follow(self.bellman.process, &self.choices, self.task.job)?;
            self.linear.forget();
            self.triangular = None;
        }
        Ok(())
    }

    fn accept_backup(&mut self) {
        if self.task.settings.average {
            self.values
                .iter_mut()
                .zip(&self.backed)
                .for_each(|(v, new)| *v += DAMPING * (new - *v));
        } else {
            std::mem::swap(&mut self.values, &mut self.backed);
        }
    }

    /// What matters of a residual: where nothing ends, a change shared by all states is harmless.
    pub fn measure(&self, residual: &Residual) -> f64 {
        if self.bellman.process.traits.can_end { residual.largest() } else { residual.span() }
    }

    /// Solves for a correction, so that repeated rounds also refine away the solver's error.
    fn solve(&mut self, residual: &Residual, target: f64) -> Result<()> {
        self.follow()?;
        let (average, job, size) =
            (self.task.settings.average, self.task.job, self.measure(residual));
        let (gamma, gain) = (self.discount(), if average { residual.low } else { 0.0 });
        if size >= self.least_residual {
            self.slack *= 0.7;
        }
        self.least_residual = self.least_residual.min(size);
        self.backed.iter_mut().zip(&self.values).for_each(|(new, old)| *new = *new - old - gain);
        let improves = self.task.settings.method == Method::Auto
            && !self.bellman.fixed
            && residual.switched > 0
            && !(average && self.stage_rounds > self.accelerated_rounds);
        if improves && average {
            // Discounting all of the values, and not just their change, keeps a sweep in place true
            // to them while parts of the chain have different gains.
            let entries = self.backed.iter_mut().zip(&self.values);
            entries.for_each(|(rhs, value)| *rhs -= (1.0 - NEARLY_ONE) * (*rhs + value));
        }
        let slack = if residual.switched == 0 { 0.0 } else { self.slack };
        let enough = (target / 4.0).max(slack * size);
        let change = self.solve_for_backed(enough)?;
        self.values.iter_mut().zip(&change).for_each(|(value, change)| *value += change);
        if improves {
            let mut bellman = Bellman { gamma, ..self.bellman };
            if average {
                bellman.reward_shift = -gain - (1.0 - NEARLY_ONE) * self.centre();
            }
            bellman.sweep_in_place(&mut self.values, job)?;
        }
        Ok(())
    }

    /// Relative values are free up to a constant, and small ones round least. Returns that constant.
    fn centre(&mut self) -> f64 {
        let process = self.bellman.process;
        let live = (0..self.values.len()).filter(|&state| !process.pairs(state).is_empty());
        let most = live.clone().fold(f64::NEG_INFINITY, |most, state| most.max(self.values[state]));
        live.for_each(|state| self.values[state] -= most);
        most
    }
}

impl Drop for Search<'_> {
    fn drop(&mut self) {
        // Only a search that did not finish still has its values.
        if !self.values.is_empty() {
            self.task.keep(|| self.finish(f64::INFINITY));
        }
    }
}

pub fn ill_conditioned() -> Error {
    Error::Invalid(
        "episodes of this model can last so long that rounding swamps their values: lower gamma"
            .into(),
    )
}
