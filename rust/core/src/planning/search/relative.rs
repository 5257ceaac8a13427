//! Sweeps in place for an average reward, which suit a model that drifts back to a few states.
//!
//! They take the gain as known. Where that is wrong, all the values drift together at a rate in
//! proportion to its error, so the drift of a much-visited state corrects it.

use super::{Search, Stage};
use crate::Result;
use crate::planning::sweep::Residual;

/// A round has twice so many sweeps, and the drift is measured over the later half.
const HALF: usize = 6;
/// The most steps of the walk that looks for a much-visited state.
const MAX_STEPS: usize = 1 << 15;

#[derive(Default)]
pub(super) struct Drift {
    state: usize,
    gain: f64,
    /// How far the state's value drifts for each unit by which the gain is too low.
    rate: f64,
}

impl Search<'_> {
    pub(super) fn sweep_relative(&mut self, residual: &Residual, target: f64) -> Result<()> {
        self.follow()?;
        if self.sweeps_left == 0 || self.absorbs() {
            self.enter(Stage::Solves);
            return self.advance(residual, target);
        }
        self.sweeps_left = self.sweeps_left.saturating_sub(2 * HALF);
        let backward = self.chain.onward_share() > 0.5;
        let is_due =
            self.stage_rounds.is_power_of_two() && self.stage_rounds.ilog2().is_multiple_of(3);
        if is_due {
            self.drift.state = self.busiest_state()?;
        }
        let Self { chain, values, backed, drift, task, .. } = self;
        let (state, job) = (drift.state, task.job);
        let drift_of = |rhs: &[f64], gain: f64, x: &mut [f64]| -> Result<f64> {
            let mut halfway = 0.0;
            for sweep in 0..2 * HALF {
                halfway = if sweep == HALF { x[state] } else { halfway };
                chain.relax(1.0, |state| rhs[state] - gain, x, backward, job)?;
            }
            Ok(x[state] - halfway)
        };
        if self.stage_rounds == 1 {
            drift.gain = backed[state] - values[state];
        }
        if is_due {
            let zeros = vec![0.0; values.len()];
            drift.rate = drift_of(&zeros, -1.0, &mut zeros.clone())?;
        }
        drift.gain = drift.gain.max(residual.low).min(residual.high);
        drift.gain += drift_of(&chain.reward, drift.gain, values)? / drift.rate;
        Ok(())
    }

    /// The state that a walk under the present choices visits most, from that of highest value.
    pub fn busiest_state(&mut self) -> Result<usize> {
        self.follow()?;
        let (process, values) = (self.bellman.process, &self.values);
        let live = (0..values.len()).filter(|&state| !process.pairs(state).is_empty());
        let mut state = live.max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0);
        let (mut visits, mut busiest, mut bits) = (vec![0u32; values.len()], state, 0u64);
        for _ in 0..MAX_STEPS.min(values.len()) {
            // A linear congruential generator is random enough, and keeps solving repeatable.
            bits = bits.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let (mut left, (next, probability)) =
                (bits as f64 / u64::MAX as f64, self.chain.row(state));
            let drawn = probability.iter().position(|p| {
                left -= p;
                left < 0.0
            });
            state = drawn.map_or(state, |at| next[at] as usize);
            visits[state] += 1;
            busiest = if visits[state] > visits[busiest] { state } else { busiest };
        }
        Ok(busiest)
    }
}
