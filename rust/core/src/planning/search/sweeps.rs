//! The stages of a search that sweep: plainly, backward from the ends, and in place.

use super::{DAMPING, Search, Stage};
use crate::Result;
use crate::planning::backward::Layers;
use crate::planning::lu::Pattern;
use crate::planning::process::Stored;
use crate::planning::sweep::{Bellman, Residual};
use crate::planning::task::Method;
use crate::planning::triangular::cheap_work;

/// The most sweeps of one policy between backups.
const MAX_SWEEPS: usize = 40;
/// The same while choices settle slowly, and for modified policy iteration.
const MAX_SWEEPS_UNSETTLED: usize = 16;
/// Plain sweeps are given up once they seem to need more than this many.
const SWEEPS_WORTH_WAITING: f64 = 250.0;
/// A chain drifts if the share of its moves that go to later states is this far from a half.
const LEAST_DRIFT: f64 = 0.08;

impl Search<'_> {
    /// Sweeps a correction of unit size, which needs only a few digits: later rounds refine it.
    pub(super) fn sweep<T: Stored>(&mut self, residual: &Residual, target: f64) -> Result<()> {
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
        let rhs: Vec<T> = changes.map(|change| T::of(weight * scale * change)).collect();
        let (mut x, mut spare) = (rhs.clone(), rhs.clone());
        // While many choices still change, there is no use in knowing their values well.
        let unsettled = (residual.switched as f64 / self.values.len() as f64).min(0.1);
        let enough = (scale * target / 2.0).max(unsettled).max(T::RESOLUTION);
        let auto = self.task.settings.method == Method::Auto;
        let (mut earlier, mut slow) = (1.0, auto && self.stage_rounds >= 50);
        let is_settling = self.stage_rounds <= 3 || residual.switched == 0;
        for sweep in 1..=if auto && is_settling { MAX_SWEEPS } else { MAX_SWEEPS_UNSETTLED } {
            let (kept, onward) = (1.0 - weight, weight * gamma);
            let change = self.chain.apply(&x, &mut spare, self.task.job, |state, moved| {
                kept * x[state].into() + rhs[state].into() + onward * moved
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
        if slow {
            self.enter(Stage::Undecided);
        }
        Ok(())
    }

    /// Picks what follows plain sweeps, from the shape of the present policy's chain.
    pub(super) fn pick_stage(&mut self) -> Result<()> {
        let (process, job) = (self.bellman.process, self.task.job);
        // Enough to cross a square grid of this size twice.
        self.sweeps_left = 2 * self.values.len().isqrt();
        self.is_shortcut = self.has_cheap_factors()?;
        let stage = if self.is_shortcut || process.is_shared() {
            Stage::Solves
        } else if self.task.settings.average {
            // Values must cross the model several times before the gain settles.
            self.sweeps_left *= 4;
            let drifts = (self.chain.onward_share() - 0.5).abs() > LEAST_DRIFT;
            let is_banded = || -> Result<bool> {
                let pattern = Pattern::new(&self.chain, None, job)?;
                Ok(pattern.analyse(cheap_work(&self.chain), job)?.is_some())
            };
            if drifts && !self.absorbs() && !is_banded()? { Stage::Relative } else { Stage::Solves }
        } else if process.traits.can_end || self.absorbs() {
            self.layers = Layers::new(process, job)?;
            if self.layers.is_some() { Stage::Backward } else { Stage::Solves }
        } else {
            Stage::Solves
        };
        self.enter(stage);
        Ok(())
    }

    pub(super) fn absorbs(&self) -> bool {
        self.chain.stay.iter().any(|&stay| stay > 1.0 - 1e-12)
    }

    /// From below, values only rise, and one sweep in place can propagate a rise all the way.
    fn drop_below(&mut self, residual: &Residual) {
        let gamma = self.bellman.gamma;
        let drop = gamma / (1.0 - gamma) * residual.low.min(0.0);
        self.values.iter_mut().for_each(|value| *value += drop);
    }

    pub(super) fn sweep_backward(&mut self, residual: &Residual, target: f64) -> Result<()> {
        let earlier = std::mem::replace(&mut self.earlier_residual, residual.largest());
        if self.bellman.fixed || residual.largest() > earlier / 4.0 {
            self.enter(Stage::InPlace);
            return self.advance(residual, target);
        }
        self.accept_backup();
        if self.stage_rounds == 1 && self.bellman.gamma < 1.0 {
            self.drop_below(residual);
        }
        let layers = self.layers.as_ref().expect("backward sweeps begin with layers");
        layers.sweep(self.bellman, &mut self.values, target / 2.0, self.task.job)
    }

    pub(super) fn sweep_in_place(&mut self, residual: &Residual, target: f64) -> Result<()> {
        let (Bellman { process, gamma, reward_shift, fixed }, job) = (self.bellman, self.task.job);
        // With no choices to settle, a chain that drifts nowhere is quicker to solve outright.
        let earlier = std::mem::replace(&mut self.earlier_residual, residual.largest());
        if self.stage_rounds > 2 && residual.largest() > earlier / 4.0 && !process.has_choices() {
            self.enter(Stage::Solves);
            return self.advance(residual, target);
        }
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
            let rhs = |state: usize| rewards[state] + reward_shift;
            self.sweeps_left = self.sweeps_left.saturating_sub(1);
            if self.chain.relax(gamma, rhs, &mut self.values, backward, job)? <= target / 2.0 {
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
}
