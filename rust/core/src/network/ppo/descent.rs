//! Epochs of Adam on shuffled minibatches, for one network.

use super::loss::Loss;
use super::{Rollout, Settings};
use crate::network::{Adam, Group, Network, Pass, Poll, norm};
use crate::random::{Rng, below};
use crate::{Error, Result};

const EPSILON: f64 = 1e-5;
/// Keeps a standard deviation and its reciprocal well within float32.
pub(super) const MAX_LOG_STD: f32 = 20.0;
/// A larger minibatch is taken in pieces, which stay in the cache.
pub const MAX_ROWS: usize = 256;
/// The weights times the rows of a piece, which bounds the time between polls.
const MAX_PRODUCTS: usize = 1 << 27;
const SWAPS_BETWEEN_POLLS: usize = 1 << 16;

/// How many rows go through a network at once.
pub fn rows_at_once(network: &Network) -> usize {
    (MAX_PRODUCTS / network.weights.len()).clamp(1, MAX_ROWS)
}

/// A network and all that trains it.
pub struct Descent<'a> {
    pub network: &'a mut Network,
    /// Empty but for a Gaussian policy.
    pub log_std: &'a mut [f32],
    pub adam: &'a mut Adam,
    pub pass: &'a mut Pass,
    pub loss: &'a mut dyn Loss,
}

impl Descent<'_> {
    /// Returns `rng` as the shuffles leave it.
    pub fn run(
        mut self,
        rollout: &Rollout,
        settings: &Settings,
        mut rng: Rng,
        poll: Poll,
    ) -> Result<Rng> {
        let (count, minibatches) = (rollout.len(), settings.minibatches.clamp(1, rollout.len()));
        let mut order = Vec::from_iter(0..count);
        let mut gradient = vec![0.0; self.network.weights.len() + self.log_std.len()];
        for _ in 0..settings.epochs {
            for last in (1..count).rev() {
                order.swap(last, below(&mut rng, last + 1));
                if last % SWAPS_BETWEEN_POLLS == 0 {
                    poll()?;
                }
            }
            for index in 0..minibatches {
                let steps = &order[index * count / minibatches..(index + 1) * count / minibatches];
                self.loss.begin(steps, self.log_std);
                for piece in steps.chunks(rows_at_once(self.network)) {
                    poll()?;
                    self.add_gradient(rollout, piece, &mut gradient);
                }
                self.step(&mut gradient, settings)?;
            }
        }
        Ok(rng)
    }

    fn add_gradient(&mut self, rollout: &Rollout, steps: &[usize], gradient: &mut [f32]) {
        let (Self { network, pass, loss, .. }, mut starts) = (self, [0; MAX_ROWS]);
        let width = network.sizes()[0];
        starts.iter_mut().zip(steps).for_each(|(start, step)| *start = step * width);
        network.forward_rows(&rollout.observations, &starts[..steps.len()], pass);
        let (by_weight, by_log_std) = gradient.split_at_mut(network.weights.len());
        let (outputs, by_output) = pass.output_gradients();
        loss.gradients(steps, outputs, by_output, by_log_std);
        network.backward(pass);
        pass.add_gradient(by_weight, 1.0);
    }

    fn step(&mut self, gradient: &mut [f32], settings: &Settings) -> Result<()> {
        let length = norm(gradient);
        if !length.is_finite() {
            return Err(Error::Diverged);
        }
        let Settings { max_grad_norm, learning_rate, .. } = *settings;
        let scale = if length > max_grad_norm { max_grad_norm / length } else { 1.0 };
        let groups = [&mut self.network.weights[..], self.log_std];
        let groups = groups.map(|weights| Group { weights, scale, learning_rate });
        self.adam.step(groups, gradient, EPSILON);
        self.log_std.iter_mut().for_each(|x| *x = x.clamp(-MAX_LOG_STD, MAX_LOG_STD));
        Ok(())
    }
}
