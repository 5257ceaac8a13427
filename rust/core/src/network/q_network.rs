//! A network whose outputs may be of any size that float64 holds.

use serde::{Deserialize, Serialize};

use super::{Activation, Network, weight_count};

/// Its values are `scale` times the outputs of `network`. The scale is a power of two, so a change
/// of scale alters no bit of them.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Saved", into = "Saved")]
pub struct QNetwork {
    pub network: Network,
    scale: f64,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    sizes: Vec<usize>,
    weights: Vec<f64>,
}

impl TryFrom<Saved> for QNetwork {
    type Error = &'static str;

    fn try_from(Saved { sizes, weights }: Saved) -> Result<Self, Self::Error> {
        let fits = sizes.len() >= 2 && weights.len() == weight_count(&sizes);
        fits.then(|| Self::new(&sizes, &weights)).ok_or("a network's weights do not fit its layers")
    }
}

impl From<QNetwork> for Saved {
    fn from(q: QNetwork) -> Self {
        Self { weights: q.weights(), sizes: q.network.sizes }
    }
}

impl QNetwork {
    /// `weights` has `weight_count(sizes)` numbers.
    pub fn new(sizes: &[usize], weights: &[f64]) -> Self {
        let (hidden, last) = weights.split_at(weight_count(&sizes[..sizes.len() - 1]));
        let scale = power_of_two(last.iter().fold(0.0, |most: f64, w| most.max(w.abs())));
        let weights = hidden.iter().copied().chain(last.iter().map(|weight| weight / scale));
        let weights = Vec::from_iter(weights.map(narrowed));
        Self { network: Network::new(sizes, &weights, Activation::Relu), scale }
    }

    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// The weights of a network that gives the values themselves.
    pub fn weights(&self) -> Vec<f64> {
        let mut weights = Vec::from_iter(self.network.weights.iter().map(|&w| f64::from(w)));
        weights[self.network.last_layer()..].iter_mut().for_each(|weight| *weight *= self.scale);
        weights
    }

    /// Brings the scale near `unit`, or near the last layer's largest weight if that is larger.
    pub fn rescale(&mut self, unit: f64) {
        let first = self.network.last_layer();
        let last = &mut self.network.weights[first..];
        // The bits of sizes are in the order of the sizes, and this way the search is vectorised.
        let largest = f32::from_bits(last.iter().fold(0, |most, w| w.abs().to_bits().max(most)));
        let scale = power_of_two(unit.max(self.scale * f64::from(largest)));
        if scale != self.scale {
            last.iter_mut().for_each(|w| *w = narrowed(f64::from(*w) * self.scale / scale));
            self.scale = scale;
        }
    }
}

/// The nearest number with the digits of a float32, whatever its size.
pub fn rounded(x: f64) -> f64 {
    let scale = power_of_two(x.abs());
    f64::from((x / scale) as f32) * scale
}

/// The largest one that is at most `size`, or the least normal number.
fn power_of_two(size: f64) -> f64 {
    f64::from_bits(size.max(f64::MIN_POSITIVE).to_bits() >> 52 << 52)
}

fn narrowed(weight: f64) -> f32 {
    if weight.abs() < f64::from(f32::MIN_POSITIVE) { 0.0 } else { weight as f32 }
}
