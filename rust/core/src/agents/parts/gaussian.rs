//! A normal distribution for each coordinate of an action. Its mean and the logarithm of its
//! standard deviation are linear in the features, in the units of `ActionBox::to_unit`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use serde::{Deserialize, Serialize};

use crate::envs::ActionBox;
use crate::random::{Rng, normal};
use crate::values::{Point, Snapshot, Traced, Values};

/// Keeps a standard deviation between about a millionth and a million.
const MAX_LOG_STD: f64 = 14.0;
/// An action further out than this many deviations is not the policy's own, and counts as this far.
const MAX_DEVIATIONS: f64 = 5.0;
/// An action this near a bound is on it, since a user's loop may have rounded it to float32.
const ON_BOUND: f64 = 1e-6;
/// The weight of the entropy, in normalised advantages.
const ENTROPY: f64 = 0.05;
/// The entropy counts below this share of the first deviation: the logarithm of a fifth.
const NARROW: f64 = -1.609_437_912_434_100_3;
/// The weight of half the squared distance from a mean to its bounds, in normalised advantages.
const BOUND_PENALTY: f64 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
pub struct GaussianSettings {
    bounds: ActionBox,
    /// That of weights of zero.
    log_std: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Gaussian {
    settings: GaussianSettings,
    /// A column for each mean, and then one for each log standard deviation.
    pub weights: Traced,
    #[serde(skip)]
    steps: Vec<f64>,
}

impl Gaussian {
    pub fn new(settings: &GaussianSettings, start: &impl Values) -> Self {
        let weights = Traced::copy_of(start, 2 * settings.bounds.size());
        Self { settings: settings.clone(), weights, steps: Vec::new() }
    }

    pub fn size(&self) -> usize {
        self.settings.bounds.size()
    }

    #[inline(always)]
    fn std(&self, point: &impl Point, axis: usize) -> f64 {
        let log_std = self.settings.log_std + self.weights.value(point, self.size() + axis);
        libm::exp(log_std.clamp(-MAX_LOG_STD, MAX_LOG_STD))
    }

    /// Writes a sample, or without `rng` the mean, in the action's own units.
    pub fn draw(&self, point: &impl Point, mut rng: Option<&mut Rng>, action: &mut [f64]) {
        for (axis, x) in action.iter_mut().enumerate() {
            let noise = rng.as_deref_mut().map_or(0.0, |rng| self.std(point, axis) * normal(rng));
            *x = self.weights.value(point, axis) + noise;
        }
        self.settings.bounds.from_unit(action);
    }

    /// For each column, the natural gradient of the action's log probability, times the step size
    /// of the means or of the deviations. Unlike the plain gradient, it stays small as they shrink.
    ///
    /// An action on a bound stands for every draw beyond it (Fujita and Maeda, 2018).
    pub fn steps(
        &mut self,
        point: &impl Point,
        action: &[f64],
        [alpha, std_alpha]: [f64; 2],
    ) -> (&mut Traced, &[f64]) {
        let size = self.size();
        self.steps.resize(2 * size, 0.0);
        for (axis, &x) in action.iter().enumerate() {
            let ActionBox { low, high, center, scale, .. } = &self.settings.bounds;
            let (mean, std) = (self.weights.value(point, axis), self.std(point, axis));
            let z = ((x - center[axis]) / scale[axis] - mean) / std;
            let z = z.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS);
            let near = ON_BOUND * scale[axis];
            // The mean of the standardised draw, and of its square less 1, given the action.
            let (shift, spread) = match (x - low[axis] <= near, high[axis] - x <= near) {
                (false, false) => (z, z * z - 1.0),
                (false, true) => mean_beyond(z),
                (true, false) => {
                    let (shift, spread) = mean_beyond(-z);
                    (-shift, spread)
                }
                (true, true) => (0.0, 0.0),
            };
            self.steps[axis] = alpha * std * shift;
            self.steps[size + axis] = std_alpha * 0.5 * spread;
        }
        (&mut self.weights, &self.steps)
    }

    /// Follows the natural gradient of an entropy bonus, and of a penalty on means out of bounds.
    ///
    /// Noise would otherwise walk a deviation to zero, or a mean so far out that every draw is
    /// clipped. The steps vanish in both places, so the policy would stay there, right or wrong.
    pub fn regularize(&mut self, point: &impl Point, [alpha, std_alpha]: [f64; 2]) {
        let size = self.size();
        for axis in 0..size {
            let ActionBox { low, high, center, scale, .. } = &self.settings.bounds;
            let [low, high] = [low, high].map(|end| (end[axis] - center[axis]) / scale[axis]);
            let mean = self.weights.value(point, axis);
            if mean < low || mean > high {
                let std = self.std(point, axis).min(1.0);
                let back = mean.max(low).min(high) - mean;
                self.weights.correct(point, axis, alpha * BOUND_PENALTY * std * std * back);
            }
            if self.weights.value(point, size + axis) < NARROW {
                self.weights.correct(point, size + axis, std_alpha * 0.5 * ENTROPY);
            }
        }
    }

    pub fn grow(&mut self, rows: usize) {
        self.weights.grow(rows, |_| 0.0);
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.weights.weights(), Vec::new())
    }
}

/// E[Z] and E[Z² − 1] for a standard normal Z that is at least `z`.
fn mean_beyond(z: f64) -> (f64, f64) {
    let twice_density = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * libm::exp(-0.5 * z * z);
    let mean = twice_density / libm::erfc(z * FRAC_1_SQRT_2);
    (mean, z * mean)
}
