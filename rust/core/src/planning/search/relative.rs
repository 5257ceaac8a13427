//! Sweeps in place for an average reward, which suit a model that drifts back to a few states.
//!
//! They take the gain as known. Where that is wrong, all the values drift together at a rate in
//! proportion to its error, so the drift of a much-visited state corrects it.

use super::{Search, Stage};
use crate::Result;
use crate::job::Job;
use crate::planning::chain::Chain;
use crate::planning::process::{SHARE, dot};
use crate::planning::sweep::Residual;

/// A round has twice so many sweeps, and the drift is measured over the later half.
const HALF: usize = 6;
/// The most steps of the walk that looks for a much-visited state.
const MAX_STEPS: usize = 1 << 15;
/// The largest factor of over-relaxation.
const MAX_FACTOR: f64 = 1.25;
/// The most that a state passes on of the changes made earlier in the same sweep, if over-relaxed.
const MAX_PASSED_ON: f64 = 0.9;
/// It is given up once the residual is so many times its least, or has not fallen for so long.
const MAX_GROWTH: f64 = 1e4;
const MAX_ROUNDS_WITHOUT_PROGRESS: u64 = 24;

#[derive(Default)]
pub(super) struct Drift {
    state: usize,
    gain: f64,
    /// How far the state's value drifts for each unit by which the gain is too low.
    rate: f64,
    /// The values with the least residual so far and its span, while over-relaxation is trusted.
    fallback: Option<(Vec<f64>, f64)>,
    /// The round in which those were found.
    improved: u64,
    /// By state: the weights of its old value, and of its backup without its own loop.
    weights: Vec<(f64, f64)>,
}

impl Drift {
    fn weigh(&mut self, chain: &Chain, backward: bool) {
        let most = if self.fallback.is_some() { MAX_FACTOR } else { 1.0 };
        self.weights.clear();
        self.weights.extend(chain.stay.iter().enumerate().map(|(state, stay)| {
            let (next, probability) = chain.row(state);
            let swept =
                |(&to, &p): (&u32, &f64)| if (to as usize > state) == backward { p } else { 0.0 };
            let passed_on: f64 = next.iter().zip(probability).map(swept).sum();
            let factor = (MAX_PASSED_ON * (1.0 - stay) / passed_on).clamp(1.0, most);
            (1.0 - factor, factor / (1.0 - stay))
        }));
    }

    /// A round of sweeps on `x = rewards − gain + P · x`. Returns the drift.
    fn sweep(
        &self,
        chain: &Chain,
        (rewards, gain): (&[f64], f64),
        x: &mut [f64],
        backward: bool,
        job: &Job,
    ) -> Result<f64> {
        let (states, mut halfway) = (x.len(), 0.0);
        let share = (SHARE * states / chain.size()).max(1);
        for sweep in 0..2 * HALF {
            halfway = if sweep == HALF { x[self.state] } else { halfway };
            for first in (0..states).step_by(share) {
                for place in first..states.min(first + share) {
                    let state = if backward { states - 1 - place } else { place };
                    let ((old, new), (next, probability)) = (self.weights[state], chain.row(state));
                    let moved = dot(next, probability, x, false);
                    x[state] = old * x[state] + new * (rewards[state] - gain + moved);
                }
                job.tick(0)?;
            }
        }
        Ok(x[self.state] - halfway)
    }
}

impl Search<'_> {
    pub(super) fn sweep_relative(&mut self, residual: &Residual, target: f64) -> Result<()> {
        self.follow()?;
        if self.sweeps_left == 0 || self.absorbs() {
            self.enter(Stage::Solves);
            return self.advance(residual, target);
        }
        self.sweeps_left = self.sweeps_left.saturating_sub(2 * HALF);
        let (round, span) = (self.stage_rounds, residual.span());
        let is_stuck = round > self.drift.improved + MAX_ROUNDS_WITHOUT_PROGRESS;
        if round == 1 || self.drift.fallback.as_ref().is_some_and(|(_, least)| span < *least) {
            (self.drift.fallback, self.drift.improved) = (Some((self.values.clone(), span)), round);
        } else if let Some((values, _)) =
            self.drift.fallback.take_if(|(_, least)| is_stuck || span > MAX_GROWTH * *least)
        {
            // Over-relaxation diverges on some chains. The stage starts again without it.
            (self.values, self.drift.rate) = (values, 0.0);
            return Ok(());
        }
        let is_first = round == 1 || self.drift.rate == 0.0;
        let is_due = is_first || (round.is_power_of_two() && round.ilog2().is_multiple_of(3));
        if is_due {
            self.drift.state = self.busiest_state()?;
        }
        let Self { chain, values, backed, drift, task, .. } = self;
        let backward = chain.onward_share() > 0.5;
        if is_first {
            drift.gain = backed[drift.state] - values[drift.state];
        }
        if is_due || residual.switched > 0 {
            drift.weigh(chain, backward);
        }
        if is_due {
            let zeros = vec![0.0; values.len()];
            let rate =
                drift.sweep(chain, (&zeros, -1.0), &mut zeros.clone(), backward, task.job)?;
            // A sweep covers at least one step.
            drift.rate = rate.max(HALF as f64);
        }
        drift.gain = drift.gain.max(residual.low).min(residual.high);
        let drifted =
            drift.sweep(chain, (&chain.reward, drift.gain), values, backward, task.job)?;
        drift.gain += drifted / drift.rate;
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
