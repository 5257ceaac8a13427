//! Improving values, a round at a time: back them up, then follow the greedy policy further.
//!
//! `auto` starts with plain sweeps, which are the cheapest way to solve a model that mixes fast.
//! Once their measured rate is poor it moves to waves and then sweeps in place, which suit a model
//! that drifts toward an end, and at last to linear solves, which do not care how slowly it mixes.

use super::process::{Process, Stored};
use super::pruning::Ceilings;
use super::sweep::{Bellman, Residual};
use super::wave::Layers;
use super::{Chain, Linear, Method, Task, largest};
use crate::{Error, Result, require};

/// The most sweeps of one policy between backups.
const MOST_SWEEPS: usize = 40;
/// Plain sweeps are given up once they seem to need more than this many.
const SWEEPS_WORTH_WAITING: f64 = 150.0;
pub const FEW_ROUNDS: u64 = 8;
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
    Waves,
    InPlace,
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
    /// How many average-reward solves are followed by a sweep in place. It carries news a few
    /// hundred states, but only the plain rounds after these are sure to converge.
    pub hasty_rounds: u64,
    task: Task<'a>,
    stage_rounds: u64,
    chain: Chain,
    /// Whether the choices have changed since `chain` followed them.
    stale: bool,
    linear: Linear,
    ceilings: Option<Ceilings>,
    layers: Option<Layers>,
    /// The size of the residual before the last wave.
    before_wave: f64,
    sweeps_left: usize,
    /// The share of its residual that a linear solve may leave.
    slack: f64,
    least_residual: f64,
}

impl<'a> Search<'a> {
    pub fn new(process: &'a Process<'a>, task: Task<'a>) -> Self {
        let (states, method) = (process.states(), task.settings.method);
        let mut linear = Linear::default();
        linear.direct = method == Method::Direct;
        Self {
            bellman: Bellman { process, gamma: task.settings.gamma, bonus: 0.0, fixed: false },
            values: vec![0.0; states],
            backed: vec![0.0; states],
            choices: vec![0; states],
            rounds: 0,
            stage: match method {
                Method::ValueIteration => Stage::Backups,
                Method::Auto if states <= 24 => Stage::Solves,
                Method::Auto | Method::ModifiedPolicyIteration => Stage::Sweeps,
                Method::PolicyIteration | Method::Direct => Stage::Solves,
            },
            hasty_rounds: FEW_ROUNDS + states as u64 / 32,
            task,
            stage_rounds: 0,
            chain: Chain::default(),
            stale: true,
            linear,
            ceilings: Ceilings::new(process),
            layers: None,
            before_wave: f64::INFINITY,
            sweeps_left: 0,
            slack: if method == Method::Auto && task.settings.gamma < 1.0 { 0.02 } else { 0.0 },
            least_residual: f64::INFINITY,
        }
    }

    /// Fills `backed` and `choices` from `values`.
    pub fn back_up(&mut self) -> Result<Residual> {
        let (job, cap) = (self.task.job, self.task.settings.max_iterations);
        require!(
            self.rounds < cap,
            "no bound within the tolerance after max_iterations={cap}: raise it{}",
            if self.task.settings.method == Method::Auto { "" } else { ", or use method='auto'" }
        );
        // Checked here, since the comparisons of a sweep would pass over a NaN.
        let size = largest(&self.values);
        if !size.is_finite() {
            return Err(ill_conditioned());
        }
        let Self { bellman, chain, values, backed, choices, .. } = self;
        let residual = match &mut self.ceilings {
            // Backing up zeros needs only the rewards.
            _ if size == 0.0 => {
                Bellman { gamma: 0.0, ..*bellman }.back_up(values, backed, choices, job)?
            }
            Some(ceilings) if !bellman.fixed => {
                ceilings.back_up(*bellman, chain, values, backed, choices, job)?
            }
            _ => bellman.back_up(values, backed, choices, job)?,
        };
        self.stale |= residual.switched > 0;
        self.rounds += 1;
        job.tick(1)?;
        Ok(residual)
    }

    /// The most that rounding can have added to a residual.
    pub fn rounding(&self, residual: &Residual) -> f64 {
        let after = residual.after() + self.bellman.bonus.abs();
        self.bellman.process.rounding(residual.before, after)
    }

    /// Moves `values` toward having a residual within `target`.
    pub fn advance(&mut self, residual: &Residual, target: f64) -> Result<()> {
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
            Stage::Waves => self.wave(residual, target)?,
            Stage::InPlace => self.sweep_in_place(residual, target)?,
            Stage::Solves => self.solve(residual, target)?,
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
        let (gamma, rewards) = (self.bellman.gamma, &self.chain.reward);
        let target = share * largest(rewards);
        self.values = self.linear.solve(&self.chain, gamma, rewards, target, self.task.job)?;
        Ok(())
    }

    pub fn enter(&mut self, stage: Stage) {
        (self.stage, self.stage_rounds) = (stage, 0);
    }

    fn follow(&mut self) -> Result<()> {
        if std::mem::take(&mut self.stale) {
            self.chain.follow(self.bellman.process, &self.choices, self.task.job)?;
            self.linear.forget();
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
    fn measure(&self, residual: &Residual) -> f64 {
        if self.bellman.process.traits.can_end { residual.largest() } else { residual.span() }
    }

    /// Sweeps a correction of unit size, which needs only a few digits: later rounds refine it.
    fn sweep<T: Stored>(&mut self, residual: &Residual, target: f64) -> Result<()> {
        let (gamma, unit) = (self.bellman.gamma, self.measure(residual));
        if unit < f64::MIN_POSITIVE {
            self.accept_backup();
            return Ok(());
        }
        self.follow()?;
        let weight = if self.task.settings.average { DAMPING } else { 1.0 };
        let can_end = self.bellman.process.traits.can_end;
        let (shared, scale) = (if can_end { 0.0 } else { residual.low + unit / 2.0 }, 1.0 / unit);
        let changes = self.backed.iter().zip(&self.values).map(|(new, old)| new - old - shared);
        let side: Vec<T> = changes.map(|change| T::of(weight * scale * change)).collect();
        let (mut x, mut spare) = (side.clone(), side.clone());
        // While many choices still change, there is no use in knowing their values well.
        let unsettled = (residual.switched as f64 / self.values.len() as f64).min(0.1);
        let enough = (scale * target / 2.0).max(unsettled).max(T::RESOLUTION);
        let auto = self.task.settings.method == Method::Auto;
        let (mut earlier, mut slow) = (1.0, auto && self.stage_rounds >= 50);
        for sweep in 1..=MOST_SWEEPS {
            let (kept, onward) = (1.0 - weight, weight * gamma);
            let change = self.chain.apply(&x, &mut spare, self.task.job, |state, moved| {
                kept * x[state].into() + side[state].into() + onward * moved
            })?;
            std::mem::swap(&mut x, &mut spare);
            let size = self.measure(&change) / weight;
            if size <= enough {
                break;
            }
            if auto && sweep % 8 == 0 {
                let needed =
                    8.0 * (size / (scale * target).max(1e-15 * size)).ln() / (earlier / size).ln();
                if !(0.0..SWEEPS_WORTH_WAITING).contains(&needed) {
                    slow = true;
                    break;
                }
                earlier = size;
            }
        }
        self.values.iter_mut().zip(x).for_each(|(value, x)| *value += unit * x.into());
        if slow { self.give_up_sweeps() } else { Ok(()) }
    }

    fn give_up_sweeps(&mut self) -> Result<()> {
        let absorbs = self.chain.stay.iter().any(|&stay| stay > 1.0 - 1e-12);
        let ends = absorbs || self.bellman.process.traits.can_end;
        // Enough to cross a square grid of this size twice.
        self.sweeps_left = 2 * self.values.len().isqrt();
        if ends && !self.task.settings.average {
            self.layers = Layers::new(self.bellman.process, self.task.job)?;
            self.enter(if self.layers.is_some() { Stage::Waves } else { Stage::InPlace });
        } else {
            self.enter(Stage::Solves);
        }
        Ok(())
    }

    /// From below, values only rise, and good news travels as far as a sweep does.
    fn drop_below(&mut self, residual: &Residual) {
        let gamma = self.bellman.gamma;
        let drop = gamma / (1.0 - gamma) * residual.low.min(0.0);
        self.values.iter_mut().for_each(|value| *value += drop);
    }

    fn wave(&mut self, residual: &Residual, target: f64) -> Result<()> {
        let earlier = std::mem::replace(&mut self.before_wave, residual.largest());
        if self.bellman.fixed || residual.largest() > earlier / 4.0 {
            self.enter(Stage::InPlace);
            return self.advance(residual, target);
        }
        self.accept_backup();
        if self.stage_rounds == 1 && self.bellman.gamma < 1.0 {
            self.drop_below(residual);
        }
        let layers = self.layers.as_ref().expect("waves begin with layers");
        layers.wave(self.bellman, &mut self.values, target / 2.0, self.task.job)
    }

    fn sweep_in_place(&mut self, residual: &Residual, target: f64) -> Result<()> {
        let (Bellman { gamma, bonus, fixed, .. }, job) = (self.bellman, self.task.job);
        self.accept_backup();
        if self.stage_rounds == 1 && gamma < 1.0 {
            self.drop_below(residual);
            return self.bellman.sweep_in_place(&mut self.values, job);
        }
        self.follow()?;
        let (onward, rewards) = (self.chain.onward_share(), &self.chain.reward);
        for sweep in 0..12 {
            let backward =
                if (0.25..0.75).contains(&onward) { sweep % 2 == 0 } else { onward > 0.5 };
            let side = |state: usize| rewards[state] + bonus;
            self.sweeps_left = self.sweeps_left.saturating_sub(1);
            if self.chain.relax(gamma, side, &mut self.values, backward, job)? <= target / 2.0 {
                break;
            }
        }
        if !fixed && self.stage_rounds.is_power_of_two() {
            self.bellman.sweep_in_place(&mut self.values, job)?;
        }
        if self.sweeps_left == 0 {
            self.enter(Stage::Solves);
        }
        Ok(())
    }

    /// Solves for a correction, so that repeated rounds also refine away the solver's error.
    fn solve(&mut self, residual: &Residual, target: f64) -> Result<()> {
        self.follow()?;
        let (average, job, size) =
            (self.task.settings.average, self.task.job, self.measure(residual));
        let (gamma, gain) =
            if average { (NEARLY_ONE, residual.low) } else { (self.bellman.gamma, 0.0) };
        if size >= self.least_residual {
            self.slack *= 0.7;
        }
        self.least_residual = self.least_residual.min(size);
        self.backed.iter_mut().zip(&self.values).for_each(|(new, old)| *new = *new - old - gain);
        let improves = self.task.settings.method == Method::Auto
            && !self.bellman.fixed
            && residual.switched > 0
            && !(average && self.stage_rounds > self.hasty_rounds);
        if improves && average {
            // Discounting all of the values, and not just their change, keeps a sweep in place true
            // to them while parts of the chain have different gains.
            let sides = self.backed.iter_mut().zip(&self.values);
            sides.for_each(|(side, value)| *side -= (1.0 - NEARLY_ONE) * (*side + value));
        }
        let slack = if residual.switched == 0 { 0.0 } else { self.slack };
        let enough = (target / 4.0).max(slack * size);
        let change = self.linear.solve(&self.chain, gamma, &self.backed, enough, job)?;
        self.values.iter_mut().zip(&change).for_each(|(value, change)| *value += change);
        if improves {
            let mut bellman = Bellman { gamma, ..self.bellman };
            if average {
                bellman.bonus = -gain - (1.0 - NEARLY_ONE) * self.centre();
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

pub fn ill_conditioned() -> Error {
    Error::Invalid(
        "episodes of this model can last so long that rounding swamps their values: lower gamma"
            .into(),
    )
}
