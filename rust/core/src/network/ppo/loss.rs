//! The losses of the actor and the critic on a minibatch, and their gradients.

use super::actor::{LOG_ROOT_TAU, log_density, softmax};
use super::{Head, Rollout, Settings, Statistics};
use crate::network::flushed;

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
        for ((&step, value), out) in steps.iter().zip(values).zip(out) {
            let error = value - self.returns[step];
            self.total += 0.5 * f64::from(error).powi(2);
            *out = flushed(self.share * error);
        }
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
    standardising: (f64, f64),
    /// The logarithm and the reciprocal of each standard deviation.
    deviations: Vec<(f32, f32)>,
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
            totals: Statistics::default(),
        }
    }

    /// The derivative of the surrogate loss by the log probability of a step's action.
    #[inline(always)]
    fn surrogate(&mut self, step: usize, log_probability: f32) -> f32 {
        let (mean, scale) = self.standardising;
        let advantage = ((f64::from(self.advantages[step]) - mean) * scale) as f32;
        let log_ratio = log_probability - self.rollout.log_probabilities[step];
        let log_ratio = log_ratio.clamp(-3.0 * MAX_LOG_RATIO, MAX_LOG_RATIO);
        let ratio = log_ratio.exp();
        let clipped = ratio.max(1.0 - self.clip).min(1.0 + self.clip);
        let (gain, clipped_gain) = (ratio * advantage, clipped * advantage);
        self.totals.policy_loss -= f64::from(gain.min(clipped_gain));
        self.totals.approx_kl += f64::from(ratio - 1.0 - log_ratio);
        self.totals.clip_fraction += f64::from(u8::from(clipped != ratio));
        // A product, since no predictor could learn a branch here.
        flushed(-self.share * gain * f32::from(u8::from(gain <= clipped_gain)))
    }

    #[inline(always)]
    fn gaussian(&mut self, step: usize, means: &[f32], out: &mut [f32], by_log_std: &mut [f32]) {
        let action = &self.rollout.actions[step * means.len()..][..means.len()];
        let mut log_probability = 0.0;
        for (axis, &(log_std, reciprocal)) in self.deviations.iter().enumerate() {
            out[axis] = (action[axis] - means[axis]) * reciprocal;
            log_probability += log_density(out[axis], log_std);
            self.totals.entropy += f64::from(log_std + LOG_ROOT_TAU + 0.5);
        }
        let derivative = self.surrogate(step, log_probability);
        for (axis, &(_, reciprocal)) in self.deviations.iter().enumerate() {
            let z = out[axis];
            by_log_std[axis] += derivative * (z * z - 1.0) - self.share * self.entropy_weight;
            out[axis] = derivative * z * reciprocal;
        }
    }

    #[inline(always)]
    fn categorical(&mut self, step: usize, logits: &[f32], out: &mut [f32]) {
        let action = self.rollout.actions[step] as usize;
        let log_total = softmax(logits, self.rollout.allowed(step), out);
        let entropy: f32 = out.iter().zip(logits).map(|(p, logit)| p * (log_total - logit)).sum();
        self.totals.entropy += f64::from(entropy);
        let derivative = self.surrogate(step, logits[action] - log_total);
        let weight = self.share * self.entropy_weight;
        for (p, logit) in out.iter_mut().zip(logits) {
            *p = flushed(flushed(*p) * (weight * (logit - log_total + entropy) - derivative));
        }
        out[action] += derivative;
    }
}

impl Loss for PolicyLoss<'_> {
    fn begin(&mut self, steps: &[usize], log_std: &[f32]) {
        self.share = 1.0 / steps.len() as f32;
        let (mean, variance) = moments(steps.iter().map(|&step| self.advantages[step]));
        // A lone advantage would become 0.
        self.standardising =
            if steps.len() > 1 { (mean, 1.0 / (variance.sqrt() + 1e-8)) } else { (0.0, 1.0) };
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
        let rows = outputs.chunks_exact(width).zip(out.chunks_exact_mut(width));
        for (&step, (outputs, out)) in steps.iter().zip(rows) {
            match self.head {
                Head::Gaussian { .. } => self.gaussian(step, outputs, out, by_log_std),
                Head::Categorical { .. } => self.categorical(step, outputs, out),
            }
        }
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
