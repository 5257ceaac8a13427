//! Adam: gradient descent with running means of the gradient and its square.

use serde::{Deserialize, Deserializer, Serialize};

use super::NEGLIGIBLE;
use crate::{dispatch, simd};

const MEAN_DECAY: f64 = 0.9;
const SQUARE_DECAY: f64 = 0.999;
/// A larger derivative counts as this one, so that its square cannot overflow.
const MAX_DERIVATIVE: f32 = 1e18;
/// The means of a dead unit fade for ever, and subnormal numbers are slow.
const MIN_SQUARE: f32 = 1e-34;

#[derive(Clone, Serialize, Deserialize)]
pub struct Adam {
    #[serde(deserialize_with = "within::<_, 1>")]
    means: Vec<f32>,
    #[serde(deserialize_with = "within::<_, 2>")]
    squares: Vec<f32>,
    /// The share of each mean that is still its starting zero.
    unfilled: [f64; 2],
}

/// Consecutive weights that take a step alike.
pub struct Group<'a> {
    pub weights: &'a mut [f32],
    /// What their gradient is multiplied by.
    pub scale: f64,
    pub learning_rate: f64,
}

impl Adam {
    pub fn new(weights: usize) -> Self {
        Self { means: vec![0.0; weights], squares: vec![0.0; weights], unfilled: [1.0; 2] }
    }

    /// Moves the weights of `groups`, whose gradients follow each other, and zeroes the gradient.
    pub fn step(&mut self, groups: [Group; 2], gradient: &mut [f32], epsilon: f64) {
        let Self { means, squares, unfilled } = self;
        let fade = |share: f64, decay: f64| if share < 1e-200 { 0.0 } else { share * decay };
        *unfilled = [fade(unfilled[0], MEAN_DECAY), fade(unfilled[1], SQUARE_DECAY)];
        let root = (1.0 - unfilled[1]).sqrt();
        let (epsilon, mut first) = ((epsilon * root) as f32, 0);
        for Group { weights, scale, learning_rate } in groups {
            let (rate, scale) = ((learning_rate * root / (1.0 - unfilled[0])) as f32, scale as f32);
            let moments = means[first..].iter_mut().zip(&mut squares[first..]);
            let derivatives = &mut gradient[first..];
            first += weights.len();
            let entries = weights.iter_mut().zip(derivatives).zip(moments);
            dispatch!(simd::level(), _simd => for ((weight, derivative), (mean, square)) in entries {
                let g = (scale * std::mem::take(derivative)).clamp(-MAX_DERIVATIVE, MAX_DERIVATIVE);
                let g = flushed(g, NEGLIGIBLE);
                *mean = flushed(MEAN_DECAY as f32 * *mean + (1.0 - MEAN_DECAY) as f32 * g, NEGLIGIBLE);
                let added = (1.0 - SQUARE_DECAY) as f32 * g * g;
                *square = flushed(SQUARE_DECAY as f32 * *square + added, MIN_SQUARE);
                *weight -= rate * *mean / (square.sqrt() + epsilon);
            });
        }
    }
}

#[inline(always)]
fn flushed(x: f32, least: f32) -> f32 {
    if x.abs() < least { 0.0 } else { x }
}

/// Moments that were saved in float64 may be past the range of float32.
fn within<'de, D: Deserializer<'de>, const POWER: i32>(saved: D) -> Result<Vec<f32>, D::Error> {
    let (mut moments, most) = (Vec::<f32>::deserialize(saved)?, 1.01 * MAX_DERIVATIVE.powi(POWER));
    moments.iter_mut().for_each(|moment| *moment = moment.clamp(-most, most));
    Ok(moments)
}
