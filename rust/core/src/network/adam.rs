//! Adam: gradient descent with running means of the gradient and its square.

use fearless_simd::f32x16;
use serde::{Deserialize, Deserializer, Serialize};

use super::activation::{at_least, at_most};
use super::narrowing::flushed_lanes;
use crate::dispatch;
use crate::simd::{self, Simd, SimdBase, SimdFloat};

const BLOCK: usize = 16;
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
            let own = first..first + weights.len();
            first = own.end;
            let arrays =
                [weights, &mut gradient[own.clone()], &mut means[own.clone()], &mut squares[own]];
            dispatch!(simd::level(), simd => step_all(simd, arrays, [scale, rate, epsilon]));
        }
    }
}

#[inline(always)]
fn step_all<S: Simd>(simd: S, arrays: [&mut [f32]; 4], settings: [f32; 3]) {
    let [(w, w_rest), (g, g_rest), (m, m_rest), (v, v_rest)] =
        arrays.map(|array| array.as_chunks_mut());
    for ((w, g), (m, v)) in w.iter_mut().zip(g).zip(m.iter_mut().zip(v)) {
        step_block(simd, [w, g, m, v], settings);
    }
    let (mut rests, mut padded) = ([w_rest, g_rest, m_rest, v_rest], [[0.0; BLOCK]; 4]);
    for (block, rest) in padded.iter_mut().zip(&rests) {
        block[..rest.len()].copy_from_slice(rest);
    }
    step_block(simd, padded.each_mut(), settings);
    for (block, rest) in padded.iter().zip(&mut rests) {
        rest.copy_from_slice(&block[..rest.len()]);
    }
}

#[inline(always)]
fn step_block<S: Simd>(simd: S, arrays: [&mut [f32; BLOCK]; 4], [scale, rate, epsilon]: [f32; 3]) {
    let [weights, gradient, means, squares] = arrays;
    let g = f32x16::load_array_ref(simd, gradient) * scale;
    let g = flushed_lanes(at_most(simd, MAX_DERIVATIVE, at_least(simd, -MAX_DERIVATIVE, g)));
    let mean = f32x16::load_array_ref(simd, means)
        .mul_add(MEAN_DECAY as f32, g * (1.0 - MEAN_DECAY) as f32);
    let mean = flushed_lanes(mean);
    let square = (g * (1.0 - SQUARE_DECAY) as f32)
        .mul_add(g, f32x16::load_array_ref(simd, squares) * SQUARE_DECAY as f32);
    let square = at_least(simd, MIN_SQUARE, square);
    let moved =
        (mean / (square.sqrt() + epsilon)).mul_add(-rate, f32x16::load_array_ref(simd, weights));
    moved.store_array(weights);
    *gradient = [0.0; BLOCK];
    mean.store_array(means);
    square.store_array(squares);
}

/// Moments that were saved in float64 may be past the range of float32.
fn within<'de, D: Deserializer<'de>, const POWER: i32>(saved: D) -> Result<Vec<f32>, D::Error> {
    let (mut moments, most) = (Vec::<f32>::deserialize(saved)?, 1.01 * MAX_DERIVATIVE.powi(POWER));
    moments.iter_mut().for_each(|moment| *moment = moment.clamp(-most, most));
    Ok(moments)
}
