//! The losses of the actor and the critic on a minibatch, and their gradients.

use fearless_simd::f32x16;

use super::actor::{LOG_ROOT_TAU, MIN_LOG_PROBABILITY};
use super::block::{Block, LANES};
use super::{Head, Rollout, Settings, Statistics};
use crate::dispatch;
use crate::network::activation::{at_least, at_most};
use crate::network::exponential::{exp, ln};
use crate::network::narrowing::{flushed, flushed_lanes};
use crate::simd::{self, Select, Simd, SimdBase, SimdFloat};

/// A larger log ratio counts as this one, so that no gradient overflows.
const MAX_LOG_RATIO: f32 = 20.0;

/// The mean of a loss over the steps of a minibatch.
pub trait Loss {
    /// Starts on the minibatch of these steps.
    fn begin(&mut self, steps: &[usize], log_std: &[f32]);

    /// Given the outputs for some of its steps, writes the gradient with respect to them, and adds
    /// to the gradient with respect to `log_std`.
    fn gradients(
        &mut self,
        steps: &[usize],
        outputs: &[f32],
        out: &mut [f32],
        by_log_std: &mut [f32],
    );
}

/// Half the squared error of the values.
pub struct ValueLoss<'a> {
    returns: &'a [f32],
    share: f32,
    /// Summed over the steps of every minibatch.
    pub total: f64,
}

impl<'a> ValueLoss<'a> {
    pub fn new(returns: &'a [f32]) -> Self {
        Self { returns, share: 0.0, total: 0.0 }
    }
}

impl Loss for ValueLoss<'_> {
    fn begin(&mut self, steps: &[usize], _: &[f32]) {
        self.share = 1.0 / steps.len() as f32;
    }

    fn gradients(&mut self, steps: &[usize], values: &[f32], out: &mut [f32], _: &mut [f32]) {
        let Self { returns, share, mut total } = *self;
        for ((&step, value), out) in steps.iter().zip(values).zip(out) {
            let error = value - returns[step];
            total += 0.5 * f64::from(error).powi(2);
            *out = flushed(share * error);
        }
        self.total = total;
    }
}

/// The clipped surrogate loss on advantages that are standardised within the minibatch, less the
/// weighted entropy.
pub struct PolicyLoss<'a> {
    rollout: &'a Rollout,
    advantages: &'a [f32],
    head: Head,
    clip: f32,
    entropy_weight: f32,
    share: f32,
    /// The mean of the minibatch's advantages, and one over their standard deviation.
    standardising: (f32, f32),
    /// The logarithm and the reciprocal of each standard deviation.
    deviations: Vec<(f32, f32)>,
    /// What a block works out for each output, and then needs again.
    columns: Vec<[f32; LANES]>,
    /// Summed over the steps of every minibatch.
    pub totals: Statistics,
}

impl<'a> PolicyLoss<'a> {
    pub fn new(
        rollout: &'a Rollout,
        advantages: &'a [f32],
        head: Head,
        settings: &Settings,
    ) -> Self {
        Self {
            rollout,
            advantages,
            head,
            clip: settings.clip as f32,
            entropy_weight: settings.entropy as f32,
            share: 0.0,
            standardising: (0.0, 1.0),
            deviations: Vec::new(),
            columns: vec![[0.0; LANES]; head.outputs()],
            totals: Statistics::default(),
        }
    }

    /// The derivative of the surrogate loss by the log probability of each step's action.
    #[inline(always)]
    fn surrogate<S: Simd>(&mut self, block: &Block<S>, log_probability: f32x16<S>) -> f32x16<S> {
        let (simd, (mean, scale), zero) = (block.simd, self.standardising, block.splat(0.0));
        let advantage = (block.gather(|_, step| self.advantages[step]) - mean) * scale;
        let log_ratio =
            log_probability - block.gather(|_, step| self.rollout.log_probabilities[step]);
        let log_ratio =
            at_most(simd, MAX_LOG_RATIO, at_least(simd, MIN_LOG_PROBABILITY, log_ratio));
        let ratio = exp(log_ratio);
        let clipped = at_most(simd, 1.0 + self.clip, at_least(simd, 1.0 - self.clip, ratio));
        let (gain, clipped_gain) = (ratio * advantage, clipped * advantage);
        let is_held = gain.simd_gt(clipped_gain);
        self.totals.policy_loss -= f64::from(block.sum(is_held.select(clipped_gain, gain)));
        self.totals.approx_kl += f64::from(block.sum(ratio - 1.0 - log_ratio));
        self.totals.clip_fraction +=
            f64::from(block.sum(clipped.simd_eq(ratio).select(zero, zero + 1.0)));
        flushed_lanes(is_held.select(zero, gain * -self.share))
    }

    #[inline(always)]
    fn gaussian<S: Simd>(&mut self, mut block: Block<S>, by_log_std: &mut [f32]) {
        let (actions, width) = (&self.rollout.actions[..], self.deviations.len());
        let mut log_probability = block.splat(0.0);
        for (axis, &(log_std, reciprocal)) in self.deviations.iter().enumerate() {
            let action = block.gather(|_, step| actions[step * width + axis]);
            let z = (action - block.outputs(axis)) * reciprocal;
            z.store_array(&mut self.columns[axis]);
            log_probability += z * z * -0.5 - log_std - LOG_ROOT_TAU;
            self.totals.entropy +=
                block.steps.len() as f64 * f64::from(log_std + LOG_ROOT_TAU + 0.5);
        }
        let derivative = self.surrogate(&block, log_probability);
        for (axis, &(_, reciprocal)) in self.deviations.iter().enumerate() {
            let z = f32x16::load_array_ref(block.simd, &self.columns[axis]);
            by_log_std[axis] +=
                block.sum(derivative * (z * z - 1.0) - self.share * self.entropy_weight);
            block.set_gradients(axis, derivative * z * reciprocal);
        }
    }

    #[inline(always)]
    fn categorical<S: Simd>(&mut self, mut block: Block<S>) {
        let (simd, rollout, zero) = (block.simd, self.rollout, block.splat(0.0));
        let (taken, mut top) =
            (block.gather(|_, step| rollout.actions[step]), block.splat(f32::MIN));
        for (action, column) in self.columns.iter_mut().enumerate() {
            let mut logit = block.outputs(action);
            if rollout.has_masks() {
                let flags =
                    block.gather(|_, step| f32::from(u8::from(rollout.allowed(step)[action])));
                logit = flags.simd_gt(0.0).select(logit, block.splat(f32::NEG_INFINITY));
            }
            top = top.max(logit);
            logit.store_array(column);
        }
        let (mut total, mut weighted, mut of_taken) = (zero, zero, zero);
        for (action, column) in self.columns.iter().enumerate() {
            let logit = f32x16::load_array_ref(simd, column) - top;
            of_taken = taken.simd_eq(action as f32).select(logit, of_taken);
            let (logit, weight) = with_exponential(simd, logit);
            (total, weighted) = (total + weight, weight.mul_add(logit, weighted));
        }
        let log_total = ln(total);
        let entropy = log_total - weighted / total;
        self.totals.entropy += f64::from(block.sum(entropy));
        let derivative = self.surrogate(&block, of_taken - log_total);
        for (action, column) in self.columns.iter().enumerate() {
            let logit = f32x16::load_array_ref(simd, column) - top - log_total;
            let (logarithm, probability) = with_exponential(simd, logit);
            let pull = (logarithm + entropy) * (self.share * self.entropy_weight) - derivative;
            let gradient = flushed_lanes(flushed_lanes(probability) * pull);
            block.set_gradients(
                action,
                gradient + taken.simd_eq(action as f32).select(derivative, zero),
            );
        }
    }
}

/// A logarithm that is kept finite, and the probability or the weight that it stands for.
#[inline(always)]
fn with_exponential<S: Simd>(simd: S, logarithm: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    let finite = at_least(simd, MIN_LOG_PROBABILITY, logarithm);
    (finite, logarithm.simd_lt(MIN_LOG_PROBABILITY).select(f32x16::splat(simd, 0.0), exp(finite)))
}

impl Loss for PolicyLoss<'_> {
    fn begin(&mut self, steps: &[usize], log_std: &[f32]) {
        self.share = 1.0 / steps.len() as f32;
        let (mean, variance) = moments(steps.iter().map(|&step| self.advantages[step]));
        // A lone advantage would become 0.
        self.standardising = if steps.len() > 1 {
            (mean as f32, (variance.sqrt() + 1e-8).recip() as f32)
        } else {
            (0.0, 1.0)
        };
        self.deviations.clear();
        self.deviations.extend(log_std.iter().map(|&log_std| (log_std, (-log_std).exp())));
    }

    fn gradients(
        &mut self,
        steps: &[usize],
        outputs: &[f32],
        out: &mut [f32],
        by_log_std: &mut [f32],
    ) {
        let width = self.head.outputs();
        let rows = outputs.chunks(LANES * width).zip(out.chunks_mut(LANES * width));
        dispatch!(simd::level(), simd => for (steps, (outputs, out)) in steps.chunks(LANES).zip(rows) {
            let block = Block::new(simd, steps, outputs, out, width);
            match self.head {
                Head::Gaussian { .. } => self.gaussian(block, by_log_std),
                Head::Categorical { .. } => self.categorical(block),
            }
        });
    }
}

/// The mean and the variance of one or more numbers.
pub fn moments(numbers: impl ExactSizeIterator<Item = f32>) -> (f64, f64) {
    let (count, mut numbers) = (numbers.len() as f64, numbers.map(f64::from));
    // Measuring from the first keeps the variance of equal numbers at exactly 0.
    let first = numbers.next().unwrap_or(0.0);
    let (sum, squares) = numbers.fold((0.0, 0.0), |(sum, squares), number| {
        (sum + (number - first), squares + (number - first).powi(2))
    });
    (first + sum / count, (squares / count - (sum / count).powi(2)).max(0.0))
}
